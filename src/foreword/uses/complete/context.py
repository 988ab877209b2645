"""The model's state at the cursor."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from foreword.model.backend import Backend
from foreword.model.documents import DocumentModel, is_trained_on_documents, running_ids
from foreword.model.stepper import State, Stepper
from foreword.runtime.arrays import Doubles
from foreword.text.prose.sentence_breaks import sentence_lines
from foreword.text.prose.word_breaks import split_words
from foreword.text.spelling.folding import FoldedIndex, fold
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import EOS, MARKERS, UNK
from foreword.uses.complete import typed
from foreword.uses.complete.typography import Typography

_TERMINATORS_TRIED = 4
_SENTENCES_KEPT = 1024
_STATES_KEPT = 32
_CHARACTERS_PER_TOKEN = 4
_MAX_JOINED_PARTS = 6  # parts of an unknown token that may make up a known one


@dataclass(frozen=True, eq=False)
class Context:
    """The left context of the word that is being typed."""

    stepper: Stepper
    first_state: State  # in which its sentence starts
    state: State
    tokens: list[str]  # of the sentence so far
    after_space: bool = False
    eos_prob: float = 0.0  # the probability that the sentence is over, and the word starts another

    @property
    def starts_sentence(self) -> bool:
        return self.eos_prob > 0.5 or not any(token == MARKERS[UNK] or typed.is_word(token) for token in self.tokens)

    @cached_property
    def probs(self) -> Doubles:
        """The next token's distribution. It is cached for the keys that follow, so no caller may change it."""
        return self.stepper.distribution(self.state)


class _History:
    """The state of a model that reads on across sentences, after those before the one that is being typed.

    It keeps its last few results, and reads on from the one that has come furthest. Threads may share it.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._known: deque[tuple[list[int], State]] = deque(maxlen=_STATES_KEPT)
        self.characters = max(typed.MIN_CONTEXT, _CHARACTERS_PER_TOKEN * stepper.cache_size)  # enough to fill a cache

    def state_after(self, ids: list[int]) -> State:
        """The state after whole sentences, each with its `</s>`."""
        starts = [known for known in self._known.copy() if ids[: len(known[0])] == known[0]]
        read, state = max(starts, key=lambda known: len(known[0]), default=([], self._stepper.start))
        if len(read) < len(ids):
            state = self._stepper.state_after_text(state, ids[len(read) :])
            self._known.append((ids, state))
        return state


class _SentenceStates:
    """A stepper's states in the sentence that it read last, from which the next call goes on."""

    def __init__(self, model: Backend) -> None:
        self.stepper = model.stepper
        self._model = model
        self._last: tuple[list[int], list[State]] = [], [model.stepper.start]

    def after(self, first: State, tokens: list[str]) -> State:
        """The state after the tokens of a sentence that starts in the state `first`."""
        order = self._model.max_order
        ids = self._model.word_ids(tokens[-order:] if order else tokens)
        before, states = self._last
        if states[0] != first:
            before, states = [], [first]
        shared = next((at for at, (old, new) in enumerate(zip(before, ids, strict=False)) if old != new), None)
        states = states[: 1 + (len(ids) if shared is None else shared)]
        for token in ids[len(states) - 1 :]:
            states.append(self.stepper.state_after(states[-1], token))
        self._last = ids, states
        return states[-1]


class ContextTracker:
    """It caches the last few contexts, so that a key costs no more in a long sentence. Threads may share it."""

    def __init__(self, model: Backend) -> None:
        reads_on = is_trained_on_documents(model) or model.reads_paragraphs
        self._model = DocumentModel(model) if reads_on else model
        self._rules = model.lexicon.rules
        self._history = _History(self._model.stepper) if reads_on else None
        self._states = _SentenceStates(self._model)
        self._states_alone = _SentenceStates(model) if reads_on else self._states  # with no earlier sentences
        self._finds_sentences = not model.reads_paragraphs
        self.pretokenized = self._rules.tokenizer.pretokenized
        self._typography = Typography(self._knows)
        stepper = self._model.stepper
        self._start = Context(stepper, stepper.start, stepper.start, [])
        self.context_after = lru_cache(8)(self._context_after)
        self.next_sentence = lru_cache(2)(self._next_sentence)
        self._is_sentence = lru_cache(_SENTENCES_KEPT)(self._judge_sentence)
        self._state_after_sentences = lru_cache(2)(self._read_sentences)

    @cached_property
    def index(self) -> FoldedIndex:
        """The vocabulary, for search by folded prefix."""
        return FoldedIndex(self._model.vocabulary)

    def window(self, text: str) -> tuple[str, str]:
        """The end of `text` that the model reads: what comes before the last line or paragraph, and then that."""
        start = typed.window_start(len(text), typed.MIN_CONTEXT)
        start += self._rules.last_paragraph_start(text[start:])
        first = typed.window_start(len(text), self._history.characters) if self._history else start
        return text[first:start], text[start:]

    def state_before_last(self, context: Context) -> State:
        """The state before the context's last token."""
        return self._states.after(context.first_state, context.tokens[:-1])

    def _knows(self, mark: str) -> bool:
        tokens = self._rules.tokenize_context(mark)
        return bool(tokens) and UNK not in self._model.vocabulary.ids_of(tokens)

    def _context_after(self, earlier: str, paragraph: str) -> Context:
        """The context after the two parts of a `window`."""
        paragraph = self._typography.as_known(paragraph)
        starts = [0, *typed.sentence_starts(paragraph)][-_TERMINATORS_TRIED - 1 :]
        spans = reversed(list(pairwise(starts)))
        start = next((end for begin, end in spans if self._is_sentence(paragraph[begin:end])), 0)
        sentence = paragraph[start:]
        first = self._first_state(earlier, paragraph[:start], sentence)
        stepper = self._model.stepper
        if not (tokens := self._tokens(sentence)):
            return Context(stepper, first, first, []) if self._history else self._start
        state = self._states.after(first, tokens)
        eos_prob = self._eos_prob(sentence, lambda: stepper.advance(state, EOS)[0])
        return Context(stepper, first, state, tokens, sentence[-1].isspace(), eos_prob)

    def _next_sentence(self, context: Context) -> Context:
        """The context of the next sentence's first word, if this sentence is over."""
        if not self._history:
            return self._start
        state = context.stepper.next_sentence(context.state)
        return Context(context.stepper, state, state, [])

    def _first_state(self, earlier: str, finished: str, rest: str) -> State:
        """The state in which the last sentence starts. The text rules may find more sentences in the `rest`."""
        if not self._history:
            return self._start.state
        state = self._state_after_sentences(earlier, finished)
        return self._model.stepper.state_after_text(state, self._encoded(self._rules.sentences_of(rest)[:-1]))

    def _read_sentences(self, earlier: str, finished: str) -> State:
        assert self._history
        text = self._typography.as_known(earlier) + finished
        if self._rules.keeps_lines:  # its rules find no sentences within a line
            spans = pairwise([0, *typed.sentence_starts(text)])
            ends = [end for begin, end in spans if self._is_sentence(text[begin:end])]
            text = "\n".join(text[begin:end] for begin, end in pairwise([0, *ends, len(text)]))
        return self._history.state_after(self._encoded(self._rules.sentences_of(text)))

    def _encoded(self, sentences: list[list[str]]) -> list[int]:
        return running_ids(self._model, map(self._as_known, sentences))

    def _judge_sentence(self, text: str) -> bool:
        """Whether the text between two terminators is a whole sentence."""
        alone = self._states_alone

        def log10_eos_prob() -> float:
            return alone.stepper.advance(alone.after(alone.stepper.start, self._tokens(text)), EOS)[0]

        return self._eos_prob(text, log10_eos_prob) > 0.5

    def _eos_prob(self, text: str, from_model: Callable[[], float]) -> float:
        """P(`text` is a whole sentence): from the model's log10 P if it knows the terminator, or else the splitter."""
        if not (self._finds_sentences and (terminator := typed.last_terminator(text))):
            return 0.0
        if not any(token in self._model.vocabulary for token in self._tokens(terminator)):
            return float(sentence_lines(f"{text} A\n").endswith("\nA \n"))
        return float(10 ** min(from_model(), 0))

    def _tokens(self, text: str) -> list[str]:
        tokenizer = self._rules.tokenizer
        if tokenizer.marks_word_ends and typed.ends_in_opening_mark(text):  # its piece must be one that a word follows
            return self._rules.tokenize_context(text + "x")[:-1]
        tokens = self._rules.tokenize_context(text.rstrip())
        order = self._model.max_order
        first = -order - _MAX_JOINED_PARTS if order else 0  # earlier tokens do not affect the state
        return tokens[:first] + self._as_known(tokens[first:])

    def _as_known(self, tokens: list[str]) -> list[str]:
        known = self._model.vocabulary.ids
        mapped = []
        for token in tokens:
            mapped += [token] if self._rules.tokenizer.can_encode(token, known) else self._known_parts(token)
        return mapped

    def _known_parts(self, token: str) -> list[str]:
        """An unknown token as the model might have it: in another case, or cut into the longest known words."""
        parts = split_on_spaces(split_words(token + "\n")) if self.pretokenized else [token]
        found = []
        while parts:
            joined = ("".join(parts[:count]) for count in range(min(len(parts), _MAX_JOINED_PARTS), 1, -1))
            longest = next((word for word in joined if word in self._model.vocabulary), parts[0])
            found.append(self._known_form(longest))
            while longest:
                longest = longest[len(parts.pop(0)) :]
        return found

    def _known_form(self, word: str) -> str:
        vocabulary = self._model.vocabulary
        if word in vocabulary or not typed.is_word(word):
            return word
        variants = self.index.equal_to(fold(word))
        return vocabulary[int(variants.min())] if len(variants) else word

    def commonest_case(self, word: str) -> str:
        """The first of the vocabulary's words that differ from this one in case alone."""
        variants = (self._model.vocabulary[own] for own in sorted(self.index.equal_to(fold(word)).tolist()))
        return next((other for other in variants if other.lower() == word.lower()), word)
