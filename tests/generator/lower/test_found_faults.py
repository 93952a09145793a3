"""Kernels of the kinds for which random ones showed wrong code, a crash or a warning."""

import functools

import pytest

from acl_gen import dsl
from acl_gen.generator import opencl

from ...fuzz.running import Case, assert_right, lower, run
from ..texts import call_of

CASES = {}


def case(operands, cpu="neoverse-n2", arguments=None, parts=1, constant=(), backend="qemu", **schedule):
    """Each operand is "axes: type: shape". The one named dst is the output."""
    declared, tensors = {}, {}
    for name, text in operands.items():
        axes, dtype, shape = text.split(": ")
        kind = {"dst": dsl.Output, "both": dsl.InOut}.get(name, dsl.Input)
        declared[name] = kind(axes, getattr(dsl, dtype), **({"constant": True} if name in constant else {}))
        tensors[name] = {"dtype": dtype, "shape": [*map(int, shape.split())]}

    def add(body):
        kernel = dsl.kernel(operands=declared, **schedule)(body)
        calls = [{"tensors": tensors, "arguments": arguments, "parts": parts}]
        for kind in ("any shape", "bound"):
            CASES[backend, f"{body.__name__}, {kind}"] = Case(kernel, calls, cpu, kind == "bound")

    return add


@case({"src": "w h: f32: 5 3", "dst": "h w: f32: 3 5"}, leftover="padded")
def padded_with_a_transposed_input(src, dst):
    dst[...] = src[...]


@case({"src": "w: f32: 5", "dst": "w: f32: 5"}, leftover="padded")
def padded_with_a_reversed_input(src, dst):
    dst[...] = src[src.shape[0] - 1 - src.axes[0]]


@case({"src": "w: s16: 29", "dst": "long: s16: 95"})
def borders_under_quotients(src, dst):
    (w,), zeroed, mirrored = dst.axes, src.border("constant"), src.border("reflect")
    dst[w] = zeroed[(w - 2) // 3] - zeroed[(w + 1) // 3] + mirrored[27 - w // 3]


@case({"src": "h w: u8: 19 37", "dst": "w h: u8: 37 19"})
def transposed_and_reversed(src, dst):
    w, h = dst.axes
    dst[w, h] = src[h, src.shape[1] - 1 - w]


@case({"both": "w 2: s32: 5 2"}, leftover="padded")
def padded_with_fields(both):
    w, _ = both.axes
    both[w, 0], both[w, 1] = both[w, 1], both[w, 0]


@case({"src": "h w: f32: 3 1", "dst": "h w: f32: 3 1"}, leftover="padded")
def padded_with_one_column(src, dst):
    dst[...] = src[...] + 1


@case({"src": "h: f32: 3", "dst": "h w: f32: 3 10"}, steps={"w": 6})
def repeated_scalars_and_half_registers(src, dst):
    dst[...] = dsl.sqrt(src[...])


@case({"src": "h w: s32: 3 9", "dst": "h: s32: 3"})
def sums_whose_terms_cancel(src, dst):
    h, w = src.axes
    total, first = dsl.sum(src[h, w], w), src.border("constant")[h, 0]
    dst[h] = dsl.sum(src[h, w] * 3, w) * 0 + total * first - total * first


@case({"src": "h w: f32: 3 9", "dst": "h w: f32: 3 9"}, arguments={"count": 1})
def a_sum_of_a_product_that_it_does_not_change(src, dst, count: int):
    dst[...] = dsl.sum(src[...] * src[...], dsl.axis(count))


@case({"src": "y x: f32: 9 6", "dst": "h w: f32: 6 9"})
def a_transpose_through_a_border(src, dst):
    h, w = dst.axes
    dst[h, w] = src.border("wrap")[w + 1, h - 1]


@case({"src": "h k: s32: 2 20", "dst": "h: s8: 2"})
def a_narrow_sum_that_fills_no_register(src, dst):
    dst[...] = dsl.sum(src[...].astype(dsl.s8), src.axes[1])


@case({"src": "k: s32: 40", "gain": ": s32: ", "dst": ": s32: "}, constant=["gain"], backend="opencl")
def a_constant_without_axes_in_a_sum(src, gain, dst):
    dst[...] = dsl.sum(gain[...] * src[...], src.axes)


@case({"src": "w: s16: 200", "dst": "w 3: s32: 200 3"}, backend="opencl")
def narrow_negations_and_quotients_that_are_widened(src, dst):
    x, (w, _) = src[...], dst.axes
    for at, narrow in enumerate([-x, abs(x), dsl.truncate_divide(x.astype(dsl.s8, saturate=True), 16)]):
        dst[w, at] = narrow.astype(dsl.s32)


@case({"a": "k w: u8: 9 7", "b": "k w: u8: 9 7", "dst": "w: s64: 7"}, backend="opencl")
def a_wide_product_that_a_loop_subtracts(a, b, dst):
    x, y = a[...].astype(dsl.s64), b[...].astype(dsl.s64)
    dst[...] = dsl.sum(x * x - y * y, a.axes[0])


@case(
    {
        "x": "h k: s8: 19 9",
        "w": "k c: s8: 9 21",
        "bias": "c: s32: 21",
        "low": "h: s32: 19",
        "dst": "h c: s32: 19 21",
    },
    constant=["bias", "low"],
)
def constants_beside_a_product_in_panels(x, w, bias, low, dst):
    (h, c), (k, _) = dst.axes, w.axes
    total = dsl.sum((x[h, k].astype(dsl.s32) - low[h]) * w[k, c].astype(dsl.s32), k)
    dst[h, c] = dsl.maximum(total + bias[c], low[h])


@case({"a": "w 3 6: s8: 20 3 6", "b": "w 6: s8: 20 6", "dst": "w 3: s32: 20 3"})
def words_and_bytes_of_one_row_transposed(a, b, dst):
    w, _ = dst.axes
    for at in range(3):
        dst[w, at] = sum(a[w, at, k].astype(dsl.s32) * b[w, k].astype(dsl.s32) for k in range(6))


@case({"src": "h w c: u8: 2 20 3", "dst": "h w c: s32: 2 20 3"}, static=["c"])
def a_tabulated_function_of_short_rows(src, dst):
    dst[...] = dsl.tabulate(lambda byte: byte.astype(dsl.s32) ** 2 // 7, src[...])


@case({"dst": "w: s32: 20"}, backend="opencl")
def an_expansion_that_cancels_its_argument(dst):
    dst[...] = abs(-(dst.axes[0] + 2).astype(dsl.s32))


@case({"src": "i: u8: 50", "dst": "h w: u8: 3 20"}, backend="opencl")
def a_product_of_axes_as_an_index(src, dst):
    dst[...] = src.border("constant")[dst.axes[0] * dst.axes[1]]


@case(
    {"src": "h i: s8: 3 8", "w": "k c: s8: 8 4", "fill": ": s8: ", "dst": "h c: s32: 3 4"}, constant=["fill"]
)
def a_constant_fill_in_a_dot_product(src, w, fill, dst):
    (h, c), (k, _) = dst.axes, w.axes
    dst[h, c] = dsl.sum(
        src.border("constant", fill[...])[h, k - 1].astype(dsl.s32) * w[k, c].astype(dsl.s32), k
    )


@dsl.function
def first_of(byte, unused):
    return byte.astype(dsl.f32)


@case({"src": "w: f32: 20", "dst": "w: f32: 20"})
def a_parameter_that_only_an_inlined_function_ignores(src, dst):
    dst[...] = dsl.function(lambda x, y: first_of(x.astype(dsl.u8), y))(src[...], -src[...])


@case({"src": "i: s8: 6", "taps": "h k: s8: 12 20", "dst": "h: s32: 12"}, cpu="armv8-a")
def a_vector_sum_whose_terms_all_lie_in_the_border(src, taps, dst):
    h, k = taps.axes
    dst[h] = dsl.sum(src.border("constant")[2 * h + k].astype(dsl.s32) * taps[h, k].astype(dsl.s32), k)


@case({"src": "w: u8: 20", "dst": "w: s32: 20"})
def a_function_that_simplifies_once_it_is_inlined(src, dst):
    less = dsl.function(lambda x, y: dsl.saturating_subtract(x.astype(dsl.s32) | y.astype(dsl.s32), 7))
    dst[...] = less(src[...], src[...])


@case({"src": "w: s32: 9", "dst": "w: s32: 9"})
def comparisons_that_a_compiler_can_decide(src, dst):
    x, (w,) = src.border("edge")[src.axes[0] + 1], dst.axes
    dst[w] = dsl.where((x == x) & ~((x > 5) & (x < 3)) & ((x != 7) ^ (x > 0)), x, 1)


@case({"dst": "w: s32: 9"})
def a_reduction_of_no_operand(dst):
    k = dsl.axis(5)
    dst[...] = dsl.sum(k.astype(dsl.s32), k) * 3


@case({"src": "i w: s32: 1 9", "at": "w: s32: 9", "dst": "w: s32: 9"})
def a_computed_index_into_one_element(src, at, dst):
    dst[...] = src.border("wrap")[at[...], dst.axes[0]]


@case({"src": "w: s8: 20", "dst": "w: s16: 20"}, constant=["src"])
def a_table_of_a_constant(src, dst):
    dst[...] = dsl.tabulate(lambda x: x.astype(dsl.s16) * 3, src[...])


@case({"src": "k8 k: s8: 3 19", "c_block": "k8 k c: s8: 3 19 9", "dst": "c: s32: 9"}, constant=["c_block"])
def names_that_the_lowering_would_make_up(src, c_block, dst):
    dst[...] = dsl.sum(src[...].astype(dsl.s32) * c_block[...].astype(dsl.s32), src.axes)


@case({"src": "i: f32: 1", "dst": "w: f32: 9"})
def a_load_that_is_inside_only_if_there_is_an_interior(src, dst):
    dst[...] = src.border("constant")[dst.axes[0] + 2] + src.border("constant")[1]


@case({"src": "w: f32: 2", "dst": "w: f32: 2"})
def a_load_that_stops_moving_in_an_empty_segment(src, dst):
    (w,) = dst.axes
    dst[w] = dsl.where(w >= 3, src[dsl.minimum(w, 3)], 1)


@case({"src": "w k: f32: 40 3", "dst": "w: f32: 40"})
def extremes_among_both_zeros(src, dst):
    zero = dsl.where(src[...] > 0, 0.0, -0.0)
    dst[...] = dsl.where(dst.axes[0] < 20, dsl.min(zero, src.axes[1]), dsl.max(zero, src.axes[1]))


@case({"src": "k: f32: 9", "dst": ": f32: "})
def a_variable_named_like_an_unused_argument(src, dst):
    part_start = abs(src.border("edge")[0])
    dst[...] = part_start


BYTES = {"src": "m j k: s8: 5 3 21", "w": "k n: s8: 21 9", "dst": "m n: s32: 5 9"}


def dot(src, w):
    return dsl.sum(src[...].astype(dsl.s32) * w[...].astype(dsl.s32), src.axes[2])


@case(BYTES, constant=["w"])
def the_highest_of_dot_products(src, w, dst):
    dst[...] = dsl.max(dot(src, w), src.axes[1])


@case(BYTES, constant=["w"])
def dot_products_among_other_terms(src, w, dst):
    m, j, _ = src.axes
    dst[...] = dsl.sum(dot(src, w) + j, j) + dsl.sum((m * j + dst.axes[1]).astype(dsl.s32), j)


@case({"v": "m k n: s8: 5 21 9", **BYTES}, constant=["w"])
def dot_products_whose_weights_differ_by_row(v, src, w, dst):
    dst[...] = dsl.sum(dot(src, w), src.axes[1]) + dsl.sum(dot(src, v), src.axes[1])


@case(
    {"src": "m k: s8: 2 131", "w": "k n: s8: 131 17", "zero": "m: s8: 2", "dst": "m n: s32: 2 17"},
    constant=["w"],
    steps={"m": 4},
)
def matrix_products_beside_a_leftover_of_one_lane(src, w, zero, dst):
    weights = w[...].astype(dsl.s32) - zero[...].astype(dsl.s32)
    dst[...] = dsl.sum(src[...].astype(dsl.s32) * weights, src.axes[1])


@case({"src": "m j k: s8: 5 3 0", "w": "k n: s8: 0 9", "dst": "m n: s32: 5 9"}, constant=["w"])
def dot_products_of_nothing(src, w, dst):
    dst[...] = dsl.sum(dot(src, w), src.axes[1])


@case({"src": "h w: f32: 0 0", "bias": "w: f32: 1", "dst": "h w: f32: 0 0"}, constant=["bias"])
def a_constant_repeated_over_an_empty_window(src, bias, dst):
    dst[...] = src[...] + bias[...]


@case(BYTES, constant=["w"])
def a_dot_product_summed_over_its_axis_again(src, w, dst):
    dst[...] = dsl.sum(dot(src, w), src.axes[1:])


@case({"src": "7 w: f32: 7 9", "dst": "w: f32: 9"})
def like_terms_and_then_one_that_reads_nothing(src, dst):
    (w,) = dst.axes
    dst[w] = sum(src[h, w] for h in range(7)) + w.astype(dsl.f32)


@case({"src": "long: s16: 25", "dst": "w: s16: 1"})
def a_sliding_sum_of_one_window(src, dst):
    (w,), k = dst.axes, dsl.axis(25)
    dst[w] = dsl.sum(src.border("checked")[w + k], k)


@case({"src": "h w: s16: 3 1", "dst": "h w: s16: 3 1"})
def a_running_sum_of_one_element(src, dst):
    dst[...] = dsl.cumsum(src[...], src.axes[1])


@functools.cache
def run_all(backend):
    cases = [case for (own, _), case in CASES.items() if own == backend]
    run(cases, backend, **({"compiler": "clang", "flags": "-O0"} if backend == "qemu" else {}))


@pytest.mark.parametrize(("backend", "name"), CASES)
def test_it_matches_numpy(backend, name):
    run_all(backend)
    assert_right(CASES[backend, name])


def test_a_loop_wider_than_its_tile_gives_no_warning():
    @dsl.kernel(operands={"src": dsl.Input("c", dsl.u8), "dst": dsl.Output("c", dsl.u8)}, static=["c"])
    def small_tile(src, dst):
        (c,), k, filled = src.axes, dsl.axis(2), src.border("constant", 3)
        pairs = dsl.stage(lambda c: filled[c + 2] + filled[c - 4])
        box = dsl.stage(place="tile")(lambda c: dsl.sum(pairs[c + k - 4], k))
        whole = dsl.stage(shape=src.shape, place="whole")(lambda c: 0 - box[c - 1] - box[c] - box[c + 1])
        dst[c] = 2 * whole.border("constant", 3)[c + 1] + whole.border("constant", 3)[c]

    tensor = {"dtype": "u8", "shape": [24]}
    case = Case(small_tile, [{"tensors": {"src": tensor, "dst": tensor}}], "cortex-a76", specialize=True)
    run([case], "qemu", flags="-O2")
    assert_right(case)


@pytest.mark.parametrize("target", ["neon", "opencl"])
def test_an_empty_window_lowers_though_backends_do_not_build_it(target):
    given = CASES["qemu", "a_constant_repeated_over_an_empty_window, bound"]
    case = Case(given.kernel, given.calls, given.cpu, specialize=True)
    assert lower(case, target), case.faults


def test_reading_what_another_point_writes_is_refused():
    @dsl.kernel(operands={"both": dsl.InOut("w")})
    def shifted(both):
        both[...] = both.border("edge")[both.axes[0] - 1]

    with pytest.raises(dsl.KernelError, match="no fixed order"):
        call_of(shifted, dsl.TensorInfo((9,), dsl.f32))


def test_a_constant_along_joined_axes_is_packed_once():
    operands = {"x": dsl.Input("n h k w", constant=True), "y": dsl.Input("k c"), "dst": dsl.Output("n h w c")}

    @dsl.kernel(operands=operands)
    def product(x, y, dst):
        (n, h, w, c), (k, _) = dst.axes, y.axes
        dst[n, h, w, c] = dsl.sum(x[n, h, k, w] * y[k, c], k)

    call = call_of(product, dsl.TensorInfo((3, 4, 9, 5), dsl.f32), dsl.TensorInfo((9, 8), dsl.f32))
    assert [array.size for array in opencl.routine(call.bound(), "product").packed] == [3 * 4 * 9 * 5]
