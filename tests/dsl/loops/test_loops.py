"""Stages, scans, scatters and the other shapes of loops, against their references on every backend."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from acl_gen import dsl
from acl_gen.generator import opencl
from acl_gen.generator.harness.testing import check
from acl_gen.generator.lower.phases import split_phases
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.neon.routines import planned, target_for

from ...conftest import NAMES
from ...fuzz.running import Case, assert_right, interpret, run

FILES = sorted(Path(__file__).parent.glob("*_kernels.py"))
KERNELS = {
    name: kernel
    for file in FILES
    for name, kernel in runpy.run_path(str(file)).items()
    if isinstance(kernel, dsl.Kernel)
}
NEON = target_for(find_cpu(None))


def trace_of(name, *shapes):
    kernel = KERNELS[name]
    inputs = [operand for operand in kernel.operands.values() if operand.role != "output"]
    infos = [
        dsl.TensorInfo(shape, (each.dtypes or kernel.dtypes)[0])
        for shape, each in zip(shapes, inputs, strict=True)
    ]
    return dsl.operators.plan(kernel, infos).launches[0].call.variant.trace()


def case_of(kernel, last, before, specialize):
    """Small whole numbers, so that floats add up exactly in any order."""
    operands, tensors = kernel.operands, {}
    labels = [label for each in operands.values() if each.role != "output" for label in each.labels]
    named = [*dict.fromkeys(label for label in labels if not label.isdecimal())]
    extents = dict.fromkeys(named, 2) | dict(zip(named[::-1], (last, before), strict=False))
    for name, operand in operands.items():
        shape = [2] * operand.batched + [
            int(extents.get(label, label)) for label in operand.labels if operand.role != "output"
        ]
        tensors[name] = {"dtype": (operand.dtypes or kernel.dtypes)[0].name, "shape": shape, "small": True}
    inputs = [
        dsl.TensorInfo(tensors[n]["shape"], getattr(dsl, tensors[n]["dtype"]))
        for n in operands
        if operands[n].role != "output"
    ]
    outputs = iter(dsl.operators.plan(kernel, inputs).outputs)
    for name in (name for name in operands if operands[name].role == "output"):
        tensors[name]["shape"] = list(next(outputs).shape)
    return Case(kernel, [{"tensors": tensors, "parts": 2}], "armv8-a", specialize)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_they_give_what_their_references_do(file):
    check(file, backends=[name for name in NAMES if name != "qemu"], quick=True)


@pytest.mark.parametrize("name", KERNELS)
def test_each_step_of_the_lowering_keeps_the_result(name):
    for machine, specialize in (("armv8-a", False), ("armv8-a", True), (opencl.PORTABLE, False)):
        case = case_of(KERNELS[name], 21, 10, specialize)
        interpret(case, machine)
        assert_right(case)


@pytest.mark.parametrize("backend_name", [name for name in NAMES if name in ("qemu", "opencl")])
def test_several_tiles_as_arm_code_and_through_the_c_launcher(backend_name):
    cases = [
        case_of(kernel, 1100, 70, specialize=False)
        for name, kernel in KERNELS.items()
        if name != "causal_convolution"
    ]
    run(cases, "launcher" if backend_name == "opencl" else backend_name)
    for case in cases:
        assert_right(case)


@pytest.mark.parametrize(
    ("name", "shapes", "phases", "has_workspace"),
    [
        ("blur_rows", [(9, 9)], 1, False),
        ("blur_whole", [(9, 9)], 2, True),
        ("two_products", [(2, 2)] * 3, 2, True),
        ("looked_up", [(9, 9), (256,)], 1, False),
        ("summed_area", [(9, 9)], 1, False),
        ("there_and_back", [(9, 9)], 2, True),
        ("counted", [(9, 9)], 2, False),
        ("masked_count", [(9,)], 2, False),
        ("masked_halves", [(9,), (9, 9)], 3, False),
        ("appended", [(1, 9), (9, 9)], 1, False),
    ],
)
def test_only_what_must_takes_a_workspace(name, shapes, phases, has_workspace):
    found = split_phases(trace_of(name, *shapes), NEON)
    assert (len(found.traces), bool(found.scratch)) == (phases, has_workspace)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("blur_rows", "of which 2 rows serve the next band"),
        ("box_with_no_stage", "is kept on the stack"),
        ("along_rows", "vectors run along the scanned axis w"),
        ("masked_prefix", "vectors run along the scanned axis w"),
        ("sliding_in_a_row", "vectors run along the scanned axis w"),
        ("envelope", "Vectors run along c, where the points are independent"),
    ],
)
def test_the_schedule_says_what_it_chose(name, reason):
    assert reason in " ".join(planned(trace_of(name, (9, 9)), find_cpu(None)).main.schedule.reasons)


def test_a_tile_stays_under_the_bound_of_the_stack():
    for name in ("blur_rows", "blur_tile", "chain_with_borders", "box_of_sums"):
        scratch = planned(trace_of(name, (9, 9)), find_cpu(None)).tiles.scratch
        assert 0 < sum(each.size * each.dtype.size for each in scratch) <= 32 * 1024


def test_a_window_is_not_cut_along_a_scan(backend):
    src = np.ones((6, 5), np.float32)
    configured = backend.configure(KERNELS["envelope"], src)
    assert [(axis.end, axis.step) for axis in configured.window] == [(6, 6), (5, 1)]
    with pytest.raises(dsl.ArgumentError, match="can be cut only at multiples of 6"):
        configured.run(configured.pack(src), configured.window.narrow(0, 2, 6))


@pytest.mark.parametrize(("name", "axis"), [("masked_prefix", 1), ("masked_suffix", 0), ("masked_count", 0)])
def test_a_masked_sum_can_still_be_cut_anywhere(backend, name, axis):
    kernel = KERNELS[name]
    src = np.arange(40).reshape((4, 10) if name != "masked_count" else 40).astype(kernel.dtypes[0].numpy)
    whole = backend.run(kernel, src)
    part, configured = np.full_like(whole, -1), backend.configure(kernel, src)
    configured.run(configured.pack(src, out=part), configured.window.narrow(axis, 1, 3))
    expected, inside = np.full_like(whole, -1), (slice(None),) * axis + (slice(1, 3),)
    expected[inside] = whole[inside]
    np.testing.assert_array_equal(part, expected)


def test_appending_to_a_cache_visits_the_new_rows_alone():
    (phase,) = split_phases(trace_of("appended", (1, 9), (9, 9)), NEON).traces
    assert [axis.name for axis in phase.axes] == ["t", "c"]
    assert not phase.serial


@pytest.mark.parametrize("specialize", [False, True])
def test_threads_count_into_copies_of_their_own(backend, specialize):
    src = np.random.default_rng(0).integers(0, 256, (301, 299), np.uint8)
    configured = backend.configure(KERNELS["counted"], src, specialize=specialize)
    counts = np.zeros(256, np.int32)
    configured.run(configured.pack(src, out=counts), threads=3)
    np.testing.assert_array_equal(counts, np.bincount(src.ravel(), minlength=256))


def test_an_axis_that_stands_twice_has_one_extent(backend):
    with pytest.raises(dsl.ArgumentError, match="has 4 on axis n, and must have 3 there"):
        backend.run(KERNELS["diagonal"], np.zeros((3, 4), np.float32))


def test_a_place_that_cannot_be_had_is_a_warning():
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")})
    def mirrored(src, dst):
        h, w = dst.axes
        squared = dsl.stage(place="rows")(lambda y, x: src[y, x] ** 2)
        k = dsl.axis(src.shape[1])
        dst[h, w] = dsl.max(squared(h, k), k)

    trace = dsl.operators.plan(mirrored, [dsl.TensorInfo((2, 3), dsl.f32)]).launches[0].call.trace
    with pytest.warns(dsl.ScheduleWarning, match='place="rows" is not honoured for stage'):
        planned(trace, find_cpu(None))
