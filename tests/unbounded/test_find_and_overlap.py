"""`find` and `overlap`, on files as users have them."""

import json
import random
from pathlib import Path

import pytest
from support import ONE_SENTENCE, may_warn

import foreword
from foreword.records import blocks

PROSE = "A Title\n\nIt is a truth that a\nman wants a wife. He said\nso twice.\n\n\nShe left. It is\na truth.\n"


def found(cli, *arguments):
    result = json.loads(cli("find", "m.fw", *arguments, "--json").out)
    return result["count"], [(match["source"], match["row"]) for match in result["matches"]]


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
def test_each_source_gives_its_rows(cli, here, monkeypatch, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    here("a.txt", "one two\r\n\r\nthree one two\r\n")
    here("empty.txt", "")
    here("b.jsonl", '{"text": ""}\nbad\n{"text": "x one\\ntwo y"}\n')
    here("c.csv", "id,text\n1,two\n2,one two\n")
    with pytest.warns(foreword.ForewordWarning, match="skipped b.jsonl:2"):
        cli("train", "a.txt", "empty.txt", "b.jsonl", "c.csv", "-o", "m.fw", "--model", "unbounded", "--skip-bad")
    assert found(cli, "one two") == (4, [("a.txt", 1), ("a.txt", 3), ("b.jsonl", 3), ("c.csv", 2)])
    assert found(cli, "one two", "-k", 0) == (4, [])
    assert found(cli, "two three") == found(cli, "two one") == (0, [])
    assert cli("find", "m.fw", "one two", "-k", 2).out == "4 matches\na.txt:1\t[one two]\na.txt:3\tthree [one two]\n"


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
def test_in_prose_a_paragraph_is_a_document(cli, here, monkeypatch, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    here("lines.txt", "It is a truth. So it is.\nShe left.\nIt is a truth!\n")
    cli("train", here("book.txt", PROSE), "lines.txt", "-o", "m.fw", "--model", "unbounded", "--tokenizer", "words")
    assert found(cli, "It is a truth") == (4, [("book.txt", 3), ("book.txt", 8), ("lines.txt", 1), ("lines.txt", 3)])
    assert found(cli, "a man wants a wife. He said so") == (1, [("book.txt", 3)])
    assert found(cli, "left. It") == (1, [("book.txt", 8)])
    assert found(cli, "twice. She") == (0, [])
    here("new.txt", "Nothing like\nit.\n\nWe know that a man\nwants a wife.\n\nThe end.\n")
    cli("overlap", "m.fw", "new.txt", "--length", 6, "-o", "clean.txt")
    assert Path("clean.txt").read_text() == "Nothing like\nit.\n\nThe end.\n"


@may_warn(ONE_SENTENCE)
def test_paragraphs_stay_apart_when_the_line_before_an_empty_one_is_left_out(cli, here):
    cli("train", here("a.txt", "She left at once.\n"), "-o", "m.fw", "--model", "unbounded", "--tokenizer", "words")
    here("new.txt", "He came.\nShe left at once.\n\nA wrapped\nparagraph.\n")
    assert cli("overlap", "m.fw", "new.txt", "--length", 4, "-o", "-").out == "He came.\n\nA wrapped\nparagraph.\n"


@may_warn(ONE_SENTENCE)
def test_find_says_why_nothing_matches(cli, here, trigram):
    cli("train", here("a.txt", "one two\n"), "-o", "m.fw", "--model", "unbounded")
    with pytest.warns(foreword.ForewordWarning, match="no token 'Two'"):
        assert cli("find", "m.fw", "one Two").out == "0 matches\n"
    assert "has no tokens" in cli("find", "m.fw", " ", fails=True).err
    assert "holds no documents" in cli("overlap", "m.fw", here("empty.txt", "\n"), "--json", fails=True).err
    trigram.save("3.fw")
    for command in ("find", "3.fw", "one"), ("overlap", "3.fw", "a.txt"):
        assert "--model unbounded" in cli(*command, fails=True).err


def test_planted_passages_are_found_and_left_out(cli, here):
    draw = random.Random(0)
    passages = [[f"w{draw.randrange(500)}" for _ in range(40)] for _ in range(200)]
    planted = [[*words[:20], "changed", *words[21:]] if at % 2 else words for at, words in enumerate(passages[:100])]
    here("corpus.txt", "".join(f"before {' '.join(words)} after\n" for words in reversed(planted)))
    records = [json.dumps({"id": at, "text": " ".join(words)}) + "\n" for at, words in enumerate([*passages, ["w1"]])]
    cli("train", "corpus.txt", "-o", "m.fw", "--model", "unbounded")
    done = cli("overlap", "m.fw", here("test.jsonl", "".join(records)), "-o", "clean.jsonl", "--json")
    report = json.loads(done.out)
    assert (report["documents"], report["overlapping"], report["too_short"]) == (201, 100, 1)
    assert [(row["longest"], row["covered"], row["found_row"]) for row in report["results"][:100]] == [
        (20, 39 / 40, 100 - at) if at % 2 else (40, 1, 100 - at) for at in range(100)
    ]
    assert "100 of 201 documents have a match of 13 tokens" in done.err
    assert Path("clean.jsonl").read_text() == cli("overlap", "m.fw", "test.jsonl", "-o", "-").out
    assert Path("clean.jsonl").read_text() == "".join(records[100:])
    header, first, *_ = cli("overlap", "m.fw", "test.jsonl").out.splitlines()
    assert dict(zip(header.split("\t"), first.split("\t"), strict=True)) == {
        name: str(value) for name, value in report["results"][0].items()
    }


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars", "bpe:60"])
def test_a_copy_overlaps_at_any_length(cli, here, tokenizer):
    def records(*texts):
        return "".join(json.dumps({"text": text}) + "\n" for text in texts)

    indexed = ["Ask: Who won? Say.", "Go on. Who won?", "Who won?", "Yes", "It is. So it is.", "Who lost? Tell me."]
    copies = ["Who  won?", "Yes", "It is. So it is."]
    others = ["Who won? I did.", "Yes and no", "Who", "Who lost?", "Tell me.", "So it is."]
    cli("train", here("a.jsonl", records(*indexed)), "-o", "m.fw", "--model", "unbounded", "--tokenizer", tokenizer)
    here("b.jsonl", records(*copies, *others))
    report = json.loads(cli("overlap", "m.fw", "b.jsonl", "--length", 30, "-o", "clean.jsonl", "--json").out)
    assert Path("clean.jsonl").read_text() == records(*others)
    assert (report["overlapping"], report["too_short"]) == (3, 6)
    assert [(row["covered"], row["found_row"]) for row in report["results"][:3]] == [(1, 3), (1, 4), (1, 5)]


@may_warn(ONE_SENTENCE)
def test_an_excerpt_spaces_its_quotes_as_the_document_does(here):
    text = (
        '"How in the name of good fortune did you know all that, my friend?" he asked. '
        '"How did you know, for example, that I once did manual labour for the boys\' school?" said he. "I see."'
    )
    lm = foreword.train(here("book.txt", text + "\n"), model="unbounded", tokenizer="words")
    for phrase in ("How in", "my friend", "he asked", 'asked. "How', "manual labour", "said he", "I see"):
        (match,) = lm.find(phrase)
        assert match.text.strip() == phrase
        assert match.before + match.text + match.after in text
