"""The results that a problem should give: its reference's, and the numpy backend's."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from acl_gen.dsl import Error, Kernel, KernelError, Plan, Quantization, TensorInfo, Tolerance
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import find
from acl_gen.dsl.operands import check_arguments, leaves
from acl_gen.dsl.view import Storage

from ..neon.cpus import find_cpu
from ..opencl.device import PORTABLE, PROFILES
from ..project.subjects import at_authors_line
from ..runtime.configured import Configured
from ..runtime.registry import backend
from ..runtime.tensor import Tensor
from .bounds import error_bounds
from .compare import Expected, Mismatch, as_type, magnitudes, slack_of, ulp
from .problems import Problem
from .results import CheckSettings

NUMPY, _REFERENCE = "the numpy backend", "the reference"
_EXACT_FLOATS = "\nif rounding explains it, give the example a tolerance=dsl.Tolerance(...)"
_UNUSUAL = "\nif such values need not work, give a parameter a dsl.Between(LOW, HIGH), or an input between="
# A result lies at a tie if it changes between these multiples of its scale.
_NUDGES = (1 - 2.0**-11, 1 + 2.0**-11)

Expectations = dict[Storage, list[Expected]]


class Oracle:
    def __init__(self, settings: CheckSettings) -> None:
        self._settings, self._numpy = settings, backend("numpy")
        self._known: weakref.WeakKeyDictionary[Problem, Expectations] = weakref.WeakKeyDictionary()
        profile = PROFILES.get((settings.device or "").strip().lower(), PORTABLE)
        self._fuses = find_cpu(settings.cpu).has_fma and profile.has_fast_fma
        # Why the reference gave no answer, for the unusual problems on which it raised an error.
        self.unanswered: weakref.WeakKeyDictionary[Problem, str] = weakref.WeakKeyDictionary()

    def expectations(self, problem: Problem) -> Expectations:
        """For each result, all that it must agree with. A result that is an input includes its padding."""
        if problem not in self._known:
            expect = self._of_kernel if isinstance(problem.subject, Kernel) else self._of_operator
            self._known[problem] = dict(zip(problem.results, expect(problem), strict=True))
        return self._known[problem]

    def _may_round_otherwise(self, problem: Problem) -> bool:
        """Whether floats may differ from numpy's, by the order of a sum or by an unfused product."""
        gives_floats = all(info.dtype.is_float for info in problem.plan.outputs)
        return problem.sums_floats or (gives_floats and not self._fuses)

    def _allowed(self, values: Array) -> Any:
        return self._settings.atol + (self._settings.rtol * magnitudes(values) if self._settings.rtol else 0)

    def _bounds_if_unfused(self, problem: Problem) -> list[Array]:
        """An example that is exact thanks to a fused multiply-add cannot be so on a target without one."""
        launches = problem.plan.launches
        if self._fuses or problem.example.tolerance != Tolerance() or len(launches) != 1:
            return []
        if not self._may_round_otherwise(problem) or not find(launches[0].call.trace.roots, "fma"):
            return []
        return _bounds(problem, self.evaluated(problem))

    def _of_operator(self, problem: Problem) -> list[list[Expected]]:
        operator, tolerance = problem.subject, problem.example.tolerance
        found: list[list[Expected]] = [[] for _ in problem.results]
        if reference := operator.reference_function:
            given = {k: v for k, v in problem.example.arguments.items() if k not in ("dtype", "quantization")}
            arguments = check_arguments(operator.name, operator.parameters, given)

            def ask(plan: Plan) -> list[Array]:
                arrays = [array if array is None else array.copy() for array in problem.arrays]
                return self._ask(reference, problem, [plan, *arrays], arguments)

            answers = ask(problem.plan)
            nudged = [ask(_rescaled(problem.plan, by)) for by in _NUDGES] if tolerance.only_at_ties else []
            unfused = self._bounds_if_unfused(problem)
            for at, (own, values) in enumerate(zip(found, answers, strict=False)):
                advice = _EXACT_FLOATS if tolerance == Tolerance() and values.dtype.kind == "f" else ""
                slack = unfused[at] if unfused else slack_of(tolerance, values)
                if nudged and all(nudged) and values.dtype.kind != "f":
                    slack = slack * (nudged[0][at] != nudged[1][at])
                own.append(Expected(_REFERENCE, values, slack + self._allowed(values), advice))
        settled = tolerance == Tolerance() and not any(i.dtype.is_float for i in problem.plan.outputs)
        if not (all(found) and (settled or self._may_round_otherwise(problem))):
            for own, values in zip(found, self.evaluated(problem), strict=True):
                own.append(
                    Expected(
                        NUMPY,
                        values,
                        slack_of(tolerance, values) if self._may_round_otherwise(problem) else None,
                    )
                )
        return found

    def _of_kernel(self, problem: Problem) -> list[list[Expected]]:
        # In wider floats the reference overflows elsewhere than the kernel, so it gets no special values;
        # nor empty tensors, which much of numpy refuses.
        reference = None if problem.special or problem.is_empty else problem.subject.reference_function
        evaluated = self.evaluated(problem)
        needed = reference or self._may_round_otherwise(problem)
        bounds = _bounds(problem, evaluated) if needed else [np.zeros(())] * len(evaluated)
        found = [
            [Expected(NUMPY, values, bound if self._may_round_otherwise(problem) else None)]
            for values, bound in zip(evaluated, bounds, strict=True)
        ]
        if reference:
            answers = self._ask(reference, problem, *_kernel_call(reference, problem))
            for own, values, bound in zip(found, answers, bounds, strict=False):
                rounding = ulp(values) if values.dtype.kind == "f" else 0
                slack = bound + rounding + self._allowed(values)
                own.insert(0, Expected(_REFERENCE, values, slack, _UNUSUAL if problem.unusual else ""))
        return found

    def _ask(
        self, reference: Callable[..., Any], problem: Problem, inputs: list[Any], arguments: dict[str, Any]
    ) -> list[Array]:
        """Nothing if the reference refuses unusual values, as Python does a division by zero."""
        code = getattr(inspect.unwrap(reference), "__code__", problem.subject.body.__code__)
        where = code.co_filename, code.co_firstlineno
        try:
            with np.errstate(all="ignore"):
                answer = reference(*inputs, **arguments)
        except Exception as error:
            reason = f"the reference failed on {problem}\n{at_authors_line(error, *where)}"
            if not problem.unusual:
                raise Error(reason) from None
            self.unanswered[problem] = reason
            return []
        return _results(answer, problem, where)

    def evaluated(self, problem: Problem) -> list[Array]:
        """The results of the numpy backend."""
        plan = problem.plan
        inputs = [Tensor.allocate(info) if info else None for info in plan.inputs]
        for tensor, array in zip(inputs, problem.arrays, strict=True):
            if tensor:
                tensor.padded_array[...] = array
        outputs = [Tensor.allocate(info) for info in plan.outputs]
        configured = Configured(self._numpy, problem.subject, plan, {}, specialize=False)
        configured.run(configured.pack(*inputs, out=outputs))
        tensors: dict[str, list[Any]] = {"input": inputs, "output": outputs}
        return [tensors[kind][at].padded_array for kind, at in problem.results]


def _rescaled(plan: Plan, factor: float) -> Plan:
    """For a reference, which reads no more of a plan than its tensors."""
    rescaled = Plan(plan.inputs)
    for info in plan.outputs:
        if given := info.quantization:
            quantization = Quantization(np.multiply(given.scales, factor), given.zero_point, given.axis)
            info = TensorInfo(info.shape, info.dtype, quantization, padding=info.padding)
        rescaled.outputs.append(info)
    return rescaled


def _bounds(problem: Problem, evaluated: list[Array]) -> list[Array]:
    call, views = problem.plan.launches[0]
    outputs = dict(zip(problem.results.values(), evaluated, strict=True))
    arrays: dict[str, Any] = {
        n: problem.arrays[v.storage.position] for n, v in views.items() if v.storage.kind == "input"
    }
    for name, scales in call.scales().items():
        arrays[name] = np.broadcast_to(
            scales, [n.evaluate(call.values) for n in call.trace.buffers[name].shape]
        )
    exact = [
        name
        for name, source in call.trace.sources.items()
        if source.kind == "parameter"
        and float(call.values[name]) == dict(leaves(call.arguments[source.owner]))[source.path]
    ]
    return list(error_bounds(call.trace, call.values | arrays, outputs, exact).values())


def _kernel_call(reference: Callable[..., Any], problem: Problem) -> tuple[list[Any], dict[str, Any]]:
    """The inputs with floats as f64, and those of the parameters, scales and zero points that it names."""
    call, views = problem.plan.launches[0]
    kernel, inputs = call.variant.kernel, []
    for name, operand in kernel.operands.items():
        if operand.role != "output":
            own = [
                views[member.name].storage.position
                for member in call.variant.members
                if member.operand == name
            ]
            arrays = [np.array(problem.arrays[at]) for at in own]
            arrays = [array.astype(np.float64) if array.dtype.kind == "f" else array for array in arrays]
            inputs.append(arrays if operand.variadic else next(iter(arrays), None))
    arguments = dict(call.arguments)
    accepted = inspect.signature(reference).parameters
    for name, info in call.infos.items():
        if quantization := info.quantization:
            scales = quantization.scales
            arguments[f"{name}_scale"] = np.array(scales) if len(scales) > 1 else scales[0]
            arguments[f"{name}_zero_point"] = quantization.zero_point
    takes_any = any(each.kind == each.VAR_KEYWORD for each in accepted.values())
    return inputs, {name: value for name, value in arguments.items() if takes_any or name in accepted}


def _results(answer: Any, problem: Problem, where: tuple[str, int]) -> list[Array]:
    infos: list[TensorInfo] = [
        (problem.plan.inputs if kind == "input" else problem.plan.outputs)[at].with_padding()[0]  # type: ignore[union-attr]
        for kind, at in problem.results
    ]
    answers = list(answer) if isinstance(answer, tuple | list) else [answer]
    shapes = [None if each is None else np.shape(each) for each in answers]
    if shapes != [info.shape for info in infos]:
        wanted = ", ".join(
            f"{name} {info.shape}" for name, info in zip(problem.results.values(), infos, strict=True)
        )
        if problem.unusual:
            raise Mismatch(f"the kernel gives {wanted}, but the reference returns shapes {shapes}{_UNUSUAL}")
        raise KernelError(
            f"for {problem} the reference returns shapes {shapes}",
            f"return {wanted}, several as a tuple",
            where,
        )
    return [as_type(each, info.dtype.numpy) for each, info in zip(answers, infos, strict=True)]
