"""Each instruction is chosen where it fits, from the CPU level that has it, and not below."""

import re

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl import TensorInfo, f16, f32, s8, s16, s32, s64, u8, u16, u32

from ..intrinsics import FEATURE_OF
from ..texts import bound_routine, product

LEVELS = ["armv8-a", "cortex-a76", "neoverse-n2"]


def pairwise(function, source, target):
    operands = {"a": dsl.Input("w", source), "b": dsl.Input("w", source), "dst": dsl.Output("w", target)}

    @dsl.kernel(operands=operands)
    def computed(a, b, dst):
        dst[...] = function(a[...], b[...])

    return computed, *[TensorInfo((256,), source)] * 2


def along_rows(reduce, source, total, rows=32):
    @dsl.kernel(operands={"src": dsl.Input("h w", source), "dst": dsl.Output("h", total)})
    def reduced(src, dst):
        dst[...] = reduce(src[...].astype(total), src.axes[1])

    return reduced, TensorInfo((rows, 256), source)


def accessed(read, dtype=u8):
    """Each element of the output is `read(src, h, w)`, of a source that is large enough for any of them."""

    @dsl.kernel(operands={"src": dsl.Input("256 256", dtype), "dst": dsl.Output("64 64", dtype)})
    def moved(src, dst):
        dst[...] = read(src, *dst.axes)

    return moved, TensorInfo((256, 256), dtype)


def looked_up(entries):
    operands = {"keys": dsl.Input("w"), "table": dsl.Input(f"{entries}"), "dst": dsl.Output("w")}

    @dsl.kernel(operands=operands, dtypes=[u8])
    def translated(keys, table, dst):
        dst[...] = table[dsl.minimum(keys[...], entries - 1)]

    return translated, TensorInfo((256,), u8), TensorInfo((entries,), u8)


def dot_form():
    """Both factors are contiguous along the sum."""

    @dsl.kernel(operands={"x": dsl.Input("k", f32), "w": dsl.Input("n k", f32), "dst": dsl.Output("n", f32)})
    def multiplied(x, w, dst):
        dst[...] = dsl.sum(x[...] * w[...], x.axes[0])

    return multiplied, TensorInfo((256,), f32), TensorInfo((32, 256), f32)


def intrinsics_of(call):
    routine = bound_routine(*call)
    return FEATURE_OF.keys() & set(re.findall(r"\w+", routine.text))


@pytest.mark.parametrize(
    ("call", "by_level"),
    [
        (product(s8, s8), ["vmlal_", "vdotq_laneq_s32", "vmmlaq_s32"]),
        (product(u8, u8), ["vpadalq_u16", "vdotq_laneq_u32", "vmmlaq_u32"]),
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
        (pairwise(dsl.absolute_difference, s16, u16), "vabdq_s16"),
        (pairwise(dsl.halving_add, s8, s8), "vhaddq_s8"),
        (pairwise(dsl.rounding_halving_add, u16, u16), "vrhaddq_u16"),
        (pairwise(lambda a, b: dsl.popcount(a ^ b), u32, u32), "vcntq_u8"),
        (pairwise(dsl.doubling_high_multiply, s32, s32), "vqrdmulhq_s32"),
        (pairwise(lambda a, b: dsl.tabulate(lambda x: x * x, a), u8, u8), "vqtbl4q_u8"),
        (pairwise(lambda a, b: abs(a - b), f32, f32), "vabdq_f32"),
        (pairwise(lambda a, b: abs(a.astype(s16) - b.astype(s16)).astype(u8), u8, u8), "vabdq_u8"),
        (pairwise(lambda a, b: ((a.astype(u16) + b.astype(u16)) >> 1).astype(u8), u8, u8), "vhaddq_u8"),
        (pairwise(lambda a, b: ((a.astype(u16) + b.astype(u16) + 1) >> 1).astype(u8), u8, u8), "vrhaddq_u8"),
        (pairwise(lambda a, b: a.astype(u16) << 8, u8, u16), "vshll_high_n_u8"),
        (pairwise(lambda a, b: (a >> 4).astype(u8, saturate=True), s16, u8), "vqshrun_high_n_s16"),
        (product(s16, s16), "vmlal_high_laneq_s16"),
        (along_rows(dsl.sum, u16, u32), "vpadalq_u16"),
        (along_rows(dsl.sum, f32, f32), "vpaddq_f32"),
        (along_rows(dsl.min, f32, f32), "vpminq_f32"),
        (along_rows(dsl.max, s16, s16), "vpmaxq_s16"),
        (along_rows(dsl.sum, f32, f32, rows=1), "vaddvq_f32"),
        (along_rows(dsl.max, u8, u8, rows=1), "vmaxvq_u8"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_pattern_is_one_instruction(call, intrinsic):
    assert intrinsic in intrinsics_of(call)


ACCESSES = {
    "contiguous": (accessed(lambda src, h, w: src[h, w]), {"vld1q_u8", "vst1q_u8"}),
    "reversed": (accessed(lambda src, h, w: src[h, 63 - w]), {"vqtbl1q_u8"}),
    "neighbours": (accessed(lambda src, h, w: src[h, w] + src[h, w + 1] + src[h, w + 2], f32), {"vld1q_f32"}),
    "interleaved": (accessed(lambda src, h, w: src[h, 2 * w] + src[h, 2 * w + 1]), {"vld2q_u8"}),
    "repeated": (accessed(lambda src, h, w: src[h, w // 2]), {"vzip1q_u8"}),
    "periodic": (accessed(lambda src, h, w: src[h, w % 4]), {"vdupq_laneq_u32"}),
    "table of 16": (looked_up(16), {"vqtbl1q_u8"}),
    "table of 32": (looked_up(32), {"vld1q_u8_x2", "vqtbl2q_u8"}),
    "table of 48": (looked_up(48), {"vld1q_u8_x3", "vqtbl3q_u8"}),
    "table of 100": (looked_up(100), {"vqtbl4q_u8", "vqtbx2q_u8", "vqtbx1q_u8"}),
    "transposed": (accessed(lambda src, h, w: src[w, h]), {"vzip1q_u8", "vzip2q_u8"}),
    "dot form": (dot_form(), {"vfmaq_f32", "vpaddq_f32"}),
}


@pytest.mark.parametrize(("call", "wanted"), ACCESSES.values(), ids=ACCESSES)
def test_each_class_of_access_gets_its_own_instruction(call, wanted):
    used = intrinsics_of(call)
    assert wanted <= used, sorted(used)
    assert not [name for name in used if name.startswith(("vld1q_lane", "vsetq_lane"))]


@pytest.mark.parametrize("fields", [2, 3, 4])
def test_fields_are_loaded_and_stored_interleaved(fields):
    @dsl.kernel(operands={"src": dsl.Input(f"w {fields}"), "dst": dsl.Output(f"w {fields}")}, dtypes=[u8])
    def mirrored(src, dst):
        for at in range(fields):
            dst[dst.axes[0], at] = src[dst.axes[0], fields - 1 - at]

    text = bound_routine(mirrored, TensorInfo((256, fields), np.uint8)).text
    assert f"vld{fields}q_u8" in text
    assert f"vst{fields}q_u8" in text


@pytest.mark.parametrize(
    ("call", "wrapping", "undefined"),
    [
        (product(s32, s32), "vmlaq_laneq_u32", "vmlaq_laneq_s32"),
        (along_rows(dsl.sum, s32, s64), "vaddq_u64", "vaddq_s64"),
    ],
    ids=["by lane", "across"],
)
def test_a_signed_sum_that_may_wrap_is_computed_unsigned(call, wrapping, undefined):
    text = bound_routine(*call).text
    assert wrapping in text
    assert undefined not in text
