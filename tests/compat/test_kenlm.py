"""The `kenlm` module and KenLM's binary files, against the real ones where those are installed."""

import copy
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from kenlm_answers import assert_module_answers, module_answers
from support import (
    FALLBACK,
    MIXED_VOCABULARIES,
    ROOT,
    allowing,
    corpora,
    grammar_lines,
    may_warn,
    public_bytes,
    train_lines,
)

import foreword
from foreword.compat import kenlm as ours
from foreword.ngram.settings import MAX_ORDER

LAYOUTS = {
    "probing": [],
    "sparse": ["-p", "2.7"],
    "rest": ["-r", "1.arpa 2.arpa 3.arpa"],
    "trie": ["trie"],
    "quantised": ["-q", "7", "-b", "5", "trie"],
    "array": ["-a", "22", "trie"],
    "both": ["-q", "8", "-a", "255", "trie"],
    "unspelt-probing": ["-v"],
    "unspelt-trie": ["-v", "trie"],
}
SENTENCES = [*grammar_lines(25, seed=7), "", "zzz the  cat\tżółw <unk>", "the cat </s> a dog", "dog the the old"]


@pytest.fixture(scope="module")
def real():
    return pytest.importorskip("kenlm", reason="needs the kenlm module; run make test-peers")


def build(flags, arpa, binary):
    if not shutil.which("build_binary"):
        pytest.skip("needs KenLM's build_binary on PATH")
    subprocess.run(["build_binary", *flags, arpa.name, binary.name], cwd=arpa.parent, check=True, capture_output=True)
    return binary


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def arpa(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("kenlm")
    for order in range(1, 5):
        foreword.train(texts["train"], order=order).save(folder / f"{order}.arpa")
    unigrams = (folder / "1.arpa").read_text().replace("ngram 2=0\n", "").replace("\\2-grams:\n\n", "")
    (folder / "1.arpa").write_text(unigrams)
    return folder / "4.arpa"


@pytest.fixture(scope="module", params=LAYOUTS)
def binary(request, arpa):
    return build(LAYOUTS[request.param], arpa, arpa.with_name(request.param))


def assert_agree(real, path, sentences):
    assert_module_answers(path, sentences, module_answers(real, path, sentences))


def test_every_layout_agrees_with_kenlm(real, binary):
    assert_agree(real, binary, SENTENCES)


@may_warn(FALLBACK)
@pytest.mark.parametrize("seed", range(12))
def test_random_models_agree_with_kenlm(real, tmp_path, seed):
    draw = random.Random(seed)
    words = [f"w{index}" * draw.randint(1, 5) for index in range(draw.choice([3, 30, 300]))]
    lines = [
        " ".join(draw.choices(words, [1 / (1 + i) for i in range(len(words))], k=draw.randrange(12)))
        for _ in range(400)
    ]
    options = {
        "order": 2 + seed % 5,
        "smoothing": draw.choice(["kneser-ney", "katz"]),
        "prune": draw.choice([(), (0, 1)]),
    }
    train_lines(*lines[:370], **options).save(path := tmp_path / "m.arpa")
    assert_agree(real, path, lines[350:])
    for layout in ("probing", "trie", "both"):
        assert_agree(real, build(LAYOUTS[layout], path, tmp_path / layout), lines[350:])


@may_warn("model is irregular. it has no <unk>")
@pytest.mark.parametrize(
    "name",
    ["kenlm/deepspeech.probing.binary", "kenlm/deepspeech.quant_array_trie.binary", "arpa/kenlm.test_nounk.arpa"],
)
def test_published_files_agree_with_kenlm(real, here, name):
    path = Path(here("model", public_bytes(name)))
    lm, sentences = (
        foreword.load(path),
        ["she had your dark suit in greasy wash water all year", "looking on a zzz little"],
    )
    sentences += [lm.generate(seed=seed, max_tokens=12) for seed in range(30 * lm.vocabulary.has_spellings)]
    for binary in (
        [path] if "binary" in name else [build(LAYOUTS[layout], path, Path(layout)) for layout in ("probing", "trie")]
    ):
        assert_agree(real, binary, sentences)


# False: `mix` says that the vocabularies differ for a binary built with -v, though they are the same.
@may_warn(MIXED_VOCABULARIES)
def test_commands_on_a_binary(cli, binary, arpa, texts, trigram):
    lm, plain, rounded = foreword.load(binary), foreword.load(arpa), binary.name in ("quantised", "both")
    assert lm.evaluate(texts["test"]).perplexity == pytest.approx(
        plain.evaluate(texts["test"]).perplexity, rel=0.05 if rounded else 1e-5
    )
    assert len(cli("filter", binary, texts["test"], "--keep", 0.2).out.splitlines()) == 30
    cli("convert", binary, "copy.fw")
    for twin in (foreword.load("copy.fw"), pickle.loads(pickle.dumps(lm))):
        assert twin.score_many(SENTENCES) == pytest.approx(lm.score_many(SENTENCES), abs=1e-4)
    trigram.save("other.fw")
    if "unspelt" in binary.name:
        assert "built with -v" in cli("predict", binary, "the", fails=True).err
        assert "built with -v" in cli("mix", binary, "other.fw", "-o", "m.fw", "--weights", 1, 1, fails=True).err
        return
    cli("mix", binary, "other.fw", "-o", "m.fw", "--weights", 1, 1)
    halves = (10 ** model.score_tokens("the cat")[1].log10_prob / 2 for model in (lm, trigram))
    assert dict(foreword.load("m.fw").predict("the", k=10))["cat"] == pytest.approx(sum(halves), rel=1e-5)
    if "trie" in LAYOUTS[binary.name]:
        cli("prune", binary, "-o", "small.arpa", "--size", "50%")
    else:
        assert "probing binary, which holds only hashes" in cli("convert", binary, "m.arpa", fails=True).err
        assert "cannot be pruned" in cli("prune", binary, "-o", "m.fw", "--size", "50%", fails=True).err


@may_warn(FALLBACK)
@pytest.mark.parametrize("layout", ["probing", "trie"])
def test_a_truncated_or_foreign_binary_is_refused(cli, here, layout):
    whole = (ROOT / "tests" / "files" / f"kenlm.{layout}").read_bytes()
    assert foreword.load(here("m", whole)).score("a b") == pytest.approx(
        train_lines("a b c", "b a", order=3).score("a b")
    )
    for size in range(8, len(whole)):
        with pytest.raises(foreword.ForewordError, match="cut short"):
            foreword.load(here("m", whole[:size]))
    for changed, cause in [
        (whole.replace(b"version 5", b"version 4"), "format version 4"),
        (whole.replace(b"format version 5", b"incomplete\n\0\0\0\0\0"), "not built to its end"),
        (whole[:60] + whole[60:64][::-1] + whole[64:], "big-endian"),
        (whole[:96] + b"\x09" + whole[97:], "unknown type 9"),
    ]:
        assert cause in cli("info", here("m", changed), fails=True).err
    with pytest.raises(OSError, match="Cannot read model"):
        ours.Model("m")


@may_warn(FALLBACK)
@given(corpora, corpora)
def test_steps_follow_the_back_off_definition(train, test):
    lm = foreword.train(train, order=4, prune=[0, 0, 1])
    for model in (lm, foreword.LanguageModel(lm.backend.compacted())):
        face = ours.Model(model)
        unspelt = foreword.LanguageModel(model.backend.with_unk_penalty(0))
        for words in test[:3]:
            rows = [(row.log10_prob, row.ngram_length, row.oov) for row in unspelt.score_tokens(words)]
            np.testing.assert_allclose(list(face.full_scores(" ".join(words))), rows, atol=1e-5)
            assert face.score(" ".join(words)) == pytest.approx(unspelt.score(words), abs=1e-4)


@pytest.mark.parametrize("kind", ["trigram", "lstm", "mixture"])
def test_the_interface_over_each_kind(here, trigram, lstm, kind):
    lm = {"trigram": trigram, "lstm": lstm, "mixture": foreword.mix([trigram, lstm], weights=[1, 1])}[kind]
    lm.save("m.fw")
    model, sentence = pickle.loads(pickle.dumps(ours.LanguageModel(b"m.fw", ours.Config()))), "the cat sees zzz"
    assert model.path == bytes(Path("m.fw").absolute())
    rows = list(model.full_scores(sentence.encode()))
    assert [row[0] for row in rows] == pytest.approx([row.log10_prob for row in lm.score_tokens(sentence)], abs=1e-4)
    assert [row[2] for row in rows] == [False, False, False, True, False]
    assert model.score(sentence) == pytest.approx(model.score(sentence + " </s>", eos=False), abs=1e-4)
    assert ("cat" in model, b"cat" in model, "<unk>" in model, "zzz" in model) == (True, True, False, False)
    model.BeginSentenceWrite(start := ours.State())
    kept, after = copy.deepcopy(start), ours.State()
    assert sum(10 ** model.BaseScore(start, word, after) for word in lm.vocabulary) == pytest.approx(1, abs=1e-4)
    with pytest.raises(TypeError, match="bytes"):
        model.BaseScore(start, b"the", after)
    model.BaseScore(start, "the", start)
    assert start != kept
    assert (start < kept) != (kept < start)
    assert model.BaseFullScore(kept, "the", after).ngram_length == 2
    assert len({start, after}) == 1


RULES = [
    {"tokenizer": "whitespace", "lowercase": True},
    {"tokenizer": "words", "lowercase": True},
    {"tokenizer": "chars"},
    {"tokenizer": "bpe:25"},
]


@may_warn(FALLBACK)
@pytest.mark.parametrize("options", RULES)
def test_a_models_text_rules_are_applied(here, options):
    lm = train_lines("The cat sat.", "A cat sat. The dog, too.", order=3, **options)
    lm.save("m.fw")
    model = ours.Model("m.fw")
    for text in ("The cat sat.", "The dog sat. A cat, too.", "The zebra", ""):
        rows, scores = lm.score_tokens(text, pieces=True), list(model.full_scores(text))
        assert model.score(text) == model.score(text.encode()) == pytest.approx(lm.score(text), abs=1e-4)
        assert [score.log_prob for score in scores] == pytest.approx([row.log10_prob for row in rows], abs=1e-5)
        assert [score.oov for score in scores] == [row.oov for row in rows]
        assert model.perplexity(text) == pytest.approx(10 ** (-lm.score(text) / len(rows)), rel=1e-4)
    assert ("The" in model, "sat." in model, "zebra" in model) == (True, True, False)
    marked = model.score("<s> The cat sat. </s>", bos=False, eos=False) - model.score("<s>", bos=False, eos=False)
    assert marked == pytest.approx(model.score("The cat sat."), abs=1e-4)


@may_warn(FALLBACK)
@pytest.mark.parametrize("bos", [True, False])
@pytest.mark.parametrize("options", RULES)
def test_the_rules_are_applied_to_a_word_at_a_time(options, bos):
    model = ours.Model(train_lines("The cat sat.", "A cat sat. The dog, too.", order=3, **options))
    state = ours.State()
    (model.BeginSentenceWrite if bos else model.NullContextWrite)(state)
    total = sum(model.BaseScore(state, word, state) for word in ["The", "dog,", "zebra", "sat.", "</s>"])
    assert total == pytest.approx(model.score("The dog, zebra sat.", bos=bos), abs=1e-4)


@may_warn(FALLBACK)
@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("kind", ["ngram", "unbounded"])
def test_an_unknown_word_pays_nothing_for_its_spelling(kind, lowercase):
    lm = train_lines("the cat sat", "the dog sat", "a cat ran", model=kind, min_count=2, lowercase=lowercase)
    model = ours.Model(lm)
    expected = lm.score("the <unk> sat")
    assert model.score("the zebra sat") == pytest.approx(expected, abs=1e-5)
    assert sum(score.log_prob for score in model.full_scores("the zebra sat")) == pytest.approx(expected, abs=1e-5)


def test_install():
    code = "import foreword; foreword.compat.install(); import kenlm; print(kenlm.Model.__module__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "foreword.compat.kenlm\n"


@may_warn(FALLBACK)
def test_the_score_that_a_file_lists_for_the_start_is_kept(cli, texts):
    cli("lmplz", "-o", 2, "--text", texts["test"], "--arpa", "m.arpa", "--discount_fallback")
    cli("convert", "m.arpa", "m.fw")
    model = ours.Model("m.fw")
    assert model.score("<s> the cat </s>", bos=False, eos=False) == pytest.approx(model.score("the cat"))


@may_warn(FALLBACK)
def test_a_class_model_gives_the_start_as_a_word_no_back_off(texts):
    model = ours.Model(foreword.train(texts["train"], model="class", order=3))
    assert list(model.full_scores("the <s> cat"))[1].log_prob == -99
    assert model.score("the <s> cat") == pytest.approx(model.score("the", eos=False) - 99 + model.score("cat"))
    model.BeginSentenceWrite(start := ours.State())
    assert model.BaseScore(start, "<s>", after := ours.State()) == -99
    assert after == start


@pytest.mark.parametrize("inners", [(-1, 0, 1), ((), (0,)), ("", "a"), (b"\0", b"\1")])
def test_no_context_comes_before_every_other_state(inners):
    states = [ours.State()]
    for inner in inners:
        states.append(ours.State())
        states[-1]._inner = inner
    for place, one in enumerate(states):
        assert [one < other for other in states] == [place < other for other in range(len(states))]


@may_warn(FALLBACK)
def test_the_order_of_each_kind(texts, trigram, lstm):
    classes = foreword.train(texts["train"], model="class", order=2)
    windowed = foreword.train(texts["train"], model="feedforward", window=3, epochs=1, width=8)
    mixtures = [foreword.mix([trigram, other], weights=[1, 1]) for other in (classes, windowed, lstm)]
    orders = [ours.Model(lm).order for lm in (trigram, classes, windowed, lstm, *mixtures)]
    assert orders == [3, 2, 4, MAX_ORDER, 3, 4, MAX_ORDER]


@may_warn(FALLBACK)
def test_single_steps_tell_apart_words_of_every_length():
    words = [letter * length for length in range(1, 26) for letter in "xé"]
    lm = foreword.train([[word] * copies for copies, word in enumerate(words, 1)], order=2)
    model, start = ours.Model(lm), ours.State()
    model.BeginSentenceWrite(start)
    for word in [*words, *(word[:-1] + "y" for word in words)]:
        expected = pytest.approx(lm.score_tokens(word)[0].log10_prob)
        assert model.BaseScore(start, word, ours.State()) == expected
        assert lm.advance(lm.start(), word)[0] == expected


@pytest.mark.parametrize("layout", ["probing", "trie"])
@pytest.mark.parametrize(("context", "is_trained"), [("a", False), ("<unk>", True)])
def test_a_binary_and_its_source_agree_on_whether_unk_is_trained(cli, here, layout, context, is_trained):
    unigrams = "-3 <unk> -0.2\n-99 <s> -0.1\n-0.3 </s>\n-0.3 a -0.1\n"
    here("m.arpa", f"\\data\\\nngram 1=4\nngram 2=1\n\\1-grams:\n{unigrams}\\2-grams:\n-0.1 {context} a\n\\end\\\n")
    cli("build_binary", layout, "m.arpa", "m.bin")
    source, binary = foreword.load("m.arpa"), foreword.load("m.bin")
    assert source.backend.unk_is_trained == binary.backend.unk_is_trained == is_trained
    assert binary.score("zebra a") == pytest.approx(source.score("zebra a"))
