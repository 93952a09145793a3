"""What a model holds and costs, and which of its nodes cannot be compiled."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from acl_gen.dsl import sizes
from acl_gen.dsl.sizes import is_variable

from ..program.layers import Layer, Port, shape_of
from ..program.sizing import chosen_sizes, program_at
from .graph import Graph, names_at
from .importers import Importer
from .model import planned

VERSION = 1


def inspect(importer: Importer) -> dict[str, Any]:
    """As JSON. Where nodes are refused, the figures are those of the rest. Sizes are at their largest."""
    graph = _supported_part(importer.graph) if importer.unsupported else importer.graph
    report: dict[str, Any] = {
        "version": VERSION,
        "unsupported": [node._asdict() for node in importer.unsupported],
    }
    if importer.unsupported and not graph.outputs:
        return report
    program = planned(graph)
    if dims := (*program.sizes, *program.counters):
        report["sizes"] = {dim.name: (dim.low, dim.high) for dim in dims}
    if program.state_offsets:
        report["state_bytes"] = program.state_bytes
    program = program_at(program, chosen_sizes(program, {}))
    constants = {block for layer in program.layers for block in layer.reads if block.data is not None}
    return report | {
        "inputs": _ports(program.inputs[: len(importer.graph.inputs)], program.signature.inputs),
        "outputs": _ports(() if importer.unsupported else program.outputs, program.signature.outputs),
        "layers": [*map(_layer, program.layers)],
        "multiply_adds": sum(map(_multiply_adds, program.layers)),
        "weight_bytes": sum(block.nbytes for block in constants),
        "arena_bytes": program.arena_bytes,
        "arena": [
            {
                "name": block.name,
                "offset": program.offsets[block],
                "bytes": block.nbytes,
                "first_layer": lifetime[0],
                "last_layer": lifetime[-1],
            }
            for block, lifetime in program.lifetimes().items()
        ],
    }


def _supported_part(graph: Graph) -> Graph:
    producers, consumers = graph.producers(), graph.consumers()
    loose = [t for t in consumers if t.data is None and t not in producers and t not in graph.inputs]
    ends = [tensor for tensor in producers if tensor not in consumers]
    ends = [tensor for tensor in ends if not is_variable(tensor.shape) or not graph.found_sizes]
    return replace(
        graph, inputs=graph.inputs + loose, outputs=ends, output_names=[t.name for t in ends], variables=()
    )


def _ports(ports: Sequence[Port], signature: Mapping[str, int]) -> list[dict[str, Any]]:
    entries = [*map(_port, ports)]
    for at, entry in enumerate(entries):
        if names := names_at(signature, at):
            entry["signature_names"] = names
    return entries


def _port(port: Port) -> dict[str, Any]:
    entry = {"name": port.name, "type": port.info.dtype.storage.name, "shape": port.info.shape}
    if quantization := port.info.quantization:
        return entry | {"scale": quantization.scales[0], "zero_point": quantization.zero_point}
    return entry


def _multiply_adds(layer: Layer) -> int:
    """In all the turns of its loops, each counted as a whole one."""
    turns = math.prod(-(-sizes.largest(loop.extent) // loop.step) for loop in layer.loops)
    return turns * sizes.largest(layer.multiply_adds)


def _layer(layer: Layer) -> dict[str, Any]:
    return {
        "name": layer.name,
        "operators": [origin.kind for origin in layer.origins],
        "type": layer.result.dtype.storage.name,
        "shape": tuple(map(sizes.largest, shape_of(layer.result))),
        "multiply_adds": _multiply_adds(layer),
        "weight_bytes": sum(block.nbytes for block in layer.reads if block.data is not None),
    }
