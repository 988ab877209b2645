"""What users have written and stored keeps working. These files may gain entries, and never lose or change one."""

import inspect
import io
import json
import pickle
import re
import shutil
import typing
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, may_warn

import foreword
from foreword.cli.names import COMMANDS, PROGRAMS
from foreword.compat.pyctcdecode import BeamSearchDecoderCTC
from foreword.web.app import application

STORED = sorted((ROOT / "tests/files").glob("format-*/*.fw"))
ANSWERS = json.loads((ROOT / "tests/files/pickles-2/answers.json").read_text(encoding="utf-8"))
MEMBERS = {  # those that the manual lists
    "foreword.Corpus": "from_lines",
    "foreword.Corrector": "correct correct_many tune",
    "foreword.Decoder": "decode decode_many stream tune",
    "foreword.Evaluation": "as_dict oov_rate",
    "foreword.LanguageModel": "advance distribution evaluate generate info predict save score score_many score_tokens "
    "evaluate_pairs perplexities probability "
    "complete count count_many find "
    "hidden_states start vectors vocabulary",
    "foreword.Personal": "complete forget learn load save",
    "foreword.classify.Classifier": "evaluate explain info predict predict_proba save",
    "foreword.compat.kenlm.Model": "BaseFullScore BaseScore BeginSentenceWrite NullContextWrite full_scores perplexity "
    "score",
    "foreword.vectors.WordVectors": "analogy embed near shape vocabulary",
}
NOT_CALLED = ("LanguageModel", "Classifier", "WordVectors", "LoadMethod", "ARPALoadComplain", "Config")


def recorded_scores(lm, sentences):
    """The releases that recorded them gave an unknown word all of P(<unk>)."""
    return [*lm.score_many(sentences, unk_penalty=0), lm.evaluate([sentences[0].split()] * 2).log10_prob]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_file_gives_its_scores(cli, path):
    expected = json.loads((path.parent / "scores.json").read_text(encoding="utf-8"))
    if path.stem.startswith("classifier"):
        found = foreword.classify.load(path).predict_proba(expected["sentences"])[:, 0]
    else:
        found = recorded_scores(foreword.load(path), expected["sentences"])
    assert list(found) == pytest.approx(expected[path.stem], abs=1e-4)
    cli("check", path)


def unpickled(name, release=2):
    return pickle.loads((ROOT / f"tests/files/pickles-{release}/{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", sorted(ANSWERS.keys() - {"sentences", "classifier", "classifiers", "estimators"}))
def test_a_pickled_model_gives_its_scores(name):
    found = recorded_scores(unpickled(name), ANSWERS["sentences"])
    assert found == pytest.approx(ANSWERS[name], abs=1e-4)


def test_a_pickled_model_keeps_its_number_rules():
    expected = json.loads((ROOT / "tests/files/format-3/scores.json").read_text(encoding="utf-8"))
    found = recorded_scores(unpickled("numbers", 3), expected["sentences"])
    assert found == pytest.approx(expected["numbers"], abs=1e-4)


def names_in(stored):
    """The modules and names of Foreword's that a pickle needs."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(stored)).load()
    return {name for name in names if name.startswith("foreword")}


@pytest.mark.parametrize("name", ["classifier", "classifiers"])
def test_a_pickled_classifier(name):
    old = unpickled(name) if name == "classifiers" else [unpickled(name)]
    old[0].source = "reviews"
    for classifiers in (old, pickle.loads(pickle.dumps(old))):
        found = [value for one in classifiers for value in one.predict_proba(ANSWERS["sentences"])[:, 0]]
        assert (found, classifiers[0].source) == (pytest.approx(ANSWERS[name], abs=1e-4), "reviews")
    assert names_in(pickle.dumps(old)) == {"foreword.classify.classifier.unpickle"}


def test_pickled_estimators():
    old = unpickled("estimators")
    sentences = ANSWERS["sentences"]
    for steps in (old, pickle.loads(pickle.dumps(old))):
        found = [value for vectors, last in steps for value in last.decision_function(vectors.transform(sentences))]
        assert found == pytest.approx(ANSWERS["estimators"], abs=1e-4)
    assert names_in(pickle.dumps(old)) == {
        "foreword.api.language_model.unpickle",
        "foreword.vectors.SentenceVectorizer",
        *(f"foreword.classify.{name}Classifier" for name in ("MLP", "Perceptron", "Softmax")),
    }


def test_a_pickled_corrector():
    corrector = unpickled("corrector", 3)
    assert corrector.correct("teh cat sees a dgo").text == "the cat sees a dgo"  # it was told to keep that word
    assert corrector.costs.also_weight == 0.25
    assert names_in(pickle.dumps(corrector)) == {
        "foreword.api.corrector.unpickle",
        "foreword.api.language_model.unpickle",
    }


@may_warn("the labels cannot spell")
def test_a_pickled_decoder():
    decoder = unpickled("decoder", 3)
    frames = 9 * np.eye(28)[[21, 9, 6, 1, 4, 2, 21]]
    frames[4, 12] = 8
    assert decoder.decode(frames).text == "the kat"  # its hotword
    assert (decoder.weight, list(decoder.second_weights), decoder.second_penalty) == (0.7, [0.5, 0.25], 0.125)
    assert names_in(pickle.dumps(decoder)) == {"foreword.api.decoder.unpickle", "foreword.api.language_model.unpickle"}


def test_filter_knows_a_stored_folder_as_its_own(here):
    shutil.copytree(ROOT / "tests/files/format-3/filtered", "kept")
    foreword.filter(ROOT / "tests/files/format-1/ngram.fw", here("b.txt", "a dog\n"), output="kept/", keep=1)
    assert [path.name for path in Path("kept").glob("*.txt")] == ["b.txt"]


def test_a_stored_personal_file_and_pickle():
    loaded = foreword.Personal.load(ROOT / "tests/files/format-2/personal.json", unpickled("words"))
    for personal in (loaded, unpickled("personal")):
        best = personal.complete("the cat sees mor")[0]
        assert (best.text, best.probability) == ("Moriarty", pytest.approx(0.235862, abs=1e-5))


@may_warn("the labels cannot spell")
def test_a_saved_decoder():
    decoder = BeamSearchDecoderCTC.load_from_dir(ROOT / "tests/files/format-2/decoder")
    assert decoder.decode(9 * np.eye(28)[[21, 9, 6, 1, 4, 2, 21]]) == "the cat"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_checkpoint_is_resumed(version, tmp_path, caplog):
    checkpoint = shutil.copy(ROOT / f"tests/files/format-{version}/checkpoint", tmp_path)
    options = {"model": "lstm", "width": 4, "epochs": 4, "batch": 4, "bptt": 4, "precision": "float32"}
    with caplog.at_level("INFO", "foreword"):
        lm = foreword.train([["a", "b", "c"], ["b", "a"]] * 30, checkpoint=checkpoint, resume=True, **options)
    assert "resuming at" in caplog.text
    assert lm.info()["learning_curve"][-1]["epoch"] == pytest.approx(4)


@pytest.fixture
def fine_tuned(tmp_path, monkeypatch):
    """Its files name their base, a tiny network with seeded weights, as the folder `base`."""
    pytest.importorskip("transformers")
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/files/fine-tuned", tmp_path / "copy"))
    return json.loads(Path("scores.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["adapters.fw", "all-weights.fw", "checkpoint"])
def test_a_stored_fine_tuned_model_gives_its_scores(fine_tuned, name):
    assert list(foreword.load(name).score_many(fine_tuned["sentences"])) == pytest.approx(fine_tuned[name], abs=1e-3)


def test_a_pickled_fine_tuned_model_gives_its_scores(fine_tuned):
    lm = pickle.loads(Path("adapters.pickle").read_bytes())
    assert list(lm.score_many(fine_tuned["sentences"])) == pytest.approx(fine_tuned["adapters.fw"], abs=1e-3)


def test_a_stored_checkpoint_of_fine_tuning_is_resumed(fine_tuned, caplog):
    options = {"rank": 2, "batch": 2, "learning_rate": 0.01, "precision": "float32", "device": "cpu"}
    with caplog.at_level("INFO", "foreword"):
        lm = foreword.train("text.txt", init="base", valid="text.txt", checkpoint="checkpoint", resume=True, **options)
    assert "resuming at" in caplog.text
    unbroken = fine_tuned["adapters.fw"]
    assert list(lm.score_many(fine_tuned["sentences"])) == pytest.approx(unbroken, abs=0.02)


def described(name, value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return name
    if options := typed_options(value):
        rest = inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)
        parameters = [*(parameter for parameter in parameters if parameter.name not in options), rest]
    return name + str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def typed_options(function):
    """The keys of its `**options`. They are listed as the flags of its command."""
    unpacked = typing.get_args(getattr(function, "__annotations__", {}).get("options"))
    return unpacked[0].__annotations__ if unpacked else {}


def python_names():
    for module in ("foreword", "foreword.classify", "foreword.compat", "foreword.compat.kenlm", "foreword.vectors"):
        for name in import_module(module).__all__ + ["filter"] * (module == "foreword"):
            value, full_name = getattr(import_module(module), name), f"{module}.{name}"
            yield full_name if name in NOT_CALLED else described(full_name, value)
            for member in MEMBERS.get(full_name, "").split():
                yield described(f"{full_name}.{member}", getattr(value, member))


def flags(cli):
    for name in COMMANDS | PROGRAMS:
        _, _, listed = cli(name, "--help").out.partition("\nCommands:\n")
        for words in [[name, own] for own in re.findall(r"^  (\w+)", listed, re.MULTILINE)] or [[name]]:
            rows = re.findall(r"^  (-.*?)(?:  |$)", cli(*words, "--help").out, re.MULTILINE)
            yield " ".join(["foreword", *words, *sorted(re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", " ".join(rows)))])


def test_the_public_names_flags_and_routes(cli, trigram):
    routes = application({"m": trigram}, [], ["*"]).openapi()["paths"]
    found = [*python_names(), *flags(cli), *(f"{way.upper()} {path}" for path in routes for way in routes[path])]
    assert found == (ROOT / "tests/files/public.txt").read_text(encoding="utf-8").splitlines()


def test_the_attributes_of_results(trigram):
    (row,) = trigram.score_tokens("")
    assert row._fields == ("token", "log10_prob", "oov", "ngram_length", "entropy_bits", "surprisal_bits")
    assert foreword.classify.train([("b", "x"), ("a", "y")]).labels == ["a", "b"]
