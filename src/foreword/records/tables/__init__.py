"""CSV, TSV and their like. Only this package knows about separators and title rows.

`reader` splits cells and finds headers for every caller. `lists` uses it for files that need no header, and `entries`
for lists of words or phrases. `detection` tells a table from prose, and `format` is the row of `RECORD_FORMATS`.
"""
