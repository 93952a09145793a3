"""Which tensors the nodes of a model file read and write, and which nodes some tensors need."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import ModelError, need, printable

# How a format refers to a tensor: ONNX by its name, TFLite by its index.
Key = Any


class Wires(NamedTuple):
    inputs: Sequence[Key]
    outputs: Sequence[Key]
    updates: Sequence[Key] = ()  # variables, which the next run may read


@dataclass(frozen=True)
class Wiring:
    """`names` has the tensors that a user may name, and `nodes` are by their position in the file."""

    names: Mapping[Key, str] = field(default_factory=dict)
    nodes: Mapping[int, Wires] = field(default_factory=dict)
    outputs: Sequence[Key] = ()
    aliases: Mapping[str, Key] = field(default_factory=dict)  # second names, such as those of a signature

    def cut_at(self, names: Sequence[str]) -> Wiring:
        """With these tensors as the outputs, and only the nodes that lead to them."""
        outputs = [self._find(name) for name in names]
        needed, kept = set(outputs), dict[int, Wires]()
        count = None
        while count != len(kept):
            count = len(kept)
            for position, node in reversed(list(self.nodes.items())):
                if needed.intersection([*node.outputs, *node.updates]):
                    kept[position] = node
                    needed.update(key for key in node.inputs if key in self.names)
        return Wiring(self.names, dict(sorted(kept.items())), outputs, self.aliases)

    def _find(self, name: str) -> Key:
        keys = [key for key, own in self.names.items() if own == name]
        keys = keys or [key for key in self.names if str(key) == name]
        if not keys and name in self.aliases:
            return self.aliases[name]
        if not keys:
            close = difflib.get_close_matches(name, [*self.names.values(), *self.aliases], n=1)
            hint = f"did you mean {printable(close[0])}?" if close else "acl-gen inspect names some"
            raise ModelError(f"--output-tensor names {printable(name)}, which is none of its tensors; {hint}")
        need(
            len(keys) == 1,
            f"several tensors are called {printable(name)}; give --output-tensor the index of one: "
            f"{', '.join(map(str, keys[:10]))}",
        )
        return keys[0]
