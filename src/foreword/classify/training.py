"""Train a classifier on labelled text."""

from collections import Counter
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from foreword.classes.files import read_labels
from foreword.classify.classifier import MAX_LABELS, Classifier
from foreword.classify.features import ClassNgrams, FeatureGroup, Features, MeanVector, TokenNgrams
from foreword.classify.labelled import Data, LabelledTexts, read_labelled
from foreword.classify.learners.fit import fit, with_defaults
from foreword.classify.options import ClassifierOptions
from foreword.classify.settings import DataSettings, FeatureSettings, LearningSettings
from foreword.classify.sparse import SparseMatrix, hstack
from foreword.errors import ForewordError
from foreword.model.vectors import WordVectors
from foreword.records.tables.reader import folded
from foreword.registry.opening import open_named_models
from foreword.runtime import threads
from foreword.runtime.options import takes_options, warn_unused_options
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon
from foreword.text.rules import TextRules
from foreword.text.tokenizers import CharacterTokenizer, WordTokenizer
from foreword.text.training.choice import choose_rules
from foreword.text.vocabulary import Vocabulary
from foreword.vectors.sources import VectorSource, load

_MIN_ROWS_FOR_LABEL_CHECKS = 20  # from here on, a label with one row is more likely a mistake than a class
_LONGEST_COLUMN_NAME = 60  # characters


@takes_options(DataSettings, FeatureSettings, LearningSettings)
def train(data: Data, *, vectors: VectorSource | None = None, **options: Unpack[ClassifierOptions]) -> Classifier:
    """Train on a file, a folder, or pairs of a label and a text. `vectors` adds each text's mean word vector."""
    data_settings = DataSettings.pick(options)
    feature_settings = FeatureSettings.pick(open_named_models(options))
    learning = LearningSettings.pick(options)
    used = data_settings.names() + feature_settings.names() + learning.relevant_options()
    warn_unused_options(options, used, f"--model {learning.model}")
    if vectors is not None and learning.model == "bayes":
        raise ForewordError("--model bayes counts features, and --vectors gives no counts; use --model softmax or mlp")

    labelled = read_labelled(data, data_settings)
    labels = _checked_labels(labelled)
    label_ids = {label: index for index, label in enumerate(labels)}
    with threads.limit_with_blas(data_settings.threads):
        features, matrix = fit_features(labelled.texts, feature_settings, vectors)
        learning = with_defaults(learning, matrix.n_rows)
        layers = fit(matrix, np.array([label_ids[label] for label in labelled.labels], np.int64), learning)
    return Classifier(labels, features, layers, {name: getattr(learning, name) for name in learning.relevant_options()})


def _checked_labels(labelled: LabelledTexts) -> list[str]:
    """The distinct labels, sorted. Raises for swapped columns, a header read as a row, or a mistyped label."""
    name = labelled.name
    first = labelled.labels[0]
    counts = Counter(labelled.labels)
    many = len(labelled.labels) >= _MIN_ROWS_FOR_LABEL_CHECKS
    if len(counts) == 1:
        raise ForewordError(f"{name} has only the label {first!r:.60}; a classifier needs examples of two or more")
    swapped = len(counts) > len(set(labelled.texts)) or (many and len(counts) > 0.8 * len(labelled.labels))
    if (swapped and labelled.is_tabular) or len(counts) > MAX_LABELS:
        raise ForewordError(
            f"{name} has {len(counts):,} labels, such as {first!r:.60}, in {len(labelled.labels):,} rows; the label "
            f"comes before the text, or --label-column names its column, and the limit is {MAX_LABELS:,} labels"
        )
    distinct_texts = Counter(label for label, _ in set(zip(labelled.labels, labelled.texts, strict=True)))
    is_singleton = counts[first] == 1 and (many or sorted(counts.values())[1] > 1)
    repeated = distinct_texts[first] == 1 and sorted(distinct_texts.values())[1] > 1  # joined files repeat their header
    if labelled.is_tabular and (is_singleton or repeated) and len(labelled.texts[0]) <= _LONGEST_COLUMN_NAME:
        raise ForewordError(
            f"only the first row of {name}{'' if counts[first] == 1 else ', with its copies,'} has the label "
            f"{first!r:.60}; if that row is a header, name its columns with --label-column and --text-column, and "
            "if it is an example, move it down"
        )
    spellings: dict[str, str] = {}
    for label in counts:
        if (other := spellings.setdefault(folded(label), label)) != label:
            raise ForewordError(
                f"{name} has both {other!r:.60} and {label!r:.60}, which differ only in letter case, spacing or "
                "encoding; write them alike if they are one label, and else rename one"
            )
    return sorted(counts)


def fit_features(
    texts: Sequence[str], settings: FeatureSettings, vectors: VectorSource | None
) -> tuple[Features, SparseMatrix]:
    rules, _ = choose_rules(settings, Corpus.from_lines(texts))
    order = settings.order or (5 if isinstance(rules.tokenizer, CharacterTokenizer) else 2)
    word_rules = rules if rules.tokenizer.pretokenized else TextRules(WordTokenizer(), rules.normalize)
    parts: list[tuple[FeatureGroup, SparseMatrix]] = [
        TokenNgrams.fit_transform(texts, rules, order, settings.min_count)
    ]
    if settings.classes is not None:
        parts.append(ClassNgrams.fit_transform(texts, word_rules, read_labels(settings.classes, word_rules)))
        _check_coverage(parts[-1][1], settings.classes)
    if vectors is not None:
        mean = MeanVector(_vectors(vectors, word_rules))
        parts.append((mean, mean.transform(texts)))
        _check_coverage(parts[-1][1], vectors)
    return Features([group for group, _ in parts]), hstack([matrix for _, matrix in parts])


def _vectors(source: VectorSource, word_rules: TextRules) -> WordVectors:
    """The vectors of `source`. They keep their own text rules, unless those are plain; then they take `word_rules`."""
    vectors = load(source)
    if not vectors.lexicon.rules.is_plain:
        return vectors
    first_rows: dict[str, int] = {}
    for row, word in enumerate(vectors.vocabulary):
        first_rows.setdefault(word_rules.normalize_tokens(word), row)
    lexicon = Lexicon(word_rules, Vocabulary.of(first_rows))
    return WordVectors(lexicon, vectors.matrix[list(first_rows.values())], infers_rules=True)


def _check_coverage(matrix: SparseMatrix, source: object) -> None:
    if not matrix.data.any():
        raise ForewordError(f"no word of the texts is in {source}; check that it is the right file, and --lowercase")
