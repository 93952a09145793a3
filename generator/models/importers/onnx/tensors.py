"""ONNX's element types and stored tensors."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from acl_gen import dsl
from acl_gen.dsl.dtypes import PLAIN, Array

from ...block_weights import unpaired
from ...errors import MAX_FOLDED_BYTES, ModelError, need, printable
from ...graph import GraphTensor, constant
from ..importer import Importer

_DIGITS_OF_64_BITS = 20
BOOL = onnx.TensorProto.BOOL

_TYPES: dict[int, dsl.DType] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype.numpy): dtype for dtype in PLAIN
} | {BOOL: dsl.u8}
# A graph holds these in the types that they are computed in.
FORMATS = {onnx.TensorProto.BFLOAT16: dsl.bf16, onnx.TensorProto.INT4: dsl.s4, onnx.TensorProto.UINT4: dsl.u4}
_TYPES |= {code: each.computed for code, each in FORMATS.items()}


def element_type(code: int) -> dsl.DType:
    """A boolean is a u8 of 0 or 1."""
    need(code, "only tensors are supported; export the model without sequences, maps and optional values")
    if code not in _TYPES:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise ModelError(
            f"the type {names.get(code, code)} is not supported; export the model with FLOAT, FLOAT16, "
            "BFLOAT16 or integers of 4 bits or more"
        )
    return _TYPES[code]


def elements_of(proto: Any) -> Any:
    """The TensorProto that has the name and the type of a dense or a sparse tensor."""
    return proto.values if isinstance(proto, onnx.SparseTensorProto) else proto


class TensorStore:
    """Reads the tensors that the model at `path` holds or refers to."""

    def __init__(self, importer: Importer, path: Path) -> None:
        self._importer, self._path = importer, path

    def tensor(self, proto: Any) -> GraphTensor:
        is_sparse = isinstance(proto, onnx.SparseTensorProto)
        array = self._densified(proto) if is_sparse else self._array(proto)
        tensor = constant(array, name=str(elements_of(proto).name))
        tensor.format = FORMATS.get(elements_of(proto).data_type)
        if tensor.format is dsl.bf16:
            tensor.quantized = constant(array.view(np.uint32) >> 16, dsl.u16, name=tensor.name)
        return tensor

    def _array(self, proto: Any) -> Array:
        name = str(proto.name)
        info = GraphTensor(name, dsl.TensorInfo(tuple(proto.dims), element_type(proto.data_type))).info
        need(not proto.HasField("segment"), f"{printable(name)} is stored in segments; save it whole")
        if proto.data_location == onnx.TensorProto.EXTERNAL:
            array = self._decoded(proto, info)
        else:
            try:
                array = onnx.numpy_helper.to_array(proto).astype(info.dtype.numpy, copy=False)
            except ValueError:
                raise ModelError(
                    f"the data of {printable(name)} does not fill its shape {info.shape}"
                ) from None
        self._importer.graph.folding.allow_for(array)
        return np.asarray(array.view(np.uint8) != 0, np.uint8) if proto.data_type == BOOL else array

    def _densified(self, proto: Any) -> Array:
        """Its indices count elements, or give a coordinate for each axis."""
        name, shape, values = printable(str(proto.values.name)), tuple(proto.dims), self._array(proto.values)
        info = GraphTensor(name, dsl.TensorInfo(shape, values.dtype)).info
        need(
            info.nbytes <= MAX_FOLDED_BYTES,
            f"the sparse tensor {name} may have {MAX_FOLDED_BYTES} bytes once dense",
        )
        dense = np.zeros(shape, values.dtype)
        if not values.size:
            return dense
        indices = self._array(proto.indices)
        extents = shape if indices.ndim == 2 else (math.prod(shape),)
        is_sound = (
            values.ndim == 1
            and indices.dtype.kind == "i"
            and indices.shape in (values.shape, (len(values), len(shape)))
            and ((indices >= 0) & (indices < extents)).all()
        )
        need(
            is_sound, f"the indices of the sparse tensor {name} do not suit its values and its shape {shape}"
        )
        dense.reshape(extents)[tuple(indices.reshape(len(values), len(extents)).T)] = values
        return dense

    def _decoded(self, proto: Any, info: dsl.TensorInfo) -> Array:
        """From the file beside the model."""
        stored = FORMATS.get(proto.data_type)
        if stored is dsl.bf16:
            return (self._external(proto, dsl.TensorInfo(info.shape, dsl.u16)).astype(np.uint32) << 16).view(
                np.float32
            )
        if stored:
            pairs = self._external(proto, dsl.TensorInfo(((info.size + 1) // 2,), info.dtype))
            return unpaired(pairs)[: info.size].reshape(info.shape)
        return self._external(proto, info)

    def _external(self, proto: Any, info: dsl.TensorInfo) -> Array:
        entries = {entry.key: str(entry.value) for entry in proto.external_data}
        location, offset = entries.get("location", ""), entries.get("offset", "0")
        length, tensor_name = entries.get("length", "0"), printable(str(proto.name))
        are_numbers = all(text.isdecimal() and len(text) < _DIGITS_OF_64_BITS for text in (offset, length))
        need(
            location and "\0" not in location and are_numbers,
            f"the place of the data of {tensor_name} is damaged",
        )
        # As in ONNX Runtime, a length of 0 says nothing.
        need(
            int(length) in (0, info.nbytes),
            f"the data of {tensor_name} has the length {length}, but its shape needs {info.nbytes}",
        )
        path = self._data_file(location)
        self._importer.data_files.append(path)
        name = printable(str(path))
        try:
            need(path.is_file(), f"its data file {name} is missing")
            need(int(offset) + info.nbytes <= path.stat().st_size, f"its data file {name} is cut off")
            return np.fromfile(path, info.dtype.numpy, info.size, offset=int(offset)).reshape(info.shape)
        except OSError as error:
            raise ModelError(f"cannot read {name}: {error.strerror}") from None

    def _data_file(self, location: str) -> Path:
        """A model must not read the files of whoever compiles it, so its data lies in the model's folder.

        In a hub's cache the model and its data are links into one other folder, which counts too.
        """
        folder, name = self._path.parent, printable(location)
        path, target = folder / location, Path(os.path.realpath(folder / location))
        if target.is_relative_to(folder.resolve()):
            return path
        is_named_inside = not Path(location).is_absolute() and ".." not in Path(location).parts
        need(
            is_named_inside,
            f"its data, {name}, lies outside the model's folder; save the model with its data beside it",
        )
        need(
            target.parent == self._path.resolve().parent,
            f"its data, {name}, is a link to {printable(str(target))}, outside the model's folder; "
            "copy the model and its data into one folder with `cp -L`, which follows links",
        )
        return path
