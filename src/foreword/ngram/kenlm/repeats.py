"""Words and n-grams that a binary holds more than once. `build_binary` keeps every copy, and a lookup finds one."""

import numpy as np

from foreword.jit.kernels import kernel
from foreword.ngram.kenlm.binary import Binary, entry_word, find_entry, first_extension, repeats_a_bucket
from foreword.ngram.kenlm.layout import SIZE, Layout
from foreword.runtime.arrays import Array, Ids, Mask


def hidden_words(layout: Layout) -> Ids:
    """The ids of the copies of words that no lookup finds. N-grams never name them."""
    hashes = layout.hashes
    ranked = hashes if layout.kind.trie else np.sort(hashes[hashes != 0])
    repeated = ranked[1:][ranked[1:] == ranked[:-1]]
    if not len(repeated):
        return np.zeros(0, np.uint32)
    places = np.flatnonzero(np.isin(hashes, repeated))
    if layout.kind.trie:
        hidden = [place for place in places.tolist() if _place_found(hashes, int(hashes[place])) != place]
    else:  # probing meets the earliest copy first
        places = places[layout.hash_ids[places].argsort()]
        hidden = np.delete(places, np.unique(hashes[places], return_index=True)[1]).tolist()
    return np.array(layout.hash_ids[hidden], np.uint32)


def _place_found(hashes: Array, wanted: int) -> int | None:
    """Where an interpolation search meets a hash. Which copy that is depends on its guesses, which are in float32."""
    begin, end = 0, len(hashes)
    low, high = 0, 2**64 - 1
    while begin < end:
        above, spread, width = np.array([wanted - low, high - low, end - begin], np.uint64).astype(np.float32)
        guess = min(begin + int(above / spread * width), end - 1)
        met = int(hashes[guess])
        if met == wanted:
            return guess
        if met < wanted:
            begin = guess + 1
            low = met
        else:
            end = guess
            high = met
    return None


@kernel
def _hidden_in_trie(file: Binary, level: int, hidden: Mask) -> int:
    """Count the copies that no lookup finds, and mark those that `hidden` has room for."""
    count = end = 0
    for suffix in range(file.levels[level - 1, SIZE] - (level == 1)):
        begin = end
        end = max(begin, first_extension(file, level - 1, suffix + 1))
        for node in range(begin + 1, end):
            word = entry_word(file, level, node)
            if word == entry_word(file, level, node - 1):
                count += 1
                if node < len(hidden):
                    found = find_entry(file, level, begin, end, word)
                    hidden[node - 1] = found != node - 1
                    hidden[node] = found != node
    return count


@kernel
def _hidden_in_table(file: Binary, level: int) -> int:
    count = 0
    for bucket in range(file.levels[level, SIZE]):
        count += repeats_a_bucket(file, level, bucket)
    return count


def hidden_entries(file: Binary, level: int) -> Mask:
    """For each entry of a trie's level above the unigrams, whether it is a copy that no lookup finds."""
    hidden = np.zeros(file.levels[level, SIZE], bool)
    _hidden_in_trie(file, level, hidden)
    return hidden


def count_repeated_ngrams(file: Binary) -> int:
    """How many n-grams above the unigrams are repeats. This reads the whole file."""
    levels = range(1, len(file.levels))
    if file.word_bits:
        return sum(_hidden_in_trie(file, level, np.zeros(0, bool)) for level in levels)
    return sum(_hidden_in_table(file, level) for level in levels)
