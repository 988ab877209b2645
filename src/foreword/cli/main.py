"""The entry point. It imports nothing until a command is named, so that `foreword --help` is instant."""

import sys
import time

from foreword import __version__

COMMANDS = {  # each is the function `run`, or the `SUBCOMMANDS`, in the module of its name
    "train": "Train a model on text.",
    "eval": "Measure models' perplexity on text.",
    "score": "Give the log10 probability of each line.",
    "predict": "List the likeliest next words.",
    "generate": "Sample sentences.",
    "rescore": "Rerank a recogniser's or a translator's n-best lists.",
    "filter": "Keep the documents that a model finds likeliest.",
    "report": "Compare models in one HTML file.",
    "serve": "Open a page and a JSON API for models.",
    "mix": "Combine models.",
    "prune": "Make an n-gram model smaller.",
    "convert": "Write a model in another format.",
    "info": "Describe a model.",
    "check": "Test a model's file and its sums.",
    "counts": "Print the n-gram counts of a text.",
    "classes": "Group words into classes.",
    "vectors": "Export, search, test or plot word vectors.",
    "classify": "Train and use a text classifier.",
    "demo": "Train and compare two models, in about a minute.",
}


def usage() -> str:
    rows = "".join(f"  {name:<10}{summary}\n" for name, summary in COMMANDS.items())
    return (
        "Usage: foreword COMMAND [ARGUMENTS]\n\n  Train a language model on your own text, and put it to work.\n\n"
        f"Commands:\n{rows}\n`foreword COMMAND --help` lists a command's options; --version prints the version."
    )


def main() -> None:
    started = time.monotonic()
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("--help", "-h", "help"):
        print(usage())
    elif name == "--version":
        print(f"foreword {__version__}")
    elif name in COMMANDS:
        from foreword.cli import process

        process.prepare()
        sys.exit(process.run(name, arguments, started))
    else:
        from difflib import get_close_matches

        guess = get_close_matches(name, COMMANDS, n=1)
        advice = f"did you mean {guess[0]!r}?" if guess else "the commands are " + ", ".join(COMMANDS)
        print(f"error: there is no command {name!r}; {advice}", file=sys.stderr)
        sys.exit(2)
