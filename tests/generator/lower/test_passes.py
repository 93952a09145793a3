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


def any_shape_text(kernel, *inputs):
    return neon.routine(call_of(kernel, *inputs).variant.trace(), "routine").text


def test_a_border_under_a_quotient_is_cut_off():
    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("twice")})
    def stretched(src, dst):
        dst.resize(twice=2 * src.shape[0])
        (w,), near = dst.axes, src.border("edge")
        dst[w] = near[(w - 1) // 2] + near[(w + 1) // 2]

    text = any_shape_text(stretched, floats(40))
    assert "vld1q_f32" in text
    assert "vld1q_lane" not in text


@pytest.mark.parametrize("clockwise", [True, False])
def test_a_quarter_turn_is_transposed_in_registers(clockwise):
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("w h")})
    def turned(src, dst):
        (w, h), (height, width) = dst.axes, src.shape
        dst[w, h] = src[height - 1 - h, w] if clockwise else src[h, width - 1 - w]

    assert "vzip1q" in any_shape_text(turned, floats(20, 24))


def test_the_stride_of_a_batch_does_not_choose_the_order_of_a_sum():
    @dsl.kernel(operands={"src": dsl.Input("... k"), "dst": dsl.Output("...")})
    def totals(src, dst):
        dst[...] = dsl.sum(src[..., *src.axes], src.axes)

    assert "if (src_k_stride == 1) {" in any_shape_text(totals, floats(9, 640))
