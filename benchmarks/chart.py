"""Draw the manual's ratios against KenLM: `python -m benchmarks.chart`."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
_TABLES = ("ngram", "bounded", "arpa", "calls", "filtering")
_ROW = re.compile(r"^\| (.*?) \|.*\*\*([\d.]+)\*\*(?: \(([\d.]+) to ([\d.]+)\))? \|$", re.MULTILINE)


def draw() -> None:
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    rows = [row for name in _TABLES for row in _ROW.findall(page.split(f"<!-- {name} -->")[1].split("<!-- end")[0])]
    rows = [row for row in rows if "against our" not in row[0]]
    figure = Figure((10, 0.3 * len(rows) + 0.7), layout="constrained")
    axes = figure.subplots()
    for place, (_, *figures) in enumerate(rows):
        median, least, most = (float(figure or figures[0]) for figure in figures)
        axes.barh(place, median - 1, left=1, color="#2a6f97" if median >= 1 else "#c8553d")
        axes.plot([least, most], [place, place], color="black", linewidth=1)
        axes.text(1.08 * max(most, 1), place, figures[0], va="center")
    axes.set_yticks(range(len(rows)), [row[0].replace("`", "") for row in rows])
    axes.set(xscale="log", xlabel="times faster than KenLM, with the range", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xticks(ticks := [0.2, 0.5, 1, 2, 5, 10, 20], map(str, ticks))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "foreword"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    draw()
