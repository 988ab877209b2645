import json
from pathlib import Path

import numpy as np
import pytest
from decode_twins import LETTERS, spoken_letters
from support import FALLBACK, may_warn, public_bytes, train_lines

import foreword

pytestmark = may_warn(FALLBACK)

DECODE = ("decode", "m.fw", "--labels", "labels.json")


@pytest.fixture
def speech(here, trigram):
    trigram.save("m.fw")
    here("labels.json", json.dumps(LETTERS))
    one = spoken_letters("the cat sees a dog", "the cot sees a dug")
    two = spoken_letters("a dog likes the cat")
    np.savez("all.npz", one=one, two=two)
    Path("dev").mkdir()
    np.save("dev/one.npy", one)
    np.save("dev/two.npy", two)
    here("dev/references.txt", "\ufefftwo.npy\tA dog likes the cat\r\n\r\none\xa0THE CAT SEES A DOG\r\nother x\r\n")


def test_the_whole_job(cli, speech):
    assert cli(*DECODE, "all.npz").out == cli(*DECODE, "dev").out == "one the cat sees a dog\ntwo a dog likes the cat\n"
    references = "dev/references.txt"
    tuning = "--tune", "dev", "--tune-references", references
    summary = json.loads(cli(*DECODE, "all.npz", "--references", references, *tuning, "--json").out)
    assert (summary["wer_before"], summary["wer_after"], summary["utterances"]) == (20, 0, 2)
    assert {"weight", "penalty", "unk_penalty", "seconds"} < set(summary)
    assert summary["transcripts"][1]["words"][1]["start"] == 0.12


def test_tuning_prints_only_what_it_fitted(cli, speech):
    job = "all.npz", "--labels", "labels.json", "--tune", "dev", "--tune-references", "dev/references.txt"
    for model, flags in [("m.fw", ["--weight", "--penalty", "--unk-penalty"]), ("none", ["--penalty"])]:
        assert cli("decode", model, *job).err.split()[1::2] == flags


def test_each_form_of_output(cli, speech):
    for name in ("o.ctm", "o.srt", "o.jsonl"):
        cli(*DECODE, "dev/two.npy", "-o", name, "--frame-rate", 10)
    assert Path("o.ctm").read_text().splitlines()[1].startswith("two 1 0.600 0.800 dog 0.9")
    assert Path("o.srt").read_text() == "1\n00:00:00,000 --> 00:00:05,600\na dog likes the cat\n\n"
    assert json.loads(Path("o.jsonl").read_text())["words"][0] | {"confidence": 1} == {
        "text": "a",
        "start": 0,
        "end": 0.2,
        "confidence": 1,
    }


@may_warn("the model made the text worse")
def test_rescore_reads_the_nbest_lists(cli, speech):
    cli(*DECODE, "all.npz", "--nbest", 4, "--weight", 0, "--references", "dev/references.txt", "-o", "lists")
    lists = [json.loads(line) for line in Path("lists").read_text().splitlines()]
    assert (lists[0]["input"][0], len(set(lists[0]["input"]))) == ("the cot sees a dug", 4)
    assert lists[0]["output"] == "THE CAT SEES A DOG"
    cli(*DECODE, "all.npz", "--nbest", 50, "--weight", 0, "-o", "lists")
    assert cli("rescore", "m.fw", "lists", "--weight", 3).out.startswith("one the cat sees a dog\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("all.npz dev", "are both named 'one'"),
        ("all.npz -o o.srt", "subtitles are for one recording"),
        ("all.npz --references labels.json", "no reference for 2 of 2 utterances"),
        ("all.npz --tune dev", "give both"),
        ("all.npz -o all.npz", "is an input"),
        ("m.fw", "for audio, pass --recognizer"),
        ("cut.npz", "cut.npz is damaged"),
        ("cut.npy", "cut.npy: it is damaged"),
        ("objects.npz", "objects.npz: a: it is damaged, or holds no plain arrays"),
        ("nan.npy", "nan.npy: frame 0 holds NaN"),
    ],
)
def test_faults_are_named(cli, here, speech, arguments, message):
    here("cut.npz", Path("all.npz").read_bytes()[:500])
    here("cut.npy", Path("dev/one.npy").read_bytes()[:500])
    np.savez("objects.npz", a=np.array([{}]))
    np.save("nan.npy", np.full((2, len(LETTERS)), np.nan))
    assert message in cli(*DECODE, *arguments.split(), fails=True).err


def test_real_output(here):
    """pyctcdecode gets 37.47 on these utterances, and flashlight 34.67."""
    import jiwer

    labels = json.loads(public_bytes("speech/labels.json"))
    lm = train_lines(*public_bytes("speech/earnings.train.txt").decode().splitlines(), order=4)
    references = dict(line.split(" ", 1) for line in public_bytes("speech/earnings.dev.txt").decode().splitlines())
    with np.load(here("dev.npz", public_bytes("speech/earnings.dev.npz"))) as frames:
        results = foreword.Decoder(labels, lm).decode_many(map(frames.get, references))
    assert jiwer.wer(list(references.values()), [result.text for result in results]) < 0.34
