"""`Personal`: suggestions that adapt to what one person types."""

import json
import os
import re
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from foreword.api.language_model import LanguageModel
from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.vocabulary import encode_utf8
from foreword.uses.complete.user_model import UserModel

if TYPE_CHECKING:
    from foreword.uses.complete.completer import Suggestion

_VERSION_KEY = "foreword_personal"
_VERSION = 1
_MAGIC = re.compile(rb'\s*\{\s*"%s"' % _VERSION_KEY.encode())


class Personal:
    """A model's `complete`, with the words and phrases that it has been shown since. The model does not change."""

    def __init__(self, lm: LanguageModel) -> None:
        if not isinstance(lm, LanguageModel):
            raise ForewordError(f"Personal takes a model from foreword.train or foreword.load, and got {lm!r:.60}")
        self._lm = lm
        self._user_model = UserModel()
        self._lock = threading.Lock()

    def learn(self, text: str) -> None:
        """Count the words of a sentence or more, new ones included."""
        with self._lock:
            self._user_model.learn(_checked(text))

    def forget(self, word: str) -> None:
        """Drop all that was learnt of a word, in any letter case. If the model knows it, the model still offers it."""
        with self._lock:
            self._user_model = UserModel.from_stored(self._user_model.stored(), without=_checked(word))

    def complete(self, text: str, k: int = 5, blocked: Iterable[str] | None = None) -> "list[Suggestion]":
        """As `LanguageModel.complete`."""
        with self._lock:
            return self._lm._completer.complete(text, k, self._user_model, blocked)

    def save(self, path: FilePath) -> None:
        """Write what was learnt as JSON, atomically, with mode 600. The model is not in the file."""
        files.refuse_unsafe_output(path, [])
        files.refuse_other_sort(path, "a file that Personal.save wrote", _MAGIC.match)
        with self._lock:
            content = json.dumps({_VERSION_KEY: _VERSION, **self._user_model.stored()}, ensure_ascii=False)
        with files.writing(path, private=True) as file:
            file.write(content.encode())

    @classmethod
    def load(cls, path: FilePath, lm: LanguageModel) -> Self:
        """What `save` wrote, on top of any model."""
        personal = cls(lm)
        content = b"".join(files.read_chunks(path, 1 << 20))
        try:
            stored = json.loads(content)
            json.dumps(stored, ensure_ascii=False).encode()  # an escape may stand for half of a character
            if stored[_VERSION_KEY] > _VERSION:
                raise ForewordError(f"{os.fspath(path)} was saved by a later release; upgrade Foreword")
            personal._user_model = UserModel.from_stored(stored)
        except ForewordError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise ForewordError(f"{os.fspath(path)} is damaged, or is not a file that Personal.save wrote") from error
        return personal

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"lm": self._lm, "habits": self._user_model.stored()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Personal.__init__(self, state["lm"])
        self._user_model = UserModel.from_stored(state["habits"])


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise ForewordError(f"expected text, and got {text!r:.60}")
    encode_utf8(text)  # for its message
    return text
