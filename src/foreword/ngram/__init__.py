"""N-gram models: a forward trie in flat arrays. The words after a context are contiguous, so its distribution is cheap.

- `trie/` has the arrays, plain or compact.
- `train/` counts with one radix-sort pass an order, which also yields each n-gram's parent and suffix. It smooths in
  linear passes over those links, with one kernel for every smoothing.
- `query/` scores a text or a sentence as a batch of searches in lock-step, with prefetching; or steps by one word.
- `edit/` builds a trie from n-grams in any order, within a `Budget`; and merges and prunes, in passes over the links.
- `io/` parses, sorts and formats ARPA and counts, in blocks on all threads.
- `kenlm/` queries KenLM's binaries in place, and writes them.

Opening a file checks only its arrays' sizes, so that it stays instant, and scoring clamps what it reads. Work that
follows the links goes through `NgramModel.plain_trie`, which checks them all.
"""
