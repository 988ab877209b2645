"""scikit-learn's way from labelled text to a saved model: `sklearn_peer.py MODEL TRAIN OUTPUT [TEST]`.

It has Foreword's default features. With TEST it prints the accuracy.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

MODELS = {
    "perceptron": ("linear_model", "Perceptron", {}),
    "softmax": ("linear_model", "SGDClassifier", {"loss": "log_loss", "alpha": 1e-6}),
    "mlp": ("neural_network", "MLPClassifier", {"hidden_layer_sizes": (32,), "max_iter": 10}),
}


def read(path: str) -> tuple[list[str], list[str]]:
    rows = [line.split("\t") for line in Path(path).read_text(encoding="utf-8").splitlines()]
    return [text for _, text in rows], [label for label, _ in rows]


if __name__ == "__main__":
    model, train, output, *test = sys.argv[1:]
    module, name, settings = MODELS[model]
    features = TfidfVectorizer(
        tokenizer=str.split, token_pattern=None, lowercase=False, ngram_range=(1, 2), binary=True
    )
    estimator = getattr(import_module(f"sklearn.{module}"), name)(random_state=0, **settings)
    pipeline = make_pipeline(features, estimator).fit(*read(train))
    Path(output).write_bytes(pickle.dumps(pipeline))
    if test:
        print(pipeline.score(*read(test[0])))
