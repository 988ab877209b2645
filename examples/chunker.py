"""Word vectors and classes as features of a CRF chunker, after Turian, Ratinov and Bengio (2010).

    python examples/chunker.py TRAIN TEST [--vectors MODEL] [--classes FILE...] [--sentences N]

TRAIN and TEST are in the CoNLL-2000 format: a word, its part of speech and its chunk tag on each line, and an
empty line after each sentence. It needs `pip install python-crfsuite`, and prints the F1 of whole chunks.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pycrfsuite

import foreword

Sentence = list[list[str]]
Features = dict[str, float]
COMPONENTS = 24  # of each vector; a CRF's time grows with its dense features
SCALE = 0.1  # their standard deviation, as Turian et al. advise
TRAINING = {"c2": 0.3, "max_iterations": 80, "feature.possible_transitions": True}


def read_sentences(path: Path) -> list[Sentence]:
    blocks = path.read_text(encoding="utf-8").split("\n\n")
    return [[line.split() for line in block.strip().splitlines()] for block in blocks if block.strip()]


def principal_components(model: Path) -> dict[str, list[float]]:
    vectors = foreword.vectors.load(model)
    matrix = np.asarray(vectors)
    units = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9)
    common = units[:10_000] - units[:10_000].mean(axis=0)
    reduced = units @ np.linalg.svd(common, full_matrices=False).Vh[:COMPONENTS].T
    return dict(zip(vectors.vocabulary, (SCALE * reduced / reduced[:10_000].std()).tolist(), strict=True))


def read_classes(path: Path) -> dict[str, str]:
    return dict(line.split("\t") for line in path.read_text(encoding="utf-8").split("\n") if line)


@dataclass
class Featurizer:
    vectors: dict[str, list[float]]
    clusterings: list[dict[str, str]]

    def features(self, sentence: Sentence) -> list[Features]:
        words, tags = [row[0].lower() for row in sentence], [row[1] for row in sentence]
        rows: list[Features] = [{"bias": 1} for _ in sentence]
        # The features of Sha and Pereira (2003): words and parts of speech in a window of five.
        add_ngrams(rows, "word", words, [(-2, 1), (-1, 1), (0, 1), (1, 1), (2, 1), (-1, 2), (0, 2)])
        add_ngrams(rows, "tag", tags, [(start, size) for size in (1, 2, 3) for start in range(-2, 4 - size)])
        for number, classes in enumerate(self.clusterings):
            spans = [(-2, 1), (-1, 1), (0, 1), (1, 1), (2, 1)]
            add_ngrams(rows, f"class{number}", [classes.get(word, "?") for word in words], spans)
        for at, row in enumerate(rows):
            for offset in (-1, 0, 1):
                vector = self.vectors.get(words[at + offset], []) if 0 <= at + offset < len(words) else []
                row.update((f"vector[{offset}]{column}", value) for column, value in enumerate(vector))
        return rows


def add_ngrams(rows: list[Features], name: str, items: list[str], spans: list[tuple[int, int]]) -> None:
    """A span is an n-gram's start, relative to the word, and its size."""
    padded = ["<s>"] * 2 + items + ["</s>"] * 2
    for at, row in enumerate(rows, 2):
        row.update((f"{name}[{start}]={' '.join(padded[at + start : at + start + size])}", 1) for start, size in spans)


def chunks(tags: list[str]) -> set[tuple[str, int, int]]:
    """Each chunk's kind, first word and last. As in conlleval, an I- tag may open a chunk."""
    found: list[tuple[str, int, int]] = []
    for at, tag in enumerate(tags):
        if tag.startswith("I-") and at and tags[at - 1][2:] == tag[2:]:
            found[-1] = (*found[-1][:2], at)
        elif tag != "O":
            found.append((tag[2:], at, at))
    return set(found)


def f1_score(train: list[Sentence], test: list[Sentence], featurizer: Featurizer) -> float:
    trainer, tagger = pycrfsuite.Trainer("lbfgs", TRAINING, verbose=False), pycrfsuite.Tagger()
    for sentence in train:
        trainer.append(featurizer.features(sentence), [row[2] for row in sentence])
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/crf")
        tagger.open(f"{folder}/crf")
    hits = total = 0
    for sentence in test:
        right, predicted = chunks([row[2] for row in sentence]), chunks(tagger.tag(featurizer.features(sentence)))
        hits, total = hits + len(right & predicted), total + len(right) + len(predicted)
    return 2 * hits / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--vectors", type=Path, help="a neural model, trained with --lowercase")
    parser.add_argument("--classes", type=Path, nargs="+", default=[], help="from `foreword classes --lowercase`")
    parser.add_argument("--sentences", type=int, help="train on only the first so many")
    arguments = parser.parse_args()
    vectors = principal_components(arguments.vectors) if arguments.vectors else {}
    featurizer = Featurizer(vectors, [read_classes(path) for path in arguments.classes])
    train = read_sentences(arguments.train)[: arguments.sentences]
    print(json.dumps({"sentences": len(train), "f1": f1_score(train, read_sentences(arguments.test), featurizer)}))


if __name__ == "__main__":
    main()
