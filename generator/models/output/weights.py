"""All constant data of a model as one array: C text if it is small, and else a binary file."""

from __future__ import annotations

import hashlib
import itertools
import struct
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...c.render import render
from ...program.arena import ALIGNMENT
from .settings import Settings

FILE_VERSION = 1
MAGIC = b"ACLGENW\0"
FINGERPRINT_BYTES = 32
# The magic, the version, where the weights start, their bytes, and the fingerprint of the code.
_HEADER = struct.Struct(f"<8sIIQ{FINGERPRINT_BYTES}s8x")
_MOST_BYTES_AS_TEXT = 1 << 20
_LINE_BYTES = 256
# Compilers read a string many times faster, and in far less memory, than a list of numbers.
_SPELLING = [
    chr(code) if " " <= chr(code) <= "~" and chr(code) not in '"\\?' else f"\\{code:03o}"
    for code in range(256)
]


class Weights:
    """Equal arrays are kept once. They lie after room for the header, so that the file is no further copy."""

    def __init__(self) -> None:
        self._file = bytearray(_HEADER.size)
        self._offsets: dict[bytes, int] = {}  # by the digest of an array
        self._labels: dict[int, str] = {}  # by its offset

    @property
    def size(self) -> int:
        return len(self._file) - _HEADER.size

    def add(self, label: str, array: Array) -> int:
        """The array's offset."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        digest = hashlib.sha256(data).digest()
        if digest not in self._offsets:
            self._offsets[digest], self._labels[self.size] = self.size, label
            self._file += data
            self._file += bytes(-len(data) % ALIGNMENT)
        return self._offsets[digest]

    def header(self, fingerprint: bytes) -> bytes:
        return _HEADER.pack(MAGIC, FILE_VERSION, _HEADER.size, self.size, fingerprint)

    def as_array(self) -> Array:
        return np.frombuffer(self._file, np.uint8)[_HEADER.size :]

    def files(self, settings: Settings, fingerprint: bytes, values: dict[str, Any]) -> dict[str, str | bytes]:
        """`values` are those of the model's templates."""
        name = settings.name
        if self.size <= _MOST_BYTES_AS_TEXT and not settings.external_weights:
            return {f"{name}_weights.c": render("models/weights.c.j2", **values, literals=self.literals())}
        self._file[: _HEADER.size] = self.header(fingerprint)
        files: dict[str, str | bytes] = {f"{name}.weights": cast(bytes, self._file)}
        if not settings.external_weights:
            digest = hashlib.sha256(b"".join(self._offsets)).hexdigest()
            files[f"{name}_weights.c"] = render("models/included_weights.c.j2", **values, digest=digest)
        return files

    def literals(self) -> Iterator[tuple[str, int, str]]:
        """The label, the offset and the lines of C of each array."""
        for start, end in itertools.pairwise([*self._labels, self.size]):
            text = self.as_array()[start:end].tobytes().decode("latin-1")
            lines = (
                text[at : at + _LINE_BYTES].translate(_SPELLING) for at in range(0, len(text), _LINE_BYTES)
            )
            yield self._labels[start], start, "\n".join(f'  "{line}"' for line in lines)


def literal(text: str) -> str:
    """Lines of text as lines of C."""
    lines = text.encode().decode("latin-1").split("\n")
    return "\n".join(f'  "{line.translate(_SPELLING)}\\n"' for line in lines)
