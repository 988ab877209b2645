"""Whole-process measurements, paired with peers. See docs/benchmarks.md."""
