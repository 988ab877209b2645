"""A flag takes one file. A second path after it is explained, and the old tools' output spoils no input."""

import sys
import time
from pathlib import Path

import pytest
from support import FALLBACK, may_warn

from foreword.cli import process

pytestmark = may_warn(FALLBACK)


@pytest.fixture
def inputs(here, trigram, lstm):
    trigram.save("m.fw")
    trigram.save("b.fw")
    lstm.save("l.fw")
    for name in "c", "t", "d":
        here(name, "the cat\n")
    here("dict", "the\nzebra\n")


@pytest.mark.parametrize("line", ["mix m.fw b.fw --valid t d -o x.fw", "report m.fw --text t d -o x.html"])
def test_a_second_text_is_read_as_a_model(cli, inputs, line):
    said = cli(*line.split(), fails=True).err
    assert "d is not a model; a flag takes one file, and any further path is read as a model" in said
    assert "train d" not in said


@pytest.mark.parametrize(
    ("line", "warns"),
    [
        ("c --valid t d", True),
        ("c --lowercase --valid=t d", True),
        ("c d --valid t", False),
        ("--order 2 --valid t c d", False),
        ("c --valid t --order 2 d", False),
    ],
)
def test_a_text_that_follows_the_held_out_one(capsys, inputs, line, warns):
    process.run("train", [*line.split(), "-o", "x.fw"], time.monotonic())
    assert ("--valid takes one file, so d is not held out, and is read with c" in capsys.readouterr().err) == warns


def test_a_network_is_not_blamed_on_bayes(cli, inputs):
    said = cli("ngram", "-lm", "l.fw", "-vocab", "dict", "-ppl", "t", fails=True).err
    assert said == "error: -vocab with new words needs an n-gram model, and this one is of the kind lstm\n"


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("query m.fw", "m.fw"),
        ("ngram -lm m.fw -mix-lm b.fw -ppl t", "b.fw"),
        ("ngram -lm m.fw -write-lm -", "m.fw"),
        ("ngram -lm c -read-mix-lms -ppl t", "b.fw"),
        ("ngram-count -text t -lm x", "t"),
        ("lmplz -o 2 --text t --arpa x", "t"),
        ("compute-best-mix t d", "d"),
    ],
)
def test_a_program_prints_to_none_of_its_inputs(capsys, monkeypatch, here, inputs, line, target):
    here("c", "b.fw -weight 1\n")
    before = Path(target).read_bytes()
    name, *arguments = line.split()
    with Path(target).open("a") as log, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", log)
        assert process.run(name, arguments, time.monotonic()) == 1
    assert "standard output goes to a file that is an input" in capsys.readouterr().err
    assert Path(target).read_bytes() == before
