"""Whisper as a recogniser: a tiny random network, whose probabilities a script replaces where the text matters."""

import json
import weakref
from collections import Counter
from itertools import combinations_with_replacement, pairwise
from pathlib import Path

import numpy as np
import pytest
from support import FALLBACK, allowing, may_warn

import foreword
from foreword.errors import ForewordError
from foreword.uses.decode.pieces.repetition import second_turn

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")
pytest.importorskip("tokenizers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from tiny_recognizers import END, NO_SPEECH, SPECIAL, START, WINDOW_SECONDS, WORDS, saved_whisper, whisper_tokenizer  # noqa: E402

from foreword.uses.decode.recognizers.families import load_recognizer  # noqa: E402
from foreword.uses.decode.whisper import alignment  # noqa: E402
from foreword.uses.decode.whisper.network import NO_PARENT, Addition, TokenTree, WhisperNetwork  # noqa: E402

RATE = 16_000


@pytest.fixture(scope="module")
def tokenizer():
    return whisper_tokenizer()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return saved_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
@allowing(FALLBACK)
def lm():
    return foreword.train([line.split() for line in ["the cat sees a dog", "thank you very much for coming"] * 9])


@pytest.fixture
def script(monkeypatch, tokenizer):
    """`script({text: probability})` has Whisper hear these texts in every window. Returns the prompts that it gets."""
    real_decode = WhisperNetwork.decode

    def play(texts, no_speech=0.0):
        following = {
            (): Counter({NO_SPEECH: no_speech, "<|de|>": 0.6 * (1 - no_speech), "<|en|>": 0.4 * (1 - no_speech)})
        }
        for text, prob in texts.items():
            tokens = (SPECIAL[-1], *tokenizer.tokenize(f" {text}"), END)
            for at in range(1, len(tokens)):
                following.setdefault(tokens[:at], Counter())[tokens[at]] += prob
        paths = weakref.WeakKeyDictionary()
        prompts = set()

        def decode(network, additions, queries=None):
            real_decode(network, additions, queries)
            rows = []
            for tree, parents, tokens in additions:
                nodes = paths.setdefault(tree, [])
                for parent, token in zip(parents, tokenizer.convert_ids_to_tokens(list(tokens)), strict=True):
                    nodes.append(path := (*(() if parent == NO_PARENT else nodes[parent]), token))
                    prompts.update([path] * (token == SPECIAL[-1]))
                    probs = following.get(path[3:], {END: 1})
                    rows.append(torch.full([len(tokenizer)], 1e-30))
                    rows[-1][tokenizer.convert_tokens_to_ids(list(probs))] += torch.tensor(list(probs.values()))
            return torch.stack(rows)

        monkeypatch.setattr(WhisperNetwork, "decode", decode)
        network_logits = property(lambda _: torch.log, lambda *_: None)
        monkeypatch.setattr(WhisperNetwork, "logits", network_logits, raising=False)
        return prompts

    return play


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.5, 0.5, int(seconds * RATE)).astype(np.float32)


def heard(folder, *arguments, **options):
    return foreword.Recognizer(folder, *arguments, **options).transcribe(noise(3))


@torch.inference_mode()
def test_a_tree_of_tokens_scores_as_transformers_does_each_path(folder):
    own = load_recognizer(folder, "cpu", "exact")._network
    twin = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    sounds = [noise(0.7), noise(3.1), noise(WINDOW_SECONDS)]
    trees = list(map(TokenTree, own.encode(sounds)))
    own.decode([tree.chain(NO_PARENT, [5, 6, 7]) for tree in trees])
    own.decode([Addition(trees[0], [0] * 300, [1] * 300)])  # so that its cache grows
    logits = own.logits(own.decode([Addition(tree, [2, 0, len(tree) + 1], [8, 9, 10]) for tree in trees]))
    for sound, rows in zip(sounds, logits.split(3), strict=True):
        features = extractor(sound, sampling_rate=RATE, return_tensors="pt").input_features
        for path, row in zip([[5, 6, 7, 8], [5, 9], [5, 9, 10]], rows, strict=True):
            wanted = twin(features, decoder_input_ids=torch.tensor([path])).logits[0, -1]
            torch.testing.assert_close(row, wanted, atol=1e-3, rtol=0)


@torch.inference_mode()
def test_a_frame_of_padding_stands_for_its_neighbours(folder):
    """With no position embeddings the frames of padding are all alike, so leaving some out changes nothing."""
    networks = [load_recognizer(folder, "cpu", precision)._network for precision in ("exact", "fast")]
    for network in networks:
        network._encoder.embed_positions.weight.zero_()
    exact, fast = (network.encode([noise(0.5)])[0] for network in networks)
    assert fast.keys[0].shape[1] < 0.6 * exact.keys[0].shape[1]
    states = [networks[0].decode([TokenTree(audio).chain(NO_PARENT, [5, 6])]) for audio in (exact, fast)]
    torch.testing.assert_close(*states, atol=1e-3, rtol=0)


def test_hotwords_are_chosen_in_any_pieces_and_spelt_as_listed(folder, script):
    script({"Graham sees a dog.": 0.95, "Graeme sees a dog.": 0.05})
    assert heard(folder).text == "Graham sees a dog."
    assert heard(folder, None, ["GRAEME", "Okafor"]).text == "GRAEME sees a dog."
    assert heard(folder, None, ["GRAEME"], beam=1).text == "Graham sees a dog."


def test_a_model_mends_several_places_of_a_text(folder, script, lm):
    first, second = {"cap": 0.55, "cat": 0.45}, {"fog": 0.55, "dog": 0.45}
    script({f"The {one} sees a {other}.": first[one] * second[other] for one in first for other in second})
    assert [text for text, _ in heard(folder).nbest(1)] == ["The cap sees a fog."]
    assert heard(folder, lm).text == heard(folder, also=lm).text == "The cat sees a dog."


def test_nothing_implausible_wins_at_any_weight(folder, script, lm):
    script({"thank Graham": 0.6, "thank you very much for coming": 0.4 - 1e-5, "thank Gray": 1e-5})
    assert heard(folder, lm, {"Gray": 500}, weight=5, penalty=-20).text == "thank Graham"


def test_a_text_that_stops_early_does_not_win(folder, script):
    script({"The cat": 0.4} | {f"The cat sees a {word} and runs home": 0.2 for word in ("dog", "fog", "dock")})
    assert heard(folder).text.endswith("and runs home")


def test_a_loop_is_cut_and_a_spoken_repeat_stays(folder, script):
    script({"The cat" + " and then" * 40: 0.9, "The cat and then and it runs": 0.1})
    assert heard(folder).text == "The cat and then and it runs"
    script({"it runs and runs and runs and runs and runs": 1})
    assert heard(folder).text == "it runs and runs and runs and runs and runs"
    assert second_turn([1, 2, 3, 4, 3, 4, 3, 4, 3, 4, 3]) == range(4, 6)
    assert second_turn([1, 2, 3, 4, 3, 4, 5, 3, 4, 3, 4]) is None


@pytest.mark.parametrize(
    ("turn", "rest"),
    [
        (" ია", " დედა და მამა"),
        (" да", " мама и мама"),
        (" 好", "的妈妈的妈妈"),
        (" a dog", " and the cat and the cat runs"),
    ],
)
def test_the_text_after_a_loop_may_repeat_its_bytes_and_words(folder, script, turn, rest):
    script({(turn * 40).strip(): 0.9, turn.strip() + rest: 0.1})
    assert heard(folder, beam=1).text == turn.strip() + rest


def test_a_loop_is_not_left_for_a_comma_and_the_last_of_several_ends_the_text(folder, script):
    script({"The cat" + " runs" * 60: 0.6, "The cat runs," + " runs" * 60: 0.3, "The cat runs home": 0.1})
    assert heard(folder, beam=1).text == "The cat runs home"
    words = ["cat", "dog", "fog", "hat", "cap", "dock"]
    script({" ".join(words[:at] + [words[at]] * 60): 0.1**at for at in range(len(words))})
    assert heard(folder, beam=1).text == "cat dog fog hat"


def test_noise_gets_no_text(folder, script, lm):
    guesses = {f"{word}{mark}": 1 for word in WORDS.split() for mark in ".,!"}
    script(guesses, no_speech=0.9)
    assert heard(folder, lm, ["Graham"]).text == ""
    script({"thank" + " you" * 50: 0.9, "thank you": 0.1}, no_speech=0.5)
    assert heard(folder).text == ""
    script({"thank you": 1}, no_speech=0.9)
    assert heard(folder).text == "thank you"


@pytest.mark.parametrize(("language", "token"), [(None, "<|de|>"), ("en-GB", "<|en|>"), ("German", "<|de|>")])
def test_the_language_is_detected_or_given(folder, script, language, token):
    prompts = script({"a dog": 1})
    heard(folder, language=language)
    assert prompts == {(START, token, "<|transcribe|>", "<|notimestamps|>")}


def test_an_unknown_language_is_refused(folder):
    with pytest.raises(ForewordError, match="lacks the language 'fr'; it has de, en"):
        foreword.Recognizer(folder, language="fr")


def test_long_audio_goes_in_windows_whose_words_are_in_order(folder, script):
    script({"a dog": 1})
    recognizer = foreword.Recognizer(folder)
    words = recognizer.transcribe(np.concatenate([noise(1.5), np.zeros(9 * RATE), noise(1)])).words
    assert [word.text for word in words] == ["a", "dog"] * 2
    assert all(word.start < word.end and word.start <= following.start for word, following in pairwise(words))
    assert words[1].start < WINDOW_SECONDS * recognizer.frame_rate < words[2].start


def many_words():
    """More tokens than a window holds, with no loop."""
    return " ".join(np.random.default_rng(0).permutation(WORDS.split() * 4))


def test_a_window_with_too_many_tokens_is_heard_in_two_parts(folder, script, monkeypatch):
    script({many_words(): 1})
    in_whole = WhisperNetwork.decode
    script({"a dog": 1})
    in_part = WhisperNetwork.decode

    def decode(network, additions, queries=None):
        is_whole = additions[0].tree.audio.frames == network.window_frames
        return (in_whole if is_whole else in_part)(network, additions, queries)

    monkeypatch.setattr(WhisperNetwork, "decode", decode)
    sound = np.concatenate([noise(1.25), np.zeros(RATE // 2), noise(2.25)])
    recognizer = foreword.Recognizer(folder)
    results = recognizer.transcribe_many([sound, sound], threads=1)
    assert [result.text for result in results] == ["a dog a dog"] * 2
    starts = [word.start / recognizer.frame_rate for word in results[1].words]
    assert starts[1] < 1.75  # the pause ends
    assert starts[2] > 1.25  # and begins


def test_the_limit_on_the_speaking_rate_counts_no_bytes_inside_a_character(folder, script):
    georgian = "".join(map(chr, range(0x10D0, 0x10E0)))  # each letter is three tokens
    recognizer = foreword.Recognizer(folder)
    script({georgian: 1})
    assert recognizer.transcribe(noise(0.3)).text == georgian
    script({many_words(): 1})
    assert recognizer.transcribe(noise(0.3)).text.split() == many_words().split()[:24]


def test_a_random_network_gives_the_same_in_any_batch(folder):
    recognizer = foreword.Recognizer(folder, hotwords=["cat"], precision="exact", beam=2)
    sounds = [noise(0.2), noise(0.3)]
    texts = [transcript.text for transcript in recognizer.transcribe_many(sounds)]
    assert texts == [recognizer.transcribe(sound).text for sound in sounds]
    assert all(texts)


@may_warn(FALLBACK)
def test_the_command_tunes_and_writes_subtitles(cli, here, folder, script, lm):
    script({"The cap sees a dog.": 0.97, "The cat sees a dog.": 0.03})
    lm.save("m.fw")
    for name in ("dev", "call"):
        soundfile.write(f"{name}.wav", noise(2), RATE)
        here(f"{name}.csv", f"path,text\n{name}.wav,the cat sees a dog\n")
    command = "decode", "m.fw", "call.csv", "--recognizer", folder, "--json"
    summary = json.loads(cli(*command, "--tune", "dev.csv", "-o", "call.srt").out)
    assert (summary["wer_before"], summary["wer_after"]) == (20, 0)
    assert "The cat sees a dog." in Path("call.srt").read_text()


@pytest.mark.parametrize("seed", range(5))
def test_warping_finds_the_best_monotonic_path(seed):
    fit = np.random.default_rng(seed).normal(size=(3, 6)).astype(np.float32)

    def total(starts):
        """A token may share its last frame with the next, and must if it has no other."""
        spans = list(pairwise([*starts, fit.shape[1]]))
        own = sum(row[start:end].sum() for row, (start, end) in zip(fit, spans, strict=True))
        shared = ((row[end], start == end) for row, (start, end) in zip(fit, spans[:-1], strict=False))
        return own + sum(value if must else max(0, value) for value, must in shared)

    best = np.full((4, 7), -np.inf, np.float32)
    best[0, 0] = 0
    starts = np.zeros(3, np.int64)
    alignment._warp(fit, best, starts)
    assert total(starts) == pytest.approx(max(total((0, *rest)) for rest in combinations_with_replacement(range(6), 2)))


def test_a_token_gets_the_frames_that_it_attends_to_without_the_pauses():
    attention = torch.eye(3).repeat_interleave(torch.tensor([10, 30, 10]), dim=1)[None]
    assert alignment.token_starts(attention).tolist() == [0, 10, 40]
    sounding = alignment.sounding_frames(
        noise(1) * np.repeat([1, 0, 1, 0], [320 * 12, 320 * 13, 320 * 10, 320 * 15]), 320
    )
    assert alignment.without_pauses(10, 40, sounding) == (25, 35)
