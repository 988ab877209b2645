import ast
import functools
import graphlib
import itertools
import re
import subprocess
import sys
from collections import Counter

import pytest
from support import ROOT

SOURCE = ROOT / "src/foreword"
FLOORS = [
    {"credentials"},
    {"errors"},
    {"runtime"},
    {"jit"},
    {"records"},
    {"text", "store", "packed"},
    {"classes"},
    {"model"},
    {"ngram", "neural", "unbounded"},
    {"mixture", "class_model", "pretrained"},
    {"auto", "uses"},
    {"registry"},
    {"vectors"},
    {"classify"},
    {"api"},
    {"web", "compat"},
    {"old_pickles"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
FLOOR_OF = {name: floor for floor, names in enumerate(FLOORS) for name in names}


@functools.cache
def imported(code, package):
    """The full name of all that a module of `package` imports: by a statement, or by a string for `import_module`."""
    return set(_imports(code, package))


def _imports(code, package):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            yield from (".".join([*parents, *filter(None, [node.module]), alias.name]) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from re.findall(r"foreword(?:\.\w+)+", ast.unparse(node.args[0]))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "lazy_names":
            yield from (f"foreword.{keyword.value.value}" for keyword in node.keywords if keyword.arg)


def upward_imports(code, package, own):
    for name in imported(code, package):
        top, used, *_ = [*name.split("."), "__init__"]
        floor = FLOOR_OF.get(used, FLOOR_OF["__init__"])  # any other name is one of the root's
        if top == "foreword" and used not in (own, "__version__") and floor >= FLOOR_OF[own]:
            yield name


def test_imports_point_down_only():
    for path in SOURCE.rglob("*.py"):
        parts = path.relative_to(SOURCE).parts
        package = ".".join(["foreword", *parts[:-1]])
        assert not list(upward_imports(path.read_text("utf-8"), package, parts[0].removesuffix(".py"))), path


@pytest.mark.parametrize(
    "code",
    [
        "import foreword.api.load",
        "import foreword",
        "from foreword import train",
        "from foreword import neural",
        "from ...api import load",
        "def late(): from foreword.mixture.backend import Mixture",
        "importlib.import_module(f'foreword.api.{name}')",
        "lazy_names(__name__, load='api.load')",
    ],
)
def test_every_form_of_an_upward_import_is_seen(code):
    assert list(upward_imports(code, "foreword.ngram.io", "ngram"))


def import_circle(sources):
    """Modules that import each other in a circle, if any do. `sources` has the code of each, by its file's path."""
    files = {path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path for path in sources}
    graph = {}
    for module, path in files.items():
        package = path.rpartition("/")[0].replace("/", ".")
        graph[module] = set()
        for name in imported(sources[path], package) - {"foreword.__version__"}:
            *packages, target = [prefix for prefix in prefixes(name) if prefix in files] or [module]
            # Python also runs each package on the way, unless the importer is itself in it.
            graph[module] |= {target, *set(packages) - set(prefixes(module))} - {module}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def prefixes(name):
    return list(itertools.accumulate(name.split("."), "{}.{}".format))


def test_no_imports_run_in_a_circle():
    sources = {path.relative_to(SOURCE.parent).as_posix(): path.read_text("utf-8") for path in SOURCE.rglob("*.py")}
    assert import_circle(sources) is None


@pytest.mark.parametrize(
    "code",
    [
        "import foreword.a",
        "from . import a",
        "def late(): from foreword.a import name",
        "if TYPE_CHECKING: from foreword.a import Name",
        "importlib.import_module('foreword.a')",
        "lazy_names(__name__, name='a')",
        "from foreword.c.d import name",
    ],
)
def test_every_form_of_a_circle_is_seen(code):
    sources = {
        "foreword/a.py": "import foreword.b",
        "foreword/c/__init__.py": "from .. import a",
        "foreword/c/d.py": "",
    }
    assert import_circle({**sources, "foreword/b.py": ""}) is None
    assert import_circle({**sources, "foreword/b.py": code})


def test_no_folder_has_more_than_sixteen_files():
    files = (path for path in SOURCE.rglob("[!.]*") if path.is_file())
    sizes = Counter(path.parent for path in files if path.parent.name != "__pycache__")
    assert {folder for folder, size in sizes.items() if size > 16} <= {SOURCE / "cli/commands"}


def test_tests_mirror_the_source():
    folders = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    assert folders <= {path.name for path in SOURCE.iterdir()}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import foreword.cli.main", {"click", "numpy", "typing"}),
        ("from foreword.cli.commands import classes, classify, eval, train, vectors", {"numpy", "numba"}),
        (
            "import foreword as f; f.train([['a']]).save('m.fw'); m = f.load('m.fw'); m.save('m.arpa');"
            "f.mix([m, 'm.arpa'], valid=[['a']]).predict('a')",
            {"torch"},
        ),
        ("import foreword as f; f.train([['a']]).evaluate([['b']])", {"regex", "msgspec", "warcio"}),
        ("import foreword as f; f.classify.train([(0, 'a'), (1, 'b')], model='mlp')", {"torch", "sklearn"}),
        ("import foreword as f; f.train([['a']], model='lstm', epochs=1).score('a')", {"torch._dynamo"}),
    ],
)
def test_imports_stay_lazy(here, code, unwanted):
    report = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", report], capture_output=True, text=True, check=True).stdout.split()
    assert not unwanted & set(loaded)
