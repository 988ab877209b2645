"""Tell a model's file from text by its first bytes.

Each format owns its magic bytes, and their table lies far above the readers of text and the guard on outputs, which
need this. So the package's root installs the test here.
"""

TYPE_CHECKING = False  # importing typing for this name would slow `foreword --help`
if TYPE_CHECKING:
    from collections.abc import Callable

_test: "Callable[[bytes], bool]"


def install(test: "Callable[[bytes], bool]") -> None:
    global _test
    _test = test


def starts_a_model(head: bytes) -> bool:
    return _test(head)
