"""Run benchmarks, print their tables, and with a data folder put them into the manual."""

import argparse
import compileall
import tempfile
from pathlib import Path

import foreword
from benchmarks import (
    calls,
    completion,
    correcting,
    curating,
    fine_tuning,
    jobs,
    neural,
    ngram,
    parakeet,
    precision,
    pretrained,
    running,
    scaling,
    serving,
    speech,
    text,
    toolkit,
    unbounded,
    whisper,
    words,
)
from benchmarks.bench import Bench, Unavailable

QUICK = [ngram.ngram, ngram.startup, neural.lstm]
ALL = [
    *QUICK,
    *(calls.calls, toolkit.arpa, toolkit.binaries, toolkit.compact),
    *(toolkit.pruning, toolkit.adaptation, toolkit.smoothings),
    *(scaling.bounded, scaling.growth, scaling.billion, scaling.head),
    *(neural.family, neural.cells, neural.auto, running.running),
    *(words.classes, words.classifiers, words.langid, words.vectors, text.text),
    *(speech.decoding, speech.hotwords, speech.confidence, speech.second_pass, jobs.rescoring),
    *(parakeet.parakeet, parakeet.parakeet_speed, whisper.whisper, whisper.whisper_speed),
    *(pretrained.agreement, pretrained.domain, pretrained.surprisal, pretrained.paired_blimp),
    *(fine_tuning.fine_tuning, precision.fast_speed, precision.fast_errors),
    *(curating.quality, curating.boilerplate, curating.repeats, curating.contamination),
    *(jobs.filtering, jobs.selection, unbounded.suffix_array, unbounded.unbounded),
    *(jobs.prediction, completion.keystrokes, completion.suggestions, serving.serving),
    *(correcting.correcting, correcting.correcting_also),
]
BENCHMARKS = {function.__name__: function for function in ALL}
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def record(name: str, result: str) -> None:
    before, marker, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
    if marker:
        PAGE.write_text(f"{before}{marker}\n{result}\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the data folder")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=[function.__name__ for function in QUICK])
    parser.add_argument("--baseline", type=Path, help="the script that defines B, the unit of neural budgets")
    parser.add_argument("--ctc-peers", type=Path, help="the script that runs pyctcdecode and flashlight")
    parser.add_argument("--pairs", type=int, default=3, help="how often each pair of commands runs")
    parser.add_argument("--keep", type=Path, help="a folder in which to make the files, and leave them")
    parser.add_argument("--sample", type=int, help="use only this many pairs of each paradigm of BLiMP")
    arguments = parser.parse_args()
    compileall.compile_dir(foreword.__path__[0], quiet=1)  # as pip does, except in an editable install
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            arguments.data, arguments.keep or Path(scratch), arguments.baseline, arguments.pairs, arguments.ctc_peers
        )
        bench.sample = arguments.sample
        for name in arguments.only:
            print(f"\n## {name}\n", flush=True)
            try:
                result = BENCHMARKS[name](bench)
            except Unavailable as reason:
                print(f"Skipped: {reason}.")
                continue
            print(result, flush=True)
            if arguments.data and "not on PATH" not in result:
                record(name, result)


if __name__ == "__main__":
    main()
