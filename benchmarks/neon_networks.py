"""Measures transformers and streaming models in modelled Neoverse N1 cycles, with --fast-math.

    python benchmarks/neon_networks.py [CASE...] [--write]

A CASE is a name or a pattern such as 'q4_*'. benchmarks/README.md says how to get the models, which are read
from the folders that ACL_GEN_TRANSFORMERS and ACL_GEN_MODELS name. The peers are not run here: their figures
are in neon_networks.csv.
"""

from __future__ import annotations

import argparse
import csv
import fnmatch
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import onnx
from neon_figures import CPU, FOLDER
from pages import markdown, publish

from acl_gen import generator
from acl_gen.dsl import Error
from acl_gen.generator.bench import measuring
from acl_gen.generator.bench.jobs import model_job, work_of
from acl_gen.generator.bench.workload import specialized
from acl_gen.generator.project.files import write_file

PEERS = Path(__file__).with_suffix(".csv")
MINILM = {"dims": {"batch_size": 1, "sequence_length": (1, 128)}}
SMOLLM2 = {
    "dims": {
        "batch_size": 1,
        "kv_cache_dim": 64,
        "sequence_length": (1, 128),
        "past_sequence_length": (0, 512),
        "total_sequence_length": (1, 640),
    },
    "state": {"present.*": "past_key_values.*"},
}
STREAMING = {
    "silero_vad.onnx": {
        "input_shapes": {"input": (1, 576), "state": (2, 1, 128)},
        "constants": {"sr": 16000},
        "state": {"stateN": "state"},
    },
    "gtcrn.onnx": {"state": {"*_out": "*"}},
    "dtln_1.onnx": {"state": {"tf_op_layer_stack_2": "input_3"}},
    "dtln_hybrid.tflite": {"state": {"Identity_1": "input_5"}},
    "lstm_f32.tflite": {},
    "lstm_int8.tflite": {},
    "conv_16x8.tflite": {},
}


class Case(NamedTuple):
    """`options` are those of `load_model`, and `sizes` the point of their ranges to measure."""

    file: Path
    options: dict[str, Any]
    sizes: dict[str, int]


def transformer(name: str) -> Path:
    return Path(os.environ.get("ACL_GEN_TRANSFORMERS", ""), f"{name}.onnx")


def four_bit_product(length: int, columns: int) -> Path:
    """f32 rows times weights in blocks of 32, each with an f16 scale."""
    rng, blocks = np.random.default_rng(0), length // 32
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        product (float[rows, {length}] x) => (float[rows, {columns}] y) {{
            y = com.microsoft.MatMulNBits <K = {length}, N = {columns}, block_size = 32> (x, weights, scales)
        }}""")
    weights = rng.integers(0, 256, (columns, blocks, 16), np.uint8)
    scales = rng.uniform(0.01, 0.1, (columns, blocks)).astype(np.float16)
    model.graph.initializer.extend(
        map(onnx.numpy_helper.from_array, (weights, scales), ("weights", "scales"))
    )
    write_file(path := FOLDER / f"q4_{length}x{columns}.onnx", model.SerializeToString())
    return path


def case_called(name: str) -> Case:
    if name.startswith("q4_"):
        rows, length, columns = map(int, name.removeprefix("q4_").split("x"))
        return Case(four_bit_product(length, columns), {"dims": {"rows": (1, 64)}}, {"rows": rows})
    for file, options in STREAMING.items():
        if Path(file).stem == name:
            return Case(Path(os.environ.get("ACL_GEN_MODELS", ""), "streaming", file), options, {})
    if name.startswith("minilm"):
        return Case(transformer(name), MINILM, {"sequence_length": 16})
    past, new = {"smollm2_decode": (64, 1), "smollm2_prefill": (0, 16)}[name]
    sizes = {"past_sequence_length": past, "sequence_length": new, "total_sequence_length": past + new}
    return Case(transformer("smollm2/chat"), SMOLLM2, sizes)


def measure(name: str) -> tuple[int, int]:
    """The cycles, and the bytes that the layers read and write, each once in a layer."""
    file, options, sizes = case_called(name)
    job = model_job(generator.load_model(file, fast_math=True, **options).program, sizes)
    workload = specialized(name, CPU, job)
    moved = sum(work_of(layer).moved_bytes for layer in workload.job.program.layers)
    return measuring.modelled(workload, "gcc")["modelled_cycles"], moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--write", action="store_true", help="update the page of results")
    options = parser.parse_args()
    if options.write and options.cases:
        parser.error("--write needs every figure; leave out the cases")
    peers = [*csv.DictReader(PEERS.read_text().splitlines())]
    chosen = [
        row for row in peers if any(fnmatch.fnmatch(row["case"], each) for each in options.cases or "*")
    ]
    if not chosen:
        raise Error(f"no case matches; there are {', '.join(row['case'] for row in peers)}")
    measuring.require_tools()
    rows, by_group = [], {}
    with ProcessPoolExecutor() as pool:
        for row, (cycles, moved) in zip(
            chosen, pool.map(measure, [row["case"] for row in chosen]), strict=True
        ):
            ratio = int(row["cycles"]) / cycles
            by_group.setdefault(row["group"], []).append(ratio)
            rows.append(
                [
                    f"`{row['case']}`",
                    row["peer"],
                    *(f"{int(n):,}" for n in (row["cycles"], cycles)),
                    f"{ratio:.2f}x",
                    f"{moved:,}",
                ]
            )
    means = "; ".join(f"{group}, {geometric_mean(ratios):.2f}x" for group, ratios in by_group.items())
    table = markdown(["Case", "Peer", "Its cycles", "acl-gen", "Speed-up", "Bytes moved"], rows, 2)
    text = f"{table}\n\nGeometric means: {means}."
    publish("networks", "Transformers and streaming models: modelled cycles", text, options.write)


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
