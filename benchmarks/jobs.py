"""Rescoring, filtering, minimal pairs and prediction, each by what its user cares about."""

import importlib.util
import json
import random
import statistics
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

import foreword as library
from benchmarks.bench import PAIRED_HEADER, Bench, Unavailable, foreword, run, table
from benchmarks.ngram import corpus, kenlm_file, trained
from foreword.uses.word_errors import word_distance

_TUNING_LISTS = 500
_LSTM = "--model lstm --width 128 --epochs 12"
_SENTENCES_A_DOCUMENT = 20


def kenlm_module():
    if not importlib.util.find_spec("kenlm"):
        raise Unavailable("it needs the kenlm module")
    return importlib.import_module("kenlm")


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").split("\n")[:-1]


def _written(bench: Bench, name: str, lines) -> Path:
    with (path := bench.fresh(name)).open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def rescoring(bench: Bench) -> str:
    lists = json.loads(bench.text("nbest/train_atis.json").read_text(encoding="utf-8"))
    development = _written(bench, "dev.json", [json.dumps(lists[:_TUNING_LISTS])])
    text, rows = _written(bench, "atis.txt", (one["output"] for one in lists[_TUNING_LISTS:])), []
    five, lstm = trained(bench, "five.fw", text), trained(bench, "lstm.fw", text, *_LSTM.split())
    foreword("mix", five, lstm, "--weights", 1, 1, "-o", mixed := bench.fresh("mixed.fw"))
    models = {"trigram": trained(bench, "three.fw", text, "--order", 3), f"`{_LSTM}`": lstm, "that and a 5-gram": mixed}
    test = bench.text("nbest/test_atis.json")
    for name, model in models.items():
        result = json.loads(foreword("rescore", model, test, "--tune", development, "--json").out)
        rows.append([name, *(f"{result[f'wer_{when}']:.2f}%" for when in ("before", "after", "oracle"))])
    by_kenlm = _rescored_by_kenlm(bench, text, lists[:_TUNING_LISTS], json.loads(test.read_text(encoding="utf-8")))
    rows.append(["KenLM's trigram, and a grid search", rows[0][1], f"{by_kenlm:.2%}", rows[0][3]])
    return table(["Model", "WER before", "After", "Oracle"], rows)


def _rescored_by_kenlm(bench: Bench, text: Path, development: list[dict], test: list[dict]) -> float:
    """The word error rate of the usual script, which searches a grid for the weight and the word penalty."""
    run("lmplz", "-o", 3, "-S", "100M", "--discount_fallback", "--arpa", arpa := bench.fresh("atis.arpa"), stdin=text)
    model = kenlm_module().Model(str(arpa))

    def measured(one: dict) -> list[tuple[float, float, int, int]]:
        """Each hypothesis' first-pass score, log10 probability, words and errors."""
        reference = one["output"].lower()
        hypotheses = zip(one["am_score"], map(str.lower, one["input"]), strict=True)
        return [(first, model.score(h), len(h.split()), word_distance(reference, h)) for first, h in hypotheses]

    def errors(lists: list[list[tuple[float, float, int, int]]], weight: float, penalty: float) -> int:
        return sum(max(one, key=lambda h: h[0] + weight * h[1] - penalty * h[2])[3] for one in lists)

    tuning = list(map(measured, development))
    grid = product(np.geomspace(0.001, 1, 31), np.linspace(-0.5, 0.5, 41))
    best = min(grid, key=lambda settings: errors(tuning, *settings))
    return errors(list(map(measured, test)), *best) / sum(len(one["output"].split()) for one in test)


def filtering(bench: Bench) -> str:
    kenlm_module()
    model, theirs = trained(bench, "5.fw", corpus(bench)), kenlm_file(bench, "probing")
    lines, rows = lines_of(bench.text("gutenberg/heldout.txt")), []
    texts = ("\n".join(lines[at : at + _SENTENCES_A_DOCUMENT]) for at in range(0, len(lines), _SENTENCES_A_DOCUMENT))
    records = [json.dumps({"id": number, "text": text}) for number, text in enumerate(texts)]
    for copies in (10, 100):
        documents = _written(bench, "documents.jsonl", records * copies)
        peer = sys.executable, Path(__file__).with_name("kenlm_peer.py"), theirs, documents
        rows.append(
            bench.paired(
                f"`filter`, {copies} million words of JSON Lines, against a loop over the kenlm module",
                lambda documents=documents: foreword(
                    "filter", model, documents, "-o", bench.fresh("ours.jsonl"), "--max-perplexity", 240
                ),
                lambda peer=peer: run(*peer, bench.fresh("theirs.jsonl"), 240),
            )
        )
        assert (bench.scratch / "ours.jsonl").read_bytes() == (bench.scratch / "theirs.jsonl").read_bytes()
    return table(PAIRED_HEADER, rows)


def selection(bench: Bench) -> str:
    """Brown's rare words are `<unk>` in its files. With its vocabulary the books' are so too; with their own, not."""
    brown = trained(bench, "brown.fw", bench.text("brown/train.txt"), "--order", 3)
    words = _written(bench, "words.txt", library.load(brown).vocabulary)
    books = trained(bench, "books.fw", corpus(bench), "--order", 3, "--vocab", words)
    own_books = trained(bench, "own-books.fw", corpus(bench), "--order", 3)
    wanted = lines_of(bench.text("brown/test.txt"))
    others = lines_of(bench.text("gutenberg/heldout.txt"))
    records = [{"text": line, "brown": at < len(wanted)} for at, line in enumerate(wanted + others)]
    random.Random(0).shuffle(records)
    blend = _written(bench, "blend.jsonl", map(json.dumps, records))
    share = len(wanted) / len(records)
    rows = [["at random", f"{share:.1%}"]]
    for name, flags in [
        ("by perplexity", []),
        ("`--against` the books' model", ["--against", own_books]),
        ("the same, with `--unk-penalty 0`", ["--against", own_books, "--unk-penalty", 0]),
        ("`--against` a books' model with Brown's `--vocab`", ["--against", books]),
    ]:
        kept = foreword("filter", brown, blend, "--keep", share, *flags).out.splitlines()
        rows.append([name, f"{statistics.mean(json.loads(record)['brown'] for record in kept):.1%}"])
    return table(["Selection", "Precision"], rows)


def prediction(bench: Bench) -> str:
    ptb, test = trained(bench, "ptb.fw", bench.text("ptb/train.txt")), bench.text("ptb/test.txt")
    draw, sentences = random.Random(0), [words for words in map(str.split, lines_of(test)) if len(words) >= 5]
    pairs = (" ".join(words) + "\t" + " ".join(draw.sample(words, len(words))) for words in sentences)
    judged = json.loads(foreword("eval", ptb, "--pairs", _written(bench, "pairs.tsv", pairs), "--json").out)
    played = json.loads(foreword("eval", ptb, "--text", test, "--shannon", "--json").out)
    rows = [
        ["Penn Treebank 5-gram: real sentences preferred to shuffled ones", f"{judged['accuracy']:.2%}"],
        ["the same: next word in first place; among five", "{top1_accuracy:.1%}; {top5_accuracy:.1%}".format(**played)],
        ["the same: keystrokes saved", f"{played['keystroke_savings']:.1%}"],
        ["gutenberg 5-gram: `predict`, against a loop over `BaseScore`", _predict_against_kenlm(bench)],
    ]
    return table(["Measure", "Result"], rows)


def _predict_against_kenlm(bench: Bench) -> str:
    kenlm = kenlm_module()
    ours, theirs = library.load(trained(bench, "5.fw", corpus(bench))), kenlm.Model(str(kenlm_file(bench, "probing")))
    draw, words, seconds = random.Random(0), ours.vocabulary[2:], []
    ours.predict("the")
    for sentence in map(str.split, draw.sample(lines_of(bench.text("gutenberg/heldout.txt")), 100)):
        context = sentence[: draw.randrange(len(sentence))]
        began = time.perf_counter()
        predicted = ours.predict(" ".join(context))
        between, state, spare = time.perf_counter(), kenlm.State(), kenlm.State()
        theirs.BeginSentenceWrite(state)
        for word in context:
            theirs.BaseScore(state, word, spare)
            state, spare = spare, state
        scores = [theirs.BaseScore(state, word, spare) for word in words]
        seconds.append((between - began, time.perf_counter() - between))
        for (word, prob), best in zip(predicted, sorted(scores, reverse=True), strict=False):
            assert max(abs(prob / 10**score - 1) for score in (best, theirs.BaseScore(state, word, spare))) < 1e-4
    own, peer = (1000 * statistics.median(column) for column in zip(*seconds, strict=True))
    return f"{own:.3f} ms against {peer:.0f} ms: **{peer / own:.0f}** times faster"
