"""Each instruction is chosen where it fits, from the CPU level that has it, and not below."""

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import TensorInfo, f16, f32, s8, s16, s32, u8, u16

from ..texts import bound_routine, product

LEVELS = ["armv8-a", "cortex-a76", "neoverse-n2"]


def pairwise(function, source, target):
    operands = {"a": dsl.Input("w", source), "b": dsl.Input("w", source), "dst": dsl.Output("w", target)}

    @dsl.kernel(operands=operands)
    def computed(a, b, dst):
        dst[...] = function(a[...], b[...])

    return computed, *[TensorInfo((256,), source)] * 2


@pytest.mark.parametrize(
    ("call", "by_level"),
    [
        (product(s8, s8), ["vmlal_", "vdotq_laneq_s32", "vmmlaq_s32"]),
        (product(u8, u8), ["vmlal_", "vdotq_laneq_u32", "vmmlaq_u32"]),
        (product(u8, s8), ["vmlal_", "vdotq_laneq_s32", "vmmlaq_s32"]),
        (pairwise(lambda a, b: a * b, f16, f16), ["vmulq_f32", "vmulq_f16", "vmulq_f16"]),
    ],
)
def test_each_level_gets_its_own_instruction(call, by_level):
    for cpu, wanted in zip(LEVELS, by_level, strict=True):
        routine = bound_routine(*call, cpu=cpu)
        assert {name for name in by_level if name in routine.text} == {wanted}
        needs = {"vdotq": "dotprod", "vmmlaq": "i8mm", "vmulq_f16": "fp16"}
        assert routine.features == {feature for name, feature in needs.items() if name in wanted}


def test_f16_instructions_are_left_out_where_they_would_round_twice():
    routine = bound_routine(*pairwise(lambda a, b: (a + b) * b, f16, f16), cpu="cortex-a76")
    assert "vaddq_f32" in routine.text
    assert not routine.features


@pytest.mark.parametrize(
    ("call", "intrinsic"),
    [
        (product(f32, f32), "vfmaq_laneq_f32"),
        (pairwise(lambda a, b: b - a * b, f32, f32), "vfmsq_f32"),
        (pairwise(lambda a, b: a.astype(u16) * b.astype(u16), u8, u16), "vmull_high_u8"),
        (pairwise(lambda a, b: a.astype(s32) - b.astype(s32), s16, s32), "vsubl_s16"),
        (pairwise(lambda a, b: a + (b >> 3), s16, s16), "vsraq_n_s16"),
        (
            pairwise(lambda a, b: dsl.rounding_shift(a, 4).astype(u8, saturate=True), s16, u8),
            "vqrshrun_n_s16",
        ),
        (pairwise(lambda a, b: dsl.rint(a).astype(s32), f32, s32), "vcvtnq_s32_f32"),
        (pairwise(dsl.doubling_high_multiply, s32, s32), "vqrdmulhq_s32"),
        (pairwise(lambda a, b: dsl.tabulate(lambda x: x * x, a), u8, u8), "vqtbl4q_u8"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_pattern_is_one_instruction(call, intrinsic):
    assert intrinsic in bound_routine(*call).text


@pytest.mark.parametrize("fields", [2, 3, 4])
def test_fields_are_loaded_and_stored_interleaved(fields):
    @dsl.kernel(operands={"src": dsl.Input(f"w {fields}"), "dst": dsl.Output(f"w {fields}")}, dtypes=[u8])
    def mirrored(src, dst):
        for at in range(fields):
            dst[dst.axes[0], at] = src[dst.axes[0], fields - 1 - at]

    text = bound_routine(mirrored, TensorInfo((256, fields), np.uint8)).text
    assert f"vld{fields}q_u8" in text
    assert f"vst{fields}q_u8" in text


def row_sums(source, total, reduce=dsl.sum, length=256):
    @dsl.kernel(operands={"src": dsl.Input("h w", source), "dst": dsl.Output("h", total)})
    def reduced(src, dst):
        dst[...] = reduce(src[...].astype(total), src.axes[1])

    return reduced, TensorInfo((32, length), source)


@pytest.mark.parametrize(
    ("call", "wrapping", "undefined"),
    [
        (product(s32, s32), "vmlaq_laneq_u32", "vmlaq_laneq_s32"),
        (row_sums(s32, dsl.s64), "vaddq_u64", "vaddq_s64"),
    ],
    ids=["by lane", "across"],
)
def test_a_signed_sum_that_may_wrap_is_computed_unsigned(call, wrapping, undefined):
    text = bound_routine(*call).text
    assert wrapping in text
    assert undefined not in text
