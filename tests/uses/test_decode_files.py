"""Manifests, folders of outputs, and subtitles."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from decode_twins import LETTERS, spoken_letters
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, may_warn

import foreword
from foreword.errors import ForewordError
from foreword.uses.decode.files import cues
from foreword.uses.decode.files.audio import Clip, read_audio
from foreword.uses.decode.files.cues import TimedWord, cues_of
from foreword.uses.decode.files.outputs import Output
from foreword.uses.decode.files.transcripts import Decoded
from foreword.uses.decode.files.utterances import Recording, find_recordings
from foreword.uses.decode.results.restoration import RestoredTranscript
from foreword.uses.decode.transcript import Word

pytestmark = may_warn(FALLBACK)

DECODE = ("decode", "m.fw", "--labels", "labels.json")
ONE, TWO = "the cat sees a dog", "a dog likes the cat"


@pytest.fixture
def speech(here, trigram):
    trigram.save("m.fw")
    here("labels.json", json.dumps(LETTERS))
    Path("set/clips").mkdir(parents=True)
    np.save("set/clips/one.npy", spoken_letters(ONE, "the cot sees a dug"))
    np.save("set/clips/two.npy", spoken_letters(TWO))


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


MANIFESTS = {
    "plain.csv": f"path,text\nclips/one.npy,{ONE}\nclips/two.npy,{TWO}\n",
    "excel.CSV": f"\ufeffText;Audio;Duration\r\n{ONE};clips\\one.npy;0,1\r\n;;\r\n{TWO};clips\\two.npy;0,1\r\n",
    "working.csv": f"path,text\nset/clips/one.npy,{ONE}\nset/clips/two.npy,{TWO}\n",
    "voice.tsv": f"client_id\tpath\tsentence\tup_votes\nx\tone.npy\t{ONE}\t2\nx\ttwo.npy\t{TWO}\t0\n",
    "same_ids.csv": f"id,path,text\n7,one.npy,{ONE}\n7,two.npy,{TWO}\n",
    "nemo.json": json_lines(
        {"audio_filepath": "clips/one.npy", "duration": 1.2, "text": ONE},
        {"audio_filepath": "clips/two.npy", "duration": 1.1, "text": TWO},
    ),
    "nested.jsonl": json_lines(
        {"audio": {"path": "one.npy"}, "text": ONE}, {"audio": {"path": "two.npy"}, "text": TWO}
    ),
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_gives_recordings_and_references(cli, here, speech, name):
    result = cli(*DECODE, here(f"set/{name}", MANIFESTS[name]))
    assert result.out == f"one {ONE}\ntwo {TWO}\n"
    assert "20.00% before, 0.00% after" in result.err


def test_a_manifest_tunes_and_may_name_its_rows(cli, here, speech):
    dev = here("set/dev.csv", f"path,text\none.npy,{ONE}\n")
    result = cli(*DECODE, here("set/m.csv", "id,path\ncall 9,two.npy\n"), "--tune", dev)
    assert (result.out, result.err.count("\n"), result.err[:6]) == (f"call_9 {TWO}\n", 1, "tuned:")


@pytest.mark.parametrize(("compare", "text"), [("", "the cot sees a dug"), ("--compare caseless", ONE)])
def test_tuning_counts_errors_as_the_summary_does(cli, here, speech, compare, text):
    """These references favour the recogniser's own words only if their marks are ignored."""
    np.save("dev.npy", np.load("set/clips/one.npy"))
    dev = here("dev.csv", "path,text\ndev.npy,The. Cot. Sees. A. Dug.\n")
    assert cli(*DECODE, "set/clips/one.npy", "--tune", dev, *compare.split()).out == f"one {text}\n"


def test_a_path_may_have_its_accents_decomposed(here):
    here("é.wav", "x")
    [recording] = find_recordings([here("m.csv", "path\ne\N{COMBINING ACUTE ACCENT}.wav\n")], lambda path: [])
    assert Path(recording.file).read_text() == "x"


def test_only_the_recordings_with_a_reference_are_scored(cli, here, speech):
    manifest = here("set/m.csv", f"path,text\none.npy,{ONE}\n")
    summary = json.loads(cli(*DECODE, "set/clips/two.npy", manifest, "--json").out)
    assert (summary["utterances"], summary["reference_words"], summary["wer_before"]) == (2, 5, 40)


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("one.npy,the cat\n", "", "has no header with a column path"),
        ("path,text\n", "", "holds no utterances"),
        ("path,text\none.npy,a\nthree.npy,b\n", "", "m.csv:3: there is no file 'three.npy'"),
        ("path,text\n,a\n", "", "m.csv:2: the audio is ''"),
        ("path,text\none.npy,a, b\n", "", "put quotes around"),
        ("path\none.npy\none.npy\n", "", "give it once"),
        ("path,offset\none.npy,1:30\n", "", "m.csv:2: the offset is '1:30'"),
        ("path,offset\none.npy,2\n", "", "an offset cuts only audio"),
        ("path\none.npy\n", "--tune set/m.csv", "a manifest with the column text"),
        ("path\none.npy\n", "--diff d.html", "--diff needs references"),
        ("path\none.npy\n", "-o set/clips/one.npy", "is an input"),
        ("path,text\none.npy,a\n", "--diff set/clips/one.npy", "is an input"),
        ("path,text\none.npy,a\n", "--diff x.html -o x.html", "two outputs"),
        ("path\none.npy\n", "-o x.srt --format vtt", "end the name in .vtt"),
        ("path\none.npy\n", "-o x/ --format vtt --nbest 2", "cannot hold n-best lists"),
    ],
)
def test_faults_are_named(cli, here, speech, content, arguments, message):
    assert message in cli(*DECODE, here("set/m.csv", content), *arguments.split(), fails=True).err


def test_a_workbook_is_not_taken_for_audio(cli, here, speech):
    assert "save its paths and references as CSV" in cli(*DECODE, here("m.xlsx", "PK"), fails=True).err


def test_a_folders_file_does_not_replace_the_manifest(cli, here, speech):
    manifest = here("set/one.jsonl", json_lines({"path": "one.npy"}))
    assert "is an input" in cli(*DECODE, manifest, "-o", "set", "--format", "jsonl", fails=True).err


def test_recordings_of_one_stem_get_a_file_each(cli, speech):
    Path("set/clips/two.npy").rename("set/One.npy")
    np.save("set/my call.npy", spoken_letters("a cat"))
    np.savez("keys.npz", **{"../up": spoken_letters("a dog")})
    for _ in range(2):  # the second run finds its own files
        cli(*DECODE, "set", "set/clips", "keys.npz", "-o", "out", "--format", "vtt")
    texts = {path.name: path.read_text().splitlines()[3] for path in Path("out").iterdir()}
    assert texts == {"One.vtt": TWO, "clips_one.vtt": ONE, "my call.vtt": "a cat", "_._up.vtt": "a dog"}


def test_a_folder_with_recordings_that_cannot_be_read_is_refused(here):
    Path("calls").mkdir()
    for name in ("talk.mp4", "talk.wav", "memo.M4A", "notes.txt"):
        here(f"calls/{name}", "x")
    with pytest.raises(foreword.ForewordError, match=r"memo\.M4A is in a format.*\(1 such in all\).*ffmpeg"):
        find_recordings(["calls"], lambda path: [])
    found = find_recordings(["calls/*.wav"], lambda path: [])
    assert [recording.name for recording in found] == ["talk"]


def test_files_that_differ_only_in_their_suffix_keep_it(here):
    found = find_recordings([here("a.wav", "x"), here("a.mp3", "x"), here("b.c.wav", "x")], lambda path: [])
    assert [recording.title for recording in found] == ["a.wav", "a.mp3", "b.c"]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3"])
@pytest.mark.parametrize(("offset", "duration"), [(0, 0.5), (1.25, 1), (2.5, None), (2.5, 9)])
def test_a_clip_is_its_part_of_the_file(here, capfd, name, offset, duration):
    soundfile = pytest.importorskip("soundfile")
    pytest.importorskip("soxr")
    soundfile.write(name, np.random.default_rng(0).uniform(-0.5, 0.5, 24_000), 8000)
    here("m.jsonl", json_lines({"audio_filepath": name, "offset": offset, "duration": duration}))
    [recording] = find_recordings(["m.jsonl"], lambda path: read_audio(path, 8000))
    expected = soundfile.read(name, dtype="float32")[0][int(8000 * offset) :][: duration and int(8000 * duration)]
    np.testing.assert_allclose(np.concatenate(list(recording.frames())), expected, atol=1e-6)
    assert not capfd.readouterr().err
    assert recording.name == (f"a@{offset}" if offset else "a")
    with pytest.raises(ForewordError, match=r"lasts 3\.00 seconds, and the manifest has the offset 2500"):
        list(read_audio(Clip(name, 2500, 1), 8000))


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("srt", "1\n00:00:00,200 --> 00:00:01,200\nR&D\n\n2\n01:00:00,200 --> 01:00:01,200\n&lt;i&gt;\n\n"),
        ("vtt", "WEBVTT\n\n00:00:00.200 --> 00:00:01.200\nR&amp;D\n\n01:00:00.200 --> 01:00:01.200\n&lt;i&gt;\n\n"),
    ],
)
def test_the_clips_of_a_file_share_its_subtitles(here, form, expected):
    recordings = [Recording(f"a@{offset}", "a.wav", list, "a.wav", "a", offset) for offset in (3600, 0)]
    transcripts = [RestoredTranscript([Word(text, 10, 19, 1.0)]) for text in ("<i>", "R&D")]
    output = Output("subtitles/", form, None)
    output.prepare(recordings)
    output.write(Decoded(*pair, 50) for pair in zip(recordings, transcripts, strict=True))
    assert Path(f"subtitles/a.{form}").read_text() == expected


def timed(text):
    """Each word takes 0.3 seconds, and a `|` is a pause of twice that."""
    words, now = [], 0.0
    for word in text.split():
        words += [] if word == "|" else [TimedWord(word, now, now + 0.3, 1.0)]
        now += 0.6 if word == "|" else 0.3
    return words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We thank Mr. Okafor for that. Sales rose in May.", ["We thank Mr. Okafor for that.", "Sales rose in May."]),
        ("Yes. Sales rose in May.", ["Yes. Sales rose in May."]),
        (
            "Sales rose in every region this quarter, and we expect them to rise again.",
            ["Sales rose in every region this quarter,/and we expect them to rise again."],
        ),
        (
            "WE WANT TO THANK THE WHOLE TEAM FOR THIS YEAR | AND NOW I HAND THE CALL BACK OVER TO THE OPERATOR",
            ["WE WANT TO THANK THE WHOLE/TEAM FOR THIS YEAR", "AND NOW I HAND THE CALL/BACK OVER TO THE OPERATOR"],
        ),
        ("我 喜 欢 猫 。 他 喜 欢 狗 。", ["我喜欢猫。", "他喜欢狗。"]),
        ("", []),
    ],
)
def test_cues_break_at_sentences_and_pauses(text, expected):
    assert ["/".join(cue.lines) for cue in cues_of(timed(text))] == expected


@given(st.lists(st.tuples(st.integers(1, 12), st.sampled_from(["", "", ",", "."]), st.sampled_from([0, 0, 0, 0.4, 3]))))
def test_cues_keep_their_limits(spoken):
    words, now = [], 0.0
    for letters, mark, pause in spoken:
        words.append(TimedWord("X" * letters + mark, now, now + 0.07 * letters, 1.0))
        now = words[-1].end + pause
    found = list(cues_of(words))
    assert [word for cue in found for line in cue.lines for word in line.split()] == [word.text for word in words]
    assert all(one.end <= other.start for one, other in pairwise(found))
    pending = iter(words)
    for start, end, lines in found:
        own = [next(pending) for line in lines for _ in line.split()]
        assert own[0].start - 0.51 < start <= own[0].start
        assert own[-1].end <= end
        assert cues.MIN_SECONDS - 1e-6 < end - start < cues.MAX_SECONDS + 1e-6
        assert len(lines) <= 2
        assert max(map(len, lines)) <= cues.LINE_WIDTH
