"""A transcript whose hotwords are spelt as their list has them."""

from functools import cached_property

from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.transcript import Alternative, Transcript, Word
from foreword.uses.unspaced import with_word_ends


class RespeltTranscript(Transcript):
    """It shares the lattice of the other, which keeps the recogniser's spelling."""

    def __init__(self, heard: Transcript, hotwords: HotwordFinder) -> None:
        self._share_lattice_of(heard)
        self._heard = heard
        self._hotwords = hotwords
        self.text = hotwords.respell(heard.text)

    def nbest(self, n: int) -> list[Alternative]:
        texts: dict[str, float] = {}
        for text, score in self._heard.nbest(n):
            texts.setdefault(self._hotwords.respell(text), score)
        return list(map(Alternative._make, texts.items()))

    @cached_property
    def words(self) -> list[Word]:
        """If a phrase's number of words changes, as from `Wi Fi` to `Wi-Fi`, its time is divided among them."""
        text = self._heard.text
        pending = list(self._hotwords.occurrences(text))[::-1]
        words: list[Word] = []
        group: list[Word] = []  # the words that hotwords tie together
        spelt = ""  # their new text, up to the character `done` of the old
        done = end = 0
        for word in self._heard.words:
            group.append(word)
            end = text.find(word.text, end) + len(word.text)
            while pending and pending[-1].start < end:
                respelling = pending.pop()
                spelt += text[done : respelling.start] + respelling.text
                done = respelling.end
            if done <= end:
                words += _retimed(with_word_ends(spelt + text[done:end]).split(), group)
                group, spelt, done = [], "", end
        return words


def _retimed(texts: list[str], heard: list[Word]) -> list[Word]:
    if len(texts) == len(heard):
        return [word._replace(text=text) for word, text in zip(heard, texts, strict=True)]
    start, frames = heard[0].start, heard[-1].end - heard[0].start
    bounds = [start + frames * at // len(texts) for at in range(len(texts) + 1)]
    confidence = min(word.confidence for word in heard)
    return [Word(text, bounds[at], max(bounds[at] + 1, bounds[at + 1]), confidence) for at, text in enumerate(texts)]
