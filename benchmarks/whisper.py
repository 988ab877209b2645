"""Whisper's word error rate with and without a model, on the audio that read_aloud.py makes."""

import importlib.util
from pathlib import Path

import foreword
from benchmarks.bench import Bench, Unavailable, table

RECOGNIZER = "openai/whisper-tiny"
BEAM = 4
_BATCH = 10
_MOST_TOKENS = 80  # twice the longest sentence's


class Listener:
    """Whisper on a folder of audio, whose references are in a .txt file of the same name."""

    def __init__(self, folder: Path) -> None:
        import numpy as np
        import torch
        from transformers import AutoProcessor, WhisperForConditionalGeneration

        from foreword.uses.decode.files.audio import read_audio

        self.processor = AutoProcessor.from_pretrained(RECOGNIZER)
        self._network = WhisperForConditionalGeneration.from_pretrained(RECOGNIZER)
        rows = [line.split(" ", 1) for line in folder.with_suffix(".txt").read_text(encoding="utf-8").splitlines()]
        rows.sort(key=lambda row: (folder / f"{row[0]}.wav").stat().st_size)  # so that a batch ends together
        self._references = [self.processor.tokenizer.normalize(text) for _, text in rows]
        encoded = []
        for name, _ in rows:
            samples = np.concatenate(list(read_audio(str(folder / f"{name}.wav"), 16_000)))
            features = self.processor(samples, sampling_rate=16_000, return_tensors="pt").input_features
            with torch.no_grad():
                encoded.append(self._network.get_encoder()(features).last_hidden_state)
        self._encoded = torch.cat(encoded)

    def measure(self, processors: list, beam: int) -> tuple[float, float]:
        """The word error rate in percent, and the words of output for each word of the references."""
        import jiwer
        from transformers.modeling_outputs import BaseModelOutput

        texts = []
        for batch in self._encoded.split(_BATCH):
            ids = self._network.generate(
                encoder_outputs=BaseModelOutput(batch),
                language="en",
                num_beams=beam,
                max_new_tokens=_MOST_TOKENS,
                logits_processor=processors,
            )
            texts += map(self.processor.tokenizer.normalize, self.processor.batch_decode(ids, skip_special_tokens=True))
        length = len(" ".join(texts).split()) / len(" ".join(self._references).split())
        return 100 * jiwer.wer(self._references, texts), length


def models(bench: Bench) -> dict[str, foreword.LanguageModel]:
    text = bench.text("speech/earnings.train.txt")
    return {
        "words": foreword.train(text),
        "Whisper's tokens": foreword.train(text, tokenizer=f"hf:{RECOGNIZER}"),
    }


def whisper(bench: Bench) -> str:
    if not all(map(importlib.util.find_spec, ("transformers", "soundfile", "soxr"))):
        raise Unavailable("it needs the speech extra")
    listener = Listener(bench.text("spoken/test"))
    fusions = {name: [foreword.compat.LogitsProcessor(lm, listener.processor)] for name, lm in models(bench).items()}
    rows = []
    for name, processors in ({"none": []} | fusions).items():
        results = (listener.measure(processors, beam) for beam in (1, BEAM))
        rows.append([name, *(cell for rate, length in results for cell in (f"{rate:.2f}%", f"{length:.3f}"))])
    return table(["Model", "Greedy: WER", "Length", f"Beam of {BEAM}: WER", "Length"], rows)
