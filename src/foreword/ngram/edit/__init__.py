"""Make a trie from other n-grams: assemble, merge or prune."""
