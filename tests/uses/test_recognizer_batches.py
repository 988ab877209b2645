"""Every family of recognisers hears the same in a batch as alone, and on a GPU as on a CPU."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import foreword
from foreword.errors import ForewordWarning
from foreword.runtime import threads
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.recognizers.base import AudioRecognizer, Samples
from foreword.uses.decode.recognizers.families import load_recognizer

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")
torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from tiny_recognizers import LABELS, WAV2VEC2, saved_ctc, saved_transducer, saved_whisper  # noqa: E402

RATE = 16_000
WIDTH = 128  # the least at which `--precision fast` converts a layer


@pytest.fixture(autouse=True)
def one_thread():
    """For such small products, PyTorch's threads spend more time waiting than working."""
    with threads.limit(1):
        yield


def ctc_outputs(recognizer, sounds):
    recordings = [Recording("", "", partial(recognizer.frames, Samples("noise", sound))) for sound in sounds]
    return [np.concatenate(list(recording.frames())) for recording in recognizer._read_ahead(recordings)]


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


@pytest.fixture
def large_batches(monkeypatch):
    """As on a GPU."""
    monkeypatch.setattr(AudioRecognizer, "batch_seconds", property(lambda _: 120, lambda *_: None), raising=False)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_is_heard_as_each_recording_is_alone(tmp_path, large_batches, family):
    saved, outputs = FAMILIES[family]
    check_against_one_at_a_time_on_a_cpu(saved(tmp_path), outputs, "cpu")


@pytest.mark.parametrize(
    ("kind", "options", "batches"),
    [
        ("wav2vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "adapter_attn_dim": 4}, [3]),
        ("hubert", {}, [3]),
        ("wavlm", {"hidden_size": WIDTH}, [2, 1]),
        ("wav2vec2", {"add_adapter": True, "num_adapter_layers": 1}, [2, 1]),
    ],
)
def test_only_a_ctc_network_that_ignores_padding_gets_any(tmp_path, large_batches, monkeypatch, kind, options, batches):
    recognizer = load_recognizer(saved_ctc(tmp_path, kind, **WAV2VEC2 | options), "cpu")
    sounds = [noise(0.3), np.zeros(RATE, "f4"), noise(0.5), -noise(0.5)]
    sizes = []
    logits = recognizer._logits
    monkeypatch.setattr(recognizer, "_logits", lambda sounds: sizes.append(len(sounds)) or logits(sounds))
    with pytest.warns(ForewordWarning, match="is silent"):
        together = ctc_outputs(recognizer, sounds)
    assert sizes == batches
    for at in (0, 2, 3):
        np.testing.assert_allclose(together[at], logits([sounds[at]])[0], atol=2e-3)


def test_long_audio_and_saved_frames_go_through_ctc_batches(cli, here, request):
    folder = saved_ctc("r", **WAV2VEC2 | {"num_hidden_layers": 0, "initializer_range": 2.0})
    soundfile.write("long.wav", noise(60), RATE)
    soundfile.write("short.wav", noise(1), RATE)
    np.save("saved", np.eye(len(LABELS), dtype="f4")[1:4])
    command = "decode", "none", "long.wav", "saved.npy", "short.wav", "--recognizer", folder, "--beam", 1
    expected = cli(*command).out
    request.getfixturevalue("large_batches")
    assert cli(*command).out == expected
    assert "saved abc" in expected
    assert "bad.npy: it is damaged" in cli("decode", "none", here("bad.npy", "x"), *command[2:], fails=True).err


@pytest.mark.parametrize(("family", "is_batched"), [("CTC", False), ("CTC", True), ("TDT", True), ("Whisper", True)])
def test_the_results_before_a_bad_file_are_written(cli, here, request, family, is_batched):
    if is_batched:
        request.getfixturevalue("large_batches")
    folder = FAMILIES[family][0]("r")
    for name in "abcd":
        soundfile.write(f"{name}.wav", noise(0.3) * (np.nan if name == "c" else 1), RATE, "FLOAT")
    for count in (1, 2):
        options = "--recognizer", folder, "--beam", 1, "--threads", count, "-o", f"out{count}/"
        assert "c.wav is damaged" in cli("decode", "none", "*.wav", *options, fails=True).err
        assert sorted(path.name for path in Path(f"out{count}").iterdir()) == ["a.txt", "b.txt"]


@pytest.mark.parametrize("family", ["CTC", "TDT", "Whisper"])
def test_eight_bits_are_close_and_outlast_their_file(tmp_path, monkeypatch, family):
    saved, outputs = FAMILIES[family]
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    folder = saved(tmp_path)
    (expected,) = outputs(load_recognizer(folder, "cpu", "exact"), [noise(3)])
    fast = load_recognizer(folder, "cpu")
    (before,) = outputs(fast, [noise(3)])
    assert np.linalg.norm(before - expected) < 0.15 * np.linalg.norm(expected)
    with (weights := Path(folder, "model.safetensors")).open("r+b") as file:
        file.write(bytes(weights.stat().st_size))
    np.testing.assert_array_equal(outputs(fast, [noise(3)])[0], before)
