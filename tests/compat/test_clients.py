"""Libraries that people use with KenLM, over Foreword's `kenlm` module and ARPA files. `make test-peers` has them."""

import math
import subprocess
import sys

import numpy as np
import pytest
from support import FALLBACK, allowing, grammar_lines

import foreword
from foreword.compat import kenlm as ours

SENTENCES = [*grammar_lines(20, seed=7), "dog the the old", "the zzz sees a cat"]
LABELS = ["", *" abcdefghijklmnopqrstuvwxyz0123456789"]
MODELS = {
    "kneser-ney": {"order": 4},
    "katz": {"order": 3, "smoothing": "katz"},
    "cut-offs": {"order": 3, "prune": [0, 0, 1]},
}


def peer(name):
    return pytest.importorskip(name, reason=f"needs {name}; run make test-peers")


@pytest.fixture(scope="module", params=MODELS)
@allowing(FALLBACK)
def lm(request, texts):
    return foreword.train(texts["train"], **MODELS[request.param])


@pytest.fixture(scope="module")
def arpa(lm, tmp_path_factory):
    lm.save(path := tmp_path_factory.mktemp("clients") / "m.arpa")
    return str(path)


def noisy_logits(sentence, seed):
    """A frame for each letter and a blank after it, with so much noise that the language model matters."""
    spoken = [index for letter in sentence for index in (LABELS.index(letter), 0)]
    logits = np.random.default_rng(seed).normal(0, 1.5, (len(spoken), len(LABELS)))
    logits[np.arange(len(spoken)), spoken] += 6
    return logits


def test_pyctcdecode_decodes_as_it_does_over_kenlm(arpa, monkeypatch):
    real, _ = peer("kenlm"), peer("pyctcdecode")
    utterances = [noisy_logits(sentence, seed) for seed, sentence in enumerate(SENTENCES[-6:])]

    def decoded(path, module):
        """The text and the two scores of each utterance's best beams, from a pyctcdecode imported afresh."""
        for name in [name for name in sys.modules if name.partition(".")[0] == "pyctcdecode"]:
            monkeypatch.delitem(sys.modules, name)
        client = peer("pyctcdecode")
        assert client.language_model.kenlm is client.decoder.kenlm is module
        decoder = client.build_ctcdecoder(LABELS, path)
        beams = [beam for logits in utterances for beam in decoder.decode_beams(logits, beam_width=20)[:3]]
        return [beam[0] for beam in beams], np.array([beam[-2:] for beam in beams])

    expected_texts, expected_scores = decoded(arpa, real)
    assert decoded(None, real)[0] != expected_texts
    monkeypatch.setitem(sys.modules, "kenlm", real)  # so that it is put back
    foreword.compat.install()
    texts, scores = decoded(arpa, ours)
    assert texts == expected_texts
    np.testing.assert_allclose(scores, expected_scores, atol=1e-4, rtol=0)


def test_flashlight_scores_our_arpa_as_we_do(lm, arpa):
    words = sorted({word for sentence in SENTENCES for word in sentence.split()})
    dictionary = peer("flashlight.lib.text.dictionary").Dictionary(words)
    model = peer("flashlight.lib.text.decoder.kenlm").KenLM(arpa, dictionary)

    def score(sentence):
        state, total = model.start(False), 0
        for word in sentence.split():
            state, log10_prob = model.score(state, dictionary.get_index(word))
            total += log10_prob
        return total + model.finish(state)[1]

    assert list(map(score, SENTENCES)) == pytest.approx(lm.score_many(SENTENCES), abs=1e-4)


def test_kaldilm_makes_a_graph_with_our_scores(lm, arpa, tmp_path):
    peer("kaldilm")
    table = tmp_path / "words"
    arguments = [sys.executable, "-m", "kaldilm", "--disambig-symbol=#0", f"--write-symbol-table={table}", arpa]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    word_of = {label: word for word, label in map(str.split, table.read_text().splitlines())}
    # An arc is `from to input output [cost]`, and a final state `state [cost]`. The first row leaves the start.
    rows = [line.split() for line in printed.splitlines() if line.strip()]
    arcs = {(row[0], word_of[row[2]]): (row[1], float([*row, 0][4])) for row in rows if len(row) > 2}
    arcs |= {(row[0], "</s>"): (None, float([*row, 0][1])) for row in rows if len(row) <= 2}

    def score(sentence):
        state, total = rows[0][0], 0
        for word in [*(word if word in lm.vocabulary else "<unk>" for word in sentence.split()), "</s>"]:
            while (state, word) not in arcs:
                state, cost = arcs[state, "#0"]
                total += cost
            state, cost = arcs[state, word]
            total += cost
        return -total / math.log(10)

    assert list(map(score, SENTENCES)) == pytest.approx(lm.score_many(SENTENCES), abs=1e-4)


def test_pocketsphinx_scores_our_arpa_as_we_do(lm, arpa):
    model = peer("pocketsphinx").NGramModel.readfile(arpa)
    for sentence in grammar_lines(20, seed=0):
        words = ["<s>", *sentence.split(), "</s>"]
        units = [model.prob(words[end::-1][: model.size()]) for end in range(1, len(words))]  # latest word first
        expected = [token.log10_prob for token in lm.score_tokens(sentence)]
        assert np.multiply(units, math.log10(1.0001)) == pytest.approx(expected, abs=1e-3)  # it rounds to whole units
