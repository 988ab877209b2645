"""With no --tokenizer, the text or a given model decides how it is read."""

import gzip
import json
import logging
import os
import random
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest
from support import FALLBACK, MIXED_VOCABULARIES, grammar_lines, may_warn, public_data

import foreword
from foreword.text.corpus import Corpus
from foreword.text.settings import SourceSettings, TokenizerSettings
from foreword.text.training.choice import choose_rules

pytestmark = may_warn(FALLBACK)

AS_IT_STANDS = ("whitespace", "lines")
BY_LINES = ("words", "lines")
WRAPPED = ("words", "sentences")
NOTE = "the text is raw prose, so it is read with --tokenizer words --split sentences"


def as_file(lines):
    return "".join(f"{line}\n" for line in lines)


def wrapped(sentences, width=70, between="\n\n", **options):
    paragraphs = (" ".join(sentences[at : at + 6]) for at in range(0, len(sentences), 6))
    return between.join(textwrap.fill(paragraph, width, **options) for paragraph in paragraphs) + "\n"


def chinese(length, seed):
    return "".join(random.Random(seed).choices("我们今天去看了一个很好的电影你说他在家里吃饭", k=length))


BARE = grammar_lines(300, 0)
SENTENCES = [line.capitalize().replace(" and", ", and") + "." for line in BARE]
TOKENIZED = as_file(line.replace(",", " ,").replace(".", " .") for line in SENTENCES)
NOVEL = wrapped(SENTENCES)
CHAT = as_file(line + ["", "?", ", ok", "!", ""][at % 5] for at, line in enumerate(BARE))
CHINESE = [f"{chinese(9, seed)}，{chinese(5 + seed % 20, -seed)}。" for seed in range(100)]

TEXTS = {
    "a novel": (NOVEL, WRAPPED),
    "with CRLF": (NOVEL.replace("\n", "\r\n"), WRAPPED),
    "narrow": (wrapped(SENTENCES, 40), WRAPPED),
    "wide": (wrapped(SENTENCES, 120), WRAPPED),
    "indented paragraphs": (wrapped(SENTENCES, between="\n", initial_indent="    "), WRAPPED),
    "one wrapped paragraph": (wrapped(SENTENCES[:6]), WRAPPED),
    "a novel on one line": (" ".join(SENTENCES), WRAPPED),
    "wrapped Chinese": (textwrap.fill("".join(CHINESE), 38), WRAPPED),
    "a sentence a line": (as_file(SENTENCES), BY_LINES),
    "a paragraph a line": (wrapped(SENTENCES, 10_000), BY_LINES),
    "chat": (CHAT, BY_LINES),
    "chat in lines of one length": (as_file(f"ann: yes. well, {line:.30}" for line in BARE), BY_LINES),
    "verse": (as_file(f"{line.capitalize():.36}{',,,.'[at % 4]}" for at, line in enumerate(BARE)), BY_LINES),
    "French": ("Il pleut, dit-elle.\nTu viens ?\nNon ! Je reste ici.\n", BY_LINES),
    "Hindi": ("मैं घर जा रहा हूँ।\nतुम कहाँ हो?\n", BY_LINES),
    "one sentence": ("Hello, world!", BY_LINES),
    "Chinese": (as_file(CHINESE), BY_LINES),
    "Chinese with no marks": (as_file(chinese(35, seed) for seed in range(50)), BY_LINES),
    "Thai": ("วันนี้อากาศดีมากเราจะไปทะเล\nแมวของฉันชอบนอนบนเก้าอี้\n", BY_LINES),
    "tokenized": (TOKENIZED, AS_IT_STANDS),
    "tokenized and wrapped": (wrapped(TOKENIZED.splitlines()), AS_IT_STANDS),
    "tokenized, with abbreviations": ("Mr. Lee left Calif. in Jan. , etc. .\nHe did n't stay .\n", AS_IT_STANDS),
    "no marks but abbreviations": ("mr. lee of acme inc. left the u.s.\nacme corp. rose N\n", AS_IT_STANDS),
    "cut by subword-nmt": ("The cat, how@@ ever, sat down.\nIt was ti@@ red.\n", AS_IT_STANDS),
    "cut by SentencePiece": ("▁The ▁cat, ▁how ever, ▁sat ▁down.\n▁It ▁was ▁tired.\n", AS_IT_STANDS),
    "a transcript": (as_file(BARE), AS_IT_STANDS),
    "segmented Chinese": ("我们 今天 去 看 电影 。\n你 说 ， 他 在 家里 吃饭 。\n", AS_IT_STANDS),
    "phones": ("DH AH0 K AE1 T\nb a: n @ . ? aI n\nt_h i: tʃ ə\n", AS_IT_STANDS),
    "tagged words": ("the/DT cat/NN ,/, too/RB ./.\n", AS_IT_STANDS),
    "names": ("Ann O'Neil\nJ. R. Smith Jr.\nSt. John\nMary-Jane Lee\nAcme Ltd.\n", AS_IT_STANDS),
    "numbers": ("1, 2, 3.\n4.5, 6\n", AS_IT_STANDS),
    "code": (
        'def area(width, height):\n    """The area."""\n    size = max(width, 0)\n    return f(size)\n',
        AS_IT_STANDS,
    ),
}


def named(rules):
    return rules.tokenizer.name, rules.split


def chosen(text, **options):
    corpus = Corpus.of(text, SourceSettings.pick(options))
    return named(choose_rules(TokenizerSettings.pick(options), corpus)[0])


def rules_of(model):
    return (foreword.load(model) if isinstance(model, str) else model).backend.lexicon.rules


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_gets_the_rules_that_it_needs(name, here):
    text, expected = TEXTS[name]
    assert chosen(here("text.txt", text)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"{folder}/train.txt", AS_IT_STANDS) for folder in ("ptb", "brown", "gutenberg")),
        ("speech/earnings.train.txt", AS_IT_STANDS),
        ("raw/pride-and-prejudice.txt", WRAPPED),
        ("raw/sherlock-holmes.txt", WRAPPED),
        ("languages/de.txt", BY_LINES),
        ("languages/zh.txt", BY_LINES),
    ],
)
def test_public_texts(name, expected):
    assert chosen(public_data(name)) == expected


def test_a_novel_trains_as_with_the_flag_and_one_line_says_so(cli, here):
    here("novel.txt", NOVEL)
    assert cli("train", "novel.txt", "-o", "plain.fw").err.splitlines().count(NOTE) == 1
    assert "prose" not in cli("train", "novel.txt", "-o", "flag.fw", "--tokenizer", "words").err
    assert Path("plain.fw").read_bytes() == Path("flag.fw").read_bytes()
    assert "prose" not in cli("train", here("tokens.txt", TOKENIZED), "-o", "tokens.fw").err


@pytest.mark.parametrize("options", [{"model": "unbounded"}, {"model": "class"}, {"model": "lstm", "epochs": 1}])
def test_every_kind_reads_prose(options, here):
    assert named(rules_of(foreword.train(here("novel.txt", NOVEL), **options))) == WRAPPED


def test_the_other_jobs_that_learn_from_text_read_prose(cli, here):
    here("novel.txt", NOVEL)
    assert cli("tokenize", "novel.txt").out == TOKENIZED
    assert foreword.counts("novel.txt", order=1)[".",] == len(SENTENCES)
    assert "," in foreword.word_classes("novel.txt")
    assert "," in foreword.vectors.train("novel.txt", epochs=1, width=4).vocabulary
    classifier = foreword.classify.train([("yes", "Oh, good!"), ("no", "Oh, awful!")] * 3)
    assert classifier.predict(["good", "awful"]) == ["yes", "no"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (NOVEL, {"tokenizer": "whitespace"}, AS_IT_STANDS),
        (NOVEL, {"tokenizer": "chars"}, ("chars", "lines")),
        (NOVEL, {"split": "lines"}, BY_LINES),
        (CHAT, {"split": "sentences"}, WRAPPED),
        (CHAT, {"tokenizer": "words"}, WRAPPED),
        (TOKENIZED, {"split": "sentences"}, ("whitespace", "sentences")),
        (NOVEL, {"lowercase": True}, WRAPPED),
        (NOVEL, {"normalize": ["punctuation"]}, ("whitespace", "sentences")),
        (CHAT, {"normalize": ["punctuation"]}, AS_IT_STANDS),
    ],
    ids=range(9),
)
def test_options_win(text, options, expected, here):
    assert chosen(here("text.txt", text), **options) == expected


def test_the_greater_part_decides_for_all_sources_in_any_order(here):
    here("novel.txt", NOVEL)
    here("novels.txt", NOVEL * 20)
    here("tokens.txt", TOKENIZED * 4)
    here("empty.txt", "")
    for paths, expected in [(["novel.txt", "tokens.txt"], AS_IT_STANDS), (["novels.txt", "tokens.txt"], WRAPPED)]:
        assert chosen(["empty.txt", *paths]) == chosen(paths[::-1]) == expected
    assert chosen([here(f"{at}.txt", line) for at, line in enumerate(SENTENCES)]) == BY_LINES


def test_a_raw_preface_does_not_decide(here):
    assert chosen(here("text.txt", NOVEL + TOKENIZED * 30)) == AS_IT_STANDS


def test_records_and_compressed_files_are_judged_by_their_text(here):
    here("novel.txt.gz", gzip.compress(NOVEL.encode()))
    here("novel.jsonl", as_file(json.dumps({"text": paragraph}) for paragraph in NOVEL.split("\n\n")))
    here("tokens.jsonl", as_file(json.dumps({"title": "Oh, yes!", "text": line}) for line in TOKENIZED.splitlines()))
    assert [chosen(name) for name in ("novel.txt.gz", "novel.jsonl", "tokens.jsonl")] == [
        WRAPPED,
        WRAPPED,
        AS_IT_STANDS,
    ]


def test_an_iterator_loses_no_text():
    records = [{"text": sentence} for sentence in SENTENCES * 40]  # more than is looked at
    expected = foreword.counts(records, field="text", order=1, tokenizer="words", split="lines")
    assert foreword.counts(iter(records), field="text", order=1) == expected


def test_standard_input_loses_no_text(here):
    command = [sys.executable, "-m", "foreword", "tokenize", here("first.txt", NOVEL), "-"]
    done = subprocess.run(command, input=(NOVEL + "\n") * 150, capture_output=True, text=True, check=True)
    assert done.stdout == TOKENIZED * 151
    assert NOTE in done.stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_that_are_written_in_turn_are_read_in_turn(here):
    names = ["first", "second"]
    for name in names:
        os.mkfifo(name)
    writer = threading.Thread(target=lambda: [here(name, (NOVEL + "\n") * 150) for name in names], daemon=True)
    writer.start()
    assert foreword.counts(names, order=1)[".",] == 300 * len(SENTENCES)


def test_token_lists_are_never_split_again():
    model = foreword.train([sentence.split() for sentence in SENTENCES])
    assert named(rules_of(model)) == AS_IT_STANDS
    assert "cat." in model.vocabulary


@pytest.mark.parametrize("suffix", ["arpa", "bin"])
def test_a_file_that_records_no_rules_stays_on_white_space(suffix, here, caplog):
    here("novel.txt", NOVEL)
    with caplog.at_level(logging.INFO, "foreword"):
        foreword.train("novel.txt", output=f"plain.{suffix}")
    foreword.train("novel.txt", output=f"flag.{suffix}", tokenizer="whitespace")
    assert Path(f"plain.{suffix}").read_bytes() == Path(f"flag.{suffix}").read_bytes()
    assert caplog.text.count("prose") == caplog.text.count("the punctuation stays attached") == 1


@may_warn("ARPA cannot record", "a KenLM binary cannot record")
@pytest.mark.parametrize("suffix", ["arpa", "bin"])
@pytest.mark.parametrize("options", [{"normalize": ["punctuation"]}, {"alphabet": "labels.json"}])
def test_wrapped_lines_without_their_punctuation_are_joined_for_any_output(suffix, options, here):
    here("labels.json", json.dumps(["", " ", "'", *"abcdefghijklmnopqrstuvwxyz"]))
    stored = foreword.train(here("novel.txt", NOVEL), **options)
    assert named(rules_of(stored)) == ("whitespace", "sentences")
    stored.save(f"converted.{suffix}")
    foreword.train("novel.txt", output=f"direct.{suffix}", **options)
    assert Path(f"direct.{suffix}").read_bytes() == Path(f"converted.{suffix}").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        ["lmplz", "-o", "2", "--discount_fallback", "--text", "novel.txt", "--arpa", "m.arpa"],
        ["ngram-count", "-order", "2", "-wbdiscount", "-unk", "-text", "novel.txt", "-lm", "m.arpa"],
    ],
)
def test_the_old_tools_stay_on_white_space(arguments, cli, here):
    here("novel.txt", NOVEL)
    cli(*arguments)
    assert set(foreword.load("m.arpa").vocabulary) == {"<unk>", "<s>", "</s>", *NOVEL.split()}


def test_the_model_of_vocab_gives_its_rules(cli, here):
    here("novel.txt", NOVEL)
    here("lines.txt", as_file(SENTENCES))
    words = foreword.train("novel.txt", lowercase=True, output="words.fw")
    foreword.train("novel.txt", tokenizer="whitespace", output="spaces.fw")
    foreword.train("novel.txt", output="spaces.arpa")
    assert rules_of(foreword.train("lines.txt", vocab="words.fw")) == rules_of(words)
    by_lines = rules_of(foreword.train("lines.txt", vocab="words.fw", split="lines"))
    assert named(by_lines) == BY_LINES
    assert by_lines.lowercase
    assert rules_of(foreword.train("lines.txt", vocab="words.fw", tokenizer="whitespace")).is_plain
    assert rules_of(foreword.train("novel.txt", vocab="spaces.fw")).is_plain
    assert rules_of(foreword.train("novel.txt", vocab="spaces.arpa")).is_plain
    assert named(rules_of(foreword.train("novel.txt", vocab=here("list.txt", "cat\ndog\n")))) == WRAPPED
    assert cli("tokenize", "novel.txt", "--vocab", "words.fw").out == TOKENIZED.lower()


@may_warn("ARPA cannot record")
def test_the_model_of_vocab_gives_its_rules_to_any_output(here):
    foreword.train(here("novel.txt", NOVEL), lowercase=True, output="words.fw")
    foreword.train("novel.txt", vocab="words.fw").save("converted.arpa")
    foreword.train("novel.txt", vocab="words.fw", output="direct.arpa")
    assert Path("direct.arpa").read_bytes() == Path("converted.arpa").read_bytes()


def test_the_model_of_init_gives_its_rules(here):
    here("novel.txt", NOVEL)
    foreword.train("novel.txt", model="lstm", tokenizer="whitespace", epochs=1, width=8, output="start.fw")
    assert rules_of(foreword.train("novel.txt", init="start.fw", epochs=1)).is_plain


@pytest.mark.parametrize("kind", ["lstm", "auto"])
def test_a_resumed_run_keeps_the_rules_of_its_checkpoint(kind, here, caplog):
    options = {"model": kind, "epochs": 1, "width": 8, "checkpoint": "state"}
    foreword.train(here("novel.txt", NOVEL), tokenizer="whitespace", **options)
    with caplog.at_level(logging.INFO, "foreword"):
        assert rules_of(foreword.train("novel.txt", resume=True, **options)).is_plain
    assert "resuming" in caplog.text


@may_warn(MIXED_VOCABULARIES)
def test_models_of_a_novel_and_of_chat_mix(here):
    novel, chat = foreword.train(here("novel.txt", NOVEL)), foreword.train(here("chat.txt", CHAT))
    for parts, expected in [([novel, chat], WRAPPED), ([chat, novel], BY_LINES)]:
        foreword.mix(parts, weights=[0.5, 0.5]).save("mixed.fw")
        assert named(rules_of("mixed.fw")) == expected


@pytest.mark.parametrize("min_count", [1, 2])
def test_models_of_a_novel_and_of_chat_compare_on_the_same_sentences(min_count, cli, here):
    foreword.train(here("novel.txt", NOVEL), min_count=min_count, output="novel.fw")
    foreword.train(here("chat.txt", CHAT), min_count=min_count, output="chat.fw")
    documents = [" ".join(SENTENCES[:3]), f"{BARE[1]}?"]
    assert foreword.compare(["novel.fw", "chat.fw"], documents).best == ["novel.fw", "chat.fw"]
    crawl = here("crawl.jsonl", as_file(json.dumps({"text": text}) for text in documents[::-1]))
    cli("filter", "novel.fw", crawl, "--against", "chat.fw", "--keep", 0.5, "-o", "kept.jsonl")
    assert json.loads(Path("kept.jsonl").read_text())["text"] == documents[0]
