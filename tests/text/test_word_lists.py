"""A word list gives exactly its words, or an error that names the cause."""

import pytest
from support import FALLBACK, may_warn

import foreword
from foreword.text.word_lists import read_word_list

pytestmark = may_warn(FALLBACK)


@pytest.mark.parametrize(
    "content",
    [
        '["the", "company"]',
        '["the","company"]',
        '[\n  "the",\n  "company"\n]\n',
        '{"the": 0, " ": 1, "company": 2}',
        '\ufeff{\r\n "th\\u0065": 0,\r\n "company": 1\r\n}',
    ],
)
def test_json(here, content):
    assert read_word_list(here("f", content)) == ["the", "company"]


@pytest.mark.parametrize(
    "plain",
    [
        ", ,, .",
        "| || &&",
        "&amp; &lt; &gt;",
        "&#39; &quot; the",
        "1,000",
        "1,000 2,000",
        "1.5 2,5 3,5",
        "[ ] {",
        "[UNK] a",
        '"No," "Yes "Ah" so"',
    ],
)
@pytest.mark.parametrize("row", ["{} ", "{}\n", "{} 7\n", "{}\t7\n", "{},7\n", "{};7\n", "   7 {}\n"])
def test_words_that_hold_separators(here, plain, row):
    words = plain.split() if row in ("{} ", "{}\n") else ["w", *plain.split()]
    assert read_word_list(here("f", "".join(map(row.format, words)))) == words


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('["the", "comp', "f starts as JSON does, and is not valid"),
        ("['the', 'cat']", "f starts as JSON does, and is not valid"),
        ('{"word": "a"}\n{"word": "b"}\n', "f starts as JSON does, and is not valid"),
        ('{"model": {"vocab": {"a": 0}}}', "f is JSON of another shape"),
        ('[["a", 1]]', "f is JSON of another shape"),
        ('["new york"]', "'new york' is more than one word"),
        ('["\\ud83d"]', "f: the text holds .*ud83d.*, which is not a character"),
        ("[]", "f holds no words"),
        ("lemma,pos,count\nthe,DT,10\ncat,NN,5\n", "f:2: 'the,DT,10' has several columns.*header with the column word"),
        ("the,DT,10\ncat,NN,5\n", "f:1: 'the,DT,10' has several columns"),
        ("the,DT\ncat,NN\n", "f:1: 'the,DT' has several columns"),
        ("the;DT\ncat;NN\n", "f:1: 'the;DT' has several columns"),
        ("the\t10\ncat\nsat\t3\n", "f:2: 'cat' is not a word and a number"),
        ("the 10\ncat\nsat 3\n", "f:2: 'cat' is not a word and a number"),
        ("the,10\n1990,4\ncat\nsat,3\non,2\n", "f:3: 'cat' is not a word and a number"),
    ],
)
def test_the_cause_is_named(here, content, message):
    with pytest.raises(foreword.ForewordError, match=message):
        read_word_list(here("f", content))


def test_a_title_that_holds_the_name_of_the_column(here):
    with pytest.warns(foreword.ForewordWarning, match="skipped as a title"):
        assert read_word_list(here("f", "My words\nword,count\nthe,9\ncat,3\n")) == ["the", "cat"]


def test_a_list_that_matches_nothing_shows_its_first_word(cli, here, trigram):
    trigram.save("m.fw")
    here("list", "<s>\nthe|DT\ncat|NN\n")
    for command in ("train", here("t", "the cat\na dog\n")), ("prune", "m.fw"):
        said = cli(*command, "--vocab", "list", "-o", "out.fw", fails=True).err
        assert "is in list, whose first word was read as 'the|DT'" in said
