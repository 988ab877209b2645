import numpy as np

from foreword.text.training.ids import count_ids, renumber
from foreword.text.wordtable import WordTable


def test_passes_over_ids_agree_with_numpy():
    random = np.random.default_rng(0)
    ids = random.integers(0, 50, 1000, np.uint32)
    assert np.array_equal(count_ids(ids, 60), np.bincount(ids, minlength=60))
    new_ids = random.permutation(50).astype(np.uint32)
    expected = new_ids[ids]
    renumber(ids, new_ids)
    assert np.array_equal(ids, expected)


def test_a_table_spells_some_of_its_words():
    table = WordTable()
    table.scan("a très-longue-expression b\n".encode(), grow=True)
    assert table.spellings_of(np.array([5, 0, 4])).decode().split("\n") == ["b", "<unk>", "très-longue-expression", ""]
