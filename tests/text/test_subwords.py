import pickle

import numpy as np
import pytest
from support import FALLBACK, MIXED_VOCABULARIES, PRUNED_BARE, grammar_lines, may_warn, train_lines

import foreword

pytestmark = may_warn(FALLBACK)

LINES = grammar_lines(300, 0)
ENGINES = ["ByteLevelBPETokenizer", "BertWordPieceTokenizer", "SentencePieceBPETokenizer", "CharBPETokenizer"]


@pytest.mark.parametrize("flags", ["", "--tokenizer bpe:50", "--tokenizer words --max-vocab 9", "--tokenizer chars"])
def test_tokenize_prints_what_training_sees(here, cli, flags):
    text = here("t", "<s> Odd \t line </s>\r\n\r\n" + ".\n\n".join(LINES))
    cli("train", text, "-o", "direct.fw", *flags.split())
    cli("tokenize", text, "-o", "tokens.gz", *flags.split())
    cli("train", "tokens.gz", "-o", "again.fw")
    direct, again = foreword.load("direct.fw"), foreword.load("again.fw")
    assert direct.vocabulary == again.vocabulary
    assert direct.evaluate(text).log10_prob == again.evaluate("tokens.gz").log10_prob


@may_warn(PRUNED_BARE)
@pytest.mark.parametrize("name", ["m.fw", "m.arpa.gz"])
def test_a_model_stands_for_its_word_list(here, cli, name):
    train_lines("a b", "b c").save(name)
    assert cli("tokenize", here("t", "a d c\na\n"), "--vocab", name).out == "a <unk> c\na\n"
    assert sorted(train_lines("a d", "a", vocab=name).vocabulary[3:]) == ["a", "b", "c"]
    assert list(foreword.prune(train_lines("a d", "d e"), vocab=name).vocabulary[3:]) == ["a"]


def test_bpe_is_learnt_in_training(here):
    train_lines(*LINES, tokenizer="bpe:50", normalize="upper").save("m.fw")
    lm = pickle.loads(pickle.dumps(foreword.load("m.fw")))
    assert 30 < len(lm.vocabulary) <= 50
    rows = lm.score_tokens("the\tthing12321 sees <unk>")
    assert [(row.token, row.oov) for row in rows[:4]] == [("THE", 0), ("THING12321", 0), ("SEES", 0), ("<unk>", 1)]
    processor = lm.backend.lexicon.rules.tokenizer.processor
    assert lm.score(processor.encode("THE THING12321")) == lm.score("the thing12321")


@may_warn(MIXED_VOCABULARIES)
def test_a_model_lends_its_subwords(here):
    train_lines(*LINES, tokenizer="bpe:50").save("first.fw")
    second = train_lines(*LINES[:20], tokenizer="first.fw")
    mixed = foreword.mix(["first.fw", second], weights=[1, 0])
    assert mixed.score("the cat sees") == pytest.approx(foreword.load("first.fw").score("the cat sees"), abs=1e-3)


@pytest.fixture(params=ENGINES)
def engine(request, here):
    tokenizer = getattr(pytest.importorskip("tokenizers"), request.param)()
    tokenizer.train_from_iterator(LINES, vocab_size=280, show_progress=False)
    tokenizer.enable_truncation(3)
    tokenizer.save("tokenizer.json")
    tokenizer.no_truncation()
    return tokenizer


def test_a_hugging_face_tokenizer(here, engine):
    train_lines(*LINES, tokenizer="tokenizer.json").save("m.fw")
    rows_of_ids = [np.array(engine.encode(line, add_special_tokens=False).ids) for line in LINES]
    from_ids = foreword.train(rows_of_ids, tokenizer=".")
    here("tokenizer.json", "the model holds its own copy")
    lm = pickle.loads(pickle.dumps(foreword.load("m.fw")))
    text = "the thing1212 sees a cat"
    encoded = engine.encode(text, add_special_tokens=False)
    pieces = [row.token for row in lm.score_tokens(text, pieces=True)[:-1]]
    assert len(pieces) == len(encoded.tokens)
    assert "".join(pieces).strip("▁") == text.replace(" ", "▁")
    assert [row.token for row in lm.score_tokens(text)] == [*text.split(), "</s>"]
    assert lm.score(text) == lm.score(encoded.ids) == lm.score(encoded.tokens) == from_ids.score(text)
    assert lm.advance(lm.start(), encoded.ids[0]) == lm.advance(lm.start(), encoded.tokens[0])
    assert lm.evaluate(rows_of_ids) == lm.evaluate(foreword.Corpus.from_lines(LINES))
    assert lm.generate("the  cat", temperature=0).startswith("the  cat sees ")
    assert "cat" in lm.predict("the", k=1, prefix="ca")[0][0]
    with pytest.raises(foreword.ForewordError, match="9999 is not an id"):
        lm.score([9999])
    with pytest.raises(foreword.ForewordError, match="not a Hugging Face tokenizer"):
        train_lines(*LINES, tokenizer="tokenizer.json")


def test_a_version_of_tokenizers_with_another_interface_is_named(cli, here, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("tokenizers"), "Tokenizer", object)
    arguments = here("a.txt", "a cat\n"), "--tokenizer", here("tokenizer.json", "{}")
    assert 'pip install "tokenizers>=0.21,<1"' in cli("tokenize", *arguments, fails=True).err


def test_ids_with_no_tokenizer_are_words():
    lm = foreword.train([[5, 7, 7], (7, 0)])
    assert lm.score([7, 0]) == lm.score("7 0") == lm.score_many(np.array([[7, 0]]))[0]
    with pytest.raises(foreword.ForewordError, match="use one kind"):
        foreword.train([[5], ["a"]])


def test_comparing_two_learnt_tokenizers_says_why_the_same_option_is_not_enough():
    models = [train_lines(line, line, tokenizer="bpe:30") for line in ("the cat sat", "a dog ran")]
    with pytest.raises(foreword.ForewordError, match="bpe:N learns other subwords from each text"):
        foreword.compare(models, ["the dog"])
