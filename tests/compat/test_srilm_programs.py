"""`ngram-count`, `ngram` and `compute-best-mix`, against the formulas of SRILM's manual."""

import gzip
import math
import re
from collections import Counter
from pathlib import Path

import pytest
import twins
from support import FALLBACK, grammar_lines, may_warn

import foreword

TEXT = "a b c\na b\nb c a b\n\nc\n"


@pytest.fixture
def count(cli, here):
    def run(flags, text=TEXT):
        cli("ngram-count", "-text", here("text", text), "-lm", "lm", *flags.split())
        return twins.Arpa("lm")

    return run


def listed():
    return {line.split("\t")[1] for line in Path("lm").read_text().splitlines() if "\t" in line}


@may_warn(FALLBACK)
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-unk",
        "-order 1",
        "-order 4 -kndiscount -interpolate -unk",
        "-order 4 -kndiscount",
        "-ukndiscount -gt2min 3 -gt3min 1 -gt1min 2",
        "-wbdiscount -order 4 -vocab words",
        "-wbdiscount1 -kndiscount2 -interpolate2 -gt3max 3 -vocab words -unk -map-unk UNK",
        "-addsmooth 0.1 -prune 1e-4",
        "-addsmooth 0 -gt3min 0",
        "-ndiscount",
        "-cdiscount 0",
    ],
)
def test_every_context_sums_to_one(count, here, flags):
    here("words", "the\na\ncat\ndog\nsees\nold\nunseen\n-pau-\n<s>\n</s>\n")
    model = count(flags, "\n".join(grammar_lines(60, seed=1)))
    for context in [(), *model.log10_backoffs]:
        assert sum(model.prob(word, context) for word in model.words) == pytest.approx(1, abs=1e-5), context
    unknown = {word for ngram in listed() for word in ngram.split()} & {"<unk>", "UNK"}
    assert unknown == ({"UNK"} if "-map-unk" in flags else {"<unk>"} if "-unk" in flags else set())


def test_the_defaults_drop_trigrams_that_occur_once(count):
    count("")
    assert {ngram for ngram in listed() if ngram.count(" ") > 1} == {"<s> a b", "a b </s>"}


@pytest.mark.parametrize(
    ("flags", "word", "context", "prob"),
    [
        ("-order 1", "b", "", 4 / 14),
        ("-order 2 -wbdiscount", "c", "b", 2 / (4 + 2)),
        ("-order 2 -wbdiscount -interpolate", "c", "b", 2 / 6 + 2 / 6 * (3 + 4 / 4) / (14 + 4)),
        ("-order 2 -addsmooth 1", "c", "b", (2 + 1) / (4 + 4)),
        ("-order 2 -ukndiscount2", "c", "b", (2 - 3 / (3 + 2 * 4)) / 4),
        ("-order 2 -gt2max 0", "c", "b", 2 / 4),
        ("-order 2 -gt2max 0 -gt2min 2", "c", "b", 2 / (4 + 1)),
        ("-order 2 -cdiscount2 0.3", "c", "b", (2 - 0.3) / 4),
        ("-order 2 -ndiscount2", "c", "b", 2 / 4 * (4 * 5 + 2 * (1 - 2)) / (4 * 5 + 2 * 2)),
        ("-order 1 -wbdiscount -unk", "<unk>", "", 4 / (14 + 4)),
    ],
)
def test_probabilities(count, flags, word, context, prob):
    assert count(flags).prob(word, tuple(context.split())) == pytest.approx(prob)


def test_good_turing(count):
    lines = grammar_lines(3000, seed=2)
    bigrams = {gram: c for gram, c in twins.count_ngrams(map(str.split, lines), 2).items() if len(gram) == 2}
    model, n = count("-order 2 -gt2max 2", "\n".join(lines)), Counter(bigrams.values())
    after = {gram[1]: c for gram, c in bigrams.items() if gram[0] == "the"}
    ratios = {c: ((c + 1) * n[c + 1] / (c * n[c]) - 3 * n[3] / n[1]) / (1 - 3 * n[3] / n[1]) for c in (1, 2)}
    for word, c in after.items():
        assert model.prob(word, ("the",)) == pytest.approx(ratios.get(c, 1) * c / sum(after.values()), rel=1e-5)


@may_warn(FALLBACK)
def test_open_interpolated_kneser_ney_is_foreword_s_own(cli, texts, trigram):
    cli("ngram-count", "-text", texts["train"], "-lm", "lm", "-kndiscount", "-interpolate", "-unk", "-gt3min", 1)
    lines = grammar_lines(30, seed=4)
    assert foreword.load("lm").score_many(lines) == pytest.approx(trigram.score_many(lines), abs=1e-4)


@may_warn(FALLBACK)
def test_counts_are_written_read_and_added(cli, here):
    lines, flags = grammar_lines(80, seed=1), ["-order", 4, "-kndiscount", "-lm"]
    whole = cli("ngram-count", "-text", here("all", "\n".join(lines)), "-sort", "-write", "-", *flags, "whole").out
    plain = cli("ngram-count", "-text", "all", "-sort", "-order", 4).out
    expected = twins.count_ngrams(map(str.split, lines), 4)
    assert plain.splitlines() == [f"{' '.join(gram)}\t{expected[gram]}" for gram in sorted(expected)]
    counts = cli("ngram-count", "-text", here("one", "\n".join(lines[:30])), "-order", 5).out
    here("counts", "\r\n\r\n".join(counts.replace("\t", "  ").splitlines()[::-1]))
    given = "-read", "counts", "-text", here("two", "\n".join(lines[30:])), "-sort", "-write", "-"
    assert cli("ngram-count", *given, *flags, "added").out == whole
    assert twins.Arpa("added").log10_probs == pytest.approx(twins.Arpa("whole").log10_probs, abs=1e-6)
    cli("ngram-count", "-read", here("modified", whole), "-kn-counts-modified", *flags, "again")
    assert twins.Arpa("again").log10_probs == pytest.approx(twins.Arpa("whole").log10_probs, abs=1e-6)


def test_counts_with_a_vocabulary(cli, here):
    given = (
        "ngram-count",
        "-read",
        here("counts", "a b 2\na z 3\ny a 1\n"),
        "-vocab",
        here("words", "a  AH\nb B IY\n"),
        "-sort",
    )
    assert cli(*given).out == "<unk> a\t1\na <unk>\t3\na b\t2\n"
    assert cli(*given, "-limit-vocab").out == "a b\t2\n"
    assert cli(*given, "-map-unk", "UNK", "-write-vocab", "-").out == "-pau-\n</s>\n<s>\nUNK\na\nb\n"
    assert "counts:2:" in cli("ngram-count", "-read", here("counts", "a 1\na b 0.5\n"), fails=True).err


def test_perplexity_rows(cli, here, count):
    model = count("-order 2 -wbdiscount")
    probs = [model.prob("a", ("<s>",)), model.prob("c", ()), model.prob("</s>", ("c",))]
    first, second, third = (f"{prob:.7g} [ {math.log10(prob):.7g} ]" for prob in probs)
    total = math.log10(math.prod(probs))
    summary = f"1 sentences, 3 words, 1 OOVs\n0 zeroprobs, logprob= {total:.7g} "
    summary += f"ppl= {10 ** (-total / 3):.7g} ppl1= {10 ** (-total / 2):.7g}\n"
    done = cli("ngram", "-lm", "lm", "-ppl", here("test", "a zzz  c\n\n"), "-debug", 2)
    expected = (
        f"a zzz c\n\tp( a | <s> ) \t= [2gram] {first}\n\tp( <unk> | a ...) \t= [OOV] 0 [ -inf ]\n"
        f"\tp( c | <unk> ...) \t= [1gram] {second}\n\tp( </s> | c ...) \t= [2gram] {third}\n"
        f"{summary}\nfile test: {summary}"
    )
    number = re.compile(r"\d+\.\d+")
    assert (number.sub("N", done.out), done.err) == (number.sub("N", expected), "")
    found, wanted = (list(map(float, number.findall(text))) for text in (done.out, expected))
    assert found == pytest.approx(wanted, rel=2e-6)
    assert "1 OOVs\n0 zeroprobs" in cli("ngram", "-lm", "lm", "-ppl", "test", "-unk").out
    assert "ppl1= undefined" in cli("ngram", "-lm", "lm", "-ppl", here("test", "zzz")).out


def ppl(done):
    return float(re.search(r"ppl= (\S+)", done.out.splitlines()[-1])[1])


@may_warn("as in SRILM, 4.fw is cut to order 3")
def test_perplexity_of_any_model_and_order(cli, here, texts, lstm, trigram):
    lstm.save("lstm.fw")
    foreword.train(texts["train"], order=4, smoothing="witten-bell").save("4.fw")
    test, cut = ["-ppl", texts["test"]], foreword.train(texts["train"], order=3, smoothing="witten-bell")
    result = lstm.evaluate(texts["test"])
    assert ppl(cli("ngram", "-lm", "lstm.fw", *test, "-debug", 2)) == pytest.approx(result.perplexity, rel=1e-4)
    done = cli("ngram", "-lm", "4.fw", *test, "-unk")
    assert ppl(done) == pytest.approx(cut.evaluate(texts["test"]).perplexity, rel=1e-4)
    assert "pass -order 4" in done.err


def test_the_unknown_word_keeps_its_spelling(cli, count):
    for word in ("<UNK>", "[unk]"):
        count(f"-unk -map-unk {word} -wbdiscount", TEXT + f"a {word}\n")
        Path("test").write_text("a zzz\n")
        done = cli("ngram", "-lm", "lm", "-unk", "-map-unk", word, "-write-lm", "lm", "-ppl", "test", "-debug", 2)
        assert f"p( {word} | a ...) \t= [2gram]" in done.out
        assert not cli("ngram", "-lm", "lm", "-prune", 1e-9, "-write-lm", "lm").err
        assert (word in listed(), "<unk>" in listed()) == (True, False)


def test_best_mix(cli, here, texts, trigram):
    trigram.save("a.fw")
    foreword.train(texts["train"], order=2, smoothing="katz").save("b.fw")
    for name in "ab":
        here(name, cli("ngram", "-lm", f"{name}.fw", "-unk", "-ppl", texts["valid"], "-debug", 2).out)
    done = cli("compute-best-mix", "lambda=0.9 0.1", "precision=1e-6", "a", "b")
    weights = [float(weight) for weight in re.search(r"best lambda \((.*)\)", done.out)[1].split()]
    mixture = foreword.mix(["a.fw", "b.fw"], valid=texts["valid"])
    assert weights == pytest.approx(mixture.info()["weights"], abs=0.01)
    assert done.err.startswith("iteration 1, lambda = (0.9 0.1), ppl = ")
    mixing = "ngram", "-lm", "a.fw", "-mix-lm", "b.fw", "-lambda", weights[0], "-unk", "-ppl", texts["valid"]
    assert ppl(cli(*mixing, "-bayes", 0)) == pytest.approx(mixture.evaluate(texts["valid"]).perplexity, rel=1e-4)
    assert ppl(cli(*mixing)) == pytest.approx(ppl(cli(*mixing, "-bayes", 0)), rel=0.02)


@may_warn(FALLBACK)
def test_vosk_s_recipe(cli, here, texts):
    here("extra.txt", "the gnu sees a yak\n" * 3)
    cli("ngram-count", "-order", 4, "-kndiscount", "-interpolate", "-text", texts["train"], "-lm", "big.lm.gz")
    for line in [
        "ngram-count -wbdiscount -order 4 -text extra.txt -lm extra.lm.gz",
        "ngram -order 4 -lm big.lm.gz -mix-lm extra.lm.gz -lambda 0.95 -write-lm mix.lm.gz",
        "ngram -order 4 -lm mix.lm.gz -prune 3e-8 -write-lm small.lm.gz",
    ]:
        assert not cli(*line.split()).err
    big, extra, mixed, small = (
        twins.Arpa(here("plain", gzip.decompress(Path(f"{name}.lm.gz").read_bytes())))
        for name in ("big", "extra", "mix", "small")
    )
    asked = "the", ("<s>",)
    assert mixed.prob(*asked) == pytest.approx(0.95 * big.prob(*asked) + 0.05 * extra.prob(*asked), rel=1e-5)
    assert len(small.log10_probs) < len(mixed.log10_probs)
    assert set(small.words) == {*big.words, "gnu", "yak"} - {"<unk>"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ngram-count -text text -gt1 file", "-gt1 is not supported"),
        ("ngram-count -text text -kn file", "-kn is not supported"),
        ("ngram-count -text text -lm x -kndiscount -wbdiscount", "different smoothings"),
        ("ngram-count -lm x", "give -text or -read"),
        ("ngram-count -text text -lm x -maxent -maxent-convert-to-arpa", "train with -kndiscount -interpolate"),
        ("ngram-count -text text -write1 text", "is an input"),
        ("ngram-count -text text -lm x -write2 x", "two outputs"),
        ("ngram -lm lm -vocab text -write-lm text", "is an input"),
        ("ngram -lm lm -write-vocab lm", "would replace it"),
        ("ngram -lm lm -limit-vocab -ppl text", "list those to keep with -vocab"),
        ("ngram -lm text -read-mix-lms -write-lm x", "text:1: 'a b c' is not a model's file"),
        ("ngram -lm lm -hmm -ppl text", "-hmm is not supported"),
        ("ngram -lm lm -debug 3 -ppl text", "-debug"),
        ("ngram -lm lm -mix-lm lm -mix-lm2 lm -mix-lambda2 0.6 -ppl text", "add up to 1.1"),
        ("ngram -lm lm -mix-lm lm -bayes 0 -write-lm x", "no -bayes"),
        ("compute-best-mix text text", "has no rows of words"),
        ("compute-best-mix addone=1 text text", "addone= is not supported"),
    ],
)
def test_a_mistake_is_named(cli, count, line, message):
    count("")
    assert message in cli(*line.split(), fails=True).err
