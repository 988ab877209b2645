"""Mixtures, and adaptation while reading."""

import numpy as np
import pytest
from support import (
    FALLBACK,
    MIXED_VOCABULARIES,
    ONE_SENTENCE,
    ROOT,
    document_steps,
    grammar_lines,
    may_warn,
    train_lines,
)

import foreword
from foreword.compat import kenlm
from foreword.model.cache import Cache
from foreword.neural.inference.continuous_cache import CacheLayout, ContinuousCache, Head
from foreword.ngram.query.stepper import TrieStepper
from foreword.text.wordtable import EOS, UNK

UNLIKE = [["two", "bird", "bird", "likes", "old", "old", "two"]] * 60


def test_a_mixture_is_the_weighted_average(trigram, lstm):
    mixture = foreword.mix([trigram, lstm], weights=[1, 3])
    expected = 0.25 * trigram.distribution("the cat") + 0.75 * lstm.distribution("the cat")
    assert mixture.distribution("the cat") == pytest.approx(expected)


def test_fitted_weights_are_the_best_there_are(trigram, lstm, texts):
    fitted = foreword.mix([trigram, lstm], valid=texts["valid"]).evaluate(texts["valid"]).perplexity
    grid = [foreword.mix([trigram, lstm], weights=[w, 1 - w]).evaluate(texts["valid"]) for w in np.linspace(0, 1, 11)]
    assert fitted <= min(result.perplexity for result in grid) + 1e-4


@may_warn(FALLBACK, MIXED_VOCABULARIES)
def test_different_vocabularies(cli, here):
    train_lines("a b c", "b c").save("1.fw")
    train_lines("c d", "d e f").save("2.arpa")
    cli("mix", "1.fw", "2.arpa", "--valid", here("v", "a b c\nb c\nd z\n"), "-o", "m.fw")
    lm = foreword.load("m.fw")
    assert set(lm.vocabulary[3:]) == set("abcdef")
    assert lm.info()["weights"][0] > 0.5
    for context in ("", "a", "d e", "z"):
        assert lm.distribution(context).sum() == pytest.approx(1)
        assert np.count_nonzero(lm.distribution(context)) == len(lm.vocabulary) - 1


# Misleading: `mix` advises one --vocab just before it refuses the tokenizers.
@may_warn(FALLBACK, ONE_SENTENCE, MIXED_VOCABULARIES)
def test_different_tokenizers_are_refused():
    with pytest.raises(foreword.ForewordError, match="different tokenizers"):
        foreword.mix([train_lines("a b"), train_lines("a b", tokenizer="chars")], weights=[1, 1])


def test_the_unigram_cache_agrees_with_its_definition(trigram):
    sentences = [*grammar_lines(10, 3), "the gnu sees a yak", *grammar_lines(10, 4)]
    rows = [row for sentence in sentences for row in trigram.score_tokens(sentence)]
    tokens, expected = ["<unk>" if row.oov else row.token for row in rows], rows[0].log10_prob
    for at, row in enumerate(rows[1:], start=1):
        recent = [token for token in tokens[:at] if token != "<unk>"][-15:]
        expected += np.log10(0.9 * 10**row.log10_prob + 0.1 * recent.count(tokens[at]) / len(recent))
    assert trigram.evaluate(foreword.Corpus.from_lines(sentences), cache=15).log10_prob == pytest.approx(expected)


@pytest.mark.parametrize("head", [Head(3), Head(2, 0.5, 0.4, 0.3, -0.6, 1.5)])
@pytest.mark.parametrize(("per_sentence", "skips_unk"), [(False, False), (False, True), (True, True)])
def test_the_continuous_cache_agrees_with_its_definition(head, per_sentence, skips_unk):
    draw = np.random.default_rng(0)
    vectors, table = (draw.standard_normal((rows, 5), np.float32) for rows in (700, 6))
    words = draw.integers(6, size=700)
    scores = -3 * draw.random(700, np.float32)
    cache = ContinuousCache(CacheLayout(40, [Head(1), head], per_sentence, skips_unk), np.arange(6), table.__getitem__)
    first, memory = cache.read((), vectors[:9], words[:9], scores[:9])
    found = np.hstack([first, cache.read(memory, vectors[9:], words[9:], scores[9:])[0]])
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    before = np.append(-1, words)
    for at in range(700):
        recent = np.arange(max(0, at - 40), at)
        if per_sentence:
            recent = recent[recent > recent[words[recent] == EOS].max(initial=-1)]
        if skips_unk:
            recent = recent[words[recent] != UNK]
        if not len(recent):
            assert np.isnan(found[0, at, 1])
            continue
        sums = np.array(head) @ [
            units[recent] @ units[at],
            table[words[recent]] @ vectors[at],
            np.log((words[recent] + 1) / 21),
            -np.log(10) * scores[recent],
            np.log(at - recent + 20),
            before[recent] == before[at],
        ]
        attention = np.exp(sums - sums.max())
        expected = attention[words[recent] == words[at]].sum() / attention.sum(), sums.max(), attention.sum()
        assert found[:, at, 1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("options", "mark"), [({"cache": 100}, "cache-100"), ({"dynamic": True}, "dynamic")])
def test_adapting_helps_on_unlike_text_and_says_so(trigram, lstm, options, mark):
    for lm in lstm, foreword.mix([trigram, lstm], weights=[1, 1]):
        plain, adapted = lm.evaluate(UNLIKE), lm.evaluate(UNLIKE, **options)
        assert adapted.perplexity < plain.perplexity / 2
        assert (plain.signature.split("|")[-1], adapted.signature.split("|")[-1]) == ("adapts:no", f"adapts:{mark}")
        assert lm.evaluate(UNLIKE) == plain


def test_dynamic_evaluation_scores_a_token_before_it_learns_from_it(lstm):
    assert lstm.evaluate(UNLIKE[:1], dynamic=True).log10_prob == pytest.approx(lstm.score(UNLIKE[0]))


@pytest.fixture(scope="module")
def lstm_with_unk(lstm):
    """The same network, as if its training text had held one `<unk>`."""
    model = lstm.backend
    counts = model.counts + (np.arange(len(model.counts)) == UNK)
    return foreword.LanguageModel(type(model)(model.lexicon, model.weights, counts, model.training, model.device))


def test_dynamic_evaluation_settles_on_a_word_that_is_rare_only_in_training(lstm_with_unk):
    text = [["gnu", "the", "gnu", "gnu", "a", "gnu"] * 3] * 120
    assert lstm_with_unk.evaluate(text, dynamic=True).perplexity < 6


def log10_prob_of_an_unknown_word(lm, **options):
    result = lm.evaluate([["gnu", "the", "yak", "sees", "emu"]] * 20, **options)
    return (result.log10_prob + (result.tokens - result.oov) * np.log10(result.perplexity_known)) / result.oov


@pytest.mark.parametrize("options", [{"cache": 100}, {"dynamic": True}])
def test_one_unknown_word_makes_another_likelier_only_if_unk_was_trained(trigram, lstm, lstm_with_unk, options):
    def gain(lm):
        return log10_prob_of_an_unknown_word(lm, **options) - log10_prob_of_an_unknown_word(lm)

    assert gain(lstm_with_unk) > 1
    for lm in lstm, foreword.mix([trigram, lstm], weights=[1, 1]):
        assert gain(lm) < (0.5 if "dynamic" in options else 0)  # the network's states change with its weights


@pytest.mark.parametrize("kind", ["trigram", "lstm"])
def test_a_stored_cache_leaves_out_unknown_words_step_by_step(kind, request):
    model = request.getfixturevalue(kind).backend._replaced(cache=Cache(size=10))
    stepper = model.make_document_stepper()
    state = stepper.start
    for token in model.word_ids(["gnu", "the", "yak", "emu"]):
        state = stepper.advance(state, token)[1]
    assert stepper.distribution(state)[UNK] < 0.01
    assert stepper.distribution(state).sum() == pytest.approx(1, abs=1e-4)


def test_dynamic_on_an_ngram_model_warns(trigram):
    with pytest.warns(foreword.ForewordWarning, match="no neural part"):
        assert trigram.evaluate(UNLIKE, dynamic=True) == trigram.evaluate(UNLIKE)


@may_warn(FALLBACK)
@pytest.mark.parametrize("context", ["sentence", "document"])
def test_auto_does_no_worse_than_its_ngram_part(texts, context):
    lm = foreword.train(texts["train"], model="auto", epochs=2, width=32, context=context)
    ngram = foreword.train(texts["train"])
    assert lm.info()["parts"][0]["ngram_counts"] == ngram.info()["ngram_counts"]
    result = lm.evaluate(texts["test"])
    assert result.perplexity <= ngram.evaluate(texts["test"]).perplexity
    assert ("adapts:cache" in result.signature) == (context == "document")
    assert "adapts:no" in lm.evaluate(texts["test"], cache=0).signature


def test_blank_validation_text_is_refused(trigram, lstm):
    with pytest.raises(foreword.ForewordError, match="holds no sentences"):
        foreword.mix([trigram, lstm], valid=foreword.Corpus.from_lines(["", ""]))


@may_warn(MIXED_VOCABULARIES)
def test_the_signature_says_when_parts_differ_in_context(trigram, lstm, texts):
    carrying = foreword.train(texts["valid"], model="lstm", context="document", epochs=1, width=8)
    assert foreword.mix([trigram, carrying], weights=[1, 1]).info()["context"] == "document"
    assert (
        "context:document+sentence" in foreword.mix([lstm, carrying], weights=[1, 1]).evaluate(texts["test"]).signature
    )


@may_warn(MIXED_VOCABULARIES)
def test_weights_fitted_on_training_text_are_questioned(lstm, texts):
    with pytest.warns(foreword.ForewordWarning, match="next to no weight"):
        foreword.mix([foreword.train(texts["valid"], order=9, smoothing="mle"), lstm], valid=texts["valid"])


@may_warn(FALLBACK, MIXED_VOCABULARIES)
def test_a_step_of_a_mixture_computes_no_distribution(trigram, monkeypatch):
    mixture = foreword.mix([trigram, train_lines("the gnu sees", "a gnu", order=2)], weights=[1, 1])
    monkeypatch.delattr(TrieStepper, "distribution")
    log10_prob, _ = mixture.advance(mixture.start("the"), "gnu")
    assert log10_prob == pytest.approx(mixture.score_tokens("the gnu")[1].log10_prob, abs=1e-5)


@may_warn(FALLBACK)
def test_a_step_to_an_impossible_word():
    lm = train_lines("a b", "b a a", order=2, smoothing="mle")
    for model in (lm, foreword.mix([lm, lm], weights=[1, 1])):
        assert model.advance(model.start("b"), "b")[0] == -np.inf
        assert -200 < kenlm.Model(model).score("b b", eos=False) <= -99


@pytest.mark.parametrize("kind", ["ngram", "lstm", "feedforward"])
def test_a_documents_state_has_the_cache_that_a_model_was_stored_with(kind):
    lm = foreword.load(ROOT / f"tests/files/format-1/{kind}.fw")
    lm.backend.cache = Cache(size=20, weight=0.3)
    lines = grammar_lines(8, seed=2)
    expected = lm.evaluate(foreword.Corpus.from_lines(lines), context="document")
    assert "cache-20" in expected.signature
    steps = document_steps(lm, " </s> ".join([*lines, ""]).split())
    assert sum(steps) == pytest.approx(expected.log10_prob, abs=1e-3)
