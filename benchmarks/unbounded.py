"""The unbounded model: against tokengrams, against the 5-gram, and on planted passages."""

import json
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import foreword as library
from benchmarks.bench import PAIRED_HEADER, Bench, Unavailable, foreword, info, perplexity, spread, table
from benchmarks.jobs import lines_of
from benchmarks.ngram import trained
from foreword.packed.columns import read
from foreword.unbounded.build.job import index_in_memory

_PHRASES = 200_000
_UNBOUNDED = ("--model", "unbounded")


def _timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def _paired(work: str, pairs: int, ours: Callable[[], object], peer: Callable[[], object]) -> list[str]:
    rounds = [(_timed(ours), _timed(peer)) for _ in range(pairs)]
    medians = (f"{statistics.median(column):.2f} s" for column in zip(*rounds, strict=True))
    return [work, *medians, spread([theirs / own for own, theirs in rounds])]


def _against_tokengrams(bench: Bench, name: str, text: Path, pairs: int) -> list[list[str]]:
    try:
        from tokengrams import InMemoryIndex
    except ImportError as error:
        raise Unavailable("it needs tokengrams") from error
    lm = library.load(trained(bench, "unbounded.fw", text, *_UNBOUNDED))
    words = len(lm.vocabulary)
    index = lm.backend._index
    ids = read(index.text, 0, index.size)
    ids.astype(np.uint32 if words > 1 << 16 else np.uint16).tofile(path := bench.fresh("ids.bin"))
    built = []
    building = _paired(
        f"building, {name}",
        pairs,
        lambda: index_in_memory(own := np.fromfile(path, np.uint32), np.bincount(own, minlength=words)),
        lambda: built.clear() or built.append(InMemoryIndex.from_token_file(str(path), vocab=words)),
    )
    draw = random.Random(0)
    sentences = [line.split() for line in lines_of(bench.text("gutenberg/heldout.txt"))]
    phrases = []
    while len(phrases) < _PHRASES:
        sentence = draw.choice(sentences)
        phrase = sentence[(begin := draw.randrange(len(sentence))) : begin + draw.randint(1, 8)]
        phrases += [phrase] * all(word in lm.vocabulary for word in phrase)
    ours = partial(lm.count_many, [" ".join(phrase) for phrase in phrases])
    as_ids = [lm.vocabulary.ids_of(phrase) for phrase in phrases]

    def peer() -> list[int]:
        return list(map(built[0].count, as_ids))

    assert ours().tolist() == peer()
    return [building, _paired(f"{_PHRASES:,} counts, {name}", 3, ours, peer)]


def suffix_array(bench: Bench) -> str:
    rows = _against_tokengrams(bench, "10 million words", bench.text("gutenberg/train.txt"), bench.pairs)
    rows += _against_tokengrams(bench, "100 million", bench.text("gutenberg/100m.txt"), 1)
    line = "it is a truth that a single man wants a wife"
    bench.fresh("lines.txt").write_text(f"{line}\n" * 1_000_000)
    bench.fresh("one.jsonl").write_text(json.dumps({"text": f"{line}\n" * 1_000_000}) + "\n")
    costs = []
    for name, text, *flags in [
        ("10 million words", bench.text("gutenberg/train.txt")),
        ("the same with `--memory 400M`", bench.text("gutenberg/train.txt"), "--memory", "400M"),
        ("100 million words", bench.text("gutenberg/100m.txt")),
        ("the same with `--memory 1G`", bench.text("gutenberg/100m.txt"), "--memory", "1G"),
        ("one line a million times", bench.scratch / "lines.txt"),
        ("the same as one document", bench.scratch / "one.jsonl"),
    ]:
        took = foreword("train", text, "-o", model := bench.fresh("unbounded.fw"), *_UNBOUNDED, *flags)
        about = info(model)
        size = f"{model.stat().st_size / about['tokens']:.1f}"
        costs.append([name, f"{took.seconds:.1f} s, {took.peak_mb:,.0f} MB", about["shards"], size])
    return table(PAIRED_HEADER, rows) + "\n" + table(["Text", "`train`", "Shards", "Bytes a token"], costs)


def unbounded(bench: Bench) -> str:
    """The mixture's weights are fitted on validation text: for gutenberg, lines of further books."""
    books = bench.fresh("valid.txt")
    with bench.text("gutenberg/100m.txt").open("rb") as lines:
        books.write_bytes(b"".join(islice(lines, 2_000_000, 3_000_000, 100)))
    rows = []
    for name, train, valid, test in [
        ("Penn Treebank", *(bench.text(f"ptb/{part}.txt") for part in ("train", "valid", "test"))),
        ("Brown", *(bench.text(f"brown/{part}.txt") for part in ("train", "valid", "test"))),
        ("gutenberg", bench.text("gutenberg/train.txt"), books, bench.text("gutenberg/heldout.txt")),
    ]:
        models = [trained(bench, "5.fw", train), trained(bench, "unbounded.fw", train, *_UNBOUNDED)]
        foreword("mix", *models, "--valid", valid, "-o", mixed := bench.fresh("mixed.fw"))
        rows.append([name, *(f"{perplexity(model, test):.1f}" for model in (*models, mixed))])
    quoted = bench.fresh("quoted.txt")
    quoted.write_text("\n".join(lines_of(train)[::100]) + "\n", encoding="utf-8")
    rows.append(
        ["every 100th line of its training text", *(f"{perplexity(one, quoted):.1f}" for one in (*models, mixed))]
    )
    took = foreword("eval", models[1], "--text", test, "--json")
    measures = [
        ["`eval` of `gutenberg/heldout.txt`", f"{json.loads(took.out)['tokens'] / took.seconds:,.0f} tokens a second"],
        *_planted(bench, train, test),
    ]
    return table(["Perplexity on", "5-gram", "Unbounded", "Mixed"], rows) + "\n" + table(["Work", "Result"], measures)


def _planted(bench: Bench, train: Path, test: Path) -> list[list[str]]:
    """Of 1,000 passages of five held-out sentences, 100 go into the corpus: half with every 25th word changed."""
    sentences = [line for line in lines_of(test) if line.count(" ") >= 4]
    passages = [" ".join(sentences[at : at + 5]) for at in range(0, 30_000, 30)]
    planted = [passage.split() for passage in passages[:100]]
    for words in planted[50:]:
        words[12::25] = ["edited"] * len(words[12::25])
    bench.fresh("planted.txt").write_text("".join(" ".join(words) + "\n" for words in planted), encoding="utf-8")
    bench.fresh("passages.txt").write_text("\n".join(passages) + "\n", encoding="utf-8")
    model = trained(bench, "planted.fw", train, bench.scratch / "planted.txt", *_UNBOUNDED)
    results = json.loads(foreword("overlap", model, bench.scratch / "passages.txt", "--json").out)["results"]
    rows = []
    for name, part in [
        ("planted whole", results[:50]),
        ("planted with edits", results[50:100]),
        ("not planted", results[100:]),
    ]:
        found = sum(result["longest"] >= 13 for result in part)
        covered = statistics.mean(result["covered"] for result in part)
        rows.append([f"`overlap`, passages {name}", f"{found} of {len(part)} overlap; {covered:.1%} covered"])
    return rows
