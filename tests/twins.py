"""Slow, plain versions of the fast code, in dictionaries and loops."""

import math
from collections import Counter, defaultdict
from pathlib import Path


def count_ngrams(sentences, order):
    counts = Counter()
    for words in sentences:
        marked = ("<s>", *words, "</s>")
        for n in range(1, order + 1):
            counts.update(marked[i : i + n] for i in range(len(marked) - n + 1))
    return counts


class KneserNey:
    """Interpolated modified Kneser-Ney, as Chen and Goodman (1998) give it."""

    def __init__(self, sentences, order):
        raw = count_ngrams(sentences, order)
        preceded = Counter(gram[1:] for gram in raw)
        self.order, self.following = order, defaultdict(dict)
        for gram, count in raw.items():
            if gram != ("<s>",):
                self.following[gram[:-1]][gram[-1]] = (
                    count if len(gram) == order or gram[0] == "<s>" else preceded[gram]
                )
        self.words = sorted({*self.following[()], "<unk>"})

    def discounts(self, length):
        n = Counter(c for context, seen in self.following.items() if len(context) == length for c in seen.values())
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            found = [c - (c + 1) * y * n[c + 1] / n[c] for c in (1, 2, 3)]
            if min(found) > 0:
                return [0, *found]
        return [0, 0.5, 1, 1.5]

    def prob(self, word, context):
        lower = self.prob(word, context[1:]) if context else 1 / len(self.words)
        if not (seen := self.following.get(context)):
            return lower
        discounts, count = self.discounts(len(context)), seen.get(word, 0)
        spared = sum(discounts[min(c, 3)] for c in seen.values())
        return (count - discounts[min(count, 3)] + spared * lower) / sum(seen.values())


class Arpa:
    """The back-off definition, on a clean ARPA file."""

    def __init__(self, path):
        rows = [line.split("\t") for line in Path(path).read_text(encoding="utf-8").split("\n") if "\t" in line]
        self.log10_probs = {tuple(row[1].split(" ")): float(row[0]) for row in rows}
        self.log10_backoffs = {tuple(row[1].split(" ")): float(row[2]) for row in rows if len(row) > 2}
        self.order = max(map(len, self.log10_probs))
        self.words = [gram[0] for gram in self.log10_probs if len(gram) == 1 and gram != ("<s>",)]

    def prob(self, word, context):
        if (*context, word) in self.log10_probs:
            return 10 ** self.log10_probs[*context, word]
        return 10 ** self.log10_backoffs.get(context, 0) * self.prob(word, context[1:])


def sentence_probs(twin, words):
    marked = ("<s>", *(word if word in twin.words else "<unk>" for word in words), "</s>")
    return [twin.prob(marked[i], marked[max(0, i - twin.order + 1) : i]) for i in range(1, len(marked))]


def score(twin, words):
    return sum(map(math.log10, sentence_probs(twin, words)))
