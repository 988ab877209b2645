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
        '```json\n["the", "company"]\n```\n',
        '// my words\n[\n  "the",\n  // and\n  "company"\n]',
        '{"word": "the"}\n{"word": "company", "count": 2}\n',
        '[["the", -1.5], ["company", -3]]',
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
        ('["the", "comp', "f:1: it is not valid JSON"),
        ("['the', 'cat']", "f:1: it is not valid JSON"),
        ('{"model": {"vocab": {"a": 0}}}', "f:1: the record has no field 'word'.*a word list in JSON is like"),
        ('["a", ["b"]]', r"f has the item \['b'\]"),
        ('Words\n["a", "b"]', "f:1: the line stands above JSON"),
        ("Here:\n```\nthe\n```\n", "f:2: the code fence has text outside it"),
        ("the,10\ncat,5\nTotal,90\n", "f:3: 'Total,90' looks like a total, but is not the sum"),
        ("the,10\ncat,5\nTotal,=SUM(B1:B2)\n", "f:3: .* looks like a total"),
        ("Word\n", "f holds no words, or only a header"),
        ("word,count\n", "f holds no words, or only a header"),
        ("id\tword\tcount\n", "f holds no words, or only a header"),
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


@pytest.mark.parametrize(
    "content",
    [
        "```\nthe\ncat\n```\n",
        "~~~text\nthe\ncat\n",
        "```csv\nword,count\nthe,10\ncat,5\nTotal,15\n```",
        "Word\nthe\ncat\n",
        '\n"words",\nthe,\ncat,\n',
        "the 10\ncat 5\ntotal 15\n",
        "word;count;share\nthe;1.000;66,7%\ncat;500;33,3%\n;;\nSumme;1.500;100%\n;;\n",
        'rank,word,count\n1,the,"1,000"\n2,cat,500\nGrand Total,,"1,500"\n',
    ],
)
def test_what_stands_around_the_list_is_no_word(here, content):
    assert read_word_list(here("f", content)) == ["the", "cat"]


@pytest.mark.parametrize("word", ["Total", "total", "word", "```", "//", "[]"])
@pytest.mark.parametrize("content", ["the\ncat\n{}\n", "the,10\ncat,5\n{},2\n"])
def test_such_a_word_may_be_listed(here, content, word):
    assert read_word_list(here("f", content.format(word))) == ["the", "cat", word]


def test_a_title_that_holds_the_name_of_the_column(here):
    with pytest.warns(foreword.ForewordWarning, match="skipped as a title"):
        assert read_word_list(here("f", "My words\nword,count\nthe,9\ncat,3\n")) == ["the", "cat"]


def test_a_list_that_matches_nothing_shows_its_first_word(cli, here, trigram):
    trigram.save("m.fw")
    here("list", "<s>\nthe|DT\ncat|NN\n")
    for command in ("train", here("t", "the cat\na dog\n")), ("prune", "m.fw"):
        said = cli(*command, "--vocab", "list", "-o", "out.fw", fails=True).err
        assert "is in list, whose first word was read as 'the|DT'" in said
