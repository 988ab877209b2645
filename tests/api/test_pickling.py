"""A model in copies, pickles and worker processes."""

import copy
import pickle
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pytest
from support import grammar_lines

import foreword
from foreword.runtime.files import mapping

LINES = grammar_lines(20, seed=9)


@pytest.fixture
def mapped(here, trigram, monkeypatch):
    monkeypatch.setattr(mapping, "SMALL_BYTES", 100)
    trigram.save("m.fw")
    return foreword.load("m.fw")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda lm: pickle.loads(pickle.dumps(lm))])
def test_a_users_attributes_stay(mapped, duplicate):
    mapped.name = "news"
    mapped.probability("the")
    assert vars(duplicate(mapped)).keys() == {"backend", "name"}
    assert duplicate(mapped).name == "news"


def test_workers_get_the_name_of_a_mapped_file_and_a_pickle_gets_the_model(mapped, trigram, lstm):
    mapped.name = "news"
    expected = list(trigram.perplexities(LINES))
    sent = ForkingPickler.dumps(mapped)
    assert len(sent) < 1000 < Path("m.fw").stat().st_size
    assert (pickle.loads(sent).name, list(pickle.loads(sent).perplexities(LINES))) == ("news", expected)
    stored = pickle.dumps(mapped)
    lstm.save("m.fw")
    for data in (stored, ForkingPickler.dumps(mapped)):
        assert list(pickle.loads(data).perplexities(LINES)) == expected


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_inside_datasets_map(mapped, trigram, caplog):
    datasets = pytest.importorskip("datasets")
    fingerprint = datasets.fingerprint.Hasher.hash
    before = fingerprint(mapped)
    data = datasets.Dataset.from_dict({"text": LINES})
    scored = data.map(lambda batch: {"perplexity": mapped.perplexities(batch["text"])}, batched=True, num_proc=2)
    assert list(scored["perplexity"]) == list(mapped.perplexities(data["text"]))
    assert before == fingerprint(mapped) == fingerprint(foreword.load("m.fw"))
    assert before != fingerprint(foreword.prune(trigram, size="90%"))
    assert "hashed" not in caplog.text
