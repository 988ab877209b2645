"""`help` and an editor show each option of a public function with its type."""

import dataclasses
import inspect
import pydoc
import typing

import pytest

import foreword
from foreword.classes.settings import ClusteringSettings
from foreword.classify.settings import DataSettings, FeatureSettings, LearningSettings
from foreword.model.settings import EvalSettings, SamplingSettings
from foreword.ngram.settings import NgramSettings, PruneSettings
from foreword.registry.kinds import training_settings
from foreword.runtime.options import Settings, option, settings_class, takes_options
from foreword.text.settings import InputSettings, ReadSettings, VocabularySettings
from foreword.vectors.settings import VectorEvalSettings

TAKES = {
    foreword.train: training_settings(),
    foreword.mix: [ReadSettings],
    foreword.prune: [PruneSettings, InputSettings],
    foreword.word_classes: [ClusteringSettings, InputSettings, VocabularySettings],
    foreword.LanguageModel.evaluate: [EvalSettings],
    foreword.LanguageModel.generate: [SamplingSettings],
    foreword.classify.train: [DataSettings, FeatureSettings, LearningSettings],
    foreword.classify.Classifier.evaluate: [DataSettings],
    foreword.vectors.evaluate: [VectorEvalSettings],
}


@pytest.mark.parametrize("function", TAKES, ids=lambda function: function.__module__ + function.__name__)
def test_each_setting_is_a_typed_parameter(function):
    parameters = inspect.signature(function).parameters
    for field in (field for settings in TAKES[function] for field in dataclasses.fields(settings)):
        wanted = typing.get_args(field.type) if type(None) in typing.get_args(field.type) else [field.type]
        assert set(wanted) <= set(typing.get_args(parameters[field.name].annotation)), field.name
        assert parameters[field.name].default == field.default


def test_help_lists_the_options():
    shown = pydoc.plaintext.document(foreword.train)
    assert "order: int | None = 5" in shown
    assert "order: The longest n-gram." in shown
    assert "**options" not in shown


def test_the_first_class_keeps_the_help_of_a_shared_name():
    @settings_class
    class Later(Settings):
        order: int = option(1, "Another order.")

    class Options(typing.TypedDict):
        order: int

    @takes_options(NgramSettings, Later)
    def function(**options: typing.Unpack[Options]):
        """Takes options."""

    assert function.__doc__.endswith("order: The longest n-gram.")
    assert inspect.signature(function).parameters["order"].default == 5


def test_settings_behave_as_frozen_dataclasses():
    settings = SamplingSettings(top_k=3)
    assert settings == dataclasses.replace(SamplingSettings(), top_k=3) != SamplingSettings()
    assert len({settings, SamplingSettings(top_k=3)}) == 1
    assert repr(settings).startswith("SamplingSettings(max_tokens=100, temperature=1.0, top_k=3")
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.top_k = 4
    with pytest.raises(TypeError, match="has no field 'topk'"):
        SamplingSettings(topk=3)
