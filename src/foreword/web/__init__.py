"""`foreword serve`: a JSON API for models, and the page that uses it.

The page holds no rules about spaces or words: `writing.py` sends edits, and `page/editor.js` makes one only if the
text before it has not changed.
"""
