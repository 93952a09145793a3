"""Counts the instructions of one library for several CPUs, beside those of a library for each CPU alone.

    python benchmarks/fleet.py [MODEL...] [--write]

The models are read from the folder that ACL_GEN_MODELS names.
"""

from __future__ import annotations

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from neon import model_file
from pages import markdown, publish

from acl_gen import generator
from acl_gen.dsl import Error
from acl_gen.generator.bench import recording
from acl_gen.generator.bench.jobs import model_job
from acl_gen.generator.bench.workload import specialized, toolchain_for
from acl_gen.generator.neon.cpus import DEFAULT_CPU, find_cpu, find_cpus

CPUS = ["cortex-a53", "cortex-a76", "neoverse-v1"]
MODELS = ["kws_int8", "ad01_int8", "resnet8_int8", "vww_int8", "vww_f32", "mobilenet_v2_int8"]


def measure(name: str) -> list[str]:
    job = model_job(generator.load_model(model_file(name)).program)
    for_all = specialized(name, find_cpus(",".join(CPUS)), job).executable(toolchain_for(DEFAULT_CPU, "gcc"))
    row = [f"`{name}`"]
    for cpu in map(find_cpu, CPUS):
        alone = specialized(name, cpu, job).executable(toolchain_for(cpu, "gcc"))
        counts = [sum(recording.record([each, "--once"], cpu).instructions) for each in (for_all, alone)]
        row.append(f"{counts[0] / counts[1]:.1%}")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--write", action="store_true", help="update the page of results")
    options = parser.parse_args()
    if options.write and options.models:
        parser.error("--write needs every figure; leave out the models")
    with ProcessPoolExecutor() as pool:
        table = markdown(["Model", *CPUS], [*pool.map(measure, options.models or MODELS)], 1)
    text = f"Each figure is a share of the instructions of a build for that CPU alone.\n\n{table}"
    publish("fleet", "One library for several CPUs: counted instructions", text, options.write)


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
