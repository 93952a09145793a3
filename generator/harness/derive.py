"""Valid calls of a user's kernel, derived from its trace."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, DType, Form, Kernel, Quantization, TensorInfo, evaluate
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import Node
from acl_gen.dsl.operands import leaves
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Buffer, Source

from ..project.forms import kernel_arguments, kernel_extents, kernel_variant, sample_value
from .parameters import Arguments, Number, Variations, landmarks_of

_EXTENTS = np.arange(4097)
_REPAIRS = 24
_MAX_ELEMENTS = 1 << 22
_STATIC_EXTENT = 3
_MAX_VARIED_WORK = 1 << 21  # elements times terms, for other values than the author's own

_Constraint = tuple[frozenset[str], Callable[[Mapping[str, Any]], Any]]


class KernelCalls:
    """Chooses the parameters and extents that a form leaves open, within the kernel's requirements."""

    def __init__(self, kernel: Kernel, form: Form) -> None:
        static = dict.fromkeys(sorted(kernel.static & kernel.labels), _STATIC_EXTENT)
        form = Form(form.dtype, {**static, **form.options})
        self.kernel, self.variant = kernel, kernel_variant(kernel, form)
        self.trace = self.variant.trace()
        given = kernel_arguments(kernel, form)
        usual = {
            name: given[name] if name in given else parameter.check(sample_value(kernel, parameter))
            for name, parameter in kernel.parameters.items()
        }
        self._members = {member.name: member for member in self.variant.members}
        self._fixed: dict[str, Any] = {}
        self._open: list[str] = []
        extents = kernel_extents(kernel, form)
        for name, source in self.trace.sources.items():
            if source.kind == "extent" and self._label(source) in extents:
                self._fixed[name] = extents[self._label(source)]
            elif source.kind == "extent":
                self._open.append(name)
        self._symbols = {name: each for name, each in self.trace.sources.items() if each.kind == "parameter"}
        if guessed := self._numbers(name for name in usual if name not in given):
            guesses = Variations(kernel.parameters, usual, guessed, self._allows)
            if not guesses.is_valid(usual):
                usual = guesses.search(np.random.default_rng(0)) or usual
        varied = self._numbers(name for name in usual if name not in form.options)
        self.variations = Variations(kernel.parameters, usual, varied, self._allows)

    def _numbers(self, parameters: Iterable[str]) -> list[Number]:
        names, numbers = set(parameters), []
        roots = [*self.trace.roots, *(each.condition for each in self.trace.requirements)]
        for symbol, (_, name, path, dtype) in self._symbols.items():
            if name in names:
                between, is_whole = self.kernel.parameters[name].between(path), not (dtype and dtype.is_float)
                numbers.append(Number(name, path, is_whole, between, landmarks_of(symbol, roots)))
        return numbers

    def values_of(self, arguments: Arguments) -> dict[str, Any]:
        """The run-time parameters, and the extents that are fixed, by their symbols."""
        symbols = self._symbols.items()
        return self._fixed | {name: dict(leaves(arguments[s.owner]))[s.path] for name, s in symbols}

    def _allows(self, arguments: Arguments) -> bool:
        """Whether they meet the requirements that no open extent is part of."""
        values = self.values_of(arguments)
        for name, source in self._symbols.items():
            dtype = source.dtype
            if dtype and dtype.is_integer and not dtype.min <= values[name] <= dtype.max:
                return False
        conditions = (each.condition for each in self.trace.requirements)
        return all(evaluate.evaluate(each, values) for each in conditions if each.free <= values.keys())

    def _label(self, source: Source) -> str:
        labels = self.kernel.operands[self._members[source.owner].operand].labels
        return labels[source.path[0]] if -source.path[0] <= len(labels) else "..."

    @property
    def axes(self) -> dict[str, Poly]:
        """The extents to sweep: the window's, innermost first, then those that only inputs have."""
        window = {name: size for name, size in reversed(self.trace.axes) if size.symbols & {*self._open}}
        used = {symbol for size in window.values() for symbol in size.symbols}
        others = {
            axis: size
            for buffer in self.trace.buffers.values()
            for axis, size in zip(buffer.axes, buffer.shape, strict=True)
            if size.symbols & ({*self._open} - used)
        }
        return window | others

    def infos(
        self, arguments: Arguments, axis: str | None, size: int, rng: np.random.Generator
    ) -> dict[str, TensorInfo] | None:
        """The tensors, by name, of a call in which `axis` has that size; None if none is found."""
        values = self._solve(self.values_of(arguments), axis, size, rng)
        if values is None or (arguments is not self.variations.usual and self._is_much_more_work(values)):
            return None
        buffers = [self.trace.buffers[name] for name in self._members]
        return {buffer.name: self._info(buffer, values, rng) for buffer in buffers}

    def _is_much_more_work(self, values: Mapping[str, Any]) -> bool:
        """Whether other parameters than the usual ones have made the window or the reductions huge."""
        axes = {*self.trace.axes, *(node.attr.axis for node in self.trace.nodes() if node.op == "reduce")}
        usual = {**values, **self.values_of(self.variations.usual)}
        work, usual_work = (math.prod(a.extent.evaluate(each) for a in axes) for each in (values, usual))
        return bool(work > max(_MAX_VARIED_WORK, 4 * usual_work))

    def _info(self, buffer: Buffer, values: Mapping[str, Any], rng: np.random.Generator) -> TensorInfo:
        shape = [extent.evaluate(values) for extent in buffer.shape]
        operand, quantization = self.kernel.operands[self._members[buffer.name].operand], None
        if buffer.dtype.is_quantized:
            along = operand.labels.index(operand.scales_along) if operand.scales_along else None
            along = None if along is None else along + buffer.batch_rank
            quantization = _quantization(buffer.dtype, shape, along, rng)
        padding = [(0, 0)] * len(shape)
        if buffer.with_padding:
            padding[buffer.batch_rank :] = [(n // 3, n // 4) for n in shape[buffer.batch_rank :]]
        inner = [extent - sum(sides) for extent, sides in zip(shape, padding, strict=True)]
        return TensorInfo(inner, buffer.dtype, quantization, padding=padding)

    def _solve(
        self, known: dict[str, Any], axis: str | None, size: int, rng: np.random.Generator
    ) -> dict[str, Any] | None:
        """Start from small extents, and repair one broken constraint at a time."""
        values = known | {name: int(rng.integers(1, 4)) for name in self._open}
        axes = self.axes
        constraints = [_requirement(each.condition) for each in self.trace.requirements]
        constraints = [each for each in constraints if each[0] <= values.keys()]
        for name, extent in axes.items():
            if name == axis:
                constraints.insert(0, _within(extent, size, size))
            elif size and name == next(iter(axes)):
                constraints.append(_within(extent, int(rng.choice([1, 3, 9, 21])), _MAX_ELEMENTS))
            elif size:
                constraints.append(_within(extent, 1, _MAX_ELEMENTS))
        for _ in range(_REPAIRS):
            broken = next((each for each in constraints if not each[1](values)), None)
            if broken is None:
                shapes = [[n.evaluate(values) for n in each.shape] for each in self.trace.buffers.values()]
                return (
                    values if all(np.prod(shape, dtype=float) <= _MAX_ELEMENTS for shape in shapes) else None
                )
            repairs = []
            for name in sorted(broken[0] & {*self._open}):
                trial = values | {name: _EXTENTS}
                met = sum(np.broadcast_to(test(trial), _EXTENTS.shape) for _, test in constraints)
                score = np.where(broken[1](trial), met - abs(_EXTENTS - values[name] - 0.5) / 8192, -1)
                if score.max() >= 0:
                    repairs.append((score.max() + 1.5 * rng.random(), name, int(score.argmax())))
            if repairs:
                _, name, values[name] = max(repairs)
            elif broken[0] & {*self._open}:
                values |= {name: int(rng.integers(1, 17)) for name in sorted(broken[0] & {*self._open})}
            else:
                return None
        return None

    def unsolved(self) -> ArgumentError:
        rules = "; ".join(dict.fromkeys(message for _, message in self.trace.requirements))
        return ArgumentError(
            f"no valid call of {self.kernel.name} was found ({rules or 'its tensors are too large'}); "
            "give its parameters or extents values, as in --set NAME=VALUE"
        )


def _requirement(condition: Node) -> _Constraint:
    return condition.free, lambda values: evaluate.evaluate(condition, values)


def _within(extent: Poly, low: int, high: int) -> _Constraint:
    def test(values: Mapping[str, Any]) -> Array:
        size = np.asarray(extent.evaluate(values))
        return (size >= low) & (size <= high)

    return extent.symbols, test


def _quantization(
    dtype: DType, shape: list[int], along: int | None, rng: np.random.Generator
) -> Quantization:
    """Real values then span about as much as the floats that are drawn."""
    scales = rng.uniform(4, 12, 1 if along is None else max(shape[along], 1)) / (dtype.max - dtype.min)
    middle = (dtype.min + dtype.max + 1) // 2
    zero_point = middle + int(rng.integers(-40, 41)) if dtype.scheme == "asymmetric" else 0
    return Quantization(scales, zero_point, -1 if along is None else along)
