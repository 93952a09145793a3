"""A kernel applied to described tensors: checks the call, infers outputs and binds every symbol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import evaluate, sizes
from .dtypes import Array, DType, f32
from .errors import ArgumentError
from .graph import Node
from .info import Quantization, TensorInfo
from .kernels import Kernel
from .operands import check_arguments
from .trace import Buffer, Requirement, Source, Trace
from .variant import Member, Variant

Tensors = Mapping[str, TensorInfo | Sequence[TensorInfo] | None]


@dataclass(frozen=True, eq=False)
class Call:
    """`trace` has one axis for each axis of the tensors, and `values` has all of its symbols and scalars."""

    variant: Variant
    trace: Trace
    infos: dict[str, TensorInfo]  # by buffer name, outputs included
    arguments: dict[str, Any]
    values: dict[str, Any]
    open_symbols: frozenset[str] = frozenset()  # that `bound` leaves as they are

    @property
    def extents(self) -> tuple[int, ...]:
        """The size of the whole window. An axis that some output lacks is never empty."""
        least = dict.fromkeys(self.trace.optional_axes(), 1)
        extents = ((size.evaluate(self.values), least.get(name, 0)) for name, size in self.trace.axes)
        return tuple(sizes.greater(*pair) for pair in extents)

    def bound(self) -> Trace:
        """The trace with every extent, stride and parameter a constant."""
        return self.trace.bind(
            {name: value for name, value in self.values.items() if name not in self.open_symbols}
        )

    def scales(self) -> dict[str, Array]:
        """The data of the buffers that hold per-channel scales."""
        found = {}
        for name, buffer in self.trace.buffers.items():
            if buffer.scales_of and (quantization := self.infos[buffer.scales_of].quantization):
                found[name] = np.array(quantization.scales, np.float32)
        return found

    def evaluate(self, arrays: Mapping[str, Array], window: Sequence[tuple[int, int]] | None = None) -> None:
        """Run in numpy. The array of a `with_padding` operand includes its padding."""
        views = {}
        for name, array in (self.scales() | dict(arrays)).items():
            shape = tuple(extent.evaluate(self.values) for extent in self.trace.buffers[name].shape)
            views[name] = array if array.shape == shape else np.broadcast_to(array, shape)
        evaluate.run(self.trace, self.values | views, window)


def call(
    kernel: Kernel,
    tensors: Tensors,
    arguments: dict[str, Any],
    dtype: DType | None = None,
    quantization: Quantization | None = None,
) -> Call:
    """`tensors` are by operand. Missing outputs are inferred, with `dtype` and `quantization` if given."""
    arguments = check_arguments(kernel.name, kernel.parameters, arguments)
    try:
        return _call(kernel, tensors, arguments, dtype, quantization)
    except ArgumentError as error:
        raise ArgumentError(f"{kernel.name}: {error}") from None


def _call(
    kernel: Kernel,
    tensors: Tensors,
    arguments: dict[str, Any],
    dtype: DType | None,
    quantization: Quantization | None,
) -> Call:
    own_dtype, members = _members(kernel, tensors, dtype)
    infos = {member.name: info for member, info in members.items() if info}
    batch_rank, extents = _extents(kernel, members)
    static, dynamic = [], []
    for name, value in arguments.items():
        if kernel.parameters[name].kind == "static" or name in kernel.static or value is None:
            static.append((name, value))
        else:
            dynamic.append((name, _layout(value)))
    fixed = [(str(label), extent) for label, extent in extents.items() if label in kernel.static]
    for name, value in (*static, *fixed):
        if sizes.is_variable(value):
            sizes.note_needed(value)
            raise ArgumentError(f"its code depends on {name}, which is {value}, so that cannot be a range")
    variant = Variant(kernel, own_dtype, tuple(members), tuple(static), tuple(fixed), tuple(dynamic))
    trace = variant.trace(batch_rank)

    values: dict[str, Any] = {}
    for name, source in trace.sources.items():
        if source.kind == "extent":
            values[name] = _extent(kernel, members, extents, source)
        elif source.kind == "parameter":
            values[name] = _parameter(source, arguments)
    inherited = quantization or next(
        (info.quantization for info in infos.values() if info.quantization), None
    )
    for name, source in trace.sources.items():
        if source.kind in ("scale", "zero_point"):
            given = infos[source.owner].quantization if source.owner in infos else inherited
            if given and source.kind == "zero_point" and source.owner not in infos:
                # Refuses a zero point that the output cannot hold, before a rule computes with it.
                TensorInfo((), trace.buffers[source.owner].dtype, Quantization(1, given.zero_point))
            values[name] = _quantization_value(source, given)
        elif source.kind in ("valid_start", "valid_end"):
            region = _as_seen(trace.buffers[source.owner], infos[source.owner]).valid
            values[name] = region[source.path[0]][source.kind == "valid_end"]
    if unmet := _first_unmet(trace, values):
        involved = ", ".join(f"{name} = {values[name]}" for name in sorted(unmet.condition.free))
        raise ArgumentError(f"{unmet.message} ({involved})" if involved else unmet.message)

    shapes = {}
    for member in members:
        buffer = trace.buffers[member.name]
        shape = shapes[member.name] = tuple(extent.evaluate(values) for extent in buffer.shape)
        if member.name not in infos:
            infos[member.name] = TensorInfo(
                shape, member.dtype, inherited if member.dtype.is_quantized else None
            )
        elif buffer.role != "input" and _as_seen(buffer, infos[member.name]).shape != shape:
            raise ArgumentError(f"{member.name} must have shape {shape}, but has {infos[member.name].shape}")
    for name, source in trace.sources.items():
        if source.kind == "stride":
            values[name] = _stride(trace, infos, shapes, source)
    return Call(variant, trace, infos, arguments, values)


def _first_unmet(trace: Trace, values: Mapping[str, Any]) -> Requirement | None:
    if not sizes.is_variable(*values.values()):
        return evaluate.first_unmet(trace.requirements, values)
    for requirement in trace.requirements:
        alone = replace(trace, buffers={}, axes=(), stores=(), requirements=(requirement,))
        if not all(_holds(left.condition) for left in alone.bind(values).requirements):
            return requirement
    return None


def _holds(condition: Node) -> bool:
    """For all the values of the sizes in it."""
    if condition.op == "test":
        return sizes.sized(condition.attr) >= 0
    if condition.op == "not":
        return not _holds(condition.args[0])
    if condition.op == "and":
        return all(map(_holds, condition.args))
    if condition.op == "or":
        first, second = condition.args
        try:
            return _holds(first) or _holds(second)
        except sizes.Undecided:
            if _holds(second):
                return True
            raise
    return not condition.free and bool(evaluate.evaluate(condition, {}))


def _members(
    kernel: Kernel, tensors: Tensors, dtype: DType | None
) -> tuple[DType, dict[Member, TensorInfo | None]]:
    """The kernel's own type, and each tensor of the call with its description where one is given."""
    given: list[tuple[str, int | None, TensorInfo | None]] = []
    for name, operand in kernel.operands.items():
        tensor = tensors.get(name)
        if isinstance(tensor, Sequence) and tensor:
            given += [(name, position, info) for position, info in enumerate(tensor)]
        elif isinstance(tensor, TensorInfo) or operand.role == "output":
            given.append((name, None, tensor if isinstance(tensor, TensorInfo) else None))
        elif not operand.optional:
            raise ArgumentError(f"the operand {name} is missing")
    typed = [(name, info.dtype) for name, _, info in given if info and not kernel.operands[name].dtypes]
    leader, own = typed[0] if typed else ("dtype", dtype if dtype in kernel.dtypes else None)
    if own is None:
        free = any(not operand.dtypes for operand in kernel.operands.values())
        own = dtype if dtype and free else kernel.dtypes[0]
    if own not in kernel.dtypes:
        raise ArgumentError(f"{leader} is {own}, but must be {_either(kernel.dtypes)}")
    members = {}
    for name, position, info in given:
        allowed = kernel.operands[name].dtypes or (own,)
        chosen = info.dtype if info else dtype or (own if own in allowed else allowed[0])
        if chosen not in allowed:
            reason = "" if kernel.operands[name].dtypes else f", like {leader}"
            raise ArgumentError(f"{name} is {chosen}, but must be {_either(allowed)}{reason}")
        members[Member(name, chosen, position)] = info
    return own, members


def _either(dtypes: Sequence[DType]) -> str:
    return " or ".join(filter(None, (", ".join(map(str, dtypes[:-1])), str(dtypes[-1]))))


def _extents(kernel: Kernel, members: dict[Member, TensorInfo | None]) -> tuple[int, dict[str | int, int]]:
    """The count of batch axes, and each extent: by label, or by place from the last batch axis."""
    outputs = [operand for operand in kernel.operands.values() if operand.role != "input"]
    may_broadcast = {label for operand in outputs for label in operand.labels}
    extents: dict[str | int, int] = {}
    owners: dict[str | int, str] = {}
    for member, info in sorted(members.items(), key=lambda pair: kernel.operands[pair[0].operand].role):
        operand = kernel.operands[member.operand]
        if info is None:
            continue
        labels, shape = (
            member.labels(operand),
            (info.with_padding()[0] if operand.with_padding else info).shape,
        )
        absent = labels[: max(len(labels) - info.rank, 0)]
        if (info.rank > len(labels) and not operand.batched) or not may_broadcast.issuperset(absent):
            expected = " ".join(["...", *labels] if operand.batched else labels)
            raise ArgumentError(f'{member.name} has shape {info.shape}, but its axes are "{expected}"')
        keys: list[str | int] = [*range(min(len(labels) - info.rank, 0), 0), *labels]
        for key, extent in zip(keys, (1,) * len(absent) + shape, strict=True):
            literal = isinstance(key, str) and key.isdecimal()
            known = int(key) if literal else extents.get(key, extent)
            stretches = (
                not literal and (isinstance(key, int) or key in may_broadcast) and keys.count(key) == 1
            )
            if operand.role == "output" and key in extents:
                continue  # compared once the whole shape is known
            if known != extent and not (stretches and 1 in (known, extent)):
                rule = f"does not broadcast with {owners[key]}" if stretches else f"must have {known} there"
                axis = f"axis {key - len(labels)}" if isinstance(key, int) else f"axis {key}"
                like = f", like {owners[key]}" if key in owners and not stretches else ""
                raise ArgumentError(f"{member.name} {info.shape} has {extent} on {axis}, and {rule}{like}")
            if not literal and (key not in extents or known == 1):
                extents[key], owners[key] = extent, f"{member.name} {info.shape}"
    return sum(isinstance(key, int) for key in extents), extents


def _extent(kernel: Kernel, members: Mapping[Member, object], extents: dict[Any, int], source: Source) -> int:
    member = next(member for member in members if member.name == source.owner)
    labels, (at,) = member.labels(kernel.operands[member.operand]), source.path
    key = labels[at] if -at <= len(labels) else at + len(labels)
    if key not in extents:
        raise ArgumentError(
            f"nothing gives the extent of {key}; pass out=, or set it with {member.name}.resize()"
        )
    return extents[key]


def _layout(value: Any) -> Any:
    return tuple(map(_layout, value)) if isinstance(value, tuple) else 0


def _parameter(source: Source, arguments: dict[str, Any]) -> Any:
    value, dtype = arguments[source.owner], source.dtype
    for at in source.path:
        value = value[at]
    if dtype is None:
        return value
    if dtype.is_integer and not (dtype.min <= value <= dtype.max and value == int(value)):
        raise ArgumentError(f"{source.owner} must be a whole number that fits in {dtype}, got {value}")
    with np.errstate(over="ignore"):
        return dtype.numpy.type(value)


def _quantization_value(source: Source, quantization: Quantization | None) -> Any:
    if quantization is None:
        raise ArgumentError(f"{source.owner} is quantized; pass quantization=Quantization(scale, zero_point)")
    if source.kind == "zero_point":
        return quantization.zero_point
    if len(quantization.scales) > 1:
        raise ArgumentError(f"{source.owner} must have one scale, but has {len(quantization.scales)}")
    return f32.numpy.type(quantization.scale)


def _as_seen(buffer: Buffer, info: TensorInfo) -> TensorInfo:
    return info.with_padding()[0] if buffer.with_padding else info


def _stride(
    trace: Trace, infos: dict[str, TensorInfo], shapes: dict[str, tuple[int, ...]], source: Source
) -> int:
    buffer, (at,) = trace.buffers[source.owner], source.path
    if buffer.scales_of:
        info, axes = infos[buffer.scales_of], trace.buffers[buffer.scales_of].axes
        assert info.quantization
        along = axes.index(buffer.axes[0]) - len(axes)
        if len(info.quantization.scales) > 1 and (info.quantization.axis - along) % info.rank:
            raise ArgumentError(f"the scales of {buffer.scales_of} must run along its axis {buffer.axes[0]}")
        return int(len(info.quantization.scales) > 1)
    info = _as_seen(buffer, infos[source.owner])
    broadcasts = -at > info.rank or info.shape[at] != shapes[source.owner][at]
    return 0 if broadcasts else info.strides[at]
