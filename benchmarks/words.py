"""Word classes, classifiers and word vectors."""

import json
import os
import sys
import time
from pathlib import Path

from benchmarks.bench import PAIRED_HEADER, Bench, foreword, info, perplexity, run, table
from benchmarks.ngram import corpus, has_kenlm, lmplz

ROOT = Path(__file__).parent.parent
BEST_FLAGS = "--model mlp --hidden 16 --tokenizer chars --order 7"  # by cross-validation on the training data
LANGID_FLAGS = "--model bayes --tokenizer chars --min-count 4"  # likewise


def classes(bench: Bench) -> str:
    speed = bench.paired(
        "200 classes of the gutenberg text, against one run of `lmplz`",
        lambda: foreword("classes", corpus(bench), "-o", bench.fresh("classes.tsv"), "-n", 200),
        (lambda: lmplz(bench)) if has_kenlm() else None,
    )
    train, valid, test = (bench.text(f"ptb/{part}.txt") for part in ("train", "valid", "test"))
    ngram, by_class, mixed, listed = map(bench.fresh, ("5.fw", "class.fw", "mixed.fw", "classes.tsv"))
    foreword("train", train, "-o", ngram)
    foreword("train", train, "-o", by_class, "--model", "class")
    rows, number, alone = [], info(by_class)["classes"], perplexity(ngram, test)
    for method in ("exchange", "frequency", "wordnet"):
        foreword("classes", train, "-o", listed, "-n", number, "--method", method)
        foreword("train", train, "-o", by_class, "--model", "class", "--classes", listed)
        foreword("mix", ngram, by_class, "--valid", valid, "-o", mixed)
        score = perplexity(mixed, test)
        gain = f"{1 - score / alone:.1%}"
        rows.append([f"{number} by `{method}`", f"{perplexity(by_class, test):.1f}", f"**{score:.1f}**", gain])
    header = ["Classes", "Penn Treebank perplexity", "Mixed with the 5-gram", "Lower than the 5-gram by"]
    return table(PAIRED_HEADER, [speed]) + "\n" + table(header, rows)


def classifiers(bench: Bench) -> str:
    train, test, saved = bench.text("titles/train.tsv"), bench.text("titles/test.tsv"), bench.scratch / "titles.fw"

    def accuracy() -> str:
        return f"**{json.loads(foreword('classify', 'eval', saved, test, '--json').out)['accuracy']:.2%}**"

    rows = []
    for model in ("perceptron", "softmax", "mlp"):
        peer = sys.executable, ROOT / "benchmarks/sklearn_peer.py", model, train, bench.scratch / "peer.pickle"
        theirs = float(run(*peer, test).out)
        speed = bench.paired(
            f"`--model {model}`",
            lambda model=model: foreword("classify", "train", train, "-o", bench.fresh(saved.name), "--model", model),
            lambda peer=peer: run(*peer),
        )
        rows.append([*speed, accuracy(), f"{theirs:.2%}"])
    took = foreword("classify", "train", train, "-o", saved, *BEST_FLAGS.split())
    rows.append([f"`{BEST_FLAGS}`", f"{took.seconds:.2f} s, {took.peak_mb:,.0f} MB", "", "", accuracy(), ""])
    return table([*PAIRED_HEADER, "Accuracy", "The peer's"], rows)


def langid(bench: Bench) -> str:
    train = bench.text("langid/train.tsv")
    test = bench.text("langid/test.tsv")
    saved = bench.scratch / "langid.fw"
    sentences = [line.partition("\t")[2] for line in test.read_text(encoding="utf-8").split("\n") if line] * 10
    unlabelled = bench.fresh("langid.txt")
    unlabelled.write_text("".join(f"{sentence}\n" for sentence in sentences), encoding="utf-8")
    rows = []
    for flags in (LANGID_FLAGS, "--model softmax --tokenizer chars --order 4"):
        training = foreword("classify", "train", train, "-o", bench.fresh(saved.name), *flags.split())
        accuracy = json.loads(foreword("classify", "eval", saved, test, "--json").out)["accuracy"]
        predicting = foreword("classify", "predict", saved, unlabelled)
        rows.append(
            [
                f"`{flags}`",
                f"**{accuracy:.2%}**",
                f"{saved.stat().st_size / 1e6:.1f} MB",
                f"{training.seconds:.1f} s, {training.peak_mb:,.0f} MB",
                f"{len(sentences) / predicting.seconds:,.0f}",
            ]
        )
    return table(["Settings", "Accuracy", "File", "Training", "Sentences a second"], rows)


def _skip_gram(bench: Bench, name: str, *flags: object) -> tuple[Path, float]:
    took = foreword("vectors", "train", corpus(bench), "-o", path := bench.fresh(name), "--lowercase", *flags)
    return path, took.seconds


def vectors(bench: Bench) -> str:
    from gensim.models import Word2Vec

    theirs, lowered = bench.fresh("gensim.bin"), bench.fresh("lowered.txt")
    lowered.write_text(corpus(bench).read_text(encoding="utf-8").lower(), encoding="utf-8")
    began = time.perf_counter()
    skip_gram = Word2Vec(corpus_file=str(lowered), vector_size=128, sg=1, epochs=5, workers=os.cpu_count())
    seconds = time.perf_counter() - began
    skip_gram.wv.save_word2vec_format(str(theirs), binary=True)

    def row(name: str, model: Path, seconds: float) -> list[str]:
        tests = bench.text("vectors/wordsim353.tsv"), bench.text("vectors/questions-words.txt")
        out = foreword("vectors", "eval", model, *tests, "--max-vocab", 30_000, "--json").out
        pairs, analogies = map(json.loads, out.splitlines())
        halves = []
        for of_form in (False, True):
            parts = [of for title, of in analogies["sections"].items() if title.startswith("gram") == of_form]
            halves.append(
                sum((of["accuracy"] or 0) * of["covered"] for of in parts) / sum(of["covered"] for of in parts)
            )
        return [
            name,
            f"{seconds:.0f} s",
            f"{pairs['spearman']:.3f} ({pairs['coverage']:.0%})",
            f"**{analogies['accuracy']:.1%}** ({analogies['coverage']:.0%})",
            *(f"{half:.1%}" for half in halves),
        ]

    header = ["Vectors", "Training", "WordSim-353 rho (coverage)", "Analogies (coverage)", "of meaning", "of form"]
    rows = [row("gensim", theirs, seconds), row("Foreword", *_skip_gram(bench, "vectors.bin"))]
    rows.append(row("with `--subwords`", *_skip_gram(bench, "other.bin", "--subwords")))
    rows.append(row("in gensim's time", *_skip_gram(bench, "other.bin", "--minutes", seconds / 60)))
    return table(header, rows)
