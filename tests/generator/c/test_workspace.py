"""The workspace of a kernel with several phases, as C calls it."""

from acl_gen import dsl
from acl_gen.generator.neon import library
from acl_gen.generator.project.forms import kernel_variant

from .building import run_on_arm


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")})
def rises(src, dst):
    (n,) = dst.axes
    squares = dsl.stage(place="whole")(lambda at: src.border("edge")[at] ** 2)
    dst[n] = squares(n + 1) - squares(n)


MAIN = r"""
#include <stdio.h>
#include "rises.h"

int main(void) {
  static float x[4] = {1, 2, 3, 5}, y[4];
  static unsigned char memory[256] __attribute__((aligned(16)));
  acl_gen_tensor src = acl_gen_dense_tensor(x, ACL_GEN_F32, 1, (ptrdiff_t[]){4}), dst = src, workspace;
  acl_gen_pack pack = acl_gen_empty_pack();
  size_t bytes = 0;
  dst.data = y;
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC, &src);
  acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
  rises_f32_workspace_size(&pack, NULL, &bytes);
  printf("%zu\n%s\n", bytes, rises_f32_run(&pack, NULL, NULL).reason);
  acl_gen_add_tensor(&pack, ACL_GEN_INT_1, &workspace);
  const struct { void *data; ptrdiff_t bytes; } tries[] = {{memory, 31}, {memory + 4, 32}, {memory, 32}};
  for (int at = 0; at < 3; at++) {
    workspace = acl_gen_dense_tensor(tries[at].data, ACL_GEN_U8, 1, &tries[at].bytes);
    const acl_gen_status status = rises_f32_run(&pack, NULL, NULL);
    printf("%s: %g\n", status.reason, (double)y[2]);
  }
  dst.data = memory + 16;
  puts(rises_f32_run(&pack, NULL, NULL).reason);
  return 0;
}
"""


def test_it_is_asked_for_and_checked(tmp_path):
    files = library.sources({"rises": [kernel_variant(rises, dsl.Form(dsl.f32))]})
    assert run_on_arm(tmp_path, files | {"main.c": MAIN}).splitlines() == [
        "32",
        "slot INT_1 must hold it",
        "it is smaller than the kernel reports for this call: 0",
        "its data must be aligned to 16 bytes: 0",
        "ok: 16",
        "it overlaps the workspace",
    ]
