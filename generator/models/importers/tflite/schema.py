"""Reads the tables of a file. Circle's schema extends TFLite's, so it reads both."""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import circle_schema
import numpy as np

from ...errors import MAX_NODES, ModelError, need
from ..importer import MALFORMED

circle: Any = circle_schema.circle  # type: ignore[attr-defined]

# The fields that TFLite has gained since Circle last copied its schema, by table and slot. Each is 4 bytes.
TFLITE_ONLY = {("FullyConnectedOptions", 5): "quantSpec", ("Tensor", 10): "externalBuffer"}
BLOCKS = circle.QuantizationDetails.QuantizationDetails.BlockwiseQuantization
_TFLITE_BLOCKS = 2  # TFLite's number for that kind of details
_BLOCK_SHAPE = 3  # a slot that only TFLite's table of them has
_OLD_DATA_FORMAT = 5  # the slot in Circle's SubGraph, up to its version 0.6


def names_of(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


OPERATORS = names_of(circle.BuiltinOperator.BuiltinOperator)
OPTIONS = names_of(circle.BuiltinOptions.BuiltinOptions)
_TYPES = names_of(circle.TensorType.TensorType) | {
    19: "INT2",
    20: "UINT4",
    21: "FLOAT8_E4M3FN",
    22: "FLOAT8_E5M2",
}


# The other operators have the table of their own name, or none that has a field.
_SHARED_OPTIONS = {
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"], "Pool2D"),
    **dict.fromkeys(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"], "Random"),
    **dict.fromkeys(
        ["MEAN", "SUM", *(f"REDUCE_{how}" for how in ("ALL", "ANY", "MAX", "MIN", "PROD"))], "Reducer"
    ),
}


def is_options_of(operator: str, table: str) -> bool:
    stem = _SHARED_OPTIONS.get(operator, operator.replace("_", ""))
    return table.lower() == f"{stem}Options".lower()


def type_name(number: int) -> str:
    return _TYPES.get(number, f"of type {number}")


class Contents(NamedTuple):
    """Tables as plain objects. A field that Circle's schema lacks is an attribute too, if it is set."""

    content: bytes
    main: Any  # the first graph, or the one that `of_subgraph` was asked for
    buffers: list[Any]
    codes: list[Any]
    signatures: list[Any]  # of the first graph
    subgraphs: dict[int, Any]  # those that have been read

    def of_subgraph(self, index: int) -> Contents:
        if index not in self.subgraphs:
            with _refusing_damage():
                self.subgraphs[index] = _subgraph(self.content, index)
        return self._replace(main=self.subgraphs[index])

    @property
    def is_circle(self) -> bool:
        return _is_circle(self.content)

    def bytes_at(self, offset: int, size: int) -> memoryview:
        """A file of over 2 GB keeps its large data after its tables, and so may a smaller one."""
        need(offset + size <= len(self.content), "the file is cut off or damaged; copy or download it again")
        return memoryview(self.content)[offset : offset + size]


def _is_circle(content: bytes) -> bool:
    return content[4:8] == b"CIR0"


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (struct.error, *MALFORMED):  # FlatBuffers has no error of its own
        raise ModelError("the file is cut off or damaged; copy or download it again") from None


def _check_counts(nodes: int, *others: int) -> None:
    is_plausible = nodes <= MAX_NODES and max(others) <= 4 * MAX_NODES
    need(is_plausible, f"it is damaged, or has more than the {MAX_NODES} nodes that a model may have")


def _subgraph(content: bytes, index: int) -> Any:
    model = circle.Model.Model.GetRootAs(content)
    need(0 <= index < model.SubgraphsLength(), f"the model has no graph{f' {index}' if index else ''}")
    stored = model.Subgraphs(index)
    _check_counts(stored.OperatorsLength(), stored.TensorsLength())
    if _is_circle(content) and (place := _place(stored._tab, _OLD_DATA_FORMAT)):
        need(not content[place], "its data_format is CHANNELS_FIRST; convert it to NHWC with circle2circle")
    graph = circle.SubGraph.SubGraphT.InitFromObj(stored)
    _add_newer_fields(graph, stored, _is_circle(content))
    return graph


@_refusing_damage()
def unpacked(content: bytes) -> Contents:
    model = circle.Model.Model.GetRootAs(content)
    buffers, codes = range(model.BuffersLength()), range(model.OperatorCodesLength())
    signatures = range(model.SignatureDefsLength())
    _check_counts(0, len(buffers), len(codes), len(signatures))
    return Contents(
        content,
        _subgraph(content, 0),
        [circle.Buffer.BufferT.InitFromObj(model.Buffers(at)) for at in buffers],
        [circle.OperatorCode.OperatorCodeT.InitFromObj(model.OperatorCodes(at)) for at in codes],
        [
            circle.SignatureDef.SignatureDefT.InitFromObj(signature)
            for signature in map(model.SignatureDefs, signatures)
            if signature.SubgraphIndex() == 0
        ],
        {},
    )


def _add_newer_fields(main: Any, stored: Any, is_circle: bool) -> None:
    for at, tensor in enumerate(main.tensors or ()):
        source = stored.Tensors(at)
        if not is_circle:
            tensor.compressionType = 0  # TFLite has another field in its slot
        _add_newer(tensor, source._tab, is_circle)
        if tensor.quantization:
            _add_newer(tensor.quantization, source.Quantization()._tab, is_circle)
            if not is_circle and tensor.quantization.detailsType >= _TFLITE_BLOCKS:
                _reread_details(tensor.quantization, source.Quantization().Details())
    for at, operator in enumerate(main.operators or ()):
        source = stored.Operators(at)
        _add_newer(operator, source._tab, is_circle)
        if operator.builtinOptions:
            _add_newer(operator.builtinOptions, source.BuiltinOptions(), is_circle)


def _reread_details(parameters: Any, stored: Any) -> None:
    """TFLite numbers the kinds of details otherwise than Circle does, and gives its blocks a shape."""
    is_blocks = parameters.detailsType == _TFLITE_BLOCKS and stored
    parameters.detailsType, parameters.details = BLOCKS if is_blocks else -1, None
    if is_blocks:
        parameters.details = circle.BlockwiseQuantization.BlockwiseQuantizationT.InitFromBuf(
            stored.Bytes, stored.Pos
        )
        if place := _place(stored, _BLOCK_SHAPE):
            start, count = stored.Vector(place - stored.Pos), stored.VectorLen(place - stored.Pos)
            parameters.details.blockShape = np.frombuffer(stored.Bytes, "<i4", count, start)


def _add_newer(table: Any, stored: Any, is_circle: bool) -> None:
    """A table lists the place of each of its fields, so those of a newer schema can be seen, if not read."""
    name = table_name(table)
    for (owner, slot), field in TFLITE_ONLY.items():
        if owner == name and not is_circle and (place := _place(stored, slot)):
            setattr(table, field, struct.unpack_from("<I", stored.Bytes, place)[0])
    start = stored.Pos - struct.unpack_from("<i", stored.Bytes, stored.Pos)[0]
    (size,) = struct.unpack_from("<H", stored.Bytes, start)
    known = _slot_count(name)
    if not is_circle and (name, known) in TFLITE_ONLY:
        known += 1
    newer = np.frombuffer(stored.Bytes, "<u2", size // 2, start)[2 + known :]  # two sizes come first
    if newer.any():
        setattr(table, f"number {known + np.argmax(newer != 0)}, from a newer schema,", True)


def _place(stored: Any, slot: int) -> int:
    """Where a field lies in the file, or 0 if it is left out."""
    offset: int = stored.Offset(4 + 2 * slot)
    return stored.Pos + offset if offset else 0


def table_name(table: Any) -> str:
    return type(table).__name__.removesuffix("T")


@functools.cache
def _slot_count(name: str) -> int:
    """The schema's code states it only where it starts to write such a table."""
    counts: list[int] = []
    getattr(circle, name).Start(SimpleNamespace(StartObject=counts.append))
    return counts[0]


def entries(vector: Any) -> list[int]:
    return [] if vector is None else vector[: MAX_NODES + 1].tolist()


def entry(table: list[Any] | None, index: int, what: str) -> Any:
    if not table or not 0 <= index < len(table):
        raise ModelError(f"the file is damaged: it has no {what} {index}")
    return table[index]


def text(field: bytes | None) -> str:
    return (field or b"").decode(errors="replace")
