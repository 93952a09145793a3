"""What the sources of every target say about a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import DType, TensorInfo
from acl_gen.dsl.sizes import largest

from ...c.contract_scope import string
from ...c.names import comment, element_type
from ...program.layers import Layer, Port, shape_of
from ..errors import printable
from ..graph import names_at
from .linking import Linked
from .settings import Settings
from .sizes import SizeText
from .weights import FILE_VERSION


class PortDescription(NamedTuple):
    summary: str
    constants: dict[str, str]


def spelled(dtype: DType, shape: tuple[int, ...]) -> str:
    return f"{dtype.storage}[{', '.join(map(str, shape))}]"


def summary(at: int, layer: Layer) -> str:
    """One line of a C comment."""
    work = f", {layer.multiply_adds:,} multiply-adds" if layer.multiply_adds else ""
    result = spelled(layer.result.dtype, shape_of(layer.result))
    return comment(f'Layer {at}: {layer.kinds} gives "{printable(layer.name[-80:])}", {result}{work}')


def header_values(linked: Linked[Any], settings: Settings) -> dict[str, Any]:
    program = linked.program
    required = []  # the pointers that must not be NULL
    for space, ports in (("inputs", program.inputs), ("outputs", program.outputs)):
        pointers = [f"{space}[{at}]" for at, port in enumerate(ports) if port.info.size]
        required += [space, *pointers] if pointers else []
    return {
        "required": required,
        "name": settings.name,
        "NAME": settings.name.upper(),
        "banner": comment(settings.banner),
        "inputs": _all_described(program.inputs, program.signature.inputs),
        "outputs": _all_described(program.outputs, program.signature.outputs),
        "layers": [
            (string(printable(layer.name)), string(printable(layer.kinds))) for layer in program.layers
        ],
        "arena_bytes": program.arena_bytes,
        "index_check_count": len(program.index_checks),
        "sizes": SizeText(program),
        "size_arguments": (["sizes"] if program.sizes else []) + (["state"] if program.counters else []),
        "has_state": bool(program.state_offsets),
        "state_is_optional": program.state_is_optional,
        "state_bytes": program.state_bytes,
        "external_weights": settings.external_weights,
        "weight_bytes": linked.weights.size,
        "weights_header": [*linked.weights.header(linked.fingerprint)],
        "weights_version": FILE_VERSION,
    }


def _all_described(ports: Sequence[Port], signature: Mapping[str, int]) -> list[PortDescription]:
    return [_described(port, names_at(signature, at)) for at, port in enumerate(ports)]


def _described(port: Port, aliases: Sequence[str]) -> PortDescription:
    info = TensorInfo([*map(largest, port.info.shape)], port.info.dtype, port.info.quantization)
    constants = {
        "TYPE": element_type(info.dtype),
        "RANK": str(info.rank),
        "SHAPE": f"{{{', '.join(map(str, info.shape or (1,)))}}}",
        "ELEMENTS": str(info.size),
        "BYTES": str(info.nbytes),
    }
    if info.quantization and len(info.quantization.scales) == 1:
        constants["SCALE"] = f"{np.format_float_scientific(np.float32(info.quantization.scale), trim='0')}f"
        constants["ZERO_POINT"] = f"({info.quantization.zero_point})"
    names = " or ".join(f'"{printable(name)}"' for name in dict.fromkeys([*aliases, port.name]))
    return PortDescription(comment(f"{names}, {spelled(info.dtype, port.info.shape)}"), constants)
