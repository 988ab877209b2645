"""Whisper's own text for a window: the likeliest token at each step, but with no loop, and none where no one speaks."""

import math
from collections.abc import Generator, Sequence
from statistics import fmean
from typing import NamedTuple, TypeAlias, TypeVar

import torch
from torch import Tensor

from foreword.uses.decode.pieces.repetition import second_turn
from foreword.uses.decode.whisper.network import NO_PARENT, Addition, Encoded, TokenTree
from foreword.uses.decode.whisper.tokens import WhisperTokens

_TOP_K = 32
_TOKENS_PER_FRAME = 0.6  # 30 a second, which no speaker reaches. Those that start inside a character do not count
_SPARE_TOKENS = 16
_LOOP_TURNS = 8  # from which a repetition is a loop, even before the limit on tokens
_LOOP_TOKENS = 32
_MAX_EXITS = 3  # from loops, in one window. At the next loop the text ends
_NO_SPEECH_RATIO = 2.0  # of P(no speech) to the mean token's probability, from which the text is an invention
_NO_SPEECH_RATIO_AFTER_LOOP = 0.5  # since a loop is itself a sign of that

Result = TypeVar("Result")
Search: TypeAlias = Generator[Addition, Tensor, Result]
"""It yields the nodes that it needs and is sent their logits, so that several windows can share the decoder's steps."""

TopTokens = list[tuple[int, float]]
"""The likeliest next tokens, best first, each with its ln P."""


class Step(NamedTuple):
    node: int  # of the token before
    choices: TopTokens  # the first was taken


def taken(steps: Sequence[Step]) -> list[int]:
    return [step.choices[0][0] for step in steps]


class WindowDecoder:
    def __init__(self, audio: Encoded, tokens: WhisperTokens, max_positions: int) -> None:
        self.tokens = tokens
        self.tree = TokenTree(audio)
        self.prompt = [tokens.start]
        self.max_tokens = max_positions - tokens.MAX_PROMPT
        self.is_cut_short = False  # whether the greedy text needed more than that
        self._max_spoken = _SPARE_TOKENS + math.ceil(_TOKENS_PER_FRAME * audio.frames)

    def expand(self, parents: Sequence[int], tokens: Sequence[int]) -> Search[list[TopTokens]]:
        """Add nodes to the tree, and give what may follow each."""
        return self._choices((yield Addition(self.tree, parents, tokens)), self.tokens.suppressed)

    def greedy(self, language: str | None) -> Search[list[Step]]:
        """The last step is the end token's, and with no speech there is none. `language` may be left to Whisper."""
        tokens = self.tokens
        probs = (yield self.tree.chain(NO_PARENT, self.prompt))[0].softmax(-1)
        no_speech = 0.0 if tokens.no_speech is None else float(probs[tokens.no_speech])
        if tokens.languages and not language:
            language = list(tokens.languages)[int(probs[list(tokens.languages.values())].argmax())]
        self.prompt += tokens.after_start(language)
        logits = yield self.tree.chain(0, self.prompt[1:])
        (choices,) = self._choices(logits[-1:], tokens.suppressed + tokens.suppressed_first)
        steps = [Step(len(self.tree) - 1, choices)]
        has_looped = yield from self._continue_past_loops(steps)
        max_ratio = _NO_SPEECH_RATIO_AFTER_LOOP if has_looped else _NO_SPEECH_RATIO
        if no_speech > max_ratio * math.exp(fmean(step.choices[0][1] for step in steps)):
            return []
        if taken(steps)[-1] != tokens.end:
            self.is_cut_short = len(steps) == self.max_tokens
            steps[-1] = steps[-1]._replace(choices=[(tokens.end, 0.0)])
        return steps

    def _continue_past_loops(self, steps: list[Step]) -> Search[bool]:
        """Returns whether there was any. No repeat is banned: where tokens are bytes, every word has some."""
        yield from self._continue(steps)
        exits = 0
        while steps[-1].choices[0][0] != self.tokens.end and (turn := second_turn(taken(steps))):
            if exits == _MAX_EXITS:
                steps[turn.start :] = [steps[turn.start]._replace(choices=[(self.tokens.end, 0.0)])]
            else:
                self._leave_loop(steps, turn)
                yield from self._continue(steps)
            exits += 1
        return exits > 0

    def _continue(self, steps: list[Step]) -> Search[None]:
        """Append steps up to the end token, a limit or a loop."""
        text = taken(steps)
        spoken = sum(token not in self.tokens.inside_character for token in text)
        while text[-1] != self.tokens.end and len(text) < self.max_tokens and spoken < self._max_spoken:
            if second_turn(text, _LOOP_TURNS, _LOOP_TOKENS):
                return
            (choices,) = yield from self.expand([steps[-1].node], text[-1:])
            steps.append(Step(len(self.tree) - 1, choices))
            text.append(choices[0][0])
            spoken += text[-1] not in self.tokens.inside_character

    def _leave_loop(self, steps: list[Step], turn: range) -> None:
        """Cut the steps where Whisper came nearest to another text in this turn, and take that instead."""
        exits = {at: self._other_texts(steps[at].choices) for at in turn}
        at = min(turn, key=lambda at: steps[at].choices[0][1] - exits[at][0][1])
        steps[at:] = [steps[at]._replace(choices=exits[at])]

    def _other_texts(self, choices: TopTokens) -> TopTokens:
        """Those that end the text, or that differ from the first in more than letter case and punctuation."""
        end, forms = self.tokens.end, self.tokens.forms
        blocked = ("", forms[choices[0][0]].strip())
        others = [choice for choice in choices[1:] if choice[0] == end or forms[choice[0]].strip() not in blocked]
        return others or [(end, choices[-1][1])]

    def _choices(self, logits: Tensor, suppressed: list[int]) -> list[TopTokens]:
        logits = logits[:, : self.tokens.end + 1]
        logits[:, suppressed] = -torch.inf
        log_probs, tokens = logits.log_softmax(-1).topk(min(_TOP_K, logits.shape[1]))
        return [list(zip(*row, strict=True)) for row in zip(tokens.tolist(), log_probs.tolist(), strict=True)]
