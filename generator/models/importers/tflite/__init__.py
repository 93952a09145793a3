"""TFLite and Circle files. Circle's schema extends TFLite's, so it reads both."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acl_gen import dsl

from ....runtime.progress import counted
from ...errors import MAX_NODES, ModelError, need, printable
from ...graph import Origin, Tensor, constant
from ..importer import CONTROL_FLOW, MALFORMED, Importer
from ..wiring import Wires, Wiring
from . import arithmetic, layers, rearranging
from .operation import Converter, Operation, circle, custom, names_of
from .sparse import densified

CONVERTERS: dict[str, Converter] = arithmetic.CONVERTERS | layers.CONVERTERS | rearranging.CONVERTERS

_OPERATORS = names_of(circle.BuiltinOperator.BuiltinOperator)
_TYPES = names_of(circle.TensorType.TensorType)
_PLAIN = {dtype.numpy.name.upper(): dtype for dtype in dsl.dtypes.PLAIN} | {"BOOL": dsl.u8}
_QUANTIZED = {"UINT8": dsl.qasymm8, "INT8": dsl.qasymm8_signed, "INT16": dsl.qsymm16}
_CONTROL_FLOW = ("IF", "WHILE", "CALL", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_CASE")


def read(importer: Importer, content: bytes, folder: Path) -> None:
    try:
        contents = _unpacked(content)
    except (struct.error, *MALFORMED):  # FlatBuffers has no error of its own
        raise ModelError("the file is cut off or damaged; copy or download it again") from None
    _Reader(importer, content, *contents).read()


def _unpacked(content: bytes) -> tuple[Any, list[Any], list[Any]]:
    """The main graph, the buffers and the operator codes."""
    model = circle.Model.Model.GetRootAs(content)
    need(model.SubgraphsLength(), "the model has no graph")
    main = model.Subgraphs(0)
    buffers, codes = range(model.BuffersLength()), range(model.OperatorCodesLength())
    too_many = (
        main.OperatorsLength() > MAX_NODES
        or max(main.TensorsLength(), len(buffers), len(codes)) > 4 * MAX_NODES
    )
    need(not too_many, f"it is damaged, or has more than the {MAX_NODES} nodes that a model may have")
    return (
        circle.SubGraph.SubGraphT.InitFromObj(main),
        [circle.Buffer.BufferT.InitFromObj(model.Buffers(at)) for at in buffers],
        [circle.OperatorCode.OperatorCodeT.InitFromObj(model.OperatorCodes(at)) for at in codes],
    )


def _entry(table: Sequence[Any] | None, index: int, what: str) -> Any:
    if not table or not 0 <= index < len(table):
        raise ModelError(f"the file is damaged: it has no {what} {index}")
    return table[index]


def _entries(vector: Any) -> list[int]:
    return [] if vector is None else vector[: MAX_NODES + 1].tolist()


def _text(field: bytes | None) -> str:
    return (field or b"").decode(errors="replace")


class _Reader:
    def __init__(
        self, importer: Importer, content: bytes, main: Any, buffers: list[Any], codes: list[Any]
    ) -> None:
        self.importer, self.graph, self.content = importer, importer.graph, content
        self.main, self.buffers, self.codes = main, buffers, codes
        self.values: dict[int, Tensor] = {}
        self.unknown: set[int] = set()  # the outputs of refused nodes that the file does not describe

    def read(self) -> None:
        inputs = _entries(self.main.inputs)
        declared = [(self.name(index), self.input_shape(index)) for index in inputs]
        for index, shape in zip(inputs, self.importer.shapes_of(declared), strict=True):
            self.graph.inputs.append(Tensor(self.name(index), self.info(index, shape)))
            self.values[index] = self.graph.inputs[-1]
        wiring = self.importer.cut(self.wiring())
        for position in counted("reading nodes", wiring.nodes):
            self.node(position, self.main.operators[position])
        if not self.importer.unsupported:
            self.graph.outputs = [self.tensor(index) for index in wiring.outputs]
            self.graph.output_names = [self.name(index) for index in wiring.outputs]

    def wiring(self) -> Wiring:
        names = {index: self.name(index) for index in range(len(self.main.tensors or ()))}
        nodes = [Wires(_entries(each.inputs), _entries(each.outputs)) for each in self.main.operators or ()]
        return Wiring(names, dict(enumerate(nodes)), _entries(self.main.outputs))

    def name(self, index: int) -> str:
        return _text(_entry(self.main.tensors, index, "tensor").name)[:200] or f"tensor_{index}"

    def input_shape(self, index: int) -> list[int | None]:
        """The file gives 1 for a dynamic extent. That suits a batch, and nothing else."""
        tensor = self.main.tensors[index]
        dynamic = [axis for axis, extent in enumerate(_entries(tensor.shapeSignature)) if axis and extent < 0]
        return [None if n == 1 and axis in dynamic else n for axis, n in enumerate(_entries(tensor.shape))]

    def info(self, index: int, shape: tuple[int, ...] | None = None) -> dsl.TensorInfo:
        tensor = _entry(self.main.tensors, index, "tensor")
        kind, parameters = _TYPES.get(tensor.type, str(tensor.type)), tensor.quantization
        need(kind in _PLAIN, f"the tensor {printable(self.name(index))} is {kind}, which is not supported")
        shape = tuple(_entries(tensor.shape)) if shape is None else shape
        scales = parameters.scale if parameters else None
        if kind not in _QUANTIZED or scales is None or not scales.any():
            return dsl.TensorInfo(shape, _PLAIN[kind])
        zero_points = set(_entries(parameters.zeroPoint)) or {0}
        need(len(zero_points) == 1, "a zero point for each channel is not supported")
        # A channel of zero weights may have the scale 0. The smallest one gives the same results.
        scales = np.where(scales == 0, np.finfo(np.float32).tiny, scales)
        axis = parameters.quantizedDimension if len(scales) > 1 else -1
        return dsl.TensorInfo(shape, _QUANTIZED[kind], dsl.Quantization(scales, zero_points.pop(), axis))

    def tensor(self, index: int) -> Tensor:
        if index not in self.values:
            name, tensor, info = self.name(index), self.main.tensors[index], self.info(index)
            buffer = _entry(self.buffers, tensor.buffer, "buffer")
            data = b"" if buffer.data is None else buffer.data
            if buffer.offset > 1:
                data = memoryview(self.content)[buffer.offset : buffer.offset + buffer.size]
            need(not tensor.isVariable, "tensors that keep state between runs are not supported")
            need(
                not tensor.compressionType,
                "compressed weights, or weights in another file, are not supported",
            )
            if tensor.sparsity:
                data = densified(data, info, tensor.sparsity).tobytes()
            need(
                len(data) == info.nbytes, f"{printable(name)} needs {info.nbytes} bytes, but has {len(data)}"
            )
            array = np.frombuffer(data, info.dtype.numpy).reshape(info.shape)
            self.graph.folding.allow_for(array)
            self.values[index] = constant(array, info.dtype, info.quantization, name)
        return self.values[index]

    def node(self, position: int, operator: Any) -> None:
        code = _entry(self.codes, operator.opcodeIndex, "operator code")
        number = code.builtinCode or code.deprecatedBuiltinCode
        builtin = _OPERATORS.get(number, f"operator {number}")
        kind = _text(code.customCode) if builtin == "CUSTOM" else builtin
        inputs, outputs = _entries(operator.inputs), _entries(operator.outputs)

        def convert() -> list[Tensor]:
            need(builtin not in _CONTROL_FLOW, CONTROL_FLOW)
            converter = (
                partial(custom, self.importer.custom(kind)) if builtin == "CUSTOM" else CONVERTERS.get(kind)
            )
            if converter is None:
                raise ModelError("this operator is not supported")
            need(outputs, "it has no output")
            if self.unknown.intersection(inputs):
                return []
            operands = [None if index == -1 else self.tensor(index) for index in inputs]
            booleans = self.main.tensors[outputs[0]].type == circle.TensorType.TensorType.BOOL
            return Operation(self.graph, operator, operands, [*map(self.info, outputs)], booleans).run(
                converter
            )

        origin = Origin(kind, self.name(outputs[0]) if outputs else "")
        results = self.importer.attempt(position, origin, convert)
        self.values.update(zip(outputs, results or (), strict=False))
        for index in () if results else outputs:
            # Later nodes are still checked, against what the file says of this one's outputs.
            try:
                self.values[index] = Tensor(self.name(index), self.info(index))
            except dsl.Error:
                self.unknown.add(index)
