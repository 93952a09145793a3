"""Stages: functions of indices, whose values the points of a kernel share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, overload

from . import build
from .dtypes import s32, u8
from .errors import KernelError
from .functions import where
from .graph import Node, Stage
from .poly import Poly, poly
from .recorder import DeferredCheck, note_origin, recorder
from .tensor import BorderMode, Tensor
from .trace import Buffer
from .value import Operand, Value, from_index, index_of, unify

Place = Literal["inline", "rows", "tile", "whole"]


class StageFunction:
    """What @dsl.stage makes. Call it at any indices."""

    def __init__(
        self, function: Callable[..., Any], name: str, labels: Sequence[str], shape: Any, place: Place | None
    ) -> None:
        if place not in (None, *get_args(Place)):
            raise KernelError(f"{place!r} is no place for a stage", f"use {', '.join(get_args(Place))}")
        self._function, self._name, self._labels, self._place = function, name, tuple(labels), place
        self._scope = scope = recorder()
        self._shape = None if shape is None else self._checked_shape(shape)
        extents = self._shape or (None,) * len(labels)
        self._axes = tuple(scope.stage_axis(*pair) for pair in zip(labels, extents, strict=True))
        self._checks: list[DeferredCheck] = []
        self._result: Any = None
        self._is_running = False
        self._is_padding = False  # it puts a border around another stage

    def _checked_shape(self, shape: Any) -> tuple[Poly, ...]:
        extents = [index_of(extent) for extent in (shape if isinstance(shape, Sequence) else [shape])]
        fixed = [
            each for each in extents if each is not None and each.symbols.isdisjoint(self._scope.extents)
        ]
        if len(fixed) != len(extents) or len(fixed) != len(self._labels):
            raise KernelError(
                f"the shape of {self._name} needs one extent for each of {', '.join(self._labels)}",
                "give integers, int parameters or entries of tensor.shape",
            )
        for extent in fixed:
            self._scope.require(build.test(extent), f"{extent} must not be negative")
        return tuple(fixed)

    @property
    def shape(self) -> tuple[Value, ...]:
        """The declared extents."""
        if self._shape is None:
            raise KernelError(
                f"{self._name} has no shape, so it has values everywhere and no border",
                "declare it with @dsl.stage(shape=...), as in shape=src.shape",
            )
        return tuple(map(from_index, self._shape))

    def border(self, mode: BorderMode, value: Operand | None = None) -> StageFunction:
        """This stage, with a meaning for indices outside its shape. The modes are those of a tensor."""
        shape = self.shape
        self._as_tensor().border(mode, value)  # refuses what a tensor would

        def place_at(indices: Sequence[Operand]) -> Place | None:
            return self._place if any(index_of(at) is None for at in indices) else "inline"

        def padded(*indices: Operand) -> Any:
            if mode != "constant":
                return self._read(indices, mode, place_at(indices))
            inside = Value(build.TRUE)
            for index, extent in zip(map(_comparable, indices), shape, strict=True):
                inside &= (index >= 0) & (index < extent)
            fill = 0 if value is None else value
            return _each(
                self._read(indices, "edge", place_at(indices)), lambda part: where(inside, part, fill)
            )

        # As a stage of its own it holds the border's values too, so those who read it test nothing.
        bordered = StageFunction(padded, self._name, self._labels, None, self._place)
        bordered._is_padding = True
        return bordered

    def __call__(self, *indices: Operand) -> Any:
        return self._read(indices, None, self._place)

    def __getitem__(self, key: Any) -> Any:
        return self(*key) if isinstance(key, tuple) else self(key)

    def _as_tensor(self) -> Tensor:
        return Tensor(Buffer(self._name, u8, "input", (), (), axes=self._axes), self._labels)

    def _read(self, indices: Sequence[Operand], border: BorderMode | None, place: Place | None) -> Any:
        if recorder() is not self._scope:
            raise KernelError(f"{self._name} belongs to another kernel", "declare the stage in this body")
        are_integers = (
            index_of(at) is not None or (isinstance(at, Value) and at.dtype.is_integer) for at in indices
        )
        if len(indices) != len(self._labels) or not all(are_integers):
            raise KernelError(
                f"{self._name} takes one integer index for each of its parameters",
                f"write {self._name}({', '.join(self._labels)}); convert a float with .astype(dsl.s32)",
            )
        position = tuple(index for index in map(index_of, indices) if index is not None)
        computed: tuple[Node, ...] = ()
        if self._shape is not None:
            tensor = self._as_tensor()
            element = (tensor.border(border) if border else tensor)[tuple(indices)].node
            position, computed = element.attr.position, element.args[1:]
            if computed and place == "inline":
                raise KernelError(
                    f"{self._name} has a shape and is read at a computed index, so it is computed ahead",
                    "remove its shape to compute it in line, or remove place=",
                )
        elif len(position) < len(indices):
            # Nothing bounds an index that comes from the data, so there is no region to compute ahead.
            if place not in (None, "inline") and not self._is_padding:
                raise KernelError(
                    f"{self._name} is read at a computed index, so it cannot be placed in {place!r}",
                    "give it a shape, as in @dsl.stage(shape=256), or remove place=",
                )
            return self._run(indices)
        result = self._traced()
        for check in self._checks:
            self._scope.check_at(check, dict(zip(self._axes, position, strict=True)), self._name)
        note_origin("stage")
        return _each(result, lambda value: self._node(value, position, computed, place))

    def _run(self, indices: Sequence[Operand]) -> Any:
        if self._is_running:
            raise KernelError(
                f"{self._name} calls itself", "for a value that depends on the one before it, use dsl.scan"
            )
        self._is_running = True
        try:
            result = self._function(*indices)
        finally:
            self._is_running = False
        parts = result if isinstance(result, tuple) else (result,)
        if not parts or not all(isinstance(part, Value | int | float) for part in parts):
            raise KernelError(f"{self._name} gives {result!r:.60}", "return a value, or a tuple of values")
        return result

    def _traced(self) -> Any:
        """The result at the stage's own axes. The function runs once, however often the stage is read."""
        if self._result is None:
            with self._scope.in_stage(self._name) as self._checks:
                self._result = self._run([from_index(poly(name)) for name in self._axes])
        return self._result

    def _node(
        self, value: Operand, position: tuple[Poly, ...], computed: tuple[Node, ...], place: Place | None
    ) -> Value:
        scope = self._scope
        (body,), dtype, weak = unify(value)
        if not computed and (index_of(value) is not None or body.free & scope.open_states):
            # An index stays one, and the state of a scan exists at one position only.
            placed = build.substitute(body, dict(zip(self._axes, position, strict=True)), scope.names)
            return Value(placed, dtype, weak=weak)
        if body.free & scope.open_states:
            raise KernelError(f"{self._name} uses the state of a scan", "remove its shape")
        # The kernel's axes that the function uses become further parameters, so that the body stands alone.
        captured = sorted(body.free & scope.extents.keys() - {*self._axes})
        own = [f"{name}_in_{self._axes[0] if self._axes else self._name}'" for name in captured]
        body = build.substitute(body, dict(zip(captured, map(poly, own), strict=True)), scope.names)
        shape = [*(self._shape or [None] * len(self._axes)), *map(scope.bounded_extent, captured)]
        axes = zip((*self._axes, *own), (*position, *map(poly, captured)), shape, strict=True)
        # Those that "..." stands for are the outermost, as in a tensor.
        batch = max((each.axes[: each.batch_rank] for each in scope.buffers.values()), key=len)
        ranks = {new: batch.index(old) for old, new in zip(captured, own, strict=True) if old in batch}
        ordered = sorted(axes, key=lambda axis: ranks.get(axis[0], len(batch)))
        parameters, places, extents = zip(*ordered, strict=True) if ordered else ((), (), ())
        stage = Stage(self._name, parameters, places, extents, place)
        return Value(Node("stage", body.dtype, (body, *computed), stage), dtype, weak=weak)


def _each(result: Any, change: Callable[[Any], Value]) -> Any:
    return tuple(map(change, result)) if isinstance(result, tuple) else change(result)


def _comparable(index: Operand) -> Value:
    """In a type that an extent fits."""
    if (known := index_of(index)) is not None:
        return from_index(known)
    assert isinstance(index, Value)
    return index.astype(s32) if index.dtype.bits < s32.bits else index


@overload
def stage(function: Callable[..., Any], /) -> StageFunction: ...


@overload
def stage(
    *, shape: Sequence[Operand] | Operand | None = None, place: Place | None = None
) -> Callable[[Callable[..., Any]], StageFunction]: ...


def stage(
    function: Callable[..., Any] | None = None,
    /,
    *,
    shape: Sequence[Operand] | Operand | None = None,
    place: Place | None = None,
) -> Any:
    """Decorate a function of indices in a kernel's body, so that the points that need a value share it.

    With a `shape` it is like a tensor: it can have a border, and be scanned along its parameters.
    `place` overrides where its values are kept: "inline", "rows", "tile" or "whole".
    """

    def declared(function: Callable[..., Any]) -> StageFunction:
        parameters = inspect.signature(function).parameters.values()
        if any(each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in parameters):
            raise KernelError("a stage takes a fixed number of indices", "name each, as in def across(y, x)")
        name = function.__name__.strip("_") if function.__name__.isidentifier() else "stage"
        return StageFunction(function, name or "stage", [each.name for each in parameters], shape, place)

    if function is not None and not inspect.isfunction(function):
        raise KernelError(
            f"a stage is a function, not {function!r:.60}", "decorate a def; name shape= and place="
        )
    return declared if function is None else declared(function)
