"""The C host file of a model, called on this machine's OpenCL device."""

import ctypes
import subprocess

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.models.output import Settings, library_of
from acl_gen.generator.project.folder import write_folder

from .files import Onnx, assert_agree, floats, reference

CALLER = """
#include <stdlib.h>
#include "net.h"
int call(cl_context context, cl_device_id device, cl_command_queue queue, const void **in, void **out) {
  net_model model;
  cl_int status = net_create(&model, context, device);
  if (status == CL_SUCCESS && net_run(&model, queue, in, NULL) != CL_INVALID_VALUE) status = 1;
  size_t size = 0;
  clGetProgramInfo(model.program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  void *binary = malloc(size);
  clGetProgramInfo(model.program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
  net_release(&model);
  if (status == CL_SUCCESS) status = net_create_from_binary(&model, context, device, binary, size);
  if (status == CL_SUCCESS && !model.from_binary) status = 2;
  free(binary);
  for (int run = 0; run < 2 && status == CL_SUCCESS; run++) status = net_run(&model, queue, in, out);
  net_release(&model);
  return status;
}
"""


def run_from_c(model, inputs, folder):
    library = library_of(model.program, Settings("net", "opencl"))
    write_folder(folder, library, "test")
    (folder / "caller.c").write_text(CALLER)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
    subprocess.run(
        ["cc", *flags, "caller.c", *library.opencl, "-lOpenCL", "-o", "net.so"], cwd=folder, check=True
    )
    connection, outputs = generator.backend("opencl").connection, model.program.empty_outputs()
    handles = [each.int_ptr for each in (connection.context, connection.device, connection.queue)]
    pointers = [np.uint64([array.ctypes.data for array in arrays]) for arrays in (inputs, outputs)]
    arguments = map(ctypes.c_void_p, [*handles, *(array.ctypes.data for array in pointers)])
    assert ctypes.CDLL(folder / "net.so").call(*arguments) == 0
    return outputs, library.files["net.c"]


@pytest.mark.parametrize("several", [False, True])
def test_one_upload_the_launches_and_one_download(several, tmp_path):
    file = Onnx()
    x = file.add("Relu", file.add("MatMul", file.input((3, 7)), floats(7, 5)), name='"x*/\\')
    y = file.add("Softmax", file.add("Add", x, file.input((5,)) if several else floats(5)))
    path, inputs = file.save(tmp_path / "m.onnx", *[x] * several, y), [floats(3, 7), *[floats(5)] * several]
    outputs, source = run_from_c(generator.load_model(path), inputs, tmp_path / "out")
    assert_agree(outputs, reference(path, inputs))
    assert sum(source.count(f"clEnqueue{verb}Buffer") for verb in ("Write", "Read", "Map")) == 2
