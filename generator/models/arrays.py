"""A model's inputs and outputs as .npy and .npz files."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from acl_gen.dsl import ArgumentError
from acl_gen.dsl.dtypes import Array

from .errors import printable
from .program.layers import Port


def read_inputs(paths: Sequence[Path], ports: Sequence[Port]) -> list[Array]:
    """Arrays that are named like an input go there. The others, arr_0 and so on, fill the rest in order."""
    named: dict[str, Array] = {}
    unnamed: list[Array] = []
    for path in paths:
        for key, array in _arrays_in(path):
            if any(port.name == key for port in ports):
                named[key] = array
            elif not key or key.startswith("arr_") or len(ports) == 1:
                unnamed.append(array)
            else:
                names = ", ".join(printable(port.name) for port in ports)
                raise ArgumentError(f"{path} holds {printable(key)}, but the model's inputs are {names}")
    for at, port in enumerate(ports):
        if port.name in named:
            unnamed.insert(at, named[port.name])
    return unnamed


def _arrays_in(path: Path) -> list[tuple[str, Array]]:
    try:
        loaded = np.load(path)
        if isinstance(loaded, np.ndarray):
            return [("", loaded)]
        with loaded:
            return [(key, np.asarray(array)) for key, array in loaded.items()]
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    except (EOFError, MemoryError, ValueError, zipfile.BadZipFile, zlib.error):
        raise ArgumentError(
            f"{path} is cut off, or is no .npy or .npz of numbers; write it with numpy.save"
        ) from None


def check_destination(path: Path, ports: Sequence[Port]) -> None:
    if path.suffix.lower() != ".npz" and (path.suffix.lower() != ".npy" or len(ports) != 1):
        raise ArgumentError(f"{path} cannot hold the model's {len(ports)} output(s); name a .npz file")


def file_content(path: Path, ports: Sequence[Port], arrays: Sequence[Array]) -> bytes:
    """An .npz holds the outputs in order, under their names."""
    content = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(content, arrays[0])
        return content.getvalue()
    with zipfile.ZipFile(content, "w") as archive:
        for at, (port, array) in enumerate(zip(ports, arrays, strict=True)):
            name = f"{port.name}_{at}" if f"{port.name}.npy" in archive.namelist() else port.name
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array)
    return content.getvalue()


def random_inputs(ports: Sequence[Port], seed: int = 0) -> list[Array]:
    """Floats from -1 to 1, quantized elements over their whole range, and other integers 0 or 1."""
    rng, arrays = np.random.default_rng(seed), []
    for _, info, _ in ports:
        dtype = info.dtype
        low, high = (
            (-1, 1) if dtype.is_float else (dtype.min, dtype.max + 1) if dtype.is_quantized else (0, 2)
        )
        arrays.append(np.asarray(rng.uniform(low, high, info.shape)).astype(dtype.numpy))
    return arrays
