"""The arrays that hold a back-off model, plain or compact."""

from foreword.ngram.trie.plain import Trie

__all__ = ["Trie"]  # old pickles look for it here
