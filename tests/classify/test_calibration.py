"""A classifier of few long texts puts its decision threshold where new texts need it."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from support import public_data

import foreword
from foreword.classify import SoftmaxClassifier
from foreword.classify.learners import calibration
from foreword.classify.sparse import SparseMatrix


def documents(seed, sizes):
    """Labels and texts. The words follow Zipf's law, and each label favours some of them slightly."""
    random = np.random.default_rng(seed)
    words = np.arange(5000)
    for label, size in enumerate(sizes):
        weights = np.where(words % len(sizes) == label, 1.8, 1) / (words + 3)
        for drawn in random.choice(words, (size, 150), p=weights / weights.sum()):
            yield str(label), " ".join(f"w{word}" for word in drawn)


@pytest.mark.parametrize("model", ["softmax", "mlp", "perceptron", "bayes"])
@pytest.mark.parametrize("sizes", [(40, 80), (30, 40, 80)])
def test_the_largest_label_does_not_take_all(model, sizes):
    options = {} if model == "bayes" else {"epochs": 10}
    classifier = foreword.classify.train(documents(0, sizes), model=model, **options)
    result = classifier.evaluate(documents(1, [100] * len(sizes)))
    assert min(scores["recall"] for scores in result["per_class"].values()) > 0.5


def test_copies_of_a_text_are_held_out_together():
    classifier = foreword.classify.train(list(documents(0, (40, 80))) * 3, epochs=10)
    assert classifier.evaluate(documents(1, (100, 100)))["per_class"]["0"]["recall"] > 0.5


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer, CountVectorizer])
def test_an_estimator_is_calibrated_too(vectorizer):
    labels, texts = zip(*documents(0, (40, 80)), strict=True)
    pipeline = make_pipeline(vectorizer(ngram_range=(1, 2)), SoftmaxClassifier(epochs=10)).fit(texts, labels)
    labels, texts = zip(*documents(1, (100, 100)), strict=True)
    assert 0.3 < (pipeline.predict(texts) == "0").mean() < 0.6
    assert pipeline.score(texts, labels) > 0.75


def test_a_label_with_one_text_is_still_learnt():
    pairs = [*documents(0, (40, 80)), ("rare", "quite other words")]
    assert foreword.classify.train(pairs, epochs=10).predict(["quite other words"]) == ["rare"]


def test_a_known_shift_is_undone_and_right_scores_are_left():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(5000, 3))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    scale, biases = calibration.calibrate((logits + np.array([3, 0, -3])) / 10, labels)
    assert scale == pytest.approx(10, rel=0.05)
    assert biases == pytest.approx([-3, 0, 3], abs=0.15)
    scale, biases = calibration.calibrate(logits, labels)
    assert (scale, biases.tolist()) == (pytest.approx(1, rel=0.05), [0, 0, 0])


def test_newtons_method_agrees_with_scipy():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=60)
    scores = random.normal(size=(60, 4)) + np.eye(4)[labels] + [5, 0, 0, -2]
    bounds = [(1e-6, None)] + [(None, None)] * 4
    twin = minimize(lambda point: calibration._loss(point, scores, labels)[0], np.ones(5), bounds=bounds, tol=1e-12)
    assert calibration._newton(scores, labels, fits_biases=True)[0] == pytest.approx(twin.x, abs=0.02)


def test_only_normalised_rows_get_their_length_back():
    known = np.array([True, False])
    unit = SparseMatrix.from_dense(np.array([[0.6, 0.8], [0, 1]]))
    assert calibration.restrict_vocabulary(unit, known).data == pytest.approx([1, 0, 0, 0])
    counts = SparseMatrix.from_dense(np.array([[3.0, 4], [1, 1]]))
    assert calibration.restrict_vocabulary(counts, known).data == pytest.approx([3, 0, 1, 0])


@pytest.mark.parametrize(("model", "accuracy"), [("softmax", 0.74), ("bayes", 0.72)])
def test_the_quality_of_web_documents(model, accuracy):
    classifier = foreword.classify.train(public_data("web/quality.train.jsonl"), model=model)
    assert classifier.evaluate(public_data("web/quality.test.jsonl"))["accuracy"] >= accuracy
