"""The recorder and the model, on assembly whose cost is known."""

import pytest

from acl_gen.generator.bench import cores, recording, replay
from acl_gen.generator.bench.loops import hot_code
from acl_gen.generator.bench.workload import toolchain_for
from acl_gen.generator.c.contract_support import template_text
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.runtime.errors import MissingToolError

N1 = find_cpu("neoverse-n1")
TURNS = 10_000
BODIES = {
    "chain": ["fmul v0.4s, v0.4s, v1.4s"] * 8,
    "independent": [f"fmul v{n}.4s, v16.4s, v16.4s" for n in range(8)],
    "spilling": [
        "str q0, [sp, #16]",
        "ldp q1, q2, [sp]",
        "ldr x2, [sp, #8]",
        "ldr q3, [x3]",
        "add x4, sp, #8",
    ],
}


def program():
    lines = [".global main", "main:", "str x30, [sp, #-64]!", "sub sp, sp, #64"]
    for body in BODIES.values():
        lines += ["bl acl_gen_mark_section", f"mov x1, #{TURNS}", "mov x3, sp"]
        lines += ["1:", *body, "subs x1, x1, #1", "b.ne 1b", "bl acl_gen_mark_pause", *["nop"] * 50]
    lines += ["add sp, sp, #64", "ldr x30, [sp], #64", "mov w0, #0", "ret", ""]
    files = {"main.S": "\n".join(lines), "marks.c": template_text("bench/marks.h")}
    return toolchain_for(N1, None).executable(files)


def test_counts_cycles_and_spills_of_known_loops(can_model):
    if not can_model:
        return
    recorded = recording.record([program()], N1)
    assert recorded.instructions == [2 + TURNS * (len(body) + 2) + 1 for body in BODIES.values()]

    listing = replay.disassemble(recorded)
    chain, independent, _ = replay.cycles(recorded, listing, cores.core_for(N1), sample=18_000)
    # The N1 multiplies floats in three cycles, on two pipes.
    assert chain == pytest.approx(TURNS * 8 * 3, rel=0.02)
    assert independent == pytest.approx(TURNS * 8 / 2, rel=0.02)

    clean, spilling = hot_code(recorded, listing, 0), hot_code(recorded, listing, 2)
    assert (clean.vector_spills, clean.scalar_spills, clean.bytes) == (0, 0, 40)
    assert clean.blocks[0].lines[:8] == BODIES["chain"]
    # The first turn is part of the block that leads into the loop.
    assert (spilling.vector_spills, spilling.scalar_spills) == (2 * (TURNS - 1), TURNS - 1)


@pytest.fixture
def only_tool(tmp_path, monkeypatch):
    def install(name, says):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{says}'\n")
        (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


def test_a_qemu_without_plugins_is_named_before_any_work(only_tool, acl_gen, can_model):
    only_tool("qemu-aarch64", "-cpu model  select CPU")
    status, _, err = acl_gen("bench", "add")
    assert status == 3 and "loads no plugins" in err and "--executable" in err


def test_an_llvm_mca_without_the_model_is_refused(only_tool):
    only_tool("llvm-mca", "Debian LLVM version 14.0.6")
    with pytest.raises(MissingToolError, match=r"llvm-mca 17 or later.*apt install llvm-19"):
        replay.llvm_mca.__wrapped__()
