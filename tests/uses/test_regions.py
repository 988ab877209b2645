"""Tables with a word or a region in each row."""

import csv
import math
from difflib import SequenceMatcher

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import FALLBACK, grammar_lines, may_warn, train_lines
from tiny_transformers import save_model

import foreword
from foreword.uses.regions import score_regions

pytestmark = may_warn(FALLBACK, "[0-9]+% of the words of the table are unknown")

REGIONS = ["The cat,", "sees", "a dog.", "'The", "bird's", "old-cat", "likes", "a", "dog!'"]
TABLE = "item\tword\n1\tthe\n1\tcat sees\n2\ta\n2\tdog\n1\ta\n"


@pytest.fixture
def model(here, trigram):
    trigram.save("m.fw")
    return "m.fw"


def bits(rows):
    return sum(row.surprisal_bits for row in rows)


def letters(rows):
    return "".join(row.token for row in rows).replace("</s>", "").replace("▁", "")


def test_each_row_follows_the_earlier_rows_of_its_group(cli, here, model, trigram):
    header, *rows = csv.reader(
        cli("score", model, here("t", TABLE), "--column", "word", "--group", "Item").out.split("\n")
    )
    first, second = trigram.score_tokens("the cat sees a"), trigram.score_tokens("a dog")
    assert header == ["item", "word", "surprisal", "oov"]
    assert [row[:2] for row in rows[:-1]] == [line.split("\t") for line in TABLE.splitlines()[1:]]
    expected = [first[:1], first[1:3], second[:1], second[1:2], first[3:4]]
    assert [float(row[2]) for row in rows[:-1]] == pytest.approx(list(map(bits, expected)), abs=1e-5)
    tokens = csv.DictReader(
        cli("score", model, "t", "--column", "word", "--group", "item", "--tokens").out.splitlines()
    )
    assert [(row["word"], row["token"]) for row in tokens][1:3] == [("cat sees", "cat"), ("cat sees", "sees")]


@pytest.mark.parametrize("pieces", [False, True])
@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars", "bpe:60", "pretrained"])
def test_rows_stay_aligned_whatever_the_tokenizer(tmp_path, tokenizer, pieces):
    if tokenizer == "pretrained":
        lm = foreword.load(save_model(tmp_path))
    else:
        lm = train_lines(*grammar_lines(200, 0), " ".join(REGIONS), tokenizer=tokenizer)
    scored = score_regions(lm.backend, REGIONS, [1] * len(REGIONS), pieces=pieces)
    spelt = list(map(letters, scored))
    assert spelt == [region.replace(" ", "") for region in REGIONS]
    assert [row for rows in scored for row in rows] == lm.score_tokens(" ".join(REGIONS), pieces=pieces)[:-1]
    assert [at for at, rows in enumerate(scored) if rows[0].token == "</s>"] == [3] * (tokenizer == "words")


def test_rules_that_look_across_rows_lose_nothing():
    lm = train_lines(*grammar_lines(50, 0), normalize=["numbers"])
    regions = ["sees", "$5", "million", "cat", "sees", "21", "dog"]
    with pytest.warns(foreword.ForewordWarning, match="such as 'million', have 0 bits"):
        scored = score_regions(lm.backend, regions, [1] * len(regions))
    assert [row for rows in scored for row in rows] == lm.score_tokens(" ".join(regions))[:-1]
    spoken = [" ".join(row.token for row in rows) for rows in scored]
    assert spoken == ["sees", "five million dollars", "", "cat", "sees", "twenty-one", "dog"]


def test_a_long_text_is_compared_a_few_words_at_a_time(monkeypatch):
    sizes = []

    def matcher(junk, expected, words, autojunk):
        sizes.append(len(expected) + len(words))
        return SequenceMatcher(junk, expected, words, autojunk)

    monkeypatch.setattr("foreword.uses.regions.SequenceMatcher", matcher)
    lm = train_lines(*grammar_lines(50, 0), normalize=["numbers"])
    regions = []
    expected = []
    for line in grammar_lines(200, 1):
        plain = [word for word in line.split() if word.isalpha()]
        regions += [*plain, "sees", "$5", "million"]
        expected += [*plain, "sees", "five million dollars", ""]
    with pytest.warns(foreword.ForewordWarning, match="have 0 bits, 200 in all"):
        scored = score_regions(lm.backend, regions, [1] * len(regions))
    assert [" ".join(row.token for row in rows) for rows in scored] == expected
    assert max(sizes) < len(regions) / 3


@pytest.mark.parametrize("pieces", [False, True])
@pytest.mark.parametrize("tokenizer", ["words", "chars", "bpe:90", "pretrained"])
@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("这是|一个|软件包|。|它|很|小|。", "这是一个软件包。它很小。"),
        ('the|cat|,|a|dog|(|old|)|sees|"|a|bird|.|"', 'the cat, a dog (old) sees "a bird."'),
        ("the|cat|'s|café|do|n't||see|.", "the cat's café don't see."),
    ],
)
def test_rows_are_scored_as_their_text_is_written(tmp_path, tokenizer, pieces, rows, text):
    if tokenizer == "pretrained":
        lm = foreword.load(save_model(tmp_path))
    else:
        lm = train_lines(*grammar_lines(100, 0), *[text] * 50, tokenizer=tokenizer, split="lines")
    regions = rows.split("|")
    scored = score_regions(lm.backend, regions, [1] * len(regions), pieces=pieces)
    assert list(map(letters, scored)) == regions
    assert sum(map(bits, scored)) == pytest.approx(bits(lm.score_tokens(text, pieces=pieces)[:-1]), abs=1e-4)


def test_a_token_of_two_rows_is_divided_by_the_chain_rule():
    lm = train_lines("Ann's cat", "Ann's dog", "Ann'll go", "Ann sees", "Bob sees", tokenizer="words", split="lines")
    name, clitic = score_regions(lm.backend, ["Ann", "'s"], [1, 1])
    probs = dict(lm.predict("", k=9, prefix="Ann"))
    assert bits(name) == pytest.approx(-math.log2(sum(probs.values())), abs=1e-4)
    assert bits(clitic) == pytest.approx(-math.log2(probs["Ann's"] / sum(probs.values())), abs=1e-4)
    unknown = score_regions(lm.backend, ["Eve", "'s"], [1, 1])
    assert [(row.token, row.oov) for (row,) in unknown] == [("Eve", True), ("'s", True)]
    assert sum(map(bits, unknown)) == pytest.approx(bits(lm.score_tokens("Eve's")[:-1]))


@pytest.mark.parametrize(
    ("tokenizer", "flags", "gap"),
    [("chars", [], ""), ("chars", ["--join", " "], " "), ("chars", ["--join", "/"], "/"), ("whitespace", [], " ")],
)
def test_join_overrides_and_tokenized_text_keeps_its_spaces(cli, here, tokenizer, flags, gap):
    regions = ["猫が", "犬を", "見た", "."]
    lm = train_lines(*[gap.join(regions)] * 2, tokenizer=tokenizer)
    lm.save("m.fw")
    here("t", "item,word\n" + "".join(f"1,{region}\n" for region in regions))
    rows = list(csv.DictReader(cli("score", "m.fw", "t", "--column", "word", "--group", "item", *flags).out.split()))
    whole = lm.score_tokens(gap.join(regions))[:-1]
    assert sum(float(row["surprisal"]) for row in rows) == pytest.approx(bits(whole), abs=1e-4)
    assert [row["oov"] for row in rows] == ["0"] * 4


def test_a_row_is_oov_if_any_of_its_words_is(cli, here, model):
    here("t", "item,word\n1,the\n1,old zebra\n1,sees\n")
    rows = csv.DictReader(cli("score", model, "t", "--column", "word", "--group", "item").out.splitlines())
    assert [row["oov"] for row in rows] == ["0", "1", "0"]


def test_a_marker_in_a_row_stays_there(trigram):
    regions = ["the", "<s>", "cat", "</s>", "<unk>", "dog"]
    scored = score_regions(trigram.backend, regions, [1] * len(regions))
    assert [[row.token for row in rows] for rows in scored] == [[region] for region in regions]


def test_a_model_of_documents_carries_its_state_within_a_group(here):
    text = here("t", "The cat. A dog.\n" * 200)
    lm = foreword.train(text, model="lstm", tokenizer="words", context="document", epochs=1, width=8)
    regions = ["The cat.", "A dog.", "The cat.", "A dog."]
    scored = score_regions(lm.backend, regions, [1, 1, 2, 2])
    assert scored[:2] == scored[2:]
    assert bits(scored[1][1:]) != pytest.approx(bits(lm.score_tokens("A dog.")[:-1]), abs=1e-4)


@pytest.mark.parametrize("flags", [["--group", "item,side"], ["--group", "item", "--group", "side"]])
def test_several_columns_make_a_group(cli, here, model, flags):
    here("t", "item;side;word\r\n1;a;the\r\n1;a;cat\r\n\r\n1;b;the\r\n1;b;cat\r\n")
    scores = [line.split(",")[3] for line in cli("score", model, "t", "--column", "word", *flags).out.split()[1:]]
    assert scores[:2] == scores[2:]


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("item,word\n1,the\n1,cat\n1,sees\n1,a\n", [], "seems to hold words or regions.*--group"),
        ("item,region,word\n1,1,the cat\n1,2,sees a dog\n", [], "seems to hold words or regions"),
    ],
)
def test_a_doubtful_table_gets_a_warning_and_all_its_rows(cli, here, model, table, flags, message):
    with pytest.warns(foreword.ForewordWarning, match=message):
        done = cli("score", model, here("t", table), "--column", "word", *flags)
    assert done.out.count("\n") == table.count("\n")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item,word\n1,the\n1,cat\n2,a\n1,the\n1,cat\n", "t:5: the group '1' starts again"),
        ("item,word\n1,the\n1,cat\n1,the\n1,cat\n", "t:4: the group '1' starts again"),
        ("item,word\n1,the\n1,the\n1,cat\n1,cat\n", "t:3: the group '1' starts again"),
        ("item,zone,word\n1,1,the\n1,10,dog\n1,2,cat\n", "t:4: zone goes back from 10 to 2"),
        ("item,roi,word\n1,1,a cat\n1,2,sees\n1,1,two cats\n1,2,see\n", "t:4: roi goes back"),
    ],
)
def test_a_group_that_is_not_one_text_in_order_is_refused(cli, here, model, table, message):
    assert message in cli("score", model, here("t", table), "--column", "word", "--group", "item", fails=True).err


def test_positions_show_that_a_text_repeats_itself(cli, here, model):
    here("t", "item,zone,position,word\n1,2,1,the\n1,1,2,cat\n1,2,3,the\n1,1,4,cat\n")
    rows = cli("score", model, "t", "--column", "word", "--group", "item").out.split()[1:]
    expected = [row.surprisal_bits for row in foreword.load(model).score_tokens("the cat the cat")[:-1]]
    assert [float(row.split(",")[4]) for row in rows] == pytest.approx(expected, abs=1e-4)


def test_sentences_get_no_such_warning(cli, here, model):
    here("t", "item,text\n" + "1,猫が犬を見た\n" * 4)
    assert not cli("score", model, "t", "--column", "text").err


def test_a_text_may_repeat_its_first_words(cli, here, model):
    here("t", "item,word\n" + "".join(f"1,{word}\n" for word in ["the", "cat", "sees", "the", "cat"]))
    assert not cli("score", model, "t", "--column", "word", "--group", "item").err


def test_a_region_may_have_several_rows_or_a_name(cli, here, model):
    here("t", "item,region,word\n1,1,the\n1,1,cat\n2,1,a\n1,verb,sees\n1,2,a\n")
    assert not cli("score", model, "t", "--column", "word", "--group", "item").err


def test_an_empty_region_has_no_bits_and_a_missing_sentence_no_score(cli, here, model):
    here("t", "item,word\n1,the cat\n1,\n1,sees a dog\n")
    assert cli("score", model, "t", "--column", "word", "--group", "item").out.splitlines()[2] == "1,,0.000000,0"
    assert cli("score", model, "t", "--column", "word").out.splitlines()[2] == "1,,"


def test_a_group_that_is_written_in_two_ways(cli, here, model):
    def run(second, **options):
        table = here("t", f"item,word\ns1,the\n{second},cat\n")
        return cli("score", model, table, "--column", "word", "--group", "item", **options)

    assert run(" s1\xa0").out == run('"s1 "').out == run("s1").out
    assert "t:3: the group 'S1' differs from 's1' only in letter case" in run("S1", fails=True).err


def test_parquet_gives_what_csv_does(cli, here, model):
    pq.write_table(pa.table({"item": [1, 1], "word": ["the", "cat, sees"], "note": [None, 'a\n"b"']}), "t.parquet")
    here("t.csv", 'item,word,note\n1,the,\n1,"cat, sees","a\n""b"""\n')
    flags = "--column", "word", "--group", "item"
    assert cli("score", model, "t.parquet", *flags).out == cli("score", model, "t.csv", *flags).out
    assert "end the name in .csv" in cli("score", model, "t.parquet", *flags, "-o", "o.parquet", fails=True).err


def test_mistakes_are_named(cli, here, model):
    here("t", "item,word\n1,the\n,cat\n")
    assert "with --column" in cli("score", model, "t", "--group", "item", fails=True).err
    assert "with --group" in cli("score", model, "t", "--column", "word", "--join", "", fails=True).err
    assert "it has item, word" in cli("score", model, "t", "--column", "word", "--group", "story", fails=True).err
    assert "t:3: item is empty" in cli("score", model, "t", "--column", "word", "--group", "item", fails=True).err


@pytest.mark.parametrize("tokenizer", ["chars", "bpe:60"])
def test_any_model_of_pieces_takes_the_correction_for_spaces(cli, here, tokenizer):
    lm = train_lines(*grammar_lines(200, 0), tokenizer=tokenizer)
    lm.save("m.fw")
    printed = cli("score", "m.fw", here("t", "the cat sees"), "--tokens", "--space-correction").out.splitlines()[1:]
    found = [float(line.split("\t")[3]) for line in printed]
    assert found[1] == pytest.approx(-math.log2(lm.probability("cat", "the")), abs=1e-2)
    assert sum(found) == pytest.approx(bits(lm.score_tokens("the cat sees")), abs=1e-4)
    assert lm.score_tokens("the cat") == lm.score_tokens("the cat", space_correction=False)


def test_pairs_come_from_a_folder_or_a_glob(cli, here, model, trigram, tmp_path):
    (tmp_path / "pairs").mkdir()
    here("pairs/README.md", "About these pairs")
    for name in "ab":
        here(f"pairs/{name}.jsonl", f'{{"sentence_good": "the cat", "sentence_bad": "cat the", "UID": "{name}"}}\n')
    for source in ("pairs", "pairs/*.jsonl"):
        assert '"accuracy": 1.0, "pairs": 2' in cli("eval", model, "--pairs", source, "--json").out
        assert list(trigram.evaluate_pairs(source).groups) == ["a", "b"]
