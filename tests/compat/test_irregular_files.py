"""Odd words and hand edits in ARPA files and their binaries, against fixed values and against the real KenLM."""

import json
import pickle
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, MIXED_VOCABULARIES, ROOT, may_warn, train_lines

import foreword
from foreword.compat import kenlm as ours
from foreword.text.settings import VocabularySettings

pytestmark = may_warn(".* is irregular")

FILES = ROOT / "tests" / "files" / "irregular"
LAYOUTS = {
    "probing": ["-p", "3"],
    "rest": ["-p", "3", "-r"],
    "trie": ["trie"],
    "quantised": ["-q", "7", "-b", "5", "trie"],
    "array": ["-a", "22", "trie"],
    "unspelt-probing": ["-p", "3", "-v"],
    "unspelt-trie": ["-v", "trie"],
}
ODD_WORDS = [
    *(word.encode() for word in ["a\xa0b", "\x85", "x\u2028", "\x1c", "\ufeffa", "\ufffd", "żółw", "\\end\\", "-1.5"]),
    *[b"<UNK>", b"<Unk>", b"<S>", b"</S>", b"caf\xe9", b"caf\xe8", b"\xff", b"\xe2\x82"],
    *[b"a\f", b"a\v", b"\f", b"b\va", b"a\0b", b"\0", b"b\0"],
]


# build_binary made the files in FILES from this: with no flags, with `trie`, and with `-v trie`.
EDITED = b"""\\data\\
ngram 1=11
ngram 2=6

\\1-grams:
-1.5\t<unk>\t0
0\t<s>\t-0.25
-0.125\t</s>\t-0.25
-0.75\t</s>\t0
-0.5\ta\t-0.375
-1\tb\t-0.5
-1.25\t<UNK>\t-0.0625
-2\tb\t-0.125
-1.75\tcaf\xe9\t0
-2.25\ta\fb\t0
-2.5\tb\0a\t0

\\2-grams:
-0.25\t<s> a
-0.375\ta b
-0.875\ta b
-0.625\t<UNK> a
-0.5\tb caf\xe9
-0.3125\tb </s>

\\end\\
"""
TEXTS = ["", "a b", "b a", "zzz a", "<UNK> b"]
FIRST_COPIES = [-0.375, -0.9375, -2.75, -2.625, -2.875, -1.875]  # KenLM's scores of TEXTS, and of b"b caf\xe9"
SECOND_B = [-0.375, -0.9375, -3.375, -2.625, -3.875, -2.875]
SCORES = {"arpa": FIRST_COPIES, "probing": FIRST_COPIES, "trie": SECOND_B, "unspelt": SECOND_B}


def unspelt_scores(lm, texts):
    """As in KenLM, an unknown word gets all of P(<unk>)."""
    return lm.score_many(texts, unk_penalty=0)


def edited(here, layout):
    return here("m", EDITED if layout == "arpa" else (FILES / f"edited.{layout}").read_bytes())


@pytest.mark.parametrize("layout", SCORES)
def test_an_edited_file_has_kenlms_scores(cli, here, layout):
    with pytest.warns(foreword.ForewordWarning, match="m is irregular: .*1-grams.* repeat"):
        lm = foreword.load(edited(here, layout))
    cli("convert", "m", "m.fw")
    for twin in (lm, foreword.load("m.fw"), pickle.loads(pickle.dumps(lm))):
        assert unspelt_scores(twin, TEXTS) == pytest.approx(SCORES[layout][:-1])
        assert twin.score_tokens("b\0a")[0].log10_prob == -0.25 - 2.5
        model = ours.Model(twin)
        assert [model.score(text) for text in [*TEXTS, b"b caf\xe9"]] == SCORES[layout]
        assert model.BaseScore(ours.State(), "a\fb", ours.State()) == -2.25
        assert model.score("<s>", bos=False, eos=False) == 0
        assert (b"caf\xe9" in model, b"caf\xe8" in model, "<UNK>" in model) == (True, False, False)


@pytest.mark.parametrize("layout", SCORES)
def test_check_names_each_fault(cli, here, layout):
    faults = "\n".join(json.loads(cli("check", edited(here, layout), "--json", fails=True).out)["faults"])
    of_words = ["repeat '</s>', 'b'", "not UTF-8: 'caf\ufffdE9'", "vertical tab: 'a\ufffd0Cb'"]
    for fault in ["2 of its 1-grams are repeats"] if layout == "unspelt" else of_words:
        assert fault in faults
    assert "more than one <unk> or <UNK>" in faults
    assert "1 of its n-grams are repeats" in faults


@may_warn(FALLBACK, MIXED_VOCABULARIES, "a model's 1-grams add up to")
@pytest.mark.parametrize("layout", ["arpa", "probing", "trie"])
def test_every_use_of_an_edited_file(cli, here, layout):
    words = ["</s>", "a", "a\ufffd0Cb", "b", "b\0a", "caf\ufffdE9"]
    assert sorted(word for word, _ in foreword.load(edited(here, layout)).predict("a", k=20)) == words
    assert json.loads(cli("info", "m", "--json").out)["vocabulary_size"] == 8
    assert set(foreword.load("m").generate("a", seed=0, temperature=5).split()) <= set(words)
    assert foreword.load("m").evaluate([["a", "b"]]).perplexity == pytest.approx(10 ** (0.9375 / 3))
    train_lines("a c", "b", order=2).save("other.fw")
    cli("mix", "m", "other.fw", "--weights", 1, 1, "-o", "mixed.fw")
    assert sorted(word for word, _ in foreword.load("mixed.fw").predict("a", k=20)) == sorted([*words, "c"])
    if layout != "probing":
        cli("convert", "m", "clean.arpa")
        assert unspelt_scores(foreword.load("clean.arpa"), TEXTS) == pytest.approx(SCORES[layout][:-1])
        assert "no structural faults" in cli("check", "clean.arpa", fails=True).out
        cli("prune", "m", "--threshold", 1e-9, "-o", "pruned.arpa")
        cli("mix", "m", "other.fw", "--weights", 1, 1, "--merge", "-o", "merged.arpa")
        for made in ("pruned.arpa", "merged.arpa"):
            cli("check", made)


@may_warn(FALLBACK)
def test_both_spellings_of_the_unknown_word_from_lmplz(cli, here):
    text = here("text", "the <UNK> left\nthe boat came\na <UNK> left\n")
    cli("lmplz", "-o", 2, "--discount_fallback", "--text", text, "--arpa", "m.arpa")
    with pytest.warns(foreword.ForewordWarning, match="more than one <unk> or <UNK>"):
        assert ours.Model("m.arpa").score("the zz left") == pytest.approx(-1.36301, abs=1e-5)


@may_warn(FALLBACK)
@pytest.mark.parametrize("options", [{}, {"vocab": "words"}])
def test_unk_in_capitals_is_the_unknown_word_in_every_format(here, options):
    here("words", "the\n<UNK>\nleft\nboat\n")
    lm = foreword.train(here("text", "the <UNK> left\nthe boat came\na <UNK> left\nthe <unk>\n"), order=2, **options)
    sentences = ["the <UNK> left", "the <unk> left", "the zz left"]
    expected = lm.score_many(sentences)
    assert expected[0] == expected[1] > expected[2]
    for name in ("m.fw", "m.arpa", "m.bin", "m.trie"):
        lm.save(name)
        assert foreword.load(name).score_many(sentences) == pytest.approx(expected, abs=1e-4)
        assert list(map(foreword.load(name).score, sentences)) == pytest.approx(expected, abs=1e-4)
    assert foreword.train("text", model="unbounded").count("<UNK> left") == 2


@may_warn(FALLBACK)
def test_a_stored_word_that_arpa_cannot_hold_is_refused(here, monkeypatch):
    monkeypatch.setattr(VocabularySettings, "keeps_capital_unk", True)
    lm = foreword.train(here("text", "the <UNK> left\nthe boat came\n"), order=2)
    with pytest.raises(foreword.ForewordError, match="<UNK>, which in ARPA is another name for <unk>"):
        lm.save("m.arpa")


def build(layout, arpa):
    """The binary of an ARPA file, or None if build_binary refuses it."""
    flags = list(LAYOUTS[layout])
    if layout == "rest":
        flags.append(" ".join(map(str, lower_orders(arpa))))
    done = subprocess.run(["build_binary", "-s", "-S", "10M", *flags, arpa, layout], capture_output=True)
    return None if done.returncode else layout


def random_sections(draw, words):
    """For each order, rows of a log10 probability, an n-gram and a back-off. They need not add up to one."""
    lines = [[b"<s>", *draw.choices(words, k=draw.randrange(1, 7)), b"</s>"] for _ in range(25)]
    sections = []
    for order in range(1, draw.randint(2, 4) + 1):
        ngrams = dict.fromkeys(tuple(line[at : at + order]) for line in lines for at in range(len(line) - order + 1))
        sections.append([random_row(draw, ngram) for ngram in [(b"<unk>",)] * (order == 1) + list(ngrams)])
    return sections, [b" ".join(line[1:-1]) for line in lines]


def random_row(draw, ngram):
    return -draw.uniform(0.1, 3), ngram, draw.choice([0, -draw.random(), -draw.random()])


def repeat_a_row(draw, sections):
    rows = draw.choice(sections)
    rows.insert(draw.randrange(len(rows)), random_row(draw, draw.choice(rows)[1]))


def repeat_a_marker(draw, sections):
    marker = draw.choice([b"<s>", b"</s>", b"<unk>", b"<UNK>"])
    sections[0].insert(draw.randrange(len(sections[0])), random_row(draw, (marker,)))


def drop_a_marker(draw, sections):
    marker = draw.choice([b"<s>", b"</s>", b"<unk>"])
    for rows in sections:
        rows[:] = [row for row in rows if marker not in row[1]]


def drop_the_unknown_unigram(draw, sections):
    sections[0][:] = [row for row in sections[0] if row[1][0] not in (b"<unk>", b"<UNK>")]


def shuffle_a_section(draw, sections):
    draw.shuffle(draw.choice(sections))


EDITS = [repeat_a_row, repeat_a_row, repeat_a_marker, drop_a_marker, drop_the_unknown_unigram, shuffle_a_section]


def arpa_of(sections):
    lines = [b"\\data\\", *(b"ngram %d=%d" % (order, len(rows)) for order, rows in enumerate(sections, 1))]
    for order, rows in enumerate(sections, 1):
        lines.append(b"\n\\%d-grams:" % order)
        for prob, ngram, backoff in rows:
            lines.append(b"%.4f\t%s" % (prob, b" ".join(ngram)) + (b"\t%.4f" % backoff) * (order < len(sections)))
    return b"\n".join([*lines, b"\n\\end\\\n"])


def lower_orders(arpa):
    """Files of each lower order, from which build_binary takes rest costs."""
    head, *sections, end = Path(arpa).read_bytes().split(b"\n\n")
    for order in range(1, len(sections)):
        top = b"\n".join(b"\t".join(row.split(b"\t")[:2]) for row in sections[order - 1].split(b"\n"))
        counts = b"\n".join(head.split(b"\n")[: order + 1])
        (path := Path(f"{order}.arpa")).write_bytes(b"\n\n".join([counts, *sections[: order - 1], top, end]))
        yield path


def assert_same_scores(theirs, path, sentences, words):
    model = ours.Model(path)
    expected = [theirs.score(sentence) for sentence in sentences]
    assert [model.score(sentence) for sentence in sentences] == pytest.approx(expected, abs=1e-3), path
    assert [word in model for word in words] == [word in theirs for word in words], path
    for sentence in sentences:
        np.testing.assert_allclose(list(model.full_scores(sentence)), list(theirs.full_scores(sentence)), atol=1e-4)
    lm = pickle.loads(pickle.dumps(foreword.load(path)))
    texts = [sentence.decode(errors="ignore").lstrip("\ufeff") for sentence in sentences]  # for us, a byte-order mark
    assert unspelt_scores(lm, texts) == pytest.approx([theirs.score(text) for text in texts], abs=1e-3), path


@pytest.mark.parametrize("seed", range(25))
def test_odd_words_and_hand_edits_score_as_in_kenlm(here, seed):
    real = pytest.importorskip("kenlm", reason="needs the kenlm module; run make test-peers")
    if not shutil.which("build_binary"):
        pytest.skip("needs KenLM's build_binary on PATH")
    draw = random.Random(seed)
    words = [b"a", b"b", b"c", *draw.sample(ODD_WORDS, draw.randrange(7)), *draw.sample([b"<unk>", b"<UNK>", b"d"], 1)]
    sections, sentences = random_sections(draw, words)
    for edit in draw.choices(EDITS, k=draw.randrange(5)):
        edit(draw, sections)
    here("m.arpa", arpa_of(sections))
    sentences += [b" ".join(draw.choices([*words, b"zzz"], k=5)) for _ in range(15)]
    sentences = [sentence.replace(b"\0", b"") for sentence in sentences]  # at which the real module stops reading
    words = [word for word in ODD_WORDS if b"\0" not in word]
    binaries = list(filter(None, (build(layout, "m.arpa") for layout in LAYOUTS)))
    assert "probing" in binaries
    has_markers = {(b"<s>",), (b"</s>",)} <= {row[1] for row in sections[0]}
    as_read = [[tuple(word.replace(b"<UNK>", b"<unk>") for word in row[1]) for row in rows] for rows in sections]
    repeats_context = any(len(set(ngrams)) < len(ngrams) for ngrams in as_read[1:-1])
    for path in binaries + ["m.arpa"] * has_markers:
        theirs = real.Model(path)
        assert_same_scores(theirs, path, sentences, words)
        if path == "m.arpa" or (path == "trie" and not repeats_context):
            foreword.load(path).save("converted.fw")
            assert_same_scores(theirs, "converted.fw", sentences, words)
