"""`WhisperRecognizer`: from a batch of windows to the plausible texts of each."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from torch import Tensor

from foreword.runtime.arrays import Floats, Ints
from foreword.runtime.pretrained import Pretrained
from foreword.uses.decode.pieces.fusion import PieceFusion
from foreword.uses.decode.recognizers.hypotheses import NOTHING, Heard, Hypothesis, Piece
from foreword.uses.decode.recognizers.piece_engine import PieceRecognizer
from foreword.uses.decode.revision import SecondPassDefaults
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import Calibration
from foreword.uses.decode.whisper.alignment import sounding_frames, token_starts, without_pauses
from foreword.uses.decode.whisper.detours import Detour, DetourSearch
from foreword.uses.decode.whisper.greedy import Search, WindowDecoder, taken
from foreword.uses.decode.whisper.network import NO_PARENT, Encoded, TokenTree, WhisperNetwork
from foreword.uses.decode.whisper.tokens import WhisperTokens

_CPU_BATCH = 8  # the most windows that are searched together
_GPU_BATCH = 32
_CPU_BATCH_BYTES = 1 << 28  # of their cross-attention's keys and values
_GPU_BATCH_SHARE = 0.125  # the same, of a GPU's memory
_BONUS_PER_LETTER = 0.4  # nats, for each of a hotword's letters after these first ones
_FIRST_LETTERS = 3


class Audio(NamedTuple):
    encoded: Encoded
    sounding: Ints  # the frames that are not quiet


class WhisperRecognizer(PieceRecognizer):
    # These were chosen on the development sets of docs/benchmarks.md.
    defaults = SearchSettings(beam=5, weight=0.2, penalty=-0.3, unk_penalty=0.0)
    second_pass_defaults = SecondPassDefaults(
        added_weight=0.25, added_ngram_weight=0.05, clear_share=0.5, clear_cut=0.5, word_bonus=0.75
    )
    second_pass_beam = 8
    calibration = Calibration(intercept=1.0, of_margin=0.11, of_log_surprisal=-0.91)
    cpu_batch_seconds = 0.0  # one window has frames enough to fill the products

    def __init__(self, model: Pretrained, device: str | None, precision: str | None, language: str | None) -> None:
        super().__init__(model, device, precision)
        with model.loading("AutoModelForSpeechSeq2Seq") as network:
            config, generation = network.config, network.generation_config
            self._tokens = WhisperTokens(self.tokenizer, config, generation, model.name)
            self._language = self._tokens.language_code(language) if language else None
            self._network = WhisperNetwork(network.to(self.device), self.extractor, thins_padding=self.is_fast)
            self.set_precision([network], self._first_logits)
        later_layers = range(config.decoder_layers // 2, config.decoder_layers)
        all_later = [(layer, head) for layer in later_layers for head in range(config.decoder_attention_heads)]
        named = getattr(generation, "alignment_heads", None) or []  # a distilled model may name its teacher's
        self._alignment_heads = named if named and max(named)[0] < config.decoder_layers else all_later
        self.spellings = self._tokens.spellings
        self.frame_rate = self.rate / self._network.samples_per_frame
        self.window_seconds = self._network.window_frames / self.frame_rate
        window_bytes = 2 * config.decoder_layers * self._network.window_frames * config.d_model * 4
        batch_bytes = int(_GPU_BATCH_SHARE * self.gpu_bytes) or _CPU_BATCH_BYTES
        self.batch_size = min(_GPU_BATCH if self.gpu_bytes else _CPU_BATCH, max(1, batch_bytes // window_bytes))

    def _first_logits(self, samples: Floats) -> Any:
        network = self._network
        (encoded,) = network.encode([samples])
        return network.logits(network.decode([TokenTree(encoded).chain(NO_PARENT, [self._tokens.start])]))

    def hotword_bonus(self, phrase: str, weight: float) -> float:
        """A long name is harder for Whisper to spell, and less like any other word. It may earn twice its weight."""
        return weight + max(0.0, min(weight, _BONUS_PER_LETTER * (len(phrase) - _FIRST_LETTERS)))

    def encode(self, windows: Sequence[Floats]) -> list[Audio]:
        network = self._network
        batches = self.batches([int(self.window_seconds * self.rate)] * len(windows), min_fill=1)
        encoded = [one for batch in batches for one in network.encode(windows[batch])]
        sounding = [sounding_frames(window, network.samples_per_frame) for window in windows]
        return list(map(Audio, encoded, sounding))

    def search(self, encoded: Sequence[Audio], fusion: PieceFusion, beam: int) -> list[Heard]:
        """The windows' searches advance together, so that a step reads the decoder's weights once for all."""
        searches = [self._search(audio, fusion, beam) for audio in encoded]
        results = [NOTHING] * len(searches)
        waiting = {at: next(search) for at, search in enumerate(searches)}
        while waiting:
            additions = list(waiting.values())
            logits: Tensor = self._network.logits(self._network.decode(additions))
            for at, own in zip(list(waiting), logits.split([len(one.tokens) for one in additions]), strict=True):
                try:
                    waiting[at] = searches[at].send(own)
                except StopIteration as stop:
                    results[at] = stop.value
                    del waiting[at]
        return results

    def _search(self, audio: Audio, fusion: PieceFusion, beam: int) -> Search[Heard]:
        decoder = WindowDecoder(audio.encoded, self._tokens, self._network.max_tokens)
        steps = yield from decoder.greedy(self._language)
        if len(steps) < 2:
            return NOTHING
        detours = yield from DetourSearch(decoder, steps, fusion).run(1 if decoder.is_cut_short else beam)
        greedy = self._aligned(audio, decoder.prompt, taken(steps), [step.choices[0][1] for step in steps])
        texts = [greedy, *(self._with_detour(audio, greedy, detour) for detour in detours)]
        hypotheses = [Hypothesis(pieces[:-1], sum(piece.log_prob for piece in pieces)) for pieces in texts]
        return Heard(taken(steps)[:-1], hypotheses, decoder.is_cut_short)

    def _aligned(self, audio: Audio, prompt: list[int], tokens: list[int], log_probs: list[float]) -> list[Piece]:
        """The last of the tokens is the end token."""
        attention = self._network.cross_attention(audio.encoded, prompt + tokens[:-1], self._alignment_heads)
        starts = token_starts(attention[:, len(prompt) - 1 :]).tolist()
        return list(self._pieces(audio, tokens, log_probs, [*starts, audio.encoded.frames]))

    def _with_detour(self, audio: Audio, greedy: list[Piece], detour: Detour) -> list[Piece]:
        """The tokens that are new share the time of those that they replace, by their lengths."""
        begin, end, tokens, log_probs = detour
        same = 0
        while same < min(len(tokens), end - begin) - 1 and tokens[-1 - same] == greedy[end - 1 - same].id:
            same += 1
        new = len(tokens) - same
        sizes = list(accumulate((self._tokens.letters[token] for token in tokens[:new]), initial=0))
        first, last = greedy[begin].start, greedy[end - same - 1].end
        bounds = [first + max(0, last - first) * size // max(1, sizes[-1]) for size in sizes]
        kept = zip(greedy[end - same : end], log_probs[new:], strict=True)
        return [
            *greedy[:begin],
            *self._pieces(audio, tokens[:new], log_probs[:new], bounds),
            *(piece._replace(log_prob=log_prob) for piece, log_prob in kept),
            *greedy[end:],
        ]

    def _pieces(
        self, audio: Audio, tokens: Sequence[int], log_probs: Sequence[float], bounds: Sequence[int]
    ) -> Iterator[Piece]:
        """Punctuation takes no time, so that a word ends where its sound does."""
        span = bounds[0], bounds[0] + 1
        for token, log_prob, (start, end) in zip(tokens, log_probs, pairwise(bounds), strict=True):
            is_spoken = self._tokens.letters[token] > 0
            span = without_pauses(start, end, audio.sounding) if is_spoken else (span[1] - 1, span[1])
            yield Piece(token, *span, log_prob)
