"""Find n-grams in a trie, and score text with them."""
