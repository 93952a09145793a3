"""Each mistake in a kernel is reported at the author's own line, with a fix."""

import inspect
import math
import pickle

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.dsl.operators import plan

ROWS = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}
LIST = dsl.Input("h w#", variadic=True)


def traced(body, dtype=dsl.f32, operands=ROWS, shape=(2, 3)):
    return plan(dsl.kernel(operands=operands, dtypes=[dtype])(body), [dsl.TensorInfo(shape, dtype)])


def assert_reported(raised, function, problem, fix):
    """The line is the one in `function` that ends in "# here"."""
    lines, first = inspect.getsourcelines(function)
    (offset,) = (at for at, line in enumerate(lines) if line.rstrip().endswith("# here"))
    error = raised.value
    assert (error.filename, error.line) == (__file__, first + offset)
    assert problem in error.problem
    assert fix in error.fix
    assert lines[offset].strip() in str(error)


def mistake(problem, fix, **options):
    """Turn a faulty kernel body into a test."""

    def decorate(body):
        def test():
            with pytest.raises(dsl.KernelError) as raised:
                traced(body, **options)
            assert_reported(raised, body, problem, fix)

        return test

    return decorate


@mistake("cannot branch", "dsl.where")
def test_python_if(src, dst):
    if src[...] > 0:  # here
        dst[...] = 1


@mistake("cannot branch", "dsl.maximum")
def test_python_max(src, dst):
    dst[...] = max(src[...], 0)  # here


@mistake("cannot branch", "& | ~")
def test_chained_comparison(src, dst):
    dst[...] = dsl.where(0 < src[...] < 1, 1, 0)  # here


@mistake("not a Python number", "static=")
def test_python_loop_over_an_extent(src, dst):
    for _ in range(src.shape[1]):  # here
        pass


@mistake("not a Python number", "functions of dsl")
def test_math_function(src, dst):
    dst[...] = math.exp(src[...])  # here


@mistake("TypeError", "dsl.exp")
def test_numpy_function(src, dst):
    dst[...] = np.exp(src[...])  # here


@mistake("TypeError", "read an element")
def test_arithmetic_on_a_whole_tensor(src, dst):
    dst[...] = src * 2  # here


@mistake("NameError", "correct the Python")
def test_plain_python_error(src, dst):
    dst[...] = misspelt  # noqa: F821  # here


@mistake("mixed types: f32 and s32", ".astype(dsl.f32)")
def test_mixed_types(src, dst):
    dst[...] = src[...] + src[...].astype(dsl.s32)  # here


@mistake("mixed types: u8 and a float", ".astype(dsl.f32)", dtype=dsl.u8)
def test_integer_times_a_fraction(src, dst):
    dst[...] = src[...] * 0.5  # here


@mistake("u8 is needed, but this is u16", ".astype(dsl.u8)", dtype=dsl.u8)
def test_store_of_another_type(src, dst):
    dst[...] = src[...].astype(dsl.u16)  # here


@mistake("this is bool", "dsl.where")
def test_store_of_a_condition(src, dst):
    dst[...] = src[...] > 0  # here


@mistake("300 does not fit in u8", "widen", dtype=dsl.u8)
def test_literal_out_of_range(src, dst):
    dst[...] = src[...] + 300  # here


@mistake("several things", "//", dtype=dsl.s32)
def test_true_division_of_integers(src, dst):
    dst[...] = src[...] / 2  # here


@mistake("cannot shift by 8", "0 to 7", dtype=dsl.u8)
def test_shift_past_the_width(src, dst):
    dst[...] = src[...] >> 8  # here


@mistake("takes f32 or f16, not s32", ".astype(dsl.f32)", dtype=dsl.s32)
def test_exp_of_an_integer(src, dst):
    dst[...] = dsl.exp(src[...])  # here


@mistake("whole exponent", "dsl.sqrt")
def test_fractional_power(src, dst):
    dst[...] = src[...] ** 0.5  # here


@mistake("w + 1 can leave axis w", ".border(")
def test_index_past_the_end(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w + 1]  # here


@mistake("can leave axis h", ".border(")
def test_swapped_axes(src, dst):
    h, w = dst.axes
    dst[h, w] = src[w, h]  # here


@mistake("a computed index can leave", ".border(", dtype=dsl.u8)
def test_computed_index(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, src[h, w]]  # here


@mistake("unknown border mode", "reflect")
def test_unknown_border(src, dst):
    dst[...] = src.border("mirror")[...]  # here


@mistake("one integer index for each", "src[h, w]")
def test_too_few_indices(src, dst):
    h, w = dst.axes
    dst[h, w] = src[w]  # here


@mistake("one integer index for each", "src[h, w]")
def test_slice(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, :]  # here


@mistake("cannot be read", "dsl.sum")
def test_accumulating_into_an_output(src, dst):
    dst[...] += src[...]  # here


@mistake("cannot be written", "dsl.Output")
def test_writing_an_input(src, dst):
    src[...] = 0  # here


@mistake("at its own axes", "into the loads")
def test_scattering(src, dst):
    h, w = dst.axes
    dst[h, 2 * w] = src[h, w]  # here


@mistake("written twice", "dsl.where")
def test_writing_twice(src, dst):
    dst[...] = 0
    dst[...] = src[...]  # here


@mistake("depends on axis w", "dsl.sum(value, w)", operands={"src": dsl.Input("h w"), "dst": dsl.Output("h")})
def test_forgotten_reduction(src, dst):
    h, w = src.axes
    dst[h] = src[h, w]  # here


@mistake("runs over axes", "tensor.axes")
def test_reducing_over_a_number(src, dst):
    dst[...] = dsl.sum(src[...], 1)  # here


@mistake("cannot use an axis or an element", "tensor.shape")
def test_requiring_something_of_data(src, dst):
    dsl.require(src[...] > 0, "positive")  # here


@mistake("not quantized", "is_quantized")
def test_scale_of_a_float(src, dst):
    dst[...] = src[...] * src.scale  # here


@mistake("cannot be set", "only outputs have")
def test_resizing_a_shared_axis(src, dst):
    dst.resize(w=2)  # here


@mistake("indexed by u8 or s8", "directly")
def test_table_of_floats(src, dst):
    dst[...] = dsl.tabulate(dsl.sqrt, src[...])  # here


def test_a_mistake_in_a_helper_is_reported_in_the_helper():
    def halved(x):
        return x / 2  # here

    def body(src, dst):
        dst[...] = halved(src[...])

    with pytest.raises(dsl.KernelError) as raised:
        traced(body, dsl.s32)
    assert_reported(raised, halved, "several things", "//")


@mistake("over 48 bits", "astype(dsl.s64)")
def test_an_index_that_would_wrap(src, dst):
    dst[...] = src.border("wrap")[0, dst.axes[1] * 2**62]  # here


@mistake("takes no value", '"constant"')
def test_a_value_for_another_border(src, dst):
    dst[...] = src.border("edge", 3)[0, 9]  # here


@mistake("no valid region", ".shape")
def test_the_valid_region_of_an_output(src, dst):
    dst[...] = dst.valid[0][1]  # here


@mistake("no name for an axis", "a word")
def test_an_axis_named_like_an_index(src, dst):
    dst[...] = dsl.sum(src[...], dsl.axis(2, "h + 1"))  # here


@mistake("rounding is 'nearest'", "double, single, fast", dtype=dsl.s32)
def test_an_unknown_rounding(src, dst):
    dst[...] = dsl.rescale(src[...], 0.5, "nearest")  # here


@mistake("ties is 'up'", "away, even")
def test_unknown_ties(src, dst):
    dst[...] = dsl.quantize(src[...], dst, "up")  # here


@mistake("has a requirement", "the kernel's body")
def test_a_requirement_in_a_function(src, dst):
    dst[...] = dsl.function(lambda x: dsl.require(x > 0, "positive") or x)(src[...])  # here


def test_a_value_of_another_kernel():
    kept = []
    traced(lambda src, dst: kept.append(src[...]) or dst.__setitem__(..., 0))
    with pytest.raises(dsl.KernelError, match="comes from another kernel"):
        traced(
            lambda a, b: b.__setitem__(..., kept[0]), operands={"a": dsl.Input("i j"), "b": dsl.Output("h w")}
        )


def nothing(src, dst):
    pass


def returning(src, dst):
    return src[...]


def unknown_annotation(src, dst, gain: "Unknown"):  # noqa: F821
    pass


def two_of_three(src, dst):
    h, w = src.axes
    dst[h, w, 0] = dst[h, w, 2] = src[h, w]


@pytest.mark.parametrize(
    ("body", "options", "problem", "fix"),
    [
        (nothing, {}, "dst is never written", "assign dst[h, w]"),
        (returning, {}, "returns a value", "assign it"),
        (two_of_three, {"operands": ROWS | {"dst": dsl.Output("h w 3")}}, "dst[h, w, 1] is never", "assign"),
        (nothing, {"operands": {"src": dsl.Input("w"), "dst": dsl.Input("w")}}, "no output", "dsl.Output"),
        (nothing, {"operands": ROWS | {"bias": dsl.Input("w")}}, "no argument for", "bias: dsl.Tensor"),
        (nothing, {"operands": ROWS | {"src": "h w"}}, "is not declared", "dsl.Input"),
        (nothing, {"steps": {"c": 4}}, "not an output axis", "h, w"),
        (nothing, {"steps": {"w": 0}}, "the step of w", "from 1"),
        (nothing, {"steps": {"avx": {"w": 4}}}, "unknown target", "neon or opencl"),
        (nothing, {"leftover": "masked"}, "unknown leftover policy", "overlap"),
        (nothing, {"static": "taps"}, "'taps', which is no axis or parameter", "correct the name"),
        (nothing, {"steps": 16}, "steps is 16", '{"w": 16}'),
        (nothing, {"operands": [*ROWS.values()]}, "operands is [", '{"src": dsl.Input'),
        (nothing, {"name": 3}, "name is 3", 'name="blur"'),
        (print, {}, "body is a function", "decorate a def"),
        (lambda src, dst, *rest: None, {}, "takes *rest", "name each parameter"),
        (unknown_annotation, {}, "the annotation of gain", "import what it names"),
        (nothing, {"operands": ROWS | {"src": dsl.Input("h w#")}}, "an axis with #", "variadic=True"),
        (nothing, {"operands": {"src": LIST, "dst": dsl.Output("w0")}}, "w0 is the name of a part", "rename"),
        (
            lambda src, src_0, dst: None,
            {"operands": ROWS | {"src": LIST, "src_0": ROWS["src"]}},
            "src_0 is",
            "rename",
        ),
        (
            lambda src, more, dst: None,
            {"operands": ROWS | {"src": LIST, "more": LIST}},
            "several variadic",
            "one",
        ),
        (two_of_three, {"operands": ROWS | {"dst": dsl.Output("h w 99999999999")}}, "1] is never", "assign"),
    ],
)
def test_mistakes_in_a_declaration_are_reported_at_the_decorator(body, options, problem, fix):
    def declare():
        return dsl.kernel(**{"operands": ROWS} | options)(body)  # here

    with pytest.raises(dsl.KernelError) as raised:
        plan(declare(), [dsl.TensorInfo((2, 3), dsl.f32)])
    assert_reported(raised, declare, problem, fix)


@pytest.mark.parametrize("axes", ["h ... w", "a b c d e f g", "h-1", ("h", "w")])
def test_bad_axes(axes):
    with pytest.raises(dsl.KernelError, match="does not describe axes"):
        dsl.Input(axes)


def test_a_function_of_the_language_outside_a_kernel():
    with pytest.raises(dsl.KernelError, match="in a reference, use numpy"):
        dsl.axis(3)


def test_an_error_survives_the_way_back_from_a_worker_process():
    error = dsl.KernelError("a problem", "a fix")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@mistake("cannot be read", "dsl.scan(lambda before: ..., first_value, w)")
def test_a_recurrence_on_the_output(src, dst):
    h, w = dst.axes
    dst[h, w] = dst[h, w - 1] + src[h, w]  # here


@mistake("can leave axis w", "dsl.scan(", operands={"both": dsl.InOut("h w")})
def test_a_recurrence_in_place(both):
    h, w = both.axes
    both[h, w] = both[h, w - 1] + both[h, w]  # here


@mistake("not a Python number", "dsl.table(ARRAY)[index]", dtype=dsl.u8)
def test_a_numpy_array_at_a_traced_index(src, dst):
    dst[...] = np.arange(256)[src[...]]  # here


@mistake("a computed index can leave axis i0 of table", 'table.border("edge")', dtype=dsl.u8)
def test_a_table_that_is_too_short(src, dst):
    dst[...] = dsl.table([1, 2, 3], dsl.u8)[src[...]]  # here


@mistake("do not fit in u8", "dtype=", dtype=dsl.u8)
def test_a_table_in_a_narrow_type(src, dst):
    dsl.table([1, 300], dsl.u8)  # here


@mistake("some elements may get no value", "start with dst[h, w] = 0", dtype=dsl.u8)
def test_a_scatter_into_nothing(src, dst):
    h, w = src.axes
    dst[h, src[h, w]] = 1  # here


@mistake(
    "only that very element", "an input and an output", dtype=dsl.u8, operands={"both": dsl.InOut("h w")}
)
def test_a_scatter_that_reads_other_elements(both):
    h, w = both.axes
    both[h, both[h, w]] = 1  # here


@mistake(
    "after it has been written at a computed index",
    "move this line",
    dtype=dsl.u8,
    operands={"both": dsl.InOut("h w")},
)
def test_a_first_value_after_a_scatter(both):
    h, w = both.axes
    both[h, w + 1] += 1
    both[h, w] = 0  # here


@mistake("can leave axis w of src", "src.border")
def test_a_stage_that_is_called_outside_its_tensor(src, dst):
    h, w = dst.axes

    @dsl.stage
    def doubled(y, x):
        return src[y, x] * 2  # here

    dst[h, w] = doubled(h, w) + doubled(h, w + 1)


@mistake("calls itself", "dsl.scan")
def test_a_stage_that_calls_itself(src, dst):
    @dsl.stage
    def total(y, x):
        return total(y, x - 1) + src[y, x]  # here

    dst[...] = total(*dst.axes)


@mistake("has no shape", "@dsl.stage(shape=")
def test_a_border_of_a_stage_without_a_shape(src, dst):
    dsl.stage(lambda y, x: src[y, x]).border("edge")  # here


@mistake("one integer index for each", "doubled(y, x)")
def test_a_stage_with_too_few_indices(src, dst):
    @dsl.stage
    def doubled(y, x):
        return src[y, x] * 2

    dst[...] = doubled(dst.axes[0])  # here


@mistake("is no place", "inline, rows, tile, whole")
def test_an_unknown_place(src, dst):
    dsl.stage(place="cache")(lambda y: 0)  # here


@mistake("a tuple of 2 values", "return that")
def test_a_step_that_drops_a_state(src, dst):
    dst[...] = dsl.scan(lambda state: state[0] + src[...], (0.0, 0.0), dst.axes[1])  # here


@mistake("runs along one axis", "tensor.axes")
def test_a_scan_along_a_number(src, dst):
    dst[...] = dsl.cumsum(src[...], 1)  # here


@mistake("the first state depends on w", "at index 0")
def test_a_first_state_that_moves(src, dst):
    dst[...] = dsl.scan(lambda last: last * 2, src[...], dst.axes[1])  # here
