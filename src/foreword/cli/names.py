"""The commands, and a line about each."""

INTERRUPTED = 130  # the exit status of any that is stopped: 128 + SIGINT

COMMANDS = {  # each is `run` in the module of its name in `cli/commands`
    "train": "Train a model on text.",
    "eval": "Measure models' perplexity on text.",
    "score": "Give the log10 probability of each line.",
    "predict": "List the likeliest next words.",
    "generate": "Sample sentences.",
    "correct": "Mend typos, capitals, punctuation and accents in context.",
    "decode": "Turn a speech recogniser's output, or audio, into text.",
    "rescore": "Rerank a recogniser's or a translator's n-best lists.",
    "filter": "Keep the documents that a model finds likeliest.",
    "dedup": "Drop the documents or passages that repeat earlier ones.",
    "find": "Count a phrase in an unbounded model's text, and show where it occurs.",
    "overlap": "Find the documents that share passages with a test set, or with that text.",
    "report": "Compare models in one HTML file.",
    "serve": "Open a page and a JSON API for models.",
    "mix": "Interpolate models.",
    "prune": "Make an n-gram model smaller.",
    "convert": "Write a model in another format.",
    "info": "Describe a model.",
    "check": "Validate a model's file, and that its probabilities sum to one.",
    "tokenize": "Print a text as training would see it.",
    "counts": "Print the n-gram counts of a text.",
    "classes": "Group words into classes.",
    "vectors": "Train, export, search, test or plot word vectors.",
    "classify": "Train and use a text classifier.",
    "demo": "Train and compare two models, in about a minute.",
}
PROGRAMS = {  # each is in `compat/programs`
    "lmplz": "Train a model, as KenLM's program does.",
    "build_binary": "Write a KenLM binary, as KenLM's program does.",
    "query": "Score text, as KenLM's program does.",
    "ngram-count": "Count and train, as SRILM's program does.",
    "ngram": "Evaluate, mix and prune, as SRILM's program does.",
    "compute-best-mix": "Fit mixture weights, as SRILM's script does.",
}
