"""All constant data of a model as one array."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from acl_gen.dsl.dtypes import Array

from ...program.arena import ALIGNMENT, aligned

_LINE_BYTES = 256
# Compilers read a string many times faster, and in far less memory, than a list of numbers.
_SPELLING = [
    chr(code) if 32 <= code < 127 and chr(code) not in '"\\?' else f"\\{code:03o}" for code in range(256)
]


class Weights:
    """Equal arrays are kept once."""

    def __init__(self) -> None:
        self.size = 0
        self.pieces: list[tuple[str, int, bytes]] = []  # label, offset, data
        self._offsets: dict[bytes, int] = {}

    def add(self, label: str, array: Array) -> int:
        """The array's offset."""
        data = array.tobytes()
        digest = hashlib.sha256(data).digest()
        if digest not in self._offsets:
            self._offsets[digest] = self.size
            self.pieces.append((label, self.size, data.ljust(aligned(len(data), ALIGNMENT), b"\0")))
            self.size += len(self.pieces[-1][2])
        return self._offsets[digest]

    def tobytes(self) -> bytes:
        return b"".join(data for _, _, data in self.pieces)

    def literals(self) -> Iterator[tuple[str, int, str]]:
        """The label, the offset and the lines of C of each array."""
        for label, offset, data in self.pieces:
            text = data.decode("latin-1")
            lines = (
                text[at : at + _LINE_BYTES].translate(_SPELLING) for at in range(0, len(text), _LINE_BYTES)
            )
            yield label, offset, "\n".join(f'  "{line}"' for line in lines)


def literal(text: str) -> str:
    """Lines of text as lines of C."""
    lines = text.encode().decode("latin-1").split("\n")
    return "\n".join(f'  "{line.translate(_SPELLING)}\\n"' for line in lines)
