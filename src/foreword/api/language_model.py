"""`LanguageModel`: the one class that users hold, whatever the kind of model."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import xxhash

from foreword.api import worker_pickles
from foreword.errors import ForewordError
from foreword.model import evaluation, stepper
from foreword.model.backend import Backend
from foreword.model.documents import DocumentModel, is_trained_on_documents
from foreword.model.evaluation import Evaluation
from foreword.model.kind import Unpacker
from foreword.model.phrases import Match
from foreword.model.prediction import sampler
from foreword.model.prediction.predictions import PieceText, predictions
from foreword.model.scores import quick_scorer, score_documents, score_sentences, score_words
from foreword.model.settings import EvalSettings, PenaltySettings, SamplingSettings
from foreword.model.token_rows import TokenScore
from foreword.model.vectors import NoVectors, WordVectors
from foreword.model.word_probability import probability_after, probability_in_state
from foreword.registry.formats import names_folder, output_format
from foreword.registry.kinds import KINDS
from foreword.registry.options import EvalOptions, PairOptions, PerplexityOptions, SamplingOptions
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Doubles, Floats, Ints
from foreword.runtime.files import FilePath, refuse_all_but_model
from foreword.runtime.options import takes_options
from foreword.store import Bundle
from foreword.text.corpus import Corpus, Text
from foreword.text.lexicon import Sentence
from foreword.text.settings import InputSettings, SourceSettings
from foreword.text.tokens import check_collection
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, UNK
from foreword.uses.documents import Documents, scored_batches
from foreword.uses.hidden_states import hidden_states_of

if TYPE_CHECKING:
    from foreword.uses.complete.completer import Completer, Suggestion
    from foreword.uses.pairs import PairEvaluation, Pairs
    from foreword.uses.second_pass.text_form import TextForm


@dataclass(unsafe_hash=True, slots=True, weakref_slot=True)  # a frozen one takes as long to make as an n-gram's step
class State:
    """A language-model state, from `start` or `advance`. It never changes, so a search may branch from it."""

    _owner: int
    _inner: stepper.State

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self._owner, self._inner)


class LanguageModel:
    """A model from `foreword.train` or `foreword.load`. Its `backend` does the work, and is not public."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        worker_pickles.register_reducer(LanguageModel, _reduce_for_worker)

    @property
    def vocabulary(self) -> Vocabulary:
        """The words in the order of their ids: `<unk>`, `<s>`, `</s>`, and then the rest."""
        return self.backend.vocabulary

    @cached_property
    def vectors(self) -> WordVectors:
        """The word vectors of a neural model, or of a mixture's first neural part."""
        if (vectors := self.backend.word_vectors()) is None:
            raise NoVectors.of(self.backend.kind)
        return vectors

    @takes_options(EvalSettings)
    def evaluate(
        self, text: Text, *, shannon: bool = False, scheduler: Any = None, **options: Unpack[EvalOptions]
    ) -> Evaluation:
        """Perplexity on a path, paths, token lists or a `Corpus`."""
        settings = EvalSettings.pick(options)
        corpus = Corpus.of(text, settings)
        game: evaluation.Game | None = None
        if shannon:
            from foreword.uses.complete.shannon import play

            game = play
        return evaluation.evaluate(self.backend, corpus, settings, shannon=game, scheduler=scheduler)

    @takes_options(SourceSettings, PenaltySettings)
    def perplexities(self, documents: Documents, **options: Unpack[PerplexityOptions]) -> Doubles:
        """Each document's perplexity, as `filter` gives it. They are strings, or the lines of a `Path` or `Corpus`."""
        settings = SourceSettings.pick(options)
        model = self._with_unk_penalty(options.get("unk_penalty")).without_cache()

        def score(texts: Sequence[str]) -> Doubles:
            return score_documents(model, texts).without_empty().perplexities

        with threads.limit(settings.threads):
            return np.concatenate([np.zeros(0), *(values for _, values in scored_batches(score, documents, settings))])

    @takes_options(InputSettings, PenaltySettings)
    def evaluate_pairs(self, pairs: "Pairs", **options: Unpack[PairOptions]) -> "PairEvaluation":
        """How often the good sentence is the likelier: in files, (good, bad) tuples, or records with those keys."""
        from foreword.uses.pairs import evaluate_minimal_pairs, pairs_of

        settings = InputSettings.pick(options)
        model = self._with_unk_penalty(options.get("unk_penalty"))
        with threads.limit(settings.threads):
            return evaluate_minimal_pairs(model, pairs_of(pairs, settings.encoding))

    def score(self, sentence: Sentence, *, unk_penalty: float | None = None) -> float:
        """log10 P of a sentence, given `<s>` and with `</s>`.

        If the model was trained with `<unk>`, an unknown word also pays for its spelling. `unk_penalty` is taken off
        in the place of that.
        """
        if type(sentence) is str and unk_penalty is None:
            total = self._fast_score(sentence)
            if total == total:  # NaN: fall back to the batch path
                return total
        return float(self.score_many([sentence], unk_penalty=unk_penalty)[0])

    def score_many(self, sentences: Iterable[Sentence], *, unk_penalty: float | None = None) -> Doubles:
        """`score` for each sentence, at the speed of a batch and without the GIL."""
        if isinstance(sentences, str):
            raise ForewordError("score_many takes a list of sentences; for one sentence, call score")
        check_collection(sentences, "a list of sentences")
        return score_sentences(self._with_unk_penalty(unk_penalty), sentences)

    def score_tokens(
        self,
        sentence: Sentence,
        *,
        entropy: bool = False,
        pieces: bool = False,
        space_correction: bool | None = None,
        unk_penalty: float | None = None,
    ) -> list[TokenScore]:
        """The terms that add up to `score(sentence)`: one for each word, or each of its `pieces`, and for `</s>`.

        `space_correction` charges a word for the space after it, not that before. Pretrained models do so by default.
        """
        model = self._with_unk_penalty(unk_penalty)
        rows = score_words(model, [sentence], entropy=entropy, pieces=pieces, space_correction=space_correction)
        return rows[0]

    def hidden_states(self, sentence: Sentence, *, pieces: bool = False) -> Floats:
        """For each row of `score_tokens`, the network's last layer once it has read that token: [row, width].

        A word of several subwords or characters has the vector of its last, unless `pieces` keeps them apart.
        """
        return hidden_states_of(self.backend, sentence, pieces=pieces)

    def start(self, context: Sentence = "", *, document: bool = False) -> State:
        """The state after `context`, which starts a sentence.

        With `document`, it starts a text, and may hold many sentences. The state then carries on across `</s>`, with a
        network's memory and any cache and gate, as `evaluate(context="document")` does.
        """
        if document:
            return State(self._document_hash, self._document_model.read_context(context)[0])
        return State(self._model_hash, self.backend.read_context(context)[0])

    def advance(self, state: State, token: str | int) -> tuple[float, State]:
        """The log10 probability of one more token, and the state after it. After `</s>` a new sentence starts."""
        step_word, ids, steps, model_hash = self._advance_inputs
        if type(state) is not State or state._owner != model_hash:
            step_word, steps, model_hash = None, self._owner_of(state).stepper, state._owner
        inner = state._inner
        if step_word and type(token) is str:
            try:
                log10_prob, after = step_word(inner, token)
                if log10_prob == log10_prob:  # NaN: fall back to the general path
                    return log10_prob, State(model_hash, after)
            except UnicodeError:  # likewise for a lone surrogate
                pass
        word = ids.get(token) if type(token) is str else None
        if word is None:
            if isinstance(token, PieceText):
                log10_prob, after = token.advance(steps, inner)
                return log10_prob, State(model_hash, after)
            word = self.backend.lexicon.id_of(token)
        log10_prob, after = steps.advance(inner, UNK if word == BOS else word)
        return log10_prob, State(model_hash, steps.next_sentence(inner) if word == EOS else after)

    def distribution(self, context: Sentence | State = "") -> Doubles:
        """The probability of each word of `vocabulary` in a state, or after a text."""
        model, state = self._state_of(context)
        return model.stepper.distribution(state)

    def probability(self, word: str, context: Sentence | State = "") -> float:
        """The probability that the next whole word is `word`, also if the model's tokens are pieces of words."""
        if isinstance(context, State):
            return probability_in_state(*self._state_of(context), word)
        return probability_after(self._as_trained, context, word)

    def predict(self, context: Sentence | State = "", *, k: int = 5, prefix: str = "") -> list[tuple[str, float]]:
        """The `k` likeliest next words that start with `prefix`, best first. `<unk>` is never offered."""
        sampler.check_k(k)
        return predictions(*self._state_of(context), k, prefix)

    def complete(self, text: str, k: int = 5, blocked: Iterable[str] | None = None) -> "list[Suggestion]":
        """The `k` likeliest words or marks to go on with, best first, given all that has been typed so far.

        Each has the `text` to insert, and the number of characters at the end of the typed text that it `replaces`.
        The words and phrases in `blocked` are never offered, in any letter case.
        """
        return self._completer.complete(text, k, blocked=blocked)

    def count(self, phrase: Sentence) -> int:
        """How often the phrase occurs in the training text of an unbounded model."""
        return int(self.count_many([phrase])[0])

    def count_many(self, phrases: Iterable[Sentence]) -> Ints:
        """`count` for each phrase, at the speed of a batch."""
        if isinstance(phrases, str):
            raise ForewordError("count_many takes a list of phrases; for one phrase, call count")
        check_collection(phrases, "a list of phrases")
        return self.backend.phrases().counts(phrases)

    def find(self, phrase: Sentence, k: int = 10) -> list[Match]:
        """The first `k` occurrences of the phrase in the training text of an unbounded model."""
        sampler.check_k(k)
        return self.backend.phrases().find(phrase, k)

    @takes_options(SamplingSettings)
    def generate(self, prompt: Sentence = "", **options: Unpack[SamplingOptions]) -> str:
        """`prompt` as it is, continued at random to the end of a sentence."""
        return next(text for text in self._generating(prompt, SamplingSettings.pick(options)) if text is not None)

    def _generating(self, prompt: Sentence, settings: SamplingSettings) -> Iterator[str | None]:
        """None after each token, so that a server can take turns between requests, and at last the text."""
        random = np.random.default_rng(settings.seed)
        steps = self._as_trained.stepper
        state, context = self._as_trained.read_context(prompt)
        tokens = []
        for _ in range(settings.max_tokens):
            if (token := steps.draw(state, settings, random)) == EOS:
                break
            tokens.append(self.vocabulary[token])
            state = steps.state_after(state, token)
            yield None
        tokenizer = self.backend.lexicon.rules.tokenizer
        if not isinstance(prompt, str):
            yield tokenizer.detokenize([*context, *tokens])
            return
        added = tokenizer.continuation(context, tokens)
        yield prompt + (added.lstrip(" ") if prompt[-1:].isspace() else added)

    def info(self) -> dict[str, Any]:
        """What `foreword info --json` prints."""
        return self.backend.info()

    def save(self, path: FilePath, *, compact: bool = False) -> None:
        """Write the model, atomically. The suffix picks the format: .fw, .arpa, .arpa.gz, .bin, .trie.

        For a pretrained model, a name with no suffix is that of a folder for transformers.
        """
        kind = KINDS[self.backend.kind]
        if kind.writes_folders and names_folder(path) and not compact:
            kind.write_folder(self.backend, path)
            return
        chosen = output_format(path, kind=self.backend.kind, compact=compact)
        refuse_all_but_model(path)
        chosen.write(self.backend, path, compact=compact)

    @cached_property
    def _model_hash(self) -> int:
        """A hash that marks this model's states. Its copies in other processes have the same."""
        return xxhash.xxh3_64_intdigest(self.vocabulary.spellings + json.dumps(self.info()).encode())

    @cached_property
    def _document_hash(self) -> int:
        """The same for its states in running text."""
        return ~self._model_hash

    @cached_property
    def _document_model(self) -> Backend:
        return DocumentModel(self.backend)

    @cached_property
    def _as_trained(self) -> Backend:
        """What reads a context that is given as text."""
        return self._document_model if is_trained_on_documents(self.backend) else self.backend

    @cached_property
    def _fast_score(self) -> Callable[[str], float]:
        return quick_scorer(self.backend)

    @cached_property
    def _advance_inputs(self) -> tuple[Callable[..., Any] | None, dict[str, int], stepper.Stepper, int]:
        """In one lookup: any compiled step for words, their ids, the stepper and the identity."""
        steps = self.backend.stepper
        if self.backend.lexicon.rules.normalize or not self.vocabulary.has_spellings:  # then only `id_of` finds a word
            return None, {}, steps, self._model_hash
        return steps.compiled.word_step() if steps.compiled else None, self.vocabulary.ids, steps, self._model_hash

    @cached_property
    def _completer(self) -> "Completer":
        from foreword.uses.complete.completer import Completer

        return Completer(self.backend)

    @cached_property
    def _text_forms(self) -> dict[str | None, "TextForm"]:
        """For `rescore`, by precision, since detecting a network's letter case and punctuation takes seconds."""
        return {}

    def _with_unk_penalty(self, penalty: float | None) -> Backend:
        if penalty is None:
            return self.backend
        return self.backend.with_unk_penalty(PenaltySettings.pick({"unk_penalty": penalty}).unk_penalty)

    def _user_attributes(self) -> dict[str, Any] | None:
        """Any attributes that the user has set on this object, which a pickle keeps."""
        cached = {name for name, member in vars(LanguageModel).items() if isinstance(member, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in {"backend", *cached}} or None

    def _owner_of(self, state: State) -> Backend:
        if not isinstance(state, State) or state._owner not in (self._model_hash, self._document_hash):
            raise ForewordError(f"{state!r:.60} is not a state of this model; get one from its start or advance")
        return self.backend if state._owner == self._model_hash else self._document_model

    def _state_of(self, context: Sentence | State) -> tuple[Backend, stepper.State]:
        """The state that a context stands for, and the backend whose stepper takes it."""
        if isinstance(context, State):
            return self._owner_of(context), context._inner
        return self._as_trained, self._as_trained.read_context(context)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a .fw file would, so it names no class that a later release might move."""
        worker_pickles.register_reducer(LanguageModel, _reduce_for_worker)  # one may have been imported since
        metadata, arrays, checksum = self.backend.pack().for_pickle()
        arguments = (metadata, arrays, self.backend.device, checksum, self.backend.precision)
        return unpickle, arguments, self._user_attributes()

    def __repr__(self) -> str:
        return f"<foreword {self.backend.kind} model of {len(self.vocabulary):,} words>"


def _reduce_for_worker(model: LanguageModel) -> tuple[Any, ...]:
    """The pickle for a process pool: a large model that was loaded goes as the name of a file."""
    if file := worker_pickles.file_to_share(model.backend):
        return _open_on_worker, (file,), model._user_attributes()
    return model.__reduce__()


def _open_on_worker(reopen: Callable[[], Backend]) -> LanguageModel:
    return LanguageModel(worker_pickles.opened_or_failing(reopen))


def unpickle(
    metadata: dict[str, Any],
    arrays: dict[str, Array],
    device: str | None,
    checksum: str | None = None,
    precision: str | None = None,
) -> LanguageModel:
    """Users' pickles name this function, so it keeps its name, its module and its arguments."""
    if device not in (None, "cpu"):
        from foreword.neural.device_names import if_present

        device = if_present(device)
    model = Unpacker(KINDS, device).model(Bundle.from_pickle(metadata, arrays, checksum))
    return LanguageModel(model.with_precision(precision))
