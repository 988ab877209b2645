"""`Personal`: suggestions that learn."""

import pickle
from pathlib import Path

import pytest
from prose import ENGLISH
from support import FALLBACK, allowing, train_lines

import foreword


@pytest.fixture(scope="module", params=[{"tokenizer": "words", "lowercase": True}, {"tokenizer": "chars", "order": 9}])
@allowing(FALLBACK)
def lm(request):
    return train_lines(*ENGLISH, **request.param)


@pytest.fixture
def personal(lm):
    personal = foreword.Personal(lm)
    personal.learn("Then I met Sherlock Holmes. Perhaps Sherlock's violin is in Zürich, perhaps not.")
    return personal


def words(completer, text):
    return [suggestion.text for suggestion in completer.complete(text)]


def test_with_nothing_learnt_it_is_the_model(lm):
    for text in ("", "It is a tru", "I am very happy "):
        assert foreword.Personal(lm).complete(text, k=3) == lm.complete(text, k=3)


def test_new_words_and_phrases_are_offered(lm, personal):
    assert words(personal, "I met sh")[0] == "Sherlock"
    assert words(personal, "I met Sherlock ")[0] == "Holmes"
    assert words(personal, "in zur")[0] == "Zürich"
    assert words(personal, "I met shrel")[0] == "Sherlock"
    assert words(personal, "and perh")[0] == "perhaps"
    assert words(personal, "I am very happy. perh")[0] == "Perhaps"
    assert words(personal, "It is a tru")[0] == "truth"
    assert "Sherlock" not in words(lm, "I met sh")


def test_a_habit_outweighs_the_model(personal):
    for _ in range(3):
        personal.learn("It is a trumpet.")
    assert words(personal, "It is a tru")[:2] == ["trumpet", "truth"]
    assert sum(suggestion.probability for suggestion in personal.complete("It is a ", k=50)) <= 1


def test_a_forgotten_word_leaves_no_trace(here, personal):
    personal.forget("SHERLOCK")
    personal.forget("unheard")
    assert not [word for word in words(personal, "I met sherl") if "sherlock" in word.lower()]
    assert words(personal, "Mr. Holm")[0] == "Holmes"
    personal.save("me.json")
    assert "sherlock" not in Path("me.json").read_text("utf-8").lower()


@pytest.mark.parametrize("name", ["me.json", "me.json.gz"])
def test_it_is_saved_and_goes_on_learning(here, lm, personal, name):
    personal.save(name)
    copies = [foreword.Personal.load(name, lm), pickle.loads(pickle.dumps(personal))]
    for one in (personal, *copies):
        one.learn("Watson met Sherlock Holmes.")
    for text in ("", "Sherlock ", "w", "I met "):
        assert [copy.complete(text) for copy in copies] == [personal.complete(text)] * 2


def test_marks_alone_teach_no_word(lm):
    personal = foreword.Personal(lm)
    for text in ("", "...", "<unk>", "x" * 1000):
        personal.learn(text)
    assert personal.complete("It is a ") == lm.complete("It is a ")


def test_mistakes_are_named_and_cost_no_file(here, lm, personal):
    lm.save("m.fw")
    header = '{"foreword_personal": 1, "capital_lead": 0, "spellings": {}, "trigrams": '
    for content in ("", "[]", "{}", header + '[["a", 1]]}', header + '[["a", "b", 3, 1]]}', b"\xff"):
        with pytest.raises(foreword.ForewordError, match=r"not a file that Personal\.save wrote"):
            foreword.Personal.load(here("bad.json", content), lm)
    for mistake, cause in [
        (lambda: foreword.Personal.load(here("new.json", '{"foreword_personal": 2}'), lm), "later release"),
        (lambda: personal.save("m.fw"), "is a model"),
        (lambda: personal.learn(["a"]), "expected text"),
        (lambda: foreword.Personal("m.fw"), "takes a model"),
    ]:
        with pytest.raises(foreword.ForewordError, match=cause):
            mistake()
