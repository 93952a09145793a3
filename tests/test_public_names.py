"""What is released stays. public_names.txt has one line for each fact that a user's program may depend on.

`python tests/test_public_names.py` pins additions. Only with `--forget` does it drop what is gone.
A released fact that was wrong keeps its line too, and CORRECTIONS says what holds in its place.
"""

import contextlib
import dis
import enum
import importlib
import inspect
import io
import json
import re
import sys
import tempfile
import typing
from pathlib import Path

import onnx
import pydantic
import pytest
import typer
from pycparser import CParser, c_ast, c_generator

from acl_gen import dsl, generator
from acl_gen.generator.bench import measuring
from acl_gen.generator.c.contract_params import Params
from acl_gen.generator.cli import app
from acl_gen.generator.cli.status import ExitStatus
from acl_gen.generator.harness import formats
from acl_gen.generator.harness.cases import Case
from acl_gen.generator.harness.results import CheckSettings, Report, Result, Task
from acl_gen.generator.models import Model
from acl_gen.generator.neon.cpus import CPUS
from acl_gen.generator.project import manifest, tuning
from acl_gen.generator.project.forms import variants_of
from acl_gen.generator.project.specs import select
from acl_gen.generator.runtime.neon_backend import NeonBackend, QemuBackend
from acl_gen.generator.runtime.opencl_backend import OpenclBackend
from acl_gen.generator.runtime.opencl_tensor import DeviceTensor

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("public_names.txt")
MODULES = ("acl_gen.dsl", "acl_gen.dsl.ops", "acl_gen.generator", "acl_gen.generator.harness")
# Public functions return these.
UNNAMED_CLASSES = (Model, NeonBackend, QemuBackend, OpenclBackend, DeviceTensor)
# What only acl-gen's own packages use. __init__ stands for a class that users do not call.
INTERNAL = {
    "Activation": "arguments bounds",
    "Backend": "__init__ load padding_multiples prepare resident",
    "BaseTensor": "location writable",
    "Configured": "__init__ backend plan written",
    "DType": "__init__ kind scheme",
    "DeviceTensor": "__init__ buffer connection location offset",
    "Dimension": "merged",
    "Kernel": "__init__ body declaration error labels leftover operands parameters reference_function static "
    "steps variants where",
    "KernelError": "__init__",
    "Model": "__init__ checked files program run_on",
    "NeonBackend": "cpu guard load machine padding_multiples prepare runner toolchain",
    "OpenclBackend": "build connection device kernel load note padding_multiples prepare resident "
    "specialized",
    "OperandDeclaration": "batched labels role",
    "Operator": "__init__ body example_function inputs make_example parameters reference_function",
    "Plan": "__init__ add constants input_views keeps_loops launches loops scratch tests",
    "TensorInfo": "dense with_padding",
    "Value": "__init__ fusable index node weak",
    "View": "__init__ offset storage",
    "Window": "boxes",
}
KERNEL = """\
from acl_gen import dsl

@dsl.kernel(operands={"x": dsl.Input("n"), "w": dsl.Input("n", constant=True), "y": dsl.Output("n")})
def kernel(x, w, y, gain: float = 1.0):
    y[y.axes] = x[y.axes] * w[y.axes] * gain
"""
MODEL = """
<ir_version: 10, opset_import: ["": 17]>
net (float[4, 4] x) => (int8[4, 4] y) <float scale = {0.5}, int8 zero = {1}> {
    a = MatMul (x, x)  b = Softmax (a)  y = QuantizeLinear (b, scale, zero)
}
"""
COMMAND = typer.main.get_command(app)


class Correction(typing.NamedTuple):
    released: str
    right: str
    why: str


# Only for a fact that gave users a wrong result, never for a change of mind.
CORRECTIONS = (
    Correction(
        released="cpu armv8.6-a: -march=armv8.2-a+fp16+dotprod+i8mm",
        right="cpu armv8.6-a: -march=armv8.2-a+dotprod+i8mm",
        why="Armv8.6 does not imply fp16, so f16 code could stop at an illegal instruction. "
        "`--cpu armv8.6-a+fp16` gives the released flags.",
    ),
)
CORRECTED = {correction.released for correction in CORRECTIONS}


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        COMMAND.main([*arguments], standalone_mode=False)
    return text.getvalue()


def signature_facts(name, function, skip=0):
    """One line for what a call needs, and one for each option, so that a new option changes no line."""
    parameters = [*inspect.signature(function).parameters.values()][skip:]
    shown = [each.replace(annotation=each.empty) for each in parameters]
    needed = [each for each in shown if each.default is each.empty]
    yield f"{name}{inspect.Signature(needed)}"
    for position, each in enumerate(shown):
        if each.default is not each.empty:
            place = "keyword" if each.kind == each.KEYWORD_ONLY else f"argument {position}"
            yield f"{name}, {place}: {re.sub(' at 0x[0-9a-f]+', '', str(each))}"


def operator_facts(name, operator):
    yield from signature_facts(name, operator.body, skip=1)
    for parameter, hint in typing.get_type_hints(operator.body).items():
        for choice in literals(hint):
            yield f"{name}, choice: {parameter}={choice!r}"


def literals(hint):
    if typing.get_origin(hint) is typing.Literal:
        return typing.get_args(hint)
    return [choice for part in typing.get_args(hint) for choice in literals(part)]


def class_facts(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{key} = {member.value}" for key, member in kind.__members__.items())
        return
    if issubclass(kind, pydantic.BaseModel):
        kind.model_rebuild()  # until its first use, its signature is not known
    owners = [each for each in kind.__mro__ if each.__module__.startswith("acl_gen")]
    internal = {word for owner in owners for word in INTERNAL.get(owner.__name__, "").split()}
    if kind is not generator.Backend and issubclass(kind, generator.Backend):
        owners, internal = [kind], internal - {"__init__"}
    if issubclass(kind, Exception):
        yield f"{name} derives from {kind.__base__.__name__}"
    elif "__init__" not in internal and kind is not dsl.Tensor:
        yield from signature_facts(name, kind)
    for member in {member for owner in owners for member in members(owner)} - internal - {"model_config"}:
        if callable(found := getattr(kind, member, None)):
            yield from signature_facts(f"{name}.{member}", found)
        else:
            yield f"{name}.{member}"


def members(kind):
    names = [*vars(kind), *inspect.get_annotations(kind)]
    if inspect.isfunction(constructor := vars(kind).get("__init__")):
        names += [each.argval for each in dis.get_instructions(constructor) if each.opname == "STORE_ATTR"]
    return [name for name in names if not name.startswith("_")]


def python_facts():
    for module in map(importlib.import_module, MODULES):
        for member in module.__all__:
            name, found = f"{module.__name__}.{member}", getattr(module, member)
            yield name
            if inspect.isclass(found):
                yield from class_facts(name, found)
            elif isinstance(found, dsl.Operator):
                yield from operator_facts(name, found)
            elif inspect.isfunction(found):
                yield from signature_facts(name, found)
    for kind in UNNAMED_CLASSES:
        yield from class_facts(kind.__name__, kind)
    yield from (f"backend {name}" for name in generator.BACKENDS)


def command_facts():
    commands = {"acl-gen": COMMAND} | {f"acl-gen {name}": each for name, each in COMMAND.commands.items()}
    for name, command in commands.items():
        needed = [each.metavar for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        yield " ".join([name, *needed, *(each.opts[0] for each in options if each.required)])
        for each in options:
            kind = "flag" if each.is_flag else "repeatable" if each.multiple else "value"
            default = f", by default {each.default}" if each.default else ""
            yield from (f"{name} {flag}: {kind}{default}" for flag in each.opts)
    yield from (f"exit status {status.value}: {status.name}" for status in ExitStatus)
    yield from (f"cpu {cpu.name}: {cpu.march}" for cpu in CPUS.values())
    for path in (ROOT / "generator").rglob("*.py"):
        for variable in re.findall(r'environ.get\("(ACL_GEN\w+)', path.read_text()):
            yield f"environment {variable}"


def header_facts(text):
    text = re.sub(r"(?s)/\*.*?\*/", "", text)
    text = text.replace("\\\n", "")
    for name, value in re.findall(r"#define (\w+) (.+)", text):
        # These follow from how a model happens to be planned.
        yield (
            name
            if name.endswith(("_SIZE", "_OFFSET", "_LAUNCH_COUNT")) or "_LAYER_" in name
            else f"{name} = {value}"
        )
    code = re.sub(r"(?s)#ifdef __cplusplus.*?#endif|#[^\n]*", "", text)
    types = set(re.findall(r"\b(?:bool|\w+_t|cl_\w+)\b", code))
    types |= set(re.findall(r"\b(?:acl_gen\w+|\w+_params)\b(?!\()", code))
    types -= set(re.findall(r"} (\w+);", code))  # the rest come from other headers
    unit = CParser().parse("".join(f"typedef int {name};" for name in types) + code)
    spelled = c_generator.CGenerator().visit
    for node in unit.ext[len(types) :]:
        inner = node.type.type if isinstance(node, c_ast.Typedef) else node.type
        if isinstance(inner, c_ast.Struct):
            for position, field in enumerate(inner.decls):
                yield f"{node.name}, field {position}: {re.sub(r'[0-9]+]', 'N]', spelled(field))}"
        elif isinstance(inner, c_ast.Enum):
            value = -1
            for item in inner.values.enumerators:
                value = int(spelled(item.value)) if item.value else value + 1
                yield f"{node.name or 'enum'}: {item.name} = {value}"
        else:
            yield spelled(node)


def c_facts():
    printed("emit", "kernel.py", "-o", "emit")
    for target in ("neon", "opencl"):
        printed("compile", "net.onnx", "-o", target, "--target", target)
    headers = [f"emit/{stem}.h" for stem in ("acl_gen", "acl_gen_opencl", "kernel", "kernel_opencl")]
    for header in [*headers, "neon/net.h", "opencl/net.h"]:
        yield from (f"{header}: {fact}" for fact in header_facts(Path(header).read_text()))
    for choice in select([]).choices:
        for variant in variants_of(choice.subject, choice.form):
            fields = ", ".join(field.declaration for field in Params(variant).fields)
            yield f"emit/{choice.name}.h: {variant.name} {{{fields}}}"


def build_facts():
    """After c_facts, whose folders it reads."""
    for folder in ("emit", "neon", "opencl"):
        for target in re.findall(r"add_library\((\w+)", Path(folder, "CMakeLists.txt").read_text()):
            yield f"cmake: {folder} has the target {target}"
    text = (ROOT / "templates/cmake/AclGenConfig.cmake").read_text() + Path("emit/CMakeLists.txt").read_text()
    yield from (f"cmake: {found}" for found in re.findall(r"function\(([a-z].*)\)", text))
    yield from (f"cmake: {found}" for found in re.findall(r"\bACL_GEN_(?:EXECUTABLE|HOST_FLAGS)\b", text))
    lists = re.search(r'cmake_parse_arguments\(PARSE_ARGV 1 ARG "(.*)" "(.*)" "(.*)"\)', text).groups()
    for kind, keywords in zip(("flag", "value", "list"), lists, strict=True):
        yield from (f"cmake: acl_gen_add_library {word}: {kind}" for word in re.findall(r"\w+", keywords))
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text()
    yield from (f"pre-commit: {name}" for name in re.findall(r"- id: (\S+)", hooks))


def json_facts(name, value):
    if isinstance(value, dict) and value:
        for key, part in value.items():
            yield from [f"{name} version {part}"] if key == "version" else json_facts(f"{name}.{key}", part)
    elif isinstance(value, list) and value:
        for part in value:
            yield from json_facts(f"{name}[]", part)
    else:
        yield name


def table_facts(name, hint):
    if inspect.isclass(hint) and issubclass(hint, pydantic.BaseModel):
        for key, field in hint.model_fields.items():
            yield f"{name}.{key}"
            yield from table_facts(f"{name}.{key}", field.annotation)
        yield f"{name} needs {[key for key, field in hint.model_fields.items() if field.is_required()]}"
    elif typing.get_origin(hint) is typing.Literal:
        yield from (f"{name} = {choice}" for choice in typing.get_args(hint))
    else:
        for part in typing.get_args(hint):
            yield from table_facts(name, part)


def format_facts():
    """The keys of `bench --json` need a measurement, so tests/generator/bench/test_bench.py holds them."""
    failure = Result(Task(select(["kernel.py"]).choices[0], "numpy"), "failed", case=Case("plain", "n", 1))
    yield from json_facts("json check", json.loads(formats.as_json(Report(CheckSettings(), [failure]))))
    yield from json_facts("json list", json.loads(printed("list", "kernel.py", "--json")))
    yield from json_facts("json inspect", json.loads(printed("inspect", "net.onnx", "--json")))
    yield f"json bench version {measuring.VERSION}"
    yield f"json record version {json.loads(Path('emit/.acl-gen.json').read_text())['version']}"
    yield from table_facts("manifest", manifest.Manifest)
    yield from table_facts("tuning", tuning.Tuning)


def facts():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("kernel.py").write_text(KERNEL)
        onnx.save(onnx.parser.parse_model(MODEL), "net.onnx")
        return {*python_facts(), *command_facts(), *c_facts(), *build_facts(), *format_facts()}


def pinned():
    return set(PINNED.read_text().splitlines())


@pytest.fixture(scope="module")
def found():
    return facts()


def test_nothing_public_is_removed_or_changed_and_all_is_pinned(found):
    if lost := sorted(pinned() - CORRECTED - found):
        pytest.fail("\n".join(["Users depend on these, which were removed or changed:", *lost]))
    if new := sorted(found - pinned()):
        pytest.fail(
            "\n".join([f"Make these private, or run `python {__file__}` to keep them for ever:", *new])
        )


@pytest.mark.parametrize("correction", CORRECTIONS, ids=lambda correction: correction.released)
def test_a_corrected_fact_keeps_its_line_and_its_correction_holds(correction, found):
    assert {correction.released, correction.right} <= pinned()
    assert correction.right in found
    assert correction.released not in found, correction.why


if __name__ == "__main__":
    kept = facts() | CORRECTED if sys.argv[1:] == ["--forget"] else facts() | pinned()
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(kept)))
