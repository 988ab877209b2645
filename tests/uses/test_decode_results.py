"""The summary of `decode`, its page of changes, and `--restore`."""

import json
from pathlib import Path

import numpy as np
import pytest
from decode_twins import LETTERS, spoken_letters
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, allowing, may_warn, train_lines

from foreword.errors import ForewordError, ForewordWarning
from foreword.uses.comparison import caseless, exact, spoken
from foreword.uses.decode.results.diff import changes_in, render
from foreword.uses.decode.results.evaluation import Evaluation
from foreword.uses.decode.results.restoration import RestoredTranscript, Restorer
from foreword.uses.decode.transcript import Word
from foreword.uses.word_errors import word_error_rate, word_errors

pytestmark = may_warn(FALLBACK)

TEXTS = st.lists(st.sampled_from("abc"), max_size=8).map(" ".join)


def evaluated(rows, compared=caseless, hotwords=()):
    evaluation = Evaluation(compared, dict(hotwords))
    for number, row in enumerate(rows):
        evaluation.add(str(number), *row)
    return evaluation


@given(TEXTS.filter(bool), TEXTS, TEXTS)
def test_the_changes_add_up_to_the_rates(reference, before, after):
    evaluation = evaluated([(reference, before, after)])
    figures = evaluation.figures()
    assert [figures["wer_before"], figures["wer_after"]] == [word_error_rate([reference], [t]) for t in (before, after)]
    gains = [change.gain for change in changes_in(evaluation.utterances[0])]
    assert sum(gains) == word_errors([reference], [before]) - word_errors([reference], [after])


def test_the_interval_is_paired():
    """The utterances differ widely in their errors, and each gains just one."""
    rows = [
        ("a " * 10, "b " * (wrong + 1) + "a " * (9 - wrong), "b " * wrong + "a " * (10 - wrong)) for wrong in range(10)
    ]
    assert evaluated(rows * 3).figures()["wer_change_interval"] == [-10, -10]
    assert evaluated(rows).figures()["wer_change_interval"] is None


def test_one_long_recording_gets_the_binomial_interval():
    is_wrong = np.random.default_rng(0).random(5000) < 0.1
    right = " ".join(f"w{at}" for at in range(5000))
    before = " ".join("x" if wrong else f"w{at}" for at, wrong in enumerate(is_wrong))
    low, high = evaluated([(right, before, right)]).figures()["wer_change_interval"]
    assert low < -100 * is_wrong.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * 100 * (0.1 * 0.9 / 5000) ** 0.5, rel=0.2)


@pytest.mark.parametrize("compared", [spoken(), exact])
def test_a_hotword_is_recalled_only_whole_and_in_its_place(compared):
    rows = [
        ("Ask Ngozi Okafor, then Lindt.", "ask Ngozi Oak then lint", "ask Ngozi Okafor then Lindt"),
        ("We all like the new Lindt", "We all like the new lindt.", "Lindt We all like the new"),
        ("Lindt again", "lint again", "Lindt again"),
    ]
    figures = evaluated(rows, compared, {"Ngozi Okafor": 5, "LINDT": 5, "Unsaid": 5, "again": -5}).figures()
    assert (figures["hotwords_spoken"], figures["hotword_recall_before"], figures["hotword_recall_after"]) == (
        4,
        25,
        75,
    )


def test_words_against_an_empty_reference_are_named():
    with pytest.warns(ForewordWarning, match="an empty reference means silence"):
        assert evaluated([("a b", "a b", "a b"), ("", "c", "c")]).figures()["wer_after"] == 50


def test_the_page_sorts_the_changes_and_escapes_them():
    evaluation = evaluated([("a <b> c d e f g", "a x c d e y g", "a <b> c <script> e z g")])
    evaluation.add("<img>", "a", "a a", "a")
    mended, broken, neither = render(evaluation.utterances, evaluation.figures()).split("<h2>")[1:]
    assert "<del>x</del> <ins>&lt;b&gt;</ins>" in mended
    assert "2 changes, with 2 fewer errors" in mended
    assert "&lt;img&gt;" in mended
    assert "<del>d</del> <ins>&lt;script&gt;</ins>" in broken
    assert "the reference has <q>f</q>" in neither


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def prose():
    pytest.importorskip("text_to_num")
    lines = ["We saw Anna.", "She sold 12 cats.", "We saw Anna today.", "Today she sold 12 cats.", "So, it is the cat."]
    return train_lines(*lines * 5, tokenizer="words", split="lines")


def heard(text):
    """Each word takes 10 frames, and a `|` is a pause of a second."""
    words, now = [], 0
    for word in text.split():
        words += [] if word == "|" else [Word(word, now, now + 8, 1 - now / 1000)]
        now += 50 if word == "|" else 10
    return RestoredTranscript(words)


def test_restoring_keeps_the_times(prose):
    said = heard("WE SAW ANNA | SHE SOLD TWENTY ONE CATS")
    restored = Restorer(prose.backend, LETTERS, {}, 50).restore(said)
    assert restored.text == "We saw Anna. She sold 21 cats."
    assert [word[1:] for word in restored.words[:5]] == [word[1:] for word in said.words[:5]]
    assert restored.words[5] == Word("21", said.words[5].start, said.words[6].end, said.words[6].confidence)


@pytest.mark.parametrize(
    ("said", "hotwords", "text"),
    [
        ("WE SAW ANNA TODAY", {}, "We saw Anna today."),
        ("WE SAW ANNA TODAY | SHE SOLD TWELVE CATS", {}, "We saw Anna today. She sold 12 cats."),
        ("WE SAW ANNA | TODAY SHE SOLD TWELVE CATS", {}, "We saw Anna. Today she sold 12 cats."),
        ("WE SAW IPHONE | TWELVE", {"iPhone Twelve": 5}, "We saw iPhone Twelve."),
        ("WE SAW IPHONE'S CAT", {"iPhone": 5}, "We saw iPhone's cat."),
        ("WE SAW ANNA", {"we": 5}, "We saw Anna."),
        ("", {}, ""),
    ],
)
def test_pauses_and_hotwords_are_evidence(prose, said, hotwords, text):
    assert Restorer(prose.backend, LETTERS, hotwords, 50).restore(heard(said)).text == text


@pytest.mark.parametrize(
    ("language", "said", "written"),
    [
        ("en", "eighty six million up sixty percent", "86 million up 60%"),
        ("en", "in twenty twenty two or nineteen oh five", "in 2022 or 1905"),
        ("en", "one point five billion on the twenty first", "1.5 billion on the 21st"),
        ("en", "two million three hundred thousand", "2,300,000"),
        ("en", "a hundred and five or a hundred", "105 or a hundred"),
        ("en", "between four hundred and five hundred", "between 400 and 500"),
        ("en", "twenty | two", "20 two"),
        ("en", "one of the first two", None),
        ("en", "twenty thirty percent at ten thirty", None),
        ("en", "hundreds thirds", None),
        ("de", "zweiundzwanzig prozent von zwölf komma fünf", "22% von 12,5"),
        ("fr", "un chat a vingt et un ans", "un chat a 21 ans"),
    ],
)
def test_numbers_become_digits(language, said, written):
    pytest.importorskip("text_to_num")
    from foreword.uses.decode.results.digits import digit_writer

    assert " ".join(word.text for word in digit_writer(language)(heard(said).words, set(), 35)) == (written or said)


def test_restoring_needs_prose_and_a_recogniser_of_one_case(prose, trigram):
    with pytest.raises(ForewordError, match=r"--restore .* train one on ordinary prose"):
        Restorer(trigram.backend, LETTERS, {}, 50)
    with pytest.raises(ForewordError, match="this one has two"):
        Restorer(prose.backend, [*LETTERS, "A", "B"], {}, 50)


@pytest.mark.parametrize(("options", "before"), [((), 20), (("--compare", "exact"), 40)])
def test_the_command_restores_and_reports(cli, here, prose, options, before):
    prose.save("prose.fw")
    here("labels.json", json.dumps(LETTERS))
    np.save("a.npy", spoken_letters("so it is the cat", "so it is the cot"))
    here("m.csv", 'path,text\na.npy,"So, it is the cat."\n')
    job = "none", "m.csv", "--labels", "labels.json", "--hotwords", here("h.txt", "cat\n"), "--restore", "prose.fw"
    result = cli("decode", *job, "--diff", "d.html", *options)
    assert result.out == "a So, it is the cat.\n"
    assert f"{before:.2f}% before, 0.00% after" in result.err
    assert "hotword recall: 0.0% before, 100.0% after, of the 1 that were spoken" in result.err
    assert "<del>cot</del>" in Path("d.html").read_text()
