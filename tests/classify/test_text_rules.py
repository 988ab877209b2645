"""A classifier reads text by the rules that it was trained with."""

import pickle

import pytest

import foreword

PAIRS = [("pet", "my old cat. the dog"), ("food", "a cafe. ripe pears"), ("pet", "a dog"), ("food", "five pears")]


def copies(**options):
    trained = foreword.classify.train(PAIRS, **options)
    trained.save("m.fw")
    return [trained, foreword.classify.load("m.fw"), pickle.loads(pickle.dumps(trained))]


@pytest.mark.parametrize("model", ["softmax", "bayes"])
@pytest.mark.parametrize(
    ("options", "raw", "clean"),
    [
        ({"normalize": ["nfkc", "lower", "accents"]}, "Ａ CAFÉ.", "a cafe."),
        ({"alphabet": "labels.json"}, "Ripe, PEARS!", "ripe pears"),
        ({"tokenizer": "bpe:30", "lowercase": True}, "PEARS", "pears"),
    ],
)
def test_raw_text_scores_as_the_clean_does(here, model, options, raw, clean):
    labels = here("labels.json", str(list("abcdefghijklmnopqrstuvwxyz ")).replace("'", '"'))
    classifiers = copies(model=model, **options)
    here(labels, "")
    expected = classifiers[0].predict_proba([clean])
    assert expected[0, 0] > 0.5
    for classifier in classifiers:
        assert (classifier.predict_proba([raw]) == expected).all()


@pytest.mark.parametrize(("split", "starts_a_sentence"), [("lines", False), ("sentences", True)])
def test_split(here, split, starts_a_sentence):
    trained = foreword.classify.train([("a", "It sat. The dog ran."), ("b", "No more")], tokenizer="words", split=split)
    trained.save("m.fw")
    reasons = dict(foreword.classify.load("m.fw").explain("It sat. The dog ran.", k=50))
    assert ("<s> The" in reasons) == starts_a_sentence
    assert (". The" in reasons) != starts_a_sentence


def test_learnt_subwords_reach_new_words(here):
    for classifier in copies(tokenizer="bpe:30"):
        assert classifier.predict(["dogdog", "pear"]) == ["pet", "food"]
        assert classifier.explain("pear")
