"""Turns kernels into NEON C and OpenCL C, and runs them. Kernels, operators and model files come in; source
files, or arrays of results, go out. docs/architecture.md is the map of the packages.

Names are imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .runtime.backend import Backend as Backend
    from .runtime.configured import Configured as Configured
    from .runtime.errors import BuildError as BuildError
    from .runtime.errors import CrashError as CrashError
    from .runtime.errors import MissingToolError as MissingToolError
    from .runtime.errors import Status as Status
    from .runtime.pack import Slot as Slot
    from .runtime.pack import TensorPack as TensorPack
    from .runtime.registry import BACKENDS as BACKENDS
    from .runtime.registry import backend as backend
    from .runtime.tensor import Tensor as Tensor
    from .runtime.tensor import get_padding_info as get_padding_info
    from .runtime.tensor import has_padding_changed as has_padding_changed
    from .runtime.window import Dimension as Dimension
    from .runtime.window import Window as Window

_MODULES = {
    "BACKENDS": "runtime.registry",
    "Backend": "runtime.backend",
    "BuildError": "runtime.errors",
    "Configured": "runtime.configured",
    "CrashError": "runtime.errors",
    "Dimension": "runtime.window",
    "MissingToolError": "runtime.errors",
    "Slot": "runtime.pack",
    "Status": "runtime.errors",
    "Tensor": "runtime.tensor",
    "TensorPack": "runtime.pack",
    "Window": "runtime.window",
    "backend": "runtime.registry",
    "get_padding_info": "runtime.tensor",
    "has_padding_changed": "runtime.tensor",
    "load_model": "models",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
