"""Correcting: the word errors removed, the right words changed, and the words a second, beside two peers."""

import re
import time
from collections.abc import Callable, Sequence
from importlib.resources import files

import foreword as fw
from benchmarks.bench import Bench, Unavailable, foreword, table
from benchmarks.jobs import lines_of
from benchmarks.ngram import trained
from benchmarks.pretrained import SMOLLM2
from foreword.runtime import threads
from foreword.uses.word_errors import word_distance

_HEADER = ["Text", "Corrector", "Word errors removed", "Rows better; worse", "Right words changed", "Words a second"]
_TRAINING_TEXTS = ("typos", "gutenberg")
_RESTORING = "case,punctuation"

Correct = Callable[[Sequence[str]], list[str]]


def _mixture(bench: Bench) -> fw.LanguageModel:
    flags = "--order", 4, "--tokenizer", "words", "--split", "lines"
    parts = [trained(bench, f"{name}-words-4.fw", bench.text(f"{name}/train.txt"), *flags) for name in _TRAINING_TEXTS]
    foreword("mix", *parts, "--weights", 0.6, 0.4, "-o", bench.fresh("correcting.fw"))
    return fw.load(bench.scratch / "correcting.fw")


def _ours(lm: fw.LanguageModel, fix: str = "spelling", also: fw.LanguageModel | None = None) -> Correct:
    corrector = fw.Corrector(lm, fix=fix, also=also)
    corrector.correct("teh first call loads the kernels")
    return lambda texts: [result.text for result in corrector.correct_many(texts)]


def _symspell() -> Correct:
    """It corrects each word in lower case that its own English dictionary lacks."""
    try:
        from symspellpy import SymSpell, Verbosity
    except ImportError:
        raise Unavailable("it needs symspellpy") from None
    speller = SymSpell()
    speller.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)

    def corrected(word: re.Match[str]) -> str:
        return speller.lookup(word[0], Verbosity.TOP, include_unknown=True)[0].term

    return lambda texts: [re.sub(r"(?<![\w'’])[a-z]{3,}(?![\w'’])", corrected, text) for text in texts]


def _truecaser(bench: Bench) -> Correct:
    """Moses' truecaser, on the same training text. It has no marks, so each row is given a full stop."""
    try:
        from sacremoses import MosesTruecaser
    except ImportError:
        raise Unavailable("it needs sacremoses") from None
    lines = [line for name in _TRAINING_TEXTS for line in lines_of(bench.text(f"{name}/train.txt"))]
    truecaser = MosesTruecaser()
    truecaser.train(re.findall(r"[\w']+|\S", line) for line in lines)

    def restored(text: str) -> str:
        cased = truecaser.truecase(text, return_str=True)
        return f"{cased[:1].upper()}{cased[1:]}."

    return lambda texts: list(map(restored, texts))


def _measured(correct: Correct, typed: Sequence[str], right: Sequence[str], *, is_bare: bool = False) -> list[str]:
    """Right words that were changed are counted in the rows that had no error."""
    with threads.limit_with_blas(1):
        began = time.process_time()
        found = correct(typed)
        seconds = time.process_time() - began
    before, after = (
        [word_distance(one, text) for one, text in zip(right, texts, strict=True)] for texts in (typed, found)
    )
    rows = list(zip(before, after, (len(text.split()) for text in typed), strict=True))
    harmed, clean = (sum(row[column] for row in rows if not row[0]) for column in (1, 2))
    return [
        f"{1 - sum(after) / sum(before):.1%}" if any(before) else "",
        f"{sum(new < old for old, new, _ in rows)}; {sum(new > old for old, new, _ in rows)}",
        "" if is_bare else f"{harmed / clean:.3%}",
        f"{sum(words for *_, words in rows) / seconds:,.0f}",
    ]


def _pairs(bench: Bench, name: str) -> list[Sequence[str]]:
    return list(zip(*(line.split("\t") for line in lines_of(bench.text(f"typos/{name}.tsv"))[1:]), strict=True))


def correcting(bench: Bench) -> str:
    lm, peer = _mixture(bench), _symspell()
    typos, bare = _pairs(bench, "dev"), _pairs(bench, "bare")
    novel = [
        " ".join(one.split()) for one in bench.text("raw/pride-and-prejudice.txt").read_text("utf-8").split("\n\n")
    ]
    rows = [
        ["real typos", "symspellpy", *_measured(peer, *typos)],
        ["", "n-grams", *_measured(_ours(lm), *typos)],
        ["a novel", "symspellpy", *_measured(peer, novel, novel)],
        ["", "n-grams", *_measured(_ours(lm), novel, novel)],
        ["no capitals or marks", "Moses' truecaser", *_measured(_truecaser(bench), *bare, is_bare=True)],
        ["", "n-grams", *_measured(_ours(lm, _RESTORING), *bare, is_bare=True)],
    ]
    german = lines_of(bench.text("languages/de.txt"))
    right = german[::10]
    lm = fw.train(
        fw.Corpus.from_lines(line for at, line in enumerate(german) if at % 10), tokenizer="words", split="lines"
    )
    plain = str.maketrans("äöüÄÖÜ", "aouAOU") | {ord("ß"): "ss"}
    for name, fix, strip in [
        ("capitals", "case", str.lower),
        ("accents", "accents", lambda line: line.translate(plain)),
    ]:
        rows.append(
            [f"German, no {name}", "n-grams", *_measured(_ours(lm, fix), list(map(strip, right)), right, is_bare=True)]
        )
    return table(_HEADER, rows)


def correcting_also(bench: Bench) -> str:
    import torch

    torch.set_num_threads(1)
    lm, second = _mixture(bench), fw.load(f"hf:{SMOLLM2}", precision="fast")
    name = "n-grams and SmolLM2"
    rows = [
        ["real typos", name, *_measured(_ours(lm, also=second), *_pairs(bench, "dev"))],
        ["no capitals or marks", name, *_measured(_ours(lm, _RESTORING, second), *_pairs(bench, "bare"), is_bare=True)],
    ]
    return table(_HEADER, rows)
