from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import AsJson, HowMany, typed_text, with_flags
from foreword.cli.printing import print_json, print_ranked, print_table
from foreword.cli.process import tell
from foreword.errors import warn
from foreword.text.settings import InputSettings
from foreword.vectors.settings import JudgingSettings

Source = Annotated[str, typer.Argument(metavar="MODEL", help="A neural model, or a word2vec or GloVe file.")]


def export(
    model: Source,
    output: Annotated[str, typer.Option("-o", "--output", metavar="FILE", help=".txt or .vec for text, or .bin.")],
) -> None:
    """Write the vectors in word2vec's format."""
    foreword.vectors.export(model, output)
    tell(f"wrote {output}")


def near(model: Source, word: Annotated[str, typer.Argument()], k: HowMany = 10, as_json: AsJson = False) -> None:
    """List the words closest to a word, with their cosines."""
    print_ranked(foreword.vectors.load(model).near(typed_text(word), k=k), "cosine", as_json)


def analogy(
    model: Source,
    words: Annotated[tuple[str, str, str], typer.Argument(metavar="A B C")],
    k: HowMany = 5,
    as_json: AsJson = False,
) -> None:
    """Answer: A is to B as C is to what?"""
    print_ranked(foreword.vectors.load(model).analogy(*map(typed_text, words), k=k), "cosine", as_json)


def _row(name: str, result: dict[str, Any]) -> list[str]:
    rho, accuracy = result.get("spearman"), result.get("accuracy")
    covered = f"{result['covered']:,} of {result['questions']:,} ({result['coverage']:.0%})"
    return [name, "" if rho is None else f"{rho:.3f}", "" if accuracy is None else f"{accuracy:.1%}", covered]


@with_flags(JudgingSettings, without=["threads"])
def evaluate(
    model: Source,
    paths: Annotated[list[str], typer.Argument(metavar="FILE...", help="Word pairs with scores, or analogies.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Test the vectors on word pairs (Spearman's rho) and on analogies (accuracy)."""
    vectors, rows = foreword.vectors.load(model), []
    for path in paths:
        result = foreword.vectors.evaluate(vectors, path, **options)
        rows += [_row(path, result), *(_row(f"  {name}", part) for name, part in result.get("sections", {}).items())]
        if as_json:
            print_json({"file": path, **result})
    if not as_json:
        print_table(["file", "rho", "accuracy", "covered"], rows)


@with_flags(InputSettings, without=["threads"])
def plot(
    model: Source,
    output: Annotated[str, typer.Option("-o", "--output", metavar="FILE", help=".png, .svg or .pdf.")],
    n: Annotated[int, typer.Option("-n", metavar="N", help="Draw this many of the commonest words.")] = 300,
    words: Annotated[str | None, typer.Option(metavar="FILE", help="Or draw these, a word a line.")] = None,
    **options: Any,
) -> None:
    """Draw a map on which related words lie together."""
    from foreword.text.wordlist import read_word_list

    vectors = foreword.vectors.load(model)
    listed = None if words is None else read_word_list(words, InputSettings.pick(options).encoding)
    if missing := [word for word in listed or () if word not in vectors]:
        warn(f"{len(missing):,} words of {words} have no vector and are left out, such as {missing[0]!r}")
    foreword.vectors.plot(vectors, output, words=listed and filter(vectors.__contains__, listed), n=n)
    tell(f"wrote {output}")


SUBCOMMANDS = {"export": export, "near": near, "analogy": analogy, "eval": evaluate, "plot": plot}
