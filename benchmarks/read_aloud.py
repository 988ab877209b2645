"""Make the audio of the `whisper` benchmark: Piper's voices take turns to read held-out earnings sentences.

It needs `pip install piper-tts huggingface-hub`, and writes spoken/{dev,test}/ and spoken/{dev,test}.txt.
"""

import argparse
import wave
from itertools import cycle
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice

VOICES = ["en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium"]
SENTENCES = {"dev": 40, "test": 60}
WORDS = range(4, 31)


def load_voice(name: str) -> PiperVoice:
    model, config = (hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    data = parser.parse_args().data
    voices = list(map(load_voice, VOICES))
    trained_on = set((data / "speech/earnings.train.txt").read_text(encoding="utf-8").splitlines())
    for part, wanted in SENTENCES.items():
        lines = (data / f"speech/earnings.{part}.txt").read_text(encoding="utf-8").lower().splitlines()
        rows = [line.split(" ", 1) for line in lines]
        rows = [(name, text) for name, text in rows if len(text.split()) in WORDS and text not in trained_on][:wanted]
        folder = data / "spoken" / part
        folder.mkdir(parents=True, exist_ok=True)
        for (name, text), voice in zip(rows, cycle(voices)):
            with wave.open(str(folder / f"{name}.wav"), "wb") as file:
                voice.synthesize_wav(f"{text}.", file)
        folder.with_suffix(".txt").write_text("".join(f"{name} {text}\n" for name, text in rows), encoding="utf-8")


if __name__ == "__main__":
    main()
