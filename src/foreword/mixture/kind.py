"""The row of `KINDS` for mixtures, which `mix` and `--model auto` make."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from foreword.model.kind import Kind, Unpacker

if TYPE_CHECKING:
    from foreword.model.backend import Backend
    from foreword.model.vectors import WordVectors
    from foreword.store import Bundle


def _parts(bundle: Bundle) -> Iterator[Bundle]:
    return (bundle.part(f"part{index}") for index in range(len(bundle.metadata["weights"])))


class MixtureKind(Kind):
    trainable = False

    def unpack(self, bundle: Bundle, unpacker: Unpacker) -> Backend:
        from foreword.mixture.backend import Mixture

        parts = [unpacker.model(part) for part in _parts(bundle)]
        if not bundle.metadata.keys() & {"gate", "sentence_gate"}:
            return Mixture(parts, bundle.metadata["weights"])
        from foreword.mixture.gated.backend import GatedMixture, SentenceGatedMixture

        return (GatedMixture if "gate" in bundle.metadata else SentenceGatedMixture).unpack(parts, bundle)

    def stored_vectors(self, bundle: Bundle, unpacker: Unpacker) -> WordVectors | None:
        """Those of the first part that has any."""
        return next(filter(None, map(unpacker.vectors, _parts(bundle))), None)
