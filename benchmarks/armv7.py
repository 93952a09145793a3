"""Counts the instructions of acl-gen, XNNPACK and Compute Library on an emulated Cortex-A7.

    python benchmarks/armv7.py [CASE...] [--write]

A peer's figure for a model is the sum over the model's convolutions, dense layers and additions, each run as
a layer of the same shape. It leaves out the other layers, and any convolution whose window is not square.
The models are read from the folder that ACL_GEN_MODELS names.
"""

from __future__ import annotations

import argparse
import fnmatch
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import neon_ours
import neon_peers
from ai_edge_litert import schema_py_generated as schema
from neon import model_file
from neon_layers import COMMON, Layer
from neon_ours import ARMV7_BUILDS
from pages import markdown, publish

from acl_gen.dsl import Error
from acl_gen.generator.neon.cpus import find_cpu

CPU = find_cpu("cortex-a7")
MODELS = ["kws_int8", "ad01_int8", "resnet8_int8", "vww_int8", "mobilenet_v2_int8"]
_KINDS = {schema.BuiltinOperator.CONV_2D: "conv2d", schema.BuiltinOperator.DEPTHWISE_CONV_2D: "depthwise"}


def layers_of(file: Path) -> Iterator[Layer]:
    model = schema.ModelT.InitFromPackedBuf(file.read_bytes())
    graph = model.subgraphs[0]
    for node in graph.operators:
        code = model.operatorCodes[node.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        shapes = [tuple(map(int, graph.tensors[at].shape)) for at in node.inputs]
        if number == schema.BuiltinOperator.ADD:
            yield Layer("add", "int8", shapes[0], shapes[1])
        elif number == schema.BuiltinOperator.FULLY_CONNECTED:
            yield Layer("conv2d", "int8", (1, 1, 1, shapes[1][1]), size=1, channels=shapes[1][0])
        elif number in _KINDS and shapes[1][1] == shapes[1][2]:
            channels = shapes[1][0] if _KINDS[number] == "conv2d" else 0
            window = {"size": shapes[1][1], "stride": node.builtinOptions.strideH}
            yield Layer(_KINDS[number], "int8", shapes[0], channels=channels, **window)


def measure(name: str) -> dict[str, int]:
    file = model_file(name)
    layers, counts = [COMMON[name]] if name in COMMON else [*layers_of(file)], {}
    for peer in neon_peers.LIBRARIES:
        figures = [neon_peers.of_library(peer, layer, CPU) for layer in layers]
        if all(figures):
            counts[peer] = sum(figure.instructions for figure in figures if figure)
    ours = neon_ours.measure(name, file, [*ARMV7_BUILDS])
    return counts | {build: figure.instructions for build, figure in ours.items()}


def speed_up(counts: dict[str, int], build: str) -> float:
    return min(counts[peer] for peer in neon_peers.LIBRARIES if peer in counts) / counts[build]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--write", action="store_true", help="update the page of results")
    options = parser.parse_args()
    if options.write and options.cases:
        parser.error("--write needs every figure; leave out the cases")
    names = [
        name
        for name in (*COMMON, *MODELS)
        if any(fnmatch.fnmatch(name, each) for each in options.cases or "*")
    ]
    if not names:
        raise Error(f"no case matches; there are {', '.join((*COMMON, *MODELS))}")
    versions = neon_peers.prepare(CPU)
    with ProcessPoolExecutor() as pool:
        figures = dict(zip(names, pool.map(measure, names), strict=True))
    columns = [*neon_peers.LIBRARIES, *ARMV7_BUILDS]
    rows = [
        [
            f"`{name}`",
            *(f"{counts[column]:,}" if column in counts else "" for column in columns),
            *(f"{speed_up(counts, build):.2f}x" for build in ARMV7_BUILDS),
        ]
        for name, counts in figures.items()
    ]
    means = [geometric_mean(speed_up(counts, build) for counts in figures.values()) for build in ARMV7_BUILDS]
    rows.append(["Geometric mean", *[""] * len(columns), *(f"{mean:.2f}x" for mean in means)])
    table = markdown(["Case", *columns, *(f"Better peer / {build}" for build in ARMV7_BUILDS)], rows, 1)
    named = ", ".join(f"{peer} {version}" for peer, version in versions.items())
    publish("armv7", "Armv7: counted instructions", f"Versions: {named}.\n\n{table}", options.write)


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
