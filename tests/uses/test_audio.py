"""Audio files as recorders really leave them."""

import io
import os
import struct
import threading
from pathlib import Path

import numpy as np
import pytest

from foreword.errors import ForewordError, ForewordWarning
from foreword.uses.decode.files.audio import check_audio, read_audio

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")

RATE = 16_000
SOUND, OTHER = np.random.default_rng(0).uniform(-0.4, 0.4, (2, 4 * RATE))
SILENCE = np.zeros_like(SOUND)
LIST = b"LIST" + struct.pack("<I", 4000) + b"INFO" * 1000


def encoded(sound, kind="WAV", rate=RATE, **options):
    file = io.BytesIO()
    soundfile.write(file, sound, rate, format=kind, **options)
    return file.getvalue()


def with_sizes(wav, whole, sound):
    at = wav.index(b"data") + 4
    return wav[:4] + struct.pack("<I", whole) + wav[8:at] + struct.pack("<I", sound) + wav[at + 4 :]


def heard(path):
    check_audio(path)
    return np.concatenate([[], *read_audio(path, RATE)])


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ([SOUND, -SOUND], SOUND),
        ([SOUND, -SOUND / 2], 0.75 * SOUND),
        ([SOUND + 0.5, 0.5 - SOUND], SOUND),
        ([SOUND, OTHER / 10 - SOUND], SOUND - OTHER / 20),
        ([SILENCE, SOUND, -SOUND, -SOUND], 0.75 * SOUND),
        ([SOUND, SOUND * np.repeat([1, -1, -1, 1], RATE)], SOUND),
        ([SOUND, OTHER], (SOUND + OTHER) / 2),
        ([SOUND, SILENCE], SOUND / 2),
    ],
)
def test_channels_never_cancel(here, channels, expected):
    np.testing.assert_allclose(heard(here("a.wav", encoded(np.stack(channels, axis=1)))), expected, atol=1e-4)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_U8", "FLOAT", "ULAW"])
@pytest.mark.parametrize("sizes", [(RATE + 36, RATE), (0, 0), (36, 0), (2**32 - 1,) * 2, (2**31 - 1,) * 2])
def test_a_wav_is_read_to_its_end_whatever_its_header_says(here, subtype, sizes):
    wav = with_sizes(encoded(SOUND, subtype=subtype), *sizes)
    np.testing.assert_allclose(heard(here("a.wav", wav)), SOUND, atol=0.02)


@pytest.mark.parametrize(
    "options", [*({"kind": kind} for kind in ("AIFF", "WAVEX", "RF64", "CAF", "W64")), {"endian": "BIG"}]
)
def test_a_header_that_counts_the_first_second(here, options):
    content = encoded(SOUND[:RATE], **options) + encoded(SOUND, **options)[-6 * RATE :]
    np.testing.assert_allclose(heard(here("a", content)), SOUND, atol=1e-4)


@pytest.mark.parametrize("tail", [b"", LIST])
def test_an_rf64_has_its_size_in_a_chunk_of_its_own(here, tail):
    wav = encoded(SOUND, "RF64")
    content = wav + tail if tail else wav[:20] + bytes(24) + wav[44:]  # a crash leaves the sizes at 0
    np.testing.assert_allclose(heard(here("a.wav", content)), SOUND, atol=1e-4)


@pytest.mark.parametrize("size", [0, 4, -1, None])
def test_a_caf_has_sizes_of_64_bits(here, size):
    """-1 is the format's own word for a size that is not known yet."""
    caf = encoded(SOUND, "CAF")
    at = caf.index(b"data") + 4
    tail = b"free" + struct.pack(">q", 4000) + bytes(4000)
    content = caf + tail if size is None else caf[:at] + struct.pack(">q", size) + caf[at + 8 :]
    np.testing.assert_allclose(heard(here("a.caf", content)), SOUND, atol=1e-4)


def test_silence_may_follow_the_counted_sound(here):
    sound = SOUND * np.repeat([1, 0, 1, 1], RATE)
    assert len(heard(here("a.wav", with_sizes(encoded(sound), 2 * RATE + 36, 2 * RATE)))) == len(sound)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_with_an_empty_header(here):
    os.mkfifo("pipe")

    threading.Thread(target=Path("pipe").write_bytes, args=[with_sizes(encoded(SOUND), 36, 0)], daemon=True).start()
    np.testing.assert_allclose(heard("pipe"), SOUND, atol=1e-4)


@pytest.mark.parametrize("tail", [LIST, LIST + b"\0" * 99, LIST[:999], b"ID3\4" + b"\1" * 999, b"TAG" + b"a" * 125])
@pytest.mark.parametrize("samples", [RATE, RATE + 1])
def test_metadata_after_the_sound_is_no_sound(here, tail, samples):
    assert len(heard(here("a.wav", encoded(SOUND[:samples], subtype="PCM_U8") + tail))) == samples


def test_files_that_were_joined_are_read_in_turn(here):
    joined = encoded(SOUND[:RATE]) + LIST + encoded(SOUND[RATE:], subtype="PCM_24")
    np.testing.assert_allclose(heard(here("a.wav", joined)), SOUND, atol=1e-4)
    tags = b"TAG" + bytes(125) + b"ID3\4\0\0\0\0\1\0" + bytes(128)
    joined = encoded(SOUND[:RATE], "MP3") + tags + encoded(SOUND, "MP3", rate=2 * RATE) + tags
    assert len(heard(here("a.mp3", joined))) == 3 * RATE


@pytest.mark.parametrize("parts", [(SOUND, SILENCE, OTHER), (SILENCE, SOUND)])
@pytest.mark.parametrize("tag", [b"", b"TAG" + bytes(125), b"ID3\4\0\0\0\0\1\0" + bytes(128)])
def test_an_mp3_that_does_not_state_its_length(here, capfd, parts, tag):
    mp3 = encoded(np.concatenate(parts), "MP3")
    expected = heard(here("a.mp3", mp3))
    found = heard(here("b.mp3", mp3[mp3.index(mp3[:2], 50) :] + tag))
    delay = 1105  # samples of the encoder and the decoder, which only the first frame tells to drop
    np.testing.assert_allclose(found[delay : delay + len(expected)], expected, atol=1e-4)
    assert not capfd.readouterr().err


def test_a_recorded_mp3_stream_may_stop_anywhere(here):
    mp3 = encoded(SOUND[:RATE], "MP3")
    stream = mp3[mp3.index(mp3[:2], 50) :]
    for lost in range(1, 200):
        assert len(heard(here("a.mp3", stream[:-lost]))) > 0.9 * RATE


@pytest.mark.parametrize("kind", ["FLAC", "OGG", "AU", "MAT4", "SDS"])
def test_other_formats_that_go_on_are_refused(here, kind):
    assert len(heard(here("a", encoded(SOUND, kind) + b"TAG" + bytes(125)))) == len(SOUND)
    with pytest.raises(ForewordError, match=r"goes on after the 1\.0 seconds that its header counts; convert it"):
        heard(here("a", encoded(SOUND[:RATE], kind) + encoded(SOUND, kind)))


@pytest.mark.parametrize("kind", ["WAV", "AIFF"])
def test_a_file_that_is_shorter_than_its_header_gives_what_it_has(here, kind):
    with pytest.warns(ForewordWarning, match=r"cut short, so only its first 1\.0 seconds"):
        sound = heard(here("a", encoded(SOUND, kind)[: -6 * RATE]))
    np.testing.assert_allclose(sound, SOUND[:RATE], atol=1e-4)
