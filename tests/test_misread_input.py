"""Ordinary input is never misread in silence: Python's containers, joined files, and lists from spreadsheets."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, may_warn

import foreword
from foreword.classes.files import read_labels
from foreword.classify.labelled import read_labelled
from foreword.classify.settings import DataSettings
from foreword.records import blocks
from foreword.text.rules import PLAIN
from foreword.text.word_lists import read_word_list
from foreword.uses.pairs import read_pairs
from foreword.uses.rescore.nbest import read_nbest
from foreword.uses.stimuli import read_stimuli
from foreword.vectors.questions import read_questions

pytestmark = may_warn(FALLBACK)

MARK = "\ufeff"
EXAMPLES = [("pet", "a cat"), ("pet", "a dog"), ("act", "it sees"), ("act", "it likes")]
VECTORS = "cat 1 0 0\ndog 0 1 0\nsees 0 0 1\n"


class Frame:
    """Like a DataFrame, it gives the names of its columns to a loop."""

    columns = ("label", "text")

    def __iter__(self):
        return iter(self.columns)


@pytest.fixture(scope="module")
def classifier():
    return foreword.classify.train(EXAMPLES)


@pytest.fixture
def vectors(here):
    return foreword.vectors.load(here("v.txt", VECTORS))


@pytest.mark.parametrize("value", [{"text": "a b"}, {}, {"a", "b"}, frozenset("a"), b"a b", bytearray(), Frame(), None])
def test_what_is_no_sentence(trigram, classifier, vectors, value):
    for call in trigram.score, trigram.score_tokens, trigram.start, trigram.predict, trigram.generate:
        with pytest.raises(foreword.ForewordError, match="expected a sentence"):
            call(value)
    for call in trigram.score_many, trigram.evaluate, foreword.train, foreword.word_classes, vectors.embed:
        with pytest.raises(foreword.ForewordError, match="expected a sentence"):
            call([value])
    for call in (
        classifier.explain,
        lambda one: classifier.predict([one]),
        lambda one: classifier.evaluate([("a", one)]),
    ):
        with pytest.raises(foreword.ForewordError, match="got"):
            call(value)


@pytest.mark.parametrize(
    ("value", "message"), [({"text": ["a b"]}, "a dict"), (Frame(), "a Frame"), (b"a b", "and got")]
)
def test_what_is_no_list_of_sentences(trigram, classifier, vectors, value, message):
    for call in (
        trigram.score_many,
        trigram.evaluate,
        foreword.train,
        foreword.Corpus.from_lines,
        foreword.classify.train,
        classifier.predict,
        classifier.predict_proba,
        classifier.evaluate,
        foreword.vectors.SentenceVectorizer(vectors).fit_transform,
    ):
        with pytest.raises(foreword.ForewordError, match=message):
            call(value)


def test_any_collection_of_sentences_still_serves(trigram):
    for held in {"the cat"}, {"the cat": 1}.keys(), np.array(["the cat"]), [np.array(["the", "cat"])]:
        assert trigram.score_many(held).tolist() == [trigram.score("the cat")]


@pytest.mark.parametrize("label", [{"name": "pet"}, {"pet"}, ["pet"], b"pet"])
def test_what_is_no_label(label):
    with pytest.raises(foreword.ForewordError, match="the data:5: the label is"):
        foreword.classify.train([*EXAMPLES, (label, "a bird")])


READERS = {
    "text": (lambda path: list(blocks.read_lines(path)), "", "a b\n", "<s> c\n"),
    "labelled": (lambda path: read_labelled(path, DataSettings()), "label,text\n", "x,a b\n", "y,c\n"),
    "half a header": (lambda path: read_labelled(path, DataSettings()), "label,review\n", "x,a b\n", "y,c\n"),
    "bare labelled": (lambda path: read_labelled(path, DataSettings()), "", '"x",a b\n', '"y",c\n'),
    "fastText": (lambda path: read_labelled(path, DataSettings()), "", "__label__x a\n", "__label__y c\n"),
    "pairs": (lambda path: read_pairs(path, "utf-8"), "good,bad\n", "a b,b a\n", "c d,d c\n"),
    "stimuli": (lambda path: read_stimuli(path, "text", "utf-8"), "id,text\n", "1,a b\n", "2,c\n"),
    "words": (read_word_list, "id,word\n", "1,a\n2,b\n", "3,c\n"),
    "counted words": (read_word_list, "form\tn\n", "a\t1\nb\t2\n", "c\t3\n"),
    "classes": (lambda path: read_labels(path, PLAIN), "word,class\n", "a,1\n", "b,2\n"),
    "questions": (lambda path: read_questions(path, "utf-8"), "word1,word2,score\n", "a,b,1\n", "a,c,2\n"),
    "n-best": (lambda path: read_nbest(path, None, "utf-8"), "", "u-1 a\n", "u-2 b\n"),
    "JSON": (lambda path: read_nbest(path, None, "utf-8"), "", '{"input": ["a"]}\n', '{"input": ["b"]}\n'),
}


@pytest.mark.parametrize("block_bytes", [5, 1000])
@pytest.mark.parametrize("name", READERS)
def test_joined_exports_read_as_one(here, monkeypatch, name, block_bytes):
    read, header, first, second = READERS[name]
    expected = read(here("f", header + first + second))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    joined = MARK + header + first + MARK + header + second
    assert read(here("f", joined.replace("\n", "\r\n"))) == expected


def test_a_second_header_in_another_case_or_order(here):
    assert read_labelled(here("f", "label,text\nx,a\nLabel,Text\ny,b\n"), DataSettings()).labels == ["x", "y"]
    with pytest.raises(foreword.ForewordError, match="f:3: the header comes again with its columns in another order"):
        read_labelled(here("f", "label,text\nx,a\ntext,label\nb,y\n"), DataSettings())


def test_an_unknown_header_that_recurs_is_named(here):
    with pytest.raises(foreword.ForewordError, match="with its copies, has the label 'mood'"):
        foreword.classify.train(here("f", "mood,review\nx,a\ny,b\nmood,review\nx,c\ny,d\n"))


def test_a_mark_counts_only_at_the_start_of_a_line():
    lm = foreword.train(foreword.Corpus.from_lines([f"{MARK}a", f"{MARK}b c{MARK}d"]))
    assert set(lm.vocabulary[3:]) == {"a", "b", f"c{MARK}d"}


@pytest.mark.parametrize(("name", "record"), [("t.txt", "the cat"), ("t.jsonl", json.dumps({"text": "the cat"}))])
def test_filter_scores_a_record_without_its_mark_and_copies_it_whole(cli, here, trigram, name, record):
    trigram.save("m.fw")
    limit = trigram.evaluate([["the", "cat"]]).perplexity * 1.001
    cli("filter", "m.fw", here(name, f"{record}\r\n{MARK}{record}\r\n"), "--max-perplexity", limit, "-o", "out")
    assert Path("out").read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        '"w1","10"\n"w2","4"\n"w3","1"\n',
        '"w1"\n"w2"\n"w3"\n',
        "id,word\n1,w1\n2,w2\n3,w3\n",
        '"","Word"\n"1","w1"\n"2","w2"\n"3","w3"\n',
        ",0\n0,w1\n1,w2\n2,w3\n",
        "w1,\nw2,\nw3,\n",
        "w1,\nw2,\nw3\n",
        "w1;;\n;;\nw2;;\nw3;;\n",
        "w1,10\nw2,\nw3,1\n",
        "w1\t10\nw2\t\nw3\t1\n",
        "w1, 10\nw2, 4\nw3, 1\n",
        'w1,"1,000",0.5\nw2,4,1e-3\nw3,1,2%\n',
        "w1;0,5\nw2;0,25\nw3;0,1\n",
        "w1 1,000\nw2 2,000\nw3 3,000\n",
        "     10 w1\n      4 w2\n      1 w3\n",
        "rank;token;count\n1;w1;10\n2;w2;4\n3;w3;1\n",
        "tag,word,count\nN,w1,10\nV,w2,4\nN,w3,1\n",
        "word\tgloss\nw1\ta cat\nw2\ta dog\nw3\t\n",
        "w1,w2,w3\n",
        "w1, w2, w3",
    ],
)
def test_word_lists_from_spreadsheets(here, content):
    assert read_word_list(here("f", content)) == ["w1", "w2", "w3"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('a\n","\n""""\n', ["a", ",", '"']),
        ('a\n"b"\n"\nc,\n', ["a", '"b"', '"', "c,"]),
        ('word,count\n,,9\n",5\n1,000,2\n', [",", '"', "1,000"]),
        ("word 3\nid 2\n7 1\n", ["word", "id", "7"]),
        ("word,count\na,1\n", ["a"]),
        ("id,word\n1,7\n2,8\n", ["7", "8"]),
        ("the|DT\ncat|NN\n", ["the|DT", "cat|NN"]),
    ],
)
def test_words_that_look_like_parts_of_a_table(here, content, words):
    assert read_word_list(here("f", content)) == words


def test_a_phrase_in_a_table_of_words_is_named(here):
    with pytest.raises(foreword.ForewordError, match="f:3: 'new york' is more than one word"):
        read_word_list(here("f", "id,word\n1,a\n2,new york\n"))


def test_a_count_gone_wrong_is_named(here):
    with pytest.raises(foreword.ForewordError, match="f:2: 'b,n/a' is not a word and a number"):
        read_word_list(here("f", "a,3\nb,n/a\nc,1\n"))
    with pytest.raises(foreword.ForewordError, match="f:1: 'a,n/a' is not a word and a number"):
        read_word_list(here("f", "a,n/a\nb,2\nc,1\n"))


@may_warn("f. what stands above line 3")
@pytest.mark.parametrize(
    "content",
    [
        "class\tword\nN\tcat\nV\tsees\n",
        "word,class,note\ncat,N,a pet\nsees,V,\n",
        "My classes;\n;\nWord;Class\ncat;N\nsees;V\n",
    ],
)
def test_class_files_from_spreadsheets(here, content):
    assert read_labels(here("f", content), PLAIN) == {"cat": "N", "sees": "V"}


def test_labels_that_look_alike_are_named():
    with pytest.raises(foreword.ForewordError, match="differ only in letter case, spacing or encoding"):
        foreword.classify.train([("caf\xe9", "a"), ("cafe\u0301", "b")])


@pytest.mark.parametrize("header", [b"", b"4 3\n"])
@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"green tea 0.95 0 0.1\n", "'green tea' is more than one word"),
        (b". . . 1 2 3\n", "is more than one word"),
        (b"route 66 1 2 3\n", "expected a word and 3 numbers"),
        (b" 1 2 3\n", "expected a word and 3 numbers"),
        (b"tea 1 n/a 3\n", "expected a word and 3 numbers"),
        (b"tea 1 nan 1e99\n", "not all finite"),
        (b"caf\xc3 1 2 3\n", "not UTF-8"),
    ],
)
def test_an_odd_row_of_vectors_is_left_out(here, vectors, header, first, row, message):
    body = row + VECTORS.encode() if first else VECTORS.encode() + row
    with pytest.warns(foreword.ForewordWarning, match=f"{message}.*; the row is left out"):
        found = foreword.vectors.load(here("odd.txt", header + body))
    assert (found.vocabulary, found.matrix.tolist()) == (vectors.vocabulary, vectors.matrix.tolist())


def test_joined_files_of_vectors(here, vectors):
    found = foreword.vectors.load(here("two.txt", f"{MARK}2 3\ncat 1 0 0\ndog 0 1 0\n{MARK}1 3\nsees 0 0 1\n"))
    assert (found.vocabulary, found.matrix.tolist()) == (vectors.vocabulary, vectors.matrix.tolist())
