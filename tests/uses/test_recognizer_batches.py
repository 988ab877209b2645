"""Every family of recognisers hears the same in a batch as alone, and on a GPU as on a CPU."""

import numpy as np
import pytest

import foreword
from foreword.uses.decode.recognizers.base import Samples
from foreword.uses.decode.recognizers.families import load_recognizer

pytest.importorskip("soundfile")
pytest.importorskip("soxr")
torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from tiny_recognizers import WAV2VEC2, saved_ctc, saved_transducer, saved_whisper  # noqa: E402

RATE = 16_000
WIDTH = 128  # the least at which `--precision fast` converts a layer


def ctc_outputs(recognizer, sounds):
    return [np.concatenate(list(recognizer.frames(Samples("noise", sound)))) for sound in sounds]


def transducer_outputs(recognizer, sounds):
    with recognizer.running():
        return recognizer.encode(sounds)


def whisper_outputs(recognizer, sounds):
    with recognizer.running():
        return [audio.encoded.values[-1].cpu().numpy() for audio in recognizer.encode(sounds)]


FAMILIES = {
    "CTC": (
        lambda folder: saved_ctc(folder, **WAV2VEC2 | {"hidden_size": WIDTH, "initializer_range": 0.1}),
        ctc_outputs,
    ),
    "TDT": (lambda folder: saved_transducer(folder, "TDT", WIDTH, blank_bias=0), transducer_outputs),
    "RNNT": (lambda folder: saved_transducer(folder, "RNNT", WIDTH), transducer_outputs),
    "Whisper": (lambda folder: saved_whisper(folder, WIDTH), whisper_outputs),
}


def noise(seconds):
    count = int(seconds * RATE)
    random = np.random.default_rng(count)
    return (random.uniform(-0.5, 0.5, count) * np.repeat(random.random(count // 800 + 1), 800)[:count]).astype("f4")


def check_against_one_at_a_time_on_a_cpu(folder, outputs, device):
    sounds = [noise(seconds) for seconds in (1.2, 1.2, 1.05, 0.4)]
    for precision, tolerance in [("exact", 1e-3), ("fast", 0.1)]:
        alone = load_recognizer(folder, "cpu", precision)
        for sound, found in zip(sounds, outputs(load_recognizer(folder, device, precision), sounds), strict=True):
            (expected,) = outputs(alone, [sound])
            assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)

    def recognizer(device, precision):
        return foreword.Recognizer(folder, hotwords=["cat"], beam=2, device=device, precision=precision)

    alone = recognizer("cpu", "exact")
    for sound, found in zip(sounds, recognizer(device, "exact").transcribe_many(sounds, threads=2), strict=True):
        expected = alone.transcribe(sound)
        assert found.text == expected.text
        assert found.score == pytest.approx(expected.score, abs=0.02)
    assert any(found.words for found in recognizer(device, "fast").transcribe_many(sounds))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_on_a_gpu_is_heard_as_each_recording_is_on_a_cpu(tmp_path, family):
    saved, outputs = FAMILIES[family]
    check_against_one_at_a_time_on_a_cpu(saved(tmp_path), outputs, "cuda")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_is_heard_as_each_recording_is_alone(tmp_path, family):
    saved, outputs = FAMILIES[family]
    check_against_one_at_a_time_on_a_cpu(saved(tmp_path), outputs, "cpu")
