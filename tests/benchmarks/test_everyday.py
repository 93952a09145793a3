"""The everyday kernels and their C loops do the same work, and there are some of every kind."""

import ctypes
import importlib
import itertools
import subprocess
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def everyday(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    importlib.import_module("everyday.runner")
    return importlib.import_module("everyday")


def loop_results(case, library):
    """Runs the loop on the data that the benchmark uses."""
    job, (layer,) = case.invocation.job, case.invocation.layers
    results = [output.initial.copy() for output in job.outputs]
    blocks = [port.block for port in job.program.inputs + job.program.outputs]
    arrays = dict(zip(blocks, [*job.inputs, *results], strict=True))
    arguments = []
    for operand in case.kernel.operands:
        block = layer.places[operand].block
        arguments.append(ctypes.c_void_p(arrays.get(block, block.data).ctypes.data))
    for value in case.scalars.values():
        arguments.append(ctypes.c_float(value) if isinstance(value, float) else ctypes.c_int(value))
    library[f"{case.name}_loop"](*arguments)
    return results


def test_each_loop_gives_what_numpy_makes_of_its_kernel(everyday, tmp_path):
    cases = everyday.fields.CASES
    command = [
        "cc",
        "-O1",
        "-Wall",
        "-Werror",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-lm",
        "-o",
        tmp_path / "loops.so",
    ]
    subprocess.run(command, input=everyday.cases.loops_source(cases), text=True, check=True)
    library = ctypes.CDLL(tmp_path / "loops.so")
    for case in cases:
        for output, found in zip(
            everyday.measure.loop_outputs(case), loop_results(case, library), strict=True
        ):
            assert output.checked.all(), case.name
            assert not output.agrees_with(output.initial), case.name
            assert output.agrees_with(found), case.name


def test_every_kind_is_there_and_every_access_in_each_width(everyday):
    cases = everyday.fields.CASES
    assert len({case.name for case in cases}) == len(cases) >= 48
    covered = {(case.kind, case.bits) for case in cases}
    assert covered >= set(itertools.product(everyday.cases.Access, (8, 16, 32)))
    assert {case.kind for case in cases} >= set(everyday.cases.Work)


def test_each_product_is_the_same_work_in_a_layout_of_its_own(everyday):
    results = {}
    for product in everyday.products.PRODUCTS:
        (layer,) = [layer for layer in product.invocation.layers if layer.multiply_adds]
        assert layer.multiply_adds == everyday.products.SIZE**3, product.name
        if product.dtype.name == "s8":
            results[product.layout] = product.invocation.job
    for layout, job in results.items():
        lhs, rhs = (array.reshape(everyday.products.SIZE, -1).astype(np.int32) for array in job.inputs)
        subscripts = layout.replace("] x [", ",").strip("[]").replace(" ", "")
        assert np.array_equal(job.outputs[0].expected, np.einsum(f"{subscripts}->mn", lhs, rhs).ravel())


def test_patterns_choose_names_kinds_and_groups(everyday):
    chosen = everyday.runner.chosen(["kernel_int8_mk_*", "nested sum", "mirror"])
    expected = ["mirror", "matrix_vector_4_bit", "kernel_int8_mk_kn", "kernel_int8_mk_nk"]
    assert [item.name for item in chosen] == expected
    assert everyday.runner.chosen(["audio"]) == everyday.fields.FIELDS["audio"]
    with pytest.raises(everyday.runner.Error, match="no case matches 'mirorr'"):
        everyday.runner.chosen(["mirorr"])
