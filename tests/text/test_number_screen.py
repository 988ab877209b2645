"""Training leaves out a sentence with a number whose reading is a guess. Nothing else does."""

import json
import pickle
import re
import string
from itertools import permutations

import pytest
from support import FALLBACK, ROOT, grammar_lines, may_warn, train_lines

import foreword
from foreword.text.normalize import Normalizer

pytestmark = may_warn(FALLBACK)

LABELS = ["<pad>", "|", "'", *string.ascii_lowercase]
GOOD = ["They paid $2.5B for it.", "It took 2-3 days."]
BAD = "Zebras won 3-2 today."
LINES = [GOOD[0], BAD, GOOD[1]]
NOTE = "left out 1 of 3 sentences for a number that cannot be spelt out with confidence, such as '3-2'"
FILLER = [re.sub(r"\d", "", line) for line in grammar_lines(200, 0)]
TINY = ["--width", 8, "--epochs", 1]


@pytest.fixture
def labels(here):
    return here("labels.json", json.dumps(LABELS))


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("t.txt", "\n".join(LINES), []),
        ("t.txt", "\n".join(LINES), ["--keep-blank-lines"]),
        ("t.txt", "\n".join(LINES), ["--lowercase", "--normalize", "nfkc,punctuation"]),
        ("t.txt", "\n".join(LINES), ["--tokenizer", "bpe:40"]),
        ("t.txt", " ".join(LINES), ["--tokenizer", "words"]),
        ("t.jsonl", json.dumps({"text": " ".join(LINES)}), ["--tokenizer", "words"]),
        ("t.csv", "text\n" + "\n".join(LINES), []),
    ],
)
def test_the_model_is_that_of_the_other_sentences(cli, here, labels, name, content, flags):
    assert NOTE in cli("train", here(name, content), "--alphabet", labels, *flags, "-o", "all.fw").err
    cli("train", here("good", "\n".join(GOOD)), "--alphabet", labels, *flags, "-o", "good.fw")
    screened, good = foreword.load("all.fw"), foreword.load("good.fw")
    assert list(screened.vocabulary) == list(good.vocabulary)
    assert list(screened.score_many(LINES)) == list(good.score_many(LINES))


@may_warn("")
@pytest.mark.parametrize("flags", [["class"], ["unbounded"], ["lstm", *TINY], ["auto", "--minutes", 0.02]])
def test_every_kind_leaves_it_out(cli, here, labels, flags):
    text = here("t", "\n".join([*FILLER, *LINES]))
    assert "left out 1 of 203" in cli("train", text, "--alphabet", labels, "--model", *flags, "-o", "m.fw").err
    vocabulary = foreword.load("m.fw").vocabulary
    assert "billion" in vocabulary
    assert "zebras" not in vocabulary


@may_warn("")
def test_adapting_a_network_leaves_it_out(cli, here, labels):
    lines = [*FILLER, *GOOD]
    good, both = here("good", "\n".join(lines)), here("both", "\n".join([BAD, *lines]))
    cli("train", good, "--alphabet", labels, "--model", "lstm", *TINY, "-o", "m.fw")
    assert "left out 1 of 203" in cli("train", both, "--init", "m.fw", "--epochs", 1, "-o", "a.fw").err
    cli("train", good, "--init", "m.fw", "--epochs", 1, "-o", "b.fw")
    assert foreword.load("a.fw").score(BAD) == foreword.load("b.fw").score(BAD) < 0


def test_lists_of_tokens():
    lm = foreword.train([line.split() for line in LINES], alphabet=LABELS)
    assert "billion" in lm.vocabulary
    assert "zebras" not in lm.vocabulary


def test_an_index_keeps_the_rows_of_the_other_lines(here):
    lm = foreword.train(here("t", "\n".join(LINES)), model="unbounded", alphabet=LABELS)
    assert [match.row for match in lm.find("two to three days")] == [3]


def test_scoring_drops_no_line(cli, here, labels):
    text = here("t", "\n".join(LINES))
    lm = foreword.train(text, alphabet=LABELS, output="m.fw")
    for model in (lm, foreword.load("m.fw"), pickle.loads(pickle.dumps(lm))):
        assert model.evaluate(text).sentences == 3
        assert model.score(BAD) == model.score("zebras won three two today")
        assert model.score("$2.5B") == model.score("two point five billion dollars")
    for flags in ([], ["--max-vocab", 99]):
        assert "zebras won three two today\n" in cli("tokenize", text, "--like", "m.fw", *flags).out
        as_trained = cli("tokenize", text, "--alphabet", labels, *flags)
        assert as_trained.out == "they paid two point five billion dollars for it\nit took two to three days\n"
        assert NOTE in as_trained.err


def test_labels_with_digits_need_no_spelling():
    assert "zebras" in train_lines(*LINES, alphabet=[*LABELS, *string.digits]).vocabulary


@pytest.mark.parametrize(
    ("flags", "written", "learnt"),
    [
        ([], "В 2020 году цены выросли на 3,5 %.", "в <unk> году цены выросли на <unk>"),
        (["--normalize", "numbers:ru"], "5-го мая дали 1 000 000 рублей", "<unk> мая дали <unk> рублей"),
        (["--normalize", "numbers:ru"], "В XIX веке дали $5.", "в <unk> веке дали <unk>"),
        (["--normalize", "numbers:pl"], "Mam 2 koty.", "mam <unk> koty"),
        (["--normalize", "numbers:tr"], "Saat 5'te geldi.", "saat <unk> geldi"),
        (["--tokenizer", "words", "--split", "lines"], "我有300本书", "我 有 <unk> 本 书"),
    ],
)
def test_a_language_without_rules_keeps_its_sentences(cli, here, flags, written, learnt):
    labels = here("labels.json", json.dumps([*LABELS, *"абвгдежзийклмнопрстуфхцчшщъыьэюя我有本书"]))
    text = here("t", f"{written}\nда\n")
    assert cli("tokenize", text, "--alphabet", labels, *flags).out == f"{learnt}\nда\n"
    assert "<unk> for the numbers in 1 of 2" in cli("train", text, "--alphabet", labels, *flags, "-o", "m.fw").err
    assert set(foreword.load("m.fw").vocabulary) == {*learnt.split(), "да", "<s>", "</s>"}


def test_an_unnamed_language_is_pointed_out():
    with pytest.warns(foreword.ForewordWarning, match="<unk> for the numbers in 30 of 32 .* --normalize numbers:de"):
        train_lines("der Hund", "die Katze", *["der Hund ist 3 Jahre alt"] * 30, alphabet=LABELS)
    with pytest.raises(foreword.ForewordError, match="every sentence has a number"):
        train_lines(BAD, alphabet=LABELS)


def test_an_older_model_keeps_its_rules():
    old = foreword.load(ROOT / "tests/files/format-2/alphabet.fw")
    for model in (old, pickle.loads(pickle.dumps(old))):
        rules = model.backend.lexicon.rules
        assert rules.tokenize("$2.5B\n").lower().split() == ["two", "point", "five", "b", "dollars"]
        assert "numbers.v2" not in rules.signature


def test_the_reports_are_the_same_in_whichever_order_blocks_are_finished(caplog):
    caplog.set_level("INFO", "foreword")
    blocks = ["Won 9-2.\nLost 4-1.\nOne ж.", "Won 3-2.\nOne щ!", "Won 7-1.\nLost 3-2.\nOne ю?"]
    reports = set()
    for in_order in permutations(blocks):
        caplog.clear()
        normalize = Normalizer((), string.ascii_lowercase, numbers_version=2).for_training("drop")
        for block in in_order:
            normalize(block)
        with pytest.warns(foreword.ForewordWarning, match="such as ж щ ю;"):
            normalize.report_dropped()
        reports.add(tuple(caplog.messages))
    ((left_out, dropped),) = reports
    assert left_out.endswith("such as '3-2', '4-1', '7-1'")
    assert dropped.endswith("'!' 1, '.' 1, '?' 1, 'ж' 1, 'щ' 1, 'ю' 1")
