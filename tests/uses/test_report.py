import html
import json
import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, NOT_COMPARABLE, ONE_SENTENCE, allowing, grammar_lines, may_warn, run_process, train_lines

import foreword
from foreword.records import blocks
from foreword.uses.report import bootstrap, measurements, stopwatch
from foreword.uses.report.axes import LogAxis
from foreword.uses.report.comparisons import compare
from foreword.uses.report.settings import ReportSettings

HOSTILE = '<script>alert(1)</script>"><img src=//example.invalid/x>{{7*7}}'


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 500)


@pytest.fixture(scope="module")
@allowing(FALLBACK, ONE_SENTENCE)
def saved(tmp_path_factory, texts, trigram, lstm):
    """The path of each model."""
    folder = tmp_path_factory.mktemp("models")
    models = {
        "trigram": trigram,
        "lstm": lstm,
        "mixture": foreword.mix([trigram, foreword.mix([trigram, lstm], weights=[1, 1])], weights=[1, 3]),
        "unigram": foreword.train(texts["train"], order=1),
        "unsmoothed": foreword.train(texts["train"], order=2, smoothing="mle"),
        "chars": foreword.train(texts["valid"], tokenizer="chars"),
        "words": foreword.train(texts["valid"], tokenizer="words"),
    }
    for name, model in models.items():
        model.save(folder / f"{name}.fw")
    return {name: folder / f"{name}.fw" for name in models}


def report(cli, *arguments):
    """The words of each section of the page, and the messages."""
    err = cli("report", *arguments, "-o", "report.html").err
    page = Path("report.html").read_text("utf-8")
    sections = re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL)
    sections.append(("header", re.search("<header>.*</header>", page, re.DOTALL)[0]))
    return {name: " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split()) for name, body in sections}, err


def measured(models, corpus, **options):
    return [measurements.measure("m", "m.fw", model.backend, corpus, ReportSettings(**options)) for model in models]


@may_warn("--dynamic has no effect")
@pytest.mark.parametrize("flags", [[], ["--context", "document", "--cache", 50, "--keep-blank-lines", "--dynamic"]])
def test_figures_are_those_of_eval(cli, here, saved, flags):
    here("test.txt", "\n\n".join(grammar_lines(6, seed=3)))
    arguments = [saved["trigram"], saved["mixture"], "--text", "test.txt", *flags]
    sections, _ = report(cli, *arguments)
    for result in map(json.loads, cli("eval", *arguments, "--json").out.splitlines()):
        assert f"{Path(result['model']).name} {result['perplexity']:,.2f}" in sections["perplexity"]
        assert f"Unknown{result['oov_rate']:.2%} ({result['oov']})" in sections["models"]
        assert result["signature"] in sections["models"]
    assert "do not compare" not in sections["header"]


@pytest.mark.parametrize("keep_blank_lines", [False, True])
def test_sentences_are_found_across_blocks_and_files(here, monkeypatch, trigram, saved, keep_blank_lines):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    sentences, unigram = grammar_lines(40, seed=4), foreword.load(saved["unigram"])
    sentences += ["cat the sees"] * 9
    corpus = foreword.Corpus(here("a.txt", "\n \n".join(sentences[:9])), here("b.txt", "\r\n".join(sentences[9:])))
    models = measured([unigram, trigram], corpus, keep_blank_lines=keep_blank_lines)
    assert models[1].evaluation == trigram.evaluate(corpus, keep_blank_lines=keep_blank_lines)
    (pair,) = compare(models, corpus, keep_blank_lines)
    leads = {sentence: trigram.score(sentence) - unigram.score(sentence) for sentence in sentences}
    assert [example.text for example in pair.for_later] == sorted(leads, key=leads.get, reverse=True)[:5]
    assert [example.text for example in pair.for_earlier].count("cat the sees") == 1
    for place, text, log10_probs in pair.for_later + pair.for_earlier:
        assert models[1].scores[place] == pytest.approx(trigram.score(text))
        assert log10_probs == pytest.approx(sorted([trigram.score(text), unigram.score(text)], reverse=True))


@pytest.mark.parametrize("groups", [300, 3000])
def test_interval_is_that_of_the_normal_approximation(monkeypatch, groups):
    monkeypatch.setattr(bootstrap, "MAX_GROUPS", groups)
    values = np.sort(np.random.default_rng(0).exponential(size=3000))  # so that groups of neighbours would show
    (totals,) = bootstrap.resampled_totals([values], seed=0)
    low, high = bootstrap.Estimate.of(values.sum(), totals).interval
    assert low < values.sum() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() * math.sqrt(len(values)), rel=0.12)


@pytest.mark.parametrize("document_length", [1, 10, 50])
def test_intervals_cover_the_truth_when_the_sentences_of_a_document_are_alike(document_length):
    random = np.random.default_rng(0)
    topics = random.normal(size=(1000, 1000 // document_length)).repeat(document_length, axis=1)
    texts = topics + random.normal(size=topics.shape)  # a row for each text, whose expected total is 0
    low, high = np.quantile(bootstrap.resampled_passages(list(texts), seed=0), [0.025, 0.975], axis=1)
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.02)


@may_warn(FALLBACK)
def test_a_lead_on_one_of_two_documents_is_not_clear(cli, here):
    for name in "ab":
        train_lines(*[f"{name} {name}"] * 9, "a b", "b a", order=1).save(f"{name}.fw")
    sections, _ = report(cli, "a.fw", "b.fw", "--text", here("text.txt", "a a\n" * 550 + "b b\n" * 450))
    assert "No model is clearly ahead" in sections["header"]


def test_differences_are_paired(texts, trigram):
    corpus = foreword.Corpus(texts["test"])
    nearly = foreword.mix([trigram, foreword.train(texts["train"], order=1)], weights=[97, 3])
    one, other, _ = models = measured([trigram, nearly, trigram], corpus)
    close, same, _ = compare(models, corpus, keep_blank_lines=False)
    assert one.perplexity.interval[0] < other.perplexity.value < one.perplexity.interval[1]
    assert 1 < close.ratio.interval[0] < close.ratio.value < close.ratio.interval[1]
    assert (same.ratio, same.for_earlier, same.for_later) == ((1, (1, 1)), [], [])


def test_it_opens_with_the_winner_and_the_best_pair(cli, saved, texts):
    names = "unigram", "trigram", "mixture"
    sections, _ = report(cli, *(saved[name] for name in names), "--text", texts["test"])
    ranked = sorted((foreword.load(saved[name]).evaluate(texts["test"]).perplexity, f"{name}.fw") for name in names)
    (low, best), (high, second), _ = ranked
    verdict = f"{best} is ahead, by {1 - low / high:.1%}: {low:.2f} in perplexity, against {high:.2f} for {second}."
    assert f"{verdict} The bars overlap, but the paired difference is clear." in sections["header"]
    opened = re.findall("<details[^>]* open>(.*?)</summary>", Path("report.html").read_text("utf-8"), re.DOTALL)
    assert [[name in summary for name in ("unigram.fw", "trigram.fw", "mixture.fw")] for summary in opened] == [
        [False, True, True]
    ]
    assert " tie, at " in report(cli, saved["trigram"], saved["trigram"], "--text", texts["test"])[0]["header"]


@may_warn(FALLBACK, ONE_SENTENCE)
@pytest.mark.parametrize("tokenizer", ["words", "chars"])
def test_quotations_are_as_written(here, tokenizer):
    sentence = 'He said--"No, Mr. Darcy"--and _left_ (at 5 o\'clock).'
    corpus = foreword.Corpus(here("text.txt", f"{sentence}\n"))
    lms = [foreword.train(corpus, tokenizer=tokenizer, lowercase=True, order=order) for order in (1, 3)]
    (pair,) = compare(measured(lms, corpus), corpus, keep_blank_lines=False)
    assert [example.text for example in pair.for_later] == [sentence]


@pytest.mark.parametrize(("passes", "seconds"), [([8], 8), ([3, 0.15, 0.01, 0.05], 0.01)])
def test_speed_leaves_out_what_a_short_first_pass_pays(monkeypatch, passes, seconds):
    now = [0.0]
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    left = iter(passes)

    def score(ids):
        now[0] += next(left)

    watch = stopwatch.Stopwatch(score)
    watch.score(np.array([1, 5, 6, 2]))
    assert watch.tokens_per_second(lambda: score) == pytest.approx(3 / seconds)


@may_warn(FALLBACK)
def test_only_a_clear_lead_is_best(cli, here, saved, texts):
    def header(*models, text=texts["test"]):
        return report(cli, *models, "--text", text)[0]["header"]

    assert "trigram.fw is best, by" in header(saved["unigram"], saved["trigram"])
    short = header(saved["unigram"], saved["trigram"], text=here("one.txt", "the cat sees a dog"))
    assert "too short to tell the models apart" in short
    train_lines(*Path(texts["train"]).read_text().splitlines()[1:], order=3).save("nearly.fw")
    close = header(saved["trigram"], "nearly.fw")
    assert "No model is clearly ahead" in close
    assert "is best" not in short + close


@may_warn(FALLBACK)
def test_a_third_model_leaves_a_pair_as_it_is(texts, trigram):
    corpus = foreword.Corpus(texts["test"])
    few = foreword.train(texts["train"], order=2, max_vocab=20)
    third = train_lines(*grammar_lines(50, seed=8), *(f"word{number}" for number in range(3000)))

    def first_pair(*models):
        pair = compare(measurements.over_joint_vocabulary(measured(models, corpus)), corpus, False)[0]
        return pair.ratio, pair.for_earlier, pair.for_later

    assert first_pair(few, trigram) == first_pair(few, trigram, third)


def test_the_seed_decides_the_intervals(cli, saved, texts):
    first, again, other = (report(cli, saved["trigram"], "--text", texts["test"], "--seed", n)[0] for n in (1, 1, 2))
    assert first["perplexity"] == again["perplexity"] != other["perplexity"]
    assert set(first) == {"header", "perplexity", "models"}


def test_a_short_text_gets_no_intervals(cli, here, saved):
    sections, _ = report(cli, saved["trigram"], saved["unigram"], "--text", here("one.txt", "the cat sees a dog"))
    assert "too few sentences for an interval" in sections["perplexity"]
    assert not re.search(r"[\d%] to ", sections["perplexity"] + sections["differences"])


@may_warn("the perplexity is infinite")
@pytest.mark.parametrize("other", ["trigram", "unsmoothed"])
def test_infinite_perplexity(cli, saved, texts, other):
    sections, err = report(cli, saved["unsmoothed"], saved[other], "--text", texts["test"])
    assert "∞ some tokens have no probability" in sections["perplexity"]
    assert "no finite ratio" in sections["differences"]
    assert ("∞ bits" in sections["sentences"]) == (other == "trigram")
    assert not re.search(r"\b(nan|inf)\b", Path("report.html").read_text("utf-8"))
    assert "RuntimeWarning" not in err


@may_warn(NOT_COMPARABLE)
def test_different_tokenizers(cli, saved, texts):
    sections, err = report(cli, saved["trigram"], saved["chars"], saved["words"], "--text", texts["test"])
    assert "do not compare" in sections["header"]
    assert "do not compare" in err
    words, chars = (foreword.load(saved[name]).evaluate(texts["test"]).bits_per_byte for name in ("trigram", "chars"))
    assert f"{chars / words - 1:+.2%} bits per byte" in sections["differences"].replace("−", "-")
    assert f"chars.fw {chars:.3f}" in sections["perplexity"]
    assert sections["perplexity"].startswith("Bits per byte")
    assert "in bits per byte, against" in sections["header"]
    assert "cannot be paired" in sections["differences"]
    assert "words.fw" not in sections["differences"] + sections["sentences"]


@may_warn(NOT_COMPARABLE, FALLBACK)
def test_a_model_that_knows_few_words_pays_for_the_rest(cli, saved, texts):
    foreword.train(texts["train"], order=2, max_vocab=4).save("few.fw")
    assert "chars.fw is best" in report(cli, "few.fw", saved["chars"], "--text", texts["test"])[0]["header"]


def test_learning_curves_include_a_mixtures_parts(cli, saved, texts, lstm):
    sections, _ = report(cli, saved["lstm"], saved["mixture"], "--text", texts["test"])
    best = min(point["valid_perplexity"] for point in lstm.info()["learning_curve"])
    assert f"lstm.fw lstm best {best:.1f}" in sections["learning"]
    assert f"mixture.fw part 2.2, lstm best {best:.1f}" in sections["learning"]


def test_learning_curves_show_the_training_loss(cli, saved, texts, lstm):
    losses = [point["train_loss"] for point in lstm.info()["learning_curve"][1:]]
    page = cli("report", saved["lstm"], "--text", texts["test"], "-o", "-").out
    (line,) = re.findall(r'<polyline class="training" points="(.*?)"', page)
    depths = [float(point.split(",")[1]) for point in line.split()]
    assert np.corrcoef(depths, losses)[0, 1] == pytest.approx(-1, abs=1e-3)
    assert re.findall(r"training loss (.*)", cli("info", saved["lstm"]).out) == [f"{loss:.3f}" for loss in losses]


def test_standard_input_to_standard_output(saved):
    arguments = [saved["unigram"], saved["trigram"], "--text", "-", "-o", "-"]
    page = run_process("report", *arguments, input=b"the cat sees a dog\n", check=True).stdout.decode()
    assert page.startswith("<!doctype html>")
    assert "standard input" in page
    assert ">the cat sees a dog<" in page


def test_mistakes_cost_no_file(cli, here, saved):
    text = here("text.txt", "the cat\n")
    assert "is an input" in cli("report", saved["trigram"], "--text", text, "-o", text, fails=True).err
    empty = here("empty.txt", "\n")
    assert "holds no sentences" in cli("report", saved["trigram"], "--text", empty, "-o", text, fails=True).err
    assert Path(text).read_text() == "the cat\n"


@given(st.lists(st.floats(1e-300, 1e307) | st.floats(1, 30), min_size=1, max_size=3))
def test_an_axis_holds_its_values_and_a_few_ticks(values):
    axis = LogAxis(values)
    assert 1 <= len(set(axis.ticks())) == len(axis.ticks()) <= 6
    assert all(0 <= axis.percent(value) <= 100 for value in values + axis.ticks())


@may_warn(FALLBACK, NOT_COMPARABLE)
def test_in_a_browser_text_stays_text_and_fits_a_phone(cli, here, saved, browser):
    name = '<img src=x onerror="alert(1)">' + "long" * 20
    train_lines(HOSTILE, "the cat").save(f"{name}.fw")
    text = here(f"{name}.txt", "\n".join([HOSTILE, "w" * 5000, *grammar_lines(20, seed=3)]))
    report(cli, f"{name}.fw", saved["lstm"], "--text", text)
    page, requests = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("report.html").resolve().as_uri())
    assert page.locator("script, img").count() == 0
    assert HOSTILE in page.locator("blockquote").all_inner_texts()
    assert text in page.inner_text("h1")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    light = page.evaluate(background := "getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    assert requests == [address]
