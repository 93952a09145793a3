"""What the sources of every target say about a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import DType, TensorInfo

from ...c.names import comment
from ...program.layers import Layer, Port, Program, shape_of
from ..errors import printable
from ..graph import names_at
from .settings import Settings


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


def header_values(program: Program, settings: Settings) -> dict[str, Any]:
    required = []  # the pointers that must not be NULL
    for space, ports in (("inputs", program.inputs), ("outputs", program.outputs)):
        pointers = [f"{space}[{at}]" for at, port in enumerate(ports) if port.info.size]
        required += [space, *pointers] * bool(pointers)
    return {
        "required": required,
        "name": settings.name,
        "NAME": settings.name.upper(),
        "banner": comment(settings.banner),
        "inputs": _all_described(program.inputs, program.signature.inputs),
        "outputs": _all_described(program.outputs, program.signature.outputs),
        "arena_bytes": program.arena_bytes,
        "index_check_count": len(program.index_checks),
    }


def _all_described(ports: Sequence[Port], signature: Mapping[str, int]) -> list[PortDescription]:
    return [_described(port, names_at(signature, at)) for at, port in enumerate(ports)]


def _described(port: Port, aliases: Sequence[str]) -> PortDescription:
    info = port.info
    constants = {
        "TYPE": _element_type(info),
        "RANK": str(info.rank),
        "SHAPE": f"{{{', '.join(map(str, info.shape or (1,)))}}}",
        "ELEMENTS": str(info.size),
        "BYTES": str(info.nbytes),
    }
    if info.quantization and len(info.quantization.scales) == 1:
        constants["SCALE"] = f"{np.format_float_scientific(np.float32(info.quantization.scale), trim='0')}f"
        constants["ZERO_POINT"] = f"({info.quantization.zero_point})"
    names = " or ".join(f'"{printable(name)}"' for name in dict.fromkeys([*aliases, port.name]))
    return PortDescription(comment(f"{names}, {spelled(info.dtype, info.shape)}"), constants)


def _element_type(info: TensorInfo) -> str:
    """An f16 is given as its bits."""
    return {"f16": "uint16_t", "f32": "float", "f64": "double"}.get(info.dtype.name, f"{info.dtype.numpy}_t")
