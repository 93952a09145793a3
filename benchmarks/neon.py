"""Measures acl-gen and its peers on the same work, in modelled Neoverse N1 cycles.

    python benchmarks/neon.py [CASE...] [--build NAME]... [--write]

The peers are Compute Library, XNNPACK, LiteRT and OpenCV. A CASE is a name or a pattern such as 'dw_*', or
one of the groups: common, range, awkward, models, vision, fused.
The first run fetches the peers' AArch64 packages with apt and pip; figures are kept in acl-gen's cache
folder. The models are read from the folder that ACL_GEN_MODELS names.
"""

from __future__ import annotations

import argparse
import fnmatch
import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import neon_ours
import neon_peers
import neon_report
from neon_figures import CPU, FOLDER, Figure
from neon_layers import AWKWARD, COMMON, LAYERS, RANGE
from neon_ours import BUILDS
from neon_peers import PEERS
from neon_report import Group, Row
from pages import publish

from acl_gen.dsl import Error
from acl_gen.generator.bench import measuring, replay
from acl_gen.generator.bench.workload import toolchain_for
from acl_gen.generator.project.files import write_file

CHART = Path(__file__).parents[1] / "docs/neon.svg"
HEADLINE = CHART.with_name("headline.svg")
MODELS = """
kws_int8 ad01_int8 resnet8_int8 resnet8_f32 vww_int8 vww_f32 mobilenet_v1_025_uint8 mobilenet_v2_int8
face_detection hand_recrop
"""
VISION = sorted(file.stem for file in neon_ours.EXAMPLES.glob("vision/*.py"))
FUSED = ["camera_input"]


class Comparison(NamedTuple):
    title: str
    cases: Sequence[str]
    rivals: Sequence[str]
    builds: list[str]  # of ours


GROUPS = {
    "common": Comparison("Common layers", [*COMMON], PEERS, [*BUILDS]),
    "range": Comparison("Range", [*RANGE], ["Compute Library"], [*BUILDS]),
    "awkward": Comparison("Awkward layers", [*AWKWARD], ["LiteRT"], ["fast", "clang"]),
    "models": Comparison("Models", MODELS.split(), ["LiteRT"], ["fast", "exact", "clang", "a53"]),
    "vision": Comparison("Vision examples", VISION, ["OpenCV"], []),
    "fused": Comparison("Three OpenCV calls in one pass", FUSED, ["OpenCV"], []),
}


def chosen_cases(patterns: list[str]) -> list[str]:
    """In the order of the tables; all of them if there is no pattern."""
    groups = {name: key for key, group in GROUPS.items() for name in group.cases}
    chosen = set()
    for pattern in patterns or ["*"]:
        matches = {name for name, key in groups.items() if pattern == key or fnmatch.fnmatch(name, pattern)}
        if not matches:
            raise Error(f"no case matches {pattern!r}; there are {', '.join(groups)}")
        chosen |= matches
    return [name for name in groups if name in chosen]


def model_file(name: str) -> Path:
    if name in LAYERS:
        write_file(path := FOLDER / f"{name}.tflite", LAYERS[name].tflite())
    elif not (path := Path(os.environ.get("ACL_GEN_MODELS", ""), f"{name}.tflite")).is_file():
        raise Error(f"{path} is missing; set ACL_GEN_MODELS to the folder of the models, or name other cases")
    return path


def measure_case(name: str, model: Path | None, builds: list[str]) -> dict[str, Figure]:
    """All figures but LiteRT's and OpenCV's, which are taken together."""
    if name in VISION + FUSED:
        return {"fast": neon_ours.of_example(name)}
    figures = {}
    for peer in neon_peers.LIBRARIES if name in LAYERS else ():
        if found := neon_peers.of_library(peer, LAYERS[name]):
            figures[peer] = found
    return figures | neon_ours.measure(name, model, builds)


def measure(files: dict[str, Path], cases: list[str], builds: list[str] | None) -> list[Group]:
    figures: dict[str, dict[str, Figure]] = {name: {} for name in cases}
    wanted = {name: builds or group.builds for group in GROUPS.values() for name in group.cases}
    with ProcessPoolExecutor() as pool:
        scripted = {
            "LiteRT": pool.submit(neon_peers.of_litert, files),
            "OpenCV": pool.submit(neon_peers.of_opencv, [name for name in cases if name in VISION + FUSED]),
        }
        running = {}
        for name in reversed(cases):  # the longest first
            own = [build for build in wanted[name] if name in LAYERS or not BUILDS[build].any_shape]
            running[pool.submit(measure_case, name, files.get(name), own)] = name
        try:
            for count, done in enumerate(as_completed(running), 1):
                print(f"{count}/{len(cases)} {running[done]}", file=sys.stderr)
                figures[running[done]] |= done.result()
        finally:
            for waiting in running:
                waiting.cancel()
        for peer, measured in scripted.items():
            for name, figure in measured.result().items():
                figures[name][peer] = figure
    groups = [
        Group(title, rivals, [Row(n, str(LAYERS.get(n, "")), figures[n]) for n in names if n in figures])
        for title, names, rivals, _ in GROUPS.values()
    ]
    return [group for group in groups if group.rows]


def caption(versions: dict[str, str], builds: list[str]) -> str:
    compilers = dict.fromkeys(BUILDS[build].compiler for build in builds)
    lines = {name: toolchain_for(CPU, name).version for name in compilers}
    tools = {name: re.findall(r"\d+\.\d+\.\d+", line)[-1] for name, line in lines.items()}
    named = versions | tools | {"llvm-mca": replay.llvm_mca()[1]}
    return ", ".join(f"{name} {version}" for name, version in named.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument(
        "--build", action="append", choices=BUILDS, help="only this build of ours; repeatable"
    )
    parser.add_argument("--write", action="store_true", help="update the page of results and the charts")
    options = parser.parse_args()
    if options.write and (options.cases or options.build):
        parser.error("--write needs every figure; leave out the cases and --build")
    cases = chosen_cases(options.cases)
    files = {name: model_file(name) for name in cases if name not in (*RANGE, *VISION, *FUSED)}
    measuring.require_tools()
    versions = caption(neon_peers.prepare(), options.build or [*BUILDS])
    groups = measure(files, cases, options.build)
    parts = [f"Versions: {versions}.", neon_report.summary(groups), *map(neon_report.table, groups)]
    publish("neon", "NEON: modelled cycles", "\n\n".join(filter(None, parts)), options.write)
    if options.write:
        write_file(CHART, neon_report.chart([group for group in groups if group.rows[1:]], versions))
        write_file(HEADLINE, neon_report.headline([group for group in groups if group.rows[1:]]))


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
