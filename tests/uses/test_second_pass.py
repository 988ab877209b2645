import itertools

import numpy as np
import pytest
from support import FALLBACK, ROOT, grammar_lines, may_warn, train_lines

import foreword
from foreword.uses.second_pass import scoring, tuning
from foreword.uses.second_pass.candidates import MIN_GAP, Candidates, Edit
from foreword.uses.second_pass.choice import Schedule, ScoredEdits, Weights
from foreword.uses.second_pass.consensus import consensus, edit_posteriors
from foreword.uses.second_pass.scoring import SecondPass
from foreword.uses.second_pass.text_form import TextForm
from foreword.uses.word_errors import word_errors

pytestmark = may_warn(FALLBACK)


def spaced(text):
    return tuple(f" {word}" for word in text.split())


def random_candidates(random, length, count):
    words = spaced(" ".join(grammar_lines(length, seed=int(random.integers(100)))))[:length]
    edits = []
    for start in random.integers(length + 1, size=count).tolist():
        end = min(length, start + int(random.integers(3)))
        new = random.choice(spaced("the cat a dog"), int(random.integers(start == end, 3))).tolist()
        edits.append(Edit(start, end, tuple(new), float(random.normal())))
    return Candidates(words, edits)


def all_combinations(edits):
    """The plain twin of the choice: each set of edits that are far enough apart, best first."""
    order = sorted(range(len(edits)), key=lambda at: edits[at].start)
    subsets = (list(some) for size in range(len(edits) + 1) for some in itertools.combinations(order, size))
    apart = [
        some for some in subsets if all(edits[a].end + MIN_GAP <= edits[b].start for a, b in itertools.pairwise(some))
    ]
    return sorted(((sum(edits[at].score for at in some), some) for some in apart), reverse=True)


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_is_the_best_of_all_combinations(seed):
    random = np.random.default_rng(seed)
    utterances = [random_candidates(random, 12, count) for count in (8, 0, 9)]
    scores = np.array([edit.score for one in utterances for edit in one.edits])
    scored = ScoredEdits(Schedule.of(utterances), scores, np.zeros((1, len(scores))), np.zeros(len(scores)))
    for index, one in enumerate(utterances):
        expected = all_combinations(one.edits)[:6]
        assert scored.choose(scores)[index] == expected[0][1]
        assert list(scored.best_combinations(index, scores, 6)) == [(pytest.approx(a), b) for a, b in expected]


@pytest.mark.parametrize("seed", range(5))
def test_an_edit_has_the_posterior_of_all_the_texts_with_it(seed):
    candidates = random_candidates(np.random.default_rng(seed), 12, 9)
    texts = [(np.exp(score), some) for score, some in all_combinations(candidates.edits)]
    expected = [sum(odds for odds, some in texts if at in some) / sum(odds for odds, _ in texts) for at in range(9)]
    gains = np.array([edit.score for edit in candidates.edits])
    assert edit_posteriors(Schedule.of([candidates]), gains) == pytest.approx(expected)


@pytest.mark.parametrize(("score", "expected"), [(-0.3, "the cat sat"), (-2.0, "the cot sat")])
def test_close_calls_that_agree_outweigh_the_likeliest_text(trigram, score, expected):
    edits = [Edit(1, 2, spaced("cat"), score), *(Edit(1, 3, spaced(text), score) for text in ("cat set", "cat sit"))]
    candidates = Candidates(spaced("the cot sat"), edits)
    scored = SecondPass([trigram.backend]).score([candidates])
    assert candidates.text(consensus(candidates, scored, Weights((0.0,), 0.0))) == expected


def test_an_edit_changes_the_scores_as_it_does_those_of_the_whole_text(trigram):
    """The text is longer than the context that is read, which is enough for a trigram."""
    candidates = random_candidates(np.random.default_rng(0), 150, 200)
    texts = [candidates.text([at]) for at in range(200)]
    scored = SecondPass([trigram.backend]).score([candidates])
    expected = [trigram.score(text) - trigram.score(candidates.text()) for text in texts]
    assert scored.log10_probs[0] == pytest.approx(expected, abs=1e-3)
    assert scored.words.tolist() == [len(text.split()) - 150 for text in texts]
    reference = candidates.text([3]).replace("cat", "bird", 2)
    before = word_errors([reference], [candidates.text()])
    expected = [word_errors([reference], [text]) - before for text in texts]
    assert tuning.error_changes([candidates], [reference]).tolist() == expected


def test_the_included_weights_give_the_first_pass_back(trigram):
    candidates = random_candidates(np.random.default_rng(1), 10, 10)
    included = Weights((2.0, 0.0), -1.0)
    scored = SecondPass([trigram.backend] * 2).score([candidates], included)
    assert scored.gains(included) == pytest.approx([edit.score for edit in candidates.edits])


def test_no_model_reads_a_clear_winner(trigram, monkeypatch):
    monkeypatch.setattr(type(trigram.backend), "score_ids", None)
    scored = SecondPass([trigram.backend]).score([Candidates(spaced("THE CAT"), [])])
    assert scored.choose(scored.gains(Weights((1.0,), 0.0))) == [[]]


def test_a_slow_model_reads_only_the_close_calls_of_nbest_lists(trigram, monkeypatch):
    slow = train_lines(*grammar_lines(100, seed=1), "the dog sees the cat", model="unbounded")
    lists = [
        [("the cat sees a dog", -50), ("a cat sees a dog", 0), ("a cat sees the dog", -50)],
        [("cat the sees a dog", 0), ("the cat sees a dog", -1), ("a dog sees a dog", -50)],
    ]
    read = []
    score = scoring._score

    def spy(model, texts):
        read.extend([] if model.max_order else texts)
        return score(model, texts)

    monkeypatch.setattr(scoring, "_score", spy)
    result = foreword.rescore(trigram, lists, also=slow, weights=[0, 1])
    assert result.best == {0: "a cat sees a dog", 1: "the cat sees a dog"}
    assert (read, len(result.costs)) == (["cat the sees a dog", "the cat sees a dog"], 6)


def test_skipping_changes_no_choice(trigram):
    slow = train_lines(*grammar_lines(100, seed=1), model="unbounded")
    random = np.random.default_rng(0)
    texts = grammar_lines(200, seed=2)
    first_pass = -np.sort(random.exponential(8, (40, 5))).ravel()
    totals = first_pass + trigram.score_many(texts) + slow.score_many(texts) + [2 * len(text.split()) for text in texts]
    lists = [list(zip(texts[at : at + 5], first_pass[at : at + 5], strict=True)) for at in range(0, 200, 5)]
    expected = [listed[at][0] for listed, at in zip(lists, totals.reshape(40, 5).argmax(axis=1), strict=True)]
    assert list(foreword.rescore(trigram, lists, also=slow, weights=[1, 1], penalty=-2).best.values()) == expected


CASED = ["I saw Holmes in the park .", "The dog saw the cat , and I ran ."]


@pytest.mark.parametrize(
    ("lines", "options", "text", "expected"),
    [
        (["the cat sat"], {}, "THE CAT", "the cat"),
        (["the cat sat"], {}, '"The cat," I said - 3.5 times.', "the cat i said - 3.5 times"),
        (["THE CAT SAT"], {}, "The cat", "THE CAT"),
        (["THE CAT SAT"], {"tokenizer": "chars"}, "the cat's.", "THE CAT'S"),
        ([f"to town{n}" for n in range(400)] + ["to st. louis"], {}, "To St. Louis.", "to st. louis"),
        (CASED, {}, "I SAW HOLMES AND THE YAK", "I saw Holmes and the yak"),
        (CASED, {}, "i saw holmes", "I saw Holmes"),
        (CASED, {}, "The holmes , Saw .", "The holmes , Saw ."),
        (CASED, {"tokenizer": "chars"}, "I SAW HOLMES", "i saw holmes"),
        (CASED, {"normalize": "lower"}, "I SAW.", "I SAW."),
        (["猫 看 狗"], {}, "猫，看狗。", "猫看狗"),
    ],
)
def test_a_text_takes_the_form_of_the_training_text(lines, options, text, expected):
    model = train_lines(*lines * 2, order=2, **{"tokenizer": "whitespace"} | options)
    assert TextForm(model.backend)([text]) == [expected]


@pytest.mark.parametrize("case", [str.upper, str.title])
def test_rescore_gives_each_model_its_letter_case(trigram, case):
    upper = train_lines(*map(str.upper, grammar_lines(100, seed=1)), order=2)
    lists = [[case("cat the sees dog a"), case("the cat sees a dog")]]
    for weights in ([5, 0], [0, 5]):
        assert foreword.rescore(trigram, lists, also=upper, weights=weights).best == {0: lists[0][1]}


def test_a_model_without_spellings_reads_the_text_as_it_is():
    model = foreword.load(ROOT / "tests/files/kenlm.unspelt")
    assert TextForm(model.backend)(["The CAT."]) == ["The CAT."]
