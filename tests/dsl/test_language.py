"""What kernels mean, on the numpy backend."""

import numpy as np
import pytest

from acl_gen import dsl, generator

run = generator.backend("numpy").run
ROW = np.float32([1, 2, 3, 4])


def mapped(function, values, dtype, result=None):
    @dsl.kernel(operands={"src": dsl.Input("..."), "dst": dsl.Output("...", result)}, dtypes=[dtype])
    def each(src, dst):
        dst[...] = function(src[...])

    return run(each, np.array(values, dtype.numpy)).tolist()


def test_python_numbers_take_the_type_that_they_meet():
    assert mapped(lambda x: x + 200, [100], dsl.u8) == [44]
    assert mapped(lambda x: dsl.saturating_add(x, 200), [100], dsl.u8) == [255]
    assert mapped(lambda x: x.astype(dsl.u16) + 200, [100], dsl.u8, dsl.u16) == [300]


@pytest.mark.parametrize("divisor", [3, -3])
def test_integer_division_floors_as_in_python(divisor):
    values = range(-7, 8)
    assert mapped(lambda x: x // divisor, values, dsl.s32) == [value // divisor for value in values]
    assert mapped(lambda x: x % divisor, values, dsl.s32) == [value % divisor for value in values]
    assert mapped(lambda x: dsl.truncate_divide(x, divisor), values, dsl.s32) == [
        int(v / divisor) for v in values
    ]


def test_a_product_that_is_added_is_fused_unless_it_is_rounded():
    assert mapped(lambda x: x * x - 1, [1 + 2**-12], dsl.f32) == [2**-11 + 2**-24]
    assert mapped(lambda x: dsl.rounded(x * x) - 1, [1 + 2**-12], dsl.f32) == [2**-11]


def test_f16_is_rounded_only_where_it_is_stored_or_converted():
    assert mapped(lambda x: x * 4 / 8, [60000], dsl.f16) == [30000]
    assert mapped(lambda x: (x * 4).astype(dsl.f16) / 8, [60000], dsl.f16) == [np.inf]


def test_functions_tables_and_views():
    @dsl.function
    def cube(x):
        return x**3

    assert mapped(lambda x: cube(x) + cube(x + 1), [1, 2], dsl.s32) == [9, 35]
    assert mapped(
        lambda x: dsl.tabulate(lambda q: cube(q.astype(dsl.s32)), x), [-128, 5], dsl.s8, dsl.s32
    ) == [-(2**21), 125]
    assert mapped(lambda x: x.view(dsl.u32), [1], dsl.f32, dsl.u32) == [0x3F800000]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_borders_are_those_of_numpy_pad(mode):
    @dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("m")})
    def padded(src, dst, by: int = 6):
        dst.resize(m=src.shape[0] + 2 * by)
        (m,) = dst.axes
        dst[m] = src.border(mode)[m - by]

    assert run(padded, ROW).tolist() == np.pad(ROW, 6, mode).tolist()


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("m")})
def every_other(src, dst, start: int, count: int):
    dst.resize(m=count)
    (m,) = dst.axes
    dst[m] = src.border("checked")[start + 2 * m]


def test_a_checked_border_refuses_just_the_calls_that_leave():
    assert run(every_other, ROW, start=1, count=2).tolist() == [2, 4]
    assert run(every_other, ROW, start=9, count=0).tolist() == []
    for start in (-1, 2):
        with pytest.raises(dsl.ArgumentError, match="leaves axis n of src"):
            run(every_other, ROW, start=start, count=2)


def test_an_element_can_be_an_index():
    @dsl.kernel(operands={"table": dsl.Input("k"), "at": dsl.Input("n", dsl.s32), "dst": dsl.Output("n")})
    def gather(table, at, dst):
        dst[...] = table.border("constant", -1)[at[...]]

    assert run(gather, ROW, np.int32([3, 0, -1, 4])).tolist() == [4, 1, -1, -1]


def test_a_reduction_can_be_used_along_its_own_axis_and_fill_several_outputs():
    @dsl.kernel(
        operands={"src": dsl.Input("n"), "centred": dsl.Output("n"), "ranks": dsl.Output("n", dsl.s32)}
    )
    def describe(src, centred, ranks):
        (n,), other = src.axes, dsl.axis(src.shape[0])
        centred[n] = src[n] - dsl.mean(src[n], n)
        ranks[n] = dsl.sum((src[other] < src[n]).astype(dsl.s32), other)

    assert [each.tolist() for each in run(describe, np.float32([5, 1, 3]))] == [[2, -2, 0], [2, 0, 1]]


def test_optional_and_variadic_operands():
    operands = {
        "gain": dsl.Input("n", optional=True),
        "terms": dsl.Input("n", variadic=True),
        "dst": dsl.Output("n"),
    }

    @dsl.kernel(operands=operands)
    def total(gain, terms, dst):
        dst[...] = sum(term[...] for term in terms) * (1 if gain is None else gain[...])

    assert run(total, None, ROW, ROW, ROW).tolist() == [3, 6, 9, 12]
    assert run(total, ROW, ROW).tolist() == [1, 4, 9, 16]


def test_an_update_writes_only_where_it_is_told():
    @dsl.kernel(operands={"data": dsl.InOut("n")})
    def clear_odd(data):
        (n,) = data.axes
        data.update(n, 0, where=n % 2 == 1)

    assert run(clear_odd, ROW.copy()).tolist() == [1, 0, 3, 0]


def test_static_values_that_python_calls_equal_keep_their_own_code():
    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("w")}, static="gains")
    def inverse(src, dst, gains: list[float]):
        dst[...] = 1 / (src[...] * gains[0])

    assert [run(inverse, ROW, gains=[zero])[0] for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_a_static_value_must_be_hashable():
    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("w")})
    def scaled(src: "Unimported", dst, gains: dict):  # noqa: F821
        dst[...] = src[...] * gains["x"]

    with pytest.raises(dsl.ArgumentError, match="gains selects the code, so it cannot be a dict"):
        run(scaled, ROW, gains={"x": 2})


def test_a_function_takes_keywords_and_defaults():
    @dsl.function
    def affine(x, gain=2, *, bias=0):
        return x * gain + bias

    assert mapped(lambda x: affine(x) + affine(x, bias=10) + affine(gain=3, x=x), [1], dsl.f32) == [17]


def test_a_factor_may_be_a_python_number():
    assert mapped(lambda x: dsl.rescale(x, 0.25, "single"), [6, -6, 5], dsl.s32) == [2, -2, 1]


def test_a_sum_of_f64_does_not_depend_on_the_window():
    @dsl.kernel(operands={"src": dsl.Input("k c"), "dst": dsl.Output("c")}, dtypes=[dsl.f64])
    def squares(src, dst):
        dst[...] = dsl.sum(src[...] * src[...], src.axes[0])

    x = np.random.default_rng(0).normal(size=(99, 17))
    assert run(squares, x).tolist() == [run(squares, x[:, [at]].copy())[0] for at in range(17)]


def test_an_index_must_fit_the_narrow_type_that_it_meets():
    @dsl.kernel(operands={"labels": dsl.Input("n"), "dst": dsl.Output("n c")}, dtypes=[dsl.u8])
    def one_hot(labels, dst, classes: int):
        dst.resize(c=classes)
        n, c = dst.axes
        dst[n, c] = dsl.where(labels[n] == c, 1, 0)

    assert run(one_hot, np.uint8([255]), classes=256).nonzero()[1].tolist() == [255]
    with pytest.raises(dsl.ArgumentError, match="c must fit in u8"):
        run(one_hot, np.uint8([3]), classes=257)
    with pytest.raises(dsl.KernelError, match="300 does not fit in u8"):
        mapped(lambda x: dsl.where(x > 0, 300, 0), [1], dsl.u8)


@pytest.mark.parametrize("count", [3, 5])
def test_axes_that_are_declared_as_one_number_go_together(count):
    @dsl.kernel(operands={"src": dsl.Input(f"... {count}"), "dst": dsl.Output(f"... {count}")})
    def ramped(src, dst):
        dst[...] = src[...] + dst.axes[0]

    for shape in [(count,), (2, count)]:
        assert (run(ramped, np.ones(shape, np.float32)) == np.arange(count) + 1).all()


def test_masks_and_shifts_of_an_axis_are_indices(backend):
    @dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")}, dtypes=[dsl.u8])
    def shuffled(src, dst):
        (n,) = dst.axes
        dst[n] = src[n >> 1] + src.border("wrap")[(n - 2) & 3]

    x, n = np.arange(37, dtype=np.uint8), np.arange(37)
    assert np.array_equal(backend.run(shuffled, x), x[n >> 1] + x[(n - 2) & 3])
