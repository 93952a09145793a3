"""Runs random kernels or graphs, or kernel files that failed before: python -m tests.fuzz --help."""

import argparse
import itertools
import random
import sys
import tempfile
import warnings
from pathlib import Path

from acl_gen import dsl, generator

from .kernels import CPUS, FAMILIES, kernel_file
from .running import Case, blame, interpret, lower, machine_for, run


def run_kernels(options, seeds):
    sources = iter(
        [(file.name, file.read_text()) for file in options.files]
        or ((f"kernel_{seed}.py", kernel_file(random.Random(seed), options.family)) for seed in seeds)
    )
    kernels = calls = refused = failed = 0
    while batch := {name: Case.of(source) for name, source in itertools.islice(sources, options.batch)}:
        for case in batch.values():
            case.cpu = options.cpu or case.cpu
        if options.lower_only:
            for case in batch.values():
                lower(case, options.backend)
        elif options.interpret:
            for case in batch.values():
                interpret(case, machine_for(case, options.backend))
        else:
            run(batch.values(), options.backend, compiler=options.compiler, flags=options.flags)
        for name, case in batch.items():
            kernels, calls = kernels + bool(case.passed or case.faults), calls + case.passed
            refused, failed = refused + len(case.refusals), failed + bool(case.faults)
            if case.faults and not case.culprit:
                blame(case, options.backend)
            if case.faults and options.keep:
                (options.keep / name).write_text(case.report())
                print(f"{name}: {case.summary()[:200]}\n  First at fault: {case.culprit}")
            elif case.faults:
                print(f"# ---- {name}\n{case.report()}")
        print(f"# {kernels} kernels, {failed} failed; {calls} calls passed, {refused} refused", flush=True)
    return failed


def run_graphs(options, seeds):
    from .graphs import RandomGraph, differing  # its imports are slow

    built = (
        {"compiler": options.compiler, "flags": options.flags} if options.backend in ("neon", "qemu") else {}
    )
    failed = 0
    for done in range(0, len(seeds), options.batch):
        backend = generator.backend(
            options.backend, cpu=options.cpu or CPUS[done // options.batch % len(CPUS)], **built
        )
        graphs = {f"graph_{seed}": RandomGraph(random.Random(seed)) for seed in seeds[done:][: options.batch]}
        with tempfile.TemporaryDirectory() as folder:
            for path in differing(backend, graphs, Path(folder)):
                failed += 1
                print(f"{path.stem} differs")
                if options.keep:
                    (options.keep / path.name).write_bytes(path.read_bytes())
        print(f"# {done + len(graphs)} graphs, {failed} failed", flush=True)
    return failed


parser = argparse.ArgumentParser(
    prog="python -m tests.fuzz", description="Compare random kernels with numpy."
)
parser.add_argument("files", nargs="*", type=Path, help="kernel files to run in the place of random ones")
parser.add_argument("--graphs", action="store_true", help="compare random models with their unfused selves")
parser.add_argument("--family", choices=FAMILIES, help="only kernels of this kind")
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--count", type=int, default=100)
parser.add_argument("--batch", type=int, default=100, help="how many are built together")
parser.add_argument(
    "--backend",
    default="qemu",
    choices=[*generator.BACKENDS, "launcher"],
    help="numpy is for graphs; launcher is OpenCL through the emitted C",
)
parser.add_argument("--cpu", help="in the place of the usual three")
parser.add_argument("--compiler")
parser.add_argument("--flags", default="-O1")
parser.add_argument("--lower-only", action="store_true", help="write kernels as C, but do not build them")
parser.add_argument(
    "--interpret", action="store_true", help="build nothing, but run each step's IR in the interpreter"
)
parser.add_argument("--keep", type=Path, help="a folder for what fails; by default kernels are printed")
given = parser.parse_args()
if given.backend == "numpy" and not given.graphs:
    parser.error("kernels are compared with numpy; choose another backend")
warnings.simplefilter("ignore", dsl.ScheduleWarning)  # random steps and policies often cannot be honoured
if given.keep:
    given.keep.mkdir(parents=True, exist_ok=True)
sys.exit(
    bool((run_graphs if given.graphs else run_kernels)(given, range(given.first, given.first + given.count)))
)
