"""Models with different vocabularies compare by one rule, wherever they are compared."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, NOT_COMPARABLE, ROOT, grammar_lines, may_warn, public_bytes, train_lines

import foreword

pytestmark = may_warn(FALLBACK)

LINES = [*grammar_lines(25, seed=6), "the gnu sees a yak", "qqq the cat"]


def plain_joint_perplexity(lm, models, line):
    lacked = set().union(*(model.vocabulary for model in models)) - set(lm.vocabulary)
    rows = lm.score_tokens(line, unk_penalty=0)
    return 10 ** -np.mean([row.log10_prob - row.oov * math.log10(len(lacked) + 1) for row in rows])


@pytest.fixture(params=[None, 6], ids=["without-unk", "with-unk"])
def pair(request, here, trigram):
    small = train_lines(*grammar_lines(40, seed=7), "the gnu sees a gnu", order=2, max_vocab=request.param)
    small.save("small.fw")
    trigram.save("large.fw")
    here("test.txt", "\n".join(LINES))
    return [small, trigram]


def test_compare_filter_and_best_agree_with_the_plain_rule(cli, pair):
    expected = np.array([[plain_joint_perplexity(lm, pair, line) for lm in pair] for line in LINES])
    compared = foreword.compare(pair, LINES)
    assert compared.perplexities == pytest.approx(expected, rel=1e-5)
    assert compared.best == expected.argmin(axis=1).tolist()

    names = ["small.fw", "large.fw"]
    best = [names[index] for index in compared.best]
    assert foreword.compare(names, Path("test.txt")).best == best
    assert foreword.compare(dict(zip(names, pair, strict=True)), iter(LINES)).best == best
    arguments = "eval", *names, "--text", "test.txt", "--best"
    assert cli(*arguments).out.splitlines() == [f"{name}\t{line}" for name, line in zip(best, LINES, strict=True)]
    last = json.loads(cli(*arguments, "--json").out.splitlines()[-1])
    assert (last["best"], last["text"]) == (best[-1], LINES[-1])
    assert list(last["perplexities"].values()) == pytest.approx(expected[-1], rel=1e-5)

    def annotated(*flags):
        out = cli("filter", "small.fw", "test.txt", "--against", "large.fw", *flags).out
        return np.array([row.split("\t")[:2] for row in out.splitlines()], float).T

    assert annotated()[0] == pytest.approx(pair[0].perplexities(LINES), rel=1e-5)
    small, large = (lm.perplexities(LINES, unk_penalty=0) for lm in pair)
    assert annotated("--unk-penalty", 0)[1] == pytest.approx(np.log2(small / large), abs=1e-5)


@may_warn("the models have different vocabularies, so each spreads")
def test_eval_and_report_give_what_a_mixture_gives_its_part(cli, pair):
    arguments = "small.fw", "large.fw", "--text", "test.txt"
    cli("report", *arguments, "-o", "report.html")
    with pytest.warns(foreword.ForewordWarning, match=f"{NOT_COMPARABLE}.*perplexity_joint"):
        rows = list(map(json.loads, cli("eval", *arguments, "--json").out.splitlines()))
    with pytest.warns(foreword.ForewordWarning, match=NOT_COMPARABLE):
        table = cli("eval", *arguments).out
    page = Path("report.html").read_text("utf-8")
    for lm, row, weights in zip(pair, rows, ([1, 1e-30], [1e-30, 1]), strict=True):
        assert row["perplexity"] == lm.evaluate("test.txt").perplexity
        widened = foreword.mix(pair, weights=weights).evaluate("test.txt")
        assert row["perplexity_joint"] == pytest.approx(widened.perplexity, rel=1e-5)
        assert f"{row['perplexity_joint']:,.2f}" in table
        assert f"<b>{row['perplexity_joint']:,.2f}</b>" in page
    assert f"{abs(rows[1]['perplexity_joint'] / rows[0]['perplexity_joint'] - 1):.2%}" in page
    assert "perplexity_joint" not in cli("eval", "small.fw", "--text", "test.txt", "--json").out


def test_a_model_that_knows_nothing_does_not_win(texts, trigram):
    ignorant = foreword.train(texts["train"], max_vocab=1)
    assert ignorant.evaluate(texts["test"]).perplexity < trigram.evaluate(texts["test"]).perplexity
    assert foreword.compare([ignorant, trigram], [Path(texts["test"]).read_text()]).best == [1]


def test_a_file_without_unk_gives_it_the_rarest_words_probability(here, trigram):
    def arpa(name, extra):
        rows = ["-99\t<s>", "-0.5\t</s>", "-0.3\tthe", "-2\tcat", *extra]
        return here(name, f"\\data\\\nngram 1={len(rows)}\n\n\\1-grams:\n" + "\n".join(rows) + "\n\n\\end\\\n")

    with pytest.warns(foreword.ForewordWarning, match="<unk>"):
        closed = foreword.load(arpa("closed.arpa", []))
    found = foreword.compare([closed, arpa("open.arpa", ["-2\t<unk>"]), trigram], LINES).perplexities
    assert found[:, 0] == pytest.approx(found[:, 1], rel=1e-4)


def test_a_binary_without_its_words(trigram):
    unspelt = foreword.load(ROOT / "tests/files/kenlm.unspelt")
    both = sum(word in unspelt.vocabulary for word in trigram.vocabulary)
    assert 3 < both < len(unspelt.vocabulary)
    found = foreword.compare([unspelt, trigram], LINES).perplexities
    for column, lm, other in zip(found.T, (unspelt, trigram), (trigram, unspelt), strict=True):
        penalty = math.log10(len(other.vocabulary) - both + 1)
        assert column == pytest.approx(lm.perplexities(LINES, unk_penalty=penalty), rel=1e-5)


def test_tokenizers_must_agree_but_for_their_release(trigram):
    old = ROOT / "tests/files/format-1-prose/words.fw"
    new = train_lines("A cat sat. It ran.", tokenizer="words", lowercase=foreword.load(old).info()["lowercase"])
    assert np.isfinite(foreword.compare([old, new], ["A cat sat. It ran."]).perplexities).all()
    with pytest.raises(foreword.ForewordError, match="different tokenizers"):
        foreword.compare([trigram, new], LINES)
    with pytest.raises(foreword.ForewordError, match="two models or more"):
        foreword.compare([trigram], LINES)


def test_chinese_is_not_taken_for_german():
    german, chinese = (public_bytes(f"languages/{name}.txt").decode().splitlines() for name in ("de", "zh"))
    models = {
        name: train_lines(*lines[:-500], tokenizer="chars", order=3)
        for name, lines in [("de", german), ("zh", chinese)]
    }
    assert set(foreword.compare(models, chinese[-500:]).best) == {"zh"}
    assert set(foreword.compare(models, german[-500:]).best) == {"de"}


@pytest.mark.parametrize("suffix", ["fw", "arpa"])
def test_ccnet_warns_of_a_model_that_was_trained_without_it(cli, here, suffix):
    lines = ["The Café sold 12 pears", "A Café sold 7 figs"]
    here("docs", "The Café sold 34 figs\n")
    train_lines(*lines).save(f"raw.{suffix}")
    normalised = train_lines(*lines, normalize="ccnet")
    normalised.save("ccnet.fw")
    train_lines(*(re.sub(r"\d", "0", line.lower().replace("é", "e")) for line in lines)).save(f"plain.{suffix}")
    with pytest.warns(foreword.ForewordWarning, match="train --normalize ccnet"):
        cli("filter", f"raw.{suffix}", "docs", "--ccnet")
    for model in ("ccnet.fw", f"plain.{suffix}"):
        found = float(cli("filter", model, "docs", "--ccnet").out.split("\t")[0])
        assert found == round(normalised.perplexities(Path("docs"))[0], 1)


def test_ccnet_keeps_the_sentences_of_a_model_that_was_trained_with_it(cli, here):
    lm = train_lines("The Café sold 12 pears. It shut.", tokenizer="words", normalize="ccnet")
    lm.save("m.fw")
    text = "It shut.\nThe Café sold 34 pears. It shut."
    out = cli("filter", "m.fw", here("d.jsonl", json.dumps({"text": text})), "--ccnet").out
    assert json.loads(out)["perplexity"] == round(lm.perplexities([text])[0], 1)


def test_filter_cannot_learn_subwords(cli, pair):
    pytest.importorskip("sentencepiece")
    assert "only `train` can" in cli("filter", "large.fw", "test.txt", "--tokenizer", "bpe:100", fails=True).err


def test_an_empty_document_has_no_best_model(cli, here, pair):
    compared = foreword.compare(pair, ["", " \n", LINES[0]])
    assert compared.perplexities[:2].tolist() == [pair[0].perplexities(["", " \n"]).tolist()] * 2 == [[np.inf] * 2] * 2
    assert compared.best == [None, None, compared.perplexities[2].argmin()]
    assert cli("eval", "small.fw", "large.fw", "--text", here("t.jsonl", '{"text": ""}\n'), "--best").out == "\t\n"
