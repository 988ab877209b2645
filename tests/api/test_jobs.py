"""The commands' jobs from Python, on files and on data in memory."""

import itertools
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, grammar_lines, may_warn, train_lines

import foreword
from foreword.uses import documents

pytestmark = may_warn(FALLBACK)

LINES = grammar_lines(30, seed=8)


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
def test_perplexities_are_those_of_eval_and_filter(cli, here, monkeypatch, tokenizer):
    monkeypatch.setattr(documents, "_BATCH_CHARACTERS", 50)
    lm = train_lines(*(f"{line.capitalize()}." for line in LINES), tokenizer=tokenizer, order=3)
    texts = [*LINES, "The cat\n\n a dog\r\n", "The cat\nsat. The end", "żółw"]
    found = lm.perplexities(iter(texts), threads=2)
    alone = [lm.evaluate(foreword.Corpus.from_lines([text]), context="sentence").perplexity for text in texts]
    assert found == pytest.approx(alone, rel=1e-6)
    lm.save("m.fw")
    here("d.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in texts))
    out = cli("filter", "m.fw", "d.jsonl", "--unk-penalty", 2).out
    filtered = [json.loads(record)["perplexity"] for record in out.splitlines()]
    assert lm.perplexities(texts, unk_penalty=2) == pytest.approx(filtered, rel=1e-6)
    assert list(lm.perplexities(Path(here("lines", "\n".join(LINES))))) == list(found[: len(LINES)])
    assert lm.perplexities([]).shape == (0,)
    assert lm.perplexities([""])[0] == float("inf")


@pytest.mark.parametrize(
    ("given", "message"), [("a b", "put a text in a list"), (["a", None], "index 1 is None"), ({"text": []}, "a dict")]
)
def test_what_is_not_documents(trigram, given, message):
    with pytest.raises(foreword.ForewordError, match=message):
        trigram.perplexities(given)


def test_probability_of_a_word_that_is_a_token(trigram, lstm):
    for lm in (trigram, lstm):
        probs = lm.distribution("the cat")
        for word, token in [("sees", "sees"), ("</s>", "</s>"), ("<s>", "<s>"), ("qqq", "<unk>")]:
            for context in ("the cat", ["the", "cat"], lm.start("the cat")):
                assert lm.probability(word, context) == pytest.approx(probs[lm.vocabulary.index(token)], rel=1e-4)
    lowered = train_lines(*LINES, lowercase=True)
    assert lowered.probability("The") == lowered.probability("the") > 0.1
    with pytest.raises(foreword.ForewordError, match="one word"):
        trigram.probability("the cat")


@pytest.mark.parametrize("tokenizer", ["chars", "bpe:9"])
@pytest.mark.parametrize("context", ["", "ab", "ab "])
def test_probabilities_of_words_in_pieces_add_up_to_one(tokenizer, context):
    pytest.importorskip("sentencepiece")
    lm = train_lines(*["ab a", "ab abb", "ab abb", "ab", "b ab ba"] * 200, tokenizer=tokenizer, order=8)
    words = ["".join(letters) for size in range(1, 6) for letters in itertools.product("ab", repeat=size)]
    assert 0.99 < sum(lm.probability(word, context) for word in [*words, "</s>"]) <= 1 + 1e-6
    if context:
        found = [lm.probability(word, context) for word in ("a", "ab", "abb", "</s>")]
        assert found == pytest.approx([0.25, 0, 0.5, 0.25], abs=0.02)
    with pytest.raises(foreword.ForewordError, match="give the context as text"):
        lm.probability("a", lm.start())


def test_pairs_in_every_form(cli, here, trigram):
    rows = [
        ("the cat sees a dog", "cat the sees a dog", "order"),
        ("dog a likes cat the", "a dog likes the cat", "x"),
        ("the cat sees a b", "the cat sees a c", "x"),
    ]
    here("pairs.tsv", "good\tbad\tgroup\n" + "".join("\t".join(row) + "\n" for row in rows))
    result = trigram.evaluate_pairs(rows)
    assert (result.pairs, result.ties, result.groups["order"].accuracy, result.groups["x"].accuracy) == (3, 1, 1, 0)
    records = [{"sentence_good": good, "sentence_bad": bad, "UID": group} for good, bad, group in rows]
    for same in ("pairs.tsv", [Path("pairs.tsv")], iter(records)):
        assert trigram.evaluate_pairs(same) == result
    assert trigram.evaluate_pairs(row[:2] for row in rows).groups == {}
    trigram.save("m.fw")
    assert json.loads(cli("eval", "m.fw", "--pairs", "pairs.tsv", "--json").out) == {"model": "m.fw"} | result.as_dict()
    for wrong, message in [([], "empty"), ([("a", None)], "index 0"), (("a b", "b a"), "one pair is")]:
        with pytest.raises(foreword.ForewordError, match=message):
            trigram.evaluate_pairs(wrong)


def test_counts(here):
    padded = [["<s>", *line.split(), "</s>"] for line in LINES]
    plain = Counter(
        tuple(words[at : at + n]) for words in padded for n in (1, 2, 3) for at in range(len(words) - n + 1)
    )
    assert foreword.counts([line.split() for line in LINES], order=3) == plain
    assert foreword.counts(here("text", "\n".join(LINES).upper()), order=3, lowercase=True, output="out") is None
    assert sorted(Path("out").read_text().splitlines()) == sorted(f"{' '.join(k)}\t{n}" for k, n in plain.items())
    with pytest.raises(foreword.ForewordError, match="is an input"):
        foreword.counts("text", output="text")


def test_rescore_in_every_form(cli, here, trigram):
    lists = [[" ".join(line.split()[::-1]), line] for line in LINES]
    records = [{"input": texts, "output": texts[1]} for texts in lists]
    here("lists.json", json.dumps(records))
    result = foreword.rescore(trigram, lists, references=LINES, tune=lists[:9], tune_references=LINES[:9])
    assert (result.best, result.wer_after, result.changed) == (dict(enumerate(LINES)), 0, len(LINES))
    assert result.costs["0-2"] == pytest.approx(-trigram.score(LINES[0]) * math.log(10))
    trigram.save("m.fw")
    printed = json.loads(cli("rescore", "m.fw", "lists.json", "--weight", 2, "--json", "-o", "best").out)
    for nbest in ("lists.json", records):
        assert foreword.rescore("m.fw", nbest, weight=2, output="ours").as_dict() == printed
        assert Path("ours").read_text() == Path("best").read_text()
    assert foreword.rescore(trigram, lists, references="best", weight=2).as_dict() == printed
    scored = {"u 1": [("cat the", np.float32(0)), ("the cat", -99)], 7: (("cat the", 0), ("the cat", -0.1))}
    result = foreword.rescore(trigram, scored, references={7: "the cat", "u 1": "the cat"}, weight=1)
    assert (result.best, result.wer_after) == ({"u 1": "cat the", 7: "the cat"}, 50)


@pytest.mark.parametrize(
    ("nbest", "options", "message"),
    [
        (["the cat", "a dog"], {}, r"nbest\[0\] is 'the cat'; each utterance needs a list"),
        ([], {}, "no hypotheses"),
        ([[("a", math.nan)]], {}, "must be 1 numbers"),
        ([["a"]], {"references": ["a", "b"]}, "2 references for the 1 utterances"),
        ({"u": ["a"]}, {"references": {"v": "a"}}, "no reference for 1 of 1"),
        ([["a"]], {"tune": [["a"]]}, "give it or them"),
    ],
)
def test_what_cannot_be_rescored(trigram, nbest, options, message):
    with pytest.raises(foreword.ForewordError, match=message):
        foreword.rescore(trigram, nbest, weight=1, **options)
