"""Slow, plain versions of the fast code, in dictionaries and loops."""

import math
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path


def count_ngrams(sentences, order):
    counts = Counter()
    for words in sentences:
        marked = ("<s>", *words, "</s>")
        for n in range(1, order + 1):
            counts.update(marked[i : i + n] for i in range(len(marked) - n + 1))
    return counts


class Smoothed:
    """What the smoothings share. Each is as docs/ngram.md defines it."""

    continuations = False

    def __init__(self, sentences, order):
        self.raw = count_ngrams(sentences, order)
        preceded = Counter(gram[1:] for gram in self.raw)
        self.order, self.following = order, defaultdict(dict)
        for gram, count in self.raw.items():
            if gram != ("<s>",):
                plain = not self.continuations or len(gram) == order or gram[0] == "<s>"
                self.following[gram[:-1]][gram[-1]] = count if plain else preceded[gram]
        self.words = sorted({*self.following[()], "<unk>"})
        self.prob, self.counts_of_counts = cache(self.prob), cache(self.counts_of_counts)

    def counts_of_counts(self, length):
        return Counter(c for context, seen in self.following.items() if len(context) == length for c in seen.values())

    def lower(self, word, context):
        return self.prob(word, context[1:]) if context else 1 / len(self.words)

    def prob(self, word, context):
        seen = self.following.get(context)
        if not seen:
            return self.lower(word, context)
        return self.share_out(self.kept(seen, self.counts_of_counts(len(context))), word, context)

    def share_out(self, kept, word, context):
        """Interpolate: every word gets some of the rest."""
        return kept.get(word, 0) + (1 - sum(kept.values())) * self.lower(word, context)


class BackedOff(Smoothed):
    def share_out(self, kept, word, context):
        unseen = sum(self.lower(other, context) for other in self.words if other not in kept)
        if not unseen:
            return super().share_out(kept, word, context)
        return kept[word] if word in kept else (1 - sum(kept.values())) * self.lower(word, context) / unseen


class KneserNey(Smoothed):
    continuations = True

    def kept(self, seen, n):
        discounts = [0.5, 1, 1.5]
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            found = [c - (c + 1) * y * n[c + 1] / n[c] for c in (1, 2, 3)]
            discounts = found if min(found) > 0 else discounts
        return {word: (c - discounts[min(c, 3) - 1]) / sum(seen.values()) for word, c in seen.items()}


class Absolute(Smoothed):
    def kept(self, seen, n):
        discount = n[1] / (n[1] + 2 * n[2]) if n[1] and n[2] else 0.5
        return {word: (c - discount) / sum(seen.values()) for word, c in seen.items()}


class PlainKneserNey(Absolute):
    continuations = True


class WittenBell(Smoothed):
    def kept(self, seen, n):
        return {word: c / (sum(seen.values()) + len(seen)) for word, c in seen.items()}


class Katz(BackedOff):
    def kept(self, seen, n):
        for k in (5, 4, 3, 2):
            if all(n[c] for c in range(1, k + 2)) and (common := (k + 1) * n[k + 1] / n[1]) < 1:
                ratios = {c: ((c + 1) * n[c + 1] / (c * n[c]) - common) / (1 - common) for c in range(1, k + 1)}
                if all(1e-9 < ratio < 1 - 1e-9 for ratio in ratios.values()):
                    total = sum(seen.values()) + (min(seen.values()) > k)
                    return {word: ratios.get(c, 1) * c / total for word, c in seen.items()}
        return {word: (c - 0.5) / sum(seen.values()) for word, c in seen.items()}


class AddOne(BackedOff):
    def kept(self, seen, n):
        return {word: (c + 1) / (sum(seen.values()) + len(self.words)) for word, c in seen.items()}


class MaximumLikelihood(Smoothed):
    def prob(self, word, context):
        seen = self.following.get(context)
        return seen.get(word, 0) / sum(seen.values()) if seen else self.lower(word, context)


class CutOff(KneserNey):
    """An n-gram above order 1 that occurs once gives its whole count to the lower order."""

    def share_out(self, kept, word, context):
        left = {other: p for other, p in kept.items() if not context or self.raw[*context, other] > 1}
        return super().share_out(left, word, context)


SMOOTHINGS = {
    "kneser-ney": KneserNey,
    "kneser-ney-plain": PlainKneserNey,
    "absolute": Absolute,
    "witten-bell": WittenBell,
    "katz": Katz,
    "add-k": AddOne,
    "mle": MaximumLikelihood,
}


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


def stolcke_losses(arpa):
    """For each n-gram above order 1, the relative entropy to the model without it, summed word by word."""

    def history_prob(context):
        first = arpa.prob("</s>" if context[0] == "<s>" else context[0], ())
        return first * math.prod(arpa.prob(context[i], context[:i]) for i in range(1, len(context)))

    def loss(gram):
        context = gram[:-1]
        unlisted = [word for word in arpa.words if (*context, word) not in arpa.log10_probs or word == gram[-1]]
        old, lower = ([arpa.prob(word, known) for word in unlisted] for known in (context, context[1:]))
        new = [p * sum(old) / sum(lower) for p in lower]
        return history_prob(context) * sum(p * math.log(p / q) for p, q in zip(old, new, strict=True))

    return {gram: loss(gram) for gram in arpa.log10_probs if len(gram) > 1}


def history_shares(arpa):
    """How often each whole history comes up in the model's own text, by running the plain Markov chain."""
    shares, prob = {("<s>",): 1.0}, cache(arpa.prob)
    for _ in range(100):
        later = defaultdict(float)
        for history, share in shares.items():
            for word in arpa.words:
                state = ("<s>",) if word == "</s>" else (*history, word)[1 - arpa.order :]
                later[state] += share * prob(word, history)
        shares = later
    return shares


def ngram_flows(shares, writer, listed):
    """How often each of the `listed` n-grams is the longest match, if `writer` goes on from these histories."""
    flows = dict.fromkeys(listed, 0.0)
    for history, share in shares.items():
        for word in writer.words:
            gram = (*history, word)
            flows[next(gram[i:] for i in range(len(gram)) if gram[i:] in listed)] += share * writer.prob(word, history)
    return list(flows.values())
