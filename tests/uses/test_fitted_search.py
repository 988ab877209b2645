"""The weights that the CTC search finds when it is given none."""

import json
import pickle

import numpy as np
import pytest
from decode_twins import LETTERS, noisy, spoken_letters
from support import FALLBACK, grammar_lines, may_warn, public_bytes, train_lines

import foreword
from foreword import Decoder
from foreword.uses.decode import fitted_search
from foreword.uses.decode.search import transitions
from foreword.uses.word_errors import word_errors

pytestmark = may_warn(FALLBACK)

FOREIGN = "my quick brown fox jumps over that cot and hides from your bard"
MISLEADING = FOREIGN.replace("cot", "cat").replace("bard", "bird")
OWN = " ".join(grammar_lines(4, seed=7))
FULL = {"weight": 2.25, "penalty": -1, "unk_penalty": 2}


def clear_speech():
    """The recogniser is right, and gives the words of the grammar one chance in ten."""
    return spoken_letters(FOREIGN, MISLEADING, doubt=0.9)


@pytest.mark.parametrize("temperature", [1, 2])
@pytest.mark.parametrize("kind", ["whitespace", "chars", "bpe:50", "lstm"])
def test_a_model_of_another_domain_leaves_clear_speech_alone(lstm, kind, temperature):
    lm = lstm if kind == "lstm" else train_lines(*grammar_lines(300, 0), tokenizer=kind, order=4)
    frames = clear_speech() / temperature
    assert Decoder(LETTERS, lm, beam=8, **FULL).decode(frames).text != FOREIGN
    assert Decoder(LETTERS, lm, beam=8).decode(frames).text == FOREIGN


@pytest.mark.parametrize(("said", "misleading"), [("cot", "cat"), ("bard", "bird"), ("a cot", "a cat")])
def test_so_it_does_in_a_clip_of_a_word_or_two(trigram, said, misleading):
    frames = spoken_letters(said, misleading, doubt=0.8)
    assert Decoder(LETTERS, trigram, **FULL).decode(frames).text != said
    assert Decoder(LETTERS, trigram).decode(frames).text == said


def test_so_does_a_second_pass_of_another_domain(trigram, lstm):
    frames = spoken_letters(FOREIGN, MISLEADING, doubt=0.8)
    assert Decoder(LETTERS, trigram, also=lstm, beam=8, weight=0.1).decode(frames).text != FOREIGN
    assert Decoder(LETTERS, trigram, also=lstm, beam=8).decode(frames).text == FOREIGN


def test_a_model_that_fits_unclear_speech_gets_the_full_weight(trigram):
    frames = spoken_letters("the cat sees a dog", "the cot sees a dug", doubt=0.4)
    found, full = (Decoder(LETTERS, trigram, **weights).decode(frames) for weights in ({}, FULL))
    assert found.text == "the cat sees a dog"
    assert found.alternatives == full.alternatives


@pytest.mark.parametrize("name", FULL)
def test_any_weight_that_is_given_fixes_them_all(trigram, name):
    expected = Decoder(LETTERS, trigram, **FULL).decode(clear_speech()).alternatives
    assigned = Decoder(LETTERS, trigram)
    assert pickle.loads(pickle.dumps(assigned)).decode(clear_speech()).text == FOREIGN
    setattr(assigned, name, FULL[name])
    for decoder in (Decoder(LETTERS, trigram, **{name: FULL[name]}), assigned, pickle.loads(pickle.dumps(assigned))):
        assert decoder.decode(clear_speech()).alternatives == expected


def test_the_command_reports_the_weights_that_repeat_its_result(cli, here, trigram):
    trigram.save("m.fw")
    np.save("a.npy", clear_speech())
    command = "decode", "m.fw", "a.npy", "--labels", here("labels.json", json.dumps(LETTERS)), "--json"
    found = json.loads(cli(*command).out)
    assert found["transcripts"][0]["text"] == FOREIGN
    repeated = json.loads(cli(*command, "--weight", found["weight"], "--penalty", found["penalty"]).out)
    assert repeated["transcripts"] == found["transcripts"]
    assert json.loads(cli(*command, "--weight", 2.25).out)["transcripts"][0]["text"] != FOREIGN


def test_a_hotwords_bonus_does_not_pass_for_a_good_fit(trigram):
    hotwords = dict.fromkeys(["quick", "brown", "fox", "jumps", "over", "hides"], 9)
    assert Decoder(LETTERS, trigram, hotwords=hotwords).decode(clear_speech()).text == FOREIGN


def test_the_weight_follows_a_long_recording(monkeypatch):
    monkeypatch.setattr(fitted_search, "BLOCK_FRAMES", 400)
    said = "the cat sees a bird " * 3
    lm = train_lines(said, said, *grammar_lines(30, 0))
    own = [spoken_letters(said, said.replace("bird", "bard", 2), doubt=0.3)] * 12
    foreign = [spoken_letters(FOREIGN + " ", MISLEADING + " ", doubt=0.9)] * 6
    assert "bard" in Decoder(LETTERS, lm, weight=0.1).decode(own[0]).text
    text = Decoder(LETTERS, lm).decode(np.concatenate(own + foreign)).text
    assert text.startswith(said)
    assert text.endswith(FOREIGN)
    text = Decoder(LETTERS, lm).decode(np.concatenate(foreign + own)).text
    assert text.startswith(FOREIGN)
    assert text.endswith(said.strip())


@pytest.mark.parametrize(("before", "blocks"), [(0, 1), (0, 3), (1, 12)])
def test_a_long_pause_does_not_raise_the_weight(trigram, before, blocks):
    speech = spoken_letters(FOREIGN + " ", MISLEADING + " ", doubt=0.9)
    pause = np.zeros((blocks * fitted_search.BLOCK_FRAMES, speech.shape[1]))
    frames = np.concatenate([speech] * before + [pause, speech])
    decoder = Decoder(LETTERS, trigram, beam=8)
    whole = decoder.decode(frames)
    assert whole.text == " ".join([FOREIGN] * (before + 1))
    stream = decoder.stream()
    for piece in np.array_split(frames, 7):
        stream.feed(piece)
    assert stream.finish().alternatives == whole.alternatives


@pytest.mark.parametrize("stepped", [False, True])
def test_a_stream_agrees_with_decode_while_its_weight_changes(trigram, monkeypatch, stepped):
    monkeypatch.setattr(fitted_search, "BLOCK_FRAMES", 200)
    monkeypatch.setattr(transitions, "_FIRST_SIZE", 4)
    monkeypatch.setattr(transitions, "_MAX_ENTRIES", 20)
    decoder = Decoder(LETTERS, foreword.mix([trigram, trigram], weights=[1, 1]) if stepped else trigram, beam=8)
    frames = np.concatenate([noisy(OWN[:20], 0), clear_speech(), noisy(OWN, 1)])
    stream = decoder.stream()
    for end in range(40, len(frames) + 40, 40):
        assert stream.feed(frames[end - 40 : end]) == decoder.stream().feed(frames[:end])
    streamed, whole = stream.finish(), decoder.decode(frames)
    assert (streamed.words, streamed.alternatives) == (whole.words, whole.alternatives)


@pytest.mark.parametrize(("tokenizer", "order"), [("whitespace", 4), ("chars", 6)])
def test_a_model_of_earnings_calls_does_no_harm_to_audiobooks(here, tokenizer, order):
    """The greedy text has 57 errors."""
    lines = public_bytes("speech/earnings.train.txt").decode().splitlines()
    labels = json.loads(public_bytes("speech/labels.json"))
    lm = train_lines(*lines, alphabet=labels, tokenizer=tokenizer, order=order)
    references = dict(line.split(" ", 1) for line in public_bytes("speech/librispeech.dev.txt").decode().splitlines())
    with np.load(here("dev.npz", public_bytes("speech/librispeech.dev.npz"))) as frames:
        results = Decoder(labels, lm).decode_many(map(frames.get, references))
    assert word_errors(list(references.values()), [result.text for result in results]) <= 57
