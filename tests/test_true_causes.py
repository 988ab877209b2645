"""A message names the true cause, no warning comes before a refusal, and no option is ignored in silence."""

import pytest
import threadpoolctl
from support import FALLBACK, ROOT, may_warn, train_lines

import foreword
from foreword.runtime import threads

pytestmark = may_warn(FALLBACK)


@pytest.mark.parametrize("content", ['{"sentence_good": "a cat", "sentence_bad": "cat a"}\n', "a cat\tcat a\n"])
def test_two_files_after_one_pairs_flag(cli, here, trigram, content):
    trigram.save("m.fw")
    said = cli("eval", "m.fw", "--pairs", here("a", content), here("b", content), fails=True).err
    assert "b holds pairs, and is not a model; put --pairs before each" in said


def test_a_file_of_pairs_is_refused_without_a_warning(cli, here, trigram):
    trigram.save("m.fw")
    assert "f:1: the row has 3 cells" in cli("eval", "m.fw", "--pairs", here("f", "a\tb\tc\n"), fails=True).err


def test_a_mixture_is_refused_without_a_warning(trigram):
    lowered = train_lines("a b", "b c", lowercase=True)
    unspelt = ROOT / "tests/files/kenlm.unspelt"
    for models, weights, message in [
        ([trigram, lowered], [1, 1], "different tokenizers"),
        ([trigram, unspelt], [1, 1], "-v"),
        ([lowered, unspelt], [1, 1], "-v"),
        ([trigram, train_lines("a b", "b c")], [1], "give one for each"),
        ({trigram, lowered}, [1, 2], "expected a list of models"),
    ]:
        with pytest.raises(foreword.ForewordError, match=message):
            foreword.mix(models, weights=weights)


def test_classifiers_and_vectors_keep_to_their_threads(here, monkeypatch):
    examples = [("x", "a"), ("y", "b")]
    classifier = foreword.classify.train(examples)
    here("v.txt", "a 1 0\nb 0 1\nc 1 1\nd 1 2\n")
    here("analogies", ": all\na b c d\n")
    limits = set()
    of_numpy = [one for one in threadpoolctl.ThreadpoolController().lib_controllers if "numpy" in one.filepath]
    spans = threads.spans

    def watched_spans(*arguments):
        limits.update([threads.count(), *(library.num_threads for library in of_numpy)])
        return spans(*arguments)

    monkeypatch.setattr(threads, "spans", watched_spans)
    for call, arguments in [(foreword.classify.train, [examples]), (foreword.vectors.evaluate, ["v.txt", "analogies"])]:
        limits.clear()
        call(*arguments, threads=3)
        assert limits == {3}
    assert classifier.evaluate(examples, threads=1)["accuracy"] == 1
