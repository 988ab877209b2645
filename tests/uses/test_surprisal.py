"""Tables of surprisal, minimal pairs, and the Shannon game."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
from hypothesis import given
from support import FALLBACK, corpora, grammar_lines, may_warn, train_lines

import foreword
from foreword.uses.complete.completer import Suggestion
from foreword.uses.complete.shannon import keys_to_type


@pytest.fixture
def model(here, trigram):
    trigram.save("m.fw")
    return "m.fw"


def test_the_table(cli, here, model, trigram):
    header, *rows = csv.reader(
        cli("score", model, here("t", "the cat zzz\n\n"), "--entropy").out.splitlines(), "excel-tab"
    )
    assert header == ["sentence_id", "token_id", "token", "surprisal", "oov", "ngram_length", "entropy"]
    assert [" ".join(row[:3] + row[4:6]) for row in rows] == [
        *("1 1 the 0 2", "1 2 cat 0 3", "1 3 zzz 1 1", "1 4 </s> 0 1", "2 1 </s> 0 1")
    ]
    assert sum(float(row[3]) for row in rows[:4]) == pytest.approx(-trigram.score("the cat zzz") * math.log2(10))
    entropies = [
        -sum(p * math.log2(p) for p in trigram.distribution(c) if p) for c in ("", "the", "the cat", "the cat zzz", "")
    ]
    assert [float(row[6]) for row in rows] == pytest.approx(entropies, abs=1e-5)


@may_warn(FALLBACK)
@given(corpora, corpora)
def test_ngram_length_is_that_of_the_longest_seen(train, test):
    lm, seen = foreword.train(train, order=4), "|".join(" ".join(["", "<s>", *words, "</s>", ""]) for words in train)
    words = ["<s>", *(word if word in lm.vocabulary else "<unk>" for word in test[0]), "</s>"]
    for end, row in enumerate(lm.score_tokens(test[0]), 2):
        lengths = [n for n in range(2, min(4, end) + 1) if f" {' '.join(words[end - n : end])} " in seen]
        assert row.ngram_length == max(lengths, default=1)


@may_warn(FALLBACK)
@pytest.mark.parametrize("tokenizer", ["chars", "sp.model"])
def test_pieces_add_up_to_words(here, texts, tokenizer):
    sentencepiece.SentencePieceTrainer.train(input=texts["train"], model_prefix="sp", vocab_size=40, minloglevel=2)
    lm, sentence = foreword.train(texts["train"], tokenizer=tokenizer), "the  thing123 <unk> sees ж"
    words, pieces = lm.score_tokens(sentence), lm.score_tokens(sentence, pieces=True)
    assert [row.token for row in words] == [*sentence.split(), "</s>"]
    assert [row.oov for row in words] == [False, False, True, False, True, False]
    assert len(pieces) > len(words)
    assert sum(row.log10_prob for row in words) == pytest.approx(lm.score(sentence))


@may_warn(". cells got an apostrophe", "s. what stands above line 3")
@pytest.mark.parametrize(
    "table",
    [
        'sentence_id,Sentence,note\n7,"the cat, sees",=1+1\n8,=cmd|x,-3.5\n',
        "Sentence\r\n\r\nsentence_id;Sentence;note;\r\n7;the cat, sees;=1+1;\r\n;;;\r\n8;=cmd|x;-3.5;\r\n",
        "\ufeffsentence_id\tSentence\tnote\n7\tthe cat, sees\t=1+1\n8\t=cmd|x\t-3.5",
    ],
)
def test_stimuli_keep_their_columns_and_stay_text(cli, here, model, trigram, table):
    assert list(csv.reader(cli("score", model, here("s", table), "--column", "sentence").out.splitlines())) == [
        ["sentence_id", "Sentence", "note", "log10_prob"],
        ["7", "the cat, sees", "'=1+1", f"{trigram.score('the cat, sees'):.6f}"],
        ["8", "'=cmd|x", "-3.5", f"{trigram.score('=cmd|x'):.6f}"],
    ]
    cli("score", model, "s", "--column", "sentence", "--tokens", "-o", "out.tsv")
    rows = list(csv.DictReader(Path("out.tsv").read_text().splitlines(), dialect="excel-tab"))
    assert [(row["sentence_id"], row["sentence_id_"], row["token"]) for row in rows[3:5]] == [
        ("7", "1", "</s>"),
        ("8", "2", "'=cmd|x"),
    ]


@pytest.mark.parametrize("space", "\xa0\u2009\u202f")
def test_a_pasted_space_divides_words(cli, here, model, trigram, space):
    out = cli("score", model, here("s", f"s\nthe{space}cat\n"), "--column", "s").out
    assert out.splitlines()[1] == f"the{space}cat,{trigram.score('the cat'):.6f}"
    pair = ("the cat sees", f"the{space}cat sees")
    assert trigram.evaluate_pairs([pair]).ties == trigram.evaluate_pairs(here("p", "\t".join(pair))).ties == 1


def test_faulty_stimuli(cli, here, model):
    assert (
        "s:3: the row has 3 cells"
        in cli("score", model, here("s", "s,n\na,1\na,b,2\n"), "--column", "s", fails=True).err
    )
    assert "no header with the column 'x'" in cli("score", model, "s", "--column", "x", fails=True).err


PAIRS = [("the cat sees a dog", "cat the sees a dog"), ("dog a", "a dog"), ("the yyy", "the zzz"), ("a cat", "cat a")]


@may_warn("p. what stands above")
@pytest.mark.parametrize(
    "content",
    [
        "".join(f"{good}\t{bad}\n" for good, bad in PAIRS),
        "Pairs\r\nid;BAD sentence;Good-sentence\r\n" + "".join(f"1;{bad};{good}\r\n\r\n" for good, bad in PAIRS),
        "".join(json.dumps({"sentence_good": good, "sentence_bad": bad, "UID": "u"}) + "\n" for good, bad in PAIRS),
    ],
)
def test_pairs(cli, here, model, content):
    result = json.loads(cli("eval", model, "--pairs", here("p", content), "--json").out)
    assert result == {"model": model, "accuracy": 0.5, "pairs": 4, "ties": 1}
    here("q", "good,bad,group\na cat,cat a,order\n")
    assert "order" in cli("eval", model, "--pairs", "p", "--pairs", "q").out


# Misleading: it says that the row is scored, and then refuses the file.
@may_warn("p.1. the row is scored as a pair")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no pairs"),
        ("bad\tgroup\na b\tc\n", "cannot tell"),
        ("well, a cat\n", "cannot tell"),
        ("yes\tno\na cat\tcat a\n", "p:1: the row has single words, as a header does"),
        ("a\tb\nc\n", "p:2: a sentence"),
        ("1\ta\tb\n", "p:1: the row has 3"),
        ('{"a": 1}', "sentence_good"),
    ],
)
def test_faulty_pairs(cli, here, model, content, message):
    assert message in cli("eval", model, "--pairs", here("p", content), fails=True).err


def accuracies(lm, sentences):
    """The plain twin of the accuracies of --shannon: ask `predict` before each word."""
    rows = []
    for words in map(str.split, sentences):
        for at, word in enumerate(words):
            listed = [offer for offer, _ in lm.predict(words[:at], k=6) if offer != "</s>"][:5]
            rows.append([listed[0] == word, word in listed])
    return tuple(np.mean(rows, axis=0))


def keys_saved(lm, sentences):
    typed = [f"{sentence} " for sentence in sentences]
    return 1 - sum(keys_to_type(lm.complete, text) for text in typed) / sum(map(len, typed))


@pytest.mark.parametrize(
    ("offers", "sentence", "keys"),
    [
        ({}, "the cat ", 8),
        ({"": ("the", 0, True), "the c": ("cat", 1, True)}, "the cat ", 3),
        ({"": ("the", 0, True)}, "then ", 5),
        ({"": ("The", 0, True)}, "the ", 4),
        ({"": ("cat", 0, True)}, "cat, ", 3),
        ({"": ("这是", 0, False), "这是": ("一个", 0, False)}, "这是一个 ", 3),
    ],
)
def test_the_typist_takes_only_what_is_right(offers, sentence, keys):
    suggestions = {typed: [Suggestion(text, replaces, 1, space)] for typed, (text, replaces, space) in offers.items()}
    assert keys_to_type(lambda typed: suggestions.get(typed, []), sentence) == keys


@may_warn(FALLBACK)
@pytest.mark.parametrize("options", [{"tokenizer": "words", "lowercase": True}, {"tokenizer": "chars"}])
def test_the_keystrokes_are_those_of_the_text_as_written(options):
    sentences = ["The cat sees Mary, and sleeps.", "Mary sees the dog."]
    lm = train_lines(*sentences * 3, **options)
    saved = lm.evaluate(foreword.Corpus.from_lines([sentences[0], "", sentences[1]]), shannon=True).keystroke_savings
    assert saved == pytest.approx(keys_saved(lm, sentences))
    assert saved > 0.5


@may_warn(FALLBACK)
@pytest.mark.parametrize("kind", ["trigram", "lstm", "accents"])
def test_shannon(cli, here, kind, request):
    accents = [f"é{letter}{end}" for letter in "éèê" for end in "abcdef"]
    lm = train_lines(*accents) if kind == "accents" else request.getfixturevalue(kind)
    lm.save("m.fw")
    sentences = [*grammar_lines(8, seed=2), " ".join(accents[::4])]
    result = json.loads(cli("eval", "m.fw", "--text", here("t", "\n".join(sentences)), "--shannon", "--json").out)
    assert (result["top1_accuracy"], result["top5_accuracy"], result["keystroke_savings"]) == pytest.approx(
        (*accuracies(lm, sentences), keys_saved(lm, sentences))
    )
    assert "keys saved" in cli("eval", "m.fw", "--text", "t", "--shannon").out
