import math
import mmap
import random
from pathlib import Path

import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FALLBACK,
    MIXED_VOCABULARIES,
    PRUNED_BARE,
    ROUNDED,
    as_arpa,
    assert_sound,
    corpora,
    grammar_lines,
    kenlm_scores,
    may_warn,
    public_data,
)

import foreword
from foreword.ngram.edit import flows, size_limit
from foreword.ngram.edit.chain import MarkovChain
from foreword.registry.formats import FORMATS
from foreword.runtime.arrays import exp10, read_only
from foreword.runtime.files.mapping import release_pages

pytestmark = may_warn(FALLBACK)

each_method = pytest.mark.parametrize("method", ["refit", "stolcke"])


def size_of(lm):
    return sum(lm.info()["ngram_counts"])


@may_warn(PRUNED_BARE, "the 1-grams alone are larger")
@each_method
@given(corpora, st.integers(1, 5), st.sampled_from([*twins.SMOOTHINGS]), st.integers(0, 100))
def test_a_pruned_model_is_sound(method, train, order, smoothing, percent):
    lm = foreword.train(train, order=order, smoothing=smoothing)
    pruned = foreword.prune(lm, size=f"{percent}%", method=method)
    assert size_of(pruned) <= max(len(lm.vocabulary), size_of(lm) * percent / 100)
    assert pruned.vocabulary == lm.vocabulary
    assert_sound(pruned, train)
    assert np.isfinite(pruned.score_many(train)).all()


@may_warn(PRUNED_BARE)
@given(corpora, st.integers(2, 4), st.sampled_from([1e-4, 1e-3, 1e-2]))
def test_stolckes_method_keeps_what_its_twin_keeps(train, order, threshold):
    lm = foreword.train(train, order=order)
    whole = as_arpa(lm)[0]

    def needed(least):
        worthy = [gram for gram, loss in twins.stolcke_losses(whole).items() if math.expm1(loss) >= least]
        return {gram[i:j] for gram in worthy for i in range(len(gram)) for j in range(i + 2, len(gram) + 1)}

    left = as_arpa(foreword.prune(lm, threshold=threshold, method="stolcke"))[0].log10_probs
    assert needed(1.01 * threshold) <= {gram for gram in left if gram[1:]} <= needed(0.99 * threshold)
    assert list(left.values()) == pytest.approx([whole.log10_probs[gram] for gram in left], abs=1e-5)


def short_sentences(seed):
    draw = random.Random(seed)
    return [draw.choices("abcde", [8, 4, 2, 1, 1], k=draw.randint(1, 6)) for _ in range(40)]


@pytest.mark.parametrize("seed", range(5))
def test_stationary_flows_are_the_frequencies_in_the_models_own_text(seed, monkeypatch):
    monkeypatch.setattr(flows, "_EXTRA_ITERATIONS", 100)
    lm = foreword.train(short_sentences(seed), order=3)
    chain, twin = MarkovChain.of(lm.backend.trie), as_arpa(lm)[0]
    states = flows.stationary_states(chain)
    lower = flows.after_pruning(chain, states, np.ones(chain.levels.nodes, bool)).ngrams
    top = chain.levels.level(3)
    found = [*lower, *(states[lm.backend.trie.parents(top)] * exp10(chain.log10_probs[top]))]
    assert found == pytest.approx(twins.ngram_flows(twins.history_shares(twin), twin, twin.log10_probs), rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_refitted_model_uses_each_ngram_as_often_as_the_whole_one_would(seed):
    lm = foreword.train(short_sentences(seed), order=3)
    whole, pruned = as_arpa(lm)[0], as_arpa(foreword.prune(lm, size="30%"))[0]
    shares = twins.history_shares(whole)
    fitted, wanted = (twins.ngram_flows(shares, writer, pruned.log10_probs) for writer in (pruned, whole))
    assert fitted == pytest.approx(wanted, rel=0.05)


@each_method
def test_a_threshold_of_zero_changes_nothing(trigram, method):
    pruned, test = foreword.prune(trigram, threshold=0, method=method), grammar_lines(40, seed=7)
    assert size_of(pruned) == size_of(trigram)
    assert pruned.score_many(test) == pytest.approx(trigram.score_many(test), rel=1e-4)


@each_method
def test_a_model_in_a_mapped_file_stays_whole_and_gives_the_same_result(here, trigram, method):
    trigram.save("m.fw")
    mapped, test = foreword.load("m.fw", mmap=True), grammar_lines(40, seed=7)
    ours, expected = (foreword.prune(lm, size="50%", method=method).score_many(test) for lm in (mapped, trigram))
    assert list(ours) == list(expected)
    assert list(mapped.score_many(test)) == list(trigram.score_many(test))


@each_method
def test_a_context_with_no_ngram_left_has_no_back_off_weight(trigram, method):
    trie = foreword.prune(trigram, size="30%", method=method).backend.trie
    assert set(trie.log10_backoffs[np.diff(trie.children) == 0]) == {0}


def test_releasing_pages_leaves_memory_that_is_in_no_file():
    array = np.frombuffer(memoryview(mmap.mmap(-1, 4096, access=mmap.ACCESS_COPY)), np.uint8)
    array[:] = 7
    release_pages(read_only(array))
    assert (array == 7).all()


def test_the_default_method_beats_the_other_and_cut_offs_at_a_tenth():
    train, test = public_data("ptb/train.txt"), public_data("ptb/valid.txt")
    whole, cut = foreword.train(train), foreword.train(train, prune=[0, 1])
    default, other = (foreword.prune(whole, size=size_of(cut), method=method) for method in (None, "stolcke"))
    assert default.evaluate(test).perplexity < cut.evaluate(test).perplexity < other.evaluate(test).perplexity


@pytest.mark.parametrize("output", ["m.fw", "m.arpa"])
def test_a_size_in_bytes_is_that_of_the_output(cli, texts, output):
    foreword.train(texts["train"]).save("whole.fw")
    cli("prune", "whole.fw", "-o", output, "--size", "60KB")
    assert 54_000 < Path(output).stat().st_size <= 60_000


@pytest.mark.parametrize("name", ["fw", "arpa", "kenlm", "kenlm-trie"])
@pytest.mark.parametrize("order", [1, 3])
def test_the_words_alone_cost_what_they_do_in_the_whole_model(texts, name, order):
    model = foreword.train(texts["train"], order=order).backend
    chain, output = MarkovChain.of(model.plain_trie()), FORMATS[name]
    fixed, costs = output.ngram_bytes(chain, model.lexicon, np.zeros(chain.levels.nodes, np.float32))
    assert size_limit.unigram_bytes(chain, model.lexicon, output) == fixed + costs[chain.levels.level(1)].sum()


@each_method
def test_kenlm_scores_a_pruned_model_as_we_do(here, texts, method):
    pruned, test = foreword.prune(foreword.train(texts["train"]), size=900, method=method), grammar_lines(50, seed=7)
    pruned.save("m.arpa")
    assert kenlm_scores("m.arpa", test) == pytest.approx(pruned.score_many(test), abs=1e-4)


@given(corpora, st.integers(1, 4))
def test_pruning_to_a_word_list(tmp_path_factory, train, order):
    (words := tmp_path_factory.getbasetemp() / "words").write_text("c\na\nzebra\n")
    lm = foreword.train([*train, ["a", "b", "c"]], order=order)
    pruned = foreword.prune(lm, vocab=words)
    allowed = {"<unk>", "<s>", "</s>", "a", "c"}
    assert as_arpa(pruned)[0].log10_probs.keys() == {g for g in as_arpa(lm)[0].log10_probs if allowed.issuperset(g)}
    assert_sound(pruned, train)


@may_warn(PRUNED_BARE, "the 1-grams alone are larger")
@pytest.mark.parametrize("name", ["m.fw", "m.arpa", "m.bin", "m.trie"])
def test_a_size_is_met_by_cutting_the_vocabulary_or_refused(cli, name):
    draw = random.Random(0)
    lm = foreword.train([[f"word{int(3000 ** draw.random())}" for _ in range(9)] for _ in range(2000)], order=3)
    lm.save("whole.fw")
    assert "likeliest of" in cli("prune", "whole.fw", "--size", "20KB", "-o", name).err
    assert 12_000 < (size := Path(name).stat().st_size) <= 20_000
    pruned = foreword.load(name)
    assert "word1" in pruned.vocabulary
    assert size_of(pruned) > len(pruned.vocabulary)
    cli("check", name)
    assert "give a larger size" in cli("prune", "whole.fw", "--size", "1KB", "-o", name, fails=True).err
    assert Path(name).stat().st_size == size


@may_warn(PRUNED_BARE, "the 1-grams alone are larger")
@pytest.mark.parametrize(
    "command", ["prune whole.fw --threshold 1", "prune whole.fw --size 1", "train TEXT --order 3 --prune 0 9999"]
)
def test_pruning_that_leaves_almost_nothing_warns(cli, trigram, texts, command):
    trigram.save("whole.fw")
    assert "pruning left 0 of" in cli(*command.replace("TEXT", texts["train"]).split(), "-o", "m.arpa").err
    cli("check", "m.arpa")
    assert foreword.load("m.arpa").vocabulary == trigram.vocabulary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say what to drop"),
        ({"size": 10, "threshold": 0.1}, "give one of them"),
        ({"size": "0.5"}, "a share of them"),
        ({"size": "2M"}, "a number of bytes"),
        ({"size": 0.1}, "a share of them"),
        ({"vocab": ["a"]}, "must be a path"),
        ({"size": "200%"}, "a share of them"),
        ({"threshold": -1}, "at least 0"),
        ({"treshold": 1}, "did you mean 'threshold'"),
    ],
)
def test_bad_options_are_refused(trigram, options, message):
    with pytest.raises(foreword.ForewordError, match=message):
        foreword.prune(trigram, **options)


def test_only_an_ngram_model_can_be_pruned(lstm):
    with pytest.raises(foreword.ForewordError, match="only an n-gram model"):
        foreword.prune(lstm, size=10)


@may_warn(ROUNDED, MIXED_VOCABULARIES, "a model's 1-grams add up to")
def test_a_source_that_is_rounded_or_does_not_sum_to_one_is_named(cli, here, trigram):
    trigram.save("compact.fw", compact=True)
    assert "are rounded" in cli("prune", "compact.fw", "-o", "m.fw", "--size", "50%").err
    here("half.arpa", "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.60206 <unk>\n-0.60206 </s>\n\\end\\\n")
    assert "add up to 0.5" in cli("mix", "half.arpa", "m.fw", "-o", "m.arpa", "--weights", 1, 1).err
