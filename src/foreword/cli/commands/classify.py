import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

import foreword
from foreword.classify.settings import DataSettings, FeatureSettings, LearningSettings
from foreword.cli.flags import AsJson, LinesPath, with_flags
from foreword.cli.printing import print_json, print_table
from foreword.cli.process import tell
from foreword.text.settings import InputSettings

if TYPE_CHECKING:
    from foreword.classify.classifier import Classifier

ClassifierPath = Annotated[str, typer.Argument(metavar="MODEL", help="A classifier's .fw file.")]
DataPath = Annotated[
    str, typer.Argument(metavar="DATA", help="label<TAB>text, fastText's __label__ lines, or a CSV with a header.")
]
_WIDEST_CONFUSION = 20


@with_flags(LearningSettings, FeatureSettings, DataSettings, without=["threads"])
def train(
    data: DataPath,
    output: Annotated[str, typer.Option("-o", "--output", metavar="FILE", help="A .fw file.")],
    **options: Any,
) -> None:
    """Train a classifier on labelled text."""
    from foreword.classify.classifier import check_output
    from foreword.runtime import files

    check_output(output)
    files.check_spares(output, [data, options["vectors"]], writes_model=True)
    classifier = foreword.classify.train(data, **options)
    classifier.save(output)
    about = classifier.info()
    features = sum(about["features"].values())
    tell(f"wrote {output}: {about['model']}, {len(classifier.labels):,} labels, {features:,} features")


@with_flags(DataSettings, without=["threads"])
def evaluate(model: ClassifierPath, data: DataPath, as_json: AsJson = False, **options: Any) -> None:
    """Measure accuracy, each label's precision and recall, and which labels are confused."""
    result = foreword.classify.load(model).evaluate(data, **options)
    if as_json:
        print_json(result)
        return
    print(f"accuracy {result['accuracy']:.2%} on {result['examples']:,} examples; macro F1 {result['macro_f1']:.3f}\n")
    rows = [
        [label, *(f"{of[name]:.3f}" for name in ("precision", "recall", "f1")), f"{of['support']:,}"]
        for label, of in result["per_class"].items()
    ]
    print_table(["label", "precision", "recall", "F1", "examples"], rows)
    print()
    if len(labels := result["labels"]) > _WIDEST_CONFUSION:
        print(f"--json gives the confusion table of these {len(labels):,} labels")
    else:
        counts = [
            [label, *(f"{count:,}" for count in row)] for label, row in zip(labels, result["confusion"], strict=True)
        ]
        print_table(["right \\ predicted", *labels], counts)


def _answers(classifier: "Classifier", lines: list[str], explain: bool) -> Iterator[dict[str, Any]]:
    for line, (label, probability) in zip(lines, classifier.best_labels(lines), strict=True):
        answer: dict[str, Any] = {"label": label, "probability": probability}
        answer = answer if line.strip() else dict.fromkeys(answer)
        yield answer | {"because": dict(classifier.explain(line))} if explain else answer


@with_flags(InputSettings, without=["threads"])
def predict(
    model: ClassifierPath,
    text: LinesPath = "-",
    explain: Annotated[bool, typer.Option("--explain", help="Add the words that decided.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print a label for each line."""
    from foreword.runtime import files
    from foreword.text.lines import read_blocks

    files.check_readable(text, advice="; to classify a sentence, send it to standard input")
    classifier = foreword.classify.load(model)
    for block in read_blocks(text, InputSettings.pick(options).encoding, eager=text == files.STANDARD_STREAM):
        for answer in _answers(classifier, block[:-1].split("\n"), explain):
            if as_json:
                print_json(answer)
            else:
                reasons = (f"({lead:.2f}) {name}" for name, lead in answer.get("because", {}).items())
                print(answer["label"] or "", *reasons, sep="\t")
        sys.stdout.flush()


SUBCOMMANDS = {"train": train, "eval": evaluate, "predict": predict}
