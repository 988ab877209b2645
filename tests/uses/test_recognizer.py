"""`decode --recognizer`, with tiny random networks."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, allowing, may_warn

import foreword
from foreword.errors import ForewordError, ForewordWarning
from foreword.runtime import threads
from foreword.text.labels import read_labels
from foreword.text.labels.marks import spellings
from foreword.uses.decode.engine import FrameEngine, Knowledge
from foreword.uses.decode.files.audio import read_audio
from foreword.uses.decode.files.utterances import Recording
from foreword.uses.decode.recognizers import ctc as recognizer_module
from foreword.uses.decode.recognizers.families import load_recognizer

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from tiny_recognizers import LABELS, SIZES, WAV2VEC2, saved_ctc  # noqa: E402

RATE = 16_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With no attention, a frame depends only on the samples near it, so chunks must give just what one pass does."""
    options = WAV2VEC2 | {"num_hidden_layers": 0, "feat_extract_norm": "layer", "initializer_range": 2.0}
    return saved_ctc(tmp_path_factory.mktemp("recognizer"), **options)


@pytest.fixture(scope="module")
def recognizer(folder):
    return load_recognizer(folder, "cpu")


@pytest.fixture
@allowing(FALLBACK)
def model(here):
    foreword.train([["the", "cat"], ["a", "dog"]], order=2).save("m.fw")
    return "m.fw"


def noise(name, samples):
    sound = np.random.default_rng(samples).uniform(-0.5, 0.5, samples).astype(np.float32)
    soundfile.write(name, sound, RATE, "FLOAT" if name.endswith("wav") else None)
    return sound


def one_pass(folder, sound):
    inputs = transformers.AutoFeatureExtractor.from_pretrained(folder)(sound, sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        return transformers.AutoModelForCTC.from_pretrained(folder)(**inputs).logits[0].numpy()


def all_frames(recognizer, path):
    return np.concatenate(list(recognizer.frames(path)))


def test_labels_fit_the_columns_and_have_the_tokenizers_blank(recognizer):
    assert recognizer.labels == [*LABELS[:-1], "<blank>"]
    assert recognizer.frame_rate == 50


@may_warn(FALLBACK)
@pytest.mark.parametrize("tokenizer", ["letters", "languages", "subwords"])
def test_a_recognisers_folder_gives_its_alphabet(cli, here, folder, tokenizer):
    shutil.copytree(folder, "r", ignore=None if tokenizer == "letters" else shutil.ignore_patterns("*token*", "vocab*"))
    ids = {label: number for number, label in enumerate(LABELS)}
    specials = {"unk_token": "[UNK]", "pad_token": "[PAD]"}
    if tokenizer == "languages":
        vocabulary = here("v.json", json.dumps({"rus": {"я": 0, "[PAD]": 1}, "eng": ids}))
        transformers.Wav2Vec2CTCTokenizer(vocabulary, target_lang="eng", **specials).save_pretrained("r")
    elif tokenizer == "subwords":
        tokenizers = pytest.importorskip("tokenizers")
        pieces = tokenizers.Tokenizer(tokenizers.models.BPE({key.replace("|", "▁"): at for key, at in ids.items()}, []))
        transformers.ParakeetTokenizer(tokenizer_object=pieces, **specials).save_pretrained("r")
    assert spellings(read_labels("r")) == spellings(load_recognizer("r", "cpu").labels)
    cli("train", here("t", "The café!\nA dog.\n"), "--alphabet", "r", "-o", "m.fw")
    assert cli("tokenize", "t", "--like", "m.fw").out == "the cafe\na dog\n"


@pytest.mark.parametrize("samples", [RATE, 30 * RATE, 30 * RATE + 1, 54 * RATE, 54 * RATE + 399, 81 * RATE + 123])
def test_chunks_line_up_with_one_pass(recognizer, folder, here, samples):
    sound = noise("a.wav", samples)
    np.testing.assert_allclose(all_frames(recognizer, "a.wav"), one_pass(folder, sound), atol=0.02)


@pytest.mark.parametrize(
    ("kind", "extractor", "options", "frame_rate"),
    [
        ("hubert", "Wav2Vec2", WAV2VEC2, 50),
        ("wavlm", "Wav2Vec2", WAV2VEC2, 50),
        ("wav2vec2", "Wav2Vec2", WAV2VEC2 | {"add_adapter": True, "num_adapter_layers": 1}, 25),
        ("wav2vec2-bert", "SeamlessM4T", SIZES | {"position_embeddings_type": "rotary"}, 50),
        ("parakeet_ctc", "Parakeet", {"encoder_config": SIZES | {"subsampling_conv_channels": 4}}, 12.5),
    ],
)
def test_other_architectures(here, monkeypatch, kind, extractor, options, frame_rate):
    monkeypatch.setattr(recognizer_module, "CHUNK_SECONDS", 8.0)
    recognizer = load_recognizer(
        saved_ctc("r", kind, getattr(transformers, f"{extractor}FeatureExtractor")(), **options), "cpu"
    )
    assert recognizer.frame_rate == frame_rate
    sound = noise("short.wav", 2 * RATE + 170)
    np.testing.assert_allclose(all_frames(recognizer, "short.wav"), one_pass("r", sound), atol=1e-4)
    sound = noise("long.wav", 15 * RATE)
    assert len(all_frames(recognizer, "long.wav")) == len(one_pass("r", sound))


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.wav", 8000, 1), ("a.wav", 96_000, 6), ("a.flac", 44_100, 2), ("a.MP3", 22_050, 2)],
)
def test_any_format_gives_the_same_sound(here, capfd, name, rate, channels):
    def tone(rate):
        times = np.arange(5 * rate) / rate
        return 0.4 * np.sin(2 * np.pi * (200 + 30 * times) * times)

    soundfile.write(name, np.tile(tone(rate)[:, None], channels), rate)
    sound = np.concatenate(list(read_audio(name, RATE)))
    assert len(sound) == 5 * RATE
    np.testing.assert_allclose(sound[2000:-2000], tone(RATE)[2000:-2000], atol=0.05 if "MP3" in name else 0.001)
    assert not capfd.readouterr().err


def test_open_files_share_the_cores(folder, here):
    with threads.limit(4):
        recognizer = load_recognizer(folder, "cpu")
    noise("a.wav", 60 * RATE)
    used = []
    recognizer._thread_network().register_forward_hook(lambda *_: used.append(torch.get_num_threads()))
    first, second = iter(recognizer.frames("a.wav")), iter(recognizer.frames("a.wav"))
    next(first)
    list(second)
    list(first)
    assert used == [4, 2, 2, 2, 4, 4]


@may_warn("even with no model", "the model made the text worse", "the blank, column")
def test_the_command_tunes_and_decodes_audio_as_it_does_saved_frames(cli, here, model, folder, recognizer):
    Path("dev").mkdir()
    noise("dev/d.flac", RATE // 2)
    for name, samples in [("a", RATE), ("b", RATE // 2)]:
        noise(f"{name}.wav", samples)
        np.save(name, all_frames(recognizer, f"{name}.wav"))
    flags = "--beam", 4, "--threads", 2, "--tune-references", here("dev.txt", "d the cat\n")
    heard = cli("decode", model, "a.wav", "b.wav", "--recognizer", f"hf:{folder}", "--tune", "dev", *flags)
    np.save("d", all_frames(recognizer, "dev/d.flac"))
    labels = here("labels.json", json.dumps(recognizer.labels))
    assert heard == cli("decode", model, "a.npy", "b.npy", "--labels", labels, "--tune", "d.npy", *flags)
    assert [line.split()[0] for line in heard.out.splitlines()] == ["a", "b"]
    assert [line.split()[0] for line in heard.err.splitlines()] == ["tuned:"]


@may_warn("a.wav")
@pytest.mark.parametrize(("samples", "message"), [(0, "0.00 seconds"), (300, "0.02 seconds"), (40 * RATE, "is silent")])
def test_a_file_with_nothing_to_hear_has_no_words(cli, model, folder, samples, message):
    soundfile.write("a.wav", np.zeros(samples), RATE)
    result = cli("decode", model, "a.wav", "--recognizer", folder)
    assert result.out.split() == ["a"]
    assert message in result.err
    assert result.err.count("\n") == 1


def test_damaged_files_are_named(cli, here, model, folder, recognizer):
    noise("good.wav", RATE)
    for content, message in [(b"", "bad.wav is empty"), (b"not audio" * 99, "bad.wav is damaged, or is not")]:
        result = cli("decode", model, "good.wav", here("bad.wav", content), "--recognizer", folder, fails=True)
        assert message in result.err
        assert not result.out
    with pytest.warns(ForewordWarning, match="cut short, so only its first 0.5 seconds"):
        all_frames(recognizer, here("cut.wav", Path("good.wav").read_bytes()[:32_100]))
    noise("whole.mp3", 3 * RATE)
    with pytest.warns(ForewordWarning, match="cut short"):
        all_frames(recognizer, here("cut.mp3", Path("whole.mp3").read_bytes()[:5000]))
    noise("whole.flac", 3 * RATE)
    with pytest.raises(ForewordError, match=r"cut\.flac is damaged"):
        all_frames(recognizer, here("cut.flac", Path("whole.flac").read_bytes()[:30_000]))
    soundfile.write("nan.wav", np.full(RATE, np.nan), RATE, "FLOAT")
    with pytest.raises(ForewordError, match="not numbers"):
        all_frames(recognizer, "nan.wav")


def test_models_that_cannot_be_run_are_named(cli, here, model, folder):
    def refusal(name):
        message = cli("decode", model, "a.wav", "--recognizer", name, fails=True).err
        assert message.count("\n") == 1
        return message

    noise("a.wav", RATE)
    assert "hf:OWNER/MODEL" in refusal("facebook/wav2vec2-base-960h")
    transformers.Speech2TextConfig().save_pretrained("other")
    assert "compat.LogitsProcessor" in refusal("other")
    assert "such as lm_head" in refusal(saved_ctc("headless", auto="AutoModel", **WAV2VEC2))
    shutil.copytree(folder, "r")
    here("r/model.safetensors", b"cut")
    assert "cannot load the weights" in refusal("r")
    Path("r/model.safetensors").rename("r/pytorch_model.bin")
    assert "has no model.safetensors" in refusal("r")
    here("r/config.json", '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    here("r/own.py", "open('ran', 'w')")
    assert "code of its own" in refusal("r")
    assert not Path("ran").exists()


def test_no_network_and_a_missing_extra(cli, model, folder, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    noise("a.wav", RATE)
    assert "cannot be reached" in cli("decode", model, "a.wav", "--recognizer", "hf:some/model", fails=True).err
    monkeypatch.setitem(sys.modules, "soxr", None)
    assert "foreword[speech]" in cli("decode", model, "a.wav", "--recognizer", folder, fails=True).err


def test_hotwords_match_in_any_case_and_come_out_as_listed():
    labels = ["<blank>", "▁O", "▁o", "ka", "co", "for", ","]
    frames = np.full((4, len(labels)), 1e-6)
    frames[range(4), [1, 4, 5, 6]] = 1
    frames[1, 3] = 0.1
    engine = FrameEngine(labels, Knowledge(None, [], {"oKÁfor": 6.0}, {}), any_case=True)
    (passes,) = engine.run([Recording("a", "a", lambda: [np.log(frames)])])
    assert (passes.greedy, passes.final.text) == ("Ocofor,", "oKÁfor,")


def test_mms_takes_a_language(here, folder):
    from safetensors.torch import save_file

    saved_ctc("mms", **WAV2VEC2, adapter_attn_dim=4, do_stable_layer_norm=True)
    russian = {"[PAD]": 0, "|": 1, "я": 2, "[UNK]": 3}
    vocabulary = here("v.json", json.dumps({"rus": russian, "eng": {label: at for at, label in enumerate(LABELS)}}))
    specials = {"unk_token": "[UNK]", "pad_token": "[PAD]"}
    transformers.Wav2Vec2CTCTokenizer(vocabulary, target_lang="eng", **specials).save_pretrained("mms")
    adapters = transformers.AutoModelForCTC.from_pretrained("mms")._get_adapters()
    head = {"lm_head.weight": torch.zeros(4, 16), "lm_head.bias": torch.tensor([0.0, 0, 20, 0])}
    save_file({name: weight.detach() for name, weight in adapters.items()} | head, "mms/adapter.rus.safetensors")
    assert foreword.Recognizer("mms", language="RUS").transcribe(noise("a.wav", RATE)).text == "я"
    for name, language, message in [
        ("mms", "ru", "such as rus"),
        ("mms", "eng", "adapter.eng"),
        (folder, "en", "no lang"),
    ]:
        with pytest.raises(ForewordError, match=message):
            foreword.Recognizer(name, language=language)
