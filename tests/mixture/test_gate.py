"""The gated mixtures that `auto` makes."""

import itertools
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, allowing, document_steps, grammar_lines, may_warn

import foreword
from foreword import store
from foreword.mixture.gated import backend
from foreword.mixture.gated.experts import GateInputs
from foreword.mixture.gated.gate import Gate, fit_gate
from foreword.mixture.gated.ngram_cache import NgramCache, NgramMemory
from foreword.model.settings import EvalSettings
from foreword.text.wordtable import BOS, UNK
from foreword.uses.regions import score_regions

LINES = grammar_lines(60, 11)


@pytest.fixture(scope="module", params=["full", "class"])
def gated(request, texts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", foreword.ForewordWarning)
        return foreword.train(
            texts["train"], model="auto", context="document", epochs=1, width=16, softmax=request.param
        )


@pytest.fixture(scope="module")
def by_sentence(texts):
    with allowing(FALLBACK):
        return foreword.train(texts["train"], model="auto", epochs=1, width=16)


def read(lm, *blocks, **options):
    score = lm.backend.stream_scorer(EvalSettings(**options)).score
    return np.concatenate([score(block) for block in blocks])


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_probabilities_of_all_next_words_add_up_to_one(gated, dynamic):
    """So neither the cache nor a feature has seen the word that is scored."""
    ids, _ = gated.backend.lexicon.encode_lines([*LINES[:6], "the cat sees"])
    total = 0
    for word in set(range(len(gated.vocabulary))) - {BOS}:
        ids[-2] = word
        total += 10 ** read(gated, ids, dynamic=dynamic)[-2]
    assert total == pytest.approx(1, abs=1e-4)


def test_a_text_scores_the_same_in_blocks_of_any_size(gated, monkeypatch):
    ids, _ = gated.backend.lexicon.encode_lines(LINES)
    whole = read(gated, ids)
    assert read(gated, *np.split(ids, np.flatnonzero(ids == BOS)[[1, 30]])) == pytest.approx(whole, abs=1e-4)
    monkeypatch.setattr(backend, "_TOKENS_PER_BATCH", 50)
    assert read(gated, ids) == pytest.approx(whole, abs=1e-4)


@pytest.mark.parametrize("size", [1, 37, 300])
def test_each_step_equals_the_scorer_after_the_cache_has_filled(gated, size):
    bundle = gated.backend.pack()
    bundle.metadata["gate"] |= {"cache_size": size, "ngram_cache_size": size}
    lm = foreword.LanguageModel(backend.GatedMixture.unpack(gated.backend.parts, bundle))
    ids, _ = lm.backend.lexicon.encode_lines(LINES)
    assert len(ids) > 400
    steps = document_steps(lm, [lm.vocabulary[token] for token in ids[ids != BOS]])
    assert steps == pytest.approx(read(lm, ids)[ids != BOS], abs=1e-4)


def test_a_batch_of_steps_leaves_the_state_that_single_steps_do(gated):
    ids, _ = gated.backend.lexicon.encode_lines(LINES)
    tokens = ids[ids != BOS].tolist()[:-1]
    stepper = gated.backend.make_document_stepper()
    state = stepper.start
    for piece in tokens[:2], tokens[2:300], tokens[300:303], tokens[303:]:
        state = stepper.state_after_text(state, piece)
    assert np.log10(stepper.distribution(state)[ids[-1]]) == pytest.approx(read(gated, ids)[-1], abs=1e-4)
    assert stepper.distribution(state).sum() == pytest.approx(1, abs=1e-4)


def plain_ngram_cache(tokens, base_probs, size, skips_unk):
    text = ["start", "of text", *tokens]
    first = weights = np.array([0.9, 0.05, 0.05])
    for at, base in enumerate(base_probs, 2):
        probs = [base]
        for length in 1, 2:
            earlier = [past for past in range(max(2, at - size), at) if not (skips_unk and text[past] == UNK)]
            followers = [text[past] for past in earlier if text[past - length : past] == text[at - length : at]]
            probs.append((followers.count(text[at]) + base) / (len(followers) + 1))
        yield weights @ probs
        posteriors = weights * probs / (weights @ probs)
        weights = weights + (0.995 * posteriors + 0.005 * first - weights) / (at + 49)


@pytest.mark.parametrize("size", [0, 1, 20, 1000])
@pytest.mark.parametrize("skips_unk", [False, True])
def test_the_ngram_cache_equals_its_twin(size, skips_unk):
    draw = np.random.default_rng(size)
    tokens, base_probs = draw.integers(5, size=400), draw.random(400)
    first, memory = NgramCache(size, skips_unk).read(NgramMemory(), tokens[:300], base_probs[:300])
    rest, _ = NgramCache(size, skips_unk).read(memory, tokens[300:], base_probs[300:])
    assert [*first, *rest] == pytest.approx(list(plain_ngram_cache(tokens.tolist(), base_probs, size, skips_unk)))


def test_one_unknown_word_does_not_make_the_next_cheap(gated, by_sentence):
    """Else gibberish would score as well as text, since all of its words are the same token."""
    words = " ".join(f"xq{number}" for number in range(12))
    for lm in gated, by_sentence:
        ids, _ = lm.backend.lexicon.encode_lines([words])
        best_part = np.max([part.score_ids(ids) for part in lm.backend.parts], axis=0)
        assert all((read(lm, ids) <= best_part + 1e-4)[ids == UNK])


@may_warn(FALLBACK)
def test_the_gate_of_a_sentence_learns_that_its_words_recur():
    draw = np.random.default_rng(0)
    lines = [[f"w{word}" for word in draw.choice(draw.integers(300, size=3), 12)] for _ in range(1500)]
    lm = foreword.train(lines[100:], model="auto", epochs=1, width=8, order=2)
    fixed = foreword.LanguageModel(lm.backend.for_ranking())
    assert lm.evaluate(lines[:100]).perplexity < 0.5 * fixed.evaluate(lines[:100]).perplexity


def test_the_steps_of_a_sentence_longer_than_its_cache_equal_the_scorer(by_sentence):
    ids, _ = by_sentence.backend.lexicon.encode_lines([LINES[0], "zebra " + " ".join(LINES[:20]) + " zebra the"])
    stepper = by_sentence.backend.stepper
    tokens = ids[ids != BOS].tolist()
    steps = [probs[token] for probs, token in zip(stepper.distributions(tokens), tokens, strict=True)]
    assert np.log10(steps) == pytest.approx(by_sentence.backend.score_ids(ids)[ids != BOS], abs=1e-4)
    at_once = stepper.distribution(stepper.state_after_text(stepper.start, tokens[:-1]))
    assert at_once[tokens[-1]] == pytest.approx(steps[-1], rel=1e-3)


def test_a_context_that_is_read_at_once_gives_the_state_of_single_steps(by_sentence, trigram):
    words = " ".join(LINES[:3]).split()
    for lm in by_sentence, foreword.mix([by_sentence, trigram], weights=[0.5, 0.5]):
        state = lm.start()
        for word in words:
            _, state = lm.advance(state, word)
        at_once = lm.start(words)
        assert at_once == state
        copy = pickle.loads(pickle.dumps(lm))  # or the gate's weights in an equal state would be reused
        assert copy.distribution(words) == pytest.approx(lm.distribution(state), rel=1e-3)


def test_a_search_uses_fixed_weights_and_a_copy_for_it_keeps_the_gate(by_sentence, here):
    gated = by_sentence.backend
    fixed = foreword.mix([foreword.LanguageModel(part) for part in gated.parts], weights=gated.weights)
    by_sentence.save("m.fw")
    fast = foreword.load("m.fw", precision="fast")
    assert fast.score_many(LINES) == pytest.approx(fixed.score_many(LINES))
    assert fast.predict("the cat") == fixed.predict("the cat")
    assert "precision:fast" in fast.evaluate([["the", "cat"]]).signature
    fast.save("again.fw")
    assert list(foreword.load("again.fw").score_many(LINES)) == list(by_sentence.score_many(LINES))
    assert list(by_sentence.score_many(LINES)) != pytest.approx(fixed.score_many(LINES), abs=1e-4)


def test_a_state_of_the_other_precision_is_refused(by_sentence):
    fast = foreword.LanguageModel(by_sentence.backend.for_ranking())
    for maker, taker in (fast, by_sentence), (by_sentence, fast):
        with pytest.raises(foreword.ForewordError, match="not a state of this model"):
            taker.advance(maker.start("the"), "cat")


def test_filtering_gives_a_text_no_credit_for_repeating_its_words(by_sentence, trigram, here):
    texts = ["cat dog cat sees cat the cat a cat cat", LINES[0]]
    for lm in by_sentence, foreword.mix([by_sentence, trigram], weights=[0.9, 0.1]):
        fixed = foreword.LanguageModel(lm.backend.for_ranking())
        expected = [fixed.evaluate([text.split()]).perplexity for text in texts]
        assert lm.evaluate([texts[0].split()]).perplexity != pytest.approx(expected[0], rel=1e-3)
        assert lm.perplexities(texts) == pytest.approx(expected, rel=1e-5)
        foreword.filter(lm, here("texts.txt", "\n".join(texts)), output="scored.txt")
        scored = [float(line.split()[0]) for line in Path("scored.txt").read_text().splitlines()]
        assert scored == pytest.approx(expected, rel=1e-3)


def test_pairs_and_costs_give_a_text_no_credit_for_repeating_its_words(by_sentence):
    fixed = foreword.LanguageModel(by_sentence.backend.for_ranking())
    texts = [*LINES[:40], *(" ".join(line.split()[:2] * 2) for line in LINES[:40])]
    pairs = list(itertools.combinations(texts, 2))
    assert by_sentence.evaluate_pairs(pairs) == fixed.evaluate_pairs(pairs)
    expected = -fixed.score_many(texts) * np.log(10)
    for costs in True, False:
        found = foreword.rescore(by_sentence, [texts], weight=1, costs=costs).costs
        assert list(found.values()) == pytest.approx(expected, rel=1e-4)


def test_with_nothing_held_out_the_parts_have_equal_weights():
    with pytest.warns(foreword.ForewordWarning) as caught:
        lm = foreword.train(foreword.Corpus.from_lines(LINES[:5]), model="auto", epochs=1, width=16)
    assert lm.backend.weights.tolist() == [0.5, 0.5]
    assert len({str(warning.message) for warning in caught}) == len(caught)


def test_a_table_of_regions_is_scored_with_the_cache_and_the_gate(gated):
    words = " ".join(LINES[:3]).split()
    rows = [row for (row,) in score_regions(gated.backend, words, [1] * len(words), entropy=True)]
    known = [at for at, word in enumerate(words) if word in gated.vocabulary]
    steps = document_steps(gated, words)
    assert [rows[at].log10_prob for at in known] == pytest.approx([steps[at] for at in known], abs=1e-4)
    probs = gated.distribution(gated.start(words[:-1], document=True))
    assert rows[-1].entropy_bits == pytest.approx(-probs[probs > 0] @ np.log2(probs[probs > 0]), abs=1e-3)


def test_the_gate_goes_with_the_cache(gated, texts):
    plain = gated.evaluate(texts["test"], cache=0)
    assert plain.signature.endswith("adapts:no")
    assert gated.evaluate(texts["test"], cache=50).signature.endswith("adapts:cache-50+gate")
    by_sentence = gated.evaluate(foreword.Corpus.from_lines(LINES), context="sentence")
    assert by_sentence.log10_prob == pytest.approx(gated.score_many(LINES).sum())


def test_the_gate_is_stored(gated, texts, here):
    expected = gated.evaluate(texts["test"])
    gated.save("m.fw")
    gated.save("small.fw", compact=True)
    assert foreword.load("m.fw").evaluate(texts["test"]) == expected
    assert pickle.loads(pickle.dumps(gated)).evaluate(texts["test"]) == expected
    small = foreword.load("small.fw").evaluate(texts["test"])
    assert (small.signature, small.perplexity) == (expected.signature, pytest.approx(expected.perplexity, rel=0.02))
    damaged = gated.backend.pack()
    damaged.metadata["gate"]["heads"].pop()
    store.write("bad.fw", damaged)
    with pytest.raises(foreword.ForewordError, match="wrong type or size"):
        foreword.load("bad.fw")


def two_experts(tokens, seed, telling):
    """One expert is right about each token. If `telling`, the first feature says which."""
    draw = np.random.default_rng(seed)
    features = draw.standard_normal((tokens, 4), np.float32)
    first = (features[:, 0] if telling else draw.normal(size=tokens)) > 0
    return GateInputs(np.where(np.column_stack([first, ~first]), 0.5, 0.01), 100 + 7 * features)


@pytest.mark.parametrize(("telling", "least"), [(True, 0.43), (False, 0.245)])
def test_a_gate_uses_an_informative_feature_and_is_not_misled_by_noise(telling, least):
    gate = fit_gate(two_experts(50_000, 0, telling), width=2)
    assert np.exp(np.log(gate.probs(two_experts(2000, 1, telling))).mean()) > least


def test_the_gradient_agrees_with_differences():
    draw = np.random.default_rng(0)
    inputs = GateInputs(draw.random((20, 3)), draw.normal(size=(20, 4)))
    gate = Gate(*(draw.normal(size=shape) for shape in [(4, 5), 5, (5, 3), 3]))
    for array, gradient in zip(gate, gate.gradient(inputs), strict=True):
        direction = draw.normal(size=array.shape)
        before = np.log(gate.probs(inputs)).mean()
        array += 1e-7 * direction
        assert (before - np.log(gate.probs(inputs)).mean()) / 1e-7 == pytest.approx((gradient * direction).sum(), 1e-3)
