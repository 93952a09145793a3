"""Each pass leaves its mark on the emitted C. That the C is right is the fuzzer's part."""

import re

import pytest

from acl_gen import dsl
from acl_gen.dsl import TensorInfo
from acl_gen.generator import neon

from ..texts import bound_routine, call_of, product


def doubling(**schedule):
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, **schedule)
    def doubled(src, dst):
        dst[...] = src[...] * 2

    return doubled


def blurring(**schedule):
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, **schedule)
    def blurred(src, dst):
        h, w = dst.axes
        dst[h, w] = sum(src.border("constant")[h + shift, w] for shift in (-1, 0, 1))

    return blurred


def floats(*shape, **layout):
    return TensorInfo(shape, dsl.f32, **layout)


def interior(text):
    return text.partition("The interior")[2].partition("What the interior leaves")


def test_contiguous_axes_become_one_loop():
    assert bound_routine(doubling(), floats(50, 64)).text.count("for (") == 1
    assert bound_routine(doubling(), floats(50, 64, strides=(70, 1))).text.count("for (") == 2


def test_only_the_border_has_tests():
    inside, _, border = interior(bound_routine(blurring(), floats(40, 64, strides=(70, 1))).text)
    assert "vld1q_f32" in inside
    assert " ? " not in inside
    assert " ? " in border


def test_the_points_of_a_tile_share_loads():
    inside, _, _ = interior(bound_routine(blurring(steps={"h": 4, "w": 4}), floats(42, 64)).text)
    assert (inside.count("vld1q_f32"), inside.count("vst1q_f32")) == (6, 4)


def test_invariants_leave_the_loops():
    @dsl.kernel(operands={"src": dsl.Input("h w"), "rows": dsl.Input("h"), "dst": dsl.Output("h w")})
    def scaled(src, rows, dst):
        dst[...] = src[...] * dsl.sqrt(rows[...])

    _, row, column = bound_routine(scaled, floats(9, 64), floats(9)).text.split("for (")
    assert "vsqrtq" in row
    assert "vsqrtq" not in column


def test_what_depends_on_constants_alone_is_computed_ahead():
    operands = {"src": dsl.Input("h w"), "gain": dsl.Input("w", constant=True), "dst": dsl.Output("h w")}

    @dsl.kernel(operands=operands)
    def scaled(src, gain, dst):
        dst[...] = src[...] * dsl.sqrt(abs(gain[...]))

    routine = bound_routine(scaled, floats(9, 64), floats(64))
    assert "sqrt" not in routine.text
    assert [array.data.size for array in routine.packed] == [64]


def test_a_zero_point_is_folded_into_the_starting_values():
    routine = bound_routine(*product(dsl.s8, dsl.s8, x_zero=5), cpu="cortex-a76")
    weights, starts = sorted(routine.packed, key=lambda array: -array.data.size)
    assert "vsub" not in routine.text
    assert starts.data.size == 48
    assert starts.data.sum() == -5 * weights.data.view("i1").sum()


def test_a_row_is_reduced_in_vectors_along_itself():
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h")})
    def highest(src, dst):
        dst[...] = dsl.max(src[...], src.axes[1])

    text = bound_routine(highest, floats(9, 640)).text
    assert "vmaxvq_f32" in text
    assert "vld1q_lane" not in text


@pytest.mark.parametrize(
    ("policy", "marks"),
    [("scalar", {"loop"}), ("partial", {"partial"}), ("overlap", {"shifted", "partial"}), ("padded", set())],
)
def test_each_policy_ends_a_row_in_its_own_way(policy, marks):
    trace = call_of(doubling(steps={"w": 4}, leftover=policy), floats(2, 5)).variant.trace()
    routine = neon.routine(trace, "routine")
    dense = routine.text.partition("Any other strides")[0]
    patterns = {"loop": r"\+\+w", "partial": "store_partial", "shifted": "w_last"}
    assert {mark for mark, pattern in patterns.items() if re.search(pattern, dense)} == marks
    assert routine.padding == ({"src": 4, "dst": 4} if policy == "padded" else {})
