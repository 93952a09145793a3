"""One choice of a kernel's types and static values, and the tracing of its body."""

from __future__ import annotations

import functools
import itertools
import math
import re
import traceback
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from . import build
from .dtypes import DType, f32
from .errors import ArgumentError, Error, KernelError
from .graph import Axis, Node, walk
from .kernels import Kernel
from .operands import DST, SRC, SRC_VEC, Between, OperandDeclaration, Parameter
from .ordering import check_order
from .poly import poly
from .recorder import Recorder
from .tensor import Tensor
from .trace import Buffer, Source, Trace, Wish
from .value import Value, from_index, held_as
from .variant_names import variant_name
from .writing import check_reads

MAX_NODES = 20_000
MAX_UNROLLED = 250_000  # operations times the elements of one step


class Member(NamedTuple):
    """One tensor of a call. A variadic operand has several, numbered by `position`."""

    operand: str
    dtype: DType
    position: int | None = None

    @property
    def name(self) -> str:
        return self.operand if self.position is None else f"{self.operand}_{self.position}"

    def labels(self, declared: OperandDeclaration) -> tuple[str, ...]:
        return tuple(label.replace("#", str(self.position)) for label in declared.labels)


@dataclass(frozen=True)
class Variant:
    """All that fixes a kernel's code for any shape. It is emitted as one C function."""

    kernel: Kernel
    dtype: DType
    members: tuple[Member, ...]
    static: tuple[tuple[str, Any], ...]  # parameters' values
    extents: tuple[tuple[str, int], ...]  # static extents, by label
    dynamic: tuple[tuple[str, Any], ...]  # run-time parameters, as nested tuples of zeros
    # To Python 1 equals 1.0 and 0.0 equals -0.0, but they give different code.
    _spelling: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "static", tuple((name, _hashable(name, v)) for name, v in self.static))
        object.__setattr__(self, "_spelling", repr(self.static))

    @property
    def name(self) -> str:
        """It starts the names of the C functions."""
        return variant_name(self)

    @property
    def library_rank(self) -> int:
        """How many axes "..." stands for in code for any shape. Callers slide over the others."""
        outputs = [operand for operand in self.kernel.operands.values() if operand.role != "input"]
        return 0 if not outputs[0].batched else 1 if any(output.labels for output in outputs) else 2

    def trace(self, batch_rank: int | None = None) -> Trace:
        return _trace(self, self.library_rank if batch_rank is None else batch_rank)


def _hashable(name: str, value: Any) -> Any:
    if type(value) in (list, tuple):
        return tuple(_hashable(name, part) for part in value)
    try:
        hash(value)
    except TypeError:
        raise ArgumentError(
            f"{name} selects the code, so it cannot be a {type(value).__name__}; "
            "pass numbers, words or tuples of them"
        ) from None
    return value


@functools.lru_cache(maxsize=1024)
def _trace(variant: Variant, batch_rank: int) -> Trace:
    kernel = variant.kernel
    with Recorder({member.name for member in variant.members}) as scope:
        arguments = dict(variant.static)
        for name, layout in variant.dynamic:
            arguments[name] = _parameter(scope, kernel.parameters[name], variant.dtype, layout)
        axes = _declare_tensors(scope, variant, batch_rank, arguments)
        _run_body(kernel, arguments)
        check_reads()
    buffers = {
        name: replace(buffer, shape=tuple(scope.extents[axis] for axis in buffer.axes))
        for name, buffer in scope.buffers.items()
    }
    _check_coverage(kernel, scope, buffers)
    trace = Trace(
        name=variant.name,
        buffers=buffers,
        axes=_window(scope, buffers),
        stores=tuple(scope.stores),
        sources=scope.sources,
        requirements=tuple(scope.requirements),
        names=scope.names,
        steps={t: {axes[a]: n for a, n in steps.items() if a in axes} for t, steps in kernel.steps.items()},
        leftover=kernel.leftover,
        declaration=kernel.declaration,
        origins=tuple(scope.origins),
        wishes=_wishes(kernel, axes),
        keeps_factors=scope.keeps_factors,
        allows_half_sums=scope.allows_half_sums,
    )
    _check_size(kernel, trace)
    check_order(kernel, trace)
    return trace


def _window(scope: Recorder, buffers: dict[str, Buffer]) -> tuple[Axis, ...]:
    """The axes of the output that is written first."""
    first = scope.stores[0]
    names = (
        buffers[first.buffer].axes if first.is_scatter else [str(at) for at in first.position if at.symbols]
    )
    return tuple(Axis(name, scope.extents[name]) for name in names)


def _wishes(kernel: Kernel, axes: dict[str, str]) -> tuple[Wish, ...]:
    steps = [
        Wish(kernel.name, kernel.where, target, step, label, axes.get(label, ""))
        for target, own in kernel.steps.items()
        for label, step in own.items()
    ]
    policies = [Wish(kernel.name, kernel.where, target, policy) for target, policy in kernel.leftover.items()]
    return (*steps, *policies)


def _check_size(kernel: Kernel, trace: Trace) -> None:
    operations = sum(1 for _ in walk(trace.roots))
    if operations > MAX_NODES:
        raise kernel.error(
            f"{kernel.name} has over {MAX_NODES} operations", "use reductions, not Python loops"
        )
    for points in (math.prod(steps.values()) for steps in trace.steps.values()):
        if operations * points > MAX_UNROLLED:
            raise kernel.error(
                f"a step of {points} elements, with {operations} operations each, has over {MAX_UNROLLED}",
                "choose smaller steps",
            )


def _parameter(scope: Recorder, parameter: Parameter, dtype: DType, layout: Any, *path: int) -> Any:
    if isinstance(layout, tuple):
        return tuple(_parameter(scope, parameter, dtype, part, *path, at) for at, part in enumerate(layout))
    name, source = "_".join(map(str, (parameter.name, *path))), Source("parameter", parameter.name, path)
    if parameter.kind == "index":
        value = from_index(poly(scope.symbol(name, source)))
    elif parameter.kind == "float":
        value = Value(scope.scalar(name, source, f32), weak=True)
    else:
        dtype = (parameter.dtype or dtype).storage
        value = Value(scope.scalar(name, source, held_as(dtype)), dtype)
    _require_range(scope, parameter.name, value.node, parameter.between(path))
    return value


def _require_range(scope: Recorder, name: str, value: Node, between: Between) -> None:
    """So that C checks it too, and proofs about indices may use it."""
    low, high, message = between.low, between.high, f"{name} must be {between}"
    if value.op == "index":
        if low > -math.inf:
            scope.require(build.test(value.attr - math.ceil(low)), message)
        if high < math.inf:
            scope.require(build.test(math.floor(high) - value.attr), message)
    elif between != Between():
        dtype = value.dtype
        if dtype.is_integer:
            low, high = math.ceil(max(low, dtype.min)), math.floor(min(high, dtype.max))
        scope.require(build.make("le", build.const(low, dtype), value), message)
        scope.require(build.make("le", value, build.const(high, dtype)), message)


def _declare_tensors(
    scope: Recorder, variant: Variant, batch_rank: int, arguments: dict[str, Any]
) -> dict[str, str]:
    """Add each operand to `arguments`. Returns the axis that each label stands for."""
    kernel, fixed = variant.kernel, dict(variant.extents)
    batch = [f"...{name}" for name in (("row", "col") if batch_rank < 3 else "ijklmn")[:batch_rank]]
    axes: dict[str, str] = {}
    slots: dict[str, int] = {}
    written: list[set[str]] = []
    for first, is_output in ((SRC, False), (DST, True)):
        names = [name for name, operand in kernel.operands.items() if (operand.role == "output") == is_output]
        slots |= {name: slot for slot, name in enumerate(names, first)}
    for name, operand in kernel.operands.items():
        arguments[name] = [] if operand.variadic else None
    for member in sorted(
        variant.members, key=lambda member: kernel.operands[member.operand].role == "output"
    ):
        operand = kernel.operands[member.operand]
        labels = (*batch * operand.batched, *member.labels(operand))
        own = []
        for at, label in enumerate(labels, -len(labels)):
            if label.isdecimal():
                own.append(scope.axis("k", poly(int(label))))
                scope.numbered_axes[own[-1]] = at, int(label)
                continue
            if label not in axes:
                word, source = label.removeprefix("..."), Source("extent", member.name, (at,))
                extent = fixed[label] if label in fixed else scope.symbol(f"{word}_size", source)
                axes[label] = scope.axis(word, poly(extent))
            # An axis that is named again is another of the same extent.
            again = f"{label} {labels[: len(own)].count(label)}" if label in labels[: len(own)] else label
            if again not in axes:
                axes[again] = scope.axis(label, scope.extents[axes[label]])
            own.append(axes[again])
        if operand.role != "input":
            written.append(set(own))
        buffer = scope.buffers[member.name] = Buffer(
            member.name,
            member.dtype,
            operand.role,
            shape=(),
            strides=tuple(
                poly(scope.symbol(f"{member.name}_{axis}_stride", Source("stride", member.name, (at,))))
                for at, axis in enumerate(own, -len(own))
            ),
            slot=slots[member.operand] if member.position is None else SRC_VEC + member.position,
            axes=tuple(own),
            batch_rank=batch_rank * operand.batched,
            constant=operand.constant,
            with_padding=operand.with_padding,
        )
        tensor = Tensor(buffer, labels, labels.index(operand.scales_along) if operand.scales_along else None)
        arguments[member.operand] = [*arguments[member.operand], tensor] if operand.variadic else tensor
    scope.window_axes = set.intersection(*written)
    return axes | ({"...": axes[batch[-1]]} if batch and batch[-1] in axes else {})


def _run_body(kernel: Kernel, arguments: dict[str, Any]) -> None:
    try:
        returned = kernel.body(**arguments)
    except Error:
        raise
    except (Exception, SystemExit) as error:
        filename = kernel.body.__code__.co_filename
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename
        ]
        fix = "correct the Python on this line"
        if isinstance(error, TypeError) and re.search("ufunc|'Value'", str(error)):
            fix = "use the functions of dsl on traced values, such as dsl.exp for np.exp"
        elif isinstance(error, TypeError) and "'Tensor'" in str(error):
            fix = "read an element, as in src[h, w]"
        where = (filename, lines[-1] or 0) if lines else kernel.where
        raise KernelError(f"{type(error).__name__}: {error}", fix, where) from error
    if returned is not None:
        raise kernel.error(
            f"{kernel.name} returns a value", "assign it to an output, as in dst[h, w] = value"
        )


def _check_coverage(kernel: Kernel, scope: Recorder, buffers: dict[str, Buffer]) -> None:
    for name, buffer in buffers.items():
        stores = [store for store in scope.stores if store.buffer == name]
        written = {store.position for store in stores if not store.is_scatter}
        has_batch = [other for other, operand in kernel.operands.items() if operand.batched]
        if len(written) < len(stores) and has_batch and name not in has_batch:
            raise kernel.error(
                f'{name} cannot gather what lies along the "..." of {has_batch[0]}',
                f'name all axes of {has_batch[0]}, or start those of {name} with "..." too',
            )
        if buffer.role != "input" and not stores:
            index = ", ".join(buffer.declared_axes)
            raise kernel.error(f"the output {name} is never written", f"assign {name}[{index or '...'}]")
        if buffer.role == "output":
            pairs = zip(next(iter(written)), buffer.shape, strict=True)
            choices = [
                [at] if at.symbols else map(poly, range(min(int(extent), len(written) + 1)))
                for at, extent in pairs
            ]
            for position in itertools.product(*choices):
                if position not in written:
                    raise kernel.error(f"{name}{list(position)} is never written", "assign it too")
