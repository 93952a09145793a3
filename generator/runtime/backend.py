"""The life cycle that all backends share: validate, configure, run."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, ClassVar, Protocol, runtime_checkable

from acl_gen.dsl import ArgumentError, Kernel, Operator, Plan, TensorInfo, operators
from acl_gen.dsl.call import Call
from acl_gen.dsl.view import Storage

from ..neon.cpus import Cpu, find_cpu
from . import arguments as given
from .arguments import Given
from .configured import Configured, Executable, Loading
from .errors import Status
from .padding import check_padding, grown_outputs
from .tensor import BaseTensor, Tensor


@runtime_checkable
class Runnable(Protocol):
    """A subject that knows how to run itself on a backend, as a model does."""

    def run_on(self, backend: Backend, /, *inputs: Any, **arguments: Any) -> Any: ...


class Backend(ABC):
    """Make one with `generator.backend(name)`.

    `threads` is how many parts of a window run at once. With `specialize`, code is built for each call's own
    shapes, parameters and constants, and not once for any.

    A new backend implements `load`, and on a device `allocate` and `resident` too.
    """

    name: ClassVar[str]

    def __init__(
        self, *, cpu: str | Cpu | None = None, threads: int = 1, specialize: bool = False, **unknown: Any
    ) -> None:
        for option in unknown:
            raise ArgumentError(f"the {self.name} backend has no option {option!r}")
        if not isinstance(threads, int) or threads < 1:
            raise ArgumentError(f"threads must be a whole number from 1, got {threads!r}")
        self.cpu, self.threads, self.specialize = find_cpu(cpu), threads, specialize

    def __repr__(self) -> str:
        return f"<backend {self.name}: {self.description}>"

    @property
    @abstractmethod
    def description(self) -> str:
        """What runs the code, for reports."""

    @abstractmethod
    def load(self, launches: Sequence[Loading], specialize: bool) -> list[Executable]:
        """Build the launches of one plan, and pack the constants that are known."""

    def prepare(self, plans: Iterable[Plan]) -> None:  # noqa: B027
        """Build the code for any shape of many plans at once, which is faster than one by one."""

    def padding_multiples(self, call: Call) -> Mapping[str, int]:
        """By buffer, what a `padded` kernel needs the last axis padded up to a multiple of."""
        return {}

    def allocate(self, info: TensorInfo) -> BaseTensor:
        """A tensor laid out as `info` says, in the memory that this backend computes in."""
        return Tensor.allocate(info)

    def resident(
        self, tensors: Mapping[Storage, BaseTensor], written: Set[Storage]
    ) -> contextlib.AbstractContextManager[Mapping[Storage, BaseTensor]]:
        """The tensors in this backend's memory for the time of a run. The `written` ones are brought back."""
        for tensor in tensors.values():
            if not isinstance(tensor, Tensor):
                raise ArgumentError(f"the {self.name} backend cannot reach a device's tensor; use .numpy()")
        return contextlib.nullcontext(tensors)

    def validate(
        self, subject: Kernel | Operator, /, *inputs: Any, out: Any = None, **arguments: Any
    ) -> Status:
        """Whether `configure` would accept these descriptions or tensors. It builds and changes nothing."""
        try:
            self._plan(subject, inputs, given.outputs(out, arguments), arguments)
        except ArgumentError as error:
            return Status(str(error))
        return Status()

    def configure(
        self,
        subject: Kernel | Operator,
        /,
        *inputs: Any,
        out: Any = None,
        specialize: bool | None = None,
        **arguments: Any,
    ) -> Configured:
        """Check a call, infer its outputs and build its code.

        Tensors are given as descriptions, Tensors or arrays. A constant operand that comes with its data is
        packed now, once. An empty `Tensor()` in `out` is allocated as inferred.
        """
        specialize = self.specialize if specialize is None else specialize
        return self._configure(subject, inputs, given.outputs(out, arguments), arguments, specialize)[0]

    def run(
        self, subject: Kernel | Operator | Runnable, /, *inputs: Any, out: Any = None, **arguments: Any
    ) -> Any:
        """Configure and run in one go. Returns the output, or a tuple of several.

        An output is a numpy array; a Tensor if it is quantized; and on the device if an input is. `out` gives
        the memory to write. A subject that only updates its operands returns those.
        """
        if not isinstance(subject, Kernel | Operator) and isinstance(subject, Runnable):
            return subject.run_on(self, *inputs, **arguments, **({} if out is None else {"out": out}))
        outputs = given.outputs(out, arguments)
        configured, tensors = self._configure(subject, inputs, outputs, arguments, self.specialize)
        on_device = any(isinstance(t, BaseTensor) and not isinstance(t, Tensor) for t in tensors)
        allocate = self.allocate if on_device else Tensor.allocate
        outputs += [None] * (len(configured.outputs) - len(outputs))
        made = [
            t if isinstance(t, BaseTensor) else allocate(i)
            for t, i in zip(outputs, configured.outputs, strict=True)
        ]
        configured.run(configured.pack(*tensors, out=made))
        results = [t.array if isinstance(t, Tensor) and not t.quantization else t for t in made]
        for at, own in enumerate(out if isinstance(out, list | tuple) else [out]):
            if not isinstance(own, TensorInfo | None):
                results[at] = own
        for kind, at in sorted(configured.written) if not made else ():
            if kind == "input":
                results.append(inputs[at])
        return results[0] if len(results) == 1 else tuple(results)

    def _configure(
        self,
        subject: Kernel | Operator,
        inputs: Sequence[Any],
        outputs: Sequence[Given],
        arguments: Mapping[str, Any],
        specialize: bool,
    ) -> tuple[Configured, list[Given]]:
        plan, tensors = self._plan(subject, inputs, outputs, arguments)
        data = {at: t for at, t in enumerate(tensors) if isinstance(t, BaseTensor) and plan.inputs[at]}
        configured = Configured(self, subject, plan, data, specialize)
        for tensor, info in zip(outputs, plan.outputs, strict=False):
            if isinstance(tensor, Tensor):
                tensor.auto_init_if_empty(info)
        return configured, tensors

    def _plan(
        self,
        subject: Kernel | Operator,
        inputs: Sequence[Any],
        outputs: Sequence[Given],
        arguments: Mapping[str, Any],
    ) -> tuple[Plan, list[Given]]:
        if not isinstance(subject, Kernel | Operator):
            raise ArgumentError(f"expected a @dsl.kernel or an operator of dsl.ops, got {subject!r:.80}")
        errors = []
        for tensors in given.readings(inputs, subject.dtypes):
            infos = [*map(given.described, tensors)]
            try:
                plan = operators.plan(subject, infos, arguments, [*map(given.described, outputs)])
            except ArgumentError as error:
                errors.append(error)
                continue
            if (grown := grown_outputs(plan, self.padding_multiples)) != plan.outputs:
                plan = operators.plan(subject, infos, arguments, grown)
            check_padding(subject.name, plan, self.padding_multiples)
            return plan, tensors
        raise errors[0]
