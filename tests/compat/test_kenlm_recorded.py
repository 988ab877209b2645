"""Foreword against KenLM's recorded answers, which needs no KenLM. record_kenlm.py says how to record them again."""

import json

import pytest
from kenlm_answers import assert_lmplz_answers, assert_module_answers, assert_query_answers
from record_kenlm import RECORDING, model_path
from support import FALLBACK, may_warn


def recorded(kind):
    cases = map(json.loads, RECORDING.read_text("utf-8").splitlines())
    return [case for case in cases if case["kind"] == kind]


@pytest.fixture(autouse=True)
def recorded_files(here):
    for file in recorded("file"):
        here(file["name"], file["content"])


@may_warn(FALLBACK)
@pytest.mark.parametrize("case", recorded("lmplz"), ids=lambda case: case["flags"])
def test_lmplz(cli, here, case):
    assert_lmplz_answers(cli, case["flags"], here("text", case["text"]), case["answer"])


@pytest.mark.parametrize("case", recorded("query"), ids=lambda case: f"{case['flags']} {case['model']}".strip())
def test_query(case):
    assert_query_answers(case["flags"], model_path(case["model"]), case["text"], case["answer"])


@pytest.mark.parametrize("case", recorded("module"), ids=lambda case: case["model"])
def test_the_module(case):
    assert_module_answers(model_path(case["model"]), case["sentences"], case["answer"])
