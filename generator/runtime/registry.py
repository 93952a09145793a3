"""The backends by name. Each is imported only when it is asked for."""

import difflib
import importlib
from typing import Any

from acl_gen.dsl import ArgumentError

from .backend import Backend

_CLASSES = {
    "numpy": ("numpy_backend", "NumpyBackend"),
    "neon": ("neon_backend", "NeonBackend"),
    "qemu": ("neon_backend", "QemuBackend"),
    "opencl": ("opencl_backend", "OpenclBackend"),
}
BACKENDS = tuple(_CLASSES)


def backend(name: str, *, cpu: str | None = None, **options: Any) -> Backend:
    """The backend "numpy", "neon", "qemu" or "opencl". Raises MissingToolError where it cannot run.

    Each takes `threads` and `specialize`; its class lists its other options.
    """
    key = str(name).strip().lower()
    if key not in _CLASSES:
        close = difflib.get_close_matches(key, BACKENDS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(BACKENDS)}"
        raise ArgumentError(f"unknown backend {name!r}; {hint}")
    module, kind = _CLASSES[key]
    made: Backend = getattr(importlib.import_module(f"{__package__}.{module}"), kind)(cpu=cpu, **options)
    return made
