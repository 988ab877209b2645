"""SRILM's rules for smoothing, mixing and pruning, in dictionaries and loops. A model need not list any suffix."""

import math
from collections import Counter, defaultdict

import twins

EPSILON = 3e-6


class Model:
    def __init__(self, words, order):
        self.words = words  # that can be predicted
        self.order = order
        self.listed = defaultdict(dict)  # context -> word -> probability
        self.backoffs = {}

    def prob(self, word, context):
        if word in self.listed.get(context, ()):
            return self.listed[context][word]
        return self.backoffs.get(context, 1) * self.prob(word, context[1:]) if context else 0

    def contexts(self, length):
        return [context for context in self.listed if len(context) == length]

    def rests(self, context):
        seen = self.listed[context]
        rests = 1 - sum(seen.values()), 1 - sum(self.prob(word, context[1:]) for word in seen)
        return [rest if abs(rest) > EPSILON else 0 for rest in rests]

    def renormalise(self, lengths=None):
        for length in lengths or range(self.order):
            for context in self.contexts(length):
                seen = self.listed[context]
                rest, below = self.rests(context)
                if not context:
                    takers = [word for word in self.words if not seen.get(word)] or self.words
                    seen.update({word: seen.get(word, 0) + rest / len(takers) for word in takers})
                elif below:
                    self.backoffs[context] = rest / below
                else:
                    seen.update({word: prob / (1 - rest) for word, prob in seen.items()})
                    self.backoffs[context] = 1

    def list_contexts(self):
        for length in range(self.order - 1, 1, -1):
            for context in self.contexts(length):
                if self.listed[context]:
                    self.listed[context[:-1]][context[-1]] = self.prob(context[-1], context[:-1])

    def prune(self, threshold, least_order=2):
        for length in range(self.order - 1, least_order - 2, -1):
            needed = {context[-length - 1 :] for context, seen in self.listed.items() if seen}
            for context in self.contexts(length):
                rest, below = self.rests(context)
                history = self.prob("</s>" if context[0] == "<s>" else context[0], ())
                history *= math.prod(self.prob(context[i], context[:i]) for i in range(1, length))
                for word, prob in list(self.listed[context].items()):
                    lower = self.prob(word, context[1:])
                    backoff = (rest + prob) / (below + lower)
                    loss = prob * math.log(prob / (backoff * lower)) + rest * math.log(self.backoffs[context] / backoff)
                    if math.expm1(history * loss) < threshold and (*context, word) not in needed:
                        del self.listed[context][word]
        self.renormalise()

    def prune_low_probs(self):
        dropped = True
        while dropped:
            dropped = False
            for context in sorted(filter(None, self.listed), key=len):
                for word, prob in list(self.listed[context].items()):
                    if self.backoffs.get(context, 1) * self.prob(word, context[1:]) > prob * (1 + 1e-6):
                        del self.listed[context][word]
                        dropped = True
            self.renormalise()


def mixed(models, weights):
    mixture = Model(sorted({word for model in models for word in model.words}), max(model.order for model in models))
    for model in models:
        for context, seen in model.listed.items():
            for word in seen:
                total = sum(weight * part.prob(word, context) for part, weight in zip(models, weights, strict=True))
                mixture.listed[context][word] = total / sum(weights)
    mixture.renormalise()
    return mixture


def _discount(method, n):
    """From the counts of counts `n`, a function from a count to what is taken from it."""
    if method == "good-turing":
        limit = next((k for k in range(n["limit"], 0, -1) if n[1] and n[k + 1]), 0)
        taken = {}
        for c in filter(n.get, range(1, limit + 1)):
            common = (limit + 1) * n[limit + 1] / n[1]
            turing = (c + 1) * n[c + 1] / (c * n[c])
            if common != 1 and turing <= 1 and (turing - common) / (1 - common) > EPSILON:
                taken[c] = c - c * (turing - common) / (1 - common)
        return lambda c: taken.get(c, 0)
    if method == "ukndiscount":
        return lambda c: n[1] / (n[1] + 2 * n[2])
    return lambda c: method if isinstance(method, float) else 0


def estimate(lines, words, order, method, interpolate=False, least=(1, 1, 2, 2), at_end=False):
    """`method` is a flag's name, or the number of -cdiscount. The model is open if `words` has `<unk>`."""
    raw = twins.count_ngrams([[word if word in words else "<unk>" for word in line.split()] for line in lines], order)
    counts = dict(raw)
    if method == "ukndiscount":
        preceded = Counter(gram[1:] for gram in raw)
        counts.update({gram: preceded[gram] for gram in raw if len(gram) < order and gram[0] in words})
    model = Model(words, order)
    for length in range(order):
        grams = [gram for gram in raw if len(gram) == length + 1 and gram[-1] in words]
        n = Counter((raw if at_end else counts)[gram] for gram in grams)
        n["limit"] = 7 if length else 1
        discount = _discount(method, n)
        following = defaultdict(dict)
        for gram in grams:
            if "<unk>" in words or "<unk>" not in gram:
                following[gram[:-1]][gram[-1]] = counts[gram]
        for context, seen in following.items():
            total = sum(seen.values()) + len(seen) * (method == "wbdiscount")
            kept = {word: c - discount(c) for word, c in seen.items() if c >= least[length] and c > discount(c)}
            shared = (total - sum(c - discount(c) for c in seen.values())) * interpolate
            while True:
                lower = {word: model.prob(word, context[1:]) if context else 1 / len(words) for word in kept}
                probs = {word: (own + shared * lower[word]) / total for word, own in kept.items()}
                if len(seen) == len(words) or sum(probs.values()) <= 1 - EPSILON:
                    break
                total += not shared
                shared = 0
            model.listed[context] = probs
        model.renormalise([length])
    model.list_contexts()
    return model
