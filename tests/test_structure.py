"""Rules for the source as a whole, which no linter holds."""

import ast
import graphlib
import importlib.util
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Users' programs depend on both names: dsl.Tensor and generator.Tensor.
RELEASED_NAMESAKES = {"Tensor": ["dsl.tensor", "generator.runtime.tensor"]}


def parsed(folder):
    """The syntax tree of each module, by its name. A package's is that of its __init__."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes())
        for path in sorted((ROOT / folder).rglob("*.py"))
    }


GENERATOR = parsed("generator")
SOURCE = parsed("dsl") | GENERATOR


def named_by(statement, package):
    """For each thing that a statement imports, the names that its module may have, the likeliest first."""
    if isinstance(statement, ast.Import):
        return [[alias.name] for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        origin = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
        return [[f"{origin}.{alias.name}", origin] for alias in statement.names]
    return []


def imports_of(module, trees):
    """Wherever they stand: in functions and under TYPE_CHECKING too."""
    found = set()
    for statement in ast.walk(trees[module]):
        for candidates in named_by(statement, f"acl_gen.{module}".rpartition(".")[0]):
            names = [name.removeprefix("acl_gen.") + end for name in candidates for end in ("", ".__init__")]
            found.update([name for name in names if name in trees][:1])
    return found


def circle_in(trees):
    try:
        graphlib.TopologicalSorter({module: imports_of(module, trees) for module in trees}).prepare()
    except graphlib.CycleError as error:
        return " is imported by ".join(error.args[1])
    return None


def test_the_generator_has_no_import_circle():
    assert circle_in(GENERATOR) is None


@pytest.mark.parametrize(
    "text",
    [
        "if TYPE_CHECKING:\n    from .a import A",
        "def f():\n    from . import a",
        "import acl_gen.generator.a",
        "from acl_gen.generator import Exported",
    ],
)
def test_a_circle_is_found_however_it_is_written(text):
    texts = {
        "generator.__init__": "from .a import Exported",
        "generator.a": "from . import b",
        "generator.b": text,
    }
    assert circle_in({module: ast.parse(text) for module, text in texts.items()})


def test_no_two_classes_have_one_name():
    """A leading underscore does not tell two apart for a reader."""
    modules = defaultdict(list)
    for module, tree in SOURCE.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                modules[node.name.lstrip("_")].append(module)
    assert {name: found for name, found in modules.items() if len(found) > 1} == RELEASED_NAMESAKES


def test_the_recursion_limit_is_left_alone():
    assert [module for module, tree in SOURCE.items() if "setrecursionlimit" in ast.dump(tree)] == []
