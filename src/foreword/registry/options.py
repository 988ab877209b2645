"""The types of the public functions' options. Their defaults, bounds and meanings are in the `Settings` classes.

None always stands for the default.
"""

from collections.abc import Sequence
from typing import TypedDict

from foreword.runtime.files import FilePath


class InputOptions(TypedDict, total=False):
    encoding: str | None
    threads: int | None


class SourceOptions(InputOptions, total=False):
    field: str | None
    skip_bad: bool | None


class TextOptions(SourceOptions, total=False):
    keep_blank_lines: bool | None


class TokenizerOptions(TypedDict, total=False):
    tokenizer: FilePath | None
    split: str | None
    normalize: Sequence[str] | str | None
    alphabet: FilePath | Sequence[str] | None
    lowercase: bool | None


class VocabularyOptions(TokenizerOptions, total=False):
    vocab: FilePath | None
    max_vocab: int | None
    min_count: int | None


class TrainOptions(TextOptions, VocabularyOptions, total=False):
    order: int | None
    smoothing: str | None
    add_k: float | None
    prune: Sequence[int] | int | None
    memory: str | int | None
    temp: FilePath | None
    classes: FilePath | None
    minutes: float | None
    epochs: int | None
    context: str | None
    seed: int | None
    device: str | None
    init: FilePath | None
    checkpoint: FilePath | None
    resume: bool | None
    width: int | None
    layers: int | None
    window: int | None
    direct: bool | None
    softmax: str | None
    bptt: int | None
    batch: int | None
    dropout: float | None
    learning_rate: float | None
    optimizer: str | None
    precision: str | None
    rank: int | None


class SkipGramOptions(TextOptions, VocabularyOptions, total=False):
    width: int | None
    window: int | None
    subwords: bool | None
    minutes: float | None
    epochs: int | None
    seed: int | None
    temp: FilePath | None


class EvalOptions(TextOptions, total=False):
    context: str | None
    cache: int | None
    dynamic: bool | None


class FilterOptions(SourceOptions, total=False):
    unk_penalty: float | None
    temp: FilePath | None
    max_perplexity: float | None
    min_perplexity: float | None
    keep: float | None
    buckets: bool | None
    label: str | None
    min_probability: float | None
    max_difference: float | None
    lines: bool | None
    rejects: FilePath | None
    report: FilePath | None
    annotate: bool | None
    ccnet: bool | None
    tokenizer: FilePath | None


class OverlapOptions(SourceOptions, total=False):
    length: int | None
    test_field: str | None


class DedupOptions(SourceOptions, total=False):
    length: int | None
    temp: FilePath | None
    memory: str | int | None
    passages: bool | None


class SamplingOptions(TypedDict, total=False):
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None


class PruneOptions(InputOptions, total=False):
    threshold: float | None
    size: str | int | None
    vocab: FilePath | None
    method: str | None


class ClusteringOptions(SourceOptions, VocabularyOptions, total=False):
    n: int | None
    method: str | None
    wordnet: FilePath | None


class CountOptions(TextOptions, VocabularyOptions, total=False):
    order: int | None


class PerplexityOptions(SourceOptions, total=False):
    unk_penalty: float | None


class PairOptions(InputOptions, total=False):
    unk_penalty: float | None


class CorrectingOptions(TypedDict, total=False):
    typo_cost: float | None
    real_word_cost: float | None
    capital_cost: float | None
    comma_cost: float | None
    stop_cost: float | None
    accent_cost: float | None
    also_weight: float | None


class RescoringOptions(InputOptions, total=False):
    weight: float | None
    weights: Sequence[float] | None
    penalty: float | None
    unk_penalty: float | None
    compare: str | None
