"""A pretrained model behind the `Backend` protocol."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.model.stepper import Stepper
from foreword.model.storage.stored_base import find_base
from foreword.model.storage.stored_lexicon import unpack_lexicon
from foreword.model.stream_scorer import StreamScorer
from foreword.model.training.info import training_info
from foreword.neural.device_names import checked_device, if_present
from foreword.pretrained.tokens import BoundaryIds, TokenMap, read_tokenizer
from foreword.runtime.arrays import Floats, Ids, Mask
from foreword.runtime.files import FilePath
from foreword.runtime.pretrained import Pretrained
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.rules import TextRules

if TYPE_CHECKING:
    from foreword.pretrained.network import CausalLM

_EXTRA = "pretrained"
_NO_CHANGES = Bundle({})


class PretrainedModel(Backend):
    """The modules that import PyTorch are imported only once `Pretrained` has found the extra."""

    kind = "pretrained"
    open_vocabulary = True
    corrects_spaces = True

    def __init__(
        self,
        source: Pretrained,
        lexicon: Lexicon,
        ends: BoundaryIds,
        device: str | None,
        changes: Bundle = _NO_CHANGES,
        training: dict[str, Any] | None = None,
    ) -> None:
        """A fine-tuned model has `changes` to the weights, and in `training` its hyperparameters and learning curve."""
        super().__init__(lexicon)
        self.device = checked_device(device)
        self.source = source
        self.changes = changes
        self.training = training
        self.tokens = TokenMap(lexicon, ends, self._network.output.size, source.name)
        self.reads_paragraphs = self._reads_paragraphs()

    @classmethod
    def open(cls, name: FilePath, device: str | None) -> Self:
        """The model that is named as `hf:NAME`, or lies in a folder."""
        source = Pretrained(name, extra=_EXTRA)
        from foreword.pretrained.network import auto_class_of

        auto_class_of(source)  # any refusal comes before the download
        return cls(source, *read_tokenizer(source), device)

    @classmethod
    def unpack(cls, bundle: Bundle, device: str | None, folder: Path | None = None) -> Self:
        """`folder` is that of the file which held the bundle."""
        stored = bundle.metadata
        source = find_base(stored["name"], stored["revision"], stored["weights_xxh3"], near=folder, extra=_EXTRA)
        ends = BoundaryIds(*map(int, stored["ends"]))
        changes = bundle.part("changes") if "changes" in stored else _NO_CHANGES
        return cls(source, unpack_lexicon(bundle), ends, device, changes, stored.get("training"))

    def pack(self) -> Bundle:
        stored = {"weights_xxh3": self.source.weights_hash, "ends": list(self.tokens.ends)}
        bundle = super().pack() | Bundle(self._origin | stored)
        return bundle | Bundle({"training": self.training}) | self.changes.under("changes") if self.training else bundle

    def with_changes(self, lexicon: Lexicon, changes: Bundle, training: dict[str, Any], device: str | None) -> Self:
        """The same base and tokens with other changes. It loads no network until it is used, so saving it is quick."""
        clone = object.__new__(type(self))
        Backend.__init__(clone, lexicon)
        vars(clone).update(source=self.source, tokens=self.tokens, changes=changes, training=training, device=device)
        clone.reads_paragraphs = clone._reads_paragraphs()
        return clone

    def with_rules(self, rules: TextRules) -> Self:
        return self._replaced(lexicon=Lexicon(rules, self.vocabulary))

    def take_network(self, device: str) -> "CausalLM":
        """The network, for training to change. This model loads another if it is used again."""
        network = vars(self).pop("_exact_network", None)
        if network and str(network.device) == device:
            return network
        del network
        return self._load_network(device)

    @property
    def weights_hash(self) -> str:
        """A hash of the base's weights, and of the changes to them."""
        return self.source.weights_hash + self.changes.for_pickle()[2]

    def __reduce__(self) -> tuple[Any, ...]:
        return PretrainedModel.unpickle, (self.pack(), self.device, self.precision)

    @classmethod
    def unpickle(cls, bundle: Bundle, device: str | None, precision: str | None = None) -> Self:
        return cls.unpack(bundle, if_present(device)).with_precision(precision)

    def with_precision(self, precision: str | None) -> Self:
        if precision in (None, self.precision):
            return self
        return self._with_own_stepper(precision=precision, _exact_network=self._exact_network)

    def info(self) -> dict[str, Any]:
        return super().info() | {
            **self._origin,
            "architecture": self.source.config.model_type,
            "parameters": self._exact_network.parameters,
            "window": self._exact_network.window,
            **{f"{name}_token": token for name, token in self._end_tokens.items()},
            **(training_info(self.training) if self.training else {}),
        }

    def signature_parts(self) -> dict[str, str]:
        ends = {name: token.strip("<|>") for name, token in self._end_tokens.items()}  # a bar divides the parts
        precision = {"precision": "fast"} if self.precision == "fast" else {}
        return ends | {"window": str(self._network.window)} | precision

    def score_ids(self, ids: Ids) -> Floats:
        from foreword.pretrained.scoring import score_sentences

        return score_sentences(self._network, self.tokens, ids)[0]

    def score_with_subset(self, ids: Ids, subset: Mask) -> tuple[Floats, Floats]:
        from foreword.pretrained.scoring import score_sentences

        of_ids, of_subset = score_sentences(self._network, self.tokens, ids, subset)
        return of_ids, of_subset

    def hidden_states(self, ids: Ids) -> Floats:
        from foreword.pretrained.scoring import hidden_states

        return hidden_states(self._network, self.tokens, ids)

    def make_stepper(self) -> Stepper:
        from foreword.pretrained.stepper import PretrainedStepper

        return PretrainedStepper(self._network, self.tokens)

    def make_document_stepper(self) -> Stepper:
        from foreword.pretrained.stepper import PretrainedDocumentStepper

        return PretrainedDocumentStepper(self._network, self.tokens)

    def default_contexts(self) -> set[str]:
        return {self.training["plan"]["context"] if self.training else "sentence"}

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        if (settings.context or self.context) != "document":
            return super().stream_scorer(settings)
        from foreword.pretrained.documents import DocumentScorer

        documents = DocumentScorer(self._network, self.tokens, self.lexicon, settings.keep_blank_lines)
        scorer = self._with_unigram_cache(documents, settings)
        return scorer._replace(previewers=(documents.preview,))

    def _reads_paragraphs(self) -> bool:
        """Fine-tuning undoes that, unless it read running text with the lines as they were written."""
        return not self.training or (self.context == "document" and self.lexicon.rules.keeps_lines)

    @property
    def _network(self) -> "CausalLM":
        return self._exact_network.fast if self.precision == "fast" else self._exact_network

    @cached_property
    def _exact_network(self) -> "CausalLM":
        return self._load_network(self.device)

    def _load_network(self, device: str | None) -> "CausalLM":
        from foreword.pretrained.network import CausalLM

        return CausalLM(self.source, self.changes, device)

    @property
    def _origin(self) -> dict[str, Any]:
        return {"name": self.source.canonical_name, "revision": self.source.revision}

    @cached_property
    def _end_tokens(self) -> dict[str, str]:
        spell = self.lexicon.rules.tokenizer.token_of
        return {name: spell(number) for name, number in self.tokens.ends._asdict().items()}
