"""What a file says of its tensors, and the data of those that are constant."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acl_gen import dsl
from acl_gen.dsl.dtypes import Array

from ...block_weights import BlockWeights, unpaired
from ...errors import need, printable
from ...graph import GraphTensor, constant
from .fields import Fields
from .schema import BLOCKS, Contents, entries, entry, text, type_name
from .sparse import densified

COMPLEX, RESOURCE = "COMPLEX64", "RESOURCE"
_PLAIN = {dtype.numpy.name.upper(): dtype for dtype in dsl.dtypes.PLAIN}
_PLAIN |= {"BOOL": dsl.u8, COMPLEX: dsl.u64, RESOURCE: dsl.s32}
_QUANTIZED = {dsl.u8: dsl.qasymm8, dsl.s8: dsl.qasymm8_signed, dsl.s16: dsl.qsymm16}
# Types that only constants may have, and the dtype that each is read into.
_FORMATS = {"INT4": (dsl.s4, dsl.s8), "UINT4": (dsl.u4, dsl.u8), "BFLOAT16": (dsl.bf16, dsl.u16)}
_MAX_NAME = 200


class Scaling(NamedTuple):
    """real = (q - zero point) * scale, as the file has it. Several of each run along `axis`."""

    scales: Array
    zero_points: Array
    axis: int

    def quantization(self, zero_point: int) -> dsl.Quantization:
        # A channel of zero weights may have the scale 0. The smallest one gives the same results.
        scales = np.where(self.scales == 0, np.finfo(np.float32).tiny, self.scales)
        return dsl.Quantization(scales, zero_point, self.axis)

    def spread(self, values: Array, rank: int) -> Array:
        """The scales or the zero points, shaped to broadcast against the tensor."""
        if len(values) == 1:
            return values.reshape([1] * rank)
        return values.reshape([-1 if axis == self.axis else 1 for axis in range(rank)])


class Declaration(NamedTuple):
    """`info` has the quantization where the catalogue's types can express it. `scaling` always has it."""

    name: str
    kind: str  # the file's name for the type
    info: dsl.TensorInfo
    scaling: Scaling | None
    blocks: Any = None  # the table that says where the scales of its blocks are

    @property
    def hidden_scaling(self) -> str | None:
        """What `info` fails to say, so that an operator that knew only `info` would be wrong.

        The scale of a wider integer is none of this: LiteRT uses it only to quantize and dequantize.
        """
        if self.scaling is None or self.info.quantization or self.info.dtype not in _QUANTIZED:
            return None
        if np.ptp(self.scaling.zero_points):
            return "a zero_point for each channel"
        return "a zero_point in 16 bits" if self.scaling.zero_points.any() else None


class Tensors:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def _table(self, index: int) -> Any:
        return entry(self._contents.main.tensors, index, "tensor")

    def name(self, index: int) -> str:
        return text(self._table(index).name)[:_MAX_NAME] or f"tensor_{index}"

    def kind(self, index: int) -> str:
        return type_name(self._table(index).type)

    def is_variable(self, index: int) -> bool:
        return bool(self._table(index).isVariable)

    def input_shape(self, index: int) -> list[int | None]:
        """The file gives 1 for a dynamic extent. That suits a batch, and nothing else."""
        tensor = self._table(index)
        dynamic = [axis for axis, extent in enumerate(entries(tensor.shapeSignature)) if axis and extent < 0]
        return [None if n == 1 and axis in dynamic else n for axis, n in enumerate(entries(tensor.shape))]

    def computed(self, index: int, shape: tuple[int, ...] | None = None) -> Declaration:
        """An input of the model, or the output of a node."""
        fields = Fields(self._table(index))
        for name in ("buffer", "isVariable"):  # its first value, and whether it is kept; it is written anew
            fields.read(name)
        declaration = self._declaration(index, fields, shape)
        need(
            declaration.kind not in _FORMATS and not declaration.blocks,
            f"the tensor {printable(declaration.name)} is "
            f"{'in blocks' if declaration.blocks else declaration.kind}, "
            "which only weights may be; convert the model with floats or 8-bit integers there",
        )
        return declaration

    def constant(self, index: int) -> tuple[Declaration, GraphTensor]:
        """Weights in bf16 or in blocks become floats, which keep a note of how they were stored."""
        declaration, array = self._stored(index)
        name, info = declaration.name, declaration.info
        tensor = constant(array, info.dtype, info.quantization, name)
        if declaration.kind == "BFLOAT16":
            bits, tensor = tensor, constant((array.astype(np.uint32) << 16).view(np.float32), name=name)
            tensor.quantized = bits
        elif declaration.blocks:
            weights = self._in_blocks(declaration, array)
            tensor = constant(weights.reals()[:, : info.shape[-1]].reshape(info.shape), name=name)
            tensor.blocks = weights if info.rank == 2 else None
        else:
            tensor.format = _FORMATS[declaration.kind][0] if declaration.kind in _FORMATS else None
            return declaration, tensor
        return Declaration(name, "FLOAT32", tensor.info, None), tensor

    def _in_blocks(self, declaration: Declaration, steps: Array) -> BlockWeights:
        """The blocks lie along the last axis. Their scales and zero points are tensors of their own."""
        table, owner = declaration.blocks, f"the tensor {printable(declaration.name)}"
        *others, size = map(int, getattr(table, "blockShape", [table.blockSize]))
        need(
            steps.ndim > 1
            and steps.size
            and steps.itemsize == 1
            and size > 0
            and size % 2 == 0
            and {*others} <= {1},
            f"{owner} must have integers of 4 or 8 bits, in blocks of an even size along its last axis",
        )
        rows = steps.reshape(-1, steps.shape[-1])
        shape = len(rows), -(-rows.shape[1] // size)

        def for_each_block(index: int, what: str) -> Array:
            values = self._stored(index)[1]
            need(values.size == shape[0] * shape[1], f"{owner} needs {what} of the shape {shape}")
            return values.reshape(shape)

        scales = for_each_block(table.scales, "scales")
        need(scales.dtype.kind == "f", f"the scales of {owner} must be FLOAT16 or FLOAT32")
        zero_points = for_each_block(table.zeroPoints, "zero points") if table.zeroPoints >= 0 else None
        return BlockWeights.of(rows, scales, zero_points, 4 if declaration.kind in _FORMATS else 8, size)

    def _stored(self, index: int) -> tuple[Declaration, Array]:
        fields = Fields(self._table(index))
        buffer, sparsity = (
            entry(self._contents.buffers, fields.read("buffer"), "buffer"),
            fields.read("sparsity"),
        )
        declaration = self._declaration(index, fields)
        name, info = printable(declaration.name), declaration.info
        data = b"" if buffer.data is None else buffer.data
        if buffer.offset > 1:
            data = self._contents.bytes_at(buffer.offset, buffer.size)
        if sparsity:
            data = densified(data, info, sparsity).tobytes()
        elif declaration.kind.endswith("INT4"):
            wanted = -(-info.size // 2)
            need(len(data) == wanted, f"{name} needs {wanted} bytes, but has {len(data)}")
            data = unpaired(np.frombuffer(data, info.dtype.numpy))[: info.size].tobytes()
        need(len(data) == info.nbytes, f"{name} needs {info.nbytes} bytes, but has {len(data)}")
        return declaration, np.frombuffer(data, info.dtype.numpy).reshape(info.shape)

    def _declaration(self, index: int, fields: Fields, shape: tuple[int, ...] | None = None) -> Declaration:
        name, kind = self.name(index), type_name(fields.read("type"))
        owner, declared_shape = f"the tensor {printable(name)}", tuple(entries(fields.read("shape")))
        shape = declared_shape if shape is None else shape
        for field in ("name", "shapeSignature"):  # `name` and `input_shape` read these
            fields.read(field)
        table = fields.read("quantization")
        parameters = Fields(table)
        scales, zero_points = parameters.read("scale", None), parameters.read("zeroPoint", None)
        axis = parameters.read("quantizedDimension")
        has_blocks = getattr(table, "detailsType", None) == BLOCKS and parameters.read("detailsType")
        blocks = parameters.read("details") if has_blocks else None
        parameters.refuse_unread(owner)
        fields.refuse_unread(owner)
        need(
            kind in _PLAIN or kind in _FORMATS,
            f"{owner} is {kind}, which is not supported; convert the model to floats or to 8-bit integers",
        )
        dtype = _PLAIN[kind] if kind in _PLAIN else _FORMATS[kind][1]
        if blocks or dtype.is_float or kind in ("BOOL", "BFLOAT16") or scales is None or not len(scales):
            return Declaration(name, kind, dsl.TensorInfo(shape, dtype), None, blocks)
        scaling = _scaling(owner, scales, zero_points, axis, len(shape))
        zero_point = int(scaling.zero_points[0])
        has_one_zero_point = not np.ptp(scaling.zero_points) and not (dtype == dsl.s16 and zero_point)
        if dtype in _QUANTIZED and has_one_zero_point and scales.any():
            info = dsl.TensorInfo(shape, _QUANTIZED[dtype], scaling.quantization(zero_point))
            return Declaration(name, kind, info, scaling)
        if dtype in _QUANTIZED and scales.any():
            _check_channels(owner, scaling, dsl.TensorInfo(shape, dtype))
        return Declaration(name, kind, dsl.TensorInfo(shape, dtype), scaling)


def _scaling(owner: str, scales: Array, zero_points: Array | None, axis: int, rank: int) -> Scaling:
    if zero_points is None or not len(zero_points):
        zero_points = np.zeros(1, np.int64)
    elif not np.ptp(zero_points):
        zero_points = zero_points[:1]
    need(
        len(zero_points) in (1, len(scales)),
        f"{owner} has {len(scales)} scales, but {len(zero_points)} zero points",
    )
    if len(scales) == 1:
        axis = -1
    elif rank == 1:
        axis = 0  # old converters gave a bias the quantized_dimension of its weights
    elif -rank <= axis < 0:
        axis += rank
    return Scaling(scales, zero_points, axis)


def _check_channels(owner: str, scaling: Scaling, info: dsl.TensorInfo) -> None:
    """What a quantized TensorInfo would check."""
    count, axis, dtype = len(scaling.scales), scaling.axis, info.dtype
    fits = count == 1 or (0 <= axis < info.rank and info.shape[axis] == count)
    need(fits, f"{owner} has {count} scales, which do not match axis {axis} of shape {info.shape}")
    inside = dtype.min <= scaling.zero_points.min() and scaling.zero_points.max() <= dtype.max
    need(inside, f"a zero point of {owner} lies outside the range of {dtype}")
