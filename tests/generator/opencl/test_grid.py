"""How work items share a window: leftovers, tiles, teams and index types."""

import os
import subprocess
import sys

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import Quantization, TensorInfo, operators, ops
from acl_gen.generator import opencl

from .devices import NUMPY, SMALL_CARD, assert_same_bits, backend_like, whole_numbers

SAME = ((1, 1), (1, 1))


def accumulate(leftover, steps):
    """An element that is stored twice, or read after it is stored, comes out wrong."""
    operands = {"src": dsl.Input("h w"), "total": dsl.InOut("h w")}

    @dsl.kernel(operands=operands, dtypes=[dsl.s16], steps=steps, leftover=leftover)
    def add_to(src, total):
        h, w = total.axes
        total[h, w] = total[h, w] + src[h, w]

    return add_to


@pytest.mark.parametrize("steps", [{"w": 8}, {"h": 2, "w": 12}], ids=str)
@pytest.mark.parametrize("leftover", ["scalar", "partial", "overlap", "padded"])
def test_each_element_is_stored_once(leftover, steps):
    kernel = accumulate(leftover, steps)
    for width, specialize in [*((width, False) for width in range(27)), (21, True)]:
        info = TensorInfo((3, width), dsl.s16, padding=[(0, 0), (0, -width % steps["w"] + 1)])
        src, total = generator.Tensor.allocate(info), generator.Tensor.allocate(info)
        src.array[...], total.padded_array[...] = np.arange(3 * width).reshape(3, width), 1000
        backend_like(specialize=specialize).run(kernel, src, total)
        assert_same_bits(total.array, src.array + 1000)
        assert (total.padded_array[:, -1] == 1000).all()


def quantized(*shape, dtype=np.int8, zero_point=3):
    data = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    return generator.Tensor(data, Quantization(0.02, zero_point))


def bytes_of(source, weights, dtype=np.int8):
    bias = whole_numbers(weights[-1], dtype=np.int32)
    return (
        quantized(*source, dtype=dtype),
        quantized(*weights, dtype=dtype, zero_point=7 * (dtype != np.int8)),
        bias,
    )


def floats(*shapes):
    return [whole_numbers(*shape) for shape in shapes]


def schedule_of(subject, inputs, arguments, device):
    infos = [generator.Tensor(each).info if isinstance(each, np.ndarray) else each.info for each in inputs]
    call = operators.plan(subject, infos, arguments, []).launches[0].call
    return opencl.routine(call.bound(), "kernel", device).schedule


REQUANTIZED = {"padding": SAME, "quantization": Quantization(0.2, -3)}
UNSIGNED = {"padding": SAME, "quantization": Quantization(2, 100), "activation": "relu"}
# Each with the device that it is built for, and the part of the schedule that it is there to test.
PLANS = {
    "joined rows": (ops.mul, floats((3, 5, 19), (19,)), {}, opencl.PORTABLE, "flat"),
    "joined parts": (ops.concatenate, floats((7, 24), (7, 19)), {"axis": -1}, opencl.PORTABLE, "flat"),
    "stencil": (ops.depthwise_conv2d, floats((1, 9, 7, 6), (3, 3, 6)), {"padding": SAME}, SMALL_CARD, "tile"),
    "byte stencil": (
        ops.depthwise_conv2d,
        bytes_of((1, 5, 8, 8), (3, 3, 8)),
        REQUANTIZED,
        SMALL_CARD,
        "tile",
    ),
    "matrix": (ops.conv2d, floats((1, 4, 15, 6), (3, 3, 6, 16)), {"padding": SAME}, SMALL_CARD, "tile"),
    "wide matrix": (ops.fully_connected, floats((16, 5), (5, 256)), {}, SMALL_CARD, "columns"),
    "byte matrix": (ops.conv2d, bytes_of((1, 3, 5, 7), (3, 3, 7, 6), np.uint8), UNSIGNED, SMALL_CARD, "tile"),
    "split sum": (
        ops.conv2d,
        floats((1, 3, 3, 32), (3, 3, 32, 8)),
        {"padding": SAME},
        opencl.PORTABLE,
        "teams",
    ),
    "split bytes": (
        ops.conv2d,
        bytes_of((1, 2, 2, 64), (3, 3, 64, 7)),
        REQUANTIZED,
        opencl.PORTABLE,
        "teams",
    ),
    "short rows": (ops.softmax, [quantized(8, 29)], {}, SMALL_CARD, "teams"),
    "transposed": (ops.transpose, floats((64, 18)), {}, opencl.PORTABLE, "across"),
    "held row": (ops.softmax, [quantized(3, 101)], {}, opencl.PORTABLE, "teams"),
    "long row": (ops.softmax, [quantized(2, 2101)], {}, opencl.PORTABLE, "teams"),
    "row total": (ops.reduce_sum, floats((3, 4, 70)), {"axis": (0, 2)}, opencl.PORTABLE, "teams"),
}


@pytest.mark.parametrize("name", PLANS)
def test_the_schedules_of_a_gpu_are_exact(name):
    subject, inputs, arguments, device, feature = PLANS[name]
    assert getattr(schedule_of(subject, inputs, arguments, device), feature)
    expected = NUMPY.run(subject, *inputs, **arguments)
    assert_same_bits(backend_like(device).run(subject, *inputs, **arguments), expected)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("joined rows", "so they are joined"),
        ("stencil", "a stencil of 9 taps"),
        ("matrix", "a matrix product"),
        ("split sum", "share each reduction"),
        ("transposed", "a patch of both axes"),
        ("held row", "share a row"),
    ],
)
def test_a_schedule_says_why_it_was_chosen(name, reason):
    schedule = schedule_of(*PLANS[name][:4])
    assert reason in " ".join(schedule.reasons)
    assert not schedule.warnings


def text_of(subject, shapes, device, **arguments):
    plan = operators.plan(subject, [TensorInfo(shape, dsl.f32) for shape in shapes], arguments, [])
    return opencl.routine(plan.launches[0].call.bound(), "kernel", device).text


def test_a_team_reads_a_ragged_row_once():
    text = text_of(ops.softmax, [(3, 101)], opencl.PORTABLE)
    assert text.count("src[") == 2  # of 64 members each


def test_only_the_outer_points_of_a_tile_test_the_border():
    text = text_of(ops.conv2d, [(1, 56, 56, 32), (3, 3, 32, 8)], SMALL_CARD, padding=SAME)
    assert text.count("const int inside") == 2


def test_the_keys_of_a_table_are_read_as_one_vector():
    operands = {"keys": dsl.Input("w", dsl.u8), "table": dsl.Input("256"), "dst": dsl.Output("w")}

    @dsl.kernel(operands=operands)
    def look_up(keys, table, dst):
        dst[...] = table[keys[...]]

    plan = operators.plan(look_up, [TensorInfo((64,), dsl.u8), TensorInfo((256,), dsl.f32)], {}, [])
    assert "keys[" not in opencl.routine(plan.launches[0].call.bound(), "kernel").text


def test_short_rows_do_not_repeat_their_functions_in_each_lane():
    assert not schedule_of(ops.softmax, floats((64, 3)), {}, opencl.PORTABLE).flat


def test_a_team_shares_a_sum_over_records():
    @dsl.kernel(operands={"points": dsl.Input("n 3"), "dst": dsl.Output("")})
    def total(points, dst):
        n, field = points.axes
        dst[...] = dsl.sum(points[n, 0] * points[n, 2], n) + dsl.sum(abs(points[n, 2 - field]), (n, field))

    (points,) = floats((101, 3))
    assert schedule_of(total, [points], {}, opencl.PORTABLE).teams
    assert_same_bits(backend_like().run(total, points), NUMPY.run(total, points))


def test_a_team_takes_rows_of_any_length_and_any_part_of_them():
    backend = backend_like(specialize=False)
    for width in (1, 63, 64, 65, 200):
        x = quantized(2, width)
        configured = backend.configure(ops.softmax, x)
        found = generator.Tensor.allocate(configured.outputs[0])
        for part in configured.window.split(3, -1):
            configured.run(configured.pack(x, out=found), part)
        assert_same_bits(found, NUMPY.run(ops.softmax, x))


def test_strided_lanes_beside_a_leftover_read_their_own_elements():
    """NVIDIA's driver 580 gave the first lane another's addresses here."""

    @dsl.kernel(operands={"src": dsl.Input("w c 3"), "dst": dsl.Output("w c")}, dtypes=[dsl.s64])
    def column_totals(src, dst):
        w, c = dst.axes
        dst[w, c] = dsl.sum(src[w, c, 2], w)

    x = np.arange(27).reshape(3, 3, 3) ** 2
    assert backend_like().run(column_totals, x).tolist() == [x[..., 2].sum(axis=0).tolist()] * 3


@pytest.mark.parametrize(("size", "index"), [(46000, "int"), (46341, "long")])
def test_indices_widen_where_they_must(size, index):
    call = operators.plan(ops.neg, [TensorInfo((size, size), dsl.f32)], {}, []).launches[0].call
    assert f"const {index} item = " in opencl.routine(call.bound(), "negate").text


def test_no_race_and_no_stray_access_under_oclgrind():
    oclgrind = ["oclgrind", "--data-races", "--uniform-writes"]
    tests = [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", __file__, "-k", "not oclgrind"]
    environment = os.environ | {"ACL_GEN_OPENCL_DEVICE": "oclgrind"}
    done = subprocess.run([*oclgrind, *tests], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
