"""Fine-tuning a pretrained model, from the command to the folder that transformers loads."""

import pickle
import shutil
import textwrap
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from support import FALLBACK, NO_HOLDOUT, before_step_of, grammar_lines, may_warn
from tiny_transformers import Direct, save_model

import foreword
from foreword import store

pytestmark = may_warn(FALLBACK)

LINES = grammar_lines(60, seed=1)
TESTS = grammar_lines(3, seed=2)
QUICK = {"batch": 2, "learning_rate": 0.01, "precision": "float32"}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("fine-tuning") / "text.txt"
    path.write_text("\n".join(LINES) + "\n")
    return path


@pytest.fixture(scope="module")
def tuned(text, folder):
    return foreword.train(text, init=folder, valid=text, **QUICK)


def curve(lm):
    return [point["valid_perplexity"] for point in lm.info()["learning_curve"]]


def before_step(patch, step, action):
    from foreword.pretrained.train.trainer import FineTuner

    before_step_of(FineTuner, patch, step, action)


def interrupt(trainer):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("architecture", "rank"), [("llama", 4), ("llama", 0), ("gpt_neox", 4), ("gemma2", 4), ("bloom", 4)]
)
def test_the_model_is_the_one_that_was_validated_and_transformers_loads_it(text, here, architecture, rank):
    base = save_model("base", architecture, max_position_embeddings=64)
    lm = foreword.train(text, init=base, valid=text, rank=rank, **QUICK | {"batch": 1})
    assert lm.evaluate(text).perplexity == pytest.approx(min(curve(lm)), rel=2e-3)
    assert min(curve(lm)) < 0.9 * curve(lm)[0]
    lm.save("merged")
    assert lm.score(TESTS[0]) == pytest.approx(Direct("merged", window=64).score(TESTS[0]), abs=1e-3)


def test_the_command_writes_what_changed(cli, text, folder, gpt, here):
    assert "wrote m.fw: pretrained" in cli("train", text, "--init", folder, "--minutes", 5, "-o", "m.fw").err
    assert [path.name for path in Path().iterdir()] == ["m.fw"]
    saved = store.read("m.fw")
    assert saved.metadata["weights_xxh3"] == gpt.backend.source.weights_hash
    assert {name.rpartition("/")[2] for name in saved.part("changes").arrays} == {"left", "right"}
    assert b'"foreword":"3"' in Path("m.fw").read_bytes()[:100]  # an older release would take it for its base
    lm = foreword.load("m.fw")
    assert lm.info()["learning_curve"][-1]["epoch"] == 1  # the rest of the budget would only overfit
    assert lm.score_many(TESTS).sum() > gpt.score_many(TESTS).sum()


def test_files_pickles_and_steps_agree(tuned, here):
    tuned.save("m.fw")
    scores = tuned.score_many(TESTS).tolist()
    assert foreword.load("m.fw").score_many(TESTS).tolist() == scores
    assert pickle.loads(pickle.dumps(tuned)).score_many(TESTS).tolist() == scores
    state = tuned.start()
    total = 0
    for token in ["th", "e", "</s>"]:
        log10_prob, state = tuned.advance(state, token)
        total += log10_prob
    assert total == pytest.approx(tuned.score("the"), abs=1e-4)


def test_convert_fills_only_a_new_or_empty_folder(cli, tuned, trigram, here):
    tuned.save("m.fw")
    Path("out").mkdir()
    cli("convert", "m.fw", "out")
    assert Direct("out").score(TESTS[0]) == pytest.approx(tuned.score(TESTS[0]), abs=1e-3)
    assert len({path.stat().st_mode for path in Path("out").iterdir()}) == 1
    assert "out/ is not an empty folder" in cli("convert", "m.fw", "out/", fails=True).err
    trigram.save("n.fw")
    assert "only of a pretrained model" in cli("convert", "n.fw", "other", fails=True).err
    assert sorted(path.name for path in Path().iterdir()) == ["m.fw", "n.fw", "out"]


@pytest.mark.parametrize("rank", [0, 2])
def test_a_fine_tuned_model_is_tuned_further(tuned, text, here, rank):
    tuned.save("m.fw")
    further = foreword.train(text, init="m.fw", valid=text, rank=rank, **QUICK | {"learning_rate": 0.002})
    assert curve(further)[0] == pytest.approx(min(curve(tuned)), rel=2e-3)
    assert min(curve(further)) < curve(further)[0]
    assert further.evaluate(text).perplexity == pytest.approx(min(curve(further)), rel=0.02)


def test_ctrl_c_saves_the_best_so_far_and_the_resumed_run_equals_an_unbroken_one(
    text, folder, tuned, here, monkeypatch
):
    options = QUICK | {"valid": text, "checkpoint": "c"}
    with monkeypatch.context() as patch:
        before_step(patch, 5, interrupt)
        with pytest.raises(KeyboardInterrupt) as stopped:
            foreword.train(text, init=folder, **options)
    assert stopped.value.model.score(TESTS[0]) == foreword.load("c").score(TESTS[0]) != tuned.score(TESTS[0])
    with pytest.raises(foreword.ForewordError, match="--init changed"):
        foreword.train(text, init=save_model("other", seed=1), resume=True, **options)
    before_step(monkeypatch, 0, interrupt)
    resumed = foreword.train(text, init=folder, resume=True, **options)
    assert resumed.score_many(TESTS).tolist() == tuned.score_many(TESTS).tolist()


def test_the_best_weights_survive_a_divergence(text, folder, gpt, monkeypatch):
    before_step(monkeypatch, 9, lambda trainer: trainer.tunables.values.fill_(torch.nan))
    with pytest.raises(foreword.ForewordError, match="diverged") as stopped:
        foreword.train(text, init=folder, **QUICK)
    assert stopped.value.model.score_many(TESTS).sum() > gpt.score_many(TESTS).sum()


def test_running_text_teaches_the_newline(text, folder, tuned, direct):
    from foreword.pretrained.train.batches import cut_text

    windows = cut_text(tuned.backend.tokens, tuned.backend.lexicon.encode_lines(LINES)[0], "document", 12)
    assert [token for window in windows for token in window.targets] == direct.ids(text.read_text())[:-1]
    lm = foreword.train(text, init=folder, context="document", **QUICK)
    assert lm.info()["context"] == "document"
    assert lm.backend.reads_paragraphs  # as it does once it is saved and opened
    assert lm.evaluate(text).perplexity == lm.evaluate(text, context="document").perplexity
    assert lm.evaluate(text).perplexity < tuned.evaluate(text, context="document").perplexity


def test_auto_adds_ngrams_only_if_they_help(text, folder, tuned, monkeypatch):
    mixed = foreword.train(text, model="auto", init=folder, **QUICK)
    assert [part["kind"] for part in mixed.info()["parts"]] == ["ngram", "pretrained"]
    assert mixed.score_many(TESTS).sum() > tuned.score_many(TESTS).sum()
    monkeypatch.setattr("foreword.auto.pretrained_recipe._MIN_GAIN", 100)
    assert foreword.train(text, model="auto", init=folder, **QUICK).info()["kind"] == "pretrained"


@may_warn(NO_HOLDOUT)
def test_auto_weighs_no_ngrams_on_the_text_that_they_counted(folder):
    lm = foreword.train(foreword.Corpus.from_lines(LINES[:5]), model="auto", init=folder, **QUICK)
    assert lm.info()["kind"] == "pretrained"


def test_auto_does_not_take_one_lucky_token_for_a_gain():
    from foreword.auto.pretrained_recipe import weights_if_ngrams_help

    ngram, network = np.array([[0.5] + [0.05] * 49, [1e-4] + [0.1] * 49])
    assert weights_if_ngrams_help(ngram, network) is None
    assert 0.01 < weights_if_ngrams_help(np.tile(ngram, 40), np.tile(network, 40))[0] < 0.1


def test_wrapped_prose_is_learnt_as_sentences(folder, here):
    sentences = [f"{first.capitalize()}, and {second}." for first, second in pairwise(LINES[:40])]
    Path("wrapped.txt").write_text(textwrap.fill(" ".join(sentences), 70))
    lm = foreword.train("wrapped.txt", init=folder, output="m.fw", **QUICK)
    by_lines = foreword.train(foreword.Corpus.from_lines(sentences), init=folder, **QUICK)
    assert curve(lm) == curve(by_lines)
    assert foreword.load("m.fw").evaluate("wrapped.txt").sentences == len(sentences)
    assert "split" not in by_lines.info()
    assert "split" not in foreword.train("wrapped.txt", init=folder, split="lines", **QUICK).info()


def test_a_base_that_moved_with_its_model_is_found(text, folder, here):
    shutil.copytree(folder, "project/models/base")
    lm = foreword.train(text, init="project/models/base", output="project/m.fw", **QUICK)
    expected = lm.score(TESTS[0])
    Path("project").rename("renamed")
    assert foreword.load("renamed/m.fw").score(TESTS[0]) == expected
    Path("renamed/models/base").rename("base")
    save_model("renamed/base", seed=1)
    assert foreword.load("renamed/m.fw").score(TESTS[0]) == expected
    shutil.rmtree("base")
    with pytest.raises(foreword.ForewordError, match="base are not those with which"):
        foreword.load("renamed/m.fw")


def test_training_works_where_the_caller_has_turned_gradients_off(text, folder, tuned):
    with torch.no_grad():
        assert curve(foreword.train(text, init=folder, valid=text, **QUICK)) == curve(tuned)


def test_a_folder_may_have_a_version_in_its_name(cli, tuned, here):
    tuned.save("m.fw")
    cli("convert", "m.fw", "Qwen2.5-0.5B-calls")
    assert Path("Qwen2.5-0.5B-calls/config.json").is_file()
    assert "cannot tell a format" in cli("convert", "m.fw", "m.gguf", fails=True).err


def test_another_kind_another_base_and_damage_are_refused(text, folder, tuned, here):
    with pytest.raises(foreword.ForewordError, match=r"--model is lstm, but .* is of the kind pretrained"):
        foreword.train(text, model="lstm", init=folder)
    bundle = tuned.backend.pack()
    name = next(name for name in bundle.arrays if name.endswith("/left"))
    store.write("cut.fw", bundle | store.Bundle({}, {name: bundle.arrays[name][:1]}))
    with pytest.raises(foreword.ForewordError, match=r"cut\.fw is damaged: its change to .* has the wrong size"):
        foreword.load("cut.fw")
    store.write("moved.fw", bundle | store.Bundle({"name": save_model("base", seed=1)}))
    with pytest.raises(foreword.ForewordError, match="not those with which this model was saved"):
        foreword.load("moved.fw")


def test_all_weights_are_trained_only_with_the_text_and_the_memory_for_it(gpt):
    from foreword.pretrained.train.hyperparameters import choose_rank

    network = gpt.backend._network
    assert choose_rank(network, tokens=1e6, free_bytes=10**9) == 0
    assert choose_rank(network, tokens=1e6, free_bytes=10**4) > 0
    assert choose_rank(network, tokens=1e3, free_bytes=10**9) > 0


def test_batches_predict_each_token_once(gpt):
    from foreword.pretrained.train.batches import cut_text, shuffled_batches

    ids, _ = gpt.backend.lexicon.encode_lines([*LINES, "", "the cat " * 30])
    windows = cut_text(gpt.backend.tokens, ids, "sentence", 12)
    expected = np.delete(gpt.backend.tokens.to_hf_text(ids)[0], np.flatnonzero(ids == 1))
    assert [token for window in windows for token in window.targets] == expected.tolist()
    batches = shuffled_batches(windows, 24, np.random.default_rng(0))
    assert sorted(window for batch in batches for window in batch.windows) == sorted(windows)
    assert max(sum(len(window.context) for window in batch.windows) for batch in batches) <= 24


@pytest.mark.parametrize("softcap", [None, 2.0])
def test_the_loss_and_its_gradient_equal_pytorchs(softcap, monkeypatch):
    from types import SimpleNamespace

    from foreword.pretrained.output import LmHead
    from foreword.pretrained.train import loss

    monkeypatch.setitem(loss._TOKENS_AT_ONCE, "cpu", 16)
    torch.manual_seed(0)
    layer = torch.nn.Linear(8, 50)
    hidden_states = (3 * torch.randn(7, 8)).requires_grad_()
    targets = torch.randint(50, [7])
    logits = layer(hidden_states) * 0.5
    logits = torch.tanh(logits / softcap) * softcap if softcap else logits
    expected = torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
    head = LmHead(layer, SimpleNamespace(logit_scale=0.5, final_logit_softcapping=softcap))
    found, gradient = loss.HeadLoss(head, torch.float32)(hidden_states, targets, with_gradient=True)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected, hidden_states)[0])


def test_the_gradients_of_an_adapter_equal_finite_differences():
    pytest.importorskip("transformers")
    from foreword.pretrained.train.tunables import _AdaptedProduct

    torch.manual_seed(0)
    inputs, down, up = (torch.randn(shape).double().requires_grad_() for shape in [(3, 5), (2, 5), (2, 4)])
    assert torch.autograd.gradcheck(_AdaptedProduct.apply, (inputs, torch.randn(4, 5).double(), down, up, 0.7))


def test_muon_orthonormalizes_as_the_singular_value_decomposition_does():
    pytest.importorskip("transformers")
    from foreword.pretrained.train.optimizers import orthonormalized

    torch.manual_seed(0)
    matrices = torch.randn(3, 4, 20)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    torch.testing.assert_close(orthonormalized(matrices), left @ right, atol=1e-3, rtol=0)
    assert not orthonormalized(torch.zeros(1, 4, 20)).any()


def test_unfused_attention_equals_pytorchs():
    from foreword.pretrained.train.attention import UnfusedAttention

    torch.manual_seed(0)
    arguments = torch.randn(2, 6, 5, 8), torch.randn(2, 3, 5, 8), torch.randn(2, 3, 5, 8)
    options = {"attn_mask": torch.full([2, 1, 5, 5], -1e30).triu(1), "enable_gqa": True}
    with UnfusedAttention():
        found = torch.nn.functional.scaled_dot_product_attention(*arguments, **options)
    assert found.dtype == torch.bfloat16
    expected = torch.nn.functional.scaled_dot_product_attention(*arguments, **options)
    torch.testing.assert_close(found.float(), expected, atol=0.03, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("rank", [0, 4])
def test_a_model_that_was_tuned_on_a_gpu_runs_on_a_cpu(text, folder, here, rank):
    lm = foreword.train(text, init=folder, rank=rank, device="cuda", output="m.fw", batch=2, learning_rate=0.01)
    assert min(curve(lm)) < 0.9 * curve(lm)[0]
    assert foreword.load("m.fw", device="cpu").score_many(TESTS) == pytest.approx(lm.score_many(TESTS), abs=1e-2)
