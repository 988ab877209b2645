"""`foreword serve` under concurrent clients."""

import json
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from pathlib import Path

from benchmarks.bench import FOREWORD, Bench, foreword, table
from benchmarks.ngram import corpus

CLIENTS, SECONDS = 50, 60

Request = tuple[str, dict[str, object]]


def requests_for(line: str) -> list[Request]:
    words = line.split()
    start = " ".join(words[: len(words) // 2])
    return [
        ("score", {"text": line}),
        ("predict", {"context": start}),
        ("generate", {"prompt": start, "max_tokens": 10}),
    ]


def client(port: int, requests: list[Request], deadline: float) -> list[tuple[float, bool]]:
    """The seconds that each request took, and whether it failed. The next goes out as soon as one is answered."""
    results, endless = [], cycle(requests)
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        while (began := time.perf_counter()) < deadline:
            route, fields = next(endless)
            try:
                connection.request("POST", f"/api/{route}", json.dumps(fields), {"Content-Type": "application/json"})
                answer = connection.getresponse()
                failed = not answer.read() or answer.status != 200
            except (OSError, HTTPException):
                connection.close()
                failed = True
            results.append((time.perf_counter() - began, failed))
    return results


def under_load(model: Path, requests: list[Request]) -> list[str]:
    with subprocess.Popen([FOREWORD, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"http://.*:(\d+)/", line)))
            deadline = time.perf_counter() + SECONDS
            with ThreadPoolExecutor(CLIENTS) as pool:
                each = list(pool.map(lambda n: client(port, requests[n::CLIENTS], deadline), range(CLIENTS)))
        finally:
            server.terminate()
    seconds, failed = zip(*(result for results in each for result in results), strict=True)
    percentiles = statistics.quantiles(seconds, n=100)
    return [f"{len(seconds):,}", f"{sum(failed):,}", *(f"{percentiles[n - 1] * 1000:,.0f} ms" for n in (50, 99))]


def serving(bench: Bench) -> str:
    text = corpus(bench)
    with text.open(encoding="utf-8") as lines:
        requests = [request for line in islice(lines, 5000) if len(line) < 300 for request in requests_for(line)]
    rows = []
    for name, flags in [("5-gram", []), ("LSTM", ["--model", "lstm", "--max-vocab", 10_000, "--minutes", 0.25])]:
        foreword("train", text, "-o", model := bench.fresh("served.fw"), *flags)
        rows.append([name, *under_load(model, requests)])
    return table(["Model", "Requests", "Errors", "Median latency", "99th percentile"], rows)
