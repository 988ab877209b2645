import random
import re
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, corpora, kenlm_scores, may_warn, public_bytes

import foreword
from foreword.ngram.edit import buckets, builder
from foreword.ngram.edit.parent_join import keys_of
from foreword.ngram.io import arpa_sections
from foreword.ngram.query import node_lookup
from foreword.runtime import threads

CLEAN = """\\data\\
ngram 1=5
ngram 2=4
ngram 3=2

\\1-grams:
-1.2\t<unk>\t0
-99\t<s>\t-0.3
-0.7\t</s>
-0.5\ta\t-0.25
-0.6\tb\t-0.125

\\2-grams:
-0.2\t<s> a\t-0.1
-0.3\ta b\t-0.4
-0.45\tb </s>
-0.8\tb a\t-0.05

\\3-grams:
-0.15\t<s> a b
-0.35\ta b </s>

\\end\\
"""
TESTS = ["a b", "b a b a", "", "a zzz b", "b b a a b"]
DIALECTS = {
    "padded counts": CLEAN.replace("ngram ", "ngram  ").replace("=", "=     "),
    "no blank lines": CLEAN.replace("\n\n", "\n"),
    "more blank lines": CLEAN.replace("\n", "\n\n"),
    "spaces for tabs": CLEAN.replace("\t", " ").replace("\n", " \n"),
    "a preamble": "made by hand\nthe data starts at \\data\\\n\\1-grams:\np wd bo\nends at \\end\\\n" + CLEAN,
    "a postscript": CLEAN + "more\n",
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "lone CR, no last line end": CLEAN.replace("\n", "\r").rstrip(),
    "capitals": re.sub(r"unk|data|grams?|end", lambda found: found[0].upper(), CLEAN),
    "markers in capitals": CLEAN.replace("s>", "S>").replace("unk", "UNK"),
    "one marker in capitals": CLEAN.replace("</s>", "</S>"),
    "a page break": CLEAN.replace("\n\n\\2", "\n\f\n\\2").replace("-0.3\ta b", "\f-0.3\ta b"),
    "<s> at 0": CLEAN.replace("-99", "0"),
    "exponents": CLEAN.replace("-0.125", "-1.25E-1").replace("-0.5", "-.05e+1").replace("-0.7", "-0.7" + "0" * 30),
    "unsorted": CLEAN.replace("-0.2\t<s> a\t-0.1\n", "").replace("-0.05\n", "-0.05\n-0.2\t<s> a\t-0.1\n"),
    "an empty order": CLEAN.replace("3=2", "3=2\nngram 4=0").replace("\\end", "\\4-grams:\n\n\\end"),
}


def expected_scores(here, content):
    twin = twins.Arpa(here("twin.arpa", content))
    return pytest.approx([twins.score(twin, line.split()) for line in TESTS], abs=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("block_bytes", [200, 1 << 20])
def test_dialects_score_as_the_clean_file(here, dialect, block_bytes, monkeypatch):
    monkeypatch.setattr(arpa_sections, "_BLOCK_BYTES", block_bytes)
    assert foreword.load(here("m.arpa", DIALECTS[dialect])).score_many(TESTS) == expected_scores(here, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("<s> a b\n", "<s> a b\t-0.5\n", "top order has back-off"),
        ("2=4", "2=7", "declares 7 2-grams and holds 4"),
        ("2=4", f"2={10**17}", "declares 100,000,000,000,000,000 2-grams"),
        ("-0.2\t<s> a\t-0.1\n", "", "lack their context"),
        ("-0.45\tb </s>\n", "", "lack their suffix"),
        ("-0.8\tb a\t-0.05\n", "-0.8\tb a\t-0.05\n" * 2, "repeats"),
    ],
)
def test_irregular_files_load_with_a_warning(here, old, new, warning):
    with pytest.warns(foreword.ForewordWarning, match=warning):
        lm = foreword.load(here("m.arpa", CLEAN.replace(old, new)))
    assert lm.score_many(TESTS) == expected_scores(here, CLEAN.replace(old, new))


@may_warn(FALLBACK, ".*holes.arpa is irregular")
@given(corpora, st.integers(2, 5), st.randoms())
def test_any_missing_ngrams_follow_the_back_off_definition(tmp_path_factory, train, order, draw):
    path = tmp_path_factory.getbasetemp() / "holes.arpa"
    foreword.train(train, order=order).save(path)
    rows = path.read_text().split("\n")
    path.write_text("\n".join(row for row in rows if not re.search(r"\t.* ", row) or draw.random() < 0.6))
    twin = twins.Arpa(path)
    twin.order = order
    with patch.object(buckets, "_USUAL_ROWS", draw.choice([1, 4, 1000])):
        loaded = foreword.load(path)
    assert loaded.score_many(train) == pytest.approx([twins.score(twin, words) for words in train], abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.3\ta b", "-0,3\ta b", r"m.arpa:15: .* does not start with a log10 probability"),
        ("-0.3\ta b", "nan\ta b", r"m.arpa:15: .* does not start with a log10 probability"),
        *(("-0.3\ta b", f"{bad}\ta b", "m.arpa:15: .* does not start") for bad in ["-0.3:", "-/.3", "-0.:", ",0.3"]),
        ("a b\t-0.4", "a b\t-0.4\t-0.4", r"m.arpa:15: .* has more than"),
        ("a b\t-0.4", "a", r"m.arpa:15: .* fewer than the 2 words"),
        ("a b\t-0.4", "a c\t-0.4", r"m.arpa:15: .* not among the 1-grams"),
        ("a b\t-0.4\n-0.45", "a c\t-0.4\nbad", r"m.arpa:15: .* not among the 1-grams"),
        ("a b\t-0.4", "a b a\t-0.4", r"m.arpa:15: .* has more than"),
        ("ngram 2=4", "ngram 2=four", r"m.arpa:3: expected `ngram N=COUNT`"),
        ("\\3-grams:", "\\2-grams:", r"m.arpa:19: .* out of place"),
        ("\\3-grams:", "\\21-grams:", r"m.arpa:19: .* up to .20-grams"),
        ("\n\\end\\\n", "", r"m.arpa:21: .* cut short"),
        ("\\end\\\n", "\\end\\\nnotes\n\\data\\\n", r"m.arpa:25: a second model"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(here, old, new, message):
    with pytest.raises(foreword.ForewordError, match=message):
        foreword.load(here("m.arpa", CLEAN.replace(old, new)))


@pytest.mark.parametrize("count", [1, 2])
def test_a_file_that_ends_in_any_line_was_cut_short(here, count):
    for end in range(CLEAN.index("ngram 1"), CLEAN.index("\\end\\") + 5, 3):
        with threads.limit(count), pytest.raises(foreword.ForewordError, match="cut short"):
            foreword.load(here("m.arpa", CLEAN[:end]))
    assert foreword.load(here("m.arpa", CLEAN.rstrip())).info()["order"] == 3


def test_a_guess_at_the_size_that_fits_in_no_memory_is_ignored():
    unigrams = np.zeros(3, np.float32)
    assert builder.TrieBuilder(unigrams, unigrams, expected_ngrams=1 << 55).finish().sizes == [3]


@may_warn(FALLBACK)
@given(corpora, st.data())
def test_any_range_of_nodes_gets_its_parents(corpus, data):
    trie = foreword.train(corpus, order=3).backend.trie
    first = trie.sizes[0]
    expected = np.repeat(np.arange(len(trie.children) - 1), np.diff(trie.children))
    start = data.draw(st.integers(first, trie.nodes - 1))
    stop = data.draw(st.integers(start + 1, trie.nodes))
    assert trie.parents(slice(start, stop)).tolist() == expected[start - first : stop - first].tolist()


def test_a_file_cut_anywhere_is_refused(here):
    for size in range(len(CLEAN) - 1):
        with pytest.raises(foreword.ForewordError, match=r"m\.arpa(:\d+:| is not a model)"):
            foreword.load(here("m.arpa", CLEAN[:size]))


@may_warn("m.arpa is irregular")
def test_changed_bytes_give_a_model_or_a_message(here):
    draw, outcomes = random.Random(0), set()
    for _ in range(500):
        damaged = bytearray(CLEAN.encode())
        for _ in range(draw.randrange(1, 4)):
            damaged[draw.randrange(len(damaged))] = draw.choice(b"\0\n\t -.019\\eab\xff")
        try:
            outcomes.add(len(foreword.load(here("m.arpa", bytes(damaged))).score_many(TESTS)))
        except foreword.ForewordError:
            outcomes.add("refused")
    assert outcomes == {len(TESTS), "refused"}


def test_an_upper_cased_file_scores_upper_cased_text(here):
    lm = foreword.load(here("m.arpa", CLEAN.upper()))
    assert lm.score_many([line.upper() for line in TESTS]) == expected_scores(here, CLEAN)


def test_a_marker_in_capitals_is_a_word_beside_the_marker(here):
    lm = foreword.load(here("m.arpa", CLEAN.replace("1=5", "1=6").replace("-0.5\ta", "-2\t<S>\n-0.5\ta")))
    assert lm.score("<S>") == pytest.approx(-0.3 - 2 - 0.7)


def test_an_ngram_may_spell_the_unknown_word_in_capitals(here):
    lm = foreword.load(here("m.arpa", CLEAN.replace("b a\t-0.05", "b <UNK>\t-0.05")))
    assert lm.score_tokens("b zzz")[1].log10_prob == pytest.approx(-0.8)


def test_we_write_the_strict_form(here):
    foreword.load(here("m.arpa", DIALECTS["spaces for tabs"])).save("out.arpa")
    assert Path("out.arpa").read_bytes() == CLEAN.encode()


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_out_and_in(here, trigram, texts, suffix):
    trigram.save(f"m.arpa{suffix}")
    with warnings.catch_warnings(action="error"):
        loaded = foreword.load(f"m.arpa{suffix}")
    assert loaded.evaluate(texts["test"]).as_dict() == pytest.approx(trigram.evaluate(texts["test"]).as_dict())
    assert Path(f"m.arpa{suffix}").read_bytes().startswith(b"\\data\\\n") == (not suffix)


@may_warn("m.arpa is irregular")
@pytest.mark.parametrize(
    "name",
    """berkeleylm.tiny_fivegram cmuslm.102 irstlm.animal_3gram kaldi.input kaldi.missing_backoffs kaldi.rnnlm_0.1k_3gram
    kaldi.unused_backoffs kenlm.lmplz_toy0 kenlm.test kenlm.test_nounk mitlm.small pyctcdecode.bugs_bunny quicklm.turtle
    srilm.sphinx104""".split(),  # noqa: SIM905
)
def test_other_tools_files(here, name):
    lm, draw = foreword.load(here("m.arpa", public_bytes(f"arpa/{name}.arpa"))), random.Random(0)
    tests = [lm.generate(seed=seed, max_tokens=8) for seed in range(30)]
    tests += [" ".join(draw.choices([*lm.vocabulary[3:], "zzz"], k=4)) for _ in range(30)]
    lm.save("strict.arpa")
    ours = pytest.approx(lm.score_many(tests, unk_penalty=0), abs=1e-4)
    assert [twins.score(twins.Arpa("strict.arpa"), line.split()) for line in tests] == ours
    assert kenlm_scores("strict.arpa", tests) == ours
    assert kenlm_scores("m.arpa", tests) in (None, ours)


@may_warn("a model's 1-grams add up to")
def test_no_probability_is_spent_on_predicting_the_start_marker(here):
    irstlm_like = CLEAN.replace("2=4", "2=5").replace("-0.3\ta b", "-0.5\t<s> <s>\n-0.3\ta b")
    assert foreword.prune(here("m.arpa", irstlm_like), threshold=0).distribution("").sum() == pytest.approx(1)


def test_another_encoding_names_the_way_out(cli, here):
    here("m.arpa", CLEAN.replace("\tb\t", "\té\t").replace("b ", "é ").replace(" b", " é").encode("cp1252"))
    with pytest.warns(foreword.ForewordWarning, match="not UTF-8.* --encoding to `foreword convert m.arpa model.fw`"):
        cli("info", "m.arpa")
    here("wide.arpa", CLEAN.encode("utf-16"))
    assert "to `foreword convert wide.arpa model.fw`" in cli("info", "wide.arpa", fails=True).err
    cli("convert", "m.arpa", "model.fw", "--encoding", "cp1252")
    assert "é" in foreword.load("model.fw").vocabulary


def test_a_truncated_compressed_file_is_refused_with_a_line(here, trigram):
    trigram.save("m.arpa.gz")
    with pytest.raises(foreword.ForewordError, match=r"cut\.arpa\.gz:\d+: .* cut short"):
        foreword.load(here("cut.arpa.gz", Path("m.arpa.gz").read_bytes()[:1000]))


@given(st.from_regex(r"-[0-9]{0,12}\.[0-9]{1,25}(e-?[0-9])?", fullmatch=True).filter(lambda text: float(text) != -99))
def test_numbers_are_read_as_python_reads_them(tmp_path_factory, number):
    (path := tmp_path_factory.getbasetemp() / "number.arpa").write_text(CLEAN.replace("-0.2\t", f"{number}\t"))
    assert foreword.load(path).score_tokens("a")[0].log10_prob == pytest.approx(float(number), rel=1e-7, abs=1e-30)


def test_numbers_of_the_usual_form_are_the_nearest_floats(here):
    draw = random.Random(0)
    numbers = [f"{-draw.uniform(0, 11):.{decimals}f}" for decimals in range(12) for _ in range(200)]
    rows = "".join(f"{number}\tw{index}\n" for index, number in enumerate(numbers))
    markers = "-1\t<unk>\n-99\t<s>\n-1\t</s>\n"
    lm = foreword.load(here("m.arpa", f"\\data\\\nngram 1={len(numbers) + 3}\n\\1-grams:\n{markers}{rows}\\end\\\n"))
    assert lm.backend.trie.log10_probs[3:].tolist() == np.float32([float(number) for number in numbers]).tolist()


def test_words_and_spaces_may_be_longer_than_what_is_parsed_at_once(here):
    long = "b" * 3000
    lm = foreword.load(here("m.arpa", re.sub(r"\bb\b", long, CLEAN).replace("\t", " " * 1500)))
    assert lm.score_many([line.replace("b", long) for line in TESTS]) == expected_scores(here, CLEAN)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_the_hash_join_finds_the_parents_that_a_descent_finds(trigram, order):
    trie = trigram.backend.trie
    ngrams = np.random.default_rng(0).integers(0, trie.sizes[0], (5000, order), np.uint32)
    contexts = trie.ngrams(order - 1, trie.level(order - 1))[:2500]
    ngrams[: len(contexts), :-1] = contexts
    level = trie.level(order - 1)
    keys = keys_of(ngrams, trie.ngrams(order - 1, level))
    parents = np.where(keys < 0, keys >> 32, level.start + (keys >> 32))
    assert parents.tolist() == node_lookup.find(trie, ngrams[:, :-1]).tolist()
    assert keys.astype(np.uint32).tolist() == ngrams[:, -1].tolist()
