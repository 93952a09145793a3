"""An index that comes from a model's inputs and is out of range is reported, and nothing is read there."""

import ctypes
import subprocess

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.generator.models import kernels
from acl_gen.generator.models.comparison import compare_layers, run_apart
from acl_gen.generator.models.errors import ModelError
from acl_gen.generator.models.output import Settings, library_of
from acl_gen.generator.project.folder import write_folder

from .files import Onnx, Tflite, assert_agree, floats, reference

NUMPY = generator.backend("numpy")
STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic"]
GOOD = [np.int64([0, -30522, 30521]), np.full((37, 3), -5, np.int32), np.int64([[4, -3], [0, 2]])]

NEON_CALLER = """
#include "net.h"
static unsigned char arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGNMENT)));
int main(void) {
  int64_t index = 1000000;
  float row[2];
  const void *inputs[] = {&index};
  void *outputs[] = {row};
  if (net_run(inputs, outputs, arena) != NET_INDEX_OUT_OF_RANGE) return 1;
  index = 4;
  return net_run(inputs, outputs, arena) != NET_OK || row[1] != 9;
}
"""
OPENCL_CALLER = """
#include "net.h"
int call(cl_context context, cl_device_id device, cl_command_queue queue) {
  int64_t index = 1000000;
  float row[2];
  const void *inputs[] = {&index};
  void *outputs[] = {row};
  net_model model;
  if (net_create(&model, context, device) != CL_SUCCESS) return 1;
  if (net_run(&model, queue, inputs, outputs) != NET_INDEX_OUT_OF_RANGE) return 2;
  if (net_enqueue(&model, queue, NULL) || net_index_status(&model, queue) != NET_INDEX_OUT_OF_RANGE) return 3;
  index = 4;
  if (net_run(&model, queue, inputs, outputs) != CL_SUCCESS || row[1] != 9) return 4;
  net_release(&model);
  return 0;
}
"""


@pytest.fixture(scope="module")
def gathers(tmp_path_factory):
    file = Onnx()
    words = file.add("Gather", floats(30522, 2), file.input((3,), "int64"), name="words")
    elements = file.add("GatherElements", floats(5, 3), file.input((37, 3), "int32"), name="elements")
    points = file.add("GatherND", floats(5, 3, 2), file.input((2, 2), "int64"), name="points")
    # Later layers need room in the arena, and must not take that of the faults.
    later = file.add("Softmax", file.add("Softmax", elements, axis=0))
    path = file.save(tmp_path_factory.mktemp("gathers") / "m.onnx", words, later, points)
    return path, generator.load_model(path)


def with_index(position, index):
    inputs = [array.copy() for array in GOOD]
    inputs[position].flat[-1] = index
    return inputs


def test_each_kind_of_gather_reports_its_index(backend, gathers):
    path, model = gathers
    for position, index, message in [
        (0, 1_000_000, 'Gather "words" got 1000000, but takes -30522 to 30521'),
        (0, 30522, "got 30522"),
        (0, -30523, "got -30523"),
        (0, 2**32, "got 2147483647 or beyond"),
        (0, -(2**63), "got -2147483648 or beyond"),
        (1, 5, 'GatherElements "elements" got 5, but takes -5 to 4'),
        (2, 3, 'GatherND "points" got 3, but takes -5 to 4, -3 to 2'),
    ]:
        with pytest.raises(dsl.ArgumentError, match=f"out of range.*{message}"):
            backend.run(model, *with_index(position, index))
    assert_agree(backend.run(model, *GOOD), reference(path, GOOD))


def one_lookup(folder):
    file = Onnx()
    file.add("Gather", np.arange(10, dtype=np.float32).reshape(5, 2), file.input((), "int64"))
    return generator.load_model(file.save(folder / "m.onnx"))


def test_any_thread_may_find_the_index(tmp_path):
    with pytest.raises(dsl.ArgumentError, match="got 5"):
        generator.backend("neon", threads=3).run(one_lookup(tmp_path), np.int64(5))


def test_the_checks_are_layers_that_can_be_compared(gathers):
    program = gathers[1].program
    assert not any(each.differs for each in compare_layers(program, run_apart(program, NUMPY, GOOD)))


def written(folder, target):
    program = one_lookup(folder).program
    write_folder(folder / "out", library_of(program, Settings("net", target)), "test")
    (folder / "caller.c").write_text(NEON_CALLER if target == "neon" else OPENCL_CALLER)
    return [*STRICT, "-Iout", "caller.c", "out/net.c", "out/net_weights.c"]


def test_the_status_of_the_neon_library(tmp_path):
    subprocess.run(["aarch64-linux-gnu-gcc", "-static", *written(tmp_path, "neon")], cwd=tmp_path, check=True)
    assert subprocess.run(["qemu-aarch64", "-cpu", "cortex-a53", "a.out"], cwd=tmp_path).returncode == 0


def test_the_status_of_the_opencl_library(tmp_path):
    command = ["cc", "-shared", "-fPIC", *written(tmp_path, "opencl"), "-lOpenCL", "-o", "net.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    connection = generator.backend("opencl").connection
    handles = (each.int_ptr for each in (connection.context, connection.device, connection.queue))
    assert ctypes.CDLL(tmp_path / "net.so").call(*map(ctypes.c_void_p, handles)) == 0


@pytest.mark.parametrize("index", [-1, 4])
@pytest.mark.parametrize(
    ("kind", "shape", "fields"),
    [
        ("GATHER", (2,), {}),
        ("GATHER", (4, 2), {"axis": 1, "batchDims": 1}),
        ("GATHER_ND", (3, 2), {}),
        ("EMBEDDING_LOOKUP", (2,), {}),
    ],
)
def test_tflite_does_not_count_from_the_end(kind, shape, fields, index, tmp_path):
    file = Tflite()
    operands = [file.constant(floats(4, 4)), file.input(shape, "int32")]
    if kind == "EMBEDDING_LOOKUP":
        operands.reverse()
    file.add(kind, operands, None, "Gather" if kind == "GATHER" else None, **fields)
    path, indices = file.save(tmp_path / "m.tflite"), np.zeros(shape, np.int32)
    indices.flat[0] = index
    with pytest.raises(RuntimeError):
        reference(path, [indices])
    with pytest.raises(dsl.ArgumentError, match=f"got {index}, but takes 0 to 3"):
        NUMPY.run(generator.load_model(path), indices)


@pytest.mark.parametrize(
    ("shape", "axis", "batch_dims"), [((2, 7), 1, 1), ((2, 2, 3), 2, 1), ((2, 3), 2, 2), ((2, 3, 6), -1, -1)]
)
def test_gather_in_batches(shape, axis, batch_dims, tmp_path):
    file = Tflite()
    operands = [file.input((2, 3, 4, 5)), file.input(shape, "int32")]
    file.add("GATHER", operands, None, "Gather", axis=axis, batchDims=batch_dims)
    path = file.save(tmp_path / "m.tflite")
    inputs = [floats(2, 3, 4, 5), np.random.default_rng(0).integers(0, 3, shape, np.int32)]
    assert_agree(NUMPY.run(generator.load_model(path), *inputs), reference(path, inputs), 0)


def test_a_point_outside_reads_no_other_entry():
    table, points = (
        np.float32([1, 2, 3, 4, 5, 6]).reshape(1, 6, 1),
        np.int32([[[0, 3], [1, -4], [-3, 1], [1, 0]]]),
    )
    assert NUMPY.run(kernels.gather_points, table, points, extents=(2, 3)).ravel().tolist() == [0, 0, 0, 4]


def test_an_empty_table_has_no_index(tmp_path):
    file = Onnx()
    file.add("Gather", file.input((0, 2)), file.input((1,), "int64"))
    with pytest.raises(ModelError, match="every index lies outside"):
        generator.load_model(file.save(tmp_path / "m.onnx"))


def test_constant_indices_and_unused_gathers_cost_no_check(tmp_path):
    file = Onnx()
    x = file.input((5, 2))
    file.add("Gather", x, file.input((3,), "int64"))
    file.add("Gather", x, np.int64([4, 0]))
    assert len(generator.load_model(file.save(tmp_path / "m.onnx")).program.layers) == 1
