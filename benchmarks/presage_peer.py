"""Presage, the predictive text library, behind the interface of `complete`.

It has the predictors of its default configuration: a trigram of the training text, one of the user's text, and recency.
"""

import ctypes
import ctypes.util
import itertools
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.bench import Bench, Unavailable, run
from foreword.uses.complete.completer import Suggestion

_DEFAULT_CONFIGURATION = Path("/etc/presage.xml")
_SUGGESTIONS = 5
_Stream = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


def _configuration(bench: Bench, text: Path) -> Path:
    database = bench.fresh("presage.db")
    for order in (1, 2, 3):
        run("text2ngram", "--ngrams", order, "--lowercase", "--format", "sqlite", "--output", database, text)
    settings = {
        "Predictors/DefaultSmoothedNgramPredictor/DBFILENAME": database,
        "Predictors/UserSmoothedNgramPredictor/DBFILENAME": ":memory:",
        "Selector/SUGGESTIONS": _SUGGESTIONS,
        "ContextTracker/ONLINE_LEARNING": "no",  # it is given each sentence, as `Personal` is
    }
    tree = ElementTree.parse(_DEFAULT_CONFIGURATION)
    for name, value in settings.items():
        tree.find(name).text = str(value)
    tree.write(path := bench.fresh("presage.xml"))
    return path


class Presage:
    def __init__(self, bench: Bench, text: Path) -> None:
        library = ctypes.util.find_library("presage")
        if not (library and shutil.which("text2ngram")):
            raise Unavailable("it needs Presage")
        self._library = ctypes.CDLL(library)
        self._before = ctypes.create_string_buffer(b"")
        self._after = ctypes.create_string_buffer(b"")
        self._read_before = _Stream(lambda _: ctypes.addressof(self._before))
        self._read_after = _Stream(lambda _: ctypes.addressof(self._after))
        self._handle = ctypes.c_void_p()
        configuration = bytes(_configuration(bench, text))
        streams = self._read_before, None, self._read_after, None
        self._call("presage_new_with_config", *streams, configuration, ctypes.byref(self._handle))

    def _call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._library, function)(*arguments):
            raise RuntimeError(f"{function} failed with code {code}")

    def learn(self, sentence: str) -> None:
        self._call("presage_learn", self._handle, sentence.encode())

    def complete(self, typed: str) -> list[Suggestion]:
        """Presage suggests in lower case, so each word is offered with a capital too, at no cost."""
        self._before = ctypes.create_string_buffer(typed.encode())
        found = ctypes.POINTER(ctypes.c_char_p)()
        self._call("presage_predict", self._handle, ctypes.byref(found))
        words = [word.decode(errors="replace") for word in itertools.takewhile(bool, found)]
        self._library.presage_free_string_array(found)
        replaces = len(re.search(r"\w*$", typed)[0])
        return [Suggestion(form, replaces, 0.0, True) for word in words for form in (word, word.capitalize())]
