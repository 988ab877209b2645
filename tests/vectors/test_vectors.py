"""Word vectors, held against gensim."""

import json
import pickle
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from matplotlib.backends.backend_agg import FigureCanvasAgg
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from support import listing, may_warn

import foreword
from foreword.classify import SoftmaxClassifier
from foreword.vectors.figure import draw

PAIRS = [("w1", "w2", 7.5), ("w3", "W4", 1), ("w5", "w6", 1), ("w1", "w9", 3.25), ("w2", "gnu", 9), ("w7", "w8", 4)]


@pytest.fixture
def theirs(here):
    """Random vectors in few dimensions, so that some analogies hold, in files that gensim wrote."""
    words = [*(f"w{index}" for index in range(12)), "W1", "żółw", "w12"]
    vectors = KeyedVectors(3)
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 3)))
    vectors.save_word2vec_format("v.txt")
    vectors.save_word2vec_format("v.bin", binary=True)
    vectors.save_word2vec_format("glove.txt", write_header=False)
    return vectors


def test_a_neural_model_has_a_vector_for_each_word(lstm, trigram, here):
    vectors = lstm.vectors
    assert np.asarray(vectors).shape == vectors.shape == (len(lstm.vocabulary), 32)
    assert (vectors["cat"] == vectors[lstm.vocabulary.index("cat")]).all()
    assert {word for word, _ in vectors.near("cat", k=2)} == {"dog", "bird"}
    foreword.mix([trigram, lstm], weights=[1, 1]).save("m.fw")
    assert (foreword.vectors.load("m.fw").matrix == vectors.matrix).all()
    assert (foreword.load("m.fw").vectors.matrix == vectors.matrix).all()
    assert not hasattr(trigram, "vectors")


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.vec.gz"])
def test_gensim_loads_an_export_exactly(cli, lstm, name):
    lstm.save("m.fw")
    cli("vectors", "export", "m.fw", "-o", name)
    loaded = KeyedVectors.load_word2vec_format(name, binary=name == "v.bin")
    assert loaded.index_to_key == lstm.vocabulary[3:]
    assert (loaded.vectors == lstm.vectors[3:]).all()
    assert (foreword.vectors.load(name)[3:] == loaded.vectors).all()


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "glove.txt"])
def test_searches_agree_with_gensim(cli, theirs, name):
    for arguments, expected in [
        (["near", name, "żółw"], theirs.most_similar("żółw", topn=4)),
        (["analogy", name, "w1", "w2", "w3"], theirs.most_similar(["w2", "w3"], ["w1"], topn=4)),
    ]:
        rows = map(json.loads, cli("vectors", *arguments, "-k", 4, "--json").out.splitlines())
        assert [(row["word"], pytest.approx(row["cosine"], abs=1e-5)) for row in rows] == expected


@pytest.mark.parametrize("most", [10, 100])
def test_evaluation_agrees_with_gensim(cli, here, theirs, most):
    here("pairs", "# a comment\n" + "".join(f"{a}\t{b}\t{score}\n" for a, b, score in PAIRS))
    questions = [
        " ".join(f"w{index}" for index in four) for four in product(range(12), range(1, 4), (4, 5), range(6, 14))
    ]
    here("analogies", "\n".join([": one", *questions[:99], ": two", *questions[99:]]))
    out = cli("vectors", "eval", "v.bin", "pairs", "analogies", "--max-vocab", most, "--json").out
    pairs, analogies = map(json.loads, out.splitlines())
    assert pairs["spearman"] == pytest.approx(theirs.evaluate_word_pairs("pairs", restrict_vocab=most)[1].statistic)
    assert (pairs["covered"], pairs["questions"]) == (5, 6)
    accuracy, (first, _, total) = theirs.evaluate_word_analogies("analogies", restrict_vocab=most)
    assert 0 < analogies["accuracy"] == pytest.approx(accuracy)
    assert analogies["covered"] == len(total["correct"] + total["incorrect"])
    assert analogies["sections"]["one"]["covered"] == len(first["correct"] + first["incorrect"])
    assert f"{accuracy:.1%}" in cli("vectors", "eval", "v.bin", "analogies", "--max-vocab", most).out


@may_warn("pairs. what stands above")
@may_warn("pairs. lines 1 to 3 were skipped")
@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Word 1,Word 2,Human (mean)\r\n", "{},{},{}\r\n"),
        ("\ufeffSimilarity in 2024;;\n;;\na;b;score\n", '"{}";"{}";{comma}\n\n'),
        ("", "{} {}  {} \n"),
        ("word1\tword2\tPOS\tSimLex999\tconc\n", "{}\t{}\tN\t{}\t0.5\n"),
        (",word1,word2,similarity\n", "7, {}, {}, {}\n"),
    ],
)
def test_pairs_as_people_save_them(here, theirs, head, row):
    def judged(text):
        return foreword.vectors.evaluate("v.txt", here("pairs", text))

    saved = head + "".join(row.format(*pair, comma=str(pair[2]).replace(".", ",")) for pair in PAIRS)
    assert judged(saved) == judged("".join(f"{a}\t{b}\t{score}\n" for a, b, score in PAIRS))


@may_warn(".* of f has no vector")
@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("near v.txt gnu", "", "'gnu' has no vector"),
        ("near v.txt W2", "", "did you mean 'w2'"),
        ("near ngram.fw cat", "", "ngram model has no word vectors"),
        ("near f a", "2 2\na 1 2\n", "promises 2"),
        ("near f a", "a 1 2\nb 1\n", "f:2: expected a word and 2 numbers"),
        ("near f a", "a 1 nan\n", "not all finite"),
        ("near f a", "a\t0\nb\t1\n", "f:1: expected a word and 2 numbers"),
        ("near f a", "", "holds no word vectors"),
        ("near cut.bin w1", "", "cut short after 14 of its 15"),
        ("export v.bin -o v.csv", "", "end it in .txt"),
        ("export v.txt -o v.txt", "", "would replace it"),
        ("eval v.txt f", "\n", "holds no questions"),
        ("eval v.txt f", "w1 w2 3\nw1 w3\nw2 w3 1\n", "f:2: cannot read"),
        ("eval v.txt f", "w1 w2 w3 w4\nw1 w2 w3\n", "f:2: cannot read"),
        ("eval v.txt f", "i\tw1\tw2\t6.7\n", "f:1: cannot read"),
        ("eval v.txt f", "w1 w2 N 7\nend\n", "f:1: cannot read"),
        ("eval v.txt f", "a,b,score\nw1,w2,n/a\nw1,w3,2\nw2,w3,1\n", "f:2: cannot read"),
        ("eval v.txt f", "w1,w2,1\nw1,w3,2\nTotal,,3\n", "f:3: cannot read"),
        ("eval v.txt f", "a b 1\n", "no row of f"),
        ("plot v.txt -o map.png --words f", "w1\nw2\ngnu", "takes 3 to 2,000 words, and got 2"),
    ],
)
def test_mistakes_are_named(cli, here, theirs, trigram, arguments, content, message):
    trigram.save("ngram.fw")
    here("f", content), here("cut.bin", Path("v.bin").read_bytes()[:-5])
    before = listing()
    assert message in cli("vectors", *arguments.split(), fails=True).err
    assert listing() == before


def test_on_a_map_no_labels_overlap_and_related_words_are_together(cli, here):
    random = np.random.default_rng(0)
    words = [f"{'$W' * (1 + index % 7)}{index}" for index in range(150)]
    matrix = np.eye(5)[np.arange(150) % 5] + random.normal(scale=0.03, size=(150, 5))
    here("v.txt", "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, matrix, strict=True)))
    figure = draw(foreword.vectors.load("v.txt"), words)
    boxes = [text.get_window_extent(FigureCanvasAgg(figure).get_renderer()) for text in figure.texts]
    assert [text.get_text() for text in figure.texts] == words
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    places = np.array([text.get_position() for text in figure.texts])
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(nearest % 5 == np.arange(150) % 5) > 0.9
    cli("vectors", "plot", "v.txt", "-o", "map.svg", "--words", here("words", "\n".join(words[:5])))
    assert "<svg" in Path("map.svg").read_text()


def test_the_transformer_averages_unit_vectors_in_a_pipeline(theirs):
    vectorizer = foreword.vectors.SentenceVectorizer("v.bin")
    rows = vectorizer.fit_transform(["w1 gnu w2", "", ["w3"]])
    assert rows == pytest.approx(
        np.array([theirs.get_mean_vector(["w1", "w2"]), [0] * 3, theirs.get_mean_vector(["w3"])])
    )
    pipeline = clone(make_pipeline(vectorizer, SoftmaxClassifier())).fit(["w1 w1", "w2"], ["a", "b"])
    assert pipeline.predict(["w2 gnu", "w1"]).tolist() == ["b", "a"]


def test_a_file_of_vectors_reads_capitals_and_punctuation(here):
    here("v.txt", "5 2\nthe 1 0\ndoor 0 1\nbill 1 1\nBill -1 1\nu.s. 1 -1\n")
    vectors = foreword.vectors.load("v.txt")
    written = ["The DOOR!", "“Bill,” the U.S. bill", ["The", "gnu"], "gnu", ""]
    known = [["the", "door"], ["Bill", "the", "u.s.", "bill"], ["the"]]
    means = [np.mean([vectors[word] / np.linalg.norm(vectors[word]) for word in words], axis=0) for words in known]
    vectorizer = pickle.loads(pickle.dumps(foreword.vectors.SentenceVectorizer("v.txt").fit([])))
    for embedded in (vectors.embed(written), vectorizer.transform(written)):
        assert embedded == pytest.approx(np.array([*means, [0, 0], [0, 0]]), abs=1e-6)


def test_a_classifier_finds_the_vector_of_a_capitalised_word(here):
    here("v.txt", "4 2\ncat 1 0\ndog 1 0.1\npear 0 1\nplum 0.1 1\n")
    foreword.classify.train([("pet", "Cat"), ("food", "Pear")], vectors="v.txt").save("c.fw")
    assert foreword.classify.load("c.fw").predict(["Dog", "PLUM"]) == ["pet", "food"]
