"""A warning that a test does not expect fails it, however it was given."""

import pytest
from support import FALLBACK, ONE_SENTENCE, may_warn, run_process

import foreword


@may_warn(ONE_SENTENCE)
def test_an_unexpected_warning_is_an_error(cli, here):
    arguments = "train", here("text", "a b"), "-o", "m.fw"
    for provoke in (lambda: foreword.train("text"), lambda: cli(*arguments), lambda: run_process(*arguments)):
        with pytest.raises(foreword.ForewordWarning, match=FALLBACK):
            provoke()
