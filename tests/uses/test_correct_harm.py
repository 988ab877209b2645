"""Right text that is one slip from what the model knows, and that the corrector must leave alone."""

import numpy as np
import pytest
from correcting import LINES
from support import FALLBACK, allowing, train_lines

from foreword import Corrector


@allowing(FALLBACK)
def trained(lines):
    return train_lines(*lines, order=3, tokenizer="words", split="lines")


@pytest.fixture(scope="module")
def lm():
    return trained([*(line.replace("é", "e") for line in LINES), *["Well, we were in the store."] * 9])


@pytest.fixture(scope="module")
def speller(lm):
    return Corrector(lm)


@pytest.mark.parametrize(
    "text",
    [
        "We don't know the answer.",
        "Well, we’re in the store.",
        "We filled in the fõrma.",
        "We received the lètters.",
        "WE WENT TTO LONDON ON MONDAY",  # three capitals may be an acronym
        "wir haben den brief bekommen und recieved",
        "pip isntall the --package",
        'print("We received the leter")',
    ],
)
def test_spelling_leaves_alone(speller, text):
    assert speller.correct(text) == (text, [])


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("we recieved teh leter", "we received the letter"),
        ("We did'nt know the answer.", "We didn't know the answer."),
        ("We recieved the letter, Kwame Oluwaseun Adeyemi.", "We received the letter, Kwame Oluwaseun Adeyemi."),
        ("We will isntall the --package.", "We will install the --package."),
    ],
)
def test_typos_beside_them_are_mended(speller, typed, right):
    assert speller.correct(typed).text == right


def test_a_letter_of_the_models_own_language_may_be_a_slip():
    lines = [f"{who} {did}." for who in ("Er", "Sie", "Man") for did in ("geht über die Straße", "hat schöne Bücher")]
    assert Corrector(trained(lines * 3)).correct("Er hat schönne Bücher.").text == "Er hat schöne Bücher."


@pytest.mark.parametrize(
    "text",
    [
        "pip install -e package",
        "<!-- we read a lot -->",
        "II.",
        "5.96 µs.",
        "Yes, we went to London on Monday. " * 4 + "We got it from\nthe store.",
    ],
)
def test_case_and_punctuation_leave_alone(lm, text):
    assert Corrector(lm, fix="case,punctuation").correct(text) == (text, [])


def test_a_mark_follows_a_unit_and_never_parts_it_from_its_number(lm):
    gap_costs = np.zeros((5, 3))
    gap_costs[3:, 1] = -20
    assert Corrector(lm, fix="punctuation").correct("We got it 5 kg", gap_costs=gap_costs).text == "We got it 5 kg."


def test_kept_words_may_be_an_array(lm):
    assert Corrector(lm, keep=np.array(["leter", "zork"])).correct("We received the leter.").changes == []
