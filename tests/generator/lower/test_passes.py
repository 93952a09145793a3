"""What the lowering leaves in a routine, beyond what the IR's text in golden/ shows."""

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


def floats(*shape, **layout):
    return TensorInfo(shape, dsl.f32, **layout)


def test_contiguous_axes_become_one_loop():
    assert bound_routine(doubling(), floats(50, 64)).text.count("for (") == 1
    assert bound_routine(doubling(), floats(50, 64, strides=(70, 1))).text.count("for (") == 2


def test_invariants_leave_the_loops():
    @dsl.kernel(operands={"src": dsl.Input("h w"), "rows": dsl.Input("h"), "dst": dsl.Output("h w")})
    def scaled(src, rows, dst):
        dst[...] = src[...] * dsl.sqrt(rows[...])

    _, row, column = bound_routine(scaled, floats(9, 64), floats(9)).text.split("for (")
    assert "vsqrtq" in row
    assert "vsqrtq" not in column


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


@pytest.mark.parametrize("policy", ["scalar", "partial", "overlap", "padded"])
def test_only_one_policy_asks_for_padding(policy):
    trace = call_of(doubling(steps={"w": 4}, leftover=policy), floats(2, 5)).variant.trace()
    assert neon.routine(trace, "routine").padding == ({"src": 4, "dst": 4} if policy == "padded" else {})
