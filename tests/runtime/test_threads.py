"""What threads report does not depend on which of them finishes first."""

import threading

import pytest

from foreword.errors import ForewordError, ForewordWarning, warn
from foreword.runtime import threads


def test_warnings_and_errors_come_in_the_order_of_the_items():
    third_has_warned = threading.Event()

    def work(item):
        if item < 2:
            assert third_has_warned.wait(60)
        warn(f"item {item}")
        third_has_warned.set()
        if item:
            raise ForewordError(f"item {item} is bad")

    with threads.limit(3), pytest.warns(ForewordWarning) as said, pytest.raises(ForewordError, match="item 1 is bad"):
        threads.each(work, range(3))
    assert [str(warning.message) for warning in said] == ["item 0", "item 1"]
