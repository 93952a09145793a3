"""Direct calls, kernels for fixed shapes, and operators under their own names, as C calls them."""

import subprocess
from pathlib import Path

from typer.testing import CliRunner

from acl_gen.generator.cli import app

from ...compilers import STRICT
from .building import run_on_arm

SUBJECTS = Path(__file__).with_name("plain_subjects.py")
OPENING = r"""
#include <stdio.h>
static float x[6] = {1, 2, 6, 4, 5, 9}, y[6];
static unsigned char memory[256] __attribute__((aligned(16)));
static void show(const char *text) {
  printf("%s: %g %g %g %g %g %g\n", text, y[0], y[1], y[2], y[3], y[4], y[5]);
}
"""
DIRECT = """
#include "gained.h"
#include "shifted.h"
int main(void) {
  shifted_f32_direct(x, y, 2, 3, 0.5f);
  show("shifted");
  shifted_f32_direct(NULL, NULL, 0, 3, 0.5f);

  const float gains[] = {1, 4, 9};
  acl_gen_tensor src = acl_gen_dense_tensor(x, ACL_GEN_F32, 2, (ptrdiff_t[]){2, 3}), dst = src, packed;
  const acl_gen_tensor constant = acl_gen_dense_tensor(gains, ACL_GEN_F32, 1, (ptrdiff_t[]){3});
  acl_gen_pack pack = acl_gen_empty_pack();
  size_t bytes;
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC_0, &src);
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC_1, &constant);
  acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
  gained_f32_packed_size(&pack, NULL, &bytes);
  packed = acl_gen_dense_tensor(memory, ACL_GEN_U8, 1, (ptrdiff_t[]){(ptrdiff_t)bytes});
  acl_gen_add_tensor(&pack, ACL_GEN_INT_0, &packed);
  if (gained_f32_pack(&pack, NULL).code) return 1;
  gained_f32_direct(x, NULL, y, 2, 3, memory);
  show("gained");

  src = acl_gen_strided_tensor(x, ACL_GEN_F32, 2, (ptrdiff_t[]){2, 2}, (ptrdiff_t[]){3, 1});
  dst = acl_gen_dense_tensor(y, ACL_GEN_F32, 2, (ptrdiff_t[]){2, 2});
  show(shifted_f32_run(&pack, NULL, &(shifted_f32_params){10}).reason);
  return 0;
}
"""
OPERATOR = """
#include "centred.h"
int main(void) {
  acl_gen_tensor src = acl_gen_dense_tensor(x, ACL_GEN_F32, 2, (ptrdiff_t[]){2, 3}),
      dst = acl_gen_empty_tensor();
  acl_gen_pack pack = acl_gen_empty_pack();
  centred_f32_params params = {.gain = 2, .skip = 1};
  size_t bytes;
  dst.data = y;
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC, &src);
  acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
  if (centred_f32_configure(&pack, &params, NULL).code || centred_f32_workspace_size(&pack, &params,
      &bytes).code) return 1;
  show(centred_f32_run(&pack, NULL, &params).operand);
  acl_gen_tensor workspace = acl_gen_dense_tensor(memory, ACL_GEN_U8, 1, (ptrdiff_t[]){(ptrdiff_t)bytes});
  acl_gen_add_tensor(&pack, ACL_GEN_INT_1, &workspace);
  show(centred_f32_run(&pack, NULL, &params).reason);
  show(centred_f32_run(&pack, NULL, NULL).operand);
  dst = acl_gen_dense_tensor(y, ACL_GEN_F32, 2, src.shape);
  show(centred_f32_run(&pack, NULL, NULL).reason);
  params.skip = 3;
  show(centred_f32_run(&pack, NULL, &params).code ? "refused" : "ran");
  dst.data = x;
  show(centred_f32_run(&pack, NULL, NULL).reason);
  return 0;
}
"""


def emit(folder, name, *options):
    ran = CliRunner().invoke(
        app, ["emit", f"{SUBJECTS}{name}", "-o", str(folder), *options], catch_exceptions=False
    )
    assert ran.exit_code == 0, ran.output


def test_direct_calls_and_strided_tensors(tmp_path):
    emit(tmp_path, "", "--target", "neon")
    assert run_on_arm(tmp_path, {"main.c": OPENING + DIRECT}).splitlines() == [
        "shifted: 1.5 2.5 6.5 4.5 5.5 9.5",
        "gained: 1 4 18 4 10 27",
        "ok: 11 12 14 15 10 27",
    ]


def test_an_operator_has_functions_of_its_own(tmp_path):
    emit(tmp_path, ":centred", "--target", "neon")
    assert run_on_arm(tmp_path, {"main.c": OPENING + OPERATOR}).splitlines() == [
        "workspace: 0 0 0 0 0 0",
        "ok: 4 -4 4 -4 0 0",
        "dst: 4 -4 4 -4 0 0",
        "ok: 3 -1 -2 3 -1 -2",
        "refused: 3 -1 -2 3 -1 -2",
        "it overlaps another operand: 3 -1 -2 3 -1 -2",
    ]


def test_an_operator_runs_on_opencl(tmp_path):
    emit(tmp_path, ":centred", "--target", "opencl")
    main = """
#include "centred_opencl.h"
int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device,
      NULL)) return 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem from = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL),
      to = clCreateBuffer(context, 0, sizeof y, NULL, NULL);
  acl_gen_tensor src = acl_gen_dense_tensor(from, ACL_GEN_F32, 2, (ptrdiff_t[]){2, 3}), dst = src;
  acl_gen_tensor workspace = acl_gen_dense_tensor(clCreateBuffer(context, 0, sizeof memory, NULL,
      NULL), ACL_GEN_U8, 1, (ptrdiff_t[]){256});
  acl_gen_pack pack = acl_gen_empty_pack();
  centred_f32_opencl_kernels kernels;
  dst.data = to;
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC, &src);
  acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
  acl_gen_add_tensor(&pack, ACL_GEN_INT_1, &workspace);
  if (centred_f32_opencl_create(&kernels, context, device).code) return 2;
  const acl_gen_status status = centred_f32_opencl_run(&kernels, queue, &pack, NULL, NULL);
  clEnqueueReadBuffer(queue, to, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
  centred_f32_opencl_release(&kernels);
  show(status.reason);
  return 0;
}
"""
    (tmp_path / "main.c").write_text(OPENING + main)
    command = f"cc {STRICT} -Wno-overlength-strings *.c -lOpenCL -lm -o program && oclgrind ./program"
    ran = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("ok: 3 -1 -2 3 -1 -2\n", "")


def test_a_kernel_for_fixed_shapes_is_two_files(tmp_path):
    emit(tmp_path / "all", ":shifted", "--specialize", "--input", "f32:2x3")
    files = {name: (tmp_path / "all" / name).read_text() for name in ("shifted.c", "shifted.h")}
    assert "void shifted_f32_direct(const float *src, float *dst, float by);" in files["shifted.h"]
    main = (
        '#include "shifted.h"\nint main(void) { shifted_f32_direct(x, y, 2); show(memory[0] ? "" : "ok"); }\n'
    )
    assert run_on_arm(tmp_path, files | {"main.c": OPENING + main}) == "ok: 3 4 8 6 7 11\n"


def test_an_operator_for_fixed_shapes(tmp_path):
    emit(tmp_path, ":centred", "--specialize", "--input", "2x3", "--set", "gain=3")
    main = '#include "centred.h"\nint main(void) { centred_f32_direct(x, y, memory); show("ok"); }\n'
    assert run_on_arm(tmp_path, {"main.c": OPENING + main}) == "ok: 9 -3 -6 9 -3 -6\n"
