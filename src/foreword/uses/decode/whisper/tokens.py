"""Whisper's tokens: their text, and the special ones that steer it."""

from typing import Any

from foreword.errors import ForewordError
from foreword.text.labels.marks import spellings
from foreword.uses.decode.pieces.hotword_finder import folded

_NO_SPEECH = ("<|nospeech|>", "<|nocaptions|>")  # its name differs between versions
_ENGLISH_VOCABULARY = 51864  # tokens in a model of English alone
_LETTERS_PER_DIGIT = 4


class WhisperTokens:
    MAX_PROMPT = 4

    def __init__(self, tokenizer: Any, config: Any, generation: Any, name: str) -> None:
        """`generation` is the model's generation config, and `name` is the model's, for messages."""
        self._name = name
        numbers: dict[str, int] = tokenizer.get_vocab()
        try:
            self.end = numbers["<|endoftext|>"]
            self.start = numbers["<|startoftranscript|>"]
            self._transcribe = numbers["<|transcribe|>"]
            self._no_timestamps = numbers["<|notimestamps|>"]
        except KeyError as error:
            raise ForewordError(f"the tokenizer of {name} lacks {error}; save Whisper's own beside it") from None
        self.no_speech = next((numbers[token] for token in _NO_SPEECH if token in numbers), None)
        by_number = {number: token for token, number in numbers.items()}
        self.spellings = spellings([by_number.get(number, "") for number in range(self.end)])  # the rest are special
        # Each token's text without letter case and punctuation. A part of a character keeps its bytes.
        self.forms = [folded(spelling.decode(errors="surrogateescape")) for spelling in [*self.spellings, b""]]
        self.letters = list(map(_letters, self.forms))  # a measure of how long each takes to say
        self.inside_character = {token for token, text in enumerate(self.spellings) if b"\x80" <= text[:1] < b"\xc0"}
        self.suppressed = [token for token in generation.suppress_tokens or () if token < self.end]
        self.suppressed_first = [token for token in generation.begin_suppress_tokens or () if token <= self.end]
        self.languages: dict[str, int] = {}  # by code; none for a model of English alone
        if getattr(generation, "is_multilingual", config.vocab_size != _ENGLISH_VOCABULARY):
            first, last = self.start + 1, numbers.get("<|translate|>", self._transcribe)
            self.languages = {by_number[number].strip("<|>"): number for number in range(first, last)}

    def language_code(self, language: str) -> str | None:
        """Whisper's code for such as `de`, `pt-BR` or `German`. None for a model of English alone."""
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        lower = language.strip().lower()
        code = TO_LANGUAGE_CODE.get(lower) or lower.replace("_", "-").partition("-")[0]
        if code not in (known := self.languages or ["en"]):
            raise ForewordError(f"{self._name} lacks the language {language!r:.60}; it has {', '.join(sorted(known))}")
        return code if self.languages else None

    def after_start(self, language: str | None) -> list[int]:
        """The rest of the prompt."""
        return [self.languages[language], self._transcribe, self._no_timestamps] if language else [self._no_timestamps]


def _letters(form: str) -> int:
    """Spaces count, but not those that punctuation left."""
    return len(form) + (_LETTERS_PER_DIGIT - 1) * sum(map(str.isdigit, form)) if form.strip() else 0
