"""The face of pyctcdecode: against `Decoder`, against the real package, and under transformers."""

import copy
import json
import math
import pickle
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pytest
from support import FALLBACK, ROOT, allowing, grammar_lines

import foreword
from foreword import ForewordError, ForewordWarning
from foreword.compat import build_ctcdecoder, kenlm, pyctcdecode
from foreword.compat.pyctcdecode import Alphabet, BeamSearchDecoderCTC, LanguageModel

LABELS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"abcdefghijklmnopqrstuvwxyz0123456789"]
SENTENCES = grammar_lines(6, seed=7)


def spoken(sentence, seed=0, noise=1.5):
    """A frame for each letter and a blank after it."""
    columns = [column for letter in sentence.replace(" ", "|") for column in (LABELS.index(letter), 0)]
    logits = np.random.default_rng(seed).normal(0, noise, (len(columns), len(LABELS)))
    logits[:, 1:4] = -20
    logits[np.arange(len(columns)), columns] += 6
    return logits.astype(np.float32)


NOISY = [spoken(sentence, seed) for seed, sentence in enumerate(SENTENCES)]


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def lm(texts):
    return foreword.train(texts["train"], order=3)


@pytest.fixture(scope="module")
def models(lm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pyctcdecode")
    lm.save(folder / "m.fw")
    lm.save(folder / "m.arpa")
    return {"fw": folder / "m.fw", "arpa": str(folder / "m.arpa"), "object": lm, "kenlm": kenlm.Model(lm)}


@pytest.fixture
def decoder(models):
    return build_ctcdecoder(LABELS, models["fw"])


@pytest.mark.parametrize("source", ["fw", "arpa", "object", "kenlm"])
def test_the_defaults_are_our_decoders_full_weights(lm, models, source):
    expected = foreword.Decoder(LABELS, lm, weight=2.25).decode_many(NOISY)
    decoder = build_ctcdecoder(LABELS, models[source])
    assert decoder.decode_batch(None, NOISY) == [one.text for one in expected]
    assert build_ctcdecoder(LABELS).decode_batch(object(), NOISY) != [one.text for one in expected]
    assert [decoder.decode_beams(logits)[0][4] for logits in NOISY] == pytest.approx([one.score for one in expected])


def test_the_two_scores_differ_by_alpha_ln_p_and_beta_a_word(lm, decoder):
    decoder.reset_params(alpha=np.float32(0.5), beta=2)
    beams = [beam for logits in NOISY for beam in decoder.decode_beams(logits, beam_prune_logp=-20)]
    known = [beam for beam in beams if all(word in lm.vocabulary for word in beam[0].split())]
    assert len(known) > len(NOISY)
    for text, _, _, logit_score, lm_score in known:
        added = 0.5 * math.log(10) * lm.score(text) + 2 * len(text.split())
        assert lm_score - logit_score == pytest.approx(added, abs=1e-3)


def test_with_no_model_both_scores_are_the_sum_over_alignments():
    probs = np.random.default_rng(0).dirichlet([2, 2, 2], 5)
    totals = defaultdict(float)
    for columns in product(range(3), repeat=5):
        totals["".join("ab"[column] for column, _ in groupby(columns) if column < 2)] += probs[range(5), columns].prod()
    text, _, _, logit_score, lm_score = build_ctcdecoder(["a", "b"]).decode_beams(np.log(probs))[0]
    assert text == max(totals, key=totals.get)
    assert logit_score == lm_score == pytest.approx(math.log(totals[text]), abs=0.05)


def test_the_shapes_of_beams(decoder):
    beams = decoder.decode_beams(spoken("the cat", noise=0), beam_width=20, beam_prune_logp=-30)
    assert beams[0][:3] == ("the cat", None, [("the", (0, 5)), ("cat", (8, 13))])
    assert 1 < len({beam[0] for beam in beams}) == len(beams) <= 20
    assert [beam[4] for beam in beams] == sorted((beam[4] for beam in beams), reverse=True)
    assert all([word for word, _ in beam[2]] == beam[0].split() for beam in beams)
    counts = [len(decoder.decode_beams(NOISY[0], beam_prune_logp=cut)) for cut in (0, None, -100)]
    assert counts[0] == 1
    assert counts[1] == 10 < counts[2] <= 100
    each = [[(text, *rest) for text, _, *rest in decoder.decode_beams(logits)] for logits in NOISY]
    assert decoder.decode_beams_batch(None, NOISY) == each
    assert decoder.decode_beams(np.zeros((0, len(LABELS))))[0][:4] == ("", None, [], 0)


def test_hotwords_hold_for_one_call_and_are_built_once(decoder):
    logits = spoken("the kat", noise=0)
    for hotwords in (["Kat", " "], "kat", iter(["kat"]), np.array(["kat"])):
        assert decoder.decode(logits, hotwords=hotwords, hotword_weight=15.0) == "the kat"
        assert decoder.decode(logits) == "the cat"
    decoder.reset_params(alpha=0.0)
    assert decoder.decode(logits) == "the kat"
    assert decoder._space_for.cache_info().misses == 3


def test_the_offset_weighs_on_unknown_words(decoder):
    logits = 3 * spoken("the kat", noise=0)
    decoder.reset_params(alpha=0.3)
    assert decoder.decode(logits) == "the kat"
    decoder.reset_params(unk_score_offset=-math.inf)
    assert "kat" not in decoder.decode(logits)


ALPHABETS = [
    (["[PAD]", "[UNK]", "|", "a", "<s>"], ["", "⁇", " ", "a", "<s>"], False),
    ([" ", "a", "|"], [" ", "a", "|", ""], False),
    (["a", "_", " "], ["a", "", " "], False),
    (["<unk>", "▁a", "b", "_"], ["▁⁇▁", "▁a", "b", "_", ""], True),
    (["[PAD]", "[UNK]", "a", "##b"], ["", "▁⁇▁", "▁a", "b"], True),
]


@pytest.mark.parametrize(("labels", "stored", "is_bpe"), ALPHABETS)
def test_alphabets_are_stored_as_pyctcdecode_has_them(labels, stored, is_bpe):
    assert json.loads(Alphabet.build_alphabet(labels).dumps()) == {"labels": stored, "is_bpe": is_bpe}
    assert Alphabet.build_alphabet(stored) == Alphabet(stored, is_bpe)


def test_subwords(lm):
    labels = ["<unk>", "▁the", "▁c", "at", *LABELS[5:], "▁"]
    logits = 20 * np.eye(len(labels) + 1)[[1, -1, 0, 2, 3, 3]]
    assert build_ctcdecoder(labels, lm).decode_beams(logits)[0][2] == [("the", (0, 1)), ("cat", (3, 6))]


@pytest.mark.parametrize(("source", "name"), [("fw", "m.fw"), ("arpa", "m.arpa"), ("object", "model.fw")])
def test_saving_and_loading(models, tmp_path, source, name):
    decoder = build_ctcdecoder(LABELS, models[source], ["the", "é"], alpha=0.7, beta=0.2)
    decoder.save_to_dir(tmp_path)
    BeamSearchDecoderCTC.load_from_dir(tmp_path).save_to_dir(tmp_path)
    assert {path.name for path in (tmp_path / "language_model").iterdir()} == {name, "attrs.json", "unigrams.txt"}
    assert (tmp_path / "language_model/unigrams.txt").read_text("utf-8") == "the\né\n"
    for twin in (BeamSearchDecoderCTC.load_from_dir(tmp_path), pickle.loads(pickle.dumps(decoder))):
        assert twin.decode_beams(NOISY[0]) == decoder.decode_beams(NOISY[0])


def test_a_file_that_has_been_replaced_is_not_saved(lm, tmp_path):
    lm.save(path := tmp_path / "m.arpa")
    decoder = build_ctcdecoder(LABELS, path)
    path.write_text("something else")
    decoder.save_to_dir(tmp_path / "saved")
    assert BeamSearchDecoderCTC.load_from_dir(tmp_path / "saved").decode(NOISY[0]) == decoder.decode(NOISY[0])


def test_a_copy_has_its_own_weights_and_outlives_cleanup(decoder):
    expected = decoder.decode_beams(NOISY[0])
    twin = copy.deepcopy(decoder)
    decoder.reset_params(alpha=0.1)
    decoder.cleanup()
    assert twin.decode_beams(NOISY[0]) == expected
    with pytest.raises(ForewordError, match="cleanup"):
        decoder.decode(NOISY[0])


def test_mistakes_are_named(decoder, models, tmp_path):
    with pytest.raises(ForewordError, match="40 columns, and there are 41 labels"):
        decoder.decode(NOISY[0][:, 1:])
    with pytest.raises(ForewordError, match="alpha is -1"):
        decoder.reset_params(alpha=-1)
    with pytest.raises(ForewordError, match=r"alphabet\.json"):
        BeamSearchDecoderCTC.load_from_dir(tmp_path)
    decoder.save_to_dir(tmp_path)
    with pytest.raises(ForewordError, match="second model"):
        build_ctcdecoder(LABELS, models["arpa"]).save_to_dir(tmp_path)
    with pytest.raises(ForewordError, match="has no model"):
        build_ctcdecoder(LABELS).save_to_dir(tmp_path)
    (tmp_path / "language_model/attrs.json").write_text('{"alpah": 1}')
    with pytest.raises(ForewordError, match="no keys but alpha"):
        BeamSearchDecoderCTC.load_from_dir(tmp_path)
    shutil.copy(models["arpa"], tmp_path / "language_model")
    with pytest.raises(ForewordError, match=r"it has m\.arpa, m\.fw"):
        BeamSearchDecoderCTC.load_from_dir(tmp_path)
    (tmp_path / "language_model").rename(tmp_path / "moved")
    with pytest.warns(ForewordWarning, match="has no language model"):
        BeamSearchDecoderCTC.load_from_dir(tmp_path)


def test_a_repository_in_the_cache_of_the_hub(decoder, tmp_path):
    pytest.importorskip("huggingface_hub", reason="needs huggingface_hub")
    repository = tmp_path / "models--owner--name"
    decoder.save_to_dir(repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    loaded = BeamSearchDecoderCTC.load_from_hf_hub("owner/name", tmp_path, local_files_only=True, _from_auto=True)
    assert loaded.decode_beams(NOISY[0]) == decoder.decode_beams(NOISY[0])


@pytest.mark.parametrize("form", ["arpa", "probing", "trie"])
def test_folders_pass_between_the_real_pyctcdecode_and_ours(models, tmp_path, form):
    real_kenlm = pytest.importorskip("kenlm", reason="needs kenlm; run make test-peers")
    real = pytest.importorskip("pyctcdecode", reason="needs pyctcdecode; run make test-peers")
    assert real is not pyctcdecode
    path = models["arpa"] if form == "arpa" else shutil.copy(ROOT / f"tests/files/kenlm.{form}", tmp_path / "m.bin")
    sentence = " ".join([word for word in foreword.load(path).vocabulary if word.isalpha() and word.isascii()][:3])
    logits = 3 * spoken(sentence, noise=0)
    theirs = real.build_ctcdecoder(LABELS, str(path), alpha=0.6, beta=0.7)
    (tmp_path / "theirs").mkdir()
    theirs.save_to_dir(tmp_path / "theirs")
    BeamSearchDecoderCTC.load_from_dir(tmp_path / "theirs").save_to_dir(tmp_path / "ours")
    text, _, frames, *scores = real.BeamSearchDecoderCTC.load_from_dir(tmp_path / "ours").decode_beams(logits)[0]
    for ours in (
        BeamSearchDecoderCTC.load_from_dir(tmp_path / "theirs"),
        BeamSearchDecoderCTC(
            Alphabet.build_alphabet(LABELS), LanguageModel(real_kenlm.Model(str(path)), None, 0.6, 0.7)
        ),
    ):
        best = ours.decode_beams(logits)[0]
        assert best[:3] == (text, None, frames)
        assert best[3:] == pytest.approx(scores, abs=0.01)
    for labels, stored, _ in ALPHABETS:
        assert real.Alphabet.build_alphabet(labels).labels == stored


UNDER_TRANSFORMERS = """
import json, sys
import numpy as np
from foreword.compat import pyctcdecode

pyctcdecode.install()
from pyctcdecode import BeamSearchDecoderCTC, build_ctcdecoder
from transformers import AutoProcessor, Wav2Vec2CTCTokenizer, Wav2Vec2FeatureExtractor, Wav2Vec2ProcessorWithLM
from transformers.utils import is_pyctcdecode_available

parts = Wav2Vec2FeatureExtractor(), Wav2Vec2CTCTokenizer("vocab.json")
Wav2Vec2ProcessorWithLM(*parts, build_ctcdecoder("vocab.json", sys.argv[1], beta=0.25)).save_pretrained("saved")
processor = Wav2Vec2ProcessorWithLM(*parts, BeamSearchDecoderCTC.load_from_dir("saved"))
batch = np.load("batch.npy")
found = {
    "one": processor.decode(batch[0], output_word_offsets=True, alpha=0.75),
    "batch": processor.batch_decode(batch, num_processes=1, output_word_offsets=True, n_best=2),
    "weights": [processor.language_model.alpha, processor.language_model.beta],
}
if hasattr(processor, "_get_arguments_from_pretrained") and is_pyctcdecode_available():
    loaded = Wav2Vec2ProcessorWithLM.from_pretrained("saved", alpha=0.75)
    found["loaded"] = loaded.decode(batch[0], output_word_offsets=True)
    found["auto"] = AutoProcessor.from_pretrained("saved").decode(batch[1, :14], alpha=0.0).text
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(models, tmp_path_factory):
    """What transformers' processor gives; in a process of its own, since `install` lasts."""
    transformers = pytest.importorskip("transformers", reason="needs transformers")
    if "Wav2Vec2ProcessorWithLM" not in dir(transformers):
        pytest.skip("this transformers has no Wav2Vec2ProcessorWithLM")
    folder = tmp_path_factory.mktemp("processor")
    (folder / "vocab.json").write_text(json.dumps({label: column for column, label in enumerate(LABELS)}))
    padded = np.pad(spoken("the kat", noise=0), [(0, 2), (0, 0)], constant_values=-100)
    np.save(folder / "batch.npy", [spoken("the bird", noise=0), padded])
    command = [sys.executable, "-c", UNDER_TRANSFORMERS, models["fw"]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_processor_of_transformers_decodes_and_saves(found):
    assert found["one"]["text"] == "the bird"
    assert found["one"]["word_offsets"][1] == {"word": "bird", "start_offset": 8, "end_offset": 15}
    assert found["one"]["lm_score"] == found["batch"]["lm_score"][0][0] < found["one"]["logit_score"]
    assert [(texts[0], len(set(texts))) for texts in found["batch"]["text"]] == [("the bird", 2), ("the cat", 2)]
    assert found["batch"]["word_offsets"][0][0] == found["one"]["word_offsets"]
    assert found["weights"] == [0.75, 0.25]


def test_the_processor_of_transformers_loads(found):
    if "loaded" not in found:
        pytest.skip("this transformers' from_pretrained cannot run: 5.27 lacks a method, and 4 needs pyctcdecode")
    assert found["loaded"] == found["one"]
    assert found["auto"] == "the kat"
