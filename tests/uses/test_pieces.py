"""What the recogniser families share: hotwords and a model over pieces, windows, and the lattice of hypotheses."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, allowing, may_warn

import foreword
from foreword.uses.decode.pieces.fusion import PieceFusion
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder, folded
from foreword.uses.decode.pieces.hotword_matcher import HotwordMatcher
from foreword.uses.decode.pieces.prefix_scorer import PrefixScorer
from foreword.uses.decode.pieces.respelling import RespeltTranscript
from foreword.uses.decode.recognizers.hypotheses import Heard, Hypothesis, LatticeBuilder, Piece, ranked
from foreword.uses.decode.recognizers.windows import cut_windows
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import Calibration, Spellings
from foreword.uses.second_pass.text_form import TextForm

HOTWORDS = {"Émile": 3.0, "New York": 5.0, "york": -1.0, "北京": 2.0}


@given(
    st.lists(st.sampled_from(["émile", "ÉMILE,", "Émile's", "émiles", "NEW", "new-york.", "York", "在北京", "a"])),
    st.sets(st.integers(0, 60)),
)
def test_the_bonus_is_that_of_the_phrases_however_the_text_is_divided(words, cuts):
    text = " ".join(words).encode()
    bounds = sorted({0, len(text), *cuts})
    pieces = [text[start:end] for start, end in pairwise(bounds)]
    fusion = PieceFusion(pieces, None, HotwordMatcher(HOTWORDS), SearchSettings())
    said = folded(text.decode()).replace("'s", "").split()
    expected = sum(
        weight * (said[at : at + len(phrase)] == phrase)
        for phrase, weight in ((folded(key).split(), weight) for key, weight in HOTWORDS.items())
        for at in range(len(said))
    )
    assert fusion.score(range(len(pieces))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("heard", "spelt"),
    [
        ("OKAFOR, okafor's okafors", "Okafor, Okafor's okafors"),
        ("don't, don", "don't, Don"),
        ("new york times in new-york", "New York Times in New York"),
        ("It is new. York is old", "It is new. York is old"),
        ("wi fi and WIFI", "Wi-Fi and WIFI"),
        ("yahoo, and Yahoo!", "Yahoo!, and Yahoo!"),
        ("us and US", "us and US"),
        ("Bad", "Bad"),
    ],
)
def test_hotwords_are_spelt_as_listed(heard, spelt):
    phrases = ["Okafor", "Don", "New York", "New York Times", "Wi-Fi", "Yahoo!", "US", "us"]
    assert HotwordFinder(dict.fromkeys(phrases, 1.0) | {"BAD": -1.0}).respell(heard) == spelt


def test_hotwords_are_found_in_a_list_of_words_as_in_a_text():
    finder = HotwordFinder(dict.fromkeys(["Wi-Fi", "New York", "東京"], 1.0))
    words = ["our", "WI", "FI", "in", "(new-york's)", "東", "京", "is", "new.", "York"]
    found = [(slice(1, 3), "Wi-Fi"), (slice(4, 5), "New York"), (slice(5, 7), "東京")]
    assert list(finder.in_words(words)) == found
    assert list(finder.in_words([f" {word}" for word in words], separator="")) == found
    assert list(finder.in_words([f"{word} " for word in words], separator="")) == found


@pytest.mark.parametrize(
    ("heard", "spelt"),
    [
        ("Kubectl runs. Kubectl's log is Kubectl's.", "Kubectl runs. Kubectl's log is kubectl's."),
        ('"Kubectl?" KUBECTL! ¿Kubectl? ...', '"Kubectl?" Kubectl! ¿Kubectl? ...'),
        ("Van gogh met Mr. Van Gogh", "Van Gogh met Mr. van Gogh"),
        ("Iphone sales rose. Éclair sales fell.", "iPhone sales rose. Éclair sales fell."),
        ("kubectl runs", "kubectl runs"),
        ("KUBECTL RUNS", "kubectl RUNS"),
    ],
)
def test_a_sentence_keeps_its_first_capital(heard, spelt):
    assert HotwordFinder(dict.fromkeys(["kubectl", "van Gogh", "iPhone", "éclair"], 1.0)).respell(heard) == spelt


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def spoken():
    lines = ["it is up sixty two percent in q4", "the left hand side", "we sold eighty six of the two"]
    return foreword.train([line.split() for line in lines], order=2)


def fused(lm, pieces, **options):
    spellings = [piece.encode() for piece in pieces]
    scorer = PrefixScorer(lm.backend, None, spellings, **options)
    return PieceFusion(spellings, scorer, None, SearchSettings(weight=1, penalty=-2, unk_penalty=0)).score(
        range(len(pieces))
    )


def test_a_model_of_spoken_text_reads_capitals_marks_and_digits_in_its_own_form(spoken):
    words = "it is up sixty two percent in q4 the left hand"
    expected = sum(row.log10_prob for row in spoken.score_tokens(words)) + 2 * len(words.split())
    pieces = [" It", " is", " u", "p", " ", "6", "2", "%", ",", " in", " Q", "4", " the", " left", "-", "hand", "."]
    assert fused(spoken, pieces) == pytest.approx(expected, abs=1e-4)
    assert TextForm(spoken.backend, of_speech=True)(["".join(pieces)]) == [words]


@may_warn(FALLBACK)
def test_a_model_of_written_text_keeps_its_digits():
    written = foreword.train([["it", "is", "up", "62", "in", "the", "year"]], order=2)
    assert TextForm(written.backend, of_speech=True)(["up 62"]) == ["up 62"]


def test_a_floor_and_the_hotwords_lift_an_unknown_word(spoken):
    of_end = spoken.score_tokens("okafor")[-1].log10_prob
    assert fused(spoken, [" Okafor"], log10_word_floor=-3.5) == pytest.approx(-3.5 + 2 + of_end)
    assert fused(spoken, [" Okafor"], hotwords=["OKAFOR"]) > fused(spoken, [" Okafor"]) + 3


def test_windows_are_cut_in_pauses_and_lose_nothing():
    sound = np.random.default_rng(0).uniform(-1, 1, 70_000).astype(np.float32)
    sound[21_000:21_400] = sound[44_000:44_400] = 0
    windows = list(cut_windows(np.array_split(sound, 33), 1000, 30))
    assert [(window.start // 400, window.is_last) for window in windows] == [(0, False), (53, False), (110, True)]
    np.testing.assert_array_equal(np.concatenate([window.samples for window in windows]), sound)


def test_windows_join_into_a_lattice_in_which_close_calls_combine():
    pieces = [" a", " b", " wi", " fi", " x", " y", " A", "."]
    spellings = Spellings.of([*map(str.encode, pieces), b" "])

    def window(*rows):
        hypotheses = [
            Hypothesis([Piece(piece, 2 * at, 2 * at + 1, -0.1) for at, piece in enumerate(ids)], score)
            for ids, score in rows
        ]
        return ranked(Heard((), hypotheses), PieceFusion(spellings.plain, None, None, SearchSettings()), spellings)

    lattice = LatticeBuilder(spellings)
    lattice.add(window(([4, 2, 3, 5], -9), ([0, 2, 3, 5], -8), ([6, 2, 3, 5], -8.5), ([4, 2, 3, 1], -7)), 0)
    lattice.add(window(([], 0)), 50)
    lattice.add(window(([4, 7], -1), ([5, 7], -1.5)), 100)
    assert {word.confidence for word in lattice.transcript(Calibration(0.0, 0.0, 0.0)).words} == {0.5}
    result = RespeltTranscript(lattice.transcript(), HotwordFinder({"Wi-Fi": 1.0}))
    best = [("a Wi-Fi b x.", -7), ("a Wi-Fi b y.", -7.5), ("x Wi-Fi b x.", -8), ("x Wi-Fi b y.", -8.5)]
    assert [(text, round(score, 6)) for text, score in result.nbest(4)] == best
    assert [word[:3] for word in result.words] == [("a", 0, 1), ("Wi-Fi", 2, 5), ("b", 6, 7), ("x.", 100, 101)]
    assert result.words[2].confidence > result.words[3].confidence  # its rival is further behind
