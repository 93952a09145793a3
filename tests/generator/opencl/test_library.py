"""The launchers that `emit` writes, called from a C program."""

import os
import subprocess
from pathlib import Path

import pytest

from acl_gen import dsl
from acl_gen.dsl import TensorInfo, operators
from acl_gen.generator.harness.audit import audit
from acl_gen.generator.harness.oracles import Oracle
from acl_gen.generator.harness.results import CheckSettings
from acl_gen.generator.harness.trial import run_case
from acl_gen.generator.opencl import library
from acl_gen.generator.project.specs import select
from acl_gen.generator.runtime.opencl_launcher import LauncherBackend

from ...compilers import problems_of

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


@dsl.kernel(
    operands={"src": dsl.Input("... c"), "gains": dsl.Input("c", constant=True), "dst": dsl.Output("... c")},
    dtypes=[dsl.f32],
)
def amplify(src, gains, dst, divisor: float = 1.0):
    (c,) = dst.axes
    dst[..., c] = src[..., c] * (gains[c] + 1) + 1 / divisor


@pytest.fixture(scope="module")
def files():
    (launch,) = operators.plan(amplify, [TensorInfo((5,), dsl.f32)] * 2, {}, []).launches
    return library.sources({"sample": [launch.call.variant]})


@pytest.fixture
def folder(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_c_program_packs_runs_and_caches(folder):
    sources = [Path(__file__).with_name("launcher.c"), *folder.glob("*.c")]
    subprocess.run(["cc", "-std=c99", *STRICT, "-I.", *sources, "-lOpenCL", "-lm"], cwd=folder, check=True)
    done = subprocess.run([folder / "a.out"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_header_is_cpp_and_the_sources_pass_the_audit(files, folder):
    subprocess.run(["c++", *STRICT, "-fsyntax-only", "-xc++", "sample_opencl.h"], cwd=folder, check=True)
    assert audit(files) == []


def test_the_cl_file_is_plain_opencl_c(folder):
    clang = ["clang", "-cl-std=CL1.2", "-Xclang", "-finclude-default-header", "-fsyntax-only"]
    subprocess.run([*clang, "-Wall", "-Werror", "sample_opencl.cl"], cwd=folder, check=True)


def test_the_catalogue_through_its_launchers():
    """They pack constants and compute multipliers in C, where the opencl backend uses numpy."""
    whole = os.environ.get("ACL_GEN_SLOW")
    choices = select([]).choices if whole else select(["fully_connected", "softmax"], [dsl.qasymm8]).choices
    problems = [problem for choice in choices for problem in problems_of(choice)]
    backend, oracle = LauncherBackend(flags=["-std=c99", "-O0", *STRICT]), Oracle(CheckSettings())
    backend.prepare(problem.plan for problem in problems)
    passed = [run_case(backend, problem, oracle.expectations(problem), "rows") for problem in problems]
    assert len(passed) >= 2 * len(choices) > 0
