"""`dedup`, and `overlap` with a test set as text."""

import json
import random
import re
import string
import textwrap
import unicodedata
from collections import namedtuple
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_records import read
from support import listing, run_process

import foreword
from foreword.records import blocks
from foreword.uses.repeats import dedup, sections


def words(seed, count=20):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 7))) for _ in range(count))


def records(texts):
    return [{"id": at, "text": text} for at, text in enumerate(texts)]


def jsonl(texts):
    return "".join(json.dumps(record) + "\n" for record in records(texts))


def kept(texts, **options):
    return [record["text"] for record in foreword.dedup(records(texts), field="text", **options).records]


def plain_passages(text, length):
    """The letters of the whole text, and of each run of words: as any mark divides them, and as only spaces do."""
    chunks = [found for chunk in text.lower().split() if (found := re.findall("[a-z]+", chunk))]
    flat = [word for chunk in chunks for word in chunk]
    starts = [sum(map(len, chunks[:at])) for at in range(len(chunks) + 1)]
    spans = [(0, len(flat)), *((at, at + length) for at in range(len(flat) - length + 1))]
    spans += zip(starts, starts[length:], strict=False)
    return flat, [("".join(flat[first:end]), first, end) for first, end in spans]


def brute_force(texts, length, passages):
    """The words that stay of each text that does, by its number."""
    found = [plain_passages(text, length) for text in texts]
    result = {}
    for number, (flat, own) in enumerate(found):
        earlier = [letters for _, others in found[:number] for letters, _, _ in others]
        repeats = [
            (first, end)
            for letters, first, end in own
            if letters in earlier or (passages and any(same == letters and at < first for same, at, _ in own))
        ]
        left = [word for at, word in enumerate(flat) if not any(first <= at < end for first, end in repeats)]
        if not repeats or (left and (passages or 2 * len(left) >= len(flat))):
            result[number] = left if passages else flat
    return result


PIECES = st.sampled_from(["a ", "b ", "A, ", "cd ", "b-", "a'", "d.\n", " (", "ab "])
TEXTS = st.lists(st.lists(PIECES, max_size=12).map("".join), min_size=1, max_size=24)


@given(TEXTS, st.integers(1, 5), st.booleans(), st.sampled_from([1, 1 << 20]), st.sampled_from([64, 1 << 20]))
def test_dedup_equals_brute_force(texts, length, passages, block_bytes, hash_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        patch.setattr(dedup, "_HASH_BYTES", hash_bytes)
        done = foreword.dedup(records(texts), field="text", length=length, passages=passages, memory="300M")
    expected = brute_force(texts, length, passages)
    assert {record["id"]: plain_passages(record["text"], 1)[0] for record in done.records} == expected
    assert (done.read, done.kept, done.kept_words) == (len(texts), len(expected), sum(map(len, expected.values())))
    assert passages or all(record["text"] == texts[record["id"]] for record in done.records)


@given(TEXTS, st.integers(1, 3), st.booleans(), st.integers(1, 20))
def test_a_long_document_is_judged_in_windows_as_it_would_be_whole(texts, length, passages, window):
    texts = [f"own{at} {text} {texts[at // 2]} own{at}" for at, text in enumerate(texts)]  # none is another as a whole
    whole = foreword.dedup(records(texts), field="text", length=length, passages=passages)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sections, "WINDOW_CHARACTERS", window)
        assert foreword.dedup(records(texts), field="text", length=length, passages=passages) == whole


def test_large_batches_take_turns_and_one_that_cannot_fit_is_refused(cli, here, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50)
    monkeypatch.setattr(dedup, "_LARGE_BATCH_BYTES", 300)
    texts = [words(1), words(2, 200), words(1), words(3), words(2, 200)]
    assert [one["id"] for one in foreword.dedup(here("d.jsonl", jsonl(texts))).records] == [0, 1, 3]
    monkeypatch.setattr(dedup, "_COPIES_OF_DOCUMENT", 1 << 20)
    assert "split it, or pass --memory" in cli("dedup", "d.jsonl", "-o", "o.jsonl", "--memory", "1G", fails=True).err
    assert listing() == ["d.jsonl"]


def spaced_count(text):
    return sum(bool(re.search("[a-z]", chunk)) for chunk in text.lower().split())


@given(TEXTS, TEXTS, st.integers(1, 9))
def test_overlap_equals_brute_force(test_set, texts, length):
    texts = [*texts, f"{texts[0]} {test_set[-1]} b"]
    known = {letters for text in test_set for letters, _, _ in plain_passages(text, length)[1]}
    flats = [plain_passages(text, length)[0] for text in test_set]
    items = {
        "".join(flat)
        for flat, text in zip(flats, test_set, strict=True)
        if len(flat) >= 5 and spaced_count(text) < length
    }
    expected = {}
    for row, (flat, own) in enumerate((plain_passages(text, length) for text in texts), 1):
        runs = [("".join(flat[first:end]), first, end) for end in range(len(flat) + 1) for first in range(end)]
        found = [run for run in own if run[0] in known] + [run for run in runs if run[0] in items]
        if covered := {at for _, first, end in found for at in range(first, end)}:
            expected[row] = round(len(covered) / len(flat), 4)
    done = foreword.overlap(records(test_set), records(texts), field="text", length=length)
    assert {match["row"]: match["covered"] for match in done.matches} == expected
    assert [record["id"] + 1 for record in done.records] == [n for n in range(1, len(texts) + 1) if n not in expected]


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        ("Die Straße ist schön.", unicodedata.normalize("NFD", "DIE STRASSE, IST SCHÖN")),
        ("İstanbul ışık ΟΔΟΣ", "İstanbul IŞIK οδοσ".lower()),
        ("a ﬁne co\xadop, isn’t it", "A fine coop isnt\u00a0it!"),
        ("今天天气很好。", "今天 天气 很好"),
        ("नमस्ते दुनिया", "नमस्ते, दुनिया।"),
        ("...", "--"),
    ],
)
def test_what_is_the_same_text(text, copy):
    assert kept([text, copy]) == [text]


def test_what_is_not():
    texts = ["so 👍", "so 👎", "schon", "schön", "किताब", "कीताब", "room 12", "room 13", "room"]
    assert kept(texts) == texts


@pytest.mark.parametrize("passages", [False, True])
def test_short_texts_differ_by_their_arithmetic(passages):
    texts = [
        "1.5",
        "15",
        "-15",
        "$15",
        "15%",
        "12 - 3",
        "12 * 3",
        "1 - 23",
        "x + y",
        "x - y",
        "C",
        "C++",
        "a < b",
        "a > b",
    ]
    texts += ["1 + 23", "12 + 3"]
    assert kept([*texts, "- 15", "12*3!", "X+Y.", "(1.5)"], passages=passages) == texts


def test_a_chinese_passage_has_twenty_characters():
    chinese = "".join(map(chr, range(0x4E00, 0x4E14)))
    assert len(kept([f"甲{chinese[1:]}", f"乙{chinese[1:]}"])) == 2
    assert len(kept([f"甲{chinese}", f"乙{chinese}"])) == 1


def test_empty_lines_stay_in_plain_text(cli, here):
    assert cli("dedup", here("t.txt", "\na\nb\na\n\n\nb\n\nc\n")).out == "\na\nb\n\n\nc\n"
    assert foreword.dedup("t.txt").records == ["a", "b", "c"]
    assert cli("overlap", here("test.txt", "c\n"), "t.txt", "-o", "-").out == "\na\nb\na\n\n\nb\n\n"
    first, second = (textwrap.fill(words(seed, 60) + ".", 60) + "\n\n\n" for seed in (1, 2))
    assert cli("dedup", here("t.txt", f"\n{first}{first}{second}")).out == f"\n{first}{second}"


def test_a_short_test_item_is_found_inside_a_document():
    items = [
        "Yes, thank you.",
        "Who hasn't read the well-known novel?",
        "Who wrote the second one?",
        "谁写了这本很长的小说？",
    ]
    clean = ["He said yes, thank you.", "Who wrote the second ones?", "who wrote the second"]
    planted = [
        "Q1: who hasnt read the wellknown novel - me",
        "so WHO WROTE THE SECOND ONE, then",
        "问：谁写了这本很长的小说。",
    ]
    done = foreword.overlap(records(items), records(clean + planted), field="text")
    assert [record["text"] for record in done.records] == clean
    assert [match["found_row"] for match in done.matches] == [2, 3, 4]
    assert done.matches[1]["text"] == "WHO WROTE THE SECOND ONE"


def test_a_passage_is_cut_and_the_rest_stays_as_it_was():
    shared = words(0)
    texts = [shared, f"One,  two.\n\n“{shared.upper()}.” (Three!)\n", f"{shared}. Four", f"Five. {shared}!", shared]
    assert kept(texts, passages=True) == [shared, "One,  two.\n\n(Three!)\n", "Four", "Five."]
    assert kept(["Click here. " * 60], passages=True) == ["Click here."]
    assert kept(["Click here. " * 60]) == ["Click here. " * 60]
    chinese = "".join(map(chr, range(0x4E00, 0x4E14)))
    assert kept([chinese, f"甲乙，{chinese}。丙"], passages=True) == [chinese, "甲乙，丙"]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_across_shards(cli, suffix):
    Path("in").mkdir()
    shards = {"a": [words(1), words(2)], "b": [words(1).title()], "c": [f"{words(3, 30)} {words(2)}"]}
    for name, texts in shards.items():
        foreword.dedup(records(texts), f"in/{name}{suffix}", field="text")
    assert cli("dedup", "in", "-o", "out").err == "kept 3 of 4 documents, and 90 of 110 words\n"
    assert Path(f"out/c{suffix}").read_bytes() == Path(f"in/c{suffix}").read_bytes()
    cli("dedup", "in", "-o", "out", "--passages")
    found = [[record["text"] for record in read(f"out/{name}{suffix}")] for name in shards]
    assert found == [shards["a"], [], [words(3, 30)]]
    assert listing() == ["in", "out"]
    assert "is an input" in cli("dedup", "in", "-o", "in", fails=True).err


def test_lines_paragraphs_and_a_pipe(cli, here):
    line = "click here. there is more to find out about all of this\n"
    assert run_process("dedup", "-", input=line.encode() * 100, check=True).stdout.decode() == line
    first, second = (textwrap.fill(words(seed, 60) + ".", 60) + "\n\n" for seed in (1, 2))
    rewrapped = textwrap.fill(words(1, 60) + ".", 56) + "\n\n"
    assert cli("dedup", here("t.txt", first + rewrapped + second)).out == first + second
    ends_alike = first + "It was Mr.\nBrown.\n\n" + second + "So said Mr.\nBrown.\n"
    assert cli("dedup", here("t.txt", ends_alike)).out == ends_alike
    here("t.txt", first + textwrap.fill(f"Before. {words(1, 60)} after.", 60) + "\n\n" + second)
    assert cli("dedup", "t.txt", "--passages").out == f"{first}Before.\nafter.\n\n{second}"


@pytest.mark.parametrize("flags", [[], ["--passages"]])
def test_a_short_paragraph_of_prose_goes_only_with_its_neighbours(cli, here, flags):
    first, second, third = (textwrap.fill(words(seed, 60) + ".", 60) + "\n\n" for seed in (1, 2, 3))
    reply = '"Yes."\n\n* * *\n\n'
    book = first + reply + second + reply + reply + third + reply
    assert cli("dedup", here("book.txt", book), *flags).out == book
    assert cli("dedup", "book.txt", here("copy.txt", book), *flags).out == book
    assert cli("dedup", here("book.txt", first + reply + first + reply), *flags).out == first + reply


def test_bad_records(cli, here):
    here("d.jsonl", jsonl(["a", "a"]) + "{\n")
    assert "d.jsonl:3" in cli("dedup", "d.jsonl", "-o", "out", fails=True).err
    assert listing() == ["d.jsonl"]
    with pytest.warns(foreword.ForewordWarning, match="d.jsonl:3"):
        done = foreword.dedup("d.jsonl", skip_bad=True)
    assert (done.read, done.kept, done.skipped) == (2, 1, 1)
    assert "too small" in cli("dedup", "d.jsonl", "--memory", "10M", fails=True).err


def test_records_of_any_shape_are_copied_and_not_changed():
    texts = [words(1), f"Mine. {words(1)}"]
    nested = [{"meta": {"body": text, "n": 1}} for text in texts]
    assert foreword.dedup(nested, field="meta.body", passages=True).records[1] == {"meta": {"body": "Mine.", "n": 1}}
    assert nested[1]["meta"]["body"] == texts[1]
    row = namedtuple("Row", "text")
    assert foreword.dedup(list(map(row, texts)), field="text", passages=True).records[1] == row("Mine.")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_dataframe_comes_back_as_one(library):
    frame = library.DataFrame(records([words(1)] * 40 + [f"Mine. {words(1)}"]))
    found = foreword.dedup(frame, field="text", passages=True).records
    assert (type(found), list(found.dtypes)) == (type(frame), list(frame.dtypes))
    assert (list(found["id"]), list(found["text"])) == ([0, 40], [words(1), "Mine."])
    clean = foreword.overlap(foreword.Corpus.from_lines([words(1)]), frame, field="text").records
    assert (type(clean), clean.shape) == (type(frame), (0, 2))


@pytest.mark.parametrize("mark", ["", " ", " - "])
def test_planted_passages_are_found_however_they_are_punctuated(cli, here, mark):
    passages = [
        f"{words(seed, 6).title()}, isn't {words(-seed, 3)} well-known: {words(99 + seed, 3)}." for seed in range(1, 9)
    ]
    here("test.jsonl", "".join(json.dumps({"question": passage}) + "\n" for passage in passages))
    planted = [f"{words(200 + at)} {re.sub('[^a-z ]', mark, text.lower())} more" for at, text in enumerate(passages)]
    clean = [words(300 + at, 40) for at in range(5)]
    Path("in").mkdir()
    here("in/a.jsonl", jsonl(clean + planted))
    report = json.loads(cli("overlap", "test.jsonl", "in", "--test-field", "question", "-o", "out", "--json").out)
    assert [(row["found_source"], row["found_row"]) for row in report["results"][5:]] == [
        ("test.jsonl", at + 1) for at in range(8)
    ]
    assert report["results"][5]["text"].split() == re.sub("[^a-z ]", mark, passages[0].lower()).strip(" -").split()
    assert Path("out/a.jsonl").read_text() == jsonl(clean)


def test_lines_of_one_width_stay_documents_and_may_be_a_paragraph(here):
    lines = textwrap.wrap(". ".join(words(seed) for seed in range(8)), 60)
    here("t.txt", "\n".join(lines))
    assert foreword.dedup(foreword.Corpus.from_lines(lines * 2)).records == lines
    matches = foreword.overlap("t.txt", records([lines[3], f"so {lines[5]} {lines[6]}"]), field="text").matches
    assert [match["found_row"] for match in matches] == [4, 6]


def test_overlap_refusals(cli, here):
    here("t.txt", "one two\n")
    assert "holds no documents" in cli("overlap", here("empty.txt", "\n"), "t.txt", fails=True).err
    assert "missing.fw" in cli("overlap", "missing.fw", "t.txt", fails=True).err
    with pytest.raises(foreword.ForewordError, match="is an input"):
        foreword.overlap("t.txt", here("u.txt", "three\n"), "t.txt")
    index = foreword.train([["one", "two"]], model="unbounded")
    assert foreword.overlap(index, ["t.txt", "u.txt"]).records == ["three"]
