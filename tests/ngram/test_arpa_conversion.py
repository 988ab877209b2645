"""Converting ARPA within a bound on memory gives the bytes that converting it in memory gives."""

import gzip
import random
import tracemalloc
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FALLBACK, may_warn

import foreword
from foreword.compat.programs import parser
from foreword.model.training import memory_bound
from foreword.ngram.edit import buckets, builder, suffixes
from foreword.ngram.edit.budget import NODE_BYTES, Budget
from foreword.ngram.io import arpa_conversion, arpa_sections
from foreword.ngram.io.arpa_reader import ArpaReader
from foreword.ngram.kenlm.binary_format import ProbingFormat
from foreword.ngram.kenlm.write import probing
from foreword.ngram.train.memory_bound import NgramMemoryBound
from foreword.ngram.trie import plain
from foreword.runtime import threads
from foreword.runtime.disk import Scratch
from foreword.runtime.files import leftovers

pytestmark = may_warn(r".*\.arpa(\.gz)? is irregular")

WORDS = ["<unk>", "</s>", *"abcdefgh"]
LINE_ORDERS = {
    "KenLM's": lambda line: [["<s>", *WORDS].index(word) for word in reversed(line[0])],
    "SRILM's": lambda line: line[0],
    "none": lambda line: line[1],
}


def random_levels(draw, order, *, size=60, keep=1.0, repeats=0):
    """For each order, lines of an n-gram and two values. Each above the unigrams stays with the chance `keep`."""
    text = ["<s>", *draw.choices(WORDS, [1, 1, 12, 4, 3, 2, 1, 1, 1, 1], k=size)]
    levels = [[(word,) for word in ["<s>", *WORDS]]]
    for length in range(2, order + 1):
        ngrams = sorted({tuple(text[at : at + length]) for at in range(len(text) - length + 1)})
        ngrams = [ngram for ngram in ngrams if draw.random() < keep]
        levels.append(ngrams + (draw.choices(ngrams, k=repeats) if ngrams else []))

    def line(ngram):
        return ngram, -draw.randrange(1, 4096) / 1024, -draw.randrange(4) / 4 if len(ngram) < order else 0

    return [list(map(line, level)) for level in levels]


def arpa_text(levels, line_order="none"):
    parts = ["\\data\\", *(f"ngram {order}={len(lines)}" for order, lines in enumerate(levels, 1))]
    for order, lines in enumerate(levels, 1):
        lines[:] = sorted(lines, key=LINE_ORDERS[line_order])
        parts.append(f"\\{order}-grams:")
        parts += [f"{prob}\t{' '.join(ngram)}\t{backoff}" for ngram, prob, backoff in lines]
    return "\n".join([*parts, "\\end\\\n"])


def completed_twin(levels):
    """The values of each n-gram: as first listed or else, if it is part of a listed one, by backing off."""
    values = {ngram: (prob, backoff) for lines in levels for ngram, prob, backoff in reversed(lines)}
    values["<s>",] = -np.inf, values["<s>",][1]
    parts = {ngram[begin:end] for ngram in values for end in range(len(ngram) + 1) for begin in range(end)}
    for ngram in sorted(parts - values.keys(), key=len):
        values[ngram] = values[ngram[:-1]][1] + values[ngram[1:]][0], 0
    return values


def values_of(model):
    trie = model.trie
    backoffs = [*trie.log10_backoffs[:].tolist(), *[0] * trie.sizes[-1]]
    rows = [row for order in range(1, trie.order + 1) for row in trie.ngrams(order, trie.level(order)).tolist()]
    assert rows == sorted(rows, key=lambda row: (len(row), row))
    ngrams = [tuple(model.vocabulary[word] for word in row) for row in rows]
    assert len(set(ngrams)) == len(ngrams)
    return dict(zip(ngrams, zip(trie.log10_probs[:].tolist(), backoffs, strict=True), strict=True))


@contextmanager
def tiny_pieces(rows):
    """Blocks, buckets and tasks of only a few rows."""
    with ExitStack() as stack:
        for module, name, value in [
            (arpa_sections, "_BLOCK_BYTES", 64 * rows),
            (buckets, "_MAX_BUCKETS", 3),
            (buckets, "_TASK_BYTES", 28 * rows),
            (buckets, "_SLAB_BYTES", 100 * rows),
            (builder, "_ROWS_AT_ONCE", rows),
            (suffixes, "_TASK_NODES", rows),
            (plain, "_MAX_PARENTS_AT_ONCE", rows),
        ]:
            stack.enter_context(patch.object(module, name, value))
        yield


@pytest.fixture
def no_allowances(monkeypatch):
    """All of --memory is room for the n-grams, so that a few kilobytes can be asked for."""
    for name in ["_RUNTIME_BYTES", "_WORD_BYTES", "TASK_WORD_BYTES", "_MIN_ROOM"]:
        monkeypatch.setattr(memory_bound, name, 0)
    monkeypatch.setattr(memory_bound, "THREAD_BYTES", 1)
    monkeypatch.setattr(probing, "_MARGIN", 16)


@settings(max_examples=30)
@given(
    st.integers(0, 1 << 30),
    st.integers(2, 6),
    st.sampled_from([1.0, 0.8, 0.3, 0.03]),
    st.sampled_from([0, 9]),
    st.sampled_from(list(LINE_ORDERS)),
    st.sampled_from([400, 3000, 100_000]),
)
def test_any_budget_gives_the_model_of_the_twin(tmp_path_factory, seed, order, keep, repeats, line_order, room):
    draw, folder = random.Random(seed), tmp_path_factory.getbasetemp()
    levels = random_levels(draw, order, keep=keep, repeats=repeats)
    (path := folder / "budget.arpa").write_text(arpa_text(levels, line_order))
    whole, faults = ArpaReader(path).read_model()
    assert values_of(whole) == completed_twin(levels)
    with tiny_pieces(draw.choice([4, 16])), threads.limit(draw.choice([1, 1, 3])), Scratch(str(folder)) as scratch:
        bounded = ArpaReader(path).read_model(Budget(room, scratch))
        assert bounded.model.trie.on_disk or NODE_BYTES * whole.trie.nodes <= room
        assert (values_of(bounded.model), bounded.faults) == (values_of(whole), faults)


@pytest.mark.parametrize("seed", range(3))
def test_checksums_spare_the_search_for_suffixes_only_if_none_is_missing(here, seed):
    draw = random.Random(seed)
    levels = random_levels(draw, 4, size=200)
    with tiny_pieces(4), patch.object(suffixes, "missing_suffixes", side_effect=AssertionError):
        assert not ArpaReader(here("m.arpa", arpa_text(levels, "KenLM's"))).read_model().faults
    suffix = draw.choice(levels[3])[0][1:]
    levels[2:] = [[line for line in lines if line[0][:3] != suffix] for lines in levels[2:]]
    model, faults = ArpaReader(here("m.arpa", arpa_text(levels, "KenLM's"))).read_model()
    assert values_of(model) == completed_twin(levels)
    assert ["lack their suffix" in fault for fault in faults] == [True]


@pytest.mark.parametrize("suffix", ["fw", "arpa", "bin"])
@pytest.mark.parametrize(("keep", "line_order"), [(1, "KenLM's"), (0.7, "SRILM's")])
def test_a_tiny_memory_changes_no_byte_and_leaves_nothing(cli, here, no_allowances, suffix, keep, line_order):
    text = arpa_text(random_levels(random.Random(0), 4, size=900, keep=keep), line_order)
    foreword.load(here("m.arpa.gz", gzip.compress(text.encode()))).save(f"whole.{suffix}")
    Path("temp").mkdir()
    result = cli("convert", "m.arpa.gz", f"bounded.{suffix}", "--memory", "4K", "--temp", "temp")
    assert f"sorted in parts, in {Path('temp').absolute()}" in result.err or suffix == "bin"
    assert Path(f"bounded.{suffix}").read_bytes() == Path(f"whole.{suffix}").read_bytes()
    assert not list(Path("temp").iterdir())


@pytest.mark.parametrize("prefix", ["temp", "temp/lm_"])
def test_build_binary_takes_its_bound_and_its_folder_from_kenlms_flags(cli, here, no_allowances, monkeypatch, prefix):
    monkeypatch.setattr(parser, "_MIN_MEMORY", 0)
    foreword.load(here("m.arpa", arpa_text(random_levels(random.Random(0), 4, size=900)))).save("whole.bin")
    Path("temp").mkdir()
    with patch.object(leftovers, "remove_folder") as remove:
        cli("build_binary", "-S", "4", "-T", prefix, "m.arpa", "bounded.bin")
    assert remove.call_args.args[0].parent == Path("temp").absolute()
    assert Path("bounded.bin").read_bytes() == Path("whole.bin").read_bytes()


def test_the_model_is_never_whole_in_memory_though_the_header_lies(cli, here, no_allowances, monkeypatch):
    draw = np.random.default_rng(0)
    words = [f"w{word}" for word in range(300)]
    pairs = [f"{first} {second}" for first in words for second in words]
    triples = [f"{pairs[pair]} {words[word]}" for pair, word in draw.integers([90_000, 300], size=(30_000, 2)).tolist()]
    levels = enumerate([["<s>", "</s>", "<unk>", *words], pairs[::-1][:80_000], triples], 1)
    sections = "".join(f"\\{order}-grams:\n-1 " + "\n-1 ".join(ngrams) + "\n" for order, ngrams in levels)
    here("m.arpa", f"\\data\\\nngram 1=303\nngram 2=1\nngram 3=1\n{sections}\\end\\\n")
    foreword.load("m.arpa").save("whole.fw")
    spans = threads.spans
    monkeypatch.setattr(threads, "spans", lambda begin, end, size=1 << 18: spans(begin, end, size % (1 << 16) or 4096))
    with tiny_pieces(2048):
        tracemalloc.start()
        cli("convert", "m.arpa", "bounded.fw", "--memory", "600K", "--threads", 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert Path("bounded.fw").read_bytes() == Path("whole.fw").read_bytes()
    assert peak < Path("whole.fw").stat().st_size


@may_warn(FALLBACK)
def test_training_in_parts_writes_a_probing_binary_in_slabs(here, no_allowances, monkeypatch, trigram, texts):
    monkeypatch.setattr(NgramMemoryBound, "holds", lambda *_: False)
    trigram.save("whole.bin")
    with patch.object(probing, "_whole_tables", side_effect=AssertionError):
        foreword.train(texts["train"], order=3, output="bounded.bin", memory="4K")
    assert Path("bounded.bin").read_bytes() == Path("whole.bin").read_bytes()


def entries_of(path):
    """A probing binary's bytes, with each table's buckets sorted."""
    model = foreword.load(path).backend
    data = model.file.data.copy()
    for start, size, stride in model.file.levels[1:, :3].tolist():
        data[start : start + size * stride].view(f"S{stride}").sort()
    return data.tobytes()


@settings(max_examples=15)
@given(st.integers(0, 1 << 30), st.integers(2, 5), st.sampled_from(list(LINE_ORDERS)))
def test_lines_are_hashed_to_the_entries_that_a_trie_gives(tmp_path_factory, seed, order, line_order):
    folder = tmp_path_factory.getbasetemp()
    (path := folder / "lines.arpa").write_text(arpa_text(random_levels(random.Random(seed), order), line_order))
    foreword.load(path).save(folder / "trie.bin")
    conversion = arpa_conversion.ArpaConversion(path, "utf-8", None, Scratch(str(folder)), lambda faults: None)
    with tiny_pieces(8), patch.object(ArpaReader, "read_model", side_effect=AssertionError), conversion:
        conversion.write_probing(folder / "lines.bin", ProbingFormat.config)
    assert entries_of(folder / "lines.bin") == entries_of(folder / "trie.bin")


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("\t<s> a\t", "\t<s> b\t", "lack their context"),
        ("\ta b\t", "\ta a\t", "lack their suffix"),
        ("\tb a\t", "\ta b\t", "are repeats"),
        ("2=3", "2=2", "declares 2 2-grams"),
        ("2=3", "2=4", "declares 4 2-grams"),
        ("2=3", f"2={10**17}", "declares 100,000,000,000,000,000 2-grams"),
        ("\nngram 3=1", "", "declares 0 3-grams"),
        ("3=1", "3=1\nngram 4=1", "declares 1 4-grams"),
    ],
)
def test_an_irregular_file_is_mended_before_it_is_hashed(cli, here, old, new, fault):
    levels = ["<s> </s> <unk> a b".replace(" ", ","), "<s> a,a b,b a", "<s> a b"]
    text = arpa_text([[(ngram.split(), -0.5, 0) for ngram in level.split(",")] for level in levels])
    foreword.load(here("m.arpa", text.replace(old, new))).save("trie.bin")
    assert cli("convert", "m.arpa", "lines.bin").err.count(fault) == 1
    assert Path("lines.bin").read_bytes() == Path("trie.bin").read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == ["lines.bin", "m.arpa", "trie.bin"]


def test_changed_bytes_give_the_same_binary_or_message_with_and_without_a_trie(here):
    draw = random.Random(0)
    clean = arpa_text(random_levels(draw, 3, size=12)).replace("\t-0.25", "\t-99").encode()

    def outcome(write):
        try:
            write()
        except foreword.ForewordError as error:
            return str(error).partition(" to `foreword convert")[0]
        return entries_of("m.bin")

    def convert():
        with arpa_conversion.ArpaConversion("m.arpa", "utf-8", "1G", Scratch("."), lambda faults: None) as conversion:
            conversion.write_probing("m.bin", ProbingFormat.config)

    kinds = set()
    for _ in range(60):
        damaged = bytearray(clean)
        damaged[draw.randrange(len(damaged))] = draw.choice(b"\n 019ab\xff")
        here("m.arpa", bytes(damaged))
        expected = outcome(lambda: foreword.load("m.arpa").save("m.bin"))
        assert outcome(convert) == expected
        kinds.add(type(expected))
    assert kinds == {str, bytes}


def test_a_failure_leaves_no_temporary_file(cli, here, no_allowances):
    text = arpa_text(random_levels(random.Random(0), 4, size=900))
    here("m.arpa", text.removesuffix("\\end\\\n"))
    assert "cut short" in cli("convert", "m.arpa", "m.fw", "--memory", "4K", fails=True).err
    assert [path.name for path in Path().iterdir()] == ["m.arpa"]


@pytest.mark.parametrize("output", [["m.trie"], ["m.fw", "--compact"]])
def test_work_that_needs_the_whole_model_is_refused_if_that_is_over_the_bound(cli, here, no_allowances, output):
    lm = foreword.load(here("m.arpa", arpa_text(random_levels(random.Random(0), 3, keep=0.7))))
    needed = NODE_BYTES * lm.backend.trie.nodes
    for too_little in ["1K", f"{needed - 1}B"]:  # by the header, and only with the suffixes that are added
        assert "holds the model in memory" in cli("convert", "m.arpa", *output, "--memory", too_little, fails=True).err
    cli("convert", "m.arpa", *output, "--memory", f"{needed + 1024}B")
    lm.save(whole := f"whole.{output[0]}", compact="--compact" in output)
    assert Path(output[0]).read_bytes() == Path(whole).read_bytes()


def test_a_bound_that_is_too_small_is_refused(cli, here):
    here("m.arpa", arpa_text(random_levels(random.Random(0), 3)))
    assert "too small for Foreword" in cli("convert", "m.arpa", "m.fw", "--memory", "100M", fails=True).err
    error = cli("convert", "m.arpa", "m.fw", "--memory", "260M", fails=True).err
    assert "too small for the vocabulary" in error
    assert "--vocab" not in error


def test_the_bound_is_only_for_arpa(cli, trigram):
    trigram.save("m.fw")
    with pytest.warns(foreword.ForewordWarning, match="--memory has no effect with a model that is not ARPA"):
        cli("convert", "m.fw", "m.bin", "--memory", "1G")
