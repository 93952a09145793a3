"""Counts the instructions of matrix products with SME2, beside those of KleidiAI's kernels.

    python benchmarks/sme.py [--write]

Both sides pack their rows, which is counted, and take weights that are packed already.
"""

from __future__ import annotations

import argparse
import math
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from neon_figures import FOLDER, Figure, remembered
from neon_packages import output, unpack_debian
from pages import markdown, publish

from acl_gen import dsl
from acl_gen.dsl import Error, Quantization, TensorInfo, ops
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.bench.workload import specialized
from acl_gen.generator.neon.cpus import find_cpu, march_of
from acl_gen.generator.runtime.sme_tools import SmeTools, sme_tools
from acl_gen.generator.runtime.toolchain import Toolchain

CPU = find_cpu("apple-m4")
TYPES = ("f32", "f16", "int8", "q4")
SHAPES = [(128, 384, 384), (128, 1536, 384), (64, 256, 1536), (784, 128, 64), (49, 320, 960)]
BLOCK = 32
HERE = Path(__file__).parent
KLEIDIAI = FOLDER / "kleidiai"


def invocation(kind: str, rows: int, columns: int, terms: int) -> Invocation:
    if kind == "q4":
        blocks = (columns, terms // BLOCK)
        weights, scales = TensorInfo((*blocks, BLOCK // 2), dsl.u8), TensorInfo(blocks, dsl.f32)
        inputs = [TensorInfo((rows, terms), dsl.f32), weights, scales]
        return Invocation(ops.block_matmul, dsl.Example(inputs, {"fast_math": True}))
    shapes = [(1, 1, rows, terms), (1, 1, terms, columns), (columns,)]
    if kind != "int8":
        inputs = [TensorInfo(shape, getattr(dsl, kind)) for shape in shapes]
        return Invocation(ops.conv2d, dsl.Example(inputs))
    scales = [0.001 + 0.00001 * column for column in range(columns)]
    inputs = [
        TensorInfo(shapes[0], dsl.qasymm8_signed, Quantization(0.1, 3)),
        TensorInfo(shapes[1], dsl.qsymm8, Quantization(scales, 0, 3)),
        TensorInfo(shapes[2], dsl.s32),
    ]
    return Invocation(ops.conv2d, dsl.Example(inputs, {"quantization": Quantization(0.7, -3)}))


def instructions(tools: SmeTools, command: list[object], functions: str) -> Figure:
    """Those that run from the first one in a function whose name matches, to the last."""
    logging = ["-one-insn-per-tb", "-d", "exec,nochain", "-D", "/dev/stdout"]
    words = [tools.emulator, "-cpu", tools.qemu_cpu, *logging, *map(str, command)]
    first, last, is_counted = 0, 0, re.compile(rf"\] ({functions})".encode()).search
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        for number, line in enumerate(process.stdout or (), 1):
            if is_counted(line):
                first, last = first or number, number
    if process.returncode or not first:
        raise Error(f"{command[0]} did not run {functions} to its end (status {process.returncode})")
    return Figure(last - first + 1, 0)


def kleidiai_driver(toolchain: Toolchain) -> Path:
    if not (KLEIDIAI / "VERSIONS").exists():
        unpack_debian(KLEIDIAI, "testing", "arm64", ["libkleidiai-dev"])
    driver, source = KLEIDIAI / "driver", HERE / "neon_drivers/kleidiai.c"
    headers, library = (KLEIDIAI / "usr" / part / "aarch64-linux-gnu" for part in ("include", "lib"))
    output(*toolchain.command, "-I", headers, source, library / "libkleidiai.a", "-lm", "-o", driver)
    return driver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true", help="update the page of results")
    options = parser.parse_args()
    tools = sme_tools(None)
    if tools.extension != "sme2":
        raise Error(f"code for {CPU.name} would run {tools.description}")
    flags = ["-static", "-fno-pic", march_of([*CPU.features, "sme2"])]
    toolchain = Toolchain(CPU, True, tools.compiler, flags)
    driver, rows, ratios = kleidiai_driver(toolchain), [], []
    version = (KLEIDIAI / "VERSIONS").read_text().split()[-1]
    for kind in TYPES:
        for shape in SHAPES:
            program = specialized(kind, CPU, invocation(kind, *shape).job).executable(toolchain)
            ours = instructions(tools, [program, "--once"], "bench_run_checked").instructions
            count = partial(instructions, tools, [driver, kind, *shape], "kai_")
            theirs = remembered(count, version, tools, kind, shape).instructions
            ratios.append(ours / theirs)
            each = [f"{1000 * count / math.prod(shape):.2f}" for count in (theirs, ours)]
            rows.append([kind, " x ".join(map(str, shape)), *each, f"{ratios[-1]:.2f}"])
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}"])
    table = markdown(["Type", "Rows x columns x terms", "KleidiAI", "acl-gen", "acl-gen / KleidiAI"], rows, 2)
    text = f"Instructions for each 1,000 multiply-adds, {tools.description}. KleidiAI is version {version}."
    publish("sme", "SME2: counted instructions", f"{text}\n\n{table}", options.write)


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
