"""Neural training that can be trusted: seeds, checkpoints, interruption, divergence, several processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from support import (
    FALLBACK,
    NEVER_IMPROVED,
    NO_HOLDOUT,
    ONE_SENTENCE,
    before_step_of,
    grammar_lines,
    listing,
    may_warn,
    start_stoppable,
)

import foreword
from foreword.neural import devices
from foreword.neural.softmax import FullSoftmax
from foreword.neural.train.averaging import WeightAverage
from foreword.neural.train.trainer import Trainer

SMALL = {"model": "lstm", "width": 16, "epochs": 2}
FLAGS = ["--model", "lstm", "--width", "16"]
TESTS = grammar_lines(10, seed=7)


def at_step(patch, step, action):
    before_step_of(Trainer, patch, step, action)


def stop_learning(patch, trainer):
    for method in "update", "decay_embeddings":
        patch.setattr(trainer.optimizer, method, lambda *_: None)


def fail(error):
    def action(trainer):
        raise error

    return action


def test_the_same_seed_gives_the_same_model_and_leaves_torchs_generator_alone(texts):
    before = torch.get_rng_state()
    first, again, other = (foreword.train(texts["train"], seed=seed, dropout=0.2, **SMALL) for seed in (1, 1, 2))
    assert first.score_many(TESTS).tolist() == again.score_many(TESTS).tolist() != other.score_many(TESTS).tolist()
    assert torch.equal(before, torch.get_rng_state())


def test_the_best_checkpoint_is_kept(texts, monkeypatch):
    def spoil(trainer):
        trainer.network.table.mul_(0.5)
        stop_learning(monkeypatch, trainer)

    at_step(monkeypatch, 400, spoil)
    options = SMALL | {"epochs": 4, "batch": 4, "bptt": 16, "precision": "float32"}
    lm = foreword.train(texts["train"], valid=texts["valid"], **options)
    curve = [point["valid_perplexity"] for point in lm.info()["learning_curve"]]
    assert lm.evaluate(texts["valid"]).perplexity == pytest.approx(min(curve), rel=1e-4)
    assert min(curve) < 0.9 * min(curve[0], curve[-1])


def test_the_average_follows_the_last_part_of_the_run(lstm):
    network = lstm.backend.placement.torch_network("the test")
    average = WeightAverage(network)
    for steps in range(1, 4001):
        network.bias.fill_(steps + 500 * (-1) ** (steps // 16))
        average.update(steps)
    assert average.network.bias.numpy() == pytest.approx(4000 / 1.125, rel=0.01)


def test_a_budget_that_ends_at_once_asks_for_time(texts, monkeypatch):
    clock = time.monotonic

    def waste(trainer):
        stop_learning(monkeypatch, trainer)
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 600)

    at_step(monkeypatch, 0, waste)
    with pytest.warns(foreword.ForewordWarning, match=r"time ran out at step 1, .* so raise --minutes$"):
        foreword.train(texts["train"], model="lstm", width=16, minutes=5)


@pytest.mark.parametrize(("rank", "written"), [("0", ["m.fw"]), ("1", [])])
def test_under_torchrun_only_the_first_process_writes_the_output(texts, here, monkeypatch, rank, written):
    monkeypatch.setenv("RANK", rank)
    assert foreword.train(texts["valid"], output="m.fw", **SMALL).score("the cat") < 0
    assert listing() == written


@pytest.mark.parametrize(
    ("model", "context"), [("lstm", "sentence"), ("lstm", "document"), ("transformer", "document")]
)
def test_a_resumed_run_equals_an_unbroken_one(texts, here, monkeypatch, model, context):
    options = SMALL | {"model": model, "context": context, "dropout": 0.2, "batch": 4, "bptt": 16}
    unbroken = foreword.train(texts["train"], **options)
    with monkeypatch.context() as patch:
        at_step(patch, 300, fail(SystemExit()))
        with pytest.raises(SystemExit):
            foreword.train(texts["train"], checkpoint="c", **options)
    at_step(monkeypatch, 0, fail(AssertionError("it started again")))
    resumed = foreword.train(texts["train"], checkpoint="c", resume=True, **options)
    assert resumed.score_many(TESTS).tolist() == unbroken.score_many(TESTS).tolist()


def test_training_twice_to_one_path_neither_resumes_nor_replaces_the_checkpoint(cli, texts):
    foreword.train(texts["train"], checkpoint="m.fw.checkpoint", **SMALL)
    again = "train", texts["valid"], "-o", "m.fw", *FLAGS, "--epochs", 2
    assert "the training text and --valid changed" in cli(*again, "--resume", fails=True).err
    saved = Path("m.fw.checkpoint").read_bytes()
    assert "pass --resume to continue it, or delete it" in cli(*again, fails=True).err
    with pytest.raises(foreword.ForewordError, match="checkpoint of an earlier run"):
        foreword.train(texts["train"], checkpoint="m.fw.checkpoint", **SMALL)
    assert Path("m.fw.checkpoint").read_bytes() == saved
    Path("m.fw.checkpoint").unlink()
    cli(*again)
    assert listing() == ["m.fw"]
    assert foreword.load("m.fw").score_many(TESTS) == pytest.approx(
        foreword.train(texts["valid"], **SMALL).score_many(TESTS)
    )


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_kill_is_resumed_and_ctrl_c_saves_the_best_so_far(texts, here):
    arguments = "train", texts["train"], "-o", here("m.fw", "the old model"), *FLAGS, "--epochs", 40

    def stopped_after_a_checkpoint(sent, *flags):
        written = Path("m.fw.checkpoint").stat().st_mtime_ns if flags else None
        with start_stoppable(*arguments, *flags, stderr=subprocess.PIPE, text=True) as run:
            while run.poll() is None and next(Path().glob("m.fw.checkpoint"), None) is None:
                time.sleep(0.02)
            while run.poll() is None and Path("m.fw.checkpoint").stat().st_mtime_ns == written:
                time.sleep(0.02)
            run.send_signal(sent)
            return run.stderr.read(), run.wait()

    assert stopped_after_a_checkpoint(signal.SIGKILL)[1] == -signal.SIGKILL
    first = foreword.load("m.fw.checkpoint").info()["learning_curve"]
    said, status = stopped_after_a_checkpoint(signal.SIGINT, "--resume")
    assert (status, Path("m.fw").read_text()) == (130, "the old model")
    assert "best model so far is in m.partial.fw" in said
    curve = foreword.load("m.partial.fw").info()["learning_curve"]
    assert curve[: len(first)] == first != curve


def test_a_resumed_run_has_what_is_left_of_its_minutes(texts, here, monkeypatch, steady_clock):
    options = {"model": "lstm", "width": 16, "minutes": 0.05, "checkpoint": "c"}
    with monkeypatch.context() as patch:
        at_step(patch, 25, fail(KeyboardInterrupt()))
        with pytest.raises(KeyboardInterrupt):
            foreword.train(texts["train"], **options)
    first = foreword.load("c").info()["learning_curve"]
    curve = foreword.train(texts["train"], resume=True, **options).info()["learning_curve"]
    assert curve[: len(first)] == first != curve
    assert 1 < first[-1]["seconds"] < 2 < curve[-1]["seconds"] < 3


def test_an_unfinished_model_replaces_only_an_earlier_stage_of_itself(cli, texts, here, trigram, monkeypatch):
    trigram.save("m.fw")
    trigram.save("m.partial.fw")
    here("m.partial-2.fw", "notes")
    for step, flags in [(7, []), (14, ["--resume"])]:
        with monkeypatch.context() as patch:
            at_step(patch, step, fail(KeyboardInterrupt()))
            with suppress(KeyboardInterrupt):
                cli("train", texts["train"], "-o", "m.fw", *FLAGS, "--epochs", 2, *flags, fails=True)
    assert listing() == ["m.fw", "m.fw.checkpoint", "m.partial-2.fw", "m.partial-3.fw", "m.partial.fw"]
    assert Path("m.partial.fw").read_bytes() == Path("m.fw").read_bytes()
    assert len(foreword.load("m.partial-3.fw").info()["learning_curve"]) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_the_files_beside_a_private_output_are_private(cli, texts, here, trigram, monkeypatch):
    trigram.save("m.fw")
    Path("m.fw").chmod(0o640)
    at_step(monkeypatch, 7, fail(KeyboardInterrupt()))
    with suppress(KeyboardInterrupt):
        cli("train", texts["train"], "-o", "m.fw", *FLAGS, "--epochs", 2, fails=True)
    modes = {name: Path(name).stat().st_mode & 0o777 for name in listing()}
    assert modes == {"m.fw": 0o640, "m.fw.checkpoint": 0o600, "m.partial.fw": 0o640}


def test_ctrl_c_leaves_a_checkpoint_of_that_moment(texts, here, monkeypatch):
    with monkeypatch.context() as patch:
        at_step(patch, 7, fail(KeyboardInterrupt()))
        with pytest.raises(KeyboardInterrupt):
            foreword.train(texts["train"], checkpoint="state", **SMALL)
    resumed = foreword.train(texts["train"], checkpoint="state", resume=True, **SMALL)
    assert resumed.info()["learning_curve"][1]["epoch"] < 0.2


@may_warn(FALLBACK)
def test_ctrl_c_while_auto_fits_its_weights_keeps_both_parts(texts, monkeypatch):
    monkeypatch.setattr("foreword.auto.recipe.fit_weights", fail(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt) as stopped:
        foreword.train(texts["train"], **SMALL | {"model": "auto"})
    assert stopped.value.model.info()["weights"] == [0.5, 0.5]


@may_warn(ONE_SENTENCE, NO_HOLDOUT)
@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [("./m.fw", "cannot be the output"), ("old.fw", "not a checkpoint"), ("t", "not a check")],
)
def test_a_checkpoint_never_takes_another_files_place(cli, here, lstm, checkpoint, message):
    lstm.save("old.fw")
    assert message in cli("train", here("t", "a b\n"), "-o", "m.fw", *FLAGS, "--checkpoint", checkpoint, fails=True).err
    assert listing() == ["old.fw", "t"]


def test_bfloat16_on_a_cpu_pads_the_softmax_to_few_shapes_and_learns_the_same(texts, monkeypatch):
    if devices.fastest_precision(torch.device("cpu")) != "bfloat16":
        pytest.skip("this processor has no bfloat16")
    shapes = set()
    loss = FullSoftmax.loss
    monkeypatch.setattr(FullSoftmax, "loss", lambda *given: shapes.add(given[1].shape) or loss(*given))

    def perplexity():
        return foreword.train(texts["valid"], device="cpu", **SMALL).evaluate(texts["test"]).perplexity

    padded = perplexity()
    assert {size % 32 for shape in shapes for size in shape} == {0}
    monkeypatch.setattr("foreword.neural.train.trainer._ONEDNN_PADDING", 1)
    assert padded == pytest.approx(perplexity(), rel=0.01)


def test_bfloat16_falls_back_where_the_processor_lacks_it(texts, monkeypatch):
    monkeypatch.setattr("foreword.neural.devices.fastest_precision", lambda device: "float32")
    with pytest.warns(foreword.ForewordWarning, match="no native bfloat16"):
        assert foreword.train(texts["valid"], precision="bfloat16", **SMALL).info()["precision"] == "float32"


@may_warn(NEVER_IMPROVED)
def test_init_warns_of_a_text_that_the_model_has_no_words_for(lstm, here):
    lstm.save("old.fw")
    with pytest.warns(foreword.ForewordWarning, match="40% of the text is unknown to the model of --init"):
        foreword.train([["the", "gnu", "grazes"]] * 50, init="old.fw", epochs=1)


@may_warn(NEVER_IMPROVED)
def test_a_rate_that_diverges_is_named(cli, texts):
    said = cli("train", texts["train"], "-o", "m.fw", *FLAGS, "--learning-rate", 1e4, fails=True).err
    assert "diverged" in said
    assert "lower --learning-rate" in said
    assert "the model is as it started" in said
    assert "more text" not in said
    assert foreword.load("m.fw").evaluate(texts["test"]).perplexity < 50


def test_the_best_checkpoint_survives_a_late_divergence(cli, texts, monkeypatch):
    at_step(monkeypatch, 400, lambda trainer: trainer.network.table.fill_(torch.nan))
    cli("train", texts["train"], "-o", "m.fw", *FLAGS, "--epochs", 4, "--batch", 4, "--bptt", 16, fails=True)
    lm = foreword.load("m.fw")
    assert lm.evaluate(texts["test"]).perplexity < 0.6 * lm.info()["learning_curve"][0]["valid_perplexity"]


def test_running_out_of_memory_names_the_flags(cli, texts, monkeypatch):
    at_step(monkeypatch, 0, lambda trainer: torch.empty(1 << 60, dtype=torch.uint8))
    assert "out of memory; lower --batch" in cli("train", texts["train"], "-o", "m.fw", *FLAGS, fails=True).err


def test_init_adapts_a_trained_model(lstm, here):
    lstm.save("old.fw")
    train, test = ([line.split()[::-1] for line in grammar_lines(size, size)] for size in (400, 50))
    adapted = foreword.train(train, init="old.fw", epochs=3)
    assert (adapted.vocabulary, adapted.info()["width"]) == (lstm.vocabulary, 32)
    assert adapted.info()["weight_decay"] == 0 < lstm.info()["weight_decay"]  # decay would erase unseen words
    assert adapted.evaluate(test).perplexity < lstm.evaluate(test).perplexity / 2


@may_warn(FALLBACK, NO_HOLDOUT, NEVER_IMPROVED)
@pytest.mark.parametrize("options", [{}, {"context": "document"}, {"softmax": "class"}, {"model": "auto"}])
@pytest.mark.parametrize("text", [[["a"]], [["a", "b"] * 300], [["a", "b"], ["c"]] * 6])
def test_tiny_texts_train(text, options):
    assert foreword.train(text, **SMALL | options).distribution("a").sum() == pytest.approx(1)


@pytest.mark.parametrize("context", ["sentence", "document"])
def test_two_processes_make_the_model_that_one_makes_with_twice_the_batch(texts, here, context):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"epochs": 1, "context": context, "dropout": 0, "precision": "float32", "learning_rate": 0.005, "bptt": 16}
    shared["device"] = "cpu"
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    address = ["--master-addr", "127.0.0.1", "--master-port", str(port)]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in shared.items()]
    arguments = ["-m", "foreword", "train", texts["train"], "-o", "m.fw", *FLAGS, "--batch", "8", *flags]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    done = subprocess.run([*launcher, *address, *arguments], capture_output=True, text=True, timeout=200, env=loopback)
    assert (done.returncode, done.stderr.count("wrote m.fw")) == (0, 1), done.stderr
    alone = foreword.train(texts["train"], **SMALL | shared, batch=16)
    assert foreword.load("m.fw").score_many(TESTS) == pytest.approx(alone.score_many(TESTS), rel=2e-3)
    assert json.dumps(foreword.load("m.fw").info()["learning_curve"], allow_nan=False)
