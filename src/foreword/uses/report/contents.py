"""What a model holds, read once from its `info`, whose keys are those of `foreword info --json`."""

from typing import Any, NamedTuple, Self


class Network(NamedTuple):
    place: tuple[int, ...]  # among a mixture's parts and theirs, from 1; empty for the model itself
    kind: str
    learning_curve: list[dict[str, float]]


class Contents(NamedTuple):
    """The totals of a model and all its parts. A kind that has no n-grams or no weights counts 0."""

    kind: str
    ngrams: int
    weights: int
    networks: list[Network]  # those that have a learning curve

    @classmethod
    def of(cls, info: dict[str, Any], place: tuple[int, ...] = ()) -> Self:
        parts = [cls.of(part, (*place, number)) for number, part in enumerate(info.get("parts", ()), start=1)]
        networks = [Network(place, info["kind"], curve)] if (curve := info.get("learning_curve")) else []
        return cls(
            kind=info["kind"],
            ngrams=sum(info.get("ngram_counts", ())) + sum(part.ngrams for part in parts),
            weights=info.get("parameters", 0) + sum(part.weights for part in parts),
            networks=networks + [network for part in parts for network in part.networks],
        )
