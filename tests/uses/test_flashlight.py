"""The lexicon and the tokens that `convert --labels` writes. tests/compat/test_clients.py runs flashlight on them."""

import json
from pathlib import Path

import pytest
from support import FALLBACK, ONE_SENTENCE, listing, may_warn, train_lines

import foreword

pytestmark = may_warn(FALLBACK, ONE_SENTENCE, "a KenLM binary cannot record the tokenizer")


@pytest.fixture
def export(cli, here):
    """A function from a text and labels to the lines of the lexicon."""

    def run(text, labels, **options):
        train_lines(text, order=2, **options).save("m.fw")
        cli("convert", "m.fw", "m.bin", "--labels", here("labels.json", json.dumps(labels)))
        return sorted(Path("m.lexicon").read_text("utf-8").splitlines())

    return run


@pytest.mark.parametrize(
    ("text", "labels", "lexicon"),
    [
        ("ab b'a", ["<pad>", "|", "a", "b", "'"], ["ab\ta b |", "b'a\tb ' a |"]),
        ("ab Ba", ["<pad>", "|", "A", "B"], ["Ba\tB A |", "ab\tA B |"]),
        ("AB", ["a", "b", " ", ""], ["AB\ta b |"]),
        ("Ab", ["<pad>", "|", "a", "A", "b"], ["Ab\tA b |"]),
        ("ab", ["<blk>", "▁", "a", "b"], ["ab\ta b ▁"]),
        ("你好", ["<blk>", "你", "好"], ["你好\t你 好"]),
        ("ab b", ["<blk>", "▁a", "▁", "b", "▁ab"], ["ab\t▁a b", "ab\t▁ab", "b\t▁ b"]),
        ("ab aé", ["<blk>", "Ġa", "b", "Ã", "©"], ["ab\tĠa b", "aé\tĠa Ã ©"]),
        ("ab b", ["[PAD]", "a", "b", "##b"], ["ab\ta ##b", "b\tb"]),
    ],
)
def test_words_are_spelt_with_the_labels(text, labels, lexicon, export):
    assert export(text, labels) == lexicon


def test_a_word_has_only_its_shortest_spellings(export):
    lines = export("aaaaa", ["<blk>", "▁a", "a", "aa", "▁aa", "aaa"])
    assert [len(line.split()) - 1 for line in lines] == [3, 3, 3, 2]


def test_pieces_of_words_get_no_boundary(export):
    assert export("ab a", ["<pad>", "|", "A", "B"], tokenizer="chars") == ["a\tA", "b\tB", "▁\t|"]
    assert export("▁a b", ["<blk>", "▁a", "b", "▁b"]) == ["b\tb", "▁a\t▁a"]


def test_each_label_is_one_distinct_token(export):
    export("a", ["", " ", "a", "a", "|", "\t"])
    assert Path("m.tokens").read_text().split("\n") == ["<blank>", "<label1>", "a", "<label3>", "|", "<label5>", ""]


def test_words_that_cannot_be_spelt_are_counted(export):
    with pytest.warns(foreword.ForewordWarning, match="leaves out 2 of 3 words.* 'a1', 'é'"):
        assert export("a a a a1 a1 é", ["<pad>", "|", "a"]) == ["a\ta |"]


@pytest.mark.parametrize(
    ("output", "labels", "cause"),
    [
        ("out.bin", "greek.json", "spell none of the model's 1 words"),
        ("out.fw", "out.tokens", "name an OUT that it reads"),
        ("-", "out.tokens", "name an OUT that it reads"),
        ("out.bin", "out.tokens", "out.tokens is an input"),
    ],
)
def test_a_refusal_writes_nothing(output, labels, cause, cli, here):
    train_lines("a").save("m.fw")
    here("greek.json", '["", "α"]')
    here("out.tokens", "|\na\n")
    assert cause in cli("convert", "m.fw", output, "--labels", labels, fails=True).err
    assert listing() == ["greek.json", "m.fw", "out.tokens"]
