import gzip
import json
import math
from pathlib import Path
from unittest import mock

import pytest
from support import FALLBACK, grammar_lines, may_warn, public_bytes, train_lines

import foreword
from foreword.errors import ForewordWarning
from foreword.uses.second_pass import text_form

RIGHT = grammar_lines(40, seed=3)


def hypotheses(number, sentence):
    """The first pass puts the right sentence first for every other utterance."""
    first, second, *rest = sentence.split()
    wrong = [" ".join([second, first, *rest]), " ".join([first, second, *rest, "the"])]
    return [sentence, *wrong] if number % 2 else [wrong[0], sentence, wrong[1]]


LISTS = [hypotheses(*pair) for pair in enumerate(RIGHT)]
ROWS = [(number, rank, text) for number, texts in enumerate(LISTS) for rank, text in enumerate(texts)]
FORMS = {
    "hyporadise": json.dumps(
        [{"id": f"u-{n}", "input": texts, "am_score": [-1, -2, -3]} for n, texts in enumerate(LISTS)]
    ),
    "json-lines": "\n".join(json.dumps({"id": f"u-{n}", "input": texts}) for n, texts in enumerate(LISTS)),
    "kaldi": "".join(
        f"u-{n}-{rank + 9} {text}\r\n\r\n" for n, rank, text in sorted(ROWS, key=lambda row: str(row[1] + 9))
    ),
    "moses": "".join(f"{n} ||| {text} ||| LM0= -3 TM0= 1 2 ||| {-rank}\n" for n, rank, text in ROWS),
    "srilm": None,
}


@pytest.fixture
def model(here, trigram):
    trigram.save("m.fw")
    here("refs", "".join(f"u-{number}\t{sentence}\n" for number, sentence in enumerate(RIGHT)))
    return "m.fw"


@may_warn("--tune names the lists")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_tuned_and_rescored(cli, here, model, form):
    if form == "srilm":
        Path("lists").mkdir()
        for number, texts in enumerate(LISTS):
            rows = "".join(f"{-100 - rank} -5.5 3 <s> {text} </s>\n" for rank, text in enumerate(texts))
            here(f"lists/u-{number}.score.gz", gzip.compress(rows.encode()))
    else:
        here("lists", FORMS[form])
    if form == "moses":
        here("refs", "\n".join(RIGHT))
    done = cli(
        "rescore",
        model,
        "lists",
        "--tune",
        "lists",
        "--references",
        "refs",
        "--tune-references",
        "refs",
        "-o",
        "best",
        "--json",
    )
    result, words = json.loads(done.out), len(" ".join(RIGHT).split())
    assert (result["wer_before"], result["wer_after"], result["wer_oracle"]) == (pytest.approx(4000 / words), 0, 0)
    assert (result["utterances"], result["hypotheses"], result["changed"]) == (40, 120, 20)
    assert sorted(Path("best").read_text().splitlines()) == sorted(Path("refs").read_text().expandtabs(1).splitlines())
    assert "tune on others" in done.err
    again = cli("rescore", model, "lists", "--weight", result["weight"], "--penalty", result["penalty"])
    assert again.out == Path("best").read_text()


def test_the_total_is_the_documented_one(cli, here, model, trigram):
    lead = trigram.score("the cat sees a dog") - trigram.score("cat the")
    here("lists", "0 ||| cat the ||| ||| 0\n0 ||| the cat sees a dog ||| ||| -1\n")
    for penalty, best in [
        ((2 * lead - 1) / 3 + 0.01, "cat the\n"),
        ((2 * lead - 1) / 3 - 0.01, "the cat sees a dog\n"),
    ]:
        assert cli("rescore", model, "lists", "--weight", 2, "--penalty", penalty).out == best


def test_kaldi_costs_and_an_empty_hypothesis(cli, here, model, trigram):
    rows = map(str.split, cli("rescore", model, here("lists", "a-b-1 the cat\na-b-2\n"), "--costs").out.splitlines())
    expected = {"a-b-1": -trigram.score("the cat") * math.log(10), "a-b-2": -trigram.score("") * math.log(10)}
    assert {key: float(cost) for key, cost in rows} == pytest.approx(expected)


@may_warn("--tune names the lists")
def test_a_model_that_only_harms_gets_no_weight(cli, here, model):
    here("lists", json.dumps([{"input": ["cat the", "the cat"], "output": "cat the"}, {"input": ["a"], "output": ""}]))
    result = json.loads(cli("rescore", model, "lists", "--tune", "lists", "--json").out)
    assert (result["weight"], result["wer_after"]) == (0, 50)


@may_warn("--tune names the lists")
@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "holds no hypotheses"),
        ("the cat sat\n", [], "lists:1: 'the cat sat' starts no n-best list"),
        ("u-1 a\nu2 b\n", [], "lists:2: 'u2 b' is not in Kaldi's format"),
        ("1272-128104-0000 a\n", [], "starts no n-best list"),
        ("1 ||| a ||| f ||| -1\n", [], "must run from 0"),
        ("0 ||| a ||| f ||| -1\n", ["--references", "refs"], "refs:2: there are more references"),
        ("u-0-1 a\n", ["--tune", "lists", "--references", "refs"], "tuning needs the references"),
        ("u-1 a\nu-1 b\n", [], "lists:2: 'u-1' comes twice"),
        ("0 ||| a ||| f ||| -1\n0 ||| b ||| f ||| 1e999\n", [], "lists:2:"),
        ('[{"input": ["a"]},\n{"input": ', [], "lists:2: it is not valid JSON"),
        ('[{"input": "a"}]', [], "item 1: expected an object"),
        ('[{"input": ["a", "b"], "score": [1]}]', [], "must be 2 numbers"),
        ('[{"input": ["a"], "score": [NaN]}]', [], "must be 1 numbers"),
        ('[{"input": ["a"], "score": [1]}, {"input": ["a"]}]', [], "some lists have scores"),
        ('[{"input": ["a"], "output": "a"}, {"input": ["a"]}]', [], "no reference for 1 of 2"),
        ("x-1 a\n", ["--references", "refs"], "refs has no reference for 1 of 1 utterances, such as 'x'"),
        ("x-1 a\n", ["--tune", "lists"], "tuning needs the references"),
        ("x-1 a\n", ["--tune", "lists", "--weight", 1], "--tune fits"),
        ("x-1 a\n", ["-o", "lists"], "is an input"),
    ],
)
def test_refusals(cli, here, model, content, flags, message):
    assert message in cli("rescore", model, here("lists", content), *flags, fails=True).err


@may_warn("100% of the words of lists are unknown")
def test_unknown_words(cli, here, texts):
    foreword.train(texts["train"], min_count=3).save("m.fw")
    arguments = "rescore", "m.fw", here("lists", "u-1 the thing4 sees\nu-2 the xqzzy sees\n"), "--weight", 100
    assert cli(*arguments).out == "u the thing4 sees\n"
    assert cli(*arguments, "--unk-penalty", 0).out == "u the xqzzy sees\n"
    assert cli(*arguments, "--unk-penalty", 4).out == "u the thing4 sees\n"
    assert "100% of the words of lists are unknown" in cli("rescore", "m.fw", here("lists", "u-1 le chat\n")).err
    assert "unknown" not in cli("rescore", "m.fw", here("lists", "u-1 THE CAT\n")).err


def test_atis(cli, here):
    lists = json.loads(public_bytes("nbest/train_atis.json"))
    train_lines(*(one["output"] for one in lists[500:]), order=3).save("m.fw")
    test, development = here("test", public_bytes("nbest/test_atis.json")), here("dev", json.dumps(lists[:500]))
    result = json.loads(cli("rescore", "m.fw", test, "--tune", development, "--json").out)
    assert (round(result["wer_before"], 2), round(result["wer_oracle"], 2)) == (8.40, 5.31)
    assert result["wer_after"] <= 6.3
    assert foreword.rescore("m.fw", test).wer_after <= 6.7


def close_calls(scale):
    """In the first list the first pass is narrowly wrong. In the others it is right, and a rival is shorter."""
    lists = [[("the cat a sees dog", 0.0), ("the cat sees a dog", -0.02 * scale)]]
    return lists + [[("a dog likes the cat", 0.0), ("a likes dog", -scale), ("", -1.1 * scale)]] * 4


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_the_default_weight_suits_any_scale(trigram, scale):
    result = foreword.rescore(trigram, close_calls(scale))
    assert list(result.best.values()) == ["the cat sees a dog", *["a dog likes the cat"] * 4]
    assert result.weight == pytest.approx(scale * foreword.rescore(trigram, close_calls(1)).weight)
    assert (
        foreword.rescore(trigram, close_calls(scale), weight=result.weight, penalty=result.penalty).best == result.best
    )


@pytest.mark.parametrize("precision", [None, "exact", "fast"])
def test_the_form_of_a_models_text_is_worked_out_once(model, precision):
    lm = foreword.load(model)
    with mock.patch.object(text_form, "unigram_probs", wraps=text_form.unigram_probs) as worked_out:
        for texts, right in zip(LISTS[:3], RIGHT, strict=False):
            result = foreword.rescore(lm, {"u": [text.upper() for text in texts]}, weight=9, precision=precision)
            assert result.best == {"u": right.upper()}
    assert worked_out.call_count == 1


@may_warn(FALLBACK)
def test_by_default_a_model_of_other_text_changes_nothing(trigram):
    other = train_lines(*["a likes dog", "cat the likes dog a", "dog sees a cat the"] * 3, order=3)
    assert foreword.rescore(other, close_calls(0.001), weight=1).changed >= 4
    with pytest.warns(ForewordWarning, match="nothing changed at the default weight of 0,"):
        assert foreword.rescore(other, close_calls(0.001)).changed == 0
    both = foreword.rescore(trigram, close_calls(1), also=other)
    assert both.weights == (foreword.rescore(trigram, close_calls(1)).weight, 0)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_a_model_given_twice_is_tuned_as_it_is_alone(trigram, scale):
    """The right hypothesis is the longer, so it needs a penalty, on the scale of the first pass."""
    references = grammar_lines(30, seed=5)
    lists = [[(text.rpartition(" ")[0], 0.0), (text, -scale), (f"{text} a a a", -3 * scale)] for text in references]
    tuning = {"references": references, "tune": lists[:20], "tune_references": references[:20]}
    alone = foreword.rescore(trigram, lists, **tuning)
    twice = foreword.rescore(trigram, lists, also=trigram, **tuning)
    assert (sum(twice.weights), twice.penalty) == pytest.approx((alone.weight, alone.penalty), rel=1e-4)


@may_warn("used the fallback", ".*% of the words of")
def test_each_further_model_gets_a_weight_of_its_own(cli, here):
    """Each model knows the order of the words in half of the lists."""
    halves = [["a b", "c d"], ["e f", "g h"]]
    for name, (known, other) in {"one.fw": halves, "two.fw": halves[::-1]}.items():
        train_lines(*known * 8, *other * 4, *[text[::-1] for text in other] * 5, order=2).save(name)
    records = [{"input": [text[::-1], text], "output": text} for half in halves for text in half]
    for name in ("dev.json", "test.json"):
        here(name, json.dumps(records))
    assert foreword.rescore("one.fw", "test.json", tune="dev.json").wer_after > 0
    tuned = json.loads(cli("rescore", "one.fw", "test.json", "--also", "two.fw", "--tune", "dev.json", "--json").out)
    assert (tuned["wer_after"], tuned["weight"]) == (0, tuned["weights"][0])
    flags = ["--also", "two.fw", "--weights", *tuned["weights"], "--penalty", tuned["penalty"]]
    assert json.loads(cli("rescore", "one.fw", "test.json", *flags, "--json").out) == tuned
    three = foreword.rescore("one.fw", "test.json", also=["one.fw", foreword.load("two.fw")], tune="dev.json")
    assert (three.wer_after, len(three.weights)) == (0, 3)
    for wrong, message in [
        (["--weight", 1], "1 weights for 2 models"),
        (["--weights", 1, -1], "0 or more"),
        (["--costs"], "those of one model"),
        (["-o", "two.fw"], "is an input"),
    ]:
        assert message in cli("rescore", "one.fw", "test.json", "--also", "two.fw", *wrong, fails=True).err


def test_punctuation_that_no_hypothesis_has_is_no_error(trigram):
    marked = foreword.rescore(trigram, LISTS, references=[text + "." for text in RIGHT])
    bare = foreword.rescore(trigram, LISTS, references=RIGHT, compare="spoken")
    assert (marked.wer_before, marked.wer_after, marked.wer_oracle) == (bare.wer_before, bare.wer_after, 0)
