"""The bytes of a model file come in, and a `Graph` of operator calls goes out, with the nodes that cannot be
compiled. The modules here serve both formats.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acl_gen.dsl import Kernel, Operator
from acl_gen.dsl.sizes import Dim, Size

from ...runtime.errors import MissingToolError
from ..dims import DimSetting, checked_dims
from ..errors import MAX_FILE_BYTES, ModelError, need
from ..graph import Graph
from .found_sizes import bound_outputs
from .given_constants import checked_constants
from .importer import Importer, Unsupported
from .input_shapes import Extents, InputShapes

__all__ = ["Importer", "Unsupported", "read"]

_FLATBUFFERS = (b"TFL3", b"CIR0")
_LFS_POINTER = b"version https://git-lfs"


def read(
    path: Path,
    input_shapes: Mapping[str, Extents],
    custom: Sequence[Kernel | Operator],
    fast_math: bool,
    output_tensors: Sequence[str] = (),
    dims: Mapping[str, DimSetting] | None = None,
    constants: Mapping[str, Any] | None = None,
) -> Importer:
    """The format is told by the content, whatever the file is called."""
    extents, values = checked_dims(dims), checked_constants(constants)
    try:
        need(path.is_file(), "it is a folder; name the model in it" if path.is_dir() else "no such file")
        need(path.stat().st_size <= MAX_FILE_BYTES, f"a model file has at most {MAX_FILE_BYTES} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}") from None
    need(content, "the file is empty")
    need(not content.startswith(_LFS_POINTER), "this is a Git LFS pointer, not the model; run `git lfs pull`")
    try:
        module = importlib.import_module(".tflite" if content[4:8] in _FLATBUFFERS else ".onnx", __name__)
    except ModuleNotFoundError as error:
        raise MissingToolError(f"{path} needs {error.name}; run `pip install 'acl-gen[models]'`") from None
    ranges = [Dim.of(str(extent.polynomial)) for extent in extents.values() if isinstance(extent, Size)]
    graph = Graph(fast_math=fast_math, dims=ranges)
    importer = Importer(graph, InputShapes(input_shapes, extents), custom, output_tensors, values)
    parsed = module.parse(content)
    del content  # it is as large as the weights
    module.read(importer, parsed, path)
    bound_outputs(graph)
    return importer
