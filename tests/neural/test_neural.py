import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from support import FALLBACK, NEVER_IMPROVED, grammar_lines, listing, may_warn

import foreword
from foreword.classes.files import read_classes
from foreword.neural.inference import engine, scorers
from foreword.neural.proposal import Proposal
from foreword.neural.softmax import ClassSoftmax, FullSoftmax
from foreword.neural.train import batches
from foreword.neural.train.batches import Epoch, TokenStream
from foreword.runtime import disk
from foreword.text.training.training_text import TrainingText
from foreword.text.wordtable import BOS


def lstm_by_loops(lm, sentences, carry):
    """Each sentence's log10 probability, from the equations."""
    weights = {name: value.astype(float) for name, value in lm.backend.weights.arrays.items()}
    table, own = weights["table"], {name.split(".")[-1]: value for name, value in weights.items()}
    h = c = zeros = np.zeros(table.shape[1])
    for sentence in sentences:
        ids, score = lm.vocabulary.ids_of(["</s>", *sentence.split(), "</s>"]), 0
        h, c = (h, c) if carry else (zeros, zeros)
        for word, following in zip(ids, ids[1:], strict=False):  # noqa: RUF007
            gates = own["weight_ih_l0"] @ table[word] + own["weight_hh_l0"] @ h + own["bias_ih_l0"] + own["bias_hh_l0"]
            i, f, _, o = np.split(1 / (1 + np.exp(-gates)), 4)
            c = f * c + i * np.tanh(np.split(gates, 4)[2])
            h = o * np.tanh(c)
            odds = np.exp(table @ h + weights["bias"])
            score += np.log10(odds[following] / odds.sum())
        yield score


@pytest.mark.parametrize("at_once", [7, 1 << 15])
def test_the_lstm_agrees_with_its_equations_in_both_contexts(lstm, at_once, monkeypatch):
    monkeypatch.setattr(scorers, "_BLOCK_TOKENS", at_once)
    monkeypatch.setattr(scorers, "CHUNK_TOKENS", at_once)
    monkeypatch.setattr(engine, "CHUNK_TOKENS", at_once)
    sentences = [*grammar_lines(20, 5), "a", "a", "a cat"]
    assert lstm.score_many(sentences) == pytest.approx(list(lstm_by_loops(lstm, sentences, carry=False)), rel=1e-5)
    result = lstm.evaluate(foreword.Corpus.from_lines(sentences), context="document")
    assert result.log10_prob == pytest.approx(sum(lstm_by_loops(lstm, sentences, carry=True)), rel=1e-5)


def test_a_model_remembers_its_context(texts, here):
    foreword.train(texts["train"], model="lstm", context="document", epochs=1, width=16).save("m.fw")
    lm = foreword.load("m.fw")
    assert "context:document" in lm.evaluate(texts["test"]).signature
    assert lm.evaluate(texts["test"]) == lm.evaluate(texts["test"], context="document")
    assert lm.evaluate(texts["test"]).log10_prob != lm.evaluate(texts["test"], context="sentence").log10_prob


@may_warn(FALLBACK)
@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn", "transformer"])
def test_networks_learn_a_dependency_ten_words_apart(cell):
    # A Transformer needs two heads: one to count the words, and one to look back. At its default rate,
    # which is set for real text, some runs never find the far word, and rounding decides which.
    options = (
        {"width": 96, "learning_rate": 0.001, "epochs": 8} if cell == "transformer" else {"width": 48, "epochs": 4}
    )
    draw = random.Random(0)
    text = [[f"open{key}", *draw.choices("xy", k=9), f"close{key}"] for key in draw.choices(range(4), k=4100)]

    def accuracy(lm):
        return np.mean([lm.predict(words[:-1], k=1, prefix="close")[0][0] == words[-1] for words in text[4000:]])

    assert accuracy(foreword.train(text[:4000], order=5)) < 0.45
    assert accuracy(foreword.train(text[:4000], model=cell, dropout=0, **options)) > 0.95


@pytest.mark.parametrize("options", [{"optimizer": "sgd"}, {"precision": "float32"}, {"bptt": 3, "batch": 50}])
def test_other_settings_learn_too(texts, options):
    lm = foreword.train(texts["train"], model="lstm", epochs=3, width=32, **options)
    assert options.items() <= lm.info().items()
    assert (
        lm.evaluate(texts["test"]).perplexity
        < 0.6 * foreword.train(texts["train"], order=1).evaluate(texts["test"]).perplexity
    )


def test_the_feedforward_model_sees_its_window_and_no_more(texts):
    lm = foreword.train(texts["train"], model="feedforward", window=2, layers=2, epochs=1, width=16)
    assert lm.distribution("a the cat") == pytest.approx(lm.distribution("two dog the cat"))
    assert lm.distribution("a the cat") != pytest.approx(lm.distribution("the a cat"))


def test_each_layer_of_a_transformer_sees_its_window_and_no_more(texts):
    lm = foreword.train(texts["train"], model="transformer", window=2, layers=2, epochs=1, width=16)
    assert lm.distribution("two dog sees the cat") == pytest.approx(lm.distribution("a " * 300 + "sees the cat"), 1e-4)
    assert lm.distribution("a the cat") != pytest.approx(lm.distribution("sees the cat"), 1e-4)


def test_a_transformer_needs_an_even_width(cli, texts):
    said = cli("train", texts["train"], "-o", "m.fw", "--model", "transformer", "--width", 15, fails=True).err
    assert "give an even number" in said


def test_an_epoch_of_sentences_holds_each_token_once(trigram):
    ids, _ = trigram.backend.lexicon.encode_lines([*grammar_lines(200, 0), "the cat " * 90])
    epoch = Epoch(TokenStream.of(ids), "sentence", 4, 8, np.random.default_rng(0))
    targets = np.concatenate([batch.targets.ravel() for batch in epoch])
    assert sorted(targets[targets != BOS]) == sorted(ids[ids != BOS])
    assert len(epoch) == len(list(epoch))


def test_words_are_drawn_as_often_as_their_correction_says():
    counts = np.append([0, 0], 10_000 // np.arange(1, 42) ** 2)
    proposal = Proposal([np.arange(2, 40), np.arange(40, 43)], counts, size=8)
    times = np.zeros(43)
    chances = np.zeros(43)
    for seed in range(3000):
        draw = np.random.default_rng(seed)
        targets = np.append(draw.choice(43, 60, p=counts / counts.sum()), BOS)
        words, log_q = proposal.draw(targets, draw, multiple=16)
        assert len(words) % 16 == 0
        assert {*targets, 40, 41, 42} <= {*words, BOS}
        np.add.at(times, words, 1)
        chances[words] = np.exp(log_q)
    assert times[2:] / 3000 == pytest.approx(chances[2:], abs=0.03)


@pytest.mark.parametrize("softmax", [FullSoftmax(9), ClassSoftmax(np.array([0, 1, 2, 3, 3, 3, 4, 4, 0]))])
def test_with_every_word_drawn_the_sampled_loss_and_its_gradient_are_exact(softmax):
    torch.manual_seed(0)
    table, bias, hidden = torch.randn(softmax.rows, 4), torch.randn(softmax.rows), torch.randn(7, 4, requires_grad=True)
    bias[BOS], targets = -30_000, np.array([0, 2, 3, 5, 7, 8, BOS])
    proposal = softmax.proposal(np.ones(9, int), samples=9)
    draw = softmax.candidates(*proposal.draw(targets, np.random.default_rng(0), multiple=5))
    logits = hidden @ table[draw.rows].T + bias[draw.rows] - torch.from_numpy(draw.log_q)
    labels = [torch.from_numpy(labels) for labels in softmax.labels(draw, targets)]
    sampled, _ = softmax.loss(logits, labels, torch.from_numpy(draw.log_q))
    exact = -softmax.log_probs(hidden[:-1], table, bias, targets[:-1]).sum()
    assert sampled.item() == pytest.approx(exact.item(), rel=1e-5)
    assert torch.allclose(*(torch.autograd.grad(loss, hidden)[0] for loss in (sampled, exact)), atol=1e-5)


@may_warn(NEVER_IMPROVED)
def test_a_large_vocabulary_gets_the_class_softmax():
    text = np.random.default_rng(0).permutation(200_000).astype(str).reshape(-1, 20).tolist()
    lm = foreword.train(text, model="lstm", epochs=1, width=8, batch=32)
    assert (lm.info()["softmax"], len(lm.vocabulary)) == ("class", 200_003)
    probs = lm.distribution(text[0][:1])
    assert probs.sum() == pytest.approx(1)
    assert 10 ** lm.score_tokens(text[0])[1].log10_prob == pytest.approx(
        probs[lm.vocabulary.index(text[0][1])], rel=1e-4
    )


@pytest.mark.parametrize(
    "content",
    [
        "cat\tN\ndog\tN\nsees\tV\n",
        "\ufeffWord\tClass\r\n\r\ncat\tN\r\ndog  N\r\nsees\tV",
        'word,class\n"cat","N"\ndog,N\nsees,V\n,\n',
        "cat;N\ndog;N\nsees;V\ncat;N\n",
    ],
)
def test_class_files_as_people_save_them(here, trigram, content):
    with pytest.warns(foreword.ForewordWarning, match="share one more class"):
        classes = dict(zip(trigram.vocabulary, read_classes(here("c", content), trigram.backend.lexicon), strict=True))
    assert classes["cat"] == classes["dog"] != classes["sees"] != classes["the"] == classes["a"] != classes["cat"]


@may_warn("c leaves out")
def test_a_class_file_feeds_the_softmax(here, texts):
    lm = foreword.train(texts["train"], model="gru", classes=here("c", "cat\t1\ndog\t1\n"), epochs=1, width=16)
    assert (lm.info()["softmax"], lm.distribution("the").sum()) == ("class", pytest.approx(1))
    with pytest.raises(foreword.ForewordError, match="c:2: 'cat' is already in class 1"):
        foreword.train(texts["train"], model="gru", classes=here("c", "cat\t1\ncat\t2\n"), epochs=1)


def test_sections_hold_each_sentence_once(trigram, texts, monkeypatch):
    monkeypatch.setattr(batches, "SHARD_TOKENS", 4000)
    ids = trigram.backend.lexicon.encode_all(foreword.Corpus(texts["train"]))

    def sentences(ids):
        stream = batches.TokenStream.of(ids)
        return [tuple(sentence) for sentence in np.split(stream.tokens[1:], stream.starts[1:])]

    with tempfile.TemporaryDirectory() as folder:
        sections = batches.Shards(TrainingText(trigram.backend.lexicon, disk.DiskArray.of(Path(folder), ids)))
        found = [sentence for index in range(sections.count) for sentence in sentences(sections.ids(index))]
    assert sections.count > 2
    assert sorted(found) == sorted(sentences(ids))


def test_a_network_learns_from_a_text_on_disk(here, texts, lstm, monkeypatch):
    monkeypatch.setattr(batches, "SHARD_TOKENS", 6000)
    lm = foreword.train(texts["train"], model="lstm", epochs=2, width=32, temp=".")
    assert lm.evaluate(texts["test"]).perplexity < 1.3 * lstm.evaluate(texts["test"]).perplexity
    assert lm.info()["learning_curve"][-1]["tokens"] == pytest.approx(
        lstm.info()["learning_curve"][-1]["tokens"], rel=0.1
    )
    assert listing() == []


def test_threads_that_score_together_leave_pytorch_s_setting_as_it_was():
    code = """if True:
        import threading, torch
        from foreword.neural.devices import running
        from foreword.runtime import threads
        def scoring(entered, leave):
            with threads.limit(1), running(""):
                entered.set(), leave.wait()
        events, workers = [(threading.Event(), threading.Event()) for _ in range(2)], []
        torch.set_num_threads(3)
        for pair in events:
            workers.append(threading.Thread(target=scoring, args=pair))
            workers[-1].start(), pair[0].wait()
        for worker, (_, leave) in zip(workers, events):
            leave.set(), worker.join()
        threading.Thread(target=lambda: print(torch.get_num_threads())).start()
    """
    assert subprocess.check_output([sys.executable, "-c", code]) == b"3\n"
