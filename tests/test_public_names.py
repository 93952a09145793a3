"""What is released stays. Names may be added: run this file to pin them too."""

import contextlib
import importlib
import io
import json
import re
import tempfile
from pathlib import Path

import onnx
import typer

from acl_gen.generator.bench import measuring
from acl_gen.generator.cli import app
from acl_gen.generator.harness import formats
from acl_gen.generator.harness.results import Report, Settings
from acl_gen.generator.models import inspection
from acl_gen.generator.project import manifest, tuning

PINNED = Path(__file__).with_name("public_names.txt")
MODULES = ("acl_gen.dsl", "acl_gen.dsl.ops", "acl_gen.generator", "acl_gen.generator.harness")
KERNEL = """\
from acl_gen import dsl

@dsl.kernel(operands={"x": dsl.Input("n"), "w": dsl.Input("n", constant=True), "y": dsl.Output("n")})
def kernel(x, w, y, gain: float = 1.0):
    y[y.axes] = x[y.axes] * w[y.axes] * gain
"""
MODEL = """
<ir_version: 10, opset_import: ["": 17]>
net (float[4] x) => (float[4] y) { y = Relu (x) }
"""
COMMAND = typer.main.get_command(app)


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        COMMAND.main([*arguments], standalone_mode=False)
    return text.getvalue()


def python_names():
    modules = [*map(importlib.import_module, MODULES)]
    return {m.__name__: [name for name in m.__all__ if hasattr(m, name)] for m in modules}


def flags():
    commands = {"acl-gen": COMMAND} | {f"acl-gen {name}": each for name, each in COMMAND.commands.items()}
    return {
        name: [flag for parameter in each.params for flag in parameter.opts if flag.startswith("-")]
        for name, each in commands.items()
    }


def generated_names():
    """Writes into the current folder."""
    Path("kernel.py").write_text(KERNEL)
    onnx.save(onnx.parser.parse_model(MODEL), "net.onnx")
    printed("emit", "kernel.py", "-o", "emit")
    for target in ("neon", "opencl"):
        printed("compile", "net.onnx", "-o", target, "--target", target)
    headers = [f"emit/{stem}.h" for stem in ("acl_gen", "acl_gen_opencl", "kernel", "kernel_opencl")]
    found = {}
    for header in [*headers, "neon/net.h", "opencl/net.h"]:
        code = re.sub(r"(?s)/\*.*?\*/|#include[^\n]*|\w+_H\b", "", Path(header).read_text())
        found[header] = re.findall(r"(?i)\b(?:acl_gen|kernel_f32|net)_\w+", code)
    versions = {
        "abi": re.search(r"ABI_VERSION (\d+)", Path(headers[0]).read_text())[1],
        "bench": measuring.VERSION,
        "check": json.loads(formats.as_json(Report(Settings())))["version"],
        "inspect": inspection.VERSION,
        "list": json.loads(printed("list", "kernel.py", "--json"))["version"],
        "manifest": manifest.VERSION,
        "record": json.loads(Path("emit/.acl-gen.json").read_text())["version"],
        "tuning": tuning.VERSION,
    }
    return found | {"versions": [f"{name}={version}" for name, version in versions.items()]}


def public_names():
    groups = python_names() | flags() | generated_names()
    return {f"{group}: {name}" for group, names in groups.items() for name in names}


def test_no_public_name_is_lost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pinned = set(PINNED.read_text().splitlines())
    assert pinned and sorted(pinned - public_names()) == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        names = public_names() | set(PINNED.read_text().splitlines())
    PINNED.write_text("".join(f"{name}\n" for name in sorted(names)))
