"""One word error rate serves `decode` and `rescore`."""

import pytest
from support import FALLBACK, may_warn, train_lines

import foreword
from foreword.text.normalize.spoken import language_of
from foreword.uses.comparison import ComparisonSettings, spoken
from foreword.uses.second_pass.candidates import Candidates, Edit
from foreword.uses.second_pass.tuning import error_changes
from foreword.uses.word_errors import word_error_rate, word_errors

CASES = [
    ("the cat sees a dog", "the cat a big dog", 40),
    ("The Cat", "THE cat", 0),
    ("Straße café", "STRASSE cafe\N{COMBINING ACUTE ACCENT}", 0),
    ("the cat. a dog.", "the cat a dog.", 25),
    ("我喜欢猫", "我 喜欢 狗", 25),
]


@may_warn(FALLBACK)
@pytest.mark.parametrize(("reference", "hypothesis", "rate"), CASES)
def test_rescore_reports_the_shared_rate(reference, hypothesis, rate):
    assert word_error_rate([reference], [hypothesis]) == rate
    lm = train_lines(reference, hypothesis, tokenizer="chars")
    result = foreword.rescore(lm, [[hypothesis]], references=[reference], weight=1)
    assert result.wer_before == result.wer_after == result.wer_oracle == rate


def test_an_empty_reference_counts_insertions():
    assert word_error_rate(["", "a cat"], ["oh", "a cat"]) == 50
    with pytest.raises(foreword.ForewordError, match="hold no words"):
        word_error_rate([" "], ["oh"])


SAME_SPEECH = [
    ("86 million, up 60%.", "EIGHTY SIX MILLION UP SIXTY PERCENT", "eighty-six million, up sixty per cent"),
    ("86,000,000 up 60 %", "86 million up 60 percent"),
    ("in 2022", "in two thousand and twenty two", "in twenty twenty-two", "In 2,022."),
    ("in 2005", "in two thousand and five", "in twenty oh five"),
    ("in 1905", "in nineteen oh five", "in nineteen hundred and five", "in 1,905"),
    ("1984 people", "nineteen eighty four people", "one thousand nine hundred and eighty four people"),
    ("2,500 shares", "twenty five hundred shares", "two thousand five hundred shares"),
    ("105 days", "a hundred and five days", "one hundred five days"),
    ("$3.50", "three dollars and fifty cents", "three dollars fifty"),
    ("€300 million", "three hundred million euro", "300 million euros"),
    ("0.05", "point oh five", "zero point zero five", "nought point nought five"),
    ("the 21st of Q4", "THE TWENTY FIRST OF Q4", "the twenty-first of Q four"),
    ("Mr. and Mrs. O’Neil", "MISTER AND MISSUS O'NEIL"),
    ("Uh, we don't, um, know. [noise]", "we do not know", "we <unk> don’t know"),
    ("It's been OK, it's R&D", "it has been okay it is r and d"),
    ("the U.S. arm of SAP", "THE U S ARM OF S A P", "the US arm of S.A.P."),
    ("a U.S. A.I. firm at 9 a.m.", "a US AI firm at nine A M", "a US A I firm at 9am"),
    ("“long-term”—yes…", "long term yes"),
    ("我喜欢猫。", "我 喜欢 猫"),
]  # fmt: skip
OTHER_SPEECH = [
    ("up 60%", "up sixteen percent"),
    ("1.5 million", "15 million"),
    ("-3%", "3%"),
    ("$5", "€5"),
    ("2022", "2021"),
    ("oh two dogs", "zero two dogs"),
    ("we're", "were"),
    ("the cat's", "the cat is"),
    ("I I think", "I think"),
    ("résumé", "resume"),
]


@pytest.mark.parametrize("texts", SAME_SPEECH, ids=lambda texts: texts[0])
def test_ways_to_write_the_same_speech_are_equal(texts):
    assert len({tuple(spoken()(text)) for text in texts}) == 1


@pytest.mark.parametrize(("one", "other"), OTHER_SPEECH)
def test_other_speech_is_an_error(one, other):
    assert word_errors([one], [other], spoken()) > 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "language"),
    [
        ("wir sind um zwölf uhr da", "Wir sind um 12 Uhr da.", "de"),
        ("ele tem um gato e vinte cães", "Ele tem um gato e 20 cães.", "pt"),
        ("il a vingt et un ans", "Il a 21 ans.", "fr"),
        ("thirty days", "30 days.", "en"),
        ("кошка видит собаку", "Кошка видит собаку!", ""),
    ],
)
def test_the_references_give_the_language(reference, hypothesis, language):
    compared = ComparisonSettings(compare="spoken").comparison([reference])
    assert language_of([reference]) == language
    assert compared(hypothesis) == compared(reference) == reference.split()


@may_warn(FALLBACK)
@pytest.mark.parametrize(("compare", "rate"), [(None, 50), ("caseless", 50), ("exact", 75), ("spoken", 25)])
def test_rescore_compares_as_it_is_told(compare, rate):
    lm = train_lines("the cat", "a dog", tokenizer="chars")
    result = foreword.rescore(lm, [["The cat has 9."]], references=["the cat had nine"], weight=1, compare=compare)
    assert result.wer_after == rate


@pytest.mark.parametrize("compare", ["loose", "exact:de", "spoken:xx"])
def test_an_unknown_comparison_is_refused(compare):
    with pytest.raises(foreword.ForewordError, match=r"it must be caseless|the languages are"):
        ComparisonSettings(compare=compare).comparison(["a cat"])


def test_a_long_text_stays_aligned_when_its_numbers_shrink():
    said = "in two thousand and twenty two we grew "
    words = [f"{word} " for word in (said * 40 + "a lot").split()]
    edits = [Edit(len(words) - 1, len(words), (word,), 0.0) for word in ("little", "lot.")]
    reference = "In 2022, we grew " * 40 + "a little."
    assert error_changes([Candidates(words, edits)], [reference], spoken()).tolist() == [-1, 0]
