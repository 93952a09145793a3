"""Sizes, state, hooks and weight files, as C calls them."""

import subprocess

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.models.output import Settings, library_of

from ...compilers import STRICT
from ..c.building import run_on_arm
from .files import litert_stream
from .test_recurrent import ring_buffer
from .texts import floats, saved

SUMS = """(float[n, 2] x, float[past, 2] old) => (float[] y, float[] all, float[] new) {
    scaled = Mul (x, gain)  new = Concat <axis = 0> (old, scaled)  y = ReduceSum (new, zero)  all = Neg (new)
}"""
OPENING = r"""
#include <stdio.h>
#include <string.h>
#include "net.h"
static const float x[] = {1, 2, 3, 4, 5, 6};
static float y[2], all[NET_OUTPUT_1_ELEMENTS];
static const void *const inputs[] = {x};
static void *const outputs[] = {y, all};
static unsigned char weights[NET_WEIGHTS_SIZE] __attribute__((aligned(16)));
static size_t load(const char *path) {
  FILE *file = fopen(path, "rb");
  const size_t bytes = fread(weights, 1, sizeof weights, file);
  fclose(file);
  return bytes;
}
static void show(int status) { printf("%d %g %g\n", status, y[0], y[1]); }
"""
NEON = r"""
static unsigned char arena[NET_ARENA_SIZE + 1] __attribute__((aligned(64)));
static unsigned char state[NET_STATE_SIZE] __attribute__((aligned(64)));
static unsigned char saved[NET_STATE_SIZE] __attribute__((aligned(64)));
static void run(size_t n, void *memory) {
  show(net_run(inputs, outputs, arena, &(net_sizes){n}, memory, weights));
}
static void count(void *context, size_t layer) { *(size_t *)context += layer + 1; }
int main(void) {
  size_t shape[2], calls = 0;
  const char *const names[] = NET_LAYER_NAMES;
  if (net_check_weights(weights, load("net.weights")) != NET_OK) return 1;
  if (net_check_weights(weights, NET_WEIGHTS_SIZE - 1) != NET_NOT_WEIGHTS) return 2;
  net_state_reset(state);
  run(2, state);
  net_state_copy(saved, state);
  run(4, state);
  if (net_output_shape(1, &(net_sizes){3}, state, shape) || shape[0] != 5 || shape[1] != 2) return 3;
  run(3, state);
  run(1, state);
  if (net_state_get_past(state) != 5) return 4;
  load("retrained.weights");
  run(1, saved);
  const net_options options = {.before_layer = count, .after_layer = count, .hook_context = &calls};
  if (net_run_with(inputs, outputs, arena, &(net_sizes){1}, saved, weights, &options) ||
      strcmp(names[0], "new")) return 5;
  if (calls != NET_LAYER_COUNT * (NET_LAYER_COUNT + 1)) return 6;
  memset(y, 0, sizeof y);
  load("other.weights");
  run(1, saved);
  weights[8]++;
  run(1, saved);
  weights[0]++;
  run(1, saved);
  return 0;
}
"""
OPENCL = r"""
int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  net_model model;
  net_state state, saved;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device,
      NULL)) return 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  if (net_create(&model, context, device, weights) != NET_NOT_WEIGHTS) return 2;
  if (!load("net.weights") || net_create(&model, context, device, weights)) return 3;
  if (net_state_create(&state, context, queue) || net_state_create(&saved, context, queue)) return 4;
  show(net_run(&model, queue, inputs, outputs, &(net_sizes){2}, &state));
  net_state_copy(&saved, &state, queue);
  show(net_run(&model, queue, inputs, outputs, &(net_sizes){4}, &state));
  show(net_run(&model, queue, inputs, outputs, &(net_sizes){3}, &state));
  show(net_run(&model, queue, inputs, outputs, &(net_sizes){1}, &state));
  show(net_run(&model, queue, inputs, outputs, &(net_sizes){1}, &saved));
  net_state_release(&state);
  net_state_release(&saved);
  net_release(&model);
  return 0;
}
"""
# Two rows, too many, three more, and then the state is full.
RUNS = ["0 4 60", "4 4 60", "0 13 180", "4 13 180"]


def files_of(folder, gain, target="neon", highest=4):
    path = saved(folder / "m.onnx", SUMS, gain=np.float32(gain), zero=np.int64([0]))
    program = generator.load_model(
        path, dims={"n": (1, 3), "past": (0, highest)}, state={"new": "old"}
    ).program
    return dict(library_of(program, Settings("net", target, external_weights=True)).files)


def test_on_neon(tmp_path):
    files = files_of(tmp_path, [1, 10]) | {"main.c": OPENING + NEON}
    files["retrained.weights"] = files_of(tmp_path, [100, 1000])["net.weights"]
    files["other.weights"] = files_of(tmp_path, [1, 10], highest=9)["net.weights"]
    assert run_on_arm(tmp_path, files).splitlines() == [*RUNS, "0 104 2060", "7 0 0", "6 0 0", "5 0 0"]


def test_on_opencl(tmp_path):
    for name, text in (files_of(tmp_path, [1, 10], "opencl") | {"main.c": OPENING + OPENCL}).items():
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    command = f"cc {STRICT} *.c -lOpenCL -o program && oclgrind ./program"
    ran = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout.splitlines(), ran.stderr) == ([*RUNS, "0 5 80"], "")


STEPS = r"""
#include <stdio.h>
#include "net.h"
static unsigned char arena[NET_ARENA_SIZE + 1] __attribute__((aligned(64)));
static unsigned char state[NET_STATE_SIZE] __attribute__((aligned(64)));
int main(void) {
  float x[3] = {1, 1, 1}, y[12];
  const void *inputs[] = {x};
  void *outputs[] = {y};
  net_state_reset(state);
  for (int turn = 0; turn < 4; turn++) {
    if (turn == 2 ? net_run(inputs, outputs, arena) : net_step(inputs, outputs, arena, state)) return 1;
    printf("%.9g\n", y[0]);
  }
  return 0;
}
"""


def test_variables_go_on_in_net_step_and_start_anew_in_net_run(tmp_path):
    path = ring_buffer().save(tmp_path / "m.tflite")
    files, theirs = library_of(generator.load_model(path).program, Settings("net")).files, litert_stream(path)
    first, second, third = (theirs([np.ones((1, 3), np.float32)])[0][0, 0] for _ in range(3))
    printed = run_on_arm(tmp_path, {**files, "main.c": STEPS}).split()
    assert [*np.float32(printed)] == [first, second, first, third]


def test_the_header_of_a_weight_file_of_version_1(tmp_path):
    content = files_of(tmp_path, [1, 10])["net.weights"]
    assert content[:24] == b"ACLGENW\0" + np.uint32([1, 64, len(content) - 64, 0]).tobytes()


@pytest.mark.parametrize("compiler", ["aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu"])
def test_large_weights_are_included_and_tied_ones_stored_once(compiler, tmp_path):
    table = floats(5000, 64)
    text = "(int64[1] token) => (float[] y) { row = Gather (table, token)  y = MatMul (row, turned) }"
    model = generator.load_model(saved(tmp_path / "m.onnx", text, table=table, turned=table.T.copy()))
    files = library_of(model.program, Settings("net")).files
    assert len(files["net.weights"]) == 64 + table.nbytes
    (tmp_path / "out").mkdir()
    for name, content in files.items():
        (tmp_path / "out" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (tmp_path / "main.c").write_text("""#include <stdio.h>
#include "net.h"
static float y[5000], arena[NET_ARENA_SIZE] __attribute__((aligned(64)));
int main(void) {
  const int status = net_run((const void *[]){&(int64_t){7}}, (void *[]){y}, arena);
  printf("%.9g", y[4999]);
  return status;
}
""")
    command = f"{compiler} -O2 -static {STRICT} -Iout main.c out/*.c -o program && qemu-aarch64 program"
    ran = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert float(ran.stdout) == pytest.approx(table[7] @ table[4999], abs=1e-5)
