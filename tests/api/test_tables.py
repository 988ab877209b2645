"""A new kind, format, source, normaliser or cell is a row of a table, and needs no other edit."""

import json
import math
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import toy
from support import FALLBACK, ROOT, may_warn

import foreword
from foreword.compat import kenlm
from foreword.model.storage.file_format import Format
from foreword.neural.cells import CELLS
from foreword.neural.kind import NeuralKind
from foreword.records import formats
from foreword.records.lines import PlainLines
from foreword.registry.formats import FORMATS
from foreword.registry.kinds import KINDS, trainable_kinds
from foreword.runtime.files.file_types import MODEL_MAGIC
from foreword.runtime.options import Settings, option, settings_class
from foreword.text import normalize
from foreword.text.normalize.steps import STEPS
from foreword.text.rules import TextRules

TOY_COMMAND = [sys.executable, str(ROOT / "tests/toy.py")]


@pytest.fixture
def echo(monkeypatch, here, texts):
    import_module("foreword.cli.commands.train")  # it takes its flags from the table once, and must not keep the toy's
    for table, name, row in toy.ROWS:
        monkeypatch.setitem(table, name, row)
    return foreword.train(texts["train"], model="echo", echo=0.25, output="m.toy")


@pytest.mark.parametrize("name", ["m.fw", "m.toy"])
def test_a_new_kind_is_saved_loaded_and_evaluated(cli, echo, texts, name):
    echo.save(name)
    loaded = foreword.load(name)
    assert loaded.info() == echo.info() == {**echo.info(), "kind": "echo", "echo": 0.25}
    result = json.loads(cli("eval", name, "--text", texts["test"], "--json").out)
    lines = Path(texts["test"]).read_text().splitlines()
    assert result["log10_prob"] == pytest.approx(echo.score_many(lines).sum())
    assert loaded.predict("the zzz old")[0] == ("old", pytest.approx(0.25 + 0.75 * dict(echo.predict(k=99))["old"]))
    assert sum(row.log_prob for row in kenlm.Model(name).full_scores("a a")) == pytest.approx(echo.score("a a"))
    assert "200 of 200 contexts sum to 1" in cli("check", name).out


@pytest.mark.filterwarnings("error")
def test_a_new_kind_takes_the_start_as_a_word(echo):
    model = kenlm.Model(echo)
    state = kenlm.State()
    assert model.BaseScore(state, "<s>", state) == -99
    assert model.BaseScore(state, "the", state) == pytest.approx(echo.score_tokens("the")[0].log10_prob)


def test_a_new_kind_is_mixed(cli, echo, trigram, texts):
    trigram.save("ngram.fw")
    cli("mix", "m.toy", "ngram.fw", "--weights", 1, 3, "-o", "mix.fw")
    mixture = foreword.load("mix.fw")
    expected = 0.25 * echo.distribution("the old") + 0.75 * trigram.distribution("the old")
    assert mixture.distribution("the old") == pytest.approx(expected)
    log10_prob, _ = mixture.advance(mixture.start("the old"), "old")
    assert log10_prob == pytest.approx(math.log10(expected[echo.vocabulary.index("old")]), abs=1e-5)


def test_a_new_kind_rescores(cli, here, echo):
    lists = here("lists.json", json.dumps([{"input": ["dog old", "old old"], "output": "old old"}]))
    result = json.loads(cli("rescore", "m.toy", lists, "--weight", 10, "--unk-penalty", 0, "--json").out)
    assert (result["wer_before"], result["wer_after"]) == (50, 0)


def test_a_new_kind_gets_its_flags_and_is_served(here, texts):
    subprocess.run([*TOY_COMMAND, "train", texts["train"], "-o", "m.toy", "--model=echo", "--echo=0.9"], check=True)
    with subprocess.Popen([*TOY_COMMAND, "serve", "m.toy", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            request = Request(f"{url}api/predict", b'{"context": "the cat"}', {"Content-Type": "application/json"})
            best, *_ = json.load(build_opener(ProxyHandler({})).open(request, timeout=60))
        finally:
            server.kill()
    assert (best["word"], best["probability"] > 0.9) == ("cat", True)


def test_a_new_format_is_guarded_and_named_as_the_others_are(cli, echo, trigram, texts):
    assert "is a model, not text" in cli("train", "m.toy", "-o", "other.fw", fails=True).err
    assert "is a model, and the output would replace it" in cli("counts", texts["test"], "-o", "m.toy", fails=True).err
    assert "can hold only echo models" in cli("train", texts["test"], "-o", "m.toy", fails=True).err
    assert "or in .onnx, or in .toy" in cli("convert", "m.toy", "m.txt", fails=True).err
    with pytest.warns(foreword.ForewordWarning, match="--echo has no effect with --model ngram"):
        foreword.train(texts["train"], order=1, smoothing="witten-bell", echo=0.5)


def test_a_new_format_must_say_which_kinds_it_holds():
    class Silent(Format):
        read = toy.ToyFormat.read

    with pytest.raises(TypeError, match="kinds"):
        Silent()


def test_a_damaged_file_of_a_new_format_is_named(here, echo):
    with pytest.raises(foreword.ForewordError, match=r"cut\.toy is damaged"):
        foreword.load(here("cut.toy", Path("m.toy").read_bytes()[:20]))


@settings_class
class OwnOrder(Settings):
    order: int = option(1, "Another order.", at_least=0, at_most=2)


@may_warn(FALLBACK)
def test_kinds_that_share_an_option_keep_their_own_bounds(monkeypatch, echo, texts):
    monkeypatch.setattr(toy.EchoKind, "settings", (toy.EchoSettings, OwnOrder))
    assert foreword.train(texts["train"], order=3).info()["order"] == 3
    assert foreword.train(texts["train"], model="echo", order=0).info()["kind"] == "echo"
    with pytest.raises(foreword.ForewordError, match="--order is 3; it must be at least 0 and at most 2"):
        foreword.train(texts["train"], model="echo", order=3)
    with pytest.raises(foreword.ForewordError, match="--order is 0; it must be at least 1"):
        foreword.train(texts["train"], order=0)


def test_an_ignored_option_is_checked_by_the_first_class_that_has_it(monkeypatch, echo, texts):
    monkeypatch.setitem(KINDS, "other", toy.EchoKind())
    KINDS["other"].settings = (OwnOrder,)
    with pytest.warns(foreword.ForewordWarning, match="--order has no effect with --model echo"):
        foreword.train(texts["train"], model="echo", order=3)
    with pytest.raises(foreword.ForewordError, match="--order is 0; it must be at least 1"):
        foreword.train(texts["train"], model="echo", order=0)


def test_a_backend_must_have_the_name_of_its_row(monkeypatch, texts):
    monkeypatch.setitem(KINDS, "other", toy.EchoKind())
    with pytest.raises(TypeError, match=r"row 'other' of KINDS .* kind is 'echo'"):
        foreword.train(texts["train"], model="other")


def test_a_new_cell_has_the_options_of_its_row(monkeypatch, texts):
    monkeypatch.setitem(CELLS, "windowed", CELLS["feedforward"]._replace(options=("window",)))
    monkeypatch.setitem(KINDS, "windowed", NeuralKind("windowed"))
    info = foreword.train(texts["train"], model="windowed", window=2, epochs=1, width=8).info()
    assert (info["kind"], info["window"], "direct" in info) == ("windowed", 2, False)


def test_only_the_rows_of_the_table_are_cells():
    assert trainable_kinds() == [
        "ngram",
        "class",
        "unbounded",
        "feedforward",
        "gru",
        "lstm",
        "rnn",
        "transformer",
        "auto",
    ]


@may_warn(FALLBACK)
def test_a_new_source(monkeypatch, here):
    def batches(file):
        texts = json.loads(Path(file.path).read_text())
        yield PlainLines.of(file.name, "".join(f"{text}\n" for text in texts).encode())

    row = formats.RecordFormat(lambda file: file.suffix == ".list", batches, {})
    monkeypatch.setattr(formats, "RECORD_FORMATS", {"list": row} | formats.RECORD_FORMATS)
    lm = foreword.train([here("a.list", '["a b", "b c"]'), here("plain", "d\n")], order=2)
    assert lm.vocabulary[3:] == ["b", "a", "c", "d"]


def test_normalisers_run_in_order(monkeypatch):
    monkeypatch.setitem(STEPS, "expand", lambda text: text.replace("%", " PERCENT"))
    first, second = (TextRules(normalize=normalize.Normalizer(("lower", "expand")[::step])) for step in (1, -1))
    assert (first.tokenize("Five%\n"), second.tokenize("Five%\n")) == ("five PERCENT\n", "five percent\n")
    assert first.signature == "whitespace+lowercase+expand"


def test_the_readers_of_text_know_the_magic_bytes_of_every_format():
    assert {row.magic for row in FORMATS.values()} == set(MODEL_MAGIC.values())
