"""Naive Bayes, and its sparse weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import MultinomialNB
from support import public_data

import foreword
from foreword.classify.learners.bayes import _Groups, _leave_one_out_scores, naive_bayes
from foreword.classify.learners.near_copies import find_originals
from foreword.classify.sparse import SparseMatrix, SparseWeights

SEEDS = st.integers(0, 1000)


def some_matrix(random, n_rows, width):
    return (random.random((n_rows, width)) * (random.random((n_rows, width)) < 0.4)).astype(np.float32)


def rows_of(matrix):
    owners, columns = matrix.nonzero()
    starts = owners.searchsorted(np.arange(len(matrix) + 1))
    return SparseMatrix(starts, columns.astype(np.uint32), matrix[owners, columns], matrix.shape[1])


@given(SEEDS, st.sampled_from([2, 255, 256, 257]))
def test_sparse_weights_agree_with_dense_ones(seed, units):
    random = np.random.default_rng(seed)
    matrix = some_matrix(random, 5, 7)
    base = random.random(units, np.float32)
    extra = some_matrix(random, 7, units).astype(np.float16).astype(np.float32)
    extra[0] = 1
    weights = SparseWeights.unpack(SparseWeights(base, rows_of(extra)).pack())
    assert weights.project(rows_of(matrix)) == pytest.approx(matrix @ (base + extra), rel=1e-5)


def test_sparse_weights_out_of_bounds_are_refused():
    bundle = SparseWeights(np.zeros(2, np.float32), rows_of(np.ones((3, 2), np.float32))).pack()
    bundle.arrays["units"][-1] = 2
    with pytest.raises(ValueError, match="do not fit"):
        SparseWeights.unpack(bundle)


@given(SEEDS)
def test_the_scores_are_scikit_learns_but_for_one_factor(seed):
    random = np.random.default_rng(seed)
    matrix = some_matrix(random, 30, 12)
    labels = np.append([0, 1, 2], random.integers(3, size=27))
    rows = rows_of(matrix)
    layers = naive_bayes(rows, labels, 0.5)
    twin = MultinomialNB(alpha=0.5 * rows.data.mean()).fit(matrix, labels)
    assert layers.biases[0] == pytest.approx(twin.class_log_prior_, rel=1e-5)
    ours = np.diff(layers.project(rows))
    theirs = np.diff(matrix @ twin.feature_log_prob_.T)
    factor = np.abs(ours).sum() / np.abs(theirs).sum()
    assert ours / factor == pytest.approx(theirs, abs=0.02)


@given(SEEDS)
def test_a_left_out_score_is_that_of_a_model_without_the_row(seed):
    matrix = some_matrix(np.random.default_rng(seed), 6, 9).astype(np.float64)
    rows = rows_of(matrix)
    expected = []
    for row in matrix:
        counts = matrix.sum(axis=0) - row + 0.3
        expected.append(row @ np.log(counts / counts.sum() / 0.3))
    assert _leave_one_out_scores(rows, rows.data, matrix.sum(axis=0)[rows.indices], 0.3) == pytest.approx(expected)


def test_probabilities_are_calibrated_though_features_repeat_each_other():
    random = np.random.default_rng(0)

    def pairs(count):
        for label in random.integers(2, size=count):
            cue = label if random.random() < 0.8 else 1 - label
            yield label, " ".join(f"{cue}{letter}" for letter in "abcdefgh")

    classifier = foreword.classify.train(pairs(2000), model="bayes")
    assert classifier.predict_proba([text for _, text in pairs(9)]).max(axis=1) == pytest.approx(0.8, abs=0.04)


@given(SEEDS)
def test_a_left_out_groups_score_is_that_of_a_model_without_its_rows(seed):
    random = np.random.default_rng(seed)
    matrix = some_matrix(random, 9, 12)
    matrix[:, 0] = 0.5
    labels = np.append([0, 1, 2], random.integers(3, size=6))
    originals = np.array([0, 1, 0, 3, 1, 0, 6, 7, 6])
    sums = np.eye(3, dtype=np.float32)[labels].T @ matrix
    base = -np.log(sums.sum(axis=1) + 0.3 * 12)
    weights = SparseWeights(base, rows_of(np.log1p(sums / 0.3).T))
    expected = []
    for row in (6, 0):
        others = originals != row
        counts = np.eye(3)[labels[others]].T @ matrix[others] + 0.3
        new = matrix[row] * matrix[others].any(axis=0)
        expected.append(np.log(counts / counts.sum(axis=1, keepdims=True) / 0.3) @ new / np.linalg.norm(new))
    groups = _Groups.of(rows_of(matrix), labels, originals, np.array([6, 0]))
    assert groups.scores(weights, rows_of(sums), 0.3) == pytest.approx(np.array(expected), abs=1e-4)


@given(SEEDS)
def test_near_copies_are_those_that_comparing_all_rows_finds(seed):
    random = np.random.default_rng(seed)
    texts = random.random((8, 2000)) < 0.02
    matrix = texts[random.integers(8, size=25)] ^ (random.random((25, 2000)) < 0.001)
    weighted = matrix * np.log(25 / np.maximum(matrix.sum(axis=0), 1))
    weighted /= np.linalg.norm(weighted, axis=1, keepdims=True)
    expected = []
    for row in range(25):
        expected.append(next((other for other in expected if weighted[row] @ weighted[other] > 0.4), row))
    assert find_originals(rows_of(matrix.astype(np.float32))).tolist() == expected


@pytest.mark.parametrize("model", ["bayes", "softmax"])
@pytest.mark.parametrize("ending", ["", " copy{}"])
def test_copies_do_not_make_it_overconfident(model, ending):
    random = np.random.default_rng(0)

    def pairs(count):
        for label in random.choice(2, count, p=[0.6, 0.4]):
            cues = np.where(random.random(3) < 0.7, label, 1 - label)
            words = [f"cue{cue}x{random.integers(5)}" for cue in cues] + [f"w{at}" for at in random.choice(3000, 12)]
            yield str(label), " ".join(words)

    copied = [(label, text + ending.format(at)) for at, (label, text) in enumerate(list(pairs(400)) * 3)]
    classifier = foreword.classify.train(copied, model=model)
    labels, texts = zip(*pairs(1000), strict=True)
    accuracy = np.mean(np.array(classifier.predict(texts)) == labels)
    assert classifier.predict_proba(texts).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_the_recipe_for_languages(tmp_path):
    classifier = foreword.classify.train(public_data("langid/train.tsv"), model="bayes", tokenizer="chars", min_count=4)
    classifier.save(tmp_path / "m.fw")
    assert (tmp_path / "m.fw").stat().st_size <= 10_000_000
    assert foreword.classify.load(tmp_path / "m.fw").evaluate(public_data("langid/test.tsv"))["accuracy"] >= 0.973
