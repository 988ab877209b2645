import itertools
import math
import pickle

import numpy as np
import pytest
from decode_twins import LETTERS, hotword_bonus, noisy, spoken, spoken_letters, text_probs
from hypothesis import given
from hypothesis import strategies as st
from support import FALLBACK, ROOT, allowing, grammar_lines, may_warn, train_lines

import foreword
from foreword import Decoder
from foreword.uses.decode import beam_search
from foreword.uses.decode.hotwords import default_weight, read_hotwords
from foreword.uses.decode.search import lattice, transitions
from foreword.uses.unigrams import Unigrams, unigram_probs

pytestmark = may_warn(FALLBACK)

TINY = ["_", " ", "a", "b"]
TINY_WORDS = ["".join(word) for size in range(1, 6) for word in itertools.product("ab", repeat=size)]
SAID = "the cat sees a dog"
HEARD = "the cot sees a dug"
LONG = " ".join(grammar_lines(12, seed=7))


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def tiny_models():
    random = np.random.default_rng(0)
    lines = [*TINY_WORDS, *(" ".join(random.choice(TINY_WORDS[:6], 3)) for _ in range(30))]
    words = train_lines(*lines, order=3)
    return {
        "words": words,
        "stepped": foreword.mix([words, train_lines(*lines[::-1], order=1)], weights=[1, 1]),
        "subwords": train_lines(*lines, tokenizer="bpe:10", order=3),
        "chars": train_lines(*lines, tokenizer="chars", order=4),
    }


@pytest.fixture(scope="module")
def decoder(trigram):
    return Decoder(LETTERS, trigram)


@given(
    st.sampled_from(["words", "stepped", "chars", "subwords"]),
    st.integers(0, 5),
    st.integers(0, 10**6),
    st.sampled_from([{}, {"a": 1.0, "ab": 2.0, "a b": 1.5, "b a b": 3.0, "bb": -1.0}]),
)
def test_the_search_agrees_with_the_sum_over_all_alignments(tiny_models, kind, frames, seed, hotwords):
    lm = tiny_models[kind]
    probs = np.random.default_rng(seed).dirichlet([2] * len(TINY), frames).reshape(frames, len(TINY))
    expected = {
        text: math.log(prob) + 0.7 * lm.score(text) - 0.3 * len(text.split()) + hotword_bonus(text, hotwords)
        for text, prob in text_probs(probs, ["", *TINY[1:]]).items()
    }
    result = Decoder(TINY, lm, beam=5000, weight=0.7, penalty=0.3, hotwords=hotwords).decode(probs)
    best = sorted(expected.items(), key=lambda item: -item[1])[:10]
    assert [text for text, _ in result.alternatives] == [text for text, _ in best]
    assert [score for _, score in result.alternatives] == pytest.approx([score for _, score in best], abs=1e-3)
    assert (result.text, result.score) == result.alternatives[0]


@given(st.lists(st.integers(0, 900), max_size=12), st.integers(0, 5))
def test_any_chunking_gives_the_same_result(decoder, cuts, seed):
    frames = noisy(LONG[:300], seed)
    stream = decoder.stream()
    for piece in np.split(frames, sorted(cuts)):
        so_far = stream.feed(piece)
    streamed, whole = stream.finish(), decoder.decode(frames)
    assert (streamed.words, streamed.alternatives) == (whole.words, whole.alternatives)
    assert so_far[:100] == whole.text[:100]


@pytest.mark.parametrize("stepped", [False, True])
def test_forgetting_nodes_and_states_changes_nothing(trigram, monkeypatch, stepped):
    decoder = Decoder(LETTERS, foreword.mix([trigram, trigram], weights=[1, 1]) if stepped else trigram, beam=8)
    frames = noisy(LONG, 0)
    expected = decoder.decode(frames)
    monkeypatch.setattr(beam_search, "_FIRST_NODES", 16)
    monkeypatch.setattr(transitions, "_FIRST_SIZE", 4)
    monkeypatch.setattr(transitions, "_MAX_ENTRIES", 20)
    found = decoder.decode(frames)
    assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=0.01))


def test_the_lattice_has_alternatives_far_from_the_end(decoder):
    frames = spoken_letters("the cat sees a dog and " + LONG, "the dog sees a dog and " + LONG, doubt=0.5)
    result = decoder.decode(frames)
    assert {text[:7] for text, _ in result.alternatives[:2]} == {"the cat", "the dog"}
    assert min(result.words, key=lambda word: word.confidence) == result.words[1]
    assert result.words[1].confidence < 0.5 < 0.95 < result.words[2].confidence


def test_a_long_lattice_is_thinned_and_keeps_its_best_text(decoder, monkeypatch):
    frames = noisy(LONG * 3, 1, noise=3)
    whole = decoder.decode(frames)
    monkeypatch.setattr(beam_search, "_FIRST_NODES", 16)
    monkeypatch.setattr(lattice, "BASE_NODES", 0)
    thin = decoder.decode(frames)
    assert (thin.text, thin.score) == (whole.text, whole.score)
    assert len(thin._nodes) < len(whole._nodes) / 2
    assert len(thin.alternatives) == 10


def test_words_have_their_frames(decoder):
    words = decoder.decode(spoken_letters("the cat sees")).words
    assert [word[:3] for word in words] == [("the", 0, 8), ("cat", 12, 20), ("sees", 24, 35)]


@pytest.mark.parametrize("name", ["m.fw", "compact.fw", "m.arpa", "class", "lstm", "chars", "UPPER", "Title"])
def test_each_kind_and_format_mends_the_text(here, texts, trigram, lstm, name):
    if "." in name:
        trigram.save(name, compact=name == "compact.fw")
    lines = grammar_lines(300, 0)
    lm = {
        "class": lambda: foreword.train(texts["train"], model="class"),
        "lstm": lambda: lstm,
        "chars": lambda: train_lines(*lines, tokenizer="chars", order=6),
        "UPPER": lambda: train_lines(*map(str.upper, lines)),
        "Title": lambda: train_lines(*map(str.capitalize, lines)),
    }.get(name, lambda: name)()
    assert Decoder(LETTERS, lm).decode(spoken_letters(SAID, HEARD)).text == SAID


@pytest.mark.parametrize("layout", ["probing", "trie"])
def test_a_kenlm_binary_scores_as_it_does_alone(layout):
    lm = foreword.load(ROOT / f"tests/files/formats/kenlm.{layout}")
    text = " ".join(lm.vocabulary[3:6])
    result = Decoder(LETTERS, lm, weight=1, penalty=0).decode(spoken_letters(text))
    assert (result.text, result.score) == (text, pytest.approx(lm.score(text), abs=0.01))


def test_with_no_model_the_recogniser_decides():
    assert Decoder(LETTERS, None).decode(spoken_letters(SAID, HEARD)).text == HEARD


def test_an_unknown_word_stays_reachable_at_a_penalty(trigram):
    frames = spoken_letters("the bard sees", "the bard sees")
    assert Decoder(LETTERS, trigram).decode(frames).text == "the bard sees"
    frames = spoken_letters("the bird sees", "the bard sees", doubt=0.02)
    assert Decoder(LETTERS, trigram, weight=0.3, unk_penalty=0).decode(frames).text == "the bard sees"
    assert Decoder(LETTERS, trigram, weight=0.3, unk_penalty=50).decode(frames).text == "the bird sees"


def test_a_hotword_wins_only_where_it_is_whole(trigram):
    decoder = Decoder(LETTERS, trigram, hotwords={"Kat": 16, "Dug Out": 16})
    assert (
        decoder.decode(spoken_letters("the kat sees a dug", "the cat sees a dog", doubt=0.7)).text
        == "the kat sees a dog"
    )
    with pytest.warns(foreword.ForewordWarning, match="cannot spell the hotword 'Жук'"):
        Decoder(LETTERS, trigram, hotwords={"Жук": 2})


@pytest.mark.parametrize(
    "content",
    [
        "new york\t2.5\nroute 66\n",
        "\ufeffphrase;weight\r\n\r\nnew york;2,5\r\nroute 66;\r\n",
        '"new york",2.5\n"route 66"\n',
        '"phrase","weight"\n"new york","2.5"\n"route 66"\n',
        "new york\t2.5E+00\nroute 66\n",
        "new york :2.5\n route 66",
    ],
)
def test_hotwords_as_people_save_them(here, content):
    assert read_hotwords(here("h", content)) == {"new york": 2.5, "route 66": default_weight(2)}


@pytest.mark.parametrize(
    ("pieces", "wrong"),
    [
        ("▁the ▁c at ▁see s ▁ a ▁dog", "ot"),
        ("the Ġc at Ġsee s Ġ a Ġdog", "ot"),
        ("the c ##at see ##s a dog", "##ot"),
    ],
)
@pytest.mark.parametrize("tokens", ["words", "chars", "pieces"])
def test_subword_labels(pieces, wrong, tokens):
    said = pieces.split()
    labels = ["<blank>", *said, wrong, "<unk>"]
    lines = [pieces if tokens == "pieces" else SAID] * 3
    lm = train_lines(*lines, tokenizer="chars" if tokens == "chars" else "whitespace")
    result = Decoder(labels, lm).decode(spoken(labels, said, [*said[:2], wrong, *said[3:]]))
    assert result.text == SAID
    assert [word.text for word in result.words] == SAID.split()


@pytest.mark.parametrize(
    ("line", "tokenizer"), [("今天天气很好", "words"), ("今天天气很好", "chars"), ("今天 天气 很 好", "whitespace")]
)
def test_chinese_needs_no_spaces(line, tokenizer):
    labels = ["<blank>", *"今天气很好汽"]
    lm = train_lines(line, line, tokenizer=tokenizer, split="lines")
    result = Decoder(labels, lm).decode(spoken(labels, "今天天气很好", "今天天汽很好"))
    assert result.text == "今天天气很好"
    assert [(word.text, word.start) for word in result.words][2:4] == [("天", 6), ("气", 9)]


def test_the_blank_may_be_anywhere(trigram):
    frames = spoken_letters(SAID, HEARD)
    last = np.roll(frames, -1, axis=1)
    for labels, rows in [([*LETTERS[1:], ""], last), (LETTERS[1:], last), (["-", *LETTERS[1:]], frames)]:
        assert Decoder(labels, trigram).decode(rows).text == SAID
    with pytest.warns(foreword.ForewordWarning, match="column 0 looks like it"):
        Decoder(LETTERS[1:], trigram).decode(spoken_letters(SAID * 3))


def test_any_form_of_output(decoder):
    import torch

    log_probs = spoken_letters(SAID, HEARD)
    tensor = torch.tensor(log_probs, requires_grad=True)
    padded = np.stack([np.pad(log_probs, [(0, 9), (0, 0)], constant_values=value) for value in (0, -100)])
    forms = [
        np.exp(log_probs).astype(np.float16),
        log_probs + 20,
        np.where(log_probs < -9, -np.inf, log_probs),
        np.asfortranarray(log_probs)[None],
        log_probs.tolist(),
        tensor.bfloat16(),
        tensor.softmax(-1).bfloat16(),
    ]
    assert {result.text for result in [*decoder.decode_many(forms), *decoder.decode_many(padded)]} == {SAID}
    assert decoder.decode(log_probs[:0]).text == decoder.stream().finish().text == ""


def test_faulty_frames_are_named_and_leave_a_stream_whole(decoder):
    frames = spoken_letters(SAID)
    stream = decoder.stream()
    stream.feed(frames[:10])
    for faulty, message in [
        (np.where(np.arange(len(frames))[:, None] == 3, np.nan, frames), "frame 13 holds NaN"),
        (frames[:, 1:], "38 columns"),
        (frames.argmax(axis=1), "got int64"),
        (np.stack([frames, frames]), "call decode_many"),
    ]:
        with pytest.raises(foreword.ForewordError, match=message):
            stream.feed(faulty)
    stream.feed(frames[10:])
    assert stream.finish().text == SAID
    with pytest.raises(foreword.ForewordError, match="has finished"):
        stream.feed(frames)
    with pytest.raises(foreword.ForewordError, match="54 columns, and there are 39 labels"):
        decoder.decode(frames.T)


def test_a_model_that_does_not_fit_the_labels_is_named():
    with pytest.raises(foreword.ForewordError, match="cannot spell 100% of the model's tokens, such as '"):
        Decoder(LETTERS, train_lines("да нет", "нет да", "а да"))
    with pytest.warns(foreword.ForewordWarning, match=r"such as '\.'; train it with --alphabet"):
        Decoder(LETTERS, train_lines("the cat .", "the dog ."))
    with pytest.raises(foreword.ForewordError, match=r"cannot spell .* of the model's tokens, such as '"):
        Decoder(LETTERS, train_lines(*["даже нет", "нетто даже", "около даже"] * 9, tokenizer="bpe:20"))


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_a_model_of_other_subwords_reads_whole_words(case):
    lm = train_lines(*map(case, grammar_lines(300, 0)), tokenizer="bpe:50")
    capitals = [label.upper() for label in LETTERS]
    assert Decoder(LETTERS, lm).decode(spoken_letters(SAID, HEARD)).text == SAID
    assert Decoder(capitals, lm).decode(spoken_letters(SAID, HEARD)).text == SAID.upper()


@pytest.mark.parametrize("stepped", [False, True])
def test_tuning_lowers_the_error_rate(trigram, stepped):
    decoder = Decoder(LETTERS, foreword.mix([trigram, trigram], weights=[1, 1]) if stepped else trigram)
    said = {"a": "the dog sees a cat", "b": "the cot sees a dog"}
    frames = {"b": spoken_letters(said["b"], "the cat sees a dog", doubt=0.9), "a": spoken_letters(said["a"])}
    assert [result.text for result in decoder.decode_many(frames)] != [said[name] for name in frames]
    assert decoder.tune(frames, said) == {name: getattr(decoder, name) for name in ("weight", "penalty", "unk_penalty")}
    copy = pickle.loads(pickle.dumps(decoder))
    assert [result.text for result in copy.decode_many(frames)] == [said[name] for name in frames]


BYTES = ["<blank>", "▁", *(f"<0x{byte:02X}>" for byte in range(256) if byte != ord(" "))]


def spoken_bytes(said, heard=None, **options):
    said, heard = ([f"<0x{byte:02X}>".replace("<0x20>", "▁") for byte in one.encode()] for one in (said, heard or said))
    return spoken(BYTES, said, heard, **options)


@pytest.mark.parametrize("space", ["\n", "\t"])
def test_a_label_of_any_white_space_divides_words(trigram, space):
    decoder = Decoder(BYTES, trigram, hotwords={"a dog": 1})
    result = decoder.decode(spoken_bytes(SAID.replace(" ", space)))
    assert [word.text for word in result.words] == SAID.split()
    assert result.score == pytest.approx(decoder.decode(spoken_bytes(SAID)).score, abs=0.01)


@pytest.mark.parametrize(
    ("said", "heard", "tokenizer"),
    [("un café noir", "un cafè noir", "chars"), ("天气很好", "天汽很好", "chars"), ("天气很好", "天汽很好", "words")],
)
def test_a_character_may_come_byte_by_byte(said, heard, tokenizer):
    lm = train_lines(said, said, tokenizer=tokenizer, split="lines")
    result = Decoder(BYTES, lm, weight=1, penalty=0).decode(spoken_bytes(said))
    assert result.score == pytest.approx(lm.score(said), abs=0.05)
    assert Decoder(BYTES, lm).decode(spoken_bytes(said, heard, doubt=0.45)).text == said


def test_labels_of_bytes_spell_any_hotword():
    assert Decoder(BYTES, None, hotwords=["Жук"]).decode(spoken_bytes("Жук", "Жак", doubt=0.4)).text == "Жук"


def test_a_capital_sigma_may_end_a_word():
    labels = ["<blank>", "|", *"ΟΔΣΩ"]
    lm = train_lines("οδος", "οδος")
    assert Decoder(labels, lm).decode(spoken(labels, "ΟΔΟΣ", "ΟΔΩΣ")).text == "ΟΔΟΣ"


def test_label_files_may_list_more_or_fewer_than_the_columns(here, trigram):
    frames = spoken_letters(SAID, HEARD)
    icefall = ["<blk>", *LETTERS[1:], "#0", "#1"]
    tokens = here("tokens.txt", "".join(f"{label} {number}\n" for number, label in enumerate(icefall)))
    assert Decoder(tokens, trigram).decode(frames).text == SAID
    assert Decoder([*LETTERS, "<s>", "</s>"], trigram).decode(frames).text == SAID
    wider = np.pad(np.roll(frames, -1, axis=1), [(0, 0), (0, 2)], constant_values=-20)
    assert Decoder([*LETTERS[1:], "[PAD]"], trigram).decode(wider).text == SAID


def test_log_probabilities_may_be_rounded_to_integers(decoder):
    assert decoder.decode(spoken_letters(SAID, HEARD).round().astype(int).tolist()).text == SAID


def test_an_unsmoothed_model_does_not_misspell_what_it_rules_out():
    lm = train_lines("the cat sees a dog", "a dog likes the cat", smoothing="mle")
    said = "the dog likes a"
    assert Decoder(LETTERS, lm).decode(spoken_letters(said, "the dog lykes e", doubt=0.999)).text == said


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_damaged_model_cannot_hang_the_search(trigram, monkeypatch, value):
    stepper = trigram.backend.stepper
    probs = stepper.distribution(b"")
    probs[0] = value  # of <unk>
    monkeypatch.setattr(type(stepper), "distribution", lambda *_: probs)
    assert np.isfinite(unigram_probs(trigram.backend)).all()
    assert math.isfinite(Decoder(LETTERS, trigram).decode(spoken_letters("the bard sees")).score)


def test_a_forgotten_state_does_not_pass_its_key_on(trigram):
    cache = transitions.TransitionCache(foreword.mix([trigram, trigram], weights=[1, 1]).backend.stepper)

    def key_after(token):
        cache.arrays.queries[0] = (token, transitions.START, token)
        cache.arrays.counts["queries"] = 1
        cache.answer()
        return cache.arrays.state_keys[cache.arrays.counts["states"][0] - 1]

    first = key_after(trigram.vocabulary.index("the"))
    cache.keep_only(np.array([transitions.START]))
    assert key_after(trigram.vocabulary.index("a")) != first


def test_the_text_so_far_is_that_of_a_new_stream(decoder, monkeypatch):
    monkeypatch.setattr(beam_search, "_FIRST_NODES", 16)
    frames = noisy(LONG, 1)
    stream = decoder.stream()
    for end in range(23, len(frames), 23):
        assert stream.feed(frames[end - 23 : end]) == decoder.stream().feed(frames[:end])


def test_punctuation_that_the_labels_lack_does_not_mislead_the_tuning(trigram):
    frames = [spoken_letters("the cat sees a dog", "the cot sees a dug")]
    marked, bare = (Decoder(LETTERS, trigram, weight=0) for _ in range(2))
    assert marked.tune(frames, ["The. Cat. Sees. A. Dog."]) == bare.tune(frames, ["the cat sees a dog"])
    assert marked.decode(frames[0]).text == "the cat sees a dog"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the cat sat down", "mcgee"),
        ("THE CAT SAT DOWN [noise]", "MCGEE"),
        ("The cat sat down", "McGee"),
        ("Ann Lee Bo Diaz", "Mcgee"),
    ],
)
def test_a_word_is_put_into_the_models_case(text, expected):
    words = text.split()
    assert Unigrams(words, np.full(len(words), 1 / len(words))).letter_case()("McGee") == expected
