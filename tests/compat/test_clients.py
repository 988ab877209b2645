"""Libraries that people use with KenLM, over Foreword's `kenlm` module and model files. `make test-peers` has them."""

import json
import math
import subprocess
import sys
from pathlib import Path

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


@pytest.fixture(scope="module", params=["m.arpa", "m.bin", "m.trie"])
def saved(request, lm, tmp_path_factory):
    lm.save(path := tmp_path_factory.mktemp("clients") / request.param)
    return str(path)


def conventional_scores(lm):
    """Other tools give an unknown word all of P(<unk>), and charge nothing for its spelling."""
    masked = [[word if word in lm.vocabulary else "<unk>" for word in sentence.split()] for sentence in SENTENCES]
    return lm.score_many([" ".join(words) for words in masked])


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


@pytest.mark.parametrize("name", ["m.bin", "m.trie"])
def test_pyctcdecode_decodes_our_binaries_as_our_arpa(lm, arpa, name, here):
    peer("kenlm")
    lm.save(name)
    decoders = [peer("pyctcdecode").build_ctcdecoder(LABELS, path, lm.vocabulary[3:]) for path in (name, arpa)]
    for seed, sentence in enumerate(SENTENCES[-4:]):
        found, expected = (own.decode_beams(noisy_logits(sentence, seed), beam_width=20)[0] for own in decoders)
        assert found[0] == expected[0]
        assert found[-1] == pytest.approx(expected[-1], abs=1e-4)


def flashlight_decoder(model, weight):
    """A function from logits to text, set up from the files of `convert --labels` as torchaudio would."""
    search = peer("flashlight.lib.text.decoder")
    dictionary = peer("flashlight.lib.text.dictionary")
    tokens = dictionary.Dictionary("m.tokens")
    lexicon = dictionary.load_words("m.lexicon")
    words = dictionary.create_word_dict(lexicon)
    lm = peer("flashlight.lib.text.decoder.kenlm").KenLM(model, words)
    space = tokens.get_index("|")
    trie = search.Trie(tokens.index_size(), space)
    for word, spellings in lexicon.items():
        index = words.get_index(word)
        for spelling in spellings:
            trie.insert(list(map(tokens.get_index, spelling)), index, lm.score(lm.start(False), index)[1])
    trie.smear(search.SmearingMode.MAX)
    criterion = search.CriterionType.CTC
    options = search.LexiconDecoderOptions(50, tokens.index_size(), 50, weight, 0, -math.inf, 0, False, criterion)
    blank = tokens.get_index("<blank>")
    decoder = search.LexiconDecoder(options, trie, lm, space, blank, words.get_index("<unk>"), [], False)

    def decode(logits):
        frames = np.float32(logits)
        best = decoder.decode(frames.ctypes.data, *frames.shape)[0]
        return " ".join(words.get_entry(index) for index in best.words if index >= 0)

    return decode


@pytest.mark.parametrize("output", [["m.bin"], ["m.trie"], ["m.trie", "--compact"], ["m.arpa"]], ids=" ".join)
def test_flashlight_decodes_with_our_model_and_lexicon(trigram, output, cli):
    trigram.save("m.fw")
    Path("labels.json").write_text(json.dumps([label.upper() for label in LABELS]))
    cli("convert", "m.fw", *output, "--labels", "labels.json")
    decode = flashlight_decoder(output[0], weight=1)
    spoken = grammar_lines(8, seed=0)
    utterances = [noisy_logits(f"{sentence} ", seed) for seed, sentence in enumerate(spoken)]
    assert ["".join(LABELS[best] for best in logits.argmax(axis=1)).strip() for logits in utterances] != spoken
    assert list(map(decode, utterances)) == spoken


def test_flashlight_scores_our_files_as_we_do(lm, saved):
    words = sorted({word for sentence in SENTENCES for word in sentence.split()})
    dictionary = peer("flashlight.lib.text.dictionary").Dictionary(words)
    model = peer("flashlight.lib.text.decoder.kenlm").KenLM(saved, dictionary)

    def score(sentence):
        state, total = model.start(False), 0
        for word in sentence.split():
            state, log10_prob = model.score(state, dictionary.get_index(word))
            total += log10_prob
        return total + model.finish(state)[1]

    assert list(map(score, SENTENCES)) == pytest.approx(conventional_scores(lm), abs=1e-4)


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

    assert list(map(score, SENTENCES)) == pytest.approx(conventional_scores(lm), abs=1e-4)


def test_pocketsphinx_scores_our_arpa_as_we_do(lm, arpa):
    model = peer("pocketsphinx").NGramModel.readfile(arpa)
    for sentence in grammar_lines(20, seed=0):
        words = ["<s>", *sentence.split(), "</s>"]
        units = [model.prob(words[end::-1][: model.size()]) for end in range(1, len(words))]  # latest word first
        expected = [token.log10_prob for token in lm.score_tokens(sentence)]
        assert np.multiply(units, math.log10(1.0001)) == pytest.approx(expected, abs=1e-3)  # it rounds to whole units
