import json
import pickle

import numpy as np
import pytest
from decode_twins import LETTERS, noisy, spoken, spoken_letters
from support import FALLBACK, grammar_lines, may_warn, train_lines

import foreword
from foreword.uses.decode import beam_search
from foreword.uses.decode.close_calls import CloseCalls
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.search import lattice

pytestmark = may_warn(FALLBACK)

SAID = "the cat sees a dog"
HEARD = "the cot sees a dug"
WEIGHTS = [2.25, 1.25]
DECODE = ("decode", "first.fw", "all.npz", "--labels", "labels.json")


@pytest.fixture
def first():
    """It cannot tell the right words from the wrong ones."""
    return train_lines(SAID, HEARD, order=2)


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_the_second_model_mends_each_close_call(first, case):
    frames = spoken_letters(SAID, HEARD)
    before = foreword.Decoder(LETTERS, first).decode(frames)
    second = train_lines(*map(case, grammar_lines(200, seed=1)), order=3)
    decoder = foreword.Decoder(LETTERS, first, also=second, second_weights=WEIGHTS)
    after = decoder.decode(frames)
    assert (before.text, after.text) == (HEARD, SAID)
    assert [word.text for word in after.words] == SAID.split()
    assert [word[1:3] for word in after.words] == [word[1:3] for word in before.words]
    assert after.words[2].confidence == pytest.approx(before.words[2].confidence, abs=0.01)
    texts, scores = zip(*after.alternatives, strict=True)
    assert (texts[0], scores[0]) == (SAID, after.score)
    assert list(scores) == sorted(scores, reverse=True)
    assert dict(after.alternatives)[HEARD] == pytest.approx(before.score, abs=1e-3)
    stream = decoder.stream()
    assert stream.feed(frames) == HEARD
    assert stream.finish().text == SAID


@pytest.mark.parametrize(("kind", "weight"), [("ngram", 0.25), ("unbounded", 2)])
def test_the_default_weights_follow_the_doubt(cli, speech, kind, weight):
    train_lines(SAID, HEARD, model=kind).save("second.fw")

    def weights(frames):
        np.savez("all.npz", one=frames)
        summary = json.loads(cli(*DECODE, "--weight", 2.25, "--also", "second.fw", "--json").out)
        return [*summary["second_weights"], summary["second_penalty"]]

    assert weights(spoken_letters(SAID, HEARD, doubt=0.49)) == [2.25, weight, -1 - weight]
    clear = 3 * spoken_letters(SAID)
    assert weights(clear) == pytest.approx([2.25 - weight / 2, weight / 4, -1 + weight / 4], abs=0.1 * weight)


def test_a_long_recording_is_mended_all_along(first, trigram, monkeypatch):
    monkeypatch.setattr(lattice, "BASE_NODES", 0)
    monkeypatch.setattr(beam_search, "_FIRST_NODES", 64)
    frames = spoken_letters(" ".join([SAID] * 40), " ".join(["the cot sees a dog"] * 40))
    decoder = foreword.Decoder(LETTERS, first, also=trigram, second_weights=WEIGHTS, beam=30)
    assert decoder.decode(frames).text == " ".join([SAID] * 40)


@pytest.mark.parametrize("seed", range(4))
def test_each_edit_is_a_path_of_the_lattice(trigram, seed):
    transcript = foreword.Decoder(LETTERS, trigram, beam=20, weight=0.3).decode(noisy(SAID, seed))
    calls = CloseCalls(transcript, HotwordFinder({}))
    candidates = calls.candidates
    assert candidates.text() == transcript.text
    assert len(candidates.edits) > 3
    scores = dict(transcript.nbest(2000))
    for index, edit in enumerate(candidates.edits):
        text = candidates.text([index])
        assert b"".join(transcript.spellings_of(calls.path([index])).plain).decode().split() == text.split()
        assert scores[text] >= transcript.score + edit.score - 1e-6
    assert candidates.text([0]) == transcript.alternatives[1].text


@pytest.mark.parametrize("marked", ["▁{}", "{}</w>"])
def test_labels_that_are_subwords(first, trigram, marked):
    said, heard = ([marked.format(word) for word in text.split()] for text in (SAID, HEARD))
    labels = ["<pad>", *sorted({*said, *heard}), *"st"]
    decoder = foreword.Decoder(labels, first, also=trigram, second_weights=WEIGHTS)
    result = pickle.loads(pickle.dumps(decoder.decode(spoken(labels, said, heard))))
    assert (result.text, [word.text for word in result.words]) == (SAID, SAID.split())


def test_a_script_without_spaces():
    labels = ["<pad>", *"猫看狗毛够了"]
    frames = spoken(labels, "猫看了狗", "毛看了够")
    first = train_lines("猫 看 了 狗", "毛 看 了 够", order=1)
    second = train_lines(*["猫看了狗"] * 20, "毛够", tokenizer="chars", order=2)
    result = foreword.Decoder(labels, first, also=second, second_weights=WEIGHTS).decode(frames)
    assert (result.text, [word.text for word in result.words]) == ("猫看了狗", list("猫看了狗"))


def test_a_hotword_that_was_found_stays(first, trigram):
    decoder = foreword.Decoder(LETTERS, first, also=trigram, second_weights=WEIGHTS, hotwords={"Cot": 0.1})
    assert decoder.decode(spoken_letters(SAID, HEARD)).text == "the cot sees a dog"


def test_no_first_model_no_frames_and_a_pickle(trigram):
    decoder = foreword.Decoder(LETTERS, None, also=[trigram, trigram], second_weights=[2, 1], second_penalty=-2)
    copy = pickle.loads(pickle.dumps(decoder))
    assert (copy.second_weights, copy.second_penalty) == ([2, 1], -2)
    assert copy.decode(spoken_letters(SAID, HEARD)).text == SAID
    silence = copy.decode(np.zeros((0, len(LETTERS))))
    assert (silence.text, silence.words, len(silence.alternatives)) == ("", [], 1)


def test_tuning_overrules_a_harmful_model(first):
    wrong = train_lines(*[HEARD] * 30, order=2)
    frames = spoken_letters(HEARD, SAID)
    decoder = foreword.Decoder(LETTERS, first, also=wrong, second_weights=WEIGHTS, beam=20)
    assert decoder.decode(frames).text == HEARD
    tuned = decoder.tune([frames], [SAID])
    assert tuned["second_weights"] == decoder.second_weights
    assert decoder.decode(frames).text == SAID


@pytest.fixture
def speech(here, first, trigram):
    first.save("first.fw")
    trigram.save("second.fw")
    here("labels.json", json.dumps(LETTERS))
    frames = spoken_letters(SAID, HEARD, doubt=0.02)
    np.savez("all.npz", one=frames)
    np.savez("dev.npz", **dict.fromkeys("abcdefgh", frames))
    here("refs", "".join(f"{name} {SAID}\n" for name in ["one", *"abcdefgh"]))


@may_warn("40% of the words of the transcripts are unknown")
def test_the_command_tunes_and_its_flags_repeat_the_result(cli, speech):
    also = *DECODE, "--also", "second.fw"
    assert cli(*also).out == f"one {HEARD}\n"
    tuning = "--tune", "dev.npz", "--tune-references", "refs"
    summary = json.loads(cli(*also, *tuning, "--references", "refs", "--json").out)
    assert (summary["wer_first_pass"], summary["wer_after"], len(summary["second_weights"])) == (40, 0, 2)
    flags = cli(*also, *tuning).err.partition("tuned:")[2].split()
    assert cli(*also, *flags).out == f"one {SAID}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--second-weights 1 2", "name its model with --also"),
        ("--also second.fw --second-weights 1", "1 weights for 2 models"),
        ("--also second.fw --second-weights 1 -2", "0 or more"),
        ("--also second.fw --second-penalty 1 --tune dev.npz --tune-references refs", "give it or them"),
        ("--also second.fw -o second.fw", "is an input"),
    ],
)
def test_refusals(cli, speech, arguments, message):
    assert message in cli(*DECODE, *arguments.split(), fails=True).err
