"""`LanguageModel`: what a kind of model supplies, and all that users get in return."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import islice, repeat
from typing import Any

import numpy as np
import xxhash

from foreword import store
from foreword.errors import ForewordError, warn
from foreword.model import evaluation, sampler, stored_lexicon
from foreword.model.cache import Cache, UnigramCache
from foreword.model.evaluation import Evaluation, Reader, Totals, add_up
from foreword.model.settings import EvalSettings, SamplingSettings
from foreword.model.shannon import Play, play
from foreword.model.token_scores import TokenScore, entropy_bits, whole_words
from foreword.model.vectors import NoVectors, WordVectors
from foreword.runtime import cluster, threads
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown
from foreword.store import Bundle
from foreword.text.corpus import Corpus, Source
from foreword.text.lexicon import Lexicon, Sentence, text_blocks
from foreword.text.tokens import join_tokens, split_on_spaces
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

Memory = Any  # what a model keeps of a context; never changed in place, and picklable
_LINES_A_BATCH = 1 << 11  # few enough that one block of a file keeps several threads busy


@dataclass(frozen=True)
class State:
    """A place in a sentence, from `start` or `advance`. It never changes, so a search may branch from it."""

    _owner: int
    _memory: Memory


class LanguageModel(ABC):
    """A model from `foreword.train` or `foreword.load`.

    The methods down to `vocabulary` are how the parts of Foreword talk to each other, and are not public;
    docs/python.md lists what is.
    """

    kind: str
    context: str = "sentence"
    cache: Cache | None = None  # one that was tuned with the model
    reopen: Callable[[], "LanguageModel"] | None = None  # from the file that it was loaded from

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon

    @abstractmethod
    def score_ids(self, ids: Ids) -> Floats:
        """log10 P of each id of `<s> ... </s> <s> ... </s>`, given its own sentence so far; 0 for `<s>`."""

    @abstractmethod
    def first_state(self) -> Memory:
        """The state after `<s>`."""

    @abstractmethod
    def next_state(self, state: Memory, token: int) -> Memory: ...

    @abstractmethod
    def next_probs(self, state: Memory) -> Doubles:
        """A new array with the probability of each id; 0 for `<s>`."""

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """What `info` says of this kind of model."""

    @abstractmethod
    def parameters(self) -> Bundle:
        """What a file must hold beside the lexicon."""

    def reader(self, settings: EvalSettings) -> Reader:
        """A scorer of running text. A model that carries its own state from line to line overrides this."""
        return self.with_unigram_cache(self.score_ids, settings)

    def adaptations(self, settings: EvalSettings) -> set[str]:
        """The ways in which `reader` learns from the text, for the signature."""
        return {f"cache-{cache.size}"} if (cache := self.cache_for(settings)) else set()

    def signature(self, settings: EvalSettings) -> str:
        adaptations = self.adaptations(settings)
        if settings.dynamic and "dynamic" not in adaptations:
            warn(f"--dynamic has no effect on a model with no neural part, such as this {self.kind} model")
        return evaluation.signature(
            self.lexicon, settings.keep_blank_lines, settings.context or self.context, adaptations
        )

    def portable(self) -> Callable[[], "LanguageModel"]:
        """How a cluster's worker gets this model: from its file, if it has one, and else as a copy."""
        return self.reopen or (lambda: self)

    def contexts(self) -> set[str]:
        """Those in which it, or its parts, read by default; none where the context makes no difference."""
        return {self.context}

    def reader_remembers(self, settings: EvalSettings) -> bool:
        """Whether `reader` may keep something from one block to the next. If not, threads may share it."""
        return bool(self.contexts() or self.adaptations(settings))

    def cache_for(self, settings: EvalSettings) -> Cache | None:
        if settings.cache == 0 or settings.context == "sentence":
            return None
        return self.cache if settings.cache is None else replace(self.cache or Cache(), size=settings.cache)

    def with_unigram_cache(self, read: Reader, settings: EvalSettings) -> Reader:
        if (cache := self.cache_for(settings)) is None:
            return read
        recent = UnigramCache(cache.size, len(self.vocabulary))
        return lambda ids: cache.blend(read(ids), recent.read(ids))

    def null_state(self) -> Memory:
        """That of a fragment, which need not start a sentence. A model that knows no such thing starts one."""
        return self.first_state()

    def step(self, state: Memory, token: int) -> tuple[float, Memory]:
        """A token's log10 probability, and the state after it. A model overrides this if it can do with less work."""
        prob = self.next_probs(state)[token]
        return math.log10(prob) if prob > 0 else -math.inf, self.next_state(state, token)

    def ngram_lengths(self, ids: Ids) -> Ints | None:
        """For each id, the length of the longest n-gram that the model has for it."""
        return None

    def distributions(self, tokens: Iterable[int]) -> Iterator[Doubles]:
        """That from which each token of whole sentences, less their `<s>`, is predicted."""
        state = self.first_state()
        for token in tokens:
            yield self.next_probs(state)
            state = self.first_state() if token == EOS else self.next_state(state, token)

    def rows_of_words(
        self, sentences: Sequence[Sentence], *, entropy: bool = False, pieces: bool = False
    ) -> list[list[TokenScore]]:
        tokenized = [self.lexicon.tokenize_line(sentence) for sentence in sentences]
        ids, _ = self.lexicon.encode_texts(tokenized)
        predicted, lengths = ids != BOS, self.ngram_lengths(ids)
        columns = zip(
            self.score_ids(ids)[predicted].tolist(),
            (ids[predicted] == UNK).tolist(),
            repeat(None) if lengths is None else lengths[predicted].tolist(),
            map(entropy_bits, self.distributions(ids[predicted].tolist())) if entropy else repeat(None),
            strict=False,
        )
        lines = (split_on_spaces(text.replace("\n", f" {MARKERS[EOS]} ")) for text in tokenized)
        rows = [[TokenScore(token, *next(columns)) for token in tokens] for tokens in lines]
        return list(map(whole_words, rows)) if self.lexicon.tokenizer.splits_words and not pieces else rows

    def compacted(self) -> "LanguageModel":
        warn(f"--compact is for n-gram models, and leaves the {self.kind} model as it is")
        return self

    def word_vectors(self) -> WordVectors | None:
        return None

    def pack(self) -> Bundle:
        return (
            Bundle({"kind": self.kind, "cache": self.cache and asdict(self.cache)})
            | stored_lexicon.pack_lexicon(self.lexicon)
            | self.parameters()
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.lexicon.vocabulary

    @cached_property
    def vectors(self) -> WordVectors:
        """Those of a neural model, or of a mixture's first neural part."""
        if (vectors := self.word_vectors()) is None:
            raise NoVectors.of(self.kind)
        return vectors

    def evaluate(self, text: Source, *, shannon: bool = False, scheduler: Any = None, **options: Any) -> Evaluation:
        """Perplexity on a path, paths, token lists or a `Corpus`. Options are the flags of `foreword eval`."""
        refuse_unknown(options, EvalSettings.names())
        settings = EvalSettings.pick(options)
        signature, corpus = self.signature(settings), Corpus.of(text, settings.encoding)
        corpus = corpus.rereadable() if shannon and scheduler is None else corpus
        if scheduler is not None and (self.adaptations(settings) or "document" in (settings.context or self.context)):
            raise ForewordError(
                "workers read the files apart, and cannot carry a context or a cache from one to the next; "
                "pass --context sentence, or leave out --scheduler"
            )
        with threads.limit(settings.threads), cluster.joined(scheduler) as workers:
            if workers is None:
                parts = [_tally(lambda: self, settings, shannon, corpus)]
            else:
                own = (Corpus(path, encoding=corpus.encoding) for path in workers.shared_files(corpus.paths))
                parts = list(workers.stream(partial(_tally, self.portable(), settings, shannon), own))
        result = evaluation.conclude(add_up(Totals(), (totals for totals, _ in parts)), corpus, signature)
        return replace(result, **add_up(Play(), (played for _, played in parts)).shares()) if shannon else result

    def score(self, sentence: Sentence) -> float:
        """log10 P of a sentence, given `<s>` and with `</s>`."""
        return float(self.score_many([sentence])[0])

    def score_many(self, sentences: Iterable[Sentence]) -> Doubles:
        """`score` for each sentence, at the speed of a batch and without the GIL."""
        if isinstance(sentences, str):
            raise ForewordError("score_many takes a list of sentences; for one sentence, call score")

        def score(batch: list[Sentence]) -> Doubles:
            ids, starts = self.lexicon.encode_lines(batch)
            return np.add.reduceat(self.score_ids(ids), starts, dtype=np.float64)

        rest = iter(sentences)
        return np.concatenate(
            [np.zeros(0), *threads.stream(score, iter(lambda: list(islice(rest, _LINES_A_BATCH)), []))]
        )

    def score_tokens(self, sentence: Sentence, *, entropy: bool = False, pieces: bool = False) -> list[TokenScore]:
        """The terms that add up to `score(sentence)`: one for each word, or each of its `pieces`, and for `</s>`."""
        return self.rows_of_words([sentence], entropy=entropy, pieces=pieces)[0]

    def start(self, context: Sentence = "") -> State:
        """The state after `context`, which starts a sentence."""
        return State(self._identity, self._state_after(self._context_tokens(context)))

    def advance(self, state: State, token: str) -> tuple[float, State]:
        """The log10 probability of one more token, and the state after it. After `</s>` a new sentence starts."""
        (word,) = self.vocabulary.ids_of([self.lexicon.tokenizer.fold(join_tokens([token]))])
        log10_prob, memory = self.step(self._memory_of(state), UNK if word == BOS else word)
        return log10_prob, State(self._identity, self.first_state() if word == EOS else memory)

    def distribution(self, context: Sentence | State = "") -> Doubles:
        """The probability of each word of `vocabulary` in a state, or after a text that starts a sentence."""
        return self.next_probs(self._memory_of(context if isinstance(context, State) else self.start(context)))

    def predict(self, context: Sentence | State = "", *, k: int = 5, prefix: str = "") -> list[tuple[str, float]]:
        """The `k` likeliest next words that start with `prefix`, best first. `<unk>` is never offered."""
        sampler.check_k(k)
        probs = self.distribution(context)
        probs[UNK] = 0
        if prefix:
            candidates = self.vocabulary.starting_with(self.lexicon.tokenizer.word_start(prefix))
            chosen = candidates[sampler.best(probs[candidates], k)]
        else:
            chosen = sampler.best(probs, k)
        return [(self.vocabulary[word], float(probs[word])) for word in chosen.tolist()]

    def generate(self, prompt: Sentence = "", **options: Any) -> str:
        """`prompt`, continued at random to the end of a sentence. Options are the flags of `foreword generate`."""
        refuse_unknown(options, SamplingSettings.names())
        settings = SamplingSettings.pick(options)
        random = np.random.default_rng(settings.seed)
        tokens = self._context_tokens(prompt)
        state = self._state_after(tokens)
        for _ in range(settings.max_tokens):
            probs = self.next_probs(state)
            probs[UNK] = 0
            if not probs.any() or (token := sampler.draw(probs, settings, random)) == EOS:
                break
            tokens.append(self.vocabulary[token])
            state = self.next_state(state, token)
        return self.lexicon.tokenizer.detokenize(tokens)

    def info(self) -> dict[str, Any]:
        """What `foreword info --json` prints."""
        tokenizer = self.lexicon.tokenizer
        return {
            "kind": self.kind,
            "vocabulary_size": len(self.vocabulary),
            "tokenizer": tokenizer.name,
            "lowercase": tokenizer.lowercase,
            "context": self.context,
            **({"cache": asdict(self.cache)} if self.cache else {}),
            **self.details(),
        }

    def save(self, path: FilePath, *, compact: bool = False) -> None:
        """Write the model, whole or not at all. The suffix picks the format: .fw, .arpa, .arpa.gz."""
        stored_lexicon.output_format(path, ngram=False)
        store.write(path, (self.compacted() if compact else self).pack())

    @cached_property
    def _identity(self) -> int:
        """The same for a model's copies in other processes."""
        return xxhash.xxh3_64_intdigest(self.vocabulary.spellings + json.dumps(self.info()).encode())

    def _memory_of(self, state: State) -> Memory:
        if not isinstance(state, State) or state._owner != self._identity:
            raise ForewordError(f"{state!r:.60} is not a state of this model; get one from its start or advance")
        return state._memory

    def _context_tokens(self, context: Sentence) -> list[str]:
        if isinstance(context, str):
            return self.lexicon.tokenizer.tokenize_context(context)
        return split_on_spaces(self.lexicon.tokenize_line(context))

    def _state_after(self, tokens: list[str]) -> Memory:
        state = self.first_state()
        for token in self.vocabulary.ids_of(tokens):
            state = self.next_state(state, UNK if token in (BOS, EOS) else token)
        return state

    def __repr__(self) -> str:
        return f"<foreword {self.kind} model of {len(self.vocabulary):,} words>"


def _tally(
    opened: Callable[[], LanguageModel], settings: EvalSettings, shannon: bool, corpus: Corpus
) -> tuple[Totals, Play]:
    model = opened()
    encode = partial(model.lexicon.encode_block, corpus, settings.keep_blank_lines)
    totals_of, blocks = partial(Totals.of, model.reader(settings)), text_blocks(corpus, model.lexicon.tokenizer)
    if model.reader_remembers(settings):
        totals = add_up(Totals(), map(totals_of, threads.stream(encode, blocks)))
    else:
        totals = add_up(Totals(), threads.stream(lambda block: totals_of(encode(block)), blocks))
    return totals, play(model.lexicon, model.distributions, model.lexicon.token_lines(corpus)) if shannon else Play()
