"""The Shannon game: how often a model's suggestions hold the next word, and the typing that they save."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foreword.jit.kernels import kernel
from foreword.model.backend import Backend
from foreword.runtime import threads
from foreword.runtime.arrays import Bytes, Doubles, Ints
from foreword.runtime.tallies import add_up
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon
from foreword.text.tokens import split_on_spaces
from foreword.text.white_space import NEWLINE
from foreword.text.wordtable import EOS, MARKERS, UNK

SUGGESTIONS = 5


@kernel
def _tally_rivals(probs: Doubles, target: int, spellings: Bytes, offsets: Ints, rivals: Ints) -> None:
    """rivals[n] counts the words that `predict` ranks above the target, and that share just n bytes of its start."""
    own = spellings[offsets[target] :]
    for word in range(len(MARKERS), len(probs)):
        if probs[word] >= probs[target] and (word < target or probs[word] > probs[target]):
            shared = 0
            while own[shared] != NEWLINE and spellings[offsets[word] + shared] == own[shared]:
                shared += 1
            rivals[shared] += 1


class Play(NamedTuple):
    """The counts of the game, for one word or added up over a text."""

    words: int = 0
    guessed_first: int = 0  # words that were the first suggestion, before any key
    suggested: int = 0  # words that were among the suggestions, before any key
    keys_unaided: int = 0  # keystrokes to type every word in full
    keys: int = 0  # keystrokes if each word is picked as soon as it is suggested

    def shares(self) -> dict[str, Any]:
        """The fields that --shannon adds to an `Evaluation`."""
        return {
            "top1_accuracy": self.guessed_first / max(self.words, 1),
            "top5_accuracy": self.suggested / max(self.words, 1),
            "keystroke_savings": (self.keys_unaided - self.keys) / max(self.keys_unaided, 1),
        }


def _play_word(lexicon: Lexicon, word: str, target: int, probs: Doubles) -> Play:
    unaided = len(word) + (not lexicon.rules.tokenizer.splits_words)  # a piece holds its own space
    if target == UNK or not probs[target] > 0:
        return Play(words=1, keys_unaided=unaided, keys=unaided)
    spellings, offsets = lexicon.vocabulary.laid_out
    rivals = np.zeros(len(word.encode()) + 1, np.int64)
    _tally_rivals(probs, target, spellings, offsets, rivals)
    ranks = np.cumsum(rivals[::-1])[::-1].tolist()  # after each number of bytes has been typed
    picks = (typed + 1 for typed in range(len(word)) if ranks[len(word[:typed].encode())] < SUGGESTIONS)
    return Play(1, ranks[0] == 0, ranks[0] < SUGGESTIONS, unaided, next(picks, unaided))


def play(model: Backend, corpus: Corpus) -> Play:
    """Count how many of a text's words the model suggests, and the keystrokes with and without its suggestions."""
    model.vocabulary.check_spelt()
    stepper = model.stepper

    def play_line(line: str) -> Play:
        words = split_on_spaces(line)
        ids = [token if token > EOS else UNK for token in model.vocabulary.ids_of(words)]
        return add_up(Play(), map(partial(_play_word, model.lexicon), words, ids, stepper.distributions(ids)))

    return add_up(Play(), threads.stream(play_line, model.lexicon.token_lines(corpus)))
