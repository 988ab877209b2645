"""`compat.LogitsProcessor`, with a small byte-level tokenizer that has Whisper's special tokens."""

import numpy as np
import pytest
from support import FALLBACK, allowing, may_warn

import foreword
from foreword.errors import ForewordError

tokenizers = pytest.importorskip("tokenizers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = may_warn(FALLBACK)

LINES = ["the cat sees a dog", "the cat sees a dog", "a dog likes the hat", "the cat likes zebras"] * 5
END = "<|endoftext|>"
PROMPT = "<|startoftranscript|><|en|>"


@pytest.fixture(scope="module")
def tokenizer():
    engine = tokenizers.ByteLevelBPETokenizer()
    engine.train_from_iterator(["the cat sees a dog likes the hat The Cat Hat A cap ze", "a", "the"] * 2, 400)
    fast = transformers.PreTrainedTokenizerFast(
        tokenizer_object=engine._tokenizer, eos_token=END, pad_token=END, padding_side="left"
    )
    fast.add_tokens(["<|startoftranscript|>", "<|startofprev|>", "<|en|>"], special_tokens=True)
    fast.add_tokens(["<|0.00|>", "<|1.00|>"])
    return fast


@pytest.fixture(scope="module")
@allowing(FALLBACK, "ARPA cannot record")
def models(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusion")
    tokenizer.save_pretrained(folder)
    (folder / "lower.txt").write_text("\n".join(LINES))
    (folder / "upper.txt").write_text("\n".join(LINES).upper())
    subwords = foreword.train(folder / "lower.txt", order=3, tokenizer=str(folder / "tokenizer.json"))
    subwords.save(folder / "subwords.arpa")
    return {
        "words": foreword.train(folder / "lower.txt", order=3),
        "upper case": foreword.train(folder / "upper.txt", order=3),
        "characters": foreword.train(folder / "lower.txt", order=7, tokenizer="chars"),
        "subwords": subwords,
        "subwords with no rules": folder / "subwords.arpa",
    }


@pytest.fixture(params=["words", "upper case", "characters", "subwords", "subwords with no rules"])
def fusion(request, models, tokenizer):
    return foreword.compat.LogitsProcessor(models[request.param], tokenizer, weight=1)


def fused(fusion, tokenizer, text, candidates):
    """The new score of each candidate, if the recogniser finds them equally likely, and all else impossible."""
    ids = [number for (number,) in map(tokenizer.encode, candidates)]
    scores = torch.full((1, len(tokenizer)), -torch.inf)
    scores[0, ids] = -1.0
    return fusion(torch.tensor([tokenizer.encode(text)]), scores)[0, ids].tolist()


@pytest.mark.parametrize(
    ("text", "likely", "unlikely"),
    [
        (" the", " cat", " dog"),
        (" The", " Cat", " Hat"),
        (" A dog, likes the", " hat", " cap"),
        ("", " The", " dog"),
        (" the cat likes", " ze", " cap"),
        (" the cat likes ze", "b", "d"),
    ],
)
def test_the_model_chooses_among_words(fusion, tokenizer, text, likely, unlikely):
    best, other = fused(fusion, tokenizer, PROMPT + text, [likely, unlikely])
    assert best > other + 0.3


@pytest.mark.parametrize("name", ["words", "subwords"])
def test_scores_differ_as_the_models_own_do(models, tokenizer, name):
    lm = models[name]
    fusion = foreword.compat.LogitsProcessor(lm, tokenizer, weight=2)
    for text, words in [("", [" the", " a"]), (" the", [" cat", " hat"])]:
        first, second = fused(fusion, tokenizer, PROMPT + text, words)
        ids = (lm.backend.lexicon.encode_lines([text + word])[0] for word in words)
        wanted = [max(-2, lm.backend.score_ids(line)[-2]) for line in ids]  # below 1%, the model has no say
        assert first - second == pytest.approx(2 * (wanted[0] - wanted[1]), abs=1e-5)


def test_prompts_padding_and_timestamps_are_no_context(fusion, tokenizer):
    words = [" cat", " hat", " dog"]
    plain = fused(fusion, tokenizer, "the", words)
    for text in [
        f"{END}{END}the",
        f"<|startofprev|> a dog likes{PROMPT} the",
        f"{PROMPT}<|0.00|> the<|1.00|><|1.00|>",
        "a dog likes. The",
        "a dog likes\nthe",
    ]:
        assert fused(fusion, tokenizer, text, words) == pytest.approx(plain, abs=1e-5)


def test_the_recogniser_alone_decides_when_to_stop(fusion, tokenizer):
    torch.manual_seed(0)
    ids = torch.randint(len(tokenizer), (20, 6))
    scores = torch.randn(20, len(tokenizer) + 3)  # a network may have spare columns
    kept = [number for text in (END, "<|1.00|>", ",", "7") for number in tokenizer.encode(text)] + [-1]
    after = fusion(ids, scores)
    behind, behind_before = (rows.max(1, keepdim=True).values - rows[:, kept] for rows in (after, scores))
    assert torch.allclose(behind, behind_before, atol=1e-5)
    assert not torch.equal(after, scores)
    assert torch.equal(fusion(ids[3:4], scores[3:4]), after[3:4])


def test_a_beam_gains_nothing_by_a_likely_word_that_has_no_rival(fusion, tokenizer):
    assert fused(fusion, tokenizer, " the cat", [" sees"]) == fused(fusion, tokenizer, " the hat", [" sees"]) == [-1]


def chosen(fusion, tokenizer, text, scores):
    """The token that greedy search takes."""
    row = torch.full((1, len(tokenizer)), -30.0)
    row[0, [number for (number,) in map(tokenizer.encode, scores)]] = torch.tensor(list(scores.values()))
    return tokenizer.decode(fusion(torch.tensor([tokenizer.encode(text)]), row).argmax())


def test_a_word_replaces_only_one_like_it(models, tokenizer):
    fusion = foreword.compat.LogitsProcessor(models["words"], tokenizer)
    assert chosen(fusion, tokenizer, " the", {" cap": -1.0, " cat": -1.5}) == " cat"
    assert chosen(fusion, tokenizer, " the", {" dog": -1.0, " cat": -1.1}) == " dog"


@pytest.mark.parametrize("name", [None, "words"])
def test_hotwords_match_in_any_case_and_pieces(models, tokenizer, name):
    fusion = foreword.compat.LogitsProcessor(models.get(name), tokenizer, ["CAP", "Zeb"])
    assert chosen(fusion, tokenizer, " a", {" cat": -1.0, " cap": -4.0}) == " cap"
    assert chosen(fusion, tokenizer, " a ze", {"d": -1.0, "b": -4.0}) == "b"
    assert fusion.respell("a cap, and zeb's") == "a CAP, and Zeb's"


def test_a_hotword_is_not_invented_or_repeated(tokenizer):
    fusion = foreword.compat.LogitsProcessor(None, tokenizer, {"cap": 9, "hatchery": 4})
    assert chosen(fusion, tokenizer, " a", {" cat": -1.0, " hat": -1.1}) == " cat"
    assert chosen(fusion, tokenizer, " a", {" dog": -1.0, " cap": -3.0}) == " dog"
    assert chosen(fusion, tokenizer, " a", {END: -1.0, " cap": -1.1}) == END
    assert chosen(fusion, tokenizer, " a", {" cat": -1.0, " cap": -12.0}) == " cat"
    assert chosen(fusion, tokenizer, " cap cap cap", {" cat": -1.0, " cap": -1.1}) == " cat"


def test_a_hotword_of_a_long_list_needs_more_than_its_first_token(tokenizer):
    fusion = foreword.compat.LogitsProcessor(None, tokenizer, {"cap": 3.8, "zeb": 3.8})
    assert chosen(fusion, tokenizer, " a", {" cat": -1.0, " cap": -2.0}) == " cat"
    assert chosen(fusion, tokenizer, " a ze", {"d": -1.0, "b": -3.0}) == "b"


def test_a_beam_sees_a_hotwords_weight_and_nothing_of_a_failed_match(tokenizer):
    fusion = foreword.compat.LogitsProcessor(None, tokenizer, {"zeb": 5})

    def total(*pieces):
        return sum(1 + fused(fusion, tokenizer, "".join(pieces[:at]), [piece])[0] for at, piece in enumerate(pieces))

    assert total(" ze", "b", END) == total(" ze", "b", " a", END) == pytest.approx(5)
    assert total(" ze", END) == total(" ze", "d", END) == pytest.approx(0, abs=1e-5)


def test_the_model_starts_no_loop_and_adds_no_unheard_word(models, tokenizer):
    fusion = foreword.compat.LogitsProcessor(models["words"], tokenizer, weight=5)
    cat, cap = (tokenizer.encode(word)[0] for word in (" cat", " cap"))
    scores = torch.full((1, len(tokenizer)), -torch.inf)
    scores[0, [cat, cap]] = torch.tensor([-2.0, -1.0])
    assert fusion(torch.tensor([tokenizer.encode(" dog a the")]), scores).argmax() == cat
    assert fusion(torch.tensor([tokenizer.encode(" a the cat a the")]), scores).argmax() == cap
    scores[0, cat] = -9
    assert fusion(torch.tensor([tokenizer.encode(" dog a the")]), scores).argmax() == cap


@pytest.mark.parametrize("beams", [1, 3])
def test_a_decoder_only_model_in_a_padded_batch(models, tokenizer, beams):
    torch.manual_seed(0)
    end = tokenizer.eos_token_id
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1, bos_token_id=end, eos_token_id=end, pad_token_id=end
    )
    network = transformers.GPT2LMHeadModel(config).eval()
    allowed = [tokenizer.encode(word)[0] for word in (" the", " cat", " sees", " a", " dog", " likes", " hat")]
    ids = network.generate(
        **tokenizer(["the", "the cat sees"], padding=True, return_tensors="pt"),
        num_beams=beams,
        max_new_tokens=2,
        suppress_tokens=sorted(set(range(len(tokenizer))).difference(allowed)),
        logits_processor=[foreword.compat.LogitsProcessor(models["subwords"], tokenizer, weight=5)],
    )
    assert tokenizer.batch_decode(ids, skip_special_tokens=True) == ["the cat sees", "the cat sees a dog"]


def test_a_network_serves_too(tokenizer):
    sentences = [line.split() for line in LINES]
    lstm = foreword.train(sentences, model="lstm", valid=sentences, epochs=1, width=8)
    noun, article = fused(foreword.compat.LogitsProcessor(lstm, tokenizer, weight=2), tokenizer, " The", [" cat", " a"])
    ratio = lstm.probability("cat", "the") / lstm.probability("a", "the")
    assert noun - article == pytest.approx(2 * np.log10(ratio), abs=1e-4)


def test_misfits_are_named(models, tokenizer):
    make = foreword.compat.LogitsProcessor
    with pytest.raises(ForewordError, match="subwords that this tokenizer lacks"):
        make(foreword.train([["▁the", "▁c", "at"]]), tokenizer)
    with pytest.raises(ForewordError, match="none of this tokenizer's letters"):
        make(foreword.train([[17, 4, 250]]), tokenizer)
    with pytest.raises(ForewordError, match="AutoTokenizer"):
        make(models["words"], "openai/whisper-tiny")
    with pytest.raises(ForewordError, match="weight"):
        make(models["words"], tokenizer, weight=np.nan)
    with pytest.raises(ForewordError, match="the recogniser's own tokenizer"):
        make(models["words"], tokenizer)(torch.zeros((1, 1), dtype=torch.long), torch.zeros(1, 30))
