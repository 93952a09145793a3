"""The shapes of a model's inputs, from what the file declares and what the user says of its open axes."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import ModelError, OpenAxesError, need, printable

# An axis has a number, a name, or neither.
Extents = Sequence[int | str | None]


@dataclass(frozen=True)
class InputShapes:
    """`given` has whole shapes, by an input's name or position, and `dims` has the extents of named axes."""

    given: Mapping[str, Extents] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)

    def of(
        self, inputs: Sequence[tuple[str, Extents | None]], aliases: Mapping[str, int] | None = None
    ) -> list[tuple[int, ...]]:
        """The shape of each input: the one given for its name, place or alias, or else the declared one."""
        chosen = self._chosen(inputs, aliases or {})
        self._check_names([*chosen, *(declared for _, declared in inputs)])
        shapes = []
        for (name, declared), shape in zip(inputs, chosen, strict=True):
            extents = self._extents(name, shape)
            need(
                not declared or len(declared) == len(extents),
                f"the input {printable(name)} is {_spelled(declared)}, so its shape cannot be {extents}",
            )
            for axis, extent in zip(declared or (), extents, strict=False):
                if isinstance(axis, str) and axis in self.dims and self.dims[axis] != extent:
                    raise ModelError(
                        f"--input-shape gives {printable(name)} {extent} along {printable(axis)}, "
                        f"but --dim gives {self.dims[axis]}; leave one out"
                    )
            shapes.append(extents)
        return shapes

    def _chosen(
        self, inputs: Sequence[tuple[str, Extents | None]], aliases: Mapping[str, int]
    ) -> list[Extents | None]:
        given = {str(key): shape for key, shape in self.given.items()}
        keys = [[name, str(at), *([""] if len(inputs) == 1 else [])] for at, (name, _) in enumerate(inputs)]
        taken = {key for own in keys for key in own}
        aliases = {alias: at for alias, at in aliases.items() if alias not in taken}
        for alias, at in aliases.items():
            keys[at].append(alias)
        for key in given.keys() - {key for own in keys for key in own}:
            names = ", ".join(map(printable, [*(name for name, _ in inputs), *aliases]))
            raise ModelError(f"--input-shape must name one of the inputs {names}, but names {key!r}")
        return [
            next((given[key] for key in own if key in given), declared)
            for (_, declared), own in zip(inputs, keys, strict=True)
        ]

    def _check_names(self, shapes: Sequence[Extents | None]) -> None:
        axes = [axis for shape in shapes for axis in shape or () if isinstance(axis, str)]
        known = dict.fromkeys([*axes, *(word for axis in axes for term in _terms(axis) for word in term)])
        for name in self.dims:
            if name not in known:
                listed = ", ".join(printable(each) for each in known if not each.isdecimal())
                fix = f"use one of {listed}" if listed else "name one, as in --input-shape n,224,224,3"
                raise ModelError(f"no axis of an input is called {name!r:.80}; {fix}")

    def _extents(self, name: str, shape: Extents | None) -> tuple[int, ...]:
        extents = [self._extent(axis) for axis in shape or ()]
        if shape is not None and all(extent is not None for extent in extents):
            return tuple(extent for extent in extents if extent is not None)
        fix = f"--input-shape {printable(name)}={_spelled(shape)}"
        unknown = [axis for axis, extent in zip(shape or (), extents, strict=True) if extent is None]
        if unknown and None not in unknown:
            flags = " ".join(f"--dim {_quoted(str(axis))}=N" for axis in dict.fromkeys(unknown))
            named = ", ".join(printable(str(axis)) for axis in shape or ())
            fix = f"{flags}, or with {fix}. Its shape is [{named}]"
        raise OpenAxesError(f"the input {printable(name)} has dynamic axes; fix them with {fix}")

    def _extent(self, axis: int | str | None) -> int | None:
        """A name that is not given itself may be a sum or a product of some that are."""
        if not isinstance(axis, str):
            return None if axis is None else int(axis)
        if axis in self.dims:
            return self.dims[axis]
        terms = _terms(axis)
        if not all(
            word in self.dims or re.fullmatch(r"[0-9]{1,18}", word) for term in terms for word in term
        ):
            return None
        return sum(math.prod(self.dims[w] if w in self.dims else int(w) for w in term) for term in terms)


def _terms(axis: str) -> list[list[str]]:
    """The factors of each term of a name such as "past + 2*length"."""
    return [[word.strip() for word in term.split("*")] for term in axis.split("+")]


def _spelled(shape: Extents | None) -> str:
    return "x".join("?" if isinstance(axis, str | None) else str(axis) for axis in shape or [None])


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"'{printable(name)}'"
