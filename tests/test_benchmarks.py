from pathlib import Path

from support import ROOT


def test_a_table_replaces_only_what_stands_between_its_markers(here, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import __main__ as benchmarks

    rest = "<!-- end -->\nprose\n<!-- two -->\n<!-- end -->\n"
    monkeypatch.setattr(benchmarks, "PAGE", Path(here("page", f"<!-- one -->\n{rest}")))
    for table in ("old\n", "new\n"):
        benchmarks.record("one", table)
    assert Path("page").read_text() == f"<!-- one -->\n\nnew\n\n{rest}"
