import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import xxhash
from support import FALLBACK, listing, may_warn

import foreword
from foreword import store
from foreword.runtime import files, threads
from foreword.runtime.disk import DiskArray, chunks


def test_the_safetensors_library_reads_our_files(here, trigram, lstm):
    mixture = foreword.mix([trigram, lstm], weights=[1, 1])
    mixture.save("m.fw")
    theirs, ours = safetensors.numpy.load_file("m.fw"), mixture.backend.pack().arrays
    assert theirs.keys() == ours.keys()
    assert all(np.array_equal(theirs[name], ours[name]) for name in ours)


@pytest.mark.parametrize("dtype", ["float16", "int8", "int32"])
def test_narrow_types_are_stored_and_aligned(here, dtype):
    arrays = {"odd": np.ones(3, np.uint8), "values": np.arange(-3, 4).astype(dtype), "wide": np.ones(1)}
    store.write("m.fw", store.Bundle({}, arrays))
    for read in (store.read("m.fw").arrays["values"], safetensors.numpy.load_file("m.fw")["values"]):
        assert (read.dtype, read.tolist(), read.flags.aligned) == (dtype, list(range(-3, 4)), True)


def test_every_changed_byte_and_every_cut_is_found(here, trigram):
    trigram.save("m.fw")
    whole, draw = Path("m.fw").read_bytes(), random.Random(0)
    for at in [*range(900), *draw.sample(range(len(whole)), 100)]:
        changed = whole[:at] + bytes([whole[at] ^ draw.randrange(1, 256)]) + whole[at + 1 :]
        for damaged in changed, whole[: max(at, 1)]:
            with pytest.raises(foreword.ForewordError, match="damaged"):
                store.read(here("damaged.fw", damaged))


def test_scoring_a_file_with_damaged_arrays_does_not_crash(here, trigram, texts):
    """A checksum may be right for wrong arrays, so the kernels must stay in bounds whatever those hold."""
    bundle, draw = trigram.backend.pack(), np.random.default_rng(0)
    for name in ["words", "children"] * 20:
        array = bundle.arrays[name].copy()
        array[draw.integers(len(array), size=50)] = draw.integers(1 << draw.integers(4, 33), size=50)
        store.write("m.fw", bundle | store.Bundle({}, {name: array}))
        lm = foreword.load("m.fw")
        assert lm.evaluate(texts["test"]).sentences == 150
        assert len(lm.distribution("the cat")) == len(lm.vocabulary)


def test_a_newer_format_is_refused_by_name(here, trigram, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "_OLDEST_WRITTEN_VERSION", store.FORMAT_VERSION + 1)
        trigram.save("m.fw")
    with pytest.raises(foreword.ForewordError, match="upgrade Foreword"):
        foreword.load("m.fw")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_whole(here, failure):
    def write():
        with files.writing(here("m.fw", "old")) as stream:
            stream.write(b"half of the new")
            raise failure

    with pytest.raises(type(failure)):
        write()
    assert (listing(), Path("m.fw").read_text()) == (["m.fw"], "old")


@may_warn(FALLBACK)
def test_replacing_a_file_does_not_harm_a_model_that_maps_it(here, trigram):
    trigram.save("m.fw")
    mapped = foreword.load("m.fw")
    foreword.train([["other", "words"]]).save("m.fw")
    assert mapped.score("the cat sees a dog") == trigram.score("the cat sees a dog")


def test_an_input_s_error_is_not_laid_on_the_output(here):
    with pytest.raises(FileNotFoundError, match="input"), files.writing("output"):
        Path("input").read_text()


def test_a_file_has_the_oldest_version_that_knows_its_keys(here):
    for metadata, version in [({"kind": "ngram"}, b"2"), ({"part": {"numbers_version": 2}}, b"3")]:
        store.write("m.fw", store.Bundle(metadata))
        assert b'"foreword":"' + version in Path("m.fw").read_bytes()


@pytest.mark.parametrize("section_bytes", [7, 20, 59, 60])
def test_long_data_is_hashed_in_sections(here, monkeypatch, section_bytes):
    monkeypatch.setattr(store, "SECTION_BYTES", section_bytes)
    arrays = {"wide": np.arange(3), "matrix": np.arange(8, dtype=np.float32).reshape(2, 4), "odd": np.ones(4, np.uint8)}
    store.write("m.fw", store.Bundle({}, arrays))
    monkeypatch.setattr(store, "SECTION_BYTES", 11)  # a reader goes by the header
    assert store.read("m.fw").arrays["matrix"].tolist() == arrays["matrix"].tolist()
    whole = Path("m.fw").read_bytes()
    sections = [xxhash.xxh3_64_hexdigest(whole[-60:][at : at + section_bytes]) for at in range(0, 60, section_bytes)]
    checksum = xxhash.xxh3_64_hexdigest("".join(sections).encode()) if len(sections) > 1 else sections[0]
    with safetensors.safe_open("m.fw", "np") as file:
        assert (file.metadata()["data_xxh3"], file.metadata()["foreword"]) == (checksum, "4" if sections[1:] else "2")
    for at in range(len(whole) - 60, len(whole)):
        with pytest.raises(foreword.ForewordError, match="does not match its checksum"):
            store.read(here("damaged.fw", whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]))


@pytest.mark.parametrize("section_bytes", [10, 1000])
def test_a_file_that_is_filled_in_is_the_same(here, monkeypatch, section_bytes):
    monkeypatch.setattr(store, "SECTION_BYTES", section_bytes)
    arrays = {"short": np.arange(5, dtype=np.uint16), "wide": np.arange(3), "values": np.arange(9, dtype=np.float32)}
    store.write("whole.fw", store.Bundle({"a": 1}, arrays))
    blanks = {name: DiskArray("", arrays[name].dtype, 0, arrays[name].size) for name in ("short", "values")}
    bundle = store.Bundle({"a": 1}, arrays | blanks)
    for name, place in store.reserve(Path("m.fw"), bundle).items():
        place[2:] = arrays[name][2:]
        place[0:2] = arrays[name][:2]
    store.seal(Path("m.fw"), bundle, threads.stream)
    assert Path("m.fw").read_bytes() == Path("whole.fw").read_bytes()


@pytest.mark.parametrize("position", [0, 64, (4 << 20) - 4, 4 << 20, (9 << 20) + 8])
def test_each_write_of_an_array_ends_on_a_huge_page(position):
    array = np.arange(5 << 19, dtype=np.uint32)
    written = list(chunks(array, position))
    assert np.array_equal(np.concatenate(written), array)
    assert not np.any((position + np.cumsum([chunk.nbytes for chunk in written[:-1]])) % (2 << 20))
    assert list(chunks(array[:0], position)) == []
