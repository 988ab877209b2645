"""Labelled text in folders."""

import gzip
import json
from pathlib import Path

import pytest

import foreword
from foreword.classify.labelled import read_labelled
from foreword.classify.settings import DataSettings


def folder(contents):
    Path("d").mkdir()
    for name, content in contents.items():
        Path("d", name).parent.mkdir(parents=True, exist_ok=True)
        Path("d", name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return "d"


def pairs(path, **options):
    labelled = read_labelled(path, DataSettings(**options))
    return list(zip(labelled.labels, labelled.texts, strict=True))


def test_a_file_for_each_label(here):
    contents = {
        "de.txt.gz": gzip.compress(b"eins\nzwei\n"),
        "en.TXT": "\ufeffone\ttwo\r\n\r\n three",
        "sci.med": "pill\n",
        "sci.space": "moon\n",
        ".DS_Store": b"\0\0",
        "Thumbs.db": b"\0\0",
        ".git/HEAD": "x",
        "README.md": "about",
    }
    expected = [("de", "eins"), ("de", "zwei"), ("en", "one\ttwo"), ("en", "three")]
    assert pairs(Path(folder(contents))) == [*expected, ("sci.med", "pill"), ("sci.space", "moon")]


def test_a_subfolder_for_each_label(here):
    contents = {"a.b/1.txt": "café\r\nnoir\r\n".encode("cp1252"), "a.b/.x": "x", "c/2020/1": "tea", "LICENSE": "x"}
    assert pairs(folder(contents), encoding="cp1252") == [("a.b", "café\nnoir"), ("c", "tea")]


@pytest.mark.parametrize("names", [("pet.txt", "food.txt"), ("pet/1", "food/1")])
def test_train_and_eval_with_the_model_kept_in_the_folder(cli, here, names):
    folder(dict(zip(names, ["a cat\nmy dog\n", "a pear\n"], strict=True)))
    for _ in range(2):
        cli("classify", "train", "d/", "-o", "d/m.fw")
    report = json.loads(cli("classify", "eval", "d/m.fw", "d", "--json").out)
    assert (report["labels"], report["accuracy"]) == (["food", "pet"], 1)
    assert foreword.classify.train("d").evaluate("d") == report


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({".hidden": "x"}, "d holds no labelled text; a folder holds"),
        ({"en.txt": "one"}, "only the label 'en'"),
        ({"en.txt": "one", "old/de.txt": "eins"}, "the file en.txt and the folder old"),
        ({"train.tsv": "a\tone", "test.tsv": "b\ttwo"}, "test.tsv is not plain text"),
        ({"en.txt": "one", "fr.txt": b"un\ncaf\xe9\n"}, "fr.txt:2: byte 0xE9"),
    ],
)
def test_mistakes_are_named(cli, here, contents, message):
    assert message in cli("classify", "train", folder(contents), "-o", "m.fw", fails=True).err


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"de.txt": "\n", "en.txt": "one"}, "de.txt holds no text"),
        ({"en/1": "one", "en/2": ""}, "2: the text is empty"),
    ],
)
def test_empty_files_get_a_warning(here, contents, message):
    with pytest.warns(foreword.ForewordWarning, match=message):
        assert pairs(folder(contents)) == [("en", "one")]
