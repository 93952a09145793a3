"""Windows, packs and tensors, which need no backend."""

import subprocess
import sys

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import Quantization, TensorInfo, ops
from acl_gen.generator import Dimension, Slot, Tensor, TensorPack, Window

FULL = Window([Dimension(0, 3), Dimension(0, 5), Dimension(0, 10, 4)])


def coverage(windows, full=FULL):
    counts = np.zeros([axis.end for axis in full], int)
    for window in windows:
        for box in window.boxes(full):
            counts[tuple(slice(*bounds) for bounds in box)] += 1
    return counts


@pytest.mark.parametrize("parts", [1, 2, 3, 7, 16, 200])
def test_parts_cover_each_point_once(parts):
    for window in (FULL, FULL.collapse(FULL), FULL.collapse(FULL, 0, 1), FULL.collapse(FULL, 1)):
        for axis in (None, *range(len(window))):
            split = window.split(parts, axis)
            assert len(split) == parts
            assert (coverage(split) == 1).all()


def test_the_first_parts_take_the_extra_steps():
    parts = Window([Dimension(0, 26, 4)]).split(3)
    assert [(part[0].start, part[0].end) for part in parts] == [(0, 12), (12, 20), (20, 26)]


def test_a_single_point_goes_to_one_part():
    assert [part.boxes(Window()) for part in Window().split(3)] == [[()], [], []]


def test_slices_count_like_an_odometer():
    slices = list(FULL.slices(1))
    assert [(window[0].start, window[1].start) for window in slices[4:7]] == [(0, 4), (1, 0), (1, 1)]
    assert (coverage(slices) == 1).all()


def test_only_whole_inner_axes_collapse():
    part = FULL.narrow(1, 1, 5)
    assert part.collapse_if_possible(FULL) == part
    assert len(part.collapse(FULL, 1)) == 2
    with pytest.raises(dsl.ArgumentError, match="do not collapse"):
        part.collapse(FULL)


def test_a_window_is_cut_at_its_steps():
    with pytest.raises(dsl.ArgumentError, match="multiples of 4"):
        FULL.narrow(2, 2, 8).boxes(FULL)


def test_slots_have_compute_librarys_ids():
    assert [Slot.SRC, Slot.SRC_6, Slot.BIAS, Slot.DST, Slot.DST_2, Slot.INT_0, Slot.SRC_VEC] == [
        0,
        6,
        2,
        30,
        32,
        50,
        256,
    ]


def test_a_const_entry_is_not_found_as_mutable():
    pack = TensorPack({Slot.SRC: "old"})
    pack.add_const_tensor(Slot.SRC, "new")
    assert (len(pack), pack.get_tensor(Slot.SRC), pack.get_const_tensor(Slot.SRC)) == (1, None, "new")
    pack.remove_tensor(Slot.SRC)
    assert not pack and pack.get_const_tensor(Slot.SRC) is None


def test_padding_lies_around_the_elements():
    info = TensorInfo((2, 2), "s16", padding=((1, 0), (1, 1)))
    tensor = Tensor.allocate(info)
    tensor.array[...] = [[1, 2], [3, 4]]
    assert tensor.padded_array.tolist() == [[0, 0, 0, 0], [0, 1, 2, 0], [0, 3, 4, 0]]
    whole = tensor.padded_array.copy()
    assert Tensor(whole, info).location == Tensor(whole[1:, 1:3], info).location
    with pytest.raises(dsl.ArgumentError, match="no room for the padding"):
        Tensor(np.zeros((2, 2), np.int16), info)


def test_the_array_gives_the_quantized_type():
    given = [("u1", 0.5), ("i1", 0.5), ("i1", [1, 2]), ("i2", 0.5)]
    dtypes = [Tensor(np.zeros(2, dtype), Quantization(scale)).dtype for dtype, scale in given]
    assert dtypes == [dsl.qasymm8, dsl.qasymm8_signed, dsl.qsymm8, dsl.qsymm16]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: generator.backend("neom"), "did you mean neon"),
        (lambda: generator.backend("numpy", thread=2), "no option 'thread'"),
        (lambda: generator.backend("numpy", cpu="cortex-m4"), "unknown CPU"),
        (lambda: generator.backend("numpy").run(np.add, 1, 2), "expected a @dsl.kernel"),
        (lambda: generator.backend("numpy").run(ops.add, [[1], [2, 3]], 2), "one length"),
        (lambda: generator.backend("numpy").run(ops.add, "1", 2), "integers or real numbers"),
        (lambda: generator.backend("numpy").run(ops.add, 1, 2, out=3), "out must be"),
        (lambda: generator.backend("numpy").run(ops.add, TensorInfo((2,), "f32"), 2), "must be a Tensor"),
    ],
)
def test_bad_calls_name_the_cause(call, reason):
    with pytest.raises(dsl.ArgumentError, match=reason):
        call()


def test_importing_and_emitting_load_no_runner():
    script = (
        "import sys, acl_gen.generator; assert 'numpy' not in sys.modules;"
        "import acl_gen.generator.neon.library; assert not {'cffi', 'pyopencl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
