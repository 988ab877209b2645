import json
import pickle
import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, may_warn, train_lines

import foreword
from foreword.text.labels import alphabet_of, read_labels
from foreword.text.normalize import NUMBERS_VERSION, Normalizer
from foreword.text.normalize.base import ANY_CHARACTER
from foreword.text.normalize.character_map import SHORT_TEXT, CharacterMap
from foreword.text.normalize.steps import STEPS, checked_step
from foreword.text.rules import TextRules

pytestmark = may_warn(FALLBACK)

WAV2VEC2 = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]


def normalized(text, steps="", labels=None):
    normalize = Normalizer(
        tuple(map(checked_step, steps.split())), alphabet_of(labels) if labels else "", NUMBERS_VERSION
    )
    return " ".join(normalize(text).split())


@pytest.mark.parametrize(
    ("steps", "text", "expected"),
    [
        ("nfkc", "ﬁ Ａ①", "fi A1"),
        ("lower", "İki ΟΔΟΣ", "iki οδος"),
        ("upper", "straße <unk>", "STRASSE <unk>"),
        ("quotes", "„a“ «b» l’c", '"a" "b" l\'c'),
        ("accents", "café cafe\u0301 Łódź søn हिन्दी が 한", "cafe cafe Lodz son हिन्दी が 한"),
        ("punctuation", "\"Don't\"--a well-known, 3.5 (x_y) 'z'. <unk>!", "Don't a well-known 3.5 x y z <unk>"),
        ("ccnet", "Café 12 “x”—y…", 'cafe 00 "x" - y...'),
        ("numbers upper punctuation", "5%!", "FIVE PERCENT"),
    ],
    ids=lambda value: value[:20],
)
def test_steps(steps, text, expected):
    assert normalized(text, steps) == expected


@given(st.text(max_size=50), st.sampled_from([*STEPS, "numbers:en", "numbers:ja"]), st.sampled_from(["", "'-abc"]))
def test_each_step_keeps_the_lines_and_treats_short_and_long_text_alike(text, step, alphabet):
    normalize = Normalizer((step,), alphabet, NUMBERS_VERSION)
    line = text + "\n"
    assert normalize(line).count("\n") == line.count("\n")
    assert normalize(line * SHORT_TEXT) == normalize(line) * SHORT_TEXT


@given(st.text(min_size=1))
def test_the_character_kernel_agrees_with_a_loop(text):
    def replace(character):
        return unicodedata.normalize("NFKD", character) * (ord(character) % 3)

    assert CharacterMap(replace)(text * SHORT_TEXT) == "".join(map(replace, text)) * SHORT_TEXT


@pytest.mark.parametrize(
    ("labels", "text", "expected"),
    [
        (WAV2VEC2, "It’s 5% of 3,400 cafés.", "IT'S FIVE PERCENT OF THREE THOUSAND FOUR HUNDRED CAFES"),
        (WAV2VEC2, "'Æsop's' $21 & Straße—co\xadop <unk>", "AESOP'S TWENTY ONE DOLLARS AND STRASSE COOP <unk>"),
        ([*string.ascii_lowercase, "é", "-", " "], "CAFE\u0301 - Très bien-sûr", "café tres bien-sur"),
        ([*string.ascii_letters, *string.digits, ".", "▁the"], "It is 5.", "It is 5."),
    ],
)
def test_text_is_made_to_fit_an_alphabet(labels, text, expected):
    assert normalized(text, labels=labels) == expected


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (string.ascii_lowercase + "'", "café 你好 it's two हिन्दी iki fin straße"),
        (string.ascii_uppercase + ",", "CAFÉ, 你好 IT S TWO हिन्दी İKI FIN STRASSE"),
        (string.ascii_letters + string.digits, "CafÉ 你好 it s 2 हिन्दी İki fin Straße"),
    ],
)
def test_byte_fallback_keeps_the_letters_of_every_script(listed, expected):
    normalize = Normalizer(alphabet=listed + ANY_CHARACTER)
    text = f"CafE\u0301, 你好。 it’s 2 हिन्दी ❤\ufe0f İki ﬁn {ANY_CHARACTER} Straße!"
    assert " ".join(normalize(text).split()) == expected
    assert TextRules(normalize=normalize).info().items() >= {"alphabet": listed, "byte_fallback": True}.items()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.json", '["<pad>", "|", "a", "b"]'),
        ("vocab.json", '\ufeff{"b": 3, "a": 2,\r\n "|": 1, "<pad>": 0}'),
        ("vocab.json", '{"eng": {"b": 3, "a": 2, "|": 1, "<pad>": 0}}'),
        ("alphabet.json", '{"labels": ["<pad>", "|", "a", "b"], "is_bpe": false}'),
        ("tokens.txt", "<pad>\r\n|\r\na \r\nb\r\n\r\n"),
        ("tokens.txt", "<pad> 0\nb\t3\n| 1\na 2"),
    ],
)
def test_labels_as_recognisers_save_them(here, name, content):
    assert read_labels(here(name, content)) == ["<pad>", "|", "a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1, 2]", "no list of labels"), ('{"a": 0, "b": 2}', "none has the id 1"), ("[]", "0 labels"), ('["a",', "JSON")],
)
def test_faulty_labels(here, content, message):
    with pytest.raises(foreword.ForewordError, match=message):
        read_labels(here("l.json", content))


def test_the_rules_are_saved_and_signed(here, cli):
    labels = here("labels.json", json.dumps(WAV2VEC2))
    text = here("t", "It’s 5% of cafés.\nTwo cafés; 2 bars!\n")
    assert "dropped 3 characters that the alphabet lacks" in cli("train", text, "--alphabet", labels, "-o", "m.fw").err
    here(labels, "the model holds its own copy")
    lm = pickle.loads(pickle.dumps(foreword.load("m.fw")))
    assert lm.score("2 cafés, it's 5 %") == lm.score(["TWO", "CAFES", "IT'S", "FIVE", "PERCENT"])
    assert lm.predict(prefix="it’")[0][0] == "IT'S"
    assert lm.evaluate(text).oov == 0
    assert lm.evaluate(text).signature.startswith("tokenizer:whitespace+alphabet-")
    assert cli("tokenize", text, "--like", "m.fw").out == "IT'S FIVE PERCENT OF CAFES\nTWO CAFES TWO BARS\n"
    lm = foreword.train(text, tokenizer="whitespace", normalize="nfkc,numbers", lowercase=True)
    assert lm.info()["normalize"] == ["nfkc", "numbers:en", "lower"]
    assert lm.evaluate(text).signature.startswith("tokenizer:whitespace+nfkc+numbers:en+lowercase+numbers.v2|")


def test_an_alphabet_of_another_language_is_pointed_out():
    with pytest.warns(foreword.ForewordWarning, match="lacks 67% of the text's letters, such as а д"):
        train_lines("да a", "да b", alphabet=WAV2VEC2)


def test_a_sentence_that_is_emptied_does_not_count():
    lm = train_lines("One two. Three.", "Two one.", tokenizer="words", alphabet=WAV2VEC2)
    text = "One two. Жж! Three."
    assert lm.score(text) == pytest.approx(lm.score("One two") + lm.score("Three"))
    assert lm.score(text) == pytest.approx(sum(row.log10_prob for row in lm.score_tokens(text)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--normalize", "nfc"], "the steps are nfkc, lower, upper"),
        (["--normalize", "numbers:xx"], "cannot be spelt out in 'xx'"),
        (["--normalize", "numbers:am"], "cannot be spelt out in 'am'"),
        (["--normalize", "upper", "--lowercase"], "one letter case"),
        (["--tokenizer", "bpe"], "as in bpe:8000"),
        (["--tokenizer", "bpe:5"], "at least bpe:8"),
        (["--like", "t", "--lowercase"], "leave out --lowercase"),
    ],
)
def test_faulty_options(here, cli, flags, message):
    assert message in cli("tokenize", here("t", "a b c d\n"), *flags, fails=True).err
