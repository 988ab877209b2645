import json
import subprocess
import sys

from support import ROOT


def test_with_vectors_and_classes_the_chunker_knows_words_that_it_never_saw(here):
    here("train", "cat X B-NP\n\nran X B-VP\n\n" * 20)
    here("test", "dog X B-NP\n\nsat X B-VP\n")
    here("v.txt", "cat 1 0\ndog 1 0.1\nran 0 1\nsat 0.1 1\n")
    here("c.tsv", "cat\t0\ndog\t0\nran\t1\nsat\t1\n")

    def f1(*flags):
        command = [sys.executable, ROOT / "examples/chunker.py", "train", "test", *flags]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["f1"]

    assert (f1(), f1("--vectors", "v.txt"), f1("--classes", "c.tsv")) == (0.5, 1, 1)
