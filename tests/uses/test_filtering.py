import gzip
import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, command, grammar_lines, listing, may_warn, run_process, train_lines

import foreword
from foreword.records import blocks
from foreword.text.normalize.ccnet import normalize_document
from foreword.uses.filter import selection

GOOD = grammar_lines(30, seed=4)
BAD = [" ".join(line.split()[::-1]) for line in GOOD]
BLEND = [line for pair in zip(GOOD, BAD, strict=True) for line in pair]


@pytest.fixture
def model(here, trigram, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    trigram.save("m.fw")
    return "m.fw"


def perplexity(lm, text):
    return lm.evaluate(foreword.Corpus.from_lines([text]), context="sentence").perplexity


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_kept_lines_are_the_same_bytes_in_order(cli, here, model, end, encoding):
    here("docs", "".join(f" {line}\té {end}{end}" for line in BLEND).encode(encoding))
    assert "kept 30 of 60" in cli("filter", model, "docs", "-o", "out", "--keep", 0.5, "--encoding", encoding).err
    assert Path("out").read_bytes() == "".join(f" {line}\té {end}" for line in GOOD).encode(encoding)


def test_json_lines_compressed_and_in_several_files(cli, here, model, trigram):
    records = [f'{{ "n":1.50,"body" : "{line}\\n\\n{line}","é":"\\u00e9"}}' for line in BLEND]
    here("a.gz", gzip.compress("\n".join(records[:7]).encode()))
    here("b", "\n".join(records[7:]) + "\n")
    cli("filter", model, "a.gz", "b", "-o", "out.gz", "--field", "body", "--max-perplexity", 20)
    kept = [record + "\n" for record, line in zip(records, BLEND, strict=True) if perplexity(trigram, line) <= 20]
    assert 10 < len(kept) <= 30
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == "".join(kept)


@may_warn(FALLBACK)
@pytest.mark.parametrize("kind", ["trigram", "lstm", "words"])
def test_a_documents_perplexity_is_that_of_eval(cli, here, kind, request):
    lm = (
        train_lines("The cat sat. The dog ran.", tokenizer="words")
        if kind == "words"
        else request.getfixturevalue(kind)
    )
    lm.save("m.fw")
    texts = ["the cat\n\n a dog\r\n", "<s> The cat\nsat. The end </s>", "a\rdog", "żółw"]
    here("d.jsonl", "".join(json.dumps({"perplexity": 0, "text": text}) + "\n" for text in [*texts, " \n"]))
    cli("filter", "m.fw", "d.jsonl", "-o", "out")
    found = [json.loads(record)["perplexity_"] for record in Path("out").read_text().splitlines()]
    assert found == pytest.approx([*(perplexity(lm, text) for text in texts), math.inf], rel=1e-5)
    assert Path("out").read_text().count('"perplexity": 0,') == 5


def plain_difference(domain, general, line):
    """In bits a token, for models that never met `<unk>`."""
    spelling = max(domain.vocabulary, general.vocabulary, key=len).spelling_model

    def spelt(word):
        return spelling.log10_probs(f"{word}\n".encode())[0]

    def log10_prob(lm):
        rows = lm.score_tokens(line, unk_penalty=0)
        return sum(row.log10_prob + row.oov * (math.log10(len(lm.vocabulary)) + spelt(row.token)) for row in rows)

    baseline = max(log10_prob(general), sum(map(spelt, line.split())))
    return (baseline - log10_prob(domain)) / (len(line.split()) + 1) / math.log10(2)


@may_warn(FALLBACK)
def test_against(cli, here, model, trigram):
    (general := train_lines(*BLEND, order=2)).save("general.fw")
    cli("filter", model, here("docs", "\n".join(BLEND)), "--against", "general.fw", "-o", "out")
    rows = [row.split("\t") for row in Path("out").read_text().splitlines()]
    differences = [plain_difference(trigram, general, line) for line in BLEND]
    assert [float(row[1]) for row in rows] == pytest.approx(differences, abs=1e-5)
    assert [row[2] for row in rows] == BLEND
    for flags in (["--keep", 0.25], ["--max-difference", (limit := sorted(differences)[14] + 1e-6)]):
        cli("filter", model, "docs", "--against", "general.fw", "-o", "out", *flags)
        assert Path("out").read_text().splitlines() == [BLEND[at] for at in range(60) if differences[at] <= limit]


@given(st.lists(st.floats() | st.sampled_from([1.0, -1.0]), max_size=30), st.floats(0, 1))
def test_the_best_share_is_exact(values, share):
    batches = np.array_split(np.array(values).reshape(-1, 1) + 0.0, 3)
    select = selection.top_fraction(share, lambda: batches)
    ranked = sorted((value, at) for at, value in enumerate(values) if not math.isnan(value))
    expected = sorted(at for _, at in ranked[: round(share * len(ranked))])
    assert np.flatnonzero(np.concatenate([select(batch) for batch in batches])).tolist() == expected


@may_warn("skipped d.jsonl.32")
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b'{"text": "cut', "not valid JSON"),
        (b'{"body": "a"}', "no field 'text', only ['body']"),
        (b'{"text": null}', "is null"),
        (b"[1]", "expected a JSON object"),
        (b'{"text": "caf\xe9"}', "byte 0xE9"),
        (b'{"text": "\\ud800"}', "not a character"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_a_bad_record(cli, here, model, bad, message):
    good = b'{"text": "the cat"}\n'
    here("d.jsonl", good * 30 + b"\n" + bad + b"\n" + good)
    error = cli("filter", model, "d.jsonl", "-o", "out", fails=True).err
    assert "d.jsonl:32: " in error
    assert message in error
    assert listing() == ["d.jsonl", "m.fw"]
    assert (
        "kept 31 of 31 records; skipped 1"
        in cli("filter", model, "d.jsonl", "-o", "out", "--keep", 1, "--skip-bad").err
    )
    assert Path("out").read_bytes() == good * 31


def test_refusals(cli, here, model):
    assert "--field text" in cli("filter", model, here("docs", '{"text": "a"}\n'), fails=True).err
    assert "is an input" in cli("filter", model, "docs", "-o", "docs", fails=True).err
    assert "--against" in cli("filter", model, "docs", "--max-difference", 0, fails=True).err


def test_files_with_no_records_to_read(cli, here, model):
    assert "cut short" in cli("filter", model, here("d.json", '[\n{"text": "a"},'), "--skip-bad", fails=True).err
    assert "none of the 1 records" in cli("filter", model, here("d.json", '{"a": 1}'), "--skip-bad", fails=True).err


def test_unknown_words(cli, here, texts):
    foreword.train(texts["train"], min_count=3).save("m.fw")
    arguments = "filter", "m.fw", here("docs", "the xqz sees\nthe thing4 sees\n"), "--keep", 0.5
    assert cli(*arguments).out == "the thing4 sees\n"
    assert cli(*arguments, "--unk-penalty", 0).out == "the xqz sees\n"
    assert cli(*arguments, "--unk-penalty", 4).out == "the thing4 sees\n"


@may_warn("the model was not trained on text that --ccnet")
def test_ccnet(cli, here, model, trigram):
    assert normalize_document(" Éa\n1２3 “Ż”—x…\t\x85İ ") == 'ea000 "z" - x...i'
    cli("filter", model, here("d.jsonl", '{"text": "The CÂT \\nsees"}'), "--ccnet", "-o", "out")
    assert json.loads(Path("out").read_text())["perplexity"] == round(10 ** (-trigram.score("the cat sees") / 4), 1)


def test_pipes(here, model):
    text = "".join(f"{line}\n" for line in BLEND)
    assert run_process("filter", model, "-", "--keep", 0.5, input=text, text=True).stdout.splitlines() == GOOD
    arguments = command("filter", model, here("docs", text * 200))
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
