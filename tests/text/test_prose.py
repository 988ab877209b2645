import prose_twins
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FALLBACK, MIXED_VOCABULARIES, ONE_SENTENCE, ROOT, may_warn, train_lines

import foreword
from foreword.text.normalize import Normalizer
from foreword.text.prose import sentence_breaks
from foreword.text.prose.word_breaks import split_words
from foreword.text.rules import TextRules
from foreword.text.tokenizers import WordTokenizer

pytestmark = may_warn(FALLBACK)

WORDS = TextRules(WordTokenizer())
PIECES = [
    *"abzIJ19 \n\n\t..!?…。．۔,;:'’\"“„«»()_-—#@/+=%*\xa0\xad\u0301\u2029中あカーกเาิאب😀🏽🇩",
    *["  ", ". ", "Mr", "e.g", "am ", "word", "Word", "://", "x.org", "<unk>", "ب\u200cب", "😀\u200d😀", "a\ufe0f"],
]
prose = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def tokens(text, rules=WORDS):
    return " / ".join(rules.tokenize(text + "\n").splitlines())


@given(st.lists(prose, min_size=8, max_size=8))
@settings(max_examples=150)
def test_the_kernels_agree_with_their_twins(texts):
    for text in texts:
        lines = sentence_breaks.sentence_lines(text).split("\n")[:-1]
        assert list(map(prose_twins.without_end_blanks, lines)) == prose_twins.sentences(text)
        line = text.replace("\n", " ")
        assert split_words(line + "\n") == " ".join(prose_twins.words(line)) + "\n"


@given(st.lists(prose, min_size=1, max_size=40), st.integers(20, 200))
def test_texts_divide_alike_alone_together_and_in_blocks(texts, size):
    alone = [WORDS.tokenize(text) or "\n" for text in texts]
    together, firsts = WORDS.tokenize_documents(texts)
    lines = together.splitlines(keepends=True)
    assert ["".join(lines[begin:end]) for begin, end in zip(firsts, [*firsts[1:], None], strict=True)] == alone
    whole = "".join(texts)
    blocks = WORDS.regroup(whole[at : at + size] for at in range(0, len(whole), size))
    assert "".join(map(WORDS.tokenize, blocks)) == WORDS.tokenize(whole)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'CHAPTER I\n\n"My dear Mr. Bennet," said she, "it\'s 3.5 miles to the well-known\ninn--is it _not_?"  He '
            "left. J. S. Bach\ndid.",
            'CHAPTER I / " My dear Mr . Bennet , " said she , " it\'s 3.5 miles to the well-known inn -- is it _ not _ '
            '? " / He left . / J . S . Bach did .',
        ),
        ('"Why?" said he. So was I. Then e.g. This', '" Why ? " said he . / So was I . / Then e.g . This'),
        ("See Fig. 3 at 10:30. They arrived. 20 left.", "See Fig . 3 at 10:30 . / They arrived . / 20 left ."),
        ("Er stand auf. „Es regnet.“ Sie ging heim.", "Er stand auf . / „ Es regnet . “ / Sie ging heim ."),
        ("Am 3. Mai kam er. »Gut.« Ja.", "Am 3 . Mai kam er . / » Gut . « / Ja ."),
        ("Il se lève. « Il pleut. » Elle sort.", "Il se lève . / « Il pleut . » / Elle sort ."),
        ("Quoi\u202f? «\xa0Oui\xa0!\xa0» — Non.", "Quoi ? / « Oui ! » / — Non ."),
        ("Hola. ¿Qué tal? ¡Bien!", "Hola . / ¿ Qué tal ? / ¡ Bien !"),
        ("وہ گیا۔ بارش ہوئی۔ وہ سویا۔", "وہ گیا ۔ / بارش ہوئی ۔ / وہ سویا ۔"),
        ("हिन्दी भाषा। यह", "हिन्दी भाषा । / यह"),
        ("Բարեւ։ Ինչպես ես։", "Բարեւ ։ / Ինչպես ես ։"),
        ("ሰላም ነው። እንዴት ነህ፧ ደህና", "ሰላም ነው ። / እንዴት ነህ ፧ / ደህና"),
        ("ეს არის. ის იყო.", "ეს არის . / ის იყო ."),
        ("안녕하세요. 반갑습니다.", "안녕하세요 . / 반갑습니다 ."),
        ('צה"ל בא. כן', 'צה"ל בא . / כן'),
        ("他说：“好。”走吧！“好，Debian。”", "他 说 ： “ 好 。 ” / 走 吧 ！ / “ 好 ， Debian 。 ”"),
        ("コンピューターを使う。", "コンピューター を 使 う 。"),
        ("ภาษาไทยเขียน", "ภา ษา ไท ย เขี ย น"),
        ("ភាសាខ្មែរ", "ភា សា ខ្មែ រ"),
        ("l’hiver l'hiver пʼять well‑known snake_case", "l'hiver l'hiver п'ять well-known snake_case"),
        ("cafe\u0301 co\xadop\u2060er\u200date \u200fa\u200e b\u200bc \ufeff\x07", "café cooperate a b c"),
        ("می\u200cخواهم\u200c", "می\u200cخواهم"),
        ("Great! 👍🏽 See 🇩🇪🇫🇷 👨‍👩‍👧❤️", "Great ! 👍🏽 / See 🇩🇪 🇫🇷 👨‍👩‍👧 ❤️"),
        ("(see https://ex.org/a_(b)?x=1&y=2), www.ex.org/a.", "( see https://ex.org/a_(b)?x=1&y=2 ) , www.ex.org/a ."),
        ("Mail jo.99+x@ex-a.co.uk. #NLP_2026 @jo and/or", "Mail jo.99+x@ex-a.co.uk . / #NLP_2026 @jo and / or"),
        ("a\xa0<unk>,", "a <unk> ,"),
    ],
)
def test_sentences_and_words(text, expected):
    assert tokens(text) == expected


def test_the_turkish_capital_is_lower_cased_to_a_plain_i():
    assert tokens("İki I\u0307ki iki", TextRules(WordTokenizer(), Normalizer(("lower",)))) == "iki iki iki"


def test_either_split_goes_with_any_tokenizer(here, cli):
    chat = here("chat", "ok\non my way. Wait!\n")
    assert cli("tokenize", chat, "--tokenizer", "words").out == "ok on my way .\nWait !\n"
    assert cli("tokenize", chat, "--tokenizer", "words", "--split", "lines").out == "ok\non my way . Wait !\n"
    assert cli("tokenize", chat, "--tokenizer", "whitespace", "--split", "sentences").out == "ok on my way.\nWait!\n"
    cli("train", chat, "--tokenizer", "words", "--split", "lines", "-o", "m.fw")
    assert cli("tokenize", chat, "--like", "m.fw").out == "ok\non my way . Wait !\n"
    assert foreword.load("m.fw").evaluate(chat).signature.startswith("tokenizer:words.v2+lines|")


@pytest.mark.parametrize(
    "text",
    [
        'He said, "Hello" at 5%.',
        "“Well (I think) it's $3,” said _she_--or he/she.",
        'is it not?" she said.',
        "„Es regnet“, sagte er; «oui» ¿no?",
        "他说：“你好。”我用 Debian",
    ],
)
def test_tokens_are_spaced_as_prose(text):
    assert WordTokenizer().detokenize(TextRules(WordTokenizer(), split="lines").tokenize(text + "\n").split()) == text


@may_warn(ONE_SENTENCE)
@pytest.mark.parametrize("tokenizer", ["words", "chars", "bpe:100"])
def test_generate_returns_the_prompt_unchanged(tokenizer):
    lm = train_lines('He said, "Hello" at 5% of (all) visits.', tokenizer=tokenizer, lowercase=True, order=6)
    assert lm.generate('HE  said, "Hello" at 5%', temperature=0) == 'HE  said, "Hello" at 5% of (all) visits.'
    assert lm.generate('He said, "Hello', temperature=0) == 'He said, "Hello" at 5% of (all) visits.'
    assert lm.generate("He said, ", temperature=0) == 'He said, "hello" at 5% of (all) visits.'


@pytest.mark.parametrize("unit", ["a.", ". ", "a+", "(", "» ", " \n", "x://(", "x\u0301.", "\xad "])
def test_repetitive_text_is_read_whole(unit):
    """Any of these would hang if a rule looked far ahead from each place."""
    text = "Hi. " + unit * 300_000
    assert "".join(WORDS.tokenize(text).split()) == "".join(text.replace("\xad", "").split())


@may_warn(MIXED_VOCABULARIES)
def test_a_model_of_the_first_release_keeps_its_rules_and_mixes_with_a_new_one(here, cli):
    stored = ROOT / "tests/files/format-1-prose/words.fw"
    cli("convert", stored, "saved-again.fw")
    assert cli("tokenize", here("t", "L’hiver at 10:30\n"), "--like", "saved-again.fw").out == "l’hiver at 10 : 30\n"
    new = train_lines("One cat. Two cats.", tokenizer="words", lowercase=True)
    with pytest.warns(foreword.ForewordWarning, match="of different releases"):
        foreword.mix([new, stored], weights=[1, 1]).save("mixed.fw")
    assert cli("tokenize", "t", "--like", "mixed.fw").out == "l'hiver at 10:30\n"


@pytest.mark.parametrize(
    "options", [{"tokenizer": "words"}, {"tokenizer": "chars"}, {"alphabet": list("|0123456789ABCDEFGHIKNSTU")}]
)
def test_a_capital_unk_is_the_unknown_word(here, options):
    lines = ["The <UNK> sat.", "A <UNK>, and a cat."]
    train_lines(*lines, **options).save("m.fw")
    small = train_lines(*(line.replace("<UNK>", "<unk>") for line in lines), **options)
    lm = foreword.load("m.fw")
    assert list(lm.vocabulary) == list(small.vocabulary)
    assert lm.score("The <UNK>.") == small.score("The <unk>.")
    assert lm.perplexities(["The <UNK>."]) == small.perplexities(["The <unk>."])


def test_an_older_model_still_splits_a_capital_unk(here):
    foreword.load(ROOT / "tests/files/format-2/alphabet.fw").save("m.fw")
    assert tokens("a <UNK>", foreword.load("m.fw").backend.lexicon.rules).lower().split() == ["a", "unk"]
