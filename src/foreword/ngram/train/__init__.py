"""Count a text's n-grams, and smooth the counts into a trie."""
