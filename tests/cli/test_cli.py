import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import FALLBACK, NO_HOLDOUT, command, lacking_kernel, listing, may_warn, run_process

import foreword
from foreword import errors
from foreword.cli.names import COMMANDS, PROGRAMS


@pytest.fixture
def model(here, trigram):
    trigram.save("m.fw")
    return "m.fw"


@pytest.mark.parametrize("name", COMMANDS | PROGRAMS)
def test_help(cli, name):
    assert cli(name, "--help").out.startswith(f"Usage: foreword {name}")


def test_an_unknown_command():
    done = run_process("evl", text=True)
    assert (done.returncode, done.stderr) == (2, "error: there is no command 'evl'; did you mean 'eval'?\n")


@may_warn(FALLBACK)
def test_the_commands_agree_with_python(cli, texts, trigram):
    assert not cli("train", texts["train"], "-o", "m.fw", "--order", 3).out
    assert json.loads(cli("info", "m.fw", "--json").out) == trigram.info()
    assert "ngram counts" in cli("info", "m.fw").out
    result = json.loads(cli("eval", "m.fw", "--text", texts["test"], "--json").out)
    assert result == {"model": "m.fw", **trigram.evaluate(texts["test"]).as_dict()}
    rows = map(json.loads, cli("predict", "m.fw", "the", "-k", 2, "--prefix", "th", "--json").out.splitlines())
    assert [(row["word"], row["probability"]) for row in rows] == trigram.predict("the", k=2, prefix="th")
    sentences = cli("generate", "m.fw", "two", "--seed", 4, "-n", 5).out.splitlines()
    assert sentences[0] == trigram.generate("two", seed=4)
    assert len(sentences) == 5 >= len(set(sentences)) > 1


def test_convert_both_ways(cli, model, trigram):
    cli("convert", model, "m.arpa.gz")
    cli("convert", "m.arpa.gz", "back.fw")
    assert foreword.load("back.fw").score("the cat sees") == pytest.approx(trigram.score("the cat sees"))


@may_warn(FALLBACK)
def test_standard_streams(model, texts):
    text = Path(texts["test"]).read_bytes()
    arpa = run_process("train", "-", "-o", "-", "--order", 2, input=text, check=True).stdout
    assert arpa.startswith(b"\\data\\")
    assert b"perplexity" in run_process("eval", "-", "--text", texts["test"], input=arpa, check=True).stdout
    twice = run_process("eval", model, model, "--text", "-", "--json", input=text, check=True).stdout.splitlines()
    assert [json.loads(row)["sentences"] for row in twice] == [150, 150]


def test_score_answers_a_line_before_the_next_and_ends_quietly_on_a_closed_pipe(model, trigram):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command("score", model), text=True, **pipes) as scorer:
        print("the cat", file=scorer.stdin, flush=True)
        assert float(scorer.stdout.readline()) == pytest.approx(trigram.score("the cat"))
        scorer.stdout.close()
        scorer.stdin.write("a dog\n")
        scorer.stdin.close()
        assert scorer.stderr.read() == ""


@may_warn(NO_HOLDOUT)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nothing -o m.fw", "there is no file 'nothing'"),
        ("train t -o no/m.fw", "there is no folder no"),
        ("train t -o t", "end it in .fw"),
        ("train t -o m.arpa --model lstm", "ARPA holds only n-gram models"),
        ("train t -o m.fw --order 21", "--order is 21; it must be at least 1 and at most 20"),
        ("train t -o m.fw --model gpt", "must be one of ngram"),
        ("train t -o m.fw --tokenizer moses", "must be whitespace, words, chars"),
        ("train t -o m.fw --encoding klingon", "must be a text encoding"),
        ("train t -o m.fw --encoding hex", "must be a text encoding"),
        ("train t -o m.fw --min-count 9", "lower --min-count"),
        ("train t -o m.fw --vocab nothing", "there is no file"),
        ("train t -o m.fw --model lstm --minutes 1 --epochs 1", "give one of them"),
        ("train t -o m.fw --model lstm --minutes nan", "must be a number"),
        ("train t -o m.fw --model lstm --device cuda:99", "pass --device cpu"),
        ("train t -o m.fw --init m.fw", "adapts a neural model"),
        ("train m.fw -o m.fw", "is an input"),
        ("counts m.fw --vocab t -o t", "is an input"),
        ("predict m.fw a -k 0", "at least 1"),
        ("generate m.fw --top-p 2", "above 0 and at most 1"),
        ("score m.fw the", "send it to standard input"),
        ("info nothing.fw", "there is no file"),
        ("eval m.fw --text t --context sentence --cache 9", "line to line"),
        ("mix m.fw m.fw -o x.fw", "give either --valid"),
        ("mix m.fw m.fw -o x.fw --weights 1", "1 values for 2 models"),
        ("mix m.fw m.fw -o x.fw --weights 2 -1", "0 or more"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_the_model_whole(cli, here, model, arguments, message):
    here("t", "a b\nb a\n")
    before = Path(model).read_bytes()
    said = [line for line in cli(*arguments.split(), fails=True).err.splitlines() if not line.startswith("warning")]
    assert len(said) == 1
    assert message in said[0]
    assert (Path(model).read_bytes(), listing()) == (before, ["m.fw", "t"])


def test_standard_input_serves_the_model_or_the_text(cli):
    assert "cannot both" in cli("score", "-", fails=True).err


@may_warn(FALLBACK, "--minutes has no effect")
def test_options_that_do_nothing_are_named(cli, texts):
    assert (
        "--minutes has no effect with --model ngram" in cli("train", texts["train"], "-o", "m.fw", "--minutes", 1).err
    )
    with pytest.raises(foreword.ForewordError, match="did you mean 'order'"):
        foreword.train(texts["train"], ordr=3)


def test_a_missing_extra_prints_its_install_command(cli, texts, lstm, monkeypatch):
    lstm.save("lstm.fw")
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert "[neural]" in cli("train", texts["train"], "-o", "m.fw", "--model", "lstm", fails=True).err
    assert "[neural]" in cli("eval", "lstm.fw", "--text", texts["test"], "--dynamic", fails=True).err
    assert "[subwords]" in cli("train", texts["train"], "-o", "m.fw", "--tokenizer", texts["test"], fails=True).err


def test_the_first_run_says_that_it_compiles(model):
    fresh = lacking_kernel("best")
    assert [b"compiling" in run_process("predict", model, "the", env=fresh).stderr for _ in range(2)] == [True, False]


@may_warn(FALLBACK)
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_only(here, texts):
    ours, theirs = os.openpty()
    arguments = "train", texts["train"], "-o", "m.fw", "--order", 2
    subprocess.run(command(*arguments), stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"Reading" in os.read(ours, 1 << 16)
    assert b"Reading" not in run_process(*arguments).stderr


def test_demo_reads_the_column_that_it_is_told(cli, here):
    here("a.tsv", "id\tsentence\n" + "".join(f"{row}\tThe cat sees {row % 7} dogs.\n" for row in range(60)))
    assert "has 7 different sentences" in cli("demo", "a.tsv", "--field", "sentence", fails=True).err


def test_demo(cli, steady_clock):
    shown = cli("demo", "--minutes", 0.05).out
    assert all(part in shown for part in ("5-gram", "LSTM", "perplexity", "The next word", "A sampled sentence"))
