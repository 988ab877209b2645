import ast
import subprocess
import sys

import pytest
from support import ROOT

FLOORS = [
    {"errors", "runtime"},
    {"jit"},
    {"text"},
    {"store", "classes"},
    {"model"},
    {"ngram", "neural"},
    {"mixture", "class_model", "vectors"},
    {"classify"},
    {"uses", "auto"},
    {"api"},
    {"web", "compat"},
    {"cli"},
    {"__init__", "__main__"},
]
FLOOR_OF = {name: floor for floor, names in enumerate(FLOORS) for name in names}


def test_imports_point_down_only():
    for path in (ROOT / "src/foreword").rglob("*.py"):
        own = path.relative_to(ROOT / "src/foreword").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("foreword"):
                for used in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    allowed = used in (own, "errors", "__version__") or FLOOR_OF[used] < FLOOR_OF[own]
                    assert allowed, f"{path} imports {used}"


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
        ("import foreword as f; f.classify.train([(0, 'a'), (1, 'b')], model='mlp')", {"torch", "sklearn"}),
        ("import foreword as f; f.train([['a']], model='lstm', epochs=1).score('a')", {"torch._dynamo"}),
    ],
)
def test_imports_stay_lazy(here, code, unwanted):
    report = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", report], capture_output=True, text=True, check=True).stdout.split()
    assert not unwanted & set(loaded)
