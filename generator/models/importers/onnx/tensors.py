"""ONNX's element types and stored tensors."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from acl_gen import dsl
from acl_gen.dsl.dtypes import PLAIN

from ...errors import ModelError, need, printable
from ...graph import Tensor, constant

_TYPES: dict[int, dsl.DType] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype.numpy): dtype for dtype in PLAIN
} | {onnx.TensorProto.BOOL: dsl.u8}


def element_type(code: int) -> dsl.DType:
    """A boolean is a u8 of 0 or 1."""
    if code not in _TYPES:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise ModelError(
            f"the type {names.get(code, code)} is not supported" if code else "only tensors are supported"
        )
    return _TYPES[code]


def stored(proto: Any, folder: Path) -> Tensor:
    name = str(proto.name)
    info = Tensor(name, dsl.TensorInfo(tuple(proto.dims), element_type(proto.data_type))).info
    if proto.data_location != onnx.TensorProto.EXTERNAL:
        return constant(onnx.numpy_helper.to_array(proto), info.dtype, name=name)
    entries = {entry.key: entry.value for entry in proto.external_data}
    location, offset = entries["location"], int(entries.get("offset", 0))
    path = (folder / location).resolve()
    need(
        path.is_relative_to(folder.resolve()),
        f"its data, {printable(location)}, lies outside the model's folder",
    )
    try:
        need(path.is_file(), f"its data file {printable(location)} is missing; put it beside the model")
        need(
            0 <= offset <= path.stat().st_size - info.nbytes,
            f"its data file {printable(location)} is cut off",
        )
        return constant(
            np.fromfile(path, info.dtype.numpy, info.size, offset=offset).reshape(info.shape), name=name
        )
    except OSError as error:
        raise ModelError(f"cannot read {printable(location)}: {error.strerror}") from None
