"""From a corpus to the arrays of `index.py`."""
