"""`lmplz` and `query`, against the real ones where those are installed."""

from pathlib import Path

import numpy as np
import pytest
import twins
from kenlm_answers import assert_lmplz_answers, assert_query_answers, entries, random_text, real
from support import FALLBACK, grammar_lines, in_parts, may_warn, run_process

import foreword
from foreword.compat.programs.query_lines import Scored, lines_of


@may_warn(FALLBACK)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "flags",
    [
        "-o 3",
        "-o 1 --discount_fallback",
        "-o 5 --discount_fallback",
        "-o 4 --discount_fallback 0.3 1.2 --prune 0 0 1",
        "-o 3 --discount_fallback --prune 2 2 3",
        "-o 3 --discount_fallback --limit_vocab_file words",
        "-o 4 --discount_fallback --limit_vocab_file words --prune 1 --vocab_pad 1000",
        "--order=2 --discount_fallback --interpolate_unigrams 0",
    ],
)
def test_lmplz_agrees_with_kenlm(cli, here, seed, flags):
    here("words", "w0 w1\nw3 w5 other\n" + " ".join(f"w{index}" for index in range(8, 400, 3)))
    expected = real("lmplz", *flags.split(), text=(text := random_text(seed)))
    assert_lmplz_answers(cli, flags, here("text", text), expected)


@may_warn(FALLBACK)
def test_lmplz_is_kneser_ney_in_memory_and_in_parts(cli, here, texts, trigram):
    flags = "-o3", "--text", texts["train"], "--discount_fallback", "-S", "50%", "-T", "prefix"
    cli("lmplz", *flags, "--arpa", "m")
    with in_parts(3000):
        assert cli("lmplz", *flags).out == Path("m").read_text()
    lines = grammar_lines(20, seed=3)
    assert foreword.load("m").score_many(lines) == pytest.approx(trigram.score_many(lines), rel=0.01)
    assert len(twins.Arpa("m").words) == len(trigram.vocabulary) - 1


@may_warn(FALLBACK, "as in lmplz, '<unk>' is ignored")
@pytest.mark.parametrize(
    "flags",
    [
        ["", "--prune", 0, 0, 1],
        ["--prune=0", 0, 1],
        ["--skip_symbols", "<unk>", "--prune", 0, 0, 1],
        ["--pru", 0, 0, 1, "--temp=.", "--mem", "1G"],
    ],
)
def test_lmplz_takes_arguments_as_recipes_give_them(cli, texts, flags):
    start = "lmplz", "--discount_fallback", "-o", 3, "--text", texts["train"]
    assert cli(*start, *flags).out == cli(*start, "--prune", 0, 0, 1).out


@may_warn(FALLBACK)
def test_lmplz_on_standard_streams():
    flags = "-o", 2, "--discount_fallback", "--verbose_header", "--skip_symbols", "-S", "20%", "-"
    arpa = run_process("lmplz", *flags, input="<s> a <unk> b </s>\n\n", text=True, check=True).stdout
    assert arpa.startswith("# Input file: standard input\n# Token count: 2\n# Smoothing: Modified Kneser-Ney\n\\data")
    assert {words for words, _ in entries(arpa) if " " in words} == {"<s> a", "a b", "b </s>", "<s> </s>"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o 2", "text:2: lmplz allows no <unk>"),
        ("-o 2 --skip_symbols", "pass --discount_fallback"),
        ("-o 2 --skip_symbols --discount_fallback 2", "from 0 to 1"),
        ("-o 2 --renumber", "--renumber is not supported"),
        ("-o 2 -S lots", "not a size"),
        ("-o 21", "not between 1 and 20"),
        ("-o 2 --prune 1 0", "no number may be lower"),
        ("-o 2 --vocab_pad 9 --interpolate_unigrams 0", "needs interpolated unigrams"),
        ("-o 2 --arpa text", "is an input"),
    ],
)
def test_lmplz_names_a_mistake(cli, here, flags, message):
    assert message in cli("lmplz", "--text", here("text", "a b\nb <unk>\n"), *flags.split(), fails=True).err


@pytest.mark.parametrize("flags", ["", "-n", "-v summary", "-v word -v sentence -b -l lazy", "-v 1"])
@pytest.mark.parametrize("text", ["w1 w0 zzz w2\n\nw0  w3\n", "<s> w1 w0 </s>\nw0 </s> <unk>\n"])
def test_query_agrees_with_kenlm(here, flags, text):
    here("m.arpa", real("lmplz", "-o", 3, "--discount_fallback", text=random_text(0)))
    assert_query_answers(flags, "m.arpa", text, real("query", *flags.split(), "m.arpa", text=text))


def test_query_of_any_model(here, lstm):
    lstm.save("m.fw")
    words, total, *summary = (
        run_process("query", "m.fw", input=b"the zzz").stdout.decode().replace("\tT", "\nT").split("\n")
    )
    assert [cell.split()[0] for cell in words.split("\t")] == [f"the={lstm.vocabulary.index('the')}", "zzz=0", "</s>=2"]
    assert (float(total.split()[1]), total.split()[3]) == (pytest.approx(lstm.score("the zzz"), abs=1e-4), "1")
    assert summary[2:] == ["OOVs:\t1", "Tokens:\t3", ""]


def test_query_prints_the_shortest_form_of_each_number():
    draw = np.random.default_rng(0)
    values = np.float32([0, -1, -99, -0.1, *-(10 ** draw.uniform(-6, 6, 5000))])
    ones = np.ones(len(values), np.int64)
    places = np.arange(len(values))
    scored = Scored(ones.astype(np.uint32), values, ones, places, places + 1)
    printed = lines_of(b"w\n" * len(values), scored, words=True, totals=True)
    shown = [np.format_float_positional(value, trim="-") for value in values]
    assert str(printed, "utf-8") == "".join(f"w=1 1 {number}\tTotal: {number} OOV: 0\n" for number in shown)
