"""Classifiers on labelled text."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from support import corpora, listing, may_warn, public_data

import foreword
from foreword.classify.features import TokenNgrams
from foreword.classify.labelled import read_labelled
from foreword.classify.settings import MODELS, DataSettings
from foreword.text.rules import PLAIN

PAIRS = [("pet", 'my "old" cat, asleep'), ("food", "a ripe pear; sliced"), ("pet", "a dog"), ("food", "my bread")]
TSV = "".join(f"{label}\t{text}\n" for label, text in PAIRS)


def saved(head, row):
    return head + "".join(row.format(label, text, quoted=text.replace('"', '""')) for label, text in PAIRS)


@given(corpora, corpora, st.integers(1, 4), st.integers(1, 3))
def test_features_agree_with_scikit_learns(train, test, order, min_count):
    def ngrams(text):
        tokens = ["<s>", *text.split(), "</s>"]
        found = (tokens[at : at + size] for size in range(1, order + 1) for at in range(len(tokens) - size + 1))
        return [" ".join(ngram) for ngram in found if "<unk>" not in ngram and ngram not in (["<s>"], ["</s>"])]

    train, test = ([" ".join(sentence) for sentence in part] + ["a"] * 3 for part in (train, test))
    group, learnt = TokenNgrams.fit_transform(train, PLAIN, order, min_count)
    twin = TfidfVectorizer(analyzer=ngrams, binary=True, min_df=min_count).fit(train)
    for texts, rows in [(train, learnt), (test, group.transform(test))]:
        for index, expected in enumerate(twin.transform(texts)):
            span = slice(*rows.indptr[index : index + 2])
            found = dict(zip(map(group.feature_name, rows.indices[span].tolist()), rows.data[span], strict=True))
            names = twin.get_feature_names_out()[expected.indices]
            assert found == pytest.approx(dict(zip(names, expected.data, strict=True)), rel=1e-5)


@may_warn("f. what stands above")
@pytest.mark.parametrize(
    "content",
    [
        saved("\ufeff", "{} \t {}\t\r\n\r\n"),
        saved("Label\tText\n", '{}\t"{quoted}"\n'),
        saved("", "__label__{} {}\n"),
        saved("\n", "{1} __LABEL__{0}\n"),
        saved("id,text,label\n", '7,"{quoted}",{}\n,,\n'),
        saved("My examples;\n\nCategory; TEXT\n", '{}; "{quoted}"\n'),
        saved("label,review\n", '{},"{quoted}"\n'),
        saved("kind,text\n", '{},"{quoted}"\n'),
        saved("", '{},"{quoted}"\n'),
        saved("", "{}|{}\n"),
        "".join(json.dumps({"id": 1, "Label": label, "text": text}) + "\r\n\r\n" for label, text in PAIRS),
        json.dumps([{"sentence": text, "category": label} for label, text in PAIRS], indent=2),
    ],
)
def test_files_as_people_save_them(here, content):
    _, labels, texts, _ = read_labelled(here("f", content), DataSettings())
    assert list(zip(labels, texts, strict=True)) == PAIRS


@pytest.mark.parametrize(
    ("content", "labels", "texts"),
    [
        ("text\tHello\ncode\tx = 1\ntext\tGood day\n", ["text", "code", "text"], ["Hello", "x = 1", "Good day"]),
        ('label\ttext\tyear\na\t"so\n\n""good"""\t2020\nb\t"x\n"\t1\n', ["a", "b"], ['so\n\n"good"', "x"]),
        ('a\t"He began\nb\tand ended"\n', ["a", "b"], ['"He began', 'and ended"']),
    ],
)
def test_rows_that_look_like_something_else(here, content, labels, texts):
    assert read_labelled(here("f", content), DataSettings())[1:3] == (labels, texts)


def test_named_columns_and_a_text_of_several_lines(here):
    here("f", 'Review,label,Stars\n"so\ngood",x,5\n,x,3\nbad,x,1\n')
    with pytest.warns(foreword.ForewordWarning, match="f:4: the text is empty"):
        assert read_labelled("f", DataSettings(label_column="stars", text_column="review"))[1:3] == (
            ["5", "1"],
            ["so\ngood", "bad"],
        )


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("a\tone\na\ttwo\n", "", "only the label 'a'"),
        ("\n \n", "", "holds no labelled text"),
        ("label,text\na,\nb,\n", "", "holds no labelled text"),
        (TSV + "just some words\n", "", "f:5: the row has only 'just some words'"),
        (TSV + "\tsome words\n", "", "f:5: the row has no label"),
        (TSV + "pet\ta\tb\n", "", "f:5: the row has 3 cells"),
        ("label,text\na,one, two\n", "", "f:2: the row has 3 cells"),
        ('label,text\na,"one\nb,two\n', "", "f:2: the quotes"),
        (TSV + "label\ttext\n" + TSV, "", "f:1: the row stands above the header"),
        ("text,label,notes\ngood, really,a,\n", "", "f:2: the row has 4 cells"),
        ("__label__a,great film\n", "", "holds a separator"),
        ("__label__a __label__b one\n", "", "f:1: the line has 2 labels"),
        ("".join(f"text {n}\t{n % 2}\n" for n in range(30)), "", "the label comes before the text"),
        ("one\ta\ntwo\tb\nsix\ta\n", "", "the label comes before the text"),
        ("id,label\n1,a\n2,b\n3,a\n", "", "the label comes before the text"),
        (TSV, "--label-column stars", "no header with the columns 'stars' and 'text'"),
        ('{"label": "a", "text": "x"}\n{"text": "y"}\n', "", "f:2: the record has no field 'label'"),
        ('{"label": "a", "body": "x"}\n', "", "only ['label', 'body']; --text-column names it"),
        ('{"label": null, "text": "x"}\n', "", "f:1: the row has no label"),
        ('{"label": ["a", "b"], "text": "x"}\n', "", "f:1: the label is ['a', 'b']"),
        ('{"label": "a", "text": 7}\n', "", "f:1: the field 'text' is 7"),
        ('{"label": "a", "text": "x"}\n{"label"\n', "", "f:2: it is not valid JSON"),
        (TSV, "--min-count 3", "no token is in 3 of the texts"),
        (TSV, "--model bayes --vectors c", "--vectors gives no counts"),
        (TSV, "--model bayes --smoothing 0", "--smoothing is 0"),
        (TSV, "--model mlp --hidden 0", "--hidden is [0]"),
        (TSV, "--model mlp --hidden 16384 16384 16384 16384 16384", "the limit is 1,000,000,000"),
        ("stars\treview\n" + TSV * 5, "", "if that row is a header"),
        ("stars\treview\n" + TSV, "", "if that row is a header"),
        (TSV + "Pet\ta rat\n", "", "both 'pet' and 'Pet'"),
        (TSV, "--classes c", "no word of the texts is in c"),
    ],
)
def test_mistakes_are_named(cli, here, content, flags, message):
    here("f", content), here("c", "gnu\t1\n")
    assert message in cli("classify", "train", "f", "-o", "m.fw", *flags.split(), fails=True).err
    assert listing() == ["c", "f"]


@may_warn("f.5. the text is empty", "--hidden has no effect")
@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (TSV + "pet\t\n", "", "f:5: the text is empty"),
        (TSV, "--model bayes --hidden 3", "--hidden has no effect with --model bayes"),
        (TSV, "--hidden 3", "--hidden has no effect with --model softmax"),
    ],
)
def test_doubts_get_a_warning(cli, here, content, flags, message):
    assert message in cli("classify", "train", here("f", content), "-o", "m.fw", *flags.split()).err


def test_a_test_set_may_have_its_labels_in_another_case():
    classifier = foreword.classify.train(PAIRS)
    assert classifier.evaluate([(label.upper(), text) for label, text in PAIRS]) == classifier.evaluate(PAIRS)


@may_warn("a text is empty", "test has labels that the classifier lacks")
@pytest.mark.parametrize("model", MODELS)
def test_train_eval_and_predict(cli, here, model):
    cli("classify", "train", here("train", TSV), "-o", "m.fw", "--model", model, "--tokenizer", "whitespace")
    result = cli("classify", "predict", "m.fw", here("t", "the cat, sat\n\nsome bread\n"), "--explain")
    rows = [line.split("\t") for line in result.out.splitlines()]
    assert [row[0] for row in rows] == ["pet", "", "food"]
    assert rows[0][1].endswith(") cat,")
    assert "a text is empty" in result.err
    assert json.loads(cli("classify", "predict", "m.fw", "t", "--json").out.splitlines()[2])["label"] == "food"

    right, predicted = ["pet", "food", "food", "tool", "food"], ["pet", "pet", "food", "pet", "food"]
    here("test", "pet\tdog\nfood\tdog\nfood\tbread\ntool\tdog\nfood\tbread\n")
    result = cli("classify", "eval", "m.fw", "test", "--json")
    report = json.loads(result.out)
    assert (report["accuracy"], report["confusion"]) == (0.6, metrics.confusion_matrix(right, predicted).tolist())
    expected = metrics.precision_recall_fscore_support(right, predicted, zero_division=0)
    assert pytest.approx(np.array(expected)) == np.array([list(of.values()) for of in report["per_class"].values()]).T
    assert "such as 'tool'" in result.err
    assert "accuracy 60.00%" in cli("classify", "eval", "m.fw", "test").out
    assert json.loads(cli("info", "m.fw", "--json").out)["model"] == model


@may_warn("a text is empty")
@pytest.mark.parametrize("model", ["softmax", "bayes"])
def test_a_linear_models_reasons_are_shares_of_its_log_odds(model):
    classifier = foreword.classify.train(PAIRS, order=1, model=model)
    with_it, without = np.log(classifier.predict_proba(["dog gnu", ""])) @ [-1, 1]
    assert classifier.explain("dog gnu") == [("dog", pytest.approx(with_it - without, rel=1e-4))]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"tokenizer": "chars"}, "dog"),
        ({"classes": "c"}, "[animal]"),
        ({"classes": "c", "model": "bayes"}, "[animal]"),
        ({"vectors": "v.txt"}, "[word vectors]"),
        ({"vectors": "v.txt", "classes": "c", "tokenizer": "chars", "model": "mlp"}, "[word vectors]"),
    ],
)
def test_other_features_reach_words_that_training_never_saw(here, options, reason):
    here("c", "dog\tanimal\ndogs\tanimal\nbread\tbaked\nbreads\tbaked\n")
    here("v.txt", "dog 1 0\ndogs 1 0.1\nbread 0 1\nbreads 0.1 1\n")
    trained = foreword.classify.train([("pet", "dog"), ("food", "bread")], **options)
    trained.save("m.fw")
    Path("c").unlink(), Path("v.txt").unlink()
    for classifier in trained, foreword.classify.load("m.fw"), pickle.loads(pickle.dumps(trained)):
        assert classifier.predict(["dogs", "breads"]) == ["pet", "food"]
        assert reason in dict(classifier.explain("dogs", k=20))
        assert (classifier.predict_proba(["dogs"]) == trained.predict_proba(["dogs"])).all()


def test_vectors_are_folded_as_the_text_is_and_are_never_overwritten(cli, here, lstm):
    here("v.txt", "Paris 1 0\nRome 1 0\nAnn 0 1\nBob 0 1\n")
    data, vectors = [("city", "Paris"), ("name", "Ann")], foreword.vectors.load("v.txt")
    assert foreword.classify.train(data, vectors=vectors, lowercase=True).predict(["rome", "BOB"]) == ["city", "name"]
    lstm.save("m.fw")
    assert "is an input" in cli("classify", "train", here("f", TSV), "-o", "m.fw", "--vectors", "m.fw", fails=True).err


def test_nested_fields_and_numbers_as_labels(here):
    here("f", '{"meta": {"stars": 0}, "body": "so\\nbad"}\n{"meta": {"stars": 5}, "body": "good"}\n')
    settings = DataSettings(label_column="meta.stars", text_column="body")
    assert read_labelled("f", settings)[1:3] == (["0", "5"], ["so\nbad", "good"])


def test_a_title_above_json_lines_is_named(here):
    with pytest.raises(foreword.ForewordError, match="jsonl:1: it is not valid JSON"):
        read_labelled(here("f.jsonl", '# export\n{"label": "a", "text": "x"}\n'), DataSettings())


def test_pandas_empty_cells_are_refused():
    with pytest.raises(foreword.ForewordError, match="the data:5: the row has no label"):
        foreword.classify.train([*PAIRS, (float("nan"), "a text")])
    with pytest.raises(foreword.ForewordError, match="must be a string"):
        foreword.classify.train(PAIRS).predict([float("nan")])


def test_labels_are_not_markup(cli, here):
    cli("classify", "train", here("f", "[bug]\tone\n[/x]\ttwo\n"), "-o", "m.fw")
    assert cli("classify", "eval", "m.fw", "f").out.count("[bug]") == 3


def test_classifiers_and_language_models_are_told_apart(cli, here, trigram):
    trigram.save("lm.fw")
    foreword.classify.train(PAIRS).save("m.fw")
    assert "not a classifier" in cli("classify", "eval", "lm.fw", here("f", TSV), fails=True).err
    assert "foreword classify" in cli("predict", "m.fw", fails=True).err
    assert json.loads(cli("check", "m.fw", "--json").out)["ok"]
    here("m.fw", Path("m.fw").read_bytes()[:-1] + b"?")
    assert "checksum" in cli("classify", "eval", "m.fw", "f", fails=True).err


@pytest.mark.parametrize("model", MODELS)
def test_person_or_not(model):
    classifier = foreword.classify.train(public_data("titles/train.tsv"), model=model)
    assert classifier.evaluate(public_data("titles/test.tsv"))["accuracy"] >= 0.94
