"""Reading and writing records: the lines of a text, the rows of a table, or the objects of JSON.

`formats` is the table of formats. Each has a module with a `Batch`, which reads it, and a `Writer`. `parts` are the
inputs of a corpus, `spans` cuts a large one, and `blocks` decodes a file into lines. `columns` reads a small file
whole, by its columns' names.
"""
