"""`complete`, as someone who types meets it, with every tokenizer."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prose import CHINESE, ENGLISH
from support import FALLBACK, MIXED_VOCABULARIES, ROOT, grammar_lines, may_warn, train_lines

import foreword
from foreword.model.prediction import sampler
from foreword.model.settings import SamplingSettings
from foreword.text.spelling import usual
from foreword.text.spelling.folding import single_edits
from foreword.uses.complete.completer import Completer
from foreword.uses.complete.finishing import finish
from foreword.uses.complete.typed import PASSAGE

pytestmark = may_warn(FALLBACK)

PROSE = ["words", "lowercase", "chars", "bpe", "lowercase-bpe", "byte-fallback", "byte-level", "word-ends"]


def learnt_tokenizer(name, lines, folder):
    import sentencepiece
    import tokenizers

    if name == "byte-fallback":
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_prefix=str(folder / "own"),
            vocab_size=340,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.98,
            minloglevel=2,
        )
        return folder / "own.model"
    engine = {
        "byte-level": tokenizers.ByteLevelBPETokenizer,
        "word-ends": lambda: tokenizers.CharBPETokenizer(bert_normalizer=False, split_on_whitespace_only=True),
        "wordpiece": tokenizers.BertWordPieceTokenizer,
    }[name]()
    size = {"byte-level": 300 if lines is ENGLISH else 256, "word-ends": 90, "wordpiece": 90}[name]
    engine.train_from_iterator(lines, vocab_size=size, show_progress=False)
    engine.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    @cache
    def model(name, chinese=False):
        lines = CHINESE if chinese else ENGLISH
        options = {
            "words": {"tokenizer": "words", "order": 4},
            "lowercase": {"tokenizer": "words", "order": 4, "normalize": ["lower", "accents"]},
            "chars": {"tokenizer": "chars"},
            "bpe": {"tokenizer": "bpe:90"},
            "lowercase-bpe": {"tokenizer": "bpe:90", "lowercase": True},
        }.get(name) or {"tokenizer": learnt_tokenizer(name, lines, tmp_path_factory.mktemp(name))}
        return train_lines(*lines, **{"order": 12, **options})

    return model


def taken(text, suggestion):
    return text[: len(text) - suggestion.replaces] + suggestion.text


def offered(lm, text, k=5, blocked=None):
    return [taken(text, suggestion) for suggestion in lm.complete(text, k=k, blocked=blocked)]


@pytest.mark.parametrize("name", PROSE)
@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("It is a tru", "It is a truth"),
        ("It is a truth ", "It is a truth universally"),
        ("Then Mr. ", "Then Mr. Darcy"),
        ("Then Mr. Darcy walked home with eliz", "Then Mr. Darcy walked home with Elizabeth"),
        ("Then Mr. Darcy walked home with elzi", "Then Mr. Darcy walked home with Elizabeth"),
        ("It is a truth unversal", "It is a truth universally"),
        ("I am very happy, and I dont", "I am very happy, and I don't"),
        ("We have don'", "We have don't"),
        ("I am very happy, and I don’", "I am very happy, and I don’t"),
        ("We have done with the cafe", "We have done with the café"),
        ("I am very happy,", "I am very happy, and"),
        ("It was a fine day. Th", "It was a fine day. Then"),
        ("It was a fine day. I am ", "It was a fine day. I am very"),
        ("It is a TRU", "It is a TRUTH"),
        ("😀\n\nIt is a tru", "😀\n\nIt is a truth"),
        ('She said, "', 'She said, "Come'),
    ],
)
def test_the_best_suggestion(model, name, text, best):
    found = offered(model(name), text)[0]
    assert (found.rstrip(".,") if name == "word-ends" else found) == best  # its pieces may end in a mark


@pytest.mark.parametrize("name", PROSE[:-1])
def test_marks_attach_and_the_next_sentence_starts(model, name):
    lm = model(name)
    assert offered(lm, "I am very happy ", k=2) == ["I am very happy,", "I am very happy."]
    for text in ("I am very happy.", "I am very happy. "):
        assert offered(lm, text, k=2) == ["I am very happy. It", "I am very happy. I"]
    assert offered(lm, "", k=2) == ["It", "I"]
    quote = lm.complete("She said, ")[0]
    assert (quote.text, quote.replaces, quote.space_after) == ('"', 0, False)


@pytest.mark.parametrize("lowercase", [False, True])
def test_a_word_on_its_own_has_its_usual_spelling(lowercase):
    lm = train_lines(*ENGLISH, *["Don't go."] * 5, tokenizer="words", lowercase=lowercase)
    best = {text: lm.complete(text)[0].text for text in ("eliz", "elzi", "dont", "Dont", "univers")}
    assert list(best.values()) == ["Elizabeth", "Elizabeth", "don't", "Don't", "universally"]


@pytest.mark.parametrize("text", ['It was a fine day."', 'She said, "Come home."', "It was a fine day.'"])
def test_a_space_follows_a_closing_quotation_mark(model, text):
    assert next(row.text for row in model("words").complete(text) if row.text.strip().isalpha()).startswith(" ")


@pytest.mark.parametrize("name", ["words", "lowercase", "chars", "bpe", "byte-fallback", "byte-level"])
def test_curly_quotation_marks_are_read_as_the_straight_ones_of_the_training_text(model, name):
    assert offered(model(name), "She said, “")[0] == "She said, “Come"
    if name != "byte-fallback":  # it has one piece for the stop and the mark, so neither form is offered after the stop
        assert offered(model(name), "She said, “Come home.")[0] == "She said, “Come home.”"


@pytest.mark.parametrize("tokenizer", ["words", "chars"])
def test_plain_marks_are_read_as_the_typeset_ones_of_the_training_text(tokenizer):
    lm = train_lines(
        *["She said, “Come home.”", "It was late—very late.", "It was a day."] * 9, tokenizer=tokenizer, order=8
    )
    assert offered(lm, 'She said, "')[0] == 'She said, "Come'
    assert offered(lm, 'She said, "Come home.')[0] == 'She said, "Come home."'
    assert offered(lm, "It was late--")[0] == "It was late--very"


def test_wordpieces_are_joined(model):
    assert offered(model("wordpiece"), "It is a truth univ")[0] == "It is a truth universally"
    assert offered(model("wordpiece"), "I am very happy ")[0] == "I am very happy,"


@pytest.mark.parametrize("name", ["words", "chars", "bpe", "byte-level"])
def test_a_script_without_spaces(model, name):
    lm = model(name, chinese=True)
    best = lm.complete("这是一个")[0]
    assert (best.text[0], best.replaces, best.space_after) == ("软", 0, False)
    assert offered(lm, "这是一个软件包。")[0].startswith("这是一个软件包。这")
    assert offered(lm, "我们使用软件包")[0] == "我们使用软件包。"


def test_text_that_was_tokenized_for_training_is_read_as_people_type_it():
    lm = train_lines(*["the cat , however , sleeps .", "a cat sings ."] * 9, *["这 是 一个 软件包 。"] * 9, order=3)
    assert offered(lm, "The cat, however, s")[0] == "The cat, however, sleeps"
    assert offered(lm, "the cat ")[0] == "the cat ,"
    assert offered(lm, "a cat sings. (ho")[0] == "a cat sings. (however"
    assert offered(lm, "这是一个")[0] == "这是一个软件包"
    assert offered(lm, "这是一个软")[0] == "这是一个软件包"


def test_a_word_model_gives_the_probabilities_of_predict(trigram, lstm):
    for lm in (trigram, lstm, foreword.mix([trigram, lstm], weights=[1, 1])):
        for context, begun in [("the cat sees a ", ""), ("the ", "th"), ("two dog s ", "c"), ("the ", "")]:
            expected = [row for row in lm.predict(context, k=9, prefix=begun) if row[0] != "</s>"][:4]
            found = lm.complete(context + begun, k=4)
            assert [row.text for row in found] == [word for word, _ in expected]
            assert [row.probability for row in found] == pytest.approx([prob for _, prob in expected])
    assert trigram.complete("the qqqq") == []


@pytest.mark.parametrize("tokenizer", ["chars", "bpe:50"])
def test_the_search_finds_the_likeliest_whole_words(texts, tokenizer):
    lm = foreword.train(texts["valid"], tokenizer=tokenizer, order=8)
    words = foreword.train(texts["valid"], order=1).vocabulary[3:]
    for context in ("the cat sees a ", "two ", "a dog "):
        expected = sorted(((lm.probability(word, context), word) for word in words), reverse=True)[:3]
        found = lm.complete(context, k=3)[:1] if context == "a dog " else lm.complete(context, k=3)
        assert [row.text for row in found] == [word for _, word in expected][: len(found)]
        assert [row.probability for row in found] == pytest.approx([p for p, _ in expected][: len(found)], rel=0.1)


@pytest.mark.parametrize("name", ["lowercase", "chars", "byte-level", "word-ends"])
@given(
    st.lists(st.sampled_from([*"aIt'’-.,\" \n\t这é😀\u0301İß▁。", "<s>", "<unk>", "tru", "Mr. "]), max_size=8).map(
        "".join
    )
)
def test_any_text_gets_sound_edits(model, name, text):
    lm = model(name)
    found = lm.complete(text, k=3)
    assert len({row.text for row in found}) == len(found) <= 3
    assert [row.probability for row in found] == sorted((row.probability for row in found), reverse=True)
    for row in found:
        assert row.text.strip()
        assert 0 < row.probability <= 1.0001
        assert 0 <= row.replaces <= len(text)
        assert len(text[len(text) - row.replaces :].split()) <= 1
        assert not any(mark in row.text for mark in ("▁", "Ġ", "<", "\ufffd", "\n"))
    finished = finish(lm._completer, text, SamplingSettings(seed=0, max_tokens=9))
    assert len(text[len(text) - finished.replaces :].split()) <= 1


@pytest.mark.parametrize("name", PROSE)
def test_finishing_keeps_what_was_typed(model, name):
    for text, expected in [
        ("it was  a fine day. Then Mr. Darcy ", "it was  a fine day. Then Mr. Darcy walked home with Elizabeth."),
        ("It is a truth univers", "It is a truth universally known."),
    ]:
        assert taken(text, finish(model(name)._completer, text, SamplingSettings(temperature=0))) == expected


def test_finishing_stops_at_the_end_of_a_sentence_in_a_paragraph(monkeypatch):
    lm = train_lines(*["It is Mr. Darcy. Then he walked home, and on and on."] * 9, tokenizer="chars", order=9)
    monkeypatch.setattr(sampler, "draw", draw := Mock(wraps=sampler.draw))
    assert finish(lm._completer, "It is ", SamplingSettings(temperature=0)).text == "Mr. Darcy."
    assert draw.call_count <= len(" Mr. Darcy. Then")


def one_slip_apart(one, other):
    if len(one) != len(other):
        short, long = sorted([one, other], key=len)
        return any(long[:at] + long[at + 1 :] == short for at in range(len(long)))
    wrong = [at for at in range(len(one)) if one[at] != other[at]]
    return len(wrong) <= 1 or (
        len(wrong) == 2
        and one[wrong[0] : wrong[0] + 2] == other[wrong[0] : wrong[0] + 2][::-1]
        and wrong[1] == wrong[0] + 1
    )


@given(
    st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=20), st.text("abcd", min_size=3, max_size=5)
)
def test_typo_matches_are_those_of_a_plain_comparison(words, typed):
    near = [at for at, word in enumerate(words) if any(one_slip_apart(word[:n], typed) for n in range(len(word) + 1))]
    starts = (typed, *single_edits(sorted(words), typed))
    assert [at for at, word in enumerate(words) if word.startswith(starts)] == near


def test_usual_spellings_are_stored_and_survive_pruning(here, model):
    lm = model("lowercase")
    assert usual.unpack(lm.backend.lexicon.usual_spellings).items() >= {"i": "I", "cafe": "café"}.items()
    lm.save("m.fw")
    copies = foreword.load("m.fw"), pickle.loads(pickle.dumps(lm)), foreword.prune(lm, size="90%")
    assert [copy.complete("with eliz")[0].text for copy in copies] == ["Elizabeth"] * 3
    assert "usual_spellings" not in model("words").backend.pack().arrays


@may_warn(MIXED_VOCABULARIES)
@pytest.mark.parametrize("merge", [False, True])
def test_a_mixture_keeps_the_usual_spellings_of_its_parts(here, merge):
    options = {"tokenizer": "words", "split": "lines", "lowercase": True, "order": 2}
    novel = train_lines(*ENGLISH, **options)
    other = train_lines(*["We met Holmes in the True Briton."] * 3, **options)
    foreword.mix([novel, other], weights=[1, 1], merge=merge).save("m.fw")
    best = [foreword.load("m.fw").complete(text)[0].text for text in ("with eliz", "met holm", "a true")]
    assert best == ["Elizabeth", "Holmes", "true"]

    unspelt = train_lines(*map(str.lower, ENGLISH), **options)
    assert unspelt.vocabulary == novel.vocabulary
    assert foreword.mix([unspelt, novel], weights=[1, 1], merge=merge).complete("with eliz")[0].text == "Elizabeth"


def test_a_word_with_marks_attached_has_its_usual_spelling():
    lm = train_lines(*ENGLISH, "We saw Elizabeth there, i.e. here.", tokenizer="whitespace", lowercase=True, order=3)
    assert offered(lm, "We saw Elizabeth there, ")[0].endswith(" i.e.")
    assert offered(lm, "home with eliz")[0] == "home with Elizabeth."


def test_a_name_after_a_title_outvotes_a_heading():
    lm = train_lines(*ENGLISH, "ABOUT DARCY", tokenizer="words", lowercase=True, order=3)
    assert offered(lm, "Then Mr. ")[0] == "Then Mr. Darcy"


def test_a_model_in_capitals_is_offered_in_the_usual_spelling():
    lm = train_lines(*ENGLISH, normalize=["upper", "punctuation"], order=3)
    assert offered(lm, "It was a fine day. Then Mr. Darcy w")[0].endswith(" walked")
    assert offered(lm, "It was a fine day. th")[0] == "It was a fine day. Then"
    assert offered(lm, "home with ")[0] == "home with Elizabeth"


@pytest.mark.parametrize(
    "path",
    [path for path in sorted((ROOT / "tests/files").glob("format-*/*.fw")) if "classifier" not in path.name],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_stored_models_of_every_kind_complete(path):
    lm = foreword.load(path)
    if not lm.vocabulary.has_spellings:
        with pytest.raises(foreword.ForewordError, match="needs the model's words"):
            lm.complete("")
        return
    word = next(row.text for row in lm.complete("", k=9) if row.text.isalpha())
    assert word.lower() in [row.text.lower() for row in lm.complete(word[:2], k=9)]


def test_threads_and_earlier_calls_change_nothing(lstm):
    texts = [line[:end] for line in ("the cat sees a dog", "two bird s chase the old cat") for end in range(len(line))]
    expected = [offered(pickle.loads(pickle.dumps(lstm)), text) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: offered(lstm, text), texts[::-1])) == expected[::-1]


def test_only_the_end_of_a_long_text_is_read(model):
    assert model("chars").complete("x" * 10**6 + ". It is a tru")[0].text == "truth"
    assert model("words").complete("x" * 10**6) == []


def test_mistakes_are_named(trigram):
    for arguments, cause in [
        ((["the"],), "text that has been typed"),
        (("the", 0), "at least 1"),
        (("\ud800",), "not a"),
    ]:
        with pytest.raises(foreword.ForewordError, match=cause):
            trigram.complete(*arguments)


@may_warn("no word that the model")
def test_the_command_gives_the_same(cli, model):
    (lm := model("lowercase")).save("m.fw")
    printed = cli("predict", "m.fw", "I am very happy ", "--complete", "--json", "-k", 3).out.splitlines()
    assert list(map(json.loads, printed)) == [row._asdict() for row in lm.complete("I am very happy ", k=3)]
    assert cli("predict", "m.fw", "eliz", "--complete").out.startswith("Elizabeth\t4\t")
    assert "fits the end of 'qqqq'" in cli("predict", "m.fw", "qqqq", "--complete").err
    assert "at the end of CONTEXT" in cli("predict", "m.fw", "--complete", "--prefix", "e", fails=True).err


@pytest.mark.parametrize("name", PROSE)
@pytest.mark.parametrize(
    "between", [" and ", ". It was a fine day with ", "\n", "\r\n\r\nIt is ", " and so on" * 300 + " "]
)
def test_a_word_that_was_typed_earlier_is_offered(model, name, between):
    assert "Moriarty" in [row.text for row in model(name).complete(f"We met Moriarty{between}Mor")]
    assert "Moriarty" not in [row.text for row in model(name).complete(f"We met Holmes{between}Mor")]


def test_a_phrase_that_was_typed_earlier_is_continued(model):
    text = (
        "We met Professor Moriarty.\nIt is Professor Moriarty.\nPoor Professor Moriarty!\n"
        + "It was a fine day.\n" * 200
    )
    assert model("words").complete(text + "Then Professor ")[0].text == "Moriarty"
    assert model("words").complete(text + "Then morair")[0].text == "Moriarty"


def test_the_more_recent_of_two_words_comes_first(model):
    for old, recent in [("Zorro", "Zoltan"), ("Zoltan", "Zorro")]:
        assert (
            model("words").complete(f"We met {old}. {'It was a day. ' * 9}We met {recent}. Then zo")[0].text == recent
        )


@pytest.fixture(scope="module")
def gated():
    return foreword.load(ROOT / "tests/files/format-2/gated.fw")


def test_a_model_of_documents_reads_the_earlier_lines(gated):
    lines = "\n".join(grammar_lines(9, seed=3))
    for text in (f"{lines}\n", f"{lines}\nthe old ", f"{lines}\r\n\r\nthe "):
        context = gated._completer.tracker.context_after(*gated._completer.window(text))
        assert context.probs == pytest.approx(gated.distribution(gated.start(text, document=True)), rel=1e-3)


def test_edits_and_other_texts_change_nothing_in_a_long_text(gated):
    text = ". ".join(grammar_lines(12, seed=3)).replace(". two", "\ntwo") + " quokka\nthe qu"
    texts = [text[:end] for end in range(len(text), 0, -29)] + [text.replace("the", "a", 1), text]
    expected = [Completer(gated.backend).complete(text, 5) for text in texts]
    with ThreadPoolExecutor(3) as pool:
        found = [*map(gated.complete, texts[::-1]), *pool.map(gated.complete, texts)]
    for rows, wanted in zip(found, expected[::-1] + expected, strict=True):
        assert [row.text for row in rows] == [row.text for row in wanted]
        assert [row.probability for row in rows] == pytest.approx([row.probability for row in wanted], rel=1e-3)


@given(
    st.lists(st.sampled_from(["a" * 70, "b ", "c " * 140, ".", '"', " ", "\n", "。"]), max_size=12).map("".join),
    st.data(),
)
def test_later_typing_never_changes_a_passage(text, data):
    if found := PASSAGE.match(text[: data.draw(st.integers(0, len(text)))]):
        assert PASSAGE.match(text)[0] == found[0]


@pytest.mark.parametrize("name", ["words", "lowercase"])
def test_a_word_that_is_typed_in_full_is_followed_by_its_marks(model, name):
    word, comma, stop = model(name).complete("I am very happy", k=3)
    assert [(row.text, row.replaces, row.space_after) for row in (word, comma, stop)] == [
        ("happy", 5, True),
        (",", 0, True),
        (".", 0, True),
    ]
    assert comma.probability == pytest.approx(
        word.probability * model(name).complete("I am very happy ")[0].probability
    )


def test_a_quotation_mark_opens_although_the_text_starts_inside_a_quotation(model):
    text = 'come home." She said, "'
    assert offered(model("words"), text)[0] == text + "Come"


def test_the_earlier_text_puts_no_capital_on_a_word_that_was_begun_without_one(model):
    assert model("words").complete("It was a fine day. It is a truth. univ")[0].text == "universally"


def test_a_word_that_a_long_text_never_uses_becomes_less_likely():
    lm = train_lines(*["We met Darcy."] * 9, *["We met Dawson."] * 6, "It was a day.", tokenizer="words", order=3)
    odds = []
    for earlier in ("", "It was a day. " * 200):
        probs = {row.text: row.probability for row in lm.complete(earlier + "We met Da")}
        odds.append(probs["Darcy"] / probs["Dawson"])
    assert odds[1] < 0.9 * odds[0]


def test_a_typist_who_uses_capitals_gets_the_word_without_one_that_the_text_has(model):
    assert model("words").complete("It is a darcy. It was a fine day. It is a dar")[0].text == "darcy"
    assert model("words").complete("It was a fine day. It is a dar")[0].text == "Darcy"


def test_after_a_space_an_unlikely_mark_leaves_its_place_to_a_word():
    lm = train_lines(*["We go home."] * 9, "We go, too.", tokenizer="words", order=3)
    assert "We go," not in offered(lm, "We go ")
    assert "We go," in offered(lm, "We go")


@pytest.mark.parametrize("name", ["words", "chars", "bpe"])
@pytest.mark.parametrize("text", ["", "It is a ", "I am h", "We met Holmes. Holmes had a hat. He has a h", "with elzi"])
def test_the_order_does_not_depend_on_k(model, name, text):
    longest = model(name).complete(text, k=20)
    assert [row.probability for row in longest] == sorted((row.probability for row in longest), reverse=True)
    for k in (1, 2, 6, 11):
        assert model(name).complete(text, k=k) == longest[:k]


@pytest.mark.parametrize("name", PROSE)
def test_a_blocked_word_is_never_offered(model, name):
    personal = foreword.Personal(model(name))
    personal.learn("It is Zorro's and Zorro-like.")
    blocked = ["ELIZABETH", "moriarty", "Zorro", "don’t", "very happy"]
    for text in (
        "home with ",
        "with eliz",
        "with elzi",
        "We met Moriarty. Then Mor",
        "It is zor",
        "I don",
        "I am very h",
    ):
        shown = {word for row in personal.complete(text, blocked=blocked) for word in re.findall(r"\w+", row.text)}
        assert {word.lower() for word in shown}.isdisjoint(["elizabeth", "moriarty", "zorro"])
    assert "I don't" not in offered(model(name), "I don", blocked=blocked)
    assert "happy" not in shown


def test_the_next_best_takes_the_place_of_a_blocked_word(model, cli, here):
    lm = model("words")
    ranked = lm.complete("It is a ", k=12)
    words = [row.text for row in ranked[:7]]
    assert lm.complete("It is a ", blocked=words) == ranked[7:]
    lm.save("m.fw")
    printed = cli("predict", "m.fw", "It is a ", "--complete", "--blocked", here("no.txt", "\n".join(words))).out
    assert printed.startswith(f"{ranked[7].text}\t")
    assert not any("软件" in text for text in offered(model("chars", chinese=True), "这是一个软", blocked=["软件"]))
    for wrong in ("truth", [1], 1):
        with pytest.raises(foreword.ForewordError, match="takes a list of words"):
            lm.complete("", blocked=wrong)


@pytest.fixture(scope="module")
def chat():
    """Its text has typos, and words that start as they do."""
    words = [f"{a}{b}{c}ing" for a in "bcdfgklmpr" for b in "aeiou" for c in "lmnprs"]
    fillers = [f"{word} the {other}" for word, other in zip(words, words[::-1], strict=True)]
    fillers += [f"{word} install" for word in words[::2]]
    clean = ["how do i install the driver", "you can install it now", "we like tea"] * 40
    return train_lines(*fillers, *clean, "then install teh driver", "how do i isntall it", "in tehran", order=3)


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("teh", "the"),
        ("then install teh", "the"),
        ("teh driver is here\nthen install teh", "the"),
        ("how do I isntall", "install"),
        ("how do I isnta", "install"),
        ("how do I instlal teh dirvre", "driver"),
        ("we like tea", "tea"),
        ("in tehr", "tehran"),
    ],
)
def test_a_typo_is_corrected_even_if_the_training_text_has_it(chat, text, best):
    assert chat.complete(text, k=1)[0].text == best
