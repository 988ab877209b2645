import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, ROUNDED, corpora, grammar_lines, may_warn, public_data

import foreword
from foreword import store


@may_warn(FALLBACK, ROUNDED)
@given(corpora, corpora, st.integers(1, 6), st.sampled_from(["kneser-ney", "mle"]))
def test_packed_columns_score_as_their_plain_copies(tmp_path_factory, train, test, order, smoothing):
    lm, folder = foreword.train(train, order=order, smoothing=smoothing), tmp_path_factory.getbasetemp()
    lm.save(folder / "compact.fw", compact=True)
    (compact := foreword.load(folder / "compact.fw")).save(folder / "expanded.arpa")
    assert compact.score_many(test) == pytest.approx(foreword.load(folder / "expanded.arpa").score_many(test), abs=1e-4)
    assert compact.score_many(test) == pytest.approx(lm.score_many(test), abs=0.05)


def test_a_third_of_the_size_within_one_percent(cli):
    cli("train", public_data("ptb/train.txt"), "-o", "whole.fw")
    cli("convert", "whole.fw", "compact.fw", "--compact")
    cli("check", "compact.fw")
    assert Path("compact.fw").stat().st_size < Path("whole.fw").stat().st_size / 3
    assert foreword.load("compact.fw").evaluate(public_data("ptb/test.txt")).perplexity == pytest.approx(
        141.19, rel=0.01
    )


def test_weights_above_one_keep_eight_bits(texts):
    katz = foreword.train(texts["train"], order=4, smoothing="katz")
    compact = foreword.LanguageModel(katz.backend.compacted())
    for line in grammar_lines(50, seed=3):
        context = line.split()[:-1]
        assert compact.distribution(context) == pytest.approx(katz.distribution(context), rel=0.1)


@may_warn(FALLBACK)
def test_unknown_words_keep_their_probability():
    lines = [[f"w{word}" for word in row] for row in np.random.default_rng(0).zipf(1.1, (5000, 10)) % 3000]
    lm = foreword.train(lines, order=3)
    compact = foreword.LanguageModel(lm.backend.compacted())
    (_, full, _), (_, rounded, _) = (model.score_tokens(["zebra", "quokka"], unk_penalty=0) for model in (lm, compact))
    assert rounded.log10_prob == pytest.approx(full.log10_prob, abs=0.002)


def test_each_part_of_a_mixture_is_compacted(here, trigram, lstm):
    foreword.mix([trigram, lstm], weights=[1, 1]).save("m.fw", compact=True)
    assert [part["compact"] for part in foreword.load("m.fw").info()["parts"]] == [True, True]


def test_arpa_cannot_be_compact(here, trigram):
    with pytest.raises(foreword.ForewordError, match=r"end the name 'm\.arpa' in \.fw"):
        trigram.save("m.arpa", compact=True)


@may_warn(ROUNDED)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("compact", [False, True])
def test_damaged_links_give_a_result_or_a_message(here, trigram, compact):
    trigram.save("m.fw", compact=compact)
    bundle, draw, refused = store.read("m.fw"), random.Random(0), 0
    links = [name for name in bundle.arrays if name.startswith(("word", "child"))]
    for _ in range(60):
        damaged = bundle.arrays[name := draw.choice(links)].copy()
        damaged.view(np.uint8).reshape(-1)[draw.sample(range(damaged.nbytes), 3)] = list(draw.randbytes(3))
        store.write("bad.fw", store.Bundle(bundle.metadata, bundle.arrays | {name: damaged}))
        try:
            lm = foreword.load("bad.fw")
            assert len(lm.score_many(grammar_lines(200, seed=0))) == 200
            assert len(lm.distribution("the cat")) == len(trigram.vocabulary)
            foreword.mix([foreword.prune(lm, size="50%"), lm], weights=[1, 1], merge=True)
        except foreword.ForewordError:
            refused += 1
    assert refused > 30
