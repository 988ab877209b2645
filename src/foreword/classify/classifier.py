"""A text classifier: its features, its weights and its labels."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from foreword import store
from foreword.classify.features import Features, TokenNgrams
from foreword.classify.labelled import Data, read_labelled
from foreword.classify.layers import Layers, softmax
from foreword.classify.metrics import classification_report
from foreword.classify.options import DataOptions
from foreword.classify.settings import DataSettings
from foreword.errors import ForewordError, warn
from foreword.model.prediction.sampler import check_k
from foreword.records.tables.reader import folded
from foreword.runtime import files, threads
from foreword.runtime.arrays import Array, Doubles, Floats
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.store import Bundle
from foreword.text.tokens import check_collection

KIND = "classifier"
MAX_LABELS = 10_000
_BATCH_SIZE = 1 << 13
_OWN_ATTRIBUTES = ("labels", "_features", "_layers", "_settings", "_graded")  # old pickles have the last


class Classifier:
    """From `foreword.classify.train` or `foreword.classify.load`."""

    def __init__(self, labels: list[str], features: Features, layers: Layers, settings: dict[str, Any]) -> None:
        self.labels = labels
        self._features = features
        self._layers = layers
        self._settings = settings

    @property
    def _has_probabilities(self) -> bool:
        return bool(self._settings["model"] != "perceptron")

    def _logits(self, texts: Iterable[str]) -> Iterator[Floats]:
        """The [text, label] logits, a batch of texts at a time."""
        check_collection(texts, "a list of texts")
        rest = iter(texts)
        while batch := list(islice(rest, _BATCH_SIZE)):
            if non_strings := [text for text in batch if not isinstance(text, str)]:
                raise ForewordError(f"a text must be a string, and got {non_strings[0]!r:.60}")
            if not all(map(str.strip, batch)):
                warn("a text is empty, so there is nothing to tell its label by")
            yield self._layers.logits(self._features.transform(batch))

    def _argmax_labels(self, logits: Floats) -> list[str]:
        return [self.labels[best] for best in logits.argmax(axis=1).tolist()]

    def predict_with_probability(self, texts: Iterable[str]) -> Iterator[tuple[str, float | None]]:
        """For each text its label, and that label's probability if the model gives one. This is not public."""
        for logits in self._logits(texts):
            probabilities = softmax(logits).max(axis=1).tolist() if self._has_probabilities else [None] * len(logits)
            yield from zip(self._argmax_labels(logits), probabilities, strict=True)

    def predict(self, texts: Iterable[str]) -> list[str]:
        return [label for logits in self._logits(texts) for label in self._argmax_labels(logits)]

    def predict_proba(self, texts: Iterable[str]) -> Doubles:
        """A row for each text, and a column for each of `labels`."""
        if not self._has_probabilities:
            raise ForewordError("a perceptron gives no probabilities; train with --model softmax, mlp or bayes")
        return np.concatenate([np.zeros((0, len(self.labels))), *map(softmax, self._logits(texts))])

    def explain(self, text: str, *, k: int = 5) -> list[tuple[str, float]]:
        """The `k` features that most favour the predicted label, each with what it adds to the margin over the next."""
        check_k(k)
        matrix = self._features.transform([text])
        names = [self._features.feature_name(column) for column in matrix.indices.tolist()]
        positions = {name: index for index, name in enumerate(dict.fromkeys(names))}
        by_column = self._layers.project(matrix._replace(indptr=np.arange(len(names) + 1)))  # a row for each feature
        by_name = np.zeros((len(positions) + 1, by_column.shape[1]), np.float32)  # the last row ablates nothing
        np.add.at(by_name, [positions[name] for name in names], by_column)
        ablated = self._layers.from_projection(by_name.sum(axis=0) - by_name)
        best, second = np.argsort(-ablated[-1], kind="stable")[:2]
        margins = ablated[:, best] - ablated[:, second]
        ranked = sorted(zip(positions, (margins[-1] - margins[:-1]).tolist(), strict=True), key=lambda pair: -pair[1])
        return [pair for pair in ranked[:k] if pair[1] > 0]

    @takes_options(DataSettings)
    def evaluate(self, data: Data, **options: Unpack[DataOptions]) -> dict[str, Any]:
        """What `foreword classify eval --json` prints."""
        settings = DataSettings.pick(options)
        name, true_labels, texts, _ = read_labelled(data, settings)
        known = set(self.labels)
        spellings = {folded(label): label for label in self.labels}
        true_labels = [label if label in known else spellings.get(folded(label), label) for label in true_labels]
        if unseen := sorted(set(true_labels) - known):
            cause = f"{name} has labels that the classifier lacks, such as {unseen[0]!r:.40}"
            if set(true_labels).isdisjoint(self.labels) or len(unseen) > MAX_LABELS:
                raise ForewordError(f"{cause}; its own are {str(self.labels)[1:-1]:.200}")
            warn(f"{cause}; their rows count as mistakes")
        with threads.limit_with_blas(settings.threads):
            return classification_report([*self.labels, *unseen], true_labels, self.predict(texts))

    def info(self) -> dict[str, Any]:
        """What `foreword info --json` prints."""
        ngrams = self._features.groups[0]
        assert isinstance(ngrams, TokenNgrams)
        return {
            "kind": KIND,
            "labels": self.labels,
            "vocabulary_size": len(ngrams.lexicon.vocabulary),
            **ngrams.lexicon.rules.info(),
            "order": ngrams.index.order,
            "features": {group.name: group.n_features for group in self._features.groups},
            **self._settings,
        }

    def save(self, path: FilePath) -> None:
        check_output(path)
        store.write(path, self._pack())

    def _pack(self) -> Bundle:
        header = Bundle({"kind": KIND, "labels": self.labels, "settings": self._settings})
        return header | self._features.pack().under("features") | self._layers.pack().under("layers")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a .fw file would, and any attributes that the user has set."""
        users_attributes = {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES}
        return unpickle, self._pack().for_pickle(), users_attributes or None

    def __repr__(self) -> str:
        return f"<foreword {self._settings['model']} classifier of {len(self.labels):,} labels>"


def check_output(path: FilePath) -> None:
    files.check_writable(path)
    if Path(path).suffix.lower() != ".fw" and not files.is_stream(path):
        raise ForewordError(f"a classifier is saved as a .fw file; end the name {os.fspath(path)!r} in .fw")
    files.refuse_all_but_model(path)


def is_classifier(path: FilePath) -> bool:
    return store.is_fw_file(path) and store.read_metadata(path).get("kind") == KIND


def load(path: FilePath) -> Classifier:
    """Open a classifier's .fw file, and compare it with its checksums."""
    files.check_readable(path)
    if not is_classifier(path):
        raise ForewordError(f"{files.display_name(path)} is not a classifier; `foreword classify train` makes one")
    with store.reporting_damage(path):
        return _unpack(store.read(path))


def unpickle(metadata: dict[str, Any], arrays: dict[str, Array], checksum: str) -> Classifier:
    """Users' pickles name this function, so it keeps its name, its module and its arguments."""
    return _unpack(Bundle.from_pickle(metadata, arrays, checksum))


def _unpack(bundle: Bundle) -> Classifier:
    labels = bundle.metadata["labels"]
    features = Features.unpack(bundle.part("features"))
    layers = Layers.unpack(bundle.part("layers"), features.n_features, len(labels))
    return Classifier(labels, features, layers, bundle.metadata["settings"])
