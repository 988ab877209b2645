"""Readers of the plain files that users bring: lines, JSON, tables and word lists."""
