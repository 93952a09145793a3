"""A seeded sample of random kernels. `python -m tests.fuzz` runs any number."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings

from acl_gen import dsl
from acl_gen.generator.neon.primitives import INSTRUCTIONS
from acl_gen.generator.project.specs import select
from acl_gen.generator.runtime.neon_launches import library_function

from ..compilers import SETTINGS, differences
from ..conftest import NAMES
from .kernels import kernel_file, kernel_files
from .running import Case, assert_right, lower, run

SEEDS = {"qemu": range(18), "neon": range(100, 102), "opencl": range(200, 205)}
COMPILERS = SETTINGS[::3]  # each compiler with three levels, and with contraction on and off
ROUNDING = """
from acl_gen import dsl

@dsl.function
def plus(x, y):
    return x + y

@dsl.kernel(operands={"a": dsl.Input("w"), "b": dsl.Input("w"), "dst": dsl.Output("w 6")})
def kernel(a, b, dst):
    x, y, (w, _) = a[...], b[...], dst.axes
    wide = x.astype(dsl.f64)
    results = [
        x * y + x,
        dsl.rounded(x * y) + x,
        plus(x * y, x),
        dsl.where(x > 0, x * y, y) - x,
        (wide * 0.1 - wide / 10).astype(dsl.f32),
        dsl.tanh(x) + dsl.exp(y),
    ]
    for at, result in enumerate(results):
        dst[w, at] = result

CPU, SPECIALIZE = "armv8-a", False
CALLS = [
    {"tensors": {name: {"dtype": "f32", "shape": shape, "layout": layout} for name, shape in shapes}}
    for shapes in [[("a", [203]), ("b", [203]), ("dst", [203, 6])]]
    for layout in ("dense", "strided")
]
"""
DIGESTS = """
import hashlib, random, sys
from tests.fuzz.kernels import kernel_file
from tests.fuzz.running import Case, lower

for seed in map(int, sys.argv[1:]):
    case = Case.of(kernel_file(random.Random(seed)))
    print(seed, hashlib.sha256(f"{lower(case, 'neon')}{lower(case, 'opencl')}".encode()).hexdigest())
"""


@settings(
    max_examples=20, derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
@given(kernel_files)
def test_any_kernel_lowers(source):
    case = Case.of(source)
    lower(case, "neon")
    lower(case, "opencl")
    assert not case.faults, case.report()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "numpy"])
def test_random_kernels_match_numpy(name):
    cases = [Case.of(kernel_file(random.Random(seed))) for seed in SEEDS[name]]
    run(cases, name)
    assert [case.report() for case in cases if case.faults] == []
    assert sum(bool(case.passed) for case in cases) >= 0.8 * len(cases)


@pytest.mark.parametrize(("compiler", "flags"), COMPILERS)
def test_compilers_and_flags_change_no_bit(compiler, flags):
    case = Case.of(ROUNDING)
    run([case], "qemu", compiler=compiler, flags=flags)
    assert_right(case)


def test_compilers_add_floats_in_the_same_order():
    choices = select(["softmax"], [dsl.f32]).choices
    found = [
        (differing, count) for _, differing, count in differences(choices, [COMPILERS[0], COMPILERS[-1]])
    ]
    assert found == [([], 6 * len(choices))] * 2


def test_a_wrong_instruction_is_reported_as_a_file_that_fails_again(monkeypatch):
    monkeypatch.setitem(INSTRUCTIONS, "sub", INSTRUCTIONS["add"])
    case = Case.of(ROUNDING)
    run([case], "qemu", compiler="clang", flags="-O0")
    again = Case.of(case.report())
    run([again], "qemu", compiler="clang", flags="-O0")
    library_function.cache_clear()
    assert "differ" in case.summary()
    assert again.summary() == case.summary()


def test_emitted_bytes_depend_on_neither_hashes_nor_earlier_kernels():
    def digests(hash_seed, seeds):
        command = [sys.executable, "-c", DIGESTS, *map(str, seeds)]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return sorted(
            subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment).splitlines()
        )

    forward = digests("1", range(8))
    assert len({line.split()[1] for line in forward}) == 8
    assert digests("2", reversed(range(8))) == forward
