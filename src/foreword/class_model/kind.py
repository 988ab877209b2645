"""Train a class-based model, on the user's classes or on new ones."""

import math

from foreword.class_model.backend import ClassModel
from foreword.classes.exchange import exchange, usual_number
from foreword.classes.files import read_classes
from foreword.ngram.settings import NgramSettings
from foreword.text.training_text import TrainingText


def train_class_model(
    text: TrainingText, settings: NgramSettings, path: str | None, deadline: float = math.inf
) -> ClassModel:
    """With no `path` of a class file, the exchange algorithm runs, until the `deadline` at the latest."""
    classes = exchange(text, usual_number(text), deadline) if path is None else read_classes(path, text.lexicon)
    return ClassModel.train(text, classes, settings)
