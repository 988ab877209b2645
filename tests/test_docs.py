"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from decode_twins import LETTERS, spoken_letters
from support import FALLBACK, NOT_COMPARABLE, ROOT, grammar_lines, may_warn, run_process

PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_line(cli, line):
    """In this process, and with budgets cut short, unless the line has a pipe."""
    words = shlex.split(re.sub(r"--minutes \S+", "--minutes 0.03", line), comments=True)
    if words[0] == "echo":
        assert words[2:4] == ["|", "foreword"]
        assert run_process(*words[4:], input=words[1].encode(), check=True).stdout
    else:
        assert words[0] == "foreword"
        cli(*words[1:])


@may_warn(FALLBACK, NOT_COMPARABLE)
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, cli, here, texts):
    for name, path in texts.items():
        shutil.copy(path, f"{name}.txt")
    here("other.txt", "\n".join(line.replace("cat", "gnu") for line in grammar_lines(200, seed=5)))
    here("novel.txt", "The cat sat. The dog\nran, and the cat saw it.\n")
    here("typos.tsv", "typed\tright\nteh cat sees a dog\tthe cat sees a dog\n")
    here("words.txt", "the\ncat\ndog\n")
    here("pairs.tsv", "cat\tdog\t9\ncat\tthe\t1\nsees\tlikes\t7\n")
    here("labelled.tsv", "pet\tthe cat sat\nfood\ta ripe pear\n")
    Path("languages").mkdir()
    here("languages/en.txt", "the cat sleeps\nthe dog barks\nthe bird sings\nthe sun shines\n")
    here("languages/de.txt", "die Katze schläft\nder Hund bellt\nder Vogel singt\ndie Sonne scheint\n")
    for name in ("dev.json", "test.json"):
        here(name, '[{"input": ["cat the", "the cat"], "output": "the cat"}]')
    here("crawl.jsonl", '{"url": "a", "text": "the cat sees a dog"}\n{"url": "b", "text": "dog dog"}\n')
    here("rated.jsonl", '{"label": "good", "text": "the cat sees a dog"}\n{"label": "bad", "text": "dog dog"}\n')
    here("pages.jsonl", '{"text": "Home\\nthe cat sees a dog", "article": "the cat sees a dog"}\n')
    here("stimuli.csv", "item,sentence\n1,the cat sees a dog\n")
    here("regions.tsv", "item\tword\n1\tthe cat\n1\tsees\n")
    here("minimal.tsv", "the cat sees\tthe cat see\n")
    here("labels.json", json.dumps(LETTERS))
    np.savez("calls.npz", first=spoken_letters("the cat sees a dog", "the cot sees a dug"))
    here("calls.txt", "first the cat sees a dog\n")
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run_line(cli, line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub("[,']", "", heading.lower()).replace(" ", "-") for heading in headings], path
