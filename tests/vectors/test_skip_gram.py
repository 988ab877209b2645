import random
import time
from pathlib import Path

import numpy as np
import pytest

import foreword
from foreword.vectors.skip_gram import kernels
from foreword.vectors.skip_gram.subwords import rows_with_subwords


def topics(count=4000):
    """Each sentence keeps to one of ten topics, of twenty words each."""
    draw = random.Random(0)
    return [[f"t{topic}w{draw.randrange(20)}" for _ in range(12)] for topic in draw.choices(range(10), k=count)]


def plain_pass(weights, sampling, sentence, rate, state):
    """`kernels.train_span` for one sentence in which every word is kept, with the same random numbers."""

    def drawn():
        nonlocal state
        state = kernels.next_random(state) % 2**64
        return state >> 32

    for _ in range(len(sentence)):
        drawn()
    rows = [weights.rows[weights.row_starts[word] : weights.row_starts[word + 1]] for word in sentence]
    before = np.array([weights.inputs[own].mean(axis=0) for own in rows])
    vectors = before.copy()
    negatives = [[sampling.negatives[drawn() % len(sampling.negatives)] for _ in range(5)] for _ in sentence]
    for centre, word in enumerate(sentence):
        reach = 1 + drawn() % 2**24 % sampling.window
        targets = [word, *(other for other in negatives[centre] if other != word)]
        outputs = weights.outputs[targets]
        for place in set(range(max(0, centre - reach), min(len(sentence), centre + reach + 1))) - {centre}:
            steps = rate * (np.eye(len(targets))[0] - 1 / (1 + np.exp(-outputs @ vectors[place])))
            np.add.at(weights.outputs, targets, np.outer(steps, vectors[place]))
            vectors[place] += steps @ outputs
    for own, change in zip(rows, vectors - before, strict=True):
        np.add.at(weights.inputs, own, change)


@pytest.mark.parametrize("width", [1, 7, 40])
def test_the_kernel_equals_its_twin(width):
    words = ["<unk>", "<s>", "</s>", "walk", "walks", "talk", "talks", "a"]
    starts, rows = rows_with_subwords(words)
    matrices = np.random.default_rng(0).normal(size=(2, rows.max() + 1, width)).astype(np.float32) / 3
    fast, plain = (kernels.Embeddings(*matrices.copy(), starts, rows) for _ in range(2))
    sampling = kernels.Sampling(np.full(8, 1 << 24), np.array([3, 4, 5, 6, 7, 7, 7, 3], np.uint32), 3)
    sentence = [3, 7, 4, 4, 5, 7, 6, 3, 5]
    kernels.train_span(fast, sampling, kernels.Workspace.empty(width), np.array(sentence, np.uint32), 0.1, 12345)
    plain_pass(plain, sampling, sentence, 0.1, 12345)
    assert not np.allclose(fast.inputs, matrices[0], atol=0.01)
    assert np.array(fast[:2]) == pytest.approx(np.array(plain[:2]), abs=1e-5)


@pytest.mark.parametrize("subwords", [False, True])
def test_the_words_of_a_topic_lie_together(subwords):
    vectors = foreword.vectors.train(topics(), width=16, epochs=40, subwords=subwords)
    assert all(other[:2] == word[:2] for word in vectors.vocabulary[3:] for other, _ in vectors.near(word, k=5))


def test_the_command_writes_what_python_gives(cli, here):
    here("text.txt", "".join(" ".join(words).upper() + "\n" for words in topics(300)) + "rare\n")
    cli("vectors", "train", "text.txt", "-o", "v.bin", "--lowercase", "--width", 8, "--threads", 1, "--seed", 3)
    written = foreword.vectors.load("v.bin")
    trained = foreword.vectors.train("text.txt", lowercase=True, width=8, threads=1, seed=3)
    assert (written.shape, "rare" in written, "t1w1" in written) == ((203, 8), False, True)
    assert np.array_equal(written, trained)


def test_minutes_set_the_length(steady_clock):
    began = time.monotonic()
    foreword.vectors.train(topics(300), minutes=0.01)
    assert time.monotonic() - began > 0.5


def test_mistakes_are_named_before_any_work(cli, here):
    here("text.txt", "a a a a a b\nc\n")
    assert "end it in .txt" in cli("vectors", "train", "text.txt", "-o", "v.fw", fails=True).err
    assert (
        "give one of them"
        in cli("vectors", "train", "text.txt", "-o", "v.bin", "--epochs", 1, "--minutes", 1, fails=True).err
    )
    assert "lower --min-count" in cli("vectors", "train", "text.txt", "-o", "v.bin", fails=True).err
    cli("vectors", "train", "text.txt", "-o", "text.txt", fails=True)
    assert Path("text.txt").read_text() == "a a a a a b\nc\n"


def test_vectors_that_could_not_be_learnt_get_a_warning(here):
    with pytest.warns(foreword.ForewordWarning, match="even one pass"):
        foreword.vectors.train(topics(30_000), minutes=1e-5)
    with pytest.warns(foreword.ForewordWarning, match="lacks 1 words of --vocab"):
        foreword.vectors.train(topics(100), vocab=here("words.txt", "t1w1\nt1w2\nzebra\n"))


@pytest.mark.parametrize("job", [foreword.vectors.train, foreword.word_classes, foreword.counts])
def test_no_output_replaces_the_alphabet(here, job):
    labels = here("tokens.txt", "a\nb\n|\n")
    with pytest.raises(foreword.ForewordError, match="input"):
        job(topics(10), alphabet=labels, output=labels)
