"""The corrector: its search against a plain twin, each channel, what it leaves alone, and each form of model."""

import math
import pickle

import numpy as np
import pytest
from correcting import LINES, plain_search, within_edits
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FALLBACK, MIXED_VOCABULARIES, allowing, may_warn, train_lines

import foreword
from foreword import Corrector, ForewordError
from foreword.uses.correct import passages, slots
from foreword.uses.correct.letters import LetterModel
from foreword.uses.correct.search.lattice import JOINED
from foreword.uses.correct.search.searcher import Searcher
from foreword.uses.correct.typos import NearWords

ALL = "spelling,case,punctuation,accents"
pytestmark = may_warn(FALLBACK)


@allowing(FALLBACK)
def trained(lines=LINES, **options):
    return train_lines(*lines, **{"order": 3, "tokenizer": "words", "split": "lines"} | options)


@pytest.fixture(scope="module")
def lm():
    return trained()


@pytest.fixture(scope="module")
def speller(lm):
    return Corrector(lm)


@pytest.fixture(scope="module")
def restorer(lm):
    return Corrector(lm, fix=["case", "punctuation"])


@pytest.fixture(scope="module")
@allowing(FALLBACK, MIXED_VOCABULARIES)
def models(lm):
    other = trained([*LINES[::3], "Some thing is in the cafe."], order=2)
    mixture = foreword.mix([lm, other], weights=[0.7, 0.3])
    nested = foreword.mix([other, mixture], weights=[0.2, 0.8])
    stepped = train_lines(*LINES, model="unbounded", tokenizer="words", split="lines")
    return {"ngram": lm, "nested mixture": nested, "stepper": stepped}


@pytest.mark.parametrize("name", ["ngram", "nested mixture", "stepper"])
def test_the_search_agrees_with_trying_every_path(models, name):
    model = models[name].backend
    corrector = Corrector(models[name], fix=ALL)
    searcher = Searcher(model, 2000, 100.0)
    assert bool(model.stepper.ngram_parts(len(model.vocabulary))) == (name != "stepper")
    typed = ["teh", "form", "some thing", "alot", "anna", "Paris.", "86", "cafe", "yes,", "zork", "did"]

    @settings(max_examples=12)
    @given(st.lists(st.sampled_from(typed), min_size=1, max_size=2))
    def check(words):
        search = corrector._correction.search(list(passages.windows_of(" ".join(words), 0)), corrector.costs)
        found = searcher(search.table, search.lattice.kinds, search.lattice.bounds, search.lattice.gap_costs)
        posteriors, expected = plain_search(model, search.table, found)
        plain = np.zeros_like(found.posteriors)
        for (slot, option, place), posterior in posteriors.items():
            plain[found.offsets[slot] + option, place] = posterior
        assert found.posteriors == pytest.approx(plain, abs=1e-4)
        chosen = tuple((slot, option) for slot, option in enumerate(found.chosen.tolist()) if option != JOINED)
        assert expected[chosen] == pytest.approx(max(expected.values()), abs=1e-3)

    check()


SHORT = st.text("abc'", min_size=1, max_size=4)


@given(st.lists(SHORT, min_size=1, max_size=25, unique=True), SHORT, st.integers(0, 2), st.booleans())
def test_near_words_are_those_within_the_edits(words, typed, edits, is_prefix):
    log10_probs = -np.arange(len(words)) / 7
    index = NearWords(words, log10_probs)
    (found,) = index.find([typed], limit=30, edits=[edits], is_prefix=is_prefix)
    near = within_edits(typed, "abc'", edits)
    assert {words[at] for at, _ in found} == {
        w for w in words if (w.startswith(tuple(near)) if is_prefix else w in near)
    }
    scores = [log10_probs[at] - cost for at, cost in found]
    assert scores == pytest.approx(sorted(scores, reverse=True), abs=1e-5)
    (best,) = index.find([typed], limit=2, edits=[edits], is_prefix=is_prefix)
    assert [log10_probs[at] - cost for at, cost in best] == pytest.approx(scores[:2], abs=1e-5)


def test_likely_slips_cost_less():
    words = ["cat", "can't", "bell"]
    index = NearWords([*words, "qwertyuiopsd"], np.zeros(4))
    typed = ["cat", "cant", "bel", "cta", "cet", "car", "cap"]
    costs = [found[0][1] for found in index.find(typed, limit=1)]
    assert costs == sorted(set(costs))


@settings(max_examples=10)
@given(st.lists(st.text("abé", min_size=1, max_size=9), min_size=20, max_size=30, unique=True))
def test_a_word_that_is_left_out_scores_as_if_unseen(words):
    word = "bxéyaz"  # no letter comes twice, as the subtraction assumes
    seen, unseen = LetterModel([*words, word]), LetterModel(words)
    assert seen.log10_probs([word], np.array([True])) == pytest.approx(
        unseen.log10_probs([word], np.array([False])), abs=1.0
    )
    assert seen.log10_probs([word], np.array([False])) > seen.log10_probs([word], np.array([True])) + 3


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("We will isntall teh package.", "We will install the package."),
        ("We recieved the leter.", "We received the letter."),
        ("We contirbutd eighty six million.", "We contributed eighty six million."),
        ("I got it form the store.", "I got it from the store."),
        ("They said your right.", "They said you're right."),
        ("We didnt know the answer.", "We didn't know the answer."),
        ("Anna’s friend didnt know the answer.", "Anna’s friend didn’t know the answer."),
        ("We read alot.", "We read a lot."),
        ("We saw somet hing new.", "We saw something new."),
        ("Tehy received the letter.", "They received the letter."),
        ("WE RECIEVED THE LETTER", "WE RECEIVED THE LETTER"),
        ('\t"We (recieved)  the letter."\r\n\r\n', '\t"We (received)  the letter."\r\n\r\n'),
    ],
)
def test_spelling(speller, typed, right):
    result = speller.correct(typed)
    assert result.text == right
    for start, end, text, confidence in reversed(result.changes):
        assert 0.5 < confidence <= 1
        typed = typed[:start] + text + typed[end:]
    assert typed == right


@pytest.mark.parametrize(
    "text",
    [
        *LINES[:15],
        "",
        " \n",
        "We met Dr. Webber in Pariss.",
        "Hanna received the Leter and the LETER.",
        "we went to london on monday",
        "We filled in the förm.",
        "We saw somet\nhing new.",
        "We will `isntall teh` <a title='the leter'> teh_package, teh.py, leTer, --teh, #teh, @teh and teh2.",
        "See https://teh.example/teh?teh or teh@example.org.",
        "```\nWe recieved teh letter.\n```\n~~~\nteh letter",
        "    we recieved teh letter\nteh = recieved\n$ isntall teh package",
        "<s> </s> <unk> \x00 我们 🙂 —",
    ],
)
def test_spelling_leaves_alone(speller, text):
    assert speller.correct(text) == (text, [])


@pytest.mark.parametrize(
    ("fix", "typed", "right"),
    [
        ("case", "yes, i went to london. anna didn’t know", "Yes, I went to London. Anna didn’t know"),
        ("case", "we met dr. weber in paris.", "We met Dr. Weber in Paris."),
        ("case", "We filled in The Form for iPhone.", "We filled in The Form for iPhone."),
        (
            "punctuation",
            "yes i went to london on monday did you see it",
            "yes, i went to london on monday. did you see it?",
        ),
        ("punctuation", "# We read a lot\nWe read a.org/b\n", "# We read a lot\nWe read a.org/b\n"),
        ("case,punctuation", "THE TEAM CONTRIBUTED EIGHTY SIX MILLION", "The team contributed eighty six million."),
        ("accents", "We sat in the cafe. The Cafe", "We sat in the café. The Café"),
        (ALL, "yes we sat in teh cafe anna read alot", "Yes, we sat in the café. Anna read a lot."),
    ],
)
def test_the_other_channels(lm, fix, typed, right):
    assert Corrector(lm, fix=fix).correct(typed).text == right


def test_capitals_with_an_unknown_word_come_out_in_ordinary_case(restorer):
    words = restorer.correct("THE EMEA CONTRIBUTED EIGHTY SIX MILLION").text.split()
    assert [words[0], words[1].lower(), *words[2:]] == ["The", "emea", "contributed", "eighty", "six", "million."]


def test_a_wrapped_sentence_gets_no_stop_or_capital_at_its_line_ends(restorer):
    text = "Yes, we went to London on Monday. We got it from\nthe store.\n"
    assert restorer.correct(text).text == text


@pytest.mark.parametrize(("asks", "says"), [("Did", "Then"), ("Hat", "Dann")])
def test_a_sentence_that_starts_as_short_questions_do_is_a_question(asks, says):
    ending = "we go there by the old road"
    short = [f"{first} {who}{mark}" for first, mark in [(asks, "?"), (says, ".")] for who in ("we", "they", "you")]
    corrector = Corrector(trained([*LINES[:-10], *short, f"So {ending}.", f"And {ending}?"]), fix="punctuation")
    assert corrector._correction.channels[0].question_openers == {asks.lower()}
    assert [corrector.correct(f"{first} {ending}").text[-1] for first in (asks, says)] == ["?", "."]


def test_a_longer_sentence_is_likelier_to_end():
    corrector = Corrector(trained(["a b c.", "a b c a b c.", "a b c, a b c.", "b b b c."], order=2), fix="punctuation")

    def stop_odds(text):
        lattice = corrector._correction.search(list(passages.windows_of(f"{text} a b c", 0)), corrector.costs).lattice
        none, _, stop = lattice.posteriors[lattice.offsets[2 * len(text.split()) - 1] :][:3].sum(axis=1)
        return stop / none

    # With the stop, a sentence of 8 or 3 words ends. Without it, one of 11 or 6 does.
    assert stop_odds("a b b b b b b c") / stop_odds("a b c") == pytest.approx((8 / 11) / (3 / 6), rel=0.02)


def test_german():
    lines = [f"{who} {did}." for who in ("Er", "Sie") for did in ("geht über die Straße", "hat ein Buch für Jürgen")]
    corrector = Corrector(trained(lines), fix="case,accents")
    assert corrector.correct("er geht uber die strasse. sie hat ein buch fuer jurgen.").text == (
        "Er geht über die Straße. Sie hat ein Buch für Jürgen."
    )


@pytest.mark.parametrize("word", ["it's", "it'll", "can't", "team's", "I've", "Anna's"])
def test_an_unknown_contraction_has_the_case_of_its_stem(lm, word):
    corrector = Corrector(lm, fix="case")
    assert corrector.correct(f"they saw {word.lower()} letter").text == f"They saw {word} letter"
    assert corrector.correct(word.lower()).text == word.capitalize()


def test_kept_words_are_never_changed(lm, here):
    for keep in (["Leter", "london"], here("keep.txt", "leter\r\nLondon\r\n")):
        corrector = Corrector(lm, fix="spelling,case", keep=keep)
        assert corrector.correct("we recieved the leter in london").text == "We received the leter in london"


def test_a_typo_of_the_training_text_does_not_protect_itself():
    typed = "We will install teh package."
    assert Corrector(trained([*LINES, typed])).correct(typed).text == "We will install the package."


def test_a_name_gets_no_apostrophe():
    corrector = Corrector(trained([*LINES, *["We met D'arcy in Paris.", "Yes, I've read a lot."] * 9]))
    assert corrector.correct("We met Darcy in Paris. Yes, Ive read a lot.").text.split()[2::4] == ["Darcy", "I've"]


def test_a_common_word_near_a_commoner_one_keeps_its_context():
    lines = [*(f"{verb} to bed." for verb in "abcdefghijklmnopqrstuvwxyz"), *LINES, *["It is too late."] * 3]
    assert Corrector(trained(lines)).correct("It is too late.").changes == []


def test_gap_costs_are_evidence_for_marks(restorer):
    text = "we read a lot they saw something new"
    costs = np.zeros((8, 3))
    assert restorer.correct(text, gap_costs=costs).text == "We read a lot. They saw something new."
    costs[3] = [-12, math.inf, math.inf]
    costs[7, 2] = -12
    assert restorer.correct(text, gap_costs=costs).text == "We read a lot, they saw something new?"
    for bad in (costs[1:], costs.T, [["x"] * 3] * 8, costs * math.nan):
        with pytest.raises(ForewordError, match="has 8 words, so gap_costs"):
            restorer.correct(text, gap_costs=bad)


def test_windows_and_a_full_cache_change_nothing(lm, monkeypatch):
    text = "yes we recieved the letter anna saw somet hing new " * 20
    whole = Corrector(lm, fix=ALL).correct(text)
    monkeypatch.setattr(passages, "WINDOW", 43)
    monkeypatch.setattr(slots, "_MOST_OPTIONS", 1)
    corrector = Corrector(lm, fix=ALL)
    assert whole.text == "Yes, we received the letter. Anna saw something new. " * 20
    assert [corrector.correct(text).text, *(one.text for one in corrector.correct_many([text] * 2))] == [whole.text] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"lowercase": True},
        {"tokenizer": "bpe:400"},
        {"suffix": "arpa"},
        {"smoothing": "witten-bell"},
    ],
    ids=str,
)
@may_warn("ARPA cannot record")
def test_models_as_users_train_them(options, here):
    name = f"m.{options.pop('suffix', 'fw')}"
    trained(**options).save(name)
    corrector = Corrector(name, fix="spelling,case,punctuation")
    assert corrector.correct("yes i recieved the letter anna went to london on monday").text == (
        "Yes, I received the letter. Anna went to London on Monday."
    )


def test_a_pretrained_model_ends_a_passage_with_a_mark(tmp_path):
    pytest.importorskip("transformers")
    from tiny_transformers import save_model

    save_model(tmp_path)
    text = Corrector(tmp_path, fix="case,punctuation").correct("the cat").text
    assert (text[0], text[-1] in ".?", text.lower().strip(".?")) == ("T", True, "the cat")


def test_models_that_serve_only_some_channels():
    shouted = trained([line.upper().replace(",", "").strip(".?") for line in LINES], tokenizer="whitespace")
    attached = trained(tokenizer="whitespace")
    characters = trained(tokenizer="chars", order=7)
    for model in (shouted, attached):
        assert Corrector(model).correct("Yes, we recieved the leter.").text == "Yes, we received the letter."
    assert Corrector(characters, fix="case,punctuation").correct("i met anna").text.startswith("I met Anna")
    refused = [(shouted, "case"), (shouted, "punctuation"), (attached, "punctuation"), (characters, "spelling")]
    for model, fix in [*refused, (trained(LINES[:3]), "accents")]:
        with pytest.raises(ForewordError, match=f"--fix {fix} .*; train one"):
            Corrector(model, fix=fix)


@pytest.mark.parametrize(
    ("fix", "typed", "right", "times"),
    [
        ("spelling", "They said your right.", "They said you're right.", 20),
        ("spelling", "We saw some thing new.", "We saw something new.", 300),
        ("punctuation", "Yes we read a lot.", "Yes, we read a lot.", 100),
        ("punctuation,case", "we read a lot they read a lot", "We read a lot. They read a lot.", 90),
    ],
)
def test_a_second_model_decides_the_close_calls(lm, fix, typed, right, times):
    """The first model has seen the typed text 30 times, and the right one too few `times`."""
    wrong = typed.capitalize().rstrip(".") + "."
    misled = trained(
        [*LINES[:8], *[wrong] * 30, *right.replace(". ", ".\n").splitlines() * times], smoothing="witten-bell"
    )
    assert Corrector(misled, fix=fix).correct(typed).text != right
    assert Corrector(misled, fix=fix, also=lm, also_weight=0).correct(typed).text != right
    result = Corrector(misled, fix=fix, also=lm, also_weight=1).correct(typed)
    assert result.text == right
    assert all(0.5 < change.confidence <= 1 for change in result.changes)


@may_warn("ARPA cannot record")
def test_a_second_model_of_tokenized_text_reads_marks_as_tokens(lm, here):
    lm.save("m.arpa")
    corrector = Corrector(lm, fix="case,punctuation", also="m.arpa", also_weight=1, comma_cost=-1.5)
    alone = Corrector(lm, fix="case,punctuation", also=lm, also_weight=1, comma_cost=-1.5)
    text = "yes we read a lot they saw something new"
    found, expected = ([change.confidence for change in one.correct(text).changes] for one in (corrector, alone))
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_second_model_without_capitals_has_no_say_on_them(lm):
    typed = "we went to london on monday."
    judged = Corrector(lm, fix="case", also=trained(lowercase=True), also_weight=1)
    assert judged.correct(typed).text == "We went to London on Monday."


def test_tuning_follows_the_pairs_and_a_pickle_keeps_it(lm):
    corrector = Corrector(lm, fix="punctuation", also=lm)
    typed, right = "Yes we read a lot", "Yes we read a lot."
    assert corrector.correct(typed).text != right
    tuned = corrector.tune([typed] * 40, [right] * 40)
    assert list(tuned) == ["comma_cost", "stop_cost", "also_weight"]
    assert tuned["comma_cost"] > 0
    assert pickle.loads(pickle.dumps(corrector)).correct(typed).text == right


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lm: Corrector(lm, fix="grammar"), "--fix is 'grammar'; it must be one or more of spelling, case"),
        (lambda lm: Corrector(lm, fix=[]), "--fix is ''"),
        (lambda lm: Corrector(lm, keep=[1]), "keep takes a list of strings"),
        (lambda lm: Corrector(lm, also_weight=0.5), "name its model with --also"),
        (lambda lm: Corrector(lm).correct(["a"]), "call correct_many"),
        (lambda lm: Corrector(lm).correct_many("a"), "correct_many takes a list"),
        (lambda lm: Corrector(lm).correct("\ud800"), "not a character"),
        (lambda lm: Corrector(lm).tune(["a"], []), "tune takes pairs"),
    ],
)
def test_mistakes_are_named(lm, call, message):
    with pytest.raises(ForewordError, match=message):
        call(lm)
