"""The old tools apply a model's text rules to plain text, and leave the model's own tokens as they are."""

import pytest
from support import FALLBACK, allowing, run_process, train_lines

import foreword
from foreword.compat import kenlm
from foreword.compat.programs.query import _Scorer
from foreword.compat.programs.query_lines import lines_of
from foreword.compat.tokenized import TokenDetector
from foreword.text.rules import PLAIN

PLAIN_LINES = ["The cat sat.", "", "The dog sat. A cat, too.", "The Zebra's cat", "at the cat", "Cat"]
RULES = [
    {"tokenizer": "whitespace", "lowercase": True},
    {"tokenizer": "words"},
    {"tokenizer": "words", "lowercase": True},
    {"alphabet": list(" abcdefghijklmnopqrstuvwxyz'")},
    {"tokenizer": "chars"},
    {"tokenizer": "bpe:25"},
]


@pytest.fixture(scope="module", params=RULES, ids=str)
def lm(request):
    with allowing(FALLBACK):
        return train_lines("The cat sat.", "A cat sat. The dog, too.", order=3, **request.param)


def without_rules(lm):
    """What KenLM makes of the same n-grams."""
    return foreword.LanguageModel(lm.backend.with_rules(PLAIN))


def token_lines(lm):
    """All sentences as tokens, and then a line that the rules would take for two."""
    lines = "".join(map(lm.backend.lexicon.tokenize_line, PLAIN_LINES)).splitlines()
    return [*lines, f"{lines[0]} {lines[0]}"]


def query(lm, lines, sentence_context=True):
    block = "".join(f"{line}\n" for line in lines)
    return bytes(lines_of(*_Scorer(lm, sentence_context)(block, None), words=True, totals=True)).decode().splitlines()


@pytest.mark.parametrize("first", ["The", "<s> The"], ids=["batch", "steps"])
def test_query_reads_plain_text_by_the_rules(lm, first):
    for line, printed in zip(PLAIN_LINES, query(lm, [first, *PLAIN_LINES])[1:], strict=True):
        *cells, total = printed.split("\t")
        rows = lm.score_tokens(line, pieces=True)
        assert [cell.partition("=")[0] for cell in cells] == [row.token for row in rows]
        assert [float(cell.split()[2]) for cell in cells] == pytest.approx([row.log10_prob for row in rows], abs=1e-5)
        assert float(total.split()[1]) == pytest.approx(lm.score(line), abs=1e-4)
        assert int(total.split()[3]) == sum(row.oov for row in rows)


@pytest.mark.parametrize("sentence_context", [True, False])
def test_query_leaves_tokens_as_they_are_whatever_lines_surround_them(lm, sentence_context):
    tokens = token_lines(lm)
    expected = query(without_rules(lm), tokens, sentence_context)
    assert query(lm, tokens, sentence_context) == expected
    assert query(lm, [*tokens, *PLAIN_LINES], sentence_context)[: len(tokens)] == expected


def test_the_module_leaves_tokens_as_they_are(lm):
    model, plain = kenlm.Model(lm), kenlm.Model(without_rules(lm))
    for line in token_lines(lm):
        assert list(model.full_scores(line)) == list(plain.full_scores(line))
        assert model.score(line) == pytest.approx(plain.score(line), abs=1e-4)


@pytest.fixture
def byte_level(here):
    """Its first piece has no mark, as with GPT-2, so `the cat` is also the pieces of `thecat`."""
    tokenizers = pytest.importorskip("tokenizers")
    lines = ["the cat.", "cat the.", "the", "cat ."] * 5
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(lines, show_progress=False)
    tokenizer.save("tokenizer.json")
    with allowing(FALLBACK):
        return train_lines(*lines, order=2, tokenizer="tokenizer.json")


@pytest.mark.parametrize(
    ("before", "line", "tokens"),
    [
        ("", "the cat", "the Ġcat"),
        ("", "cat .", "cat ."),
        ("the Ġcat", "the cat", "the cat"),
        ("the cat.", "cat .", "cat Ġ."),
    ],
)
def test_a_line_that_may_be_pieces_or_words_is_read_as_the_one_before(byte_level, before, line, tokens):
    detector = TokenDetector(byte_level.backend.lexicon)
    score = _Scorer(byte_level, True)
    for blocks in [f"{before}\n\n{line}\n"], [f"{before}\n", "\n", f"{line}\n"]:
        *_, (read, _) = (score(*block) for block in detector.in_order(blocks))
        assert read.decode().splitlines()[-1] == tokens


def test_a_step_refuses_a_piece():
    with allowing(FALLBACK):
        model = kenlm.Model(train_lines("the cat", "a cat", order=2, tokenizer="chars"))
    assert "▁" in model
    with pytest.raises(foreword.ForewordError, match="BaseScore takes whole words"):
        model.BaseScore(kenlm.State(), "▁", kenlm.State())


def test_ngram_takes_plain_text_or_tokens(cli, here, lm):
    def perplexity(model, lines):
        model.save("m.fw")
        return cli("ngram", "-lm", "m.fw", "-ppl", here("t", "\n\n".join(lines))).out

    tokens = token_lines(lm)
    assert perplexity(lm, tokens) == perplexity(without_rules(lm), tokens)
    assert perplexity(lm, PLAIN_LINES) == perplexity(without_rules(lm), tokens[:-1])


def test_the_summary_of_plain_text_is_that_of_eval(here):
    with allowing(FALLBACK):
        lm = train_lines("The cat sat.", "The dog, too.", order=2, tokenizer="words", lowercase=True)
    lm.save("m.fw")
    text = "The dog sat. The Zebra, too.\n"
    printed = run_process("query", "-v", "summary", "m.fw", input=text, text=True).stdout
    result = lm.evaluate(here("t", text))
    expected = [result.perplexity, result.perplexity_known, 1, result.tokens]
    assert [float(line.split("\t")[1]) for line in printed.splitlines()] == pytest.approx(expected)
