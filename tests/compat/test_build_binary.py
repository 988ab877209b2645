"""Writing KenLM's binaries: against KenLM's own files, its programs and its module, and against our reader."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FALLBACK,
    ONE_SENTENCE,
    PRUNED_BARE,
    ROOT,
    allowing,
    corpora,
    grammar_lines,
    in_parts,
    kenlm_scores,
    may_warn,
    train_lines,
)

import foreword
from foreword.compat import kenlm as ours
from foreword.ngram.kenlm.write import quantiser, source
from foreword.runtime import threads

pytestmark = may_warn(FALLBACK, ONE_SENTENCE)

FLAGS = {
    "probing": [],
    "sparse": ["-p", "2.7", "-w", "mmap", "probing"],
    "unspelt": ["-v"],
    "trie": ["-S", "10M", "-T", ".", "trie"],
    "array": ["-a", "22", "trie"],
    "quantised": ["-q", "7", "-b", "5", "trie"],
    "deepspeech": ["-a", "255", "-q", "8", "-v", "trie"],
    "wide": ["-q", "16", "-a", "3", "trie"],
}
SENTENCES = [*grammar_lines(25, seed=7), "", "zzz the cat żółw <unk>", "dog the the old"]
MODELS = {
    "kneser-ney": {"order": 5},
    "unigram": {"order": 1},
    "bigram": {"order": 2},
    "katz-cut-off": {"order": 4, "smoothing": "katz", "prune": [0, 1]},
    "empty-top": {"order": 4, "prune": [0, 0, 10**6]},
    "zeros": {"order": 3, "smoothing": "mle"},
}
# It has no <unk>, and lacks the suffix `b c` of `a b c`.
IRREGULAR = """\\data\\
ngram 1=5
ngram 2=2
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-0.75\t</s>
-0.5\ta\t-0.25
-1\tb\t-0.125
-1.5\tc

\\2-grams:
-0.25\t<s> a
-0.375\ta b\t-0.0625

\\3-grams:
-0.125\ta b c

\\end\\
"""


def theirs(*arguments):
    if not shutil.which("build_binary"):
        pytest.skip("needs KenLM's build_binary on PATH")
    return subprocess.run(["build_binary", *map(str, arguments)], check=True, capture_output=True, text=True)


def steps(module, path, sentence):
    """Each word's score and n-gram length, and which of the states after them are equal, which shows their lengths."""
    model = module.Model(os.fspath(path))
    rows = []
    states = [module.State()]
    model.BeginSentenceWrite(states[0])
    for word in [*sentence.split(), "</s>"]:
        states.append(module.State())
        found = model.BaseFullScore(states[-2], word, states[-1])
        rows.append((found.log_prob, found.ngram_length, states.index(states[-1], 1)))
    return np.array(rows)


@pytest.fixture(scope="module", params=MODELS)
@allowing(FALLBACK)
def lm(request, texts):
    return foreword.train(texts["train"], **MODELS[request.param])


@pytest.mark.parametrize("flags", FLAGS.values(), ids=FLAGS)
def test_the_bytes_agree_with_kenlm(lm, flags, cli):
    if "-q" in flags and lm.info()["smoothing"] == "mle":
        flags = ["trie"]  # our quantiser keeps zeros apart
    lm.save("m.arpa")
    theirs(*flags, "m.arpa", "theirs")
    assert "SUCCESS" in cli("build_binary", *flags, "m.arpa", "ours").err
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


def test_a_trie_from_build_binary_is_written_back_as_it_was(cli):
    stored = ROOT / "tests/files/formats/kenlm.trie"
    cli("convert", stored, "m.fw")
    cli("convert", "m.fw", "m.trie")
    assert Path("m.trie").read_bytes() == stored.read_bytes()


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_scores_and_states_agree_with_kenlm(lm, name, here):
    real = pytest.importorskip("kenlm", reason="needs the kenlm module; run make test-peers")
    lm.save(name)
    lm.save("m.fw")
    text = " ".join(SENTENCES)
    found = steps(real, name, text)
    expected = steps(ours, "m.fw", text)
    possible = expected[:, 0] > -99
    np.testing.assert_allclose(found[possible], expected[possible], atol=1e-5)
    assert np.all(found[~possible, 0] <= -99)


@may_warn(PRUNED_BARE)
@given(corpora, st.integers(1, 6), st.sampled_from([(), (0, 1)]), st.sampled_from(["m.binary", "m.trie"]))
def test_a_binary_gives_the_scores_of_its_model(train, order, prune, name):
    lm = foreword.train(train, order=order, prune=prune[:order])
    test = [*train, *(sentence[::-1] for sentence in train)]
    with tempfile.TemporaryDirectory() as folder:
        lm.save(path := Path(folder, name))
        assert foreword.load(path).score_many(test) == pytest.approx(lm.score_many(test), rel=1e-6)


@pytest.mark.parametrize(("name", "compact"), [("m.bin", False), ("m.trie", False), ("m.trie", True)])
def test_threads_and_pieces_change_no_byte(name, compact, trigram, here, monkeypatch):
    with threads.limit(1):
        trigram.save(name, compact=compact)
    whole = Path(name).read_bytes()
    spans = threads.spans
    monkeypatch.setattr(threads, "spans", lambda begin, end, size=0: spans(begin, end, 24))
    with threads.limit(3):
        trigram.save(name, compact=compact)
    assert Path(name).read_bytes() == whole


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_every_command_that_saves_writes_them(name, cli, texts):
    def assert_same(*command):
        cli(*command, "m.fw")
        cli(*command, name)
        written = foreword.load(name)
        assert written.info()["layout"] == ("probing" if name == "m.bin" else "trie")
        assert written.score_many(SENTENCES) == pytest.approx(foreword.load("m.fw").score_many(SENTENCES), rel=1e-6)

    cli("train", texts["train"], "-o", "a.fw")
    cli("train", texts["train"], "-o", "b.arpa", "--order", 2)
    assert_same("train", texts["train"], "-o")
    with in_parts(3000):
        assert_same("train", texts["train"], "--memory", "1G", "-o")
        assert_same("train", texts["train"], "--memory", "1G", "--order", 1, "-o")
    assert_same("convert", "b.arpa")
    assert_same("prune", "a.fw", "--size", "30%", "-o")
    assert_same("mix", "a.fw", "b.arpa", "--weights", "1 3", "--merge", "-o")


@pytest.mark.parametrize(("name", "size"), [("m.bin", 80_000), ("m.trie", 45_000)])
def test_a_size_in_bytes_is_that_of_the_binary(name, size, cli, texts):
    foreword.train(texts["train"]).save("whole.fw")
    cli("prune", "whole.fw", "-o", name, "--size", f"{size // 1000}KB")
    assert 0.9 * size < Path(name).stat().st_size <= size


def test_compact_is_the_quantised_trie(trigram, cli):
    trigram.save("m.fw")
    cli("convert", "m.fw", "m.trie", "--compact")
    cli("build_binary", "-q", 8, "-b", 8, "-a", 22, "trie", "m.fw", "built")
    assert Path("m.trie").read_bytes() == Path("built").read_bytes()
    assert foreword.load("m.trie").score_many(SENTENCES) == pytest.approx(trigram.score_many(SENTENCES), abs=0.2)
    assert ".fw or .trie" in cli("convert", "m.fw", "m.bin", "--compact", fails=True).err


def test_a_binary_is_a_source_too(trigram, cli):
    trigram.save("m.trie")
    cli("convert", "m.trie", "m.bin")
    assert foreword.load("m.bin").score_many(SENTENCES) == pytest.approx(trigram.score_many(SENTENCES), rel=1e-6)
    cli("convert", "m.bin", "copy.binary")
    assert Path("copy.binary").read_bytes() == Path("m.bin").read_bytes()
    assert "holds only hashes" in cli("convert", "m.bin", "other.trie", fails=True).err


@given(st.lists(st.sampled_from([-99, *np.linspace(-7, 0, 50).tolist()]), min_size=1), st.integers(1, 6))
def test_the_quantiser_agrees_with_its_twin(values, bits):
    possible = sorted(value for value in values if value > -99)
    expected = [-99] * (-99 in values)
    bins = 2**bits - len(expected)
    for index in range(bins):
        own = possible[len(possible) * index // bins : len(possible) * (index + 1) // bins]
        expected.append(np.mean(own) if own else [-np.inf, *expected][-1])
    codebook = quantiser.prob_codebook(np.float32(values), bits)
    assert codebook == pytest.approx(expected, abs=1e-5)
    coded = codebook[quantiser.prob_codes(np.float32(values), codebook)]
    assert abs(coded - values) == pytest.approx([min(abs(codebook - value)) for value in values], abs=1e-5)


@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_a_missing_unknown_word_and_suffix_score_as_with_kenlm(kind, cli, here):
    here("m.arpa", IRREGULAR)
    sentences = ["a b c", "b c", "zzz b c a", "c zzz"]
    with pytest.warns(foreword.ForewordWarning, match="no <unk>, which therefore scores -7;.* lack their suffix"):
        cli("build_binary", "-u", -7, kind, "m.arpa", "ours")
    assert foreword.load("ours").score("c zzz") == -0.5 - 1.5 - 7 - 0.75
    theirs("-u", -7, "-p", 3, kind, "m.arpa", "theirs")
    assert kenlm_scores("ours", sentences) == kenlm_scores("theirs", sentences)


@may_warn(".* is irregular")
@pytest.mark.parametrize(("flag", "old", "new"), [("-s", "</s>", "d"), ("-s", "<s>", "d"), ("-i", "-0.375", "0.5")])
def test_some_faults_need_their_flag(flag, old, new, cli, here):
    here("m.arpa", IRREGULAR.replace(old, new))
    assert f"pass {flag} to accept" in cli("build_binary", "m.arpa", "m.bin", fails=True).err
    assert not Path("m.bin").exists()
    cli("build_binary", flag, "m.arpa", "m.bin")
    assert foreword.load("m.bin").score("a b") == foreword.load("m.arpa").score("a b")


@may_warn(".* is irregular")
def test_odd_words_keep_their_bytes(cli, here):
    here("m.arpa", IRREGULAR.encode().replace(b"\tc\n", b"\t\xe9\n").replace(b" c\n", b" \xe9\n"))
    cli("build_binary", "m.arpa", "m.bin")
    assert Path("m.bin").read_bytes().endswith(b"\0b\0\xe9\0")


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_unk_in_capitals_stays_a_word_with_kenlm(name, here, monkeypatch):
    monkeypatch.setattr("foreword.text.settings.VocabularySettings.keeps_capital_unk", True)  # as in stored models
    lm = train_lines("a <UNK> b", "<UNK> <UNK> a", order=2)
    lm.save(name)
    sentences = ["a <UNK>", "a zzz"]
    assert foreword.load(name).score_many(sentences) == pytest.approx(lm.score_many(sentences))
    assert kenlm_scores(name, sentences) == pytest.approx(lm.score_many(sentences), abs=1e-5)


def test_rest_costs_agree_with_kenlm(cli, texts):
    for order in range(1, 5):
        foreword.train(texts["train"], order=order).save(f"{order}.arpa")
    unigrams = Path("1.arpa").read_text().replace("ngram 2=0\n", "").replace("\\2-grams:\n\n", "")
    Path("1.arpa").write_text(unigrams)
    assert "each order from 1 to 3" in cli("build_binary", "-r", "1.arpa 3.arpa", "4.arpa", "ours", fails=True).err
    cli("build_binary", "-r", "1.arpa 2.arpa 3.arpa", "4.arpa", "ours")
    theirs("-r", "1.arpa 2.arpa 3.arpa", "4.arpa", "theirs")
    mine, other = (np.fromfile(name, np.uint32) for name in ("ours", "theirs"))
    differing = mine != other  # sums of floats may be rounded in another order
    np.testing.assert_allclose(mine[differing].view(np.float32), other[differing].view(np.float32), rtol=1e-6)


@pytest.mark.parametrize("flags", [[], ["-q", 5, "-a", 4, "-p", 2]])
def test_the_sizes_agree_with_kenlm(flags, trigram, cli):
    trigram.save("m.arpa")
    expected = [line.rstrip() for line in theirs(*flags, "m.arpa").stderr.splitlines()]
    assert cli("build_binary", *flags, "m.arpa").err.splitlines() == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-q 8 m.fw out", "only a trie can be quantised"),
        ("-b 8 trie m.fw out", "-b needs -q"),
        ("-q 1 trie m.fw out", "at least 2 bits"),
        ("-q 26 trie m.fw out", "between 1 and 25"),
        ("-p 1 m.fw out", "must be more"),
        ("-r m.fw trie m.fw out", "only a probing binary has rest costs"),
        ("tree m.fw out", "must be probing or trie"),
        ("trie m.fw", "name the output"),
        ("trie m.fw out more", "got 4 arguments"),
        ("m.fw m.fw", "is an input"),
        ("-S lots m.fw out", "not a size"),
        ("mixed.fw out", "holds only n-gram models"),
    ],
)
def test_wrong_arguments_are_named(arguments, cause, trigram, cli):
    trigram.save("m.fw")
    foreword.mix([trigram, trigram], weights=[1, 1]).save("mixed.fw")
    assert cause in cli("build_binary", *arguments.split(), fails=True).err
    assert not Path("out").exists()


def test_what_kenlm_cannot_follow_gets_a_warning(texts, here):
    with pytest.warns(foreword.ForewordWarning, match=r"cannot record the tokenizer \(whitespace\+lowercase"):
        foreword.train(texts["train"], lowercase=True).save("m.bin")
    long = foreword.train(texts["train"], order=8)
    for name in ("m.bin", "m.trie"):
        with pytest.warns(foreword.ForewordWarning, match="KENLM_MAX_ORDER=8"):
            long.save(name)
        assert foreword.load(name).score_many(SENTENCES) == pytest.approx(long.score_many(SENTENCES), rel=1e-6)


@pytest.mark.parametrize(("hashes", "words"), [([7, 7], "'a', 'b'"), ([7, 0], "'b'")])
def test_words_with_one_hash_are_refused(hashes, words, here, monkeypatch):
    monkeypatch.setattr(source, "word_hashes", lambda _: np.uint64([1, 2, 3, *hashes]))
    with pytest.raises(foreword.ForewordError, match=f"not unique for {words}"):
        train_lines("a a", "b").save("m.bin")
    assert not Path("m.bin").exists()
