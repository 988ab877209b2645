"""A kind of model and a file format that Foreword lacks. Run as a script, it is `foreword` with both added."""

import json
import re
from pathlib import Path

import numpy as np

from foreword.model.backend import Backend
from foreword.model.kind import Kind
from foreword.model.stepper import NO_CONTEXT, Stepper
from foreword.model.storage.file_format import Format, Opened
from foreword.model.storage.stored_lexicon import unpack_lexicon
from foreword.registry.formats import FORMATS
from foreword.registry.kinds import KINDS
from foreword.runtime import files
from foreword.runtime.files.file_types import MODEL_MAGIC
from foreword.runtime.options import Settings, option, settings_class
from foreword.store import Bundle, reporting_damage
from foreword.text.lexicon import Lexicon
from foreword.text.rules import UNRECORDED
from foreword.text.training.training_text import read_training_text
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS


class Echo(Backend):
    """Repeats the last word with the probability `echo`, and else draws a word by its frequency."""

    kind = "echo"

    def __init__(self, lexicon, unigrams, echo):
        super().__init__(lexicon)
        self.unigrams = unigrams
        self.echo = echo

    def probs(self, before, ids):
        echo = np.where(before == BOS, 0, self.echo)
        return (1 - echo) * self.unigrams[ids] + echo * (before == ids)

    def score_ids(self, ids):
        return np.log10(np.where(ids == BOS, 1, self.probs(np.roll(ids, 1), ids))).astype(np.float32)

    def make_stepper(self):
        return EchoStepper(self)

    def pack(self):
        return super().pack() | Bundle({"echo": self.echo}, {"unigrams": self.unigrams})

    def info(self):
        return super().info() | {"echo": self.echo}


class EchoStepper(Stepper):
    """A state is the last token, so `<s>` as a token leads to `start`."""

    start = BOS

    def __init__(self, model):
        self.model = model

    def advance_many(self, states, tokens):
        before = np.array([BOS if state == NO_CONTEXT else state for state in states])
        with np.errstate(divide="ignore"):  # `<s>` has no probability
            return np.log10(self.model.probs(before, np.array(tokens, int))), list(tokens)

    def distribution(self, state):
        return self.model.probs(BOS if state == NO_CONTEXT else state, np.arange(len(self.model.unigrams)))


@settings_class
class EchoSettings(Settings):
    echo: float = option(0.1, "How likely a word is to come twice.", at_least=0, below=1)


class EchoKind(Kind):
    settings = (EchoSettings,)

    def train(self, request):
        text = read_training_text(request.corpus, request.reading, request.words)
        counts = text.counts + 1.0
        counts[BOS] = 0
        return Echo(text.lexicon, counts / counts.sum(), EchoSettings.pick(request.options).echo)

    def unpack(self, bundle, unpacker):
        return Echo(unpack_lexicon(bundle), bundle.arrays["unigrams"], bundle.metadata["echo"])


class ToyFormat(Format):
    magic = re.compile(rb"\ATOY\n")
    suffixes = (".toy",)
    kinds = ("echo",)

    def read(self, path, options):
        with reporting_damage(path):
            echo, probs = json.loads(Path(path).read_bytes().removeprefix(b"TOY\n"))
            return Opened(Echo(Lexicon(UNRECORDED, Vocabulary.of(probs)), np.array([*probs.values()]), echo), [])

    def write(self, model, path, *, compact):
        probs = dict(zip(model.vocabulary, model.unigrams.tolist(), strict=True))
        with files.writing(path) as stream:
            stream.write(b"TOY\n" + json.dumps([model.echo, probs]).encode())


ROWS = [(KINDS, "echo", EchoKind()), (FORMATS, "toy", ToyFormat()), (MODEL_MAGIC, "toy", ToyFormat.magic)]

if __name__ == "__main__":
    from foreword.cli.main import main

    for table, name, row in ROWS:
        table[name] = row
    main()
