"""The profiles of GPUs that are not at hand: Clang reads their code, and Oclgrind and Rusticl run it."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.generator import opencl
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.opencl.device import PROFILES, profile_in
from acl_gen.generator.runtime.opencl_launches import Kernels

from .devices import NUMPY, assert_same_bits, backend_like, whole_numbers

EACH_PROFILE = pytest.mark.parametrize("profile", PROFILES)
ROOT = Path(__file__).parents[3]
# What each vendor's compiler adds to the language, beyond what Clang knows.
QUALCOMM = (
    "#define cl_qcom_dot_product8\nint qcom_dot8_acc(uint, uint, int); int qcom_udot8_acc(uint, uint, int);"
)
KHRONOS = """#define __opencl_c_integer_dot_product_input_4x8bit_packed
int dot_4x8packed_ss_int(uint, uint); uint dot_4x8packed_uu_uint(uint, uint);"""
ARM = """#define cl_arm_integer_dot_product_int8 1
int __attribute__((overloadable)) arm_dot(char4, char4);
uint __attribute__((overloadable)) arm_dot(uchar4, uchar4);"""
DRIVERS = [
    ("mali", "+cl_khr_fp16", ARM, ["arm_dot(", "as_half"]),
    ("mali", "", KHRONOS, ["dot_4x8packed_ss_int(a"]),
    ("adreno", "+cl_khr_fp16", QUALCOMM, ["qcom_dot8_acc(a", "qcom_udot8_acc(a", "as_half"]),
    ("adreno", "", "", []),
    ("videocore", "", "", []),
]


def product(first, second, result):
    def body(a, b, dst):
        (m, n), (_, k) = dst.axes, a.axes
        if first == dsl.f16:
            dsl.allow_half_sums()
        dst[m, n] = dsl.sum(a[m, k].astype(result) * b[k, n].astype(result), k)

    operands = {"a": dsl.Input("m k", first), "b": dsl.Input("k n", second, constant=True)}
    return dsl.kernel(operands=operands | {"dst": dsl.Output("m n", result)})(body)


@dsl.kernel(
    operands={"a": dsl.Input("w"), "b": dsl.Input("w"), "dst": dsl.Output("w")}, dtypes=[dsl.s64, dsl.u64]
)
def long_arithmetic(a, b, dst):
    (w,) = dst.axes
    x, y = a[w], b[w]
    mixed = (x * y + (x >> y)) ^ (dsl.minimum(x, y) - (y << x)) ^ dsl.where(x <= y, ~x, -y)
    dst[w] = (
        mixed
        ^ (x.astype(dsl.f32) * 0.75).astype(dst.dtype)
        ^ y.astype(dsl.s16, saturate=True).astype(dst.dtype)
    )


@dsl.kernel(
    operands={"a": dsl.Input("w", dsl.s32), "b": dsl.Input("w", dsl.s32), "dst": dsl.Output("w", dsl.s32)}
)
def high_halves(a, b, dst):
    (w,) = dst.axes
    wide = (a[w].astype(dsl.s64) * b[w].astype(dsl.s64) >> 35).astype(dsl.s32)
    dst[w] = wide ^ dsl.rounding_shift(dsl.doubling_high_multiply(a[w], b[w]), 3)


def any_bits(dtype, seed, *shape):
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return values >> rng.integers(0, limits.bits, shape).astype(dtype)


CASES = {
    "signed bytes": (
        product(dsl.s8, dsl.s8, dsl.s32),
        any_bits(np.int8, 0, 9, 32),
        any_bits(np.int8, 1, 32, 24),
    ),
    "bytes": (product(dsl.u8, dsl.u8, dsl.s32), any_bits(np.uint8, 0, 9, 32), any_bits(np.uint8, 1, 32, 24)),
    "halves": (
        product(dsl.f16, dsl.f16, dsl.f16),
        whole_numbers(5, 16, dtype="f2"),
        whole_numbers(16, 12, dtype="f2"),
    ),
    "floats": (ops.batch_matmul, whole_numbers(96, 32), whole_numbers(32, 96)),
    "sum": (ops.reduce_sum, whole_numbers(3000)),
    "prefix sums": (ops.cumsum, whole_numbers(700, dtype=np.int32)),
    "s64": (long_arithmetic, any_bits(np.int64, 0, 300), any_bits(np.int64, 1, 300)),
    "u64": (long_arithmetic, any_bits(np.uint64, 0, 300), any_bits(np.uint64, 1, 300)),
    "high halves": (high_halves, any_bits(np.int32, 0, 301), any_bits(np.int32, 1, 301)),
}


def compare(profile):
    for subject, *inputs in CASES.values():
        assert_same_bits(
            backend_like(PROFILES[profile]).run(subject, *inputs) + 0, NUMPY.run(subject, *inputs) + 0
        )


def text_of(profile, subject, *inputs):
    infos = [dsl.TensorInfo(array.shape, array.dtype) for array in inputs]
    calls = [launch.call for launch in Invocation(subject, dsl.Example(infos, {})).launches]
    traces = [trace for call in calls for trace in (call.bound(), call.variant.trace())]
    return [routine for trace in traces for routine in Kernels.of(trace, PROFILES[profile]).routines]


@functools.cache
def program_of(profile):
    routines = [routine for case in CASES.values() for routine in text_of(profile, *case)]
    names = iter(range(len(routines)))
    return re.sub("acl_gen_entry", lambda _: f"kernel_{next(names)}", opencl.program(routines))


def without_comments(text):
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


@EACH_PROFILE
def test_its_code_gives_the_bits_of_numpy(profile):
    compare(profile)


@pytest.mark.parametrize(("profile", "extensions", "built_in", "used"), DRIVERS)
def test_clang_takes_it_with_and_without_the_extensions(profile, extensions, built_in, used):
    command = [
        "clang",
        "-x",
        "cl",
        "-cl-std=CL1.2",
        "--target=aarch64",
        "-Wall",
        "-Werror",
        "-Wno-unused-function",
    ]
    command += ["-Wno-ignored-pragmas", "-cl-no-stdinc", "-Xclang", f"-cl-ext=-all,{extensions}", "-"]
    source = f"{built_in}\n{program_of(profile)}"
    done = subprocess.run(
        [*command, "-fsyntax-only", "-Xclang", "-finclude-default-header"],
        input=source,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr[:2000]) == (0, "")
    kept = subprocess.check_output([*command, "-E"], input=source, text=True)
    assert [word for word in used if word not in kept] == []


@EACH_PROFILE
def test_oclgrind_finds_no_race_within_the_limits_of_the_device(profile):
    device = PROFILES[profile]
    limits = [
        "--max-wgsize",
        str(device.max_group_size),
        "--local-mem-size",
        str(max(device.local_bytes, 1024)),
    ]
    assert_passes(["oclgrind", "--data-races", "--uniform-writes", *limits], "oclgrind", profile)


@EACH_PROFILE
def test_a_second_driver_agrees(profile):
    assert_passes([], "llvmpipe", profile)


def assert_passes(wrapper, device, profile):
    ran = subprocess.run(
        [*wrapper, sys.executable, "-c", f"from {__name__} import compare\ncompare({profile!r})"],
        cwd=ROOT,
        env=os.environ | {"ACL_GEN_OPENCL_DEVICE": device, "RUSTICL_ENABLE": "llvmpipe"},
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stderr[-2000:]) == (0, "")


def test_videocore_needs_no_long():
    assert "long" in without_comments(program_of("mali"))
    assert not re.search(r"long|\dL\b", without_comments(program_of("videocore")))


def test_only_adreno_stages_a_product_in_local_memory():
    staged = [name for name in PROFILES if text_of(name, *CASES["floats"])[0].schedule.panels]
    assert staged == ["adreno"]


def test_adreno_fuses_only_where_more_than_last_bits_depend_on_it():
    def fuses(subject, count):
        return "fma(" in opencl.program(text_of("adreno", subject, *[whole_numbers(64, 64)] * count))

    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w", dsl.u8)})
    def to_bytes(src, dst):
        dst[...] = (src[...] * 1.1 + 0.5).astype(dsl.u8)

    assert (fuses(ops.batch_matmul, 2), fuses(ops.softmax, 1)) == (False, False)
    assert (fuses(ops.power, 2), fuses(to_bytes, 1)) == (True, True)


def test_a_driver_s_name_gives_its_profile():
    names = ["Mali-G710 r0p0", "QUALCOMM Adreno(TM) 740", "V3D 7.1.7.0", "NVIDIA H200"]
    assert [*map(profile_in, names)] == [*PROFILES.values(), None]
