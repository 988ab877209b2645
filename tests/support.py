"""Made-up text, expected warnings, and ways to reach the public data, which is optional."""

import lzma
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import twins
from hypothesis import strategies as st

import foreword
from foreword.jit import code_cache
from foreword.ngram.train.memory_bound import NgramMemoryBound

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("FOREWORD_DATA", ROOT.parent / "shared" / "data"))

corpora = st.lists(st.lists(st.sampled_from([*"abcdef", "<unk>"]), min_size=1, max_size=9), min_size=1, max_size=40)

# The starts of the warnings that tests in several modules provoke.
FALLBACK = "used the fallback discounts"
ONE_SENTENCE = ".* is one sentence of "
MIXED_VOCABULARIES = "the models have different vocabularies, so each spreads"
NOT_COMPARABLE = "the models have different vocabularies or tokenizers"
PRUNED_BARE = "pruning left .* next to no context"
ROUNDED = "the values of a compact model are rounded"
NEVER_IMPROVED = "training never improved"
NO_HOLDOUT = "the text has too few sentences to set some aside"


def may_warn(*starts):
    """A mark for a test or a module: these warnings pass, from Python or from a command. Any other is an error.

    Each is a regular expression for the start of the message. Write a dot for a colon, at which pytest would split it.
    """
    return pytest.mark.filterwarnings(*(f"ignore:{start}:foreword.ForewordWarning" for start in starts))


@contextmanager
def allowing(*starts):
    """`may_warn` for a block, or for a fixture that returns, since that cannot know which test's marks are in force."""
    with warnings.catch_warnings():
        for start in starts:
            warnings.filterwarnings("ignore", start, foreword.ForewordWarning)
        yield


def reissue_warnings(stderr):
    """Issue the warnings that a command printed, so that the test's filters judge them."""
    for message in re.findall(r"^warning: (.*)", stderr, re.MULTILINE):
        warnings.warn(message, foreword.ForewordWarning, stacklevel=3)


def grammar_lines(count, seed):
    """Sentences with agreement, and with a long tail of rare words."""
    draw = random.Random(seed)

    def noun():
        return draw.choice(["cat", "dog", "bird", f"thing{int(draw.paretovariate(0.4))}"])

    def sentence():
        subject = draw.choice([f"the {noun()} sees", f"a {noun()} likes", f"two {noun()} s chase"])
        return f"{subject} {draw.choice(['the', 'a'])} {'old ' * draw.randrange(3)}{noun()}"

    return [sentence() + (f" and {sentence()}" if draw.random() < 0.3 else "") for _ in range(count)]


def train_lines(*lines, **options):
    return foreword.train(foreword.Corpus.from_lines(lines), **options)


def public_data(name):
    """The path of a file of benchmarks/README.md's data folder, plain or with .xz."""
    for path in (DATA / name, DATA / f"{name}.xz"):
        if path.exists():
            return path
    return pytest.skip(f"needs {name} in the folder that FOREWORD_DATA names")


def public_bytes(name):
    path = public_data(name)
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def kenlm_scores(arpa, lines):
    """Each line's log10 probability from KenLM's `query`, or None if it refuses the file."""
    if not shutil.which("query"):
        pytest.skip("needs KenLM's query on PATH")
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(["query", "-v", "sentence", arpa], input=text, capture_output=True, encoding="utf-8")
    return None if done.returncode else [float(row.split()[1]) for row in done.stdout.splitlines()[: len(lines)]]


def before_step_of(trainer_class, patch, step, action):
    """Have `action` called on the trainer before that step."""
    plain = trainer_class.step

    def stepped(trainer, *arguments):
        if trainer.steps == step:
            action(trainer)
        return plain(trainer, *arguments)

    patch.setattr(trainer_class, "step", stepped)


def command(*arguments):
    return [sys.executable, "-m", "foreword", *map(str, arguments)]


def run_process(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, timeout=300, **options)
    reissue_warnings(done.stderr if isinstance(done.stderr, str) else done.stderr.decode(errors="replace"))
    return done


def lacking_kernel(name):
    """An environment whose folder of compiled kernels has those compiled so far, but for the one with this name."""
    Path("kernels").mkdir()
    for path in code_cache._folders()[0].glob("*.kernel"):
        if path.name.rpartition("_")[0] != name:
            shutil.copy(path, "kernels")
    return os.environ | {"NUMBA_CACHE_DIR": "kernels"}


def start_stoppable(*arguments, **options):
    """Start a command that heeds SIGINT and SIGHUP, which it would inherit as ignored from `nohup pytest &`."""
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
    ignored = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_IGN]
    for stop in ignored:
        signal.signal(stop, lambda *_: None)  # a new program has the default action for a signal that was handled
    try:
        return subprocess.Popen(command(*arguments), **options)
    finally:
        for stop in ignored:
            signal.signal(stop, signal.SIG_IGN)


def listing():
    return sorted(path.name for path in Path().iterdir())


def as_arpa(lm):
    """The plain twin of a model's ARPA file, and the model that the file gives back."""
    with tempfile.TemporaryDirectory() as folder:
        lm.save(path := Path(folder, "m.arpa"))
        with warnings.catch_warnings(action="error"):
            return twins.Arpa(path), foreword.load(path)


def assert_sound(lm, sentences):
    """Every context of an n-gram model sums to 1, and ARPA keeps its scores."""
    twin, loaded = as_arpa(lm)
    for context in [(), *twin.log10_backoffs]:
        assert sum(twin.prob(word, context) for word in twin.words) == pytest.approx(1, abs=1e-5), context
    assert loaded.score_many(sentences) == pytest.approx(lm.score_many(sentences), abs=1e-4)
    assert loaded.info()["ngram_counts"][0] == len(lm.vocabulary)


def in_parts(rows):
    return mock.patch.multiple(NgramMemoryBound, holds=lambda *_: False, rows=lambda *_: rows)


def document_steps(lm, tokens):
    """log10 P of each token of a running text, from `advance`. Each must agree with a distribution that sums to one."""
    state = lm.start(document=True)
    steps = []
    for token in tokens:
        probs = lm.distribution(state)
        assert probs.sum() == pytest.approx(1, abs=0.02 if lm.info().get("compact") else 1e-5)  # it is quantised
        log10_prob, state = lm.advance(state, token)
        assert 10**log10_prob == pytest.approx(probs[lm.vocabulary.ids_of([token])[0]], rel=1e-3)
        steps.append(log10_prob)
    return steps
