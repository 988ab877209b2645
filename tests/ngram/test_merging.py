import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FALLBACK,
    MIXED_VOCABULARIES,
    ONE_SENTENCE,
    ROUNDED,
    as_arpa,
    assert_sound,
    corpora,
    grammar_lines,
    kenlm_scores,
    may_warn,
    train_lines,
)

import foreword
from foreword.runtime import threads

pytestmark = may_warn(FALLBACK)


@st.composite
def models(draw):
    spelling = dict(zip("abcdef", draw(st.sampled_from(["abcdef", "fedcba", "abcxyz", "uvwxyz"])), strict=True))
    text = [[spelling.get(word, word) for word in words] for words in draw(corpora)[:12]]
    return foreword.train(text, order=draw(st.integers(1, 4)), smoothing=draw(st.sampled_from([*twins.SMOOTHINGS])))


@may_warn(MIXED_VOCABULARIES)
@given(st.lists(models(), min_size=2, max_size=3), st.lists(st.floats(0.05, 1), min_size=3, max_size=3), corpora)
def test_each_listed_ngram_has_the_mixtures_probability(parts, weights, test):
    mixture, merged = (foreword.mix(parts, weights=weights[: len(parts)], merge=merge) for merge in (False, True))
    assert_sound(merged, test)
    listed = as_arpa(merged)[0].log10_probs
    assert listed.keys() == {gram for part in parts for gram in as_arpa(part)[0].log10_probs}
    order = merged.info()["order"]
    for gram in [gram for gram in listed if gram[1:] and (gram[0] == "<s>" or len(gram) == order)][:40]:
        expected = mixture.distribution(gram[:-1])[mixture.vocabulary.index(gram[-1])]
        assert 10 ** listed[gram] == pytest.approx(expected, rel=1e-4, abs=1e-9)


def test_a_model_merged_with_itself_is_unchanged(trigram):
    test = grammar_lines(40, seed=7)
    merged = foreword.mix([trigram, foreword.mix([trigram, trigram], weights=[1, 2])], weights=[1, 1], merge=True)
    assert merged.score_many(test) == pytest.approx(trigram.score_many(test), rel=1e-5)


@may_warn(MIXED_VOCABULARIES)
def test_every_word_of_either_vocabulary_keeps_some_probability(trigram):
    merged = foreword.mix([trigram, train_lines("gnus run", "the gnu sees", order=2)], weights=[9, 1], merge=True)
    for context in ("", "gnus", "the cat"):
        probs = merged.distribution(context)
        assert (np.count_nonzero(probs), probs.sum()) == (len(trigram.vocabulary) + 2, pytest.approx(1))


@may_warn(MIXED_VOCABULARIES, ROUNDED)
def test_the_command_merges_for_arpa_or_when_asked(cli, trigram, texts):
    trigram.save("a.arpa.gz")
    foreword.train(texts["test"], order=4, smoothing="witten-bell").save("b.fw", compact=True)
    for output, flags in [("m.arpa", []), ("m.fw", ["--merge"])]:
        assert "a.arpa.gz + " in cli("mix", "a.arpa.gz", "b.fw", "--valid", texts["valid"], "-o", output, *flags).err
        cli("check", output)
    merged, test = foreword.load("m.fw"), grammar_lines(40, seed=7)
    assert (merged.info()["kind"], merged.info()["order"]) == ("ngram", 4)
    assert kenlm_scores("m.arpa", test) == pytest.approx(merged.score_many(test), abs=1e-4)


def test_a_neural_model_cannot_be_merged(trigram, lstm):
    with pytest.raises(foreword.ForewordError, match=r"only n-gram models can be merged.* lstm"):
        foreword.mix([trigram, lstm], weights=[1, 1], merge=True)


@may_warn(ONE_SENTENCE, MIXED_VOCABULARIES, "ARPA cannot record the tokenizer")
def test_an_arpa_part_takes_the_others_tokenizer(here):
    train_lines("The cat sat", lowercase=True).save("general.arpa")
    with pytest.warns(foreword.ForewordWarning, match="file records no tokenizer"):
        merged = foreword.mix(["general.arpa", train_lines("A dog", lowercase=True)], weights=[1, 1], merge=True)
    assert merged.score("THE CAT") == merged.score("the cat")


@may_warn(ONE_SENTENCE, MIXED_VOCABULARIES)
def test_a_saved_mixture_is_merged_with_its_own_weights(cli, trigram):
    foreword.mix([trigram, train_lines("a gnu")], weights=[3, 1]).save("mixed.fw")
    cli("mix", "mixed.fw", "--merge", "-o", "merged.fw")
    assert foreword.load("merged.fw").info()["weights"] == [0.75, 0.25]


@may_warn(MIXED_VOCABULARIES)
def test_the_result_does_not_depend_on_how_the_work_is_cut(trigram, texts, monkeypatch):
    parts = [trigram, foreword.train(texts["test"], order=4), train_lines("gnus run", "the gnu sees", order=2)]
    whole = foreword.mix(parts, weights=[0, 2, 1], merge=True).backend.trie.arrays()
    monkeypatch.setattr(threads, "spans", lambda begin, end, size=0, spans=threads.spans: spans(begin, end, 37))
    cut = foreword.mix(parts, weights=[0, 2, 1], merge=True).backend.trie.arrays()
    assert all(np.array_equal(whole[name], cut[name]) for name in whole)
