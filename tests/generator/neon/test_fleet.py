"""One library for several CPUs, built with no -march and run on each."""

import re
import subprocess
from pathlib import Path

import pytest

from acl_gen import generator
from acl_gen.generator.bench.jobs import model_job
from acl_gen.generator.bench.workload import specialized, toolchain_for
from acl_gen.generator.harness.audit import audit
from acl_gen.generator.neon.cpus import DEFAULT_CPU, find_cpus

from ..models.files import real_model

FLEET = "cortex-a53,cortex-a76,neoverse-v1"
# What only the best code for each emulated core has.
INSTRUCTIONS = {"cortex-a53": set(), "neoverse-n1": {"dot"}, "max": {"mmla"}}
COMPILERS = {
    "gcc": ["aarch64-linux-gnu-gcc"],
    "clang": ["clang", "--target=aarch64-linux-gnu"],
    "clang-19": ["clang-19", "--target=aarch64-linux-gnu"],
}
KERNEL = """
from acl_gen import dsl

@dsl.kernel(
    operands={"a": dsl.Input("m k"), "b": dsl.Input("k n", constant=True), "dst": dsl.Output("m n", dsl.s32)},
    dtypes=[dsl.s8],
)
def product(a, b, dst):
    m, n = dst.axes
    k = dsl.axis(a.shape[1])
    dst[m, n] = dsl.sum(a[m, k].astype(dsl.s32) * b[k, n].astype(dsl.s32), k)
"""
MAIN = """
#include "product.h"
enum { M = 9, K = 37, N = 21 };
static int8_t a[M * K], b[K * N];
static int32_t y[M * N];
static uint8_t memory[1 << 14] __attribute__((aligned(64)));

int main(void) {
  for (int at = 0; at < M * K; at++) a[at] = (int8_t)(at * 37);
  for (int at = 0; at < K * N; at++) b[at] = (int8_t)(at * 101 + 5);
  const acl_gen_tensor rows = acl_gen_dense_tensor(a, ACL_GEN_S8, 2, (ptrdiff_t[]){M, K});
  const acl_gen_tensor weights = acl_gen_dense_tensor(b, ACL_GEN_S8, 2, (ptrdiff_t[]){K, N});
  acl_gen_tensor dst = acl_gen_dense_tensor(y, ACL_GEN_S32, 2, (ptrdiff_t[]){M, N});
  acl_gen_tensor packed = acl_gen_dense_tensor(memory, ACL_GEN_U8, 1, (ptrdiff_t[]){sizeof memory});
  acl_gen_pack pack = acl_gen_empty_pack();
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC_0, &rows);
  acl_gen_add_const_tensor(&pack, ACL_GEN_SRC_1, &weights);
  acl_gen_add_tensor(&pack, ACL_GEN_DST, &dst);
  acl_gen_add_tensor(&pack, ACL_GEN_INT_0, &packed);
  size_t bytes;
  if (product_s8_packed_size(&pack, NULL, &bytes).code || bytes > sizeof memory) return 3;
  packed = acl_gen_dense_tensor(memory, ACL_GEN_U8, 1, (ptrdiff_t[]){(ptrdiff_t)bytes});
  if (product_s8_pack(&pack, NULL).code || product_s8_run(&pack, NULL, NULL).code) return 1;
  for (int at = 0; at < M * N; at++)
    for (int k = 0; k < K; k++) y[at] -= a[at / N * K + k] * b[k * N + at % N];
  for (int at = 0; at < M * N; at++)
    if (y[at]) return 2;
  return 0;
}
"""
SAYS_NOTHING = "unsigned acl_gen_cpu_features(void);\nunsigned acl_gen_cpu_features(void) { return 0; }\n"
# A mask and the bits under it: sdot or udot by vector and by lane, and smmla or ummla.
ENCODINGS = [
    ("dot", 0x9FE0_FC00, 0x0E80_9400),
    ("dot", 0x9FC0_F400, 0x0F80_E000),
    ("mmla", 0xDFE0_FC00, 0x4E80_A400),
]


def executed(program, core, *arguments):
    """Which of the ENCODINGS ran. The program must succeed."""
    command = ["qemu-aarch64", "-cpu", core, "-d", "in_asm", "-D", "/dev/stdout", program, *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    listed = [int(word, 16) for word in re.findall(r"^0x\w+: +([0-9a-f]{8}) ", log, re.MULTILINE)]
    dumped = bytes.fromhex("".join(re.findall(r"^OBJD-T: (\w+)", log, re.MULTILINE)))
    words = listed + [int.from_bytes(dumped[at : at + 4], "little") for at in range(0, len(dumped), 4)]
    assert words
    return {name for name, mask, bits in ENCODINGS if any(word & mask == bits for word in words)}


def assert_each_core_runs_its_own_code(program, *arguments):
    for core, wanted in INSTRUCTIONS.items():
        found = executed(program, core, *arguments)
        assert found - {"dot"} == wanted if core == "max" else found == wanted


@pytest.fixture
def build(acl_gen):
    Path("product.py").write_text(KERNEL)
    assert acl_gen("emit", "product.py", "--target", "neon", "--cpu", FLEET, "-o", "out").status == 0

    def built(compiler, main, *flags):
        Path("main.c").write_text(main)
        strict = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic", "-static", "-Iout", *flags]
        subprocess.run([*compiler, *strict, "main.c", *Path("out").glob("*.c"), "-o", "main"], check=True)
        return "main"

    return built


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_kernel_takes_the_best_code_of_each_core(build, compiler):
    assert_each_core_runs_its_own_code(build(COMPILERS[compiler], MAIN))


def test_the_caller_may_say_what_the_cpu_has(build):
    program = build(COMPILERS["gcc"], MAIN + SAYS_NOTHING, "-DACL_GEN_CALLER_GIVES_FEATURES")
    assert executed(program, "max") == set()


def test_the_promises_about_the_c_hold(build):
    files = {path.name: path.read_text() for path in Path("out").glob("*.[ch]")}
    assert audit(files, find_cpus(FLEET)) == []


def test_a_model_is_right_on_each_core_and_has_its_weights_once(acl_gen):
    path = real_model("resnet8_int8.tflite")
    workload = specialized("resnet8", find_cpus(FLEET), model_job(generator.load_model(path).program))
    assert_each_core_runs_its_own_code(workload.executable(toolchain_for(DEFAULT_CPU, "gcc")), "--once")

    def weights(cpu, *flags):
        assert acl_gen("compile", path, "--cpu", cpu, "--external-weights", "-o", "out", *flags).status == 0
        return sum(file.stat().st_size for file in Path("out").glob("*.weights"))

    alone = weights("neoverse-v1")
    assert weights(FLEET) < 1.5 * alone < weights(FLEET, "--weights-for-each-cpu")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["emit", "add", "--cpu", "cortex-a7,cortex-a76", "-o", "out"], "needs a library of its own"),
        (["check", "add", "--cpu", FLEET], "only emit and compile take several CPUs"),
    ],
)
def test_what_cannot_take_several_cpus_says_so(acl_gen, words, reason):
    outcome = acl_gen(*words)
    assert outcome.status == 2
    assert reason in outcome.err
