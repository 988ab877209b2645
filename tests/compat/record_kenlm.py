"""Record what KenLM answers on small made-up texts, for test_kenlm_recorded.py.

To record again, put KenLM's `lmplz` and `query` on PATH and run `make record-kenlm`. Each case keeps its input beside
the answer, so a change here or to the made-up texts has no effect until then.
"""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

from kenlm_answers import module_answers, random_text, real
from support import ROOT, grammar_lines

FILES = ROOT / "tests" / "files"
RECORDING = FILES / "recorded-kenlm.jsonl"

WORDS = "w0 w1\nw3 w5 other w8 w11\n"
LMPLZ_RUNS = [  # flags, and the seed and number of lines of the text
    ("-o 3", 11, 40),
    ("-o 3", 1, 20),  # too little text for discounts, so it fails
    ("-o 1 --discount_fallback", 0, 30),
    ("-o 5 --discount_fallback", 1, 12),
    ("-o 4 --discount_fallback 0.3 1.2 --prune 0 0 1", 1, 40),
    ("-o 3 --discount_fallback --limit_vocab_file words --prune 1 --vocab_pad 1000", 0, 60),
    ("--order=2 --discount_fallback --interpolate_unigrams 0", 0, 20),
]
ARPA_TEXT = random_text(1, 20)
ARPA_SENTENCES = [*ARPA_TEXT.splitlines()[:2], "w1 w0 zzz w2", "", "w0  w3\tżółw <unk>", "w0 </s> w1"]
LETTER_SENTENCES = ["a b c", "b a zzz a b", "", "c </s> b"]
GRAMMAR_SENTENCES = [*grammar_lines(2, seed=7), "dog zzz the old"]
SENTENCES = {
    "m.arpa": ARPA_SENTENCES,
    "kenlm.probing": LETTER_SENTENCES,
    "kenlm.trie": LETTER_SENTENCES,
    "kenlm.quantised": GRAMMAR_SENTENCES,
    "kenlm.unspelt": GRAMMAR_SENTENCES,
}
QUERY_RUNS = [("", "m.arpa"), ("-n", "m.arpa"), ("-v summary", "m.arpa"), ("", "kenlm.quantised")]


def model_path(name):
    """A binary is in tests/files, and the ARPA in the working folder."""
    return name if name == "m.arpa" else FILES / name


def cases():
    import kenlm

    files = {"words": WORDS, "m.arpa": real("lmplz", "-o", 4, "--discount_fallback", text=ARPA_TEXT)}
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")
        yield {"kind": "file", "name": name, "content": content}
    for flags, seed, count in LMPLZ_RUNS:
        text = random_text(seed, count)
        yield {"kind": "lmplz", "flags": flags, "text": text, "answer": real("lmplz", *flags.split(), text=text)}
    for flags, model in QUERY_RUNS:
        text = "".join(f"{sentence}\n" for sentence in SENTENCES[model])
        answer = real("query", *flags.split(), model_path(model), text=text)
        assert answer, f"query refused {model}"
        yield {"kind": "query", "flags": flags, "model": model, "text": text, "answer": answer}
    for model, sentences in SENTENCES.items():
        exact = json.dumps(module_answers(kenlm, model_path(model), sentences))
        answer = json.loads(exact, parse_float=lambda number: round(float(number), 6))
        yield {"kind": "module", "model": model, "sentences": sentences, "answer": answer}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in cases()]
    RECORDING.write_text("".join(lines), encoding="utf-8")
