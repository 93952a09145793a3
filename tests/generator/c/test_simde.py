"""Each row of the tables of instructions: the compilers have it, and SIMDe gives what Arm gives.

On an Arm host the last compares the hardware with qemu.
"""

import functools
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.neon.cpus import FEATURE_MACROS, find_cpu, march_of
from acl_gen.generator.neon.instructions import arithmetic
from acl_gen.generator.neon.library_headers import intrinsics_header, neon_headers
from acl_gen.generator.runtime.machine import Request, Span
from acl_gen.generator.runtime.toolchain import host_flags

from ...hosts import runnable_cpu
from ..intrinsics import FEATURE_OF, INTRINSICS

GCC = ["aarch64-linux-gnu-gcc"]
CLANG = ["clang", "--target=aarch64-linux-gnu"]
EVERY_FEATURE = find_cpu("neoverse-v1")
ROUNDS = 800
EXTREME_ROUNDS = 200
SLOT_BYTES = 64  # for one operand or result, which is at most four registers
IMMEDIATE = "const int"
VALUE = re.compile(r"(?:const )?(u?int|float)(\d+)(?:x\d+)*_t(?: \*)?")
TIES = [0.5, 1.5, 2.5, 0.49999997, 8388609]
ENDS_OF_F16 = [65520, 6e-8, 3e-8]
ENDS_OF_INTEGERS = [2**31, 3e9, 2**32, 2**63, 2**64]
FLOAT_EDGES = [0, np.inf, np.nan, *TIES, *ENDS_OF_F16, *ENDS_OF_INTEGERS]


@functools.cache
def arm_signatures():
    """By intrinsic, its result type and then its parameters' types, from the cross compiler's own header."""
    header = Path(subprocess.check_output([*GCC, "-print-file-name=include/arm_neon.h"], text=True).strip())
    pattern = r"__inline\s+(\w+)\s+__attribute__ *\(\(.*?\)\)\s+(v\w+) ?\(([^)]*)\)"
    return {
        name: [result, *map(type_of, parameters.split(","))]
        for result, name, parameters in re.findall(pattern, header.read_text())
    }


def type_of(parameter):
    *words, _name = parameter.replace("__const", "const").replace("*", " * ").split()
    ctype = " ".join(words)
    if ctype in ("int", IMMEDIATE):
        return IMMEDIATE
    return ctype if "*" in ctype else ctype.removeprefix("const ")


def element_of(ctype):
    kind, bits = VALUE.fullmatch(ctype.replace("bfloat", "uint")).groups()
    return np.dtype(f"{kind}{bits}")


def hard_values(dtype, rng):
    """For each round: random bits, small numbers, and values at which rounding or saturation change.

    The first rounds have extremes alone, so that each meets each other.
    """
    shape = (ROUNDS, SLOT_BYTES // dtype.itemsize)
    noise = rng.integers(0, 256, (ROUNDS, SLOT_BYTES), np.uint8).view(dtype)
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            extremes = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1], dtype)
            edges = np.array([*FLOAT_EDGES, np.finfo(dtype).max], dtype)
            edges = np.concatenate([edges, -edges])
            small = rng.normal(0, 9, shape).astype(dtype)
        else:
            limits = np.iinfo(dtype)
            extremes = np.array([0, 1, limits.min, limits.max], dtype)
            edges = np.array([*extremes, limits.min + 1, limits.max - 1, limits.max // 2 + 1], dtype)
            small = rng.integers(-limits.bits - 2, limits.bits + 3, shape).astype(dtype)
        values = np.choose(rng.integers(0, 3, shape), [noise, small, rng.choice(edges, shape)])
        values[:EXTREME_ROUNDS] = rng.choice(extremes, shape)[:EXTREME_ROUNDS]
        return with_one_nan(values)


def with_one_nan(values):
    return (
        np.where(values != values, np.nan, values).astype(values.dtype)
        if values.dtype.kind == "f"
        else values
    )


def immediates(name):
    """The lowest and the highest number that an intrinsic takes, and for a shift one between."""
    types = [ctype for ctype in arm_signatures()[name] if ctype != "void"]
    if IMMEDIATE not in types:
        return [None]
    types.remove(IMMEDIATE)
    if "_n_" not in name:
        indexed = types[0] if "dot" in name else types[-1]
        return [0, 16 // element_of(indexed).itemsize - 1]
    bits = 8 * min(element_of(ctype).itemsize for ctype in types)
    if name.startswith("vshll"):
        return [1, 3, bits]
    return [0, 3, bits - 1] if name.startswith("vshl") else [1, 3, bits]


def probe(name, immediate):
    """The name and the text of a C function that calls an intrinsic once. Each operand has a slot."""
    result, *parameters = arm_signatures()[name]
    lines, arguments = [], []
    for at, ctype in enumerate(parameters):
        slot = f"in + {at * SLOT_BYTES}"
        if ctype == IMMEDIATE:
            arguments.append(str(immediate))
        elif "*" in ctype:
            arguments.append(f"({ctype})({slot if ctype.startswith('const') else 'out'})")
        else:
            lines.append(f"{ctype} a{at}; memcpy(&a{at}, {slot}, sizeof a{at});")
            arguments.append(f"a{at}")
    called = f"{name}({', '.join(arguments)})"
    lines.append(f"{called};" if result == "void" else f"{result} r = {called}; memcpy(out, &r, sizeof r);")
    symbol = f"probe_{name}_{immediate}"
    return symbol, f"void {symbol}(const char *in, char *out) {{ {' '.join(lines)} }}\n"


def compile_for_arm(compiler, cpu, names, *flags):
    source = "#include <arm_neon.h>\n#include <string.h>\n"
    source += "".join(probe(name, immediate)[1] for name in names for immediate in immediates(name))
    command = [*compiler, march_of(cpu.features), "-Werror=implicit", *flags, "-x", "c", "-", "-o", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def library_source(probes, header="acl_gen_neon.h"):
    """`run` calls the probe with the given number on each round's operands."""
    symbols, texts = zip(*(probe(*each) for each in probes), strict=True)
    return f"""#include "{header}"
{"".join(texts)}
static void (*const probes[])(const char *, char *) = {{{", ".join(symbols)}}};
int run(const char *in, char *out, const int32_t *number_and_operands) {{
  for (int i = 0; i < {ROUNDS}; i++) {{
    probes[number_and_operands[0]](in + i * number_and_operands[1] * {SLOT_BYTES}, out + i * {SLOT_BYTES});
  }}
  return 0;
}}
"""


@functools.cache
def operand(dtype, place):
    return hard_values(dtype, np.random.default_rng(place))


def results(side, library, number, operands, dtype):
    given = np.hstack([values.view(np.uint8) for values in operands])
    out = np.zeros((ROUNDS, SLOT_BYTES), np.uint8).view(dtype)
    choice = np.array([number, len(operands)], np.int32)
    spans = [
        Span("in", given.ctypes.data, given.nbytes),
        Span("out", out.ctypes.data, out.nbytes, True),
        Span("choice", choice.ctypes.data, choice.nbytes),
    ]
    addresses = tuple(span.address for span in spans)
    side.machine.call(Request(library, "run", [addresses], spans, returns_status=False))
    return with_one_nan(out)


def far_from_the_ends(values):
    """So that no product of two is subnormal, or overflows."""
    if values.dtype not in (np.float32, np.float64):
        return values
    largest = np.sqrt(np.finfo(values.dtype).max) / 2**12
    is_extreme = np.isfinite(values) & (values != 0) & ((abs(values) > largest) | (abs(values) < 1 / largest))
    return np.where(is_extreme, values.dtype.type(1.25), values)


def differences(names, host, arm):
    probes = [(name, immediate) for name in names for immediate in immediates(name)]
    libraries = {
        side: side.toolchain.library({"probes.c": library_source(probes, intrinsics_header(side.cpu))})
        for side in (host, arm)
    }
    found = {}
    for number, (name, immediate) in enumerate(probes):
        result, *parameters = arm_signatures()[name]
        dtype = element_of(parameters[0] if result == "void" else result)
        operands = [operand(element_of(t), at) for at, t in enumerate(parameters) if t != IMMEDIATE]
        operands = [*map(far_from_the_ends, operands)] if host.cpu.is_32_bit else operands
        on_host, on_arm = (results(side, libraries[side], number, operands, dtype) for side in (host, arm))
        wrong = np.flatnonzero((on_host.view(np.uint8) != on_arm.view(np.uint8)).any(axis=1))
        if wrong.size:
            given = [values[wrong[0]] for values in operands]
            found[name] = f"{given}, {immediate}: host {on_host[wrong[0]]}, Arm {on_arm[wrong[0]]}"
    return found


def needing(feature):
    return [name for name, needed in FEATURE_OF.items() if needed == feature]


def test_each_intrinsic_agrees_with_arm():
    cpu = find_cpu(runnable_cpu(EVERY_FEATURE.name))
    names = [name for feature in (None, *cpu.features) for name in needing(feature)]
    sides = generator.backend("neon", cpu=cpu.name), generator.backend("qemu", cpu=cpu.name, guard="end")
    assert differences(names, *sides) == {}


@pytest.mark.parametrize(("cpu", "compiler"), [("cortex-a7", "gcc"), ("cortex-a9", "clang")])
def test_the_header_for_armv7_gives_what_aarch64_gives(cpu, compiler):
    armv7 = generator.backend("qemu", cpu=cpu, compiler=compiler, guard="end", flags="-Wall -Werror")
    # An intrinsic that fails to compile here needs a function in templates/neon/acl_gen_armv7.h.j2.
    assert differences(needing(None), armv7, generator.backend("qemu", guard="end")) == {}


def test_clang_takes_each_intrinsic_on_this_machine(tmp_path):
    """Unlike GCC, it holds each number to the range that SIMDe declares."""
    probes = [(name, immediate) for name in FEATURE_OF for immediate in immediates(name)]
    for name, text in (neon_headers() | {"probes.c": library_source(probes)}).items():
        (tmp_path / name).write_text(text)
    command = ["clang", *host_flags(EVERY_FEATURE), "-Werror=implicit", "-fsyntax-only", "probes.c"]
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=["gcc", "clang"])
@pytest.mark.parametrize("feature", [None, *FEATURE_MACROS])
def test_an_intrinsic_needs_no_feature_but_that_of_its_row(compiler, feature):
    cpu = find_cpu(f"armv8-a+{feature}" if feature else "armv8-a")
    done = compile_for_arm(compiler, cpu, needing(feature), "-S")
    assert done.returncode == 0, done.stderr


def test_the_table_knows_each_intrinsic_that_must_not_overflow():
    """UBSan leaves a call in those that GCC writes with C's operators."""
    signed = [name for name in FEATURE_OF if re.search(r"(?<!reinterpretq)_s\d+$", name)]
    done = compile_for_arm(GCC, EVERY_FEATURE, signed, "-S", "-fsanitize=signed-integer-overflow,shift")
    assert done.returncode == 0, done.stderr
    functions = re.findall(r"^probe_(\w+)_\w+:$(.*?)\.size", done.stdout, re.MULTILINE | re.DOTALL)
    checked = {name for name, body in functions if "__ubsan_handle" in body}
    known = {each.name for row in arithmetic.UNDEFINED_ON_OVERFLOW for each in row.intrinsics.values()}
    assert checked == known.intersection(signed)


def test_each_intrinsic_has_one_row():
    assert len(INTRINSICS) == len(FEATURE_OF)


def test_no_intrinsic_comes_from_outside_the_tables():
    """The templates write a few themselves."""
    root = Path(__file__).parents[3]
    paths = [*(root / "generated").rglob("*.c"), *(root / "templates").rglob("*.c.j2")]
    called = {name for path in paths for name in re.findall(r"\b(v\w+)\(", path.read_text())}
    assert called & FEATURE_OF.keys()
    assert called & arm_signatures().keys() <= FEATURE_OF.keys()
