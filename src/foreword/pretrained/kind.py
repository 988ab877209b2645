"""The row of `KINDS` for pretrained models. A .fw file holds such a model by its name, without its weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foreword.model.kind import Kind, Unpacker

if TYPE_CHECKING:
    from foreword.model.backend import Backend
    from foreword.store import Bundle


class PretrainedKind(Kind):
    trainable = False

    def unpack(self, bundle: Bundle, unpacker: Unpacker) -> Backend:
        from foreword.pretrained.backend import PretrainedModel

        return PretrainedModel.unpack(bundle, unpacker.device)
