"""Unknown words share a trained `<unk>` by their spelling, in every use that scores or ranks a text."""

import json
import math
import random
import string
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, MIXED_VOCABULARIES, allowing, may_warn, train_lines

import foreword
from foreword.text.spelling.unknown import SpellingModel

pytestmark = may_warn(FALLBACK, MIXED_VOCABULARIES)

SYLLABLES = ["ba", "ren", "to", "mi", "lor", "sa", "den", "ku"]
SENTENCE = "she saw the xqzvvt and bamilorkusa żółw"
UNKNOWN = ["xqzvvt", "bamilorkusa", "żółw"]


def story(count, seed, verbs=("saw", "took", "lost")):
    """Sentences with so many rare nouns that `<unk>` is the likeliest word after `the`."""
    draw = random.Random(seed)

    def noun():
        if draw.random() < 0.5:
            return "".join(draw.choices(SYLLABLES, k=draw.choice([2, 4, 4])))
        return draw.choice(["barrel", "garden", "door", "letter", "horse", "river"])

    return [f"she {draw.choice(verbs)} the {noun()} and the {noun()}" for _ in range(count)]


def gibberish(count, seed):
    draw = random.Random(seed)
    return [" ".join("".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(7)) for _ in range(count)]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    lines = story(400, 0)
    folder = tmp_path_factory.mktemp("unknown")
    with allowing(FALLBACK, MIXED_VOCABULARIES):
        made = {
            "full": train_lines(*lines, order=3),
            "full unbounded": train_lines(*lines, model="unbounded"),
            "full class": train_lines(*lines, model="class"),
            "ngram": train_lines(*lines, order=3, min_count=2),
            "unigram": train_lines(*lines, order=1, max_vocab=40),
            "unbounded": train_lines(*lines, model="unbounded", min_count=2),
            "class": train_lines(*lines, model="class", min_count=2),
        }
        made["mixture"] = foreword.mix([made["ngram"], made["unigram"]], weights=[0.5, 0.5])
        for name in ("full", "ngram"):
            for suffix in ("arpa", "bin", "trie"):
                made[name].save(folder / f"{name}.{suffix}")
                made[f"{name} {suffix}"] = foreword.load(folder / f"{name}.{suffix}")
    return made


TRAINED = ["ngram", "unigram", "unbounded", "class", "mixture", "ngram arpa", "ngram bin", "ngram trie"]
UNTRAINED = ["full", "full unbounded", "full class", "full arpa", "full bin", "full trie"]


def plain_spelling(words, word):
    """log10 P of a word's bytes and its end, for words that have fewer different bytes than there are classes."""
    seen = Counter(b"".join(words))
    alone = [10, *sorted(set(range(256)) - {10}, key=lambda byte: -seen[byte])][:63]
    counts = Counter()
    for known in words:
        text = b"\n\n" + known + b"\n"
        for end in range(3, len(text) + 1):
            for length in range(3):
                counts[text[end - 1 - length : end - 1], text[end - 1]] += 1
                counts[text[end - 1 - length : end - 1]] += 1
    stand_in = max(set(range(256)) - set(alone))  # for all the bytes of the last class
    text = bytes(byte if byte in alone else stand_in for byte in b"\n\n" + word + b"\n")
    total = 0.0
    for end in range(3, len(text) + 1):
        byte = text[end - 1]
        bytes_in_class = 1 if byte in alone else 256 - len(alone)
        prob = bytes_in_class / 256
        for length in range(3):
            context = text[end - 1 - length : end - 1]
            prob = (counts[context, byte] + 8 * prob) / (counts[context] + 8)
        total += math.log10(prob / bytes_in_class)
    return total


def spelling(model, words):
    known = [word.encode() for word in model.vocabulary[3:]]
    return sum(plain_spelling(known, word.encode()) for word in words)


spelt = st.text("abcé日", min_size=1, max_size=6).map(str.encode)


@given(st.lists(spelt, max_size=20), st.lists(spelt | st.just(b"zz\xff"), min_size=1, max_size=5))
def test_the_spelling_model_equals_its_plain_twin(known, words):
    model = SpellingModel.of(b"".join(word + b"\n" for word in known))
    expected = [plain_spelling(known, word) for word in words]
    assert model.log10_probs(b"".join(word + b"\n" for word in words)) == pytest.approx(expected, abs=1e-4)
    assert model.log10_prob_of_start(words[0] + b"\n") == pytest.approx(expected[0], abs=1e-4)


@pytest.mark.parametrize("start", [b"", b"a", "日".encode(), b"\xff\xfe"])
def test_the_next_byte_sums_to_one_also_with_more_bytes_than_classes(start):
    model = SpellingModel.of("".join(f"a{chr(code)}\n" for code in range(0x21, 0x3000, 7)).encode())
    longer = [model.log10_prob_of_start(start + bytes([byte])) for byte in range(256)]
    assert sum(10**log10_prob for log10_prob in longer) == pytest.approx(10 ** model.log10_prob_of_start(start), 1e-4)


@pytest.mark.parametrize("name", TRAINED)
def test_each_way_of_scoring_pays_for_the_spelling(models, name):
    model = models[name]
    as_unk = model.score("she saw the <unk> and <unk> <unk>")
    expected = pytest.approx(as_unk + spelling(model, UNKNOWN), abs=1e-3)
    assert model.score(SENTENCE) == expected
    assert model.score(SENTENCE.split()) == expected
    assert model.score_many(["she zz", SENTENCE, "<unk> yy"])[1] == expected
    assert sum(row.log10_prob for row in model.score_tokens(SENTENCE)) == expected
    assert -8 * math.log10(model.perplexities(["zz", SENTENCE])[1]) == expected
    assert model.probability("xylophone", "she saw the") < model.probability("garden", "she saw the") / 1000


@pytest.mark.parametrize("name", UNTRAINED)
def test_an_untrained_unk_is_one_word_already(models, name):
    model = models[name]
    as_unk = pytest.approx(model.score("she saw the <unk> and <unk> <unk>"), abs=1e-4)
    assert model.score(SENTENCE) == as_unk
    assert model.score_many([SENTENCE])[0] == as_unk


@may_warn(".* is irregular", "a model's 1-grams")
def test_a_file_that_lists_no_unk_charges_no_spelling(here):
    arpa = "\\data\\\nngram 1=3\nngram 2=1\n\\1-grams:\n-99 <s>\n-0.3 </s>\n-0.3 a\n\\2-grams:\n-0.1 <unk> a\n\\end\\\n"
    model = foreword.load(here("m.arpa", arpa))
    model.save("m.bin")
    assert model.score("zzz a") == foreword.load("m.bin").score("zzz a") == pytest.approx(-100.4)


@pytest.mark.parametrize("name", ["ngram", "full"])
@pytest.mark.parametrize("penalty", [0, 2.5])
def test_a_penalty_takes_the_place_of_the_spelling(models, name, penalty):
    model = models[name]
    expected = pytest.approx(model.score("she saw the <unk> and <unk> <unk>") - 3 * penalty, abs=1e-4)
    assert model.score(SENTENCE, unk_penalty=penalty) == expected
    assert sum(row.log10_prob for row in model.score_tokens(SENTENCE, unk_penalty=penalty)) == expected
    assert -8 * math.log10(model.perplexities([SENTENCE], unk_penalty=penalty)[0]) == expected


@pytest.mark.parametrize("name", ["ngram", "full"])
def test_bits_per_byte_pay_with_every_model_and_perplexities_with_none(models, name):
    model = models[name]
    result = model.evaluate(foreword.Corpus.from_lines([SENTENCE]))
    as_unk = model.score(SENTENCE, unk_penalty=0)
    assert result.perplexity == pytest.approx(10 ** (-as_unk / 8), 1e-4)
    bits = -(as_unk + spelling(model, UNKNOWN)) / math.log10(2)
    assert result.bits_per_byte == pytest.approx(bits / len(f"{SENTENCE}\n".encode()), 1e-4)


def test_advance_and_distribution_keep_all_of_unk(models):
    model = models["ngram"]
    state = model.start("she saw the")
    assert 10 ** model.advance(state, "xylophone")[0] == pytest.approx(model.distribution(state)[0], 1e-5)
    assert model.distribution(state).argmax() == 0


def test_pairs_prefer_words(models, cli, tmp_path):
    pairs = [("she saw the barrel", "she saw the barrle"), ("she saw the tomilorsa", "she saw the tqmxlzrvw")]
    assert models["ngram"].evaluate_pairs(pairs).accuracy == 1
    models["ngram"].save(tmp_path / "model.fw")
    (tmp_path / "pairs.tsv").write_text("".join(f"{good}\t{bad}\n" for good, bad in pairs))
    command = "eval", tmp_path / "model.fw", "--pairs", tmp_path / "pairs.tsv", "--json"
    assert json.loads(cli(*command).out)["accuracy"] == 1
    assert json.loads(cli(*command, "--unk-penalty", "0").out)["accuracy"] == 0


def test_rescoring_prefers_words(models):
    lists = [[("she saw the barrle", 0.0), ("she saw the barrel", -0.1)]]
    assert list(foreword.rescore(models["ngram"], lists, weight=1).best.values()) == ["she saw the barrel"]
    unspelt = foreword.rescore(models["ngram"], lists, weight=1, unk_penalty=0)
    assert list(unspelt.best.values()) == ["she saw the barrle"]


@pytest.mark.parametrize(("domain", "general"), [(2, None), (2, 2), (2, 1), (1, 2), (1, 1)])
def test_filter_puts_gibberish_and_empty_documents_last(domain, general):
    others = ("hid", "sold", "saw")
    model = train_lines(*story(400, 0), order=3, min_count=domain)
    against = general and train_lines(*story(1500, 1, others), order=3, min_count=general)
    prose = story(20, 2)
    records = [{"text": text} for text in ["", " ", *gibberish(5, 4), "der alte Mann ging schnell heim", *prose]]
    kept = foreword.filter(model, records, field="text", against=against, keep=20 / 28).records
    assert [record["text"] for record in kept] == prose
    if against:
        scored = foreword.filter(model, records[:8], field="text", against=against).records
        assert min(record["cross_entropy_difference"] for record in scored) > 0


def test_gibberish_is_not_in_the_domain_of_the_model_that_charges_less_for_unk():
    small, large = train_lines(*story(100, 0), order=3), train_lines(*story(1500, 1, ("hid", "sold", "saw")), order=3)
    records = [{"text": text} for text in [*gibberish(5, 4), "der alte Mann ging schnell heim", "83512 90417 77263"]]
    for model, against in ((small, large), (large, small)):
        assert foreword.filter(model, records, field="text", against=against, max_difference=0).records == []


def test_ccnet_gives_an_unknown_word_all_of_unk():
    model = train_lines(*story(400, 0), order=3, min_count=2)
    text = "she saw the xqzvvt"
    (record,) = foreword.filter(model, [{"text": text}], field="text", ccnet=True).records
    assert record["perplexity"] == np.round(10 ** (-model.score(text, unk_penalty=0) / 5), 1)
