"""Back-off n-gram models on a forward trie."""
