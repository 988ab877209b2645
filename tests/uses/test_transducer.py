"""Transducers: the search on scripted networks, and the whole job on tiny random ones."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, allowing, may_warn

import foreword
from foreword.errors import ForewordError, ForewordWarning
from foreword.uses.decode.pieces.fusion import PieceFusion
from foreword.uses.decode.pieces.hotword_matcher import HotwordMatcher
from foreword.uses.decode.recognizers import piece_engine
from foreword.uses.decode.recognizers.families import load_recognizer
from foreword.uses.decode.recognizers.hypotheses import ranked
from foreword.uses.decode.recognizers.transducer_search import Choices, Topology, WindowSearch
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import Spellings

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")
pytest.importorskip("tokenizers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from tiny_recognizers import BLANK, PIECES, saved_transducer  # noqa: E402

RATE = 16_000
SPELLINGS = [b"" if piece[0] == "<" else piece.replace("▁", " ").encode() for piece in PIECES]


def scripted(frames, hotwords=None, network=None):
    """The ranked texts and their scores. Each frame maps pieces to probabilities, and each piece takes one frame."""
    fusion = PieceFusion(SPELLINGS, None, HotwordMatcher(hotwords) if hotwords else None, SearchSettings())
    search = WindowSearch(len(frames), Topology(BLANK, [1], 10), fusion, beam=8)

    def choices(context):
        probs = network(context, search.frame) if network else frames[search.frame]
        pieces = sorted(probs, key=probs.get, reverse=True)
        return Choices(list(map(PIECES.index, pieces)), [math.log(probs[piece]) for piece in pieces], [0.0])

    while search.contexts:
        search.step({context: choices(context) for context in search.contexts})
    spellings = Spellings.of(SPELLINGS)
    return {
        spellings.text([piece.id for piece in pieces]): score
        for pieces, score in ranked(search.heard(), fusion, spellings)
    }


def test_alignments_are_summed_and_close_calls_outlast_recombination():
    frames = [{"<blank>": 0.6, "▁a": 0.4}, {"<blank>": 0.6, "▁a": 0.4}, {"▁cat": 1}, {"s": 1}, {"▁the": 1}]
    expected = {"a cats the": 0.48, "cats the": 0.36, "a a cats the": 0.16}
    found = scripted(frames)
    assert list(found) == list(expected)
    assert np.exp(list(found.values())) == pytest.approx(list(expected.values()))


def test_a_hotword_wins_only_if_it_is_plausible_and_whole():
    def best(prob, last):
        return next(iter(scripted([{"▁O": 1}, {"s": 1 - prob, "ka": prob}, {last: 1}], {"OKAFOR": 30})))

    assert best(1e-4, "for") == "Okafor"
    assert best(1e-7, "for") == "Osfor"
    assert best(0.4, "s") == "Oss"


def test_no_hotword_is_put_into_silence():
    assert list(scripted([{"<blank>": 0.6, "▁cat": 0.4}] * 3, {"cat": 100})) == [""]


def test_a_path_may_not_leave_out_unclear_speech():
    """After a blank at the start, blanks are certain, so the empty text is far likelier than any other."""

    def network(context, frame):
        if context.piece == BLANK:
            return {"<blank>": 1} if frame else {"▁a": 0.6, "<blank>": 0.4}
        return {"▁cat": 0.4, "▁dog": 0.3, "▁the": 0.3}

    assert next(iter(scripted(range(6), network=network))) == "a cat cat cat cat cat"


def test_a_path_may_not_run_on_where_the_recogniser_hears_nothing():
    frames = [{"▁a": 1}, *[{"<blank>": 0.6, "▁cat": 0.4}] * 12]
    assert max(text.count("cat") for text in scripted(frames, {"cat": 5})) == 3


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: saved_transducer(tmp_path_factory.mktemp(kind), kind) for kind in ("TDT", "RNNT")}


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def lm():
    return foreword.train([["the", "cat"], ["a", "dog"], ["the", "cats"]], order=2)


def noise(seconds):
    count = int(seconds * RATE)
    random = np.random.default_rng(count)
    return (random.uniform(-0.5, 0.5, count) * np.repeat(random.random(count // 800 + 1), 800)[:count]).astype("f4")


@pytest.mark.parametrize("kind", ["TDT", "RNNT"])
def test_the_greedy_text_of_a_batch_is_that_of_transformers(folders, kind):
    recognizer = load_recognizer(folders[kind], "cpu", "exact")
    windows = [noise(seconds) for seconds in (2, 1.8, 0.7)]
    with recognizer.running():
        heard = recognizer.search(recognizer.encode(windows), PieceFusion(SPELLINGS, None, None, SearchSettings()), 4)
    network = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(folders[kind])
    for window, found in zip(windows, heard, strict=True):
        inputs = recognizer.extractor(window, sampling_rate=RATE, return_tensors="pt")
        ids = network.generate(**inputs, max_new_tokens=500).sequences[0].tolist()
        assert found.greedy == [piece for piece in ids if piece != BLANK]
    assert len(set(heard[0].greedy)) > 1
    assert (recognizer.spellings, recognizer.frame_rate) == (SPELLINGS, 12.5)


def test_long_audio_is_its_windows_in_order_however_it_is_read_ahead(folders, monkeypatch):
    recognizer = foreword.Recognizer(folders["TDT"], beam=1)
    first = np.append(noise(20), np.zeros(RATE // 2, "f4"))
    sounds = [np.concatenate([first, noise(12)]), noise(1)]
    long, short = recognizer.transcribe_many(sounds)
    assert [word.text for word in long.words] == long.text.split()
    assert sorted(starts := [word.start / recognizer.frame_rate for word in long.words]) == starts
    assert 28 < starts[-1] < 32.5
    monkeypatch.setattr(piece_engine, "_POOL_SECONDS", 1)
    assert [one.text for one in recognizer.transcribe_many(sounds, threads=1)] == [long.text, short.text]


def test_samples_of_any_type_give_what_their_file_does(folders, here):
    recognizer = foreword.Recognizer(folders["TDT"])
    soundfile.write("a.wav", noise(1), 8000)
    integers, _ = soundfile.read("a.wav", dtype="int16")
    expected = recognizer.transcribe(Path("a.wav")).text
    assert expected
    for samples in (integers, integers / 32768, torch.tensor(integers / 32768)[None]):
        assert recognizer.transcribe(samples, sampling_rate=8000).text == expected
    with pytest.warns(ForewordWarning, match="recording 1 is silent"):
        assert recognizer.transcribe(np.zeros(RATE)).words == []
    for wrong, message in [(np.ones((2, 9)), "one channel"), ([0.0, np.nan], "not numbers"), (None, "one channel")]:
        with pytest.raises(ForewordError, match=message):
            recognizer.transcribe(wrong)
    with pytest.raises(ForewordError, match="put it in a list"):
        recognizer.transcribe_many("a.wav")


@pytest.mark.parametrize("kind", ["TDT", "RNNT"])
def test_hotwords_come_out_as_listed_in_every_form(folders, lm, kind):
    plain = foreword.Recognizer(folders[kind]).transcribe(noise(2)).text
    word = next(word for word in plain.lower().split() if word.isalpha())
    result = foreword.Recognizer(folders[kind], lm, [word.upper()], also=lm).transcribe(noise(2))
    assert word.upper() in result.text
    assert [word.text for word in result.words] == result.text.split()
    assert result.alternatives[0] == (result.text, result.score)
    assert all(0 < word.confidence < 1 and word.start < word.end for word in result.words)


@may_warn(FALLBACK)
@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
def test_a_model_of_words_or_characters_decides_close_calls(folders, here, tokenizer):
    lm = foreword.train(here("t.txt", "the cat\na dog\nthe cats\n"), tokenizer=tokenizer, order=3)
    plain, fused = (
        foreword.Recognizer(folders["TDT"], lm, weight=weight, penalty=0).transcribe(noise(2)).text for weight in (0, 5)
    )
    assert lm.score(fused.lower()) > lm.score(plain.lower())


@may_warn("even with no model", "the model made the text worse", "of the words of the transcripts")
def test_the_command_tunes_both_passes(cli, here, folders, lm):
    lm.save("m.fw")
    for name, seconds in [("a", 1), ("b", 1.5)]:
        soundfile.write(f"{name}.wav", noise(seconds), RATE)
    dev = here("dev.csv", "path,text\nb.wav,The cat.\n")
    flags = "--recognizer", folders["TDT"], "--json"
    summary = json.loads(cli("decode", "m.fw", "a.wav", "--also", "m.fw", "--tune", dev, *flags).out)
    assert len(summary["second_weights"]) == 2
    tuned = foreword.Recognizer(folders["TDT"], lm, also=lm)
    weights = tuned.tune(["b.wav"], ["the cat"])
    assert json.loads(json.dumps(weights)) == {name: summary[name] for name in weights}
    assert tuned.transcribe("a.wav").text == summary["transcripts"][0]["text"]


def test_what_a_transducer_does_not_take(cli, here, folders):
    np.save("a", np.zeros((5, len(PIECES)), "f4"))
    assert "only a CTC model" in cli("decode", "none", "a.npy", "--recognizer", folders["TDT"], fails=True).err
    with pytest.raises(ForewordError, match="none was given; add one"):
        foreword.Recognizer(folders["TDT"]).tune([noise(1)], ["the cat"])
    with pytest.raises(ForewordError, match="leave out --language"):
        foreword.Recognizer(folders["TDT"], language="de")
