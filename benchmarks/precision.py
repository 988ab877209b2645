"""`--precision fast` against `exact`: the time that it takes, and the word errors that it makes.

As a script, with the data folder as its argument, this prints the times. The instruction set is fixed for a process.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import foreword as library
from benchmarks.bench import Bench, foreword, run, table
from benchmarks.ngram import trained
from benchmarks.pretrained import SMOLLM2
from foreword.runtime import threads

_MODEL = f"hf:{SMOLLM2}"
_RECOGNIZER = "hf:facebook/wav2vec2-base-960h"
_AS_ON_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
_PROCESSORS: dict[str, dict[str, str]] = {"as it is": {}, "limited to AVX2": _AS_ON_AVX2}
_PRECISIONS = ("exact", "fast")
_TIMED_BATCHES = 4
_LISTS_IN_BATCH = 15
_TIMED_RECORDINGS = 5
_TYPED_LINE = "To Sherlock Holmes she is always"
_TYPED_KEYS = 120
_TUNING_LISTS = 100


def _paired_seconds(work: Callable[[str, Any], object], items: Iterable[Any]) -> list[list[float]]:
    """For each precision, the CPU seconds of each item. The two take turns, and the first item only warms them up."""

    def seconds(precision: str, item: Any) -> float:
        started = time.process_time()
        work(precision, item)
        return time.process_time() - started

    pairs = [[seconds(precision, item) for precision in _PRECISIONS] for item in items]
    return [list(side) for side in zip(*pairs[1:], strict=True)]


def _times(data: Path) -> dict[str, list[float]]:
    from foreword.uses.decode.recognizers.families import load_recognizer

    models = {precision: library.load(_MODEL, device="cpu", precision=precision) for precision in _PRECISIONS}
    lists = [one["input"] for one in json.loads((data / "nbest/test_atis.json").read_text(encoding="utf-8"))]
    batches = [lists[-1:], *(lists[at::_TIMED_BATCHES][:_LISTS_IN_BATCH] for at in range(_TIMED_BATCHES))]
    rescoring = _paired_seconds(lambda precision, batch: library.rescore(models[precision], batch, weight=1), batches)

    book = " ".join((data / "raw/sherlock-holmes.txt").read_text(encoding="utf-8").split())
    text = book[book.index(_TYPED_LINE) :][:_TYPED_KEYS]
    ends = range(len(text) + 1)
    keys = _paired_seconds(lambda precision, end: models[precision].complete(text[:end]), ends)

    recognizers = {precision: load_recognizer(_RECOGNIZER, "cpu", precision) for precision in _PRECISIONS}
    paths = sorted((data / "speech/earnings.test").glob("*.wav"))[: _TIMED_RECORDINGS + 1]
    hearing = _paired_seconds(lambda precision, path: list(recognizers[precision].frames(str(path))), paths)

    in_words = [[seconds for seconds, key in zip(side, text, strict=True) if key.isalpha()] for side in keys]
    return {
        f"`rescore`, {_TIMED_BATCHES * _LISTS_IN_BATCH} lists": list(map(sum, rescoring)),
        f"wav2vec2, {_TIMED_RECORDINGS} recordings": list(map(sum, hearing)),
        "`complete`, the median letter": list(map(statistics.median, in_words)),
    }


def fast_speed(bench: Bench) -> str:
    data = bench.text("speech/earnings.test").parents[1]
    rows = []
    for processor, limits in _PROCESSORS.items():
        times = json.loads(run(sys.executable, "-m", "benchmarks.precision", data, env=limits).out)
        for work, (exact, fast) in times.items():
            rows.append([work, processor, f"{exact:.3g} s", f"{fast:.3g} s", f"**{exact / fast:.1f}**"])
    return table(["Work", "Processor", "`exact`", "`fast`", "Times faster"], rows)


def fast_errors(bench: Bench) -> str:
    def summary(*arguments: object, env: dict[str, str] | None = None) -> dict[str, Any]:
        return json.loads(foreword(*arguments, "--json", env=env).out)

    def fast_summaries(*arguments: object) -> list[dict[str, Any]]:
        return [summary(*arguments, env=limits) for limits in _PROCESSORS.values()]

    development = bench.fresh("dev.json")
    lists = json.loads(bench.text("nbest/train_atis.json").read_text(encoding="utf-8"))
    development.write_text(json.dumps(lists[:_TUNING_LISTS]), encoding="utf-8")
    rescore = ("rescore", _MODEL, bench.text("nbest/test_atis.json"), "--tune", development)
    rescored = [summary(*rescore, "--precision", "exact"), *fast_summaries(*rescore)]
    model = trained(bench, "calls-4.fw", bench.text("speech/earnings.train.txt"), "--order", 4)
    references = "--references", bench.text("speech/earnings.test.txt"), "--compare", "caseless"
    decode = ("decode", model, "--weight", 2.25, *references)
    decoded = [
        summary(*decode, bench.text("speech/earnings.test.npz"), "--labels", bench.text("speech/labels.json")),
        *fast_summaries(*decode, bench.text("speech/earnings.test"), "--recognizer", _RECOGNIZER),
    ]
    rows = [
        ["ATIS, rescored by SmolLM2", *(f"{result['wer_after']:.2f}%" for result in rescored)],
        ["earnings, wav2vec2 alone", *(f"{result['wer_before']:.2f}%" for result in decoded)],
        ["earnings, wav2vec2 with a 4-gram at weight 2.25", *(f"{result['wer_after']:.2f}%" for result in decoded)],
    ]
    return table(["Word error rate", "`exact`", "`fast`", "`fast`, limited to AVX2"], rows)


if __name__ == "__main__":
    with threads.limit(1):
        print(json.dumps(_times(Path(sys.argv[1]))))
