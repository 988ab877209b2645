"""The table of formats in which transcripts are written. Each gives the lines for some utterances."""

import html
import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from foreword.uses.decode.files.cues import TimedWord, cues_of
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.transcript import Transcript


class Decoded(NamedTuple):
    recording: Recording
    transcript: Transcript
    frame_rate: float

    def words(self) -> list[TimedWord]:
        """Their times count from the start of the file, of which the recording may be a part."""
        offset, rate = self.recording.offset, self.frame_rate
        return [
            TimedWord(text, round(offset + start / rate, 3), round(offset + end / rate, 3), round(confidence, 3))
            for text, start, end, confidence in self.transcript.words
        ]

    def as_dict(self) -> dict[str, Any]:
        words = [word._asdict() for word in self.words()]
        return {"utterance": self.recording.name, "text": self.transcript.text, "words": words}


Writer = Callable[[Iterable[Decoded]], Iterator[str]]


def _text(utterances: Iterable[Decoded]) -> Iterator[str]:
    return (f"{decoded.recording.name} {decoded.transcript.text}".rstrip() for decoded in utterances)


def _json(utterances: Iterable[Decoded]) -> Iterator[str]:
    return (json.dumps(decoded.as_dict(), ensure_ascii=False) for decoded in utterances)


def _ctm(utterances: Iterable[Decoded]) -> Iterator[str]:
    """NIST's CTM: the utterance, a channel, the start, the duration, the word and its confidence."""
    for decoded in utterances:
        for text, start, end, confidence in decoded.words():
            yield f"{decoded.recording.name} 1 {start:.3f} {end - start:.3f} {text} {confidence:.3f}"


def _srt(utterances: Iterable[Decoded]) -> Iterator[str]:
    """SRT has tags and no entities, so an ampersand stays as it is."""
    for number, cue in enumerate(cues_of(_in_time(utterances)), 1):
        yield from (str(number), f"{_timestamp(cue.start, ',')} --> {_timestamp(cue.end, ',')}")
        yield from (line.replace("<", "&lt;").replace(">", "&gt;") for line in [*cue.lines, ""])


def _vtt(utterances: Iterable[Decoded]) -> Iterator[str]:
    yield from ("WEBVTT", "")
    for cue in cues_of(_in_time(utterances)):
        yield f"{_timestamp(cue.start, '.')} --> {_timestamp(cue.end, '.')}"
        yield from (html.escape(line, quote=False) for line in [*cue.lines, ""])


def _in_time(utterances: Iterable[Decoded]) -> list[TimedWord]:
    parts = sorted((decoded.recording.offset, decoded.words()) for decoded in utterances)
    return [word for _, words in parts for word in words]


def _timestamp(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"


def _nbest(n: int, utterances: Iterable[Decoded]) -> Iterator[str]:
    """HyPoradise's format as JSON Lines, which has room for the scores and the reference."""
    for recording, transcript, _ in utterances:
        best = transcript.nbest(n)
        scores = [round(score, 4) if math.isfinite(score) else -1e30 for _, score in best]
        record = {"id": recording.name, "input": [text for text, _ in best], "score": scores}
        reference = {} if recording.reference is None else {"output": recording.reference}
        yield json.dumps(record | reference, ensure_ascii=False)


def nbest_writer(n: int) -> Writer:
    return partial(_nbest, n)


WRITERS: dict[str, Writer] = {"txt": _text, "jsonl": _json, "ctm": _ctm, "srt": _srt, "vtt": _vtt}
SUBTITLES = ("srt", "vtt")
