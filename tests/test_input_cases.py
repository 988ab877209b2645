"""Inputs that break other tools, as users meet them: through the commands."""

import errno
import json
import math
import mmap
import os
import random
import re
import sys
from pathlib import Path

import pytest
import twins
from support import FALLBACK, NOT_COMPARABLE, ONE_SENTENCE, grammar_lines, listing, may_warn, run_process

import foreword

pytestmark = may_warn(FALLBACK)

TINY = "the cat sat\nthe dog ran\na cat ran\n"


def evaluation(cli, model, text, *flags):
    return json.loads(cli("eval", model, "--text", text, "--json", *flags).out)


def test_a_tiny_corpus_falls_back_once_and_sums_to_one(cli, here):
    assert cli("train", here("t", TINY), "-o", "m.fw", "--order", 3).err.count("fallback discounts") == 1
    lm = foreword.load("m.fw")
    for context in twins.count_ngrams(map(str.split, TINY.splitlines()), 2):
        assert lm.distribution([word for word in context if word != "</s>"]).sum() == pytest.approx(1)


def test_small_vocabularies_fall_back_only_on_the_orders_that_need_it(cli, here):
    draw = random.Random(0)
    letters = "abcdefghijklmnopqrstuvwxyz"
    names = ["".join(draw.choices(letters, [1 / (1 + i) for i in range(26)], k=6)) for _ in range(3000)]
    said = cli("train", here("names", "\n".join(names)), "-o", "m.fw", "--tokenizer", "chars", "--order", 4).err
    assert re.search(r"for orders? 1(, 2)?:", said)
    said = cli("train", here("t", "\n".join(grammar_lines(3000, 0))), "-o", "m.fw", "--max-vocab", 50).err
    assert len(foreword.load("m.fw").vocabulary) == 53
    assert not re.search(r"for orders? [\d, ]*5", said)


@pytest.mark.parametrize(
    "variant",
    [
        TINY.rstrip(),
        "\ufeff" + TINY,
        TINY.replace("\n", "\r\n"),
        TINY.replace("\n", "\r"),
        TINY.replace("\n", " \t \n"),
        "\n \n" + TINY.replace("\n", "\n\n"),
        TINY.replace(" ", "\t  "),
        "".join(f"<s> {line} </s>\n" for line in TINY.splitlines()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_model(cli, here, variant):
    cli("train", here("clean", TINY), "-o", "clean.fw")
    cli("train", here("variant", variant), "-o", "variant.fw")
    assert Path("variant.fw").read_bytes() == Path("clean.fw").read_bytes()
    assert evaluation(cli, "clean.fw", "variant") == evaluation(cli, "clean.fw", "clean")


def test_score_answers_every_line(cli, here):
    cli("train", here("t", TINY), "-o", "m.fw")
    lm = foreword.load("m.fw")
    scores = cli("score", "m.fw", here("lines", "a cat\n\n \r\na b c a b")).out.split()
    assert list(map(float, scores)) == pytest.approx(list(map(lm.score, ["a cat", "", "", "a b c a b"])))
    assert evaluation(cli, "m.fw", "lines")["sentences"] == 2
    kept = evaluation(cli, "m.fw", "lines", "--keep-blank-lines")
    assert (kept["sentences"], kept["log10_prob"]) == (4, pytest.approx(sum(map(float, scores))))


@may_warn(ONE_SENTENCE)
def test_a_whole_corpus_on_one_line(cli, here):
    words = " ".join(grammar_lines(100_000, 0))
    assert "is one sentence" in cli("train", here("t", words), "-o", "m.fw").err
    assert evaluation(cli, "m.fw", "t")["tokens"] == len(words.split()) + 1


@may_warn(ONE_SENTENCE)
def test_unk_in_the_text_is_a_word(cli, here):
    cli("train", here("t", "a <unk> b\n"), "-o", "m.arpa", "--order", 2)
    grams = twins.Arpa("m.arpa").log10_probs
    assert {("a", "<unk>"), ("<unk>", "b")} <= grams.keys()
    assert ("a", "b") not in grams


@may_warn("t has <s> or </s> inside a line")
def test_markers_inside_a_line_are_named(cli, here):
    assert "inside a line 2 times" in cli("train", here("t", "a </s> <s> b\nb a\n"), "-o", "m.fw").err
    assert foreword.load("m.fw").distribution("a").sum() == pytest.approx(1)


@pytest.mark.parametrize("order", [1, 7, 12, 20])
@pytest.mark.parametrize("name", ["m.fw", "m.arpa"])
def test_orders_above_the_longest_sentence(cli, here, order, name):
    text = TINY + "a b c d e f g h i\n"
    cli("train", here("t", text), "-o", name, "--order", order)
    twin, lm = twins.KneserNey([line.split() for line in text.splitlines()], order), foreword.load(name)
    assert lm.info()["order"] == order
    assert lm.score("a b c d e f g h cat") == pytest.approx(twins.score(twin, [*"abcdefgh", "cat"]))


@pytest.mark.parametrize("name", ["m.fw", "m.arpa", "m.arpa.gz"])
def test_a_model_given_as_text_and_text_as_a_model(cli, here, name):
    cli("train", here("t", TINY), "-o", name)
    assert "foreword convert" in cli("train", name, "-o", "n.fw", fails=True).err
    assert "foreword train t" in cli("eval", "t", "--text", "t", fails=True).err
    assert not Path("n.fw").exists()


@pytest.mark.parametrize("content", ["", "\n \n\t\r\n", "\ufeff"])
@pytest.mark.parametrize("flags", [[], ["--model", "lstm"], ["--tokenizer", "words"], ["--keep-blank-lines"]])
def test_an_empty_file_is_refused(cli, here, content, flags):
    assert "holds no sentences" in cli("train", here("t", content), "-o", "m.fw", *flags, fails=True).err
    assert listing() == ["t"]


@pytest.mark.parametrize("name", ["m.fw", "m.arpa"])
def test_unicode_spaces_stay_inside_tokens(cli, here, name):
    words = ["a\x85b", "\xa0", "\u3000x", "c\u2028", "\x1c", "d\0e"]
    cli("train", here("t", "x\n" * 40 + " ".join(words) + "\n"), "-o", name)
    lm = foreword.load(name)
    assert set(words) < set(lm.vocabulary)
    assert [(row.token, row.oov) for row in lm.score_tokens(" ".join(words))[:-1]] == [(w, False) for w in words]


def test_utf8_under_another_locale(here):
    ascii_only = os.environ | {"LC_ALL": "C", "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run_process("train", "-", "-o", "m.arpa", input="żółw śpi\nżółw śpi\n".encode(), env=ascii_only, check=True)
    assert "żółw śpi".encode() in Path("m.arpa").read_bytes()
    assert run_process("predict", "m.arpa", "żółw", env=ascii_only).stdout.startswith("śpi\t".encode())


def test_bytes_that_do_not_decode(cli, here):
    here("t", b"a b\r\nc d\r\ncaf\xe9 e\r\n")
    assert "t:3: byte 0xE9 is not UTF-8; pass --encoding" in cli("train", "t", "-o", "m.fw", fails=True).err
    cli("train", "t", "-o", "m.fw", "--encoding", "cp1252")
    assert "café" in foreword.load("m.fw").vocabulary
    for encoding in ("utf-16", "utf-16-le"):
        assert "--encoding" in cli("train", here("t", TINY.encode(encoding)), "-o", "m.fw", fails=True).err
        cli("train", "t", "-o", "m.fw", "--encoding", encoding)
        assert "the" in foreword.load("m.fw").vocabulary


@may_warn(ONE_SENTENCE)
def test_an_unknown_word_is_counted_and_shown(cli, here):
    cli("train", here("t", "a b\n"), "-o", "m.fw")
    result = evaluation(cli, "m.fw", here("test", "a z\n"))
    assert (result["oov"], result["tokens"]) == (1, 3)
    assert math.isfinite(result["perplexity"])
    assert "1 (33.33%)" in cli("eval", "m.fw", "--text", "test").out


def test_a_flat_list_of_strings(trigram):
    for call in foreword.train, trigram.evaluate:
        with pytest.raises(foreword.ForewordError, match=r"list of paths.*Corpus\.from_lines"):
            call(["the cat sat", "the dog ran"])
    with pytest.raises(foreword.ForewordError, match="call score"):
        trigram.score_many("the cat")
    with pytest.raises(foreword.ForewordError, match="no white space"):
        foreword.train([["the cat", "sat"]])


def test_surprisal_rows(cli, here, trigram):
    trigram.save("m.fw")
    header, *rows = (
        row.split("\t") for row in cli("score", "m.fw", here("t", "the is short ."), "--tokens").out.splitlines()
    )
    assert header[:4] == ["sentence_id", "token_id", "token", "surprisal"]
    assert [row[:3] for row in rows] == [["1", str(i), w] for i, w in enumerate(["the", "is", "short", ".", "</s>"], 1)]
    assert 2 ** -float(rows[0][3]) == pytest.approx(dict(trigram.predict(""))["the"], rel=1e-5)
    assert sum(float(row[3]) for row in rows) == pytest.approx(-trigram.score("the is short .") * math.log2(10))


@pytest.mark.skipif(sys.platform != "linux", reason="sets a Linux resource limit")
def test_a_tiny_corpus_under_a_one_gigabyte_limit(here):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    done = run_process("train", here("t", TINY), "-o", "m.fw", "--order", 20, preexec_fn=limit)
    assert done.returncode == 0, done.stderr


def test_no_room_to_map_a_model(cli, trigram, here, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    trigram.save("m.fw")
    monkeypatch.setattr(mmap, "mmap", refuse)
    assert "error: out of memory" in cli("info", "m.fw", fails=True).err


@may_warn(NOT_COMPARABLE)
def test_models_with_different_vocabularies_in_one_eval(cli, texts):
    for size in (5, 5000):
        cli("train", texts["train"], "-o", f"{size}.fw", "--max-vocab", size)
    result = cli("eval", "5.fw", "5000.fw", "--text", texts["test"])
    assert "do not compare" in result.err
    assert len(set(re.findall(r"\(([\d.]+)%\)", result.out))) == 2
    assert "warning" not in cli("eval", "5.fw", "5.fw", "--text", texts["test"]).err
