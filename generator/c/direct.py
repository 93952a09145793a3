"""NAME_direct: a kernel's loops behind a plain C function of dense tensors, which checks nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence

from acl_gen.dsl.poly import ONE, Poly
from acl_gen.dsl.trace import Buffer, Trace

from ..lower.phases import elements_of
from .contract import Contract
from .contract_scope import Callee, Scope
from .indices import bracketed
from .names import Namer, element_type
from .routine import Argument, Routine
from .wrapping import signature


def has_direct_call(contract: Contract) -> bool:
    """Dense tensors have no padding, and one block of packed data has to serve the whole call."""
    return not contract.padding and not contract.packs_each_batch()


class DirectCall(Scope):
    """It finds in its own parameters what a `Scope` finds in an acl_gen_call."""

    def __init__(self, contract: Contract, routines: Sequence[Routine]) -> None:
        super().__init__(contract)
        self._trace, self._name = contract.trace, f"{contract.name}_direct"
        self._names = Namer(["packed", "workspace", *(each.name for each in routines)])
        # Of two axes that stand for "...", the first has one position.
        batch = self._trace.axes[: contract.variant.library_rank]
        self._units = {str(extent) for _, extent in batch[:-1]}
        self._parameters = self._listed(contract)
        self._used: set[str] = set()
        certain = (extent for name, extent in self._trace.axes if name not in self._trace.optional_axes())
        if empty := [f"{self.index(n)} <= 0" for n in certain if n.symbols and str(n) not in self._units]:
            self.add(f"if ({' || '.join(empty)}) return;")
        for trace, routine in zip(contract.phases.traces, routines, strict=True):
            with self.running(trace):
                self.call(routine, Callee(trace, routine.packed))

    def _listed(self, contract: Contract) -> dict[str, str]:
        """Each parameter's type, by its name."""
        buffers = [self._trace.buffers[member.name] for member in contract.variant.members]
        listed = {self._names[each.name]: self._pointer_type(each) for each in buffers}
        for kinds in (["extent"], ["parameter"], ["scale", "zero_point"]):
            for symbol, source in self._trace.sources.items():
                if source.kind in kinds and symbol not in self._units:
                    listed[self._names[symbol]] = (
                        f"{self._dialect.ctype(source.dtype) if source.dtype else 'ptrdiff_t'} "
                    )
        listed |= {"packed": "const void *"} if contract.packed else {}
        return listed | ({"workspace": "void *"} if contract.phases.scratch else {})

    def _pointer_type(self, buffer: Buffer) -> str:
        return f"{'const ' if buffer.role == 'input' else ''}{element_type(buffer.dtype)} *"

    def _given(self, name: str) -> str:
        self._used.add(name)
        return name

    def symbol(self, symbol: str) -> str:
        return self.lookup(symbol)

    def lookup(self, symbol: str) -> str:
        kind, owner, path, _ = self._trace.sources[symbol]
        if symbol in self._units:
            return "1"
        if kind == "stride":
            shape = self._trace.buffers[owner].shape
            return self.index(math.prod(shape[len(shape) + path[0] + 1 :], start=ONE))
        if kind in ("valid_start", "valid_end"):
            return (
                "0"
                if kind == "valid_start"
                else bracketed(self.index(self._trace.buffers[owner].shape[path[0]]))
            )
        return self._given(self._names[symbol])

    def argument(self, argument: Argument, callee: Callee) -> str:
        contract, key = self._contract, argument.key
        if argument.kind in ("buffer", "packed"):
            if (number := self.packed_number(key, callee)) is not None:
                before = [(array.size, array.dtype.size) for array in contract.packed[:number]]
                return self._within(f"(const char *){self._given('packed')}", before, argument)
            if (number := self.scratch_number(key)) is not None:
                before = [(elements_of(each), each.dtype.size) for each in contract.phases.scratch[:number]]
                return self._within(f"(char *){self._given('workspace')}", before, argument)
            return (
                f"({argument.ctype}){self._given(self._names[key])}"
                if self._is_half(key)
                else self._given(self._names[key])
            )
        if argument.kind == "symbol" and callee.trace.sources[key].kind in ("before", "after"):
            return "0"
        return super().argument(argument, callee)

    def _is_half(self, buffer: str) -> bool:
        return self._trace.buffers[buffer].dtype.name == "f16"

    def _within(self, base: str, before: Sequence[tuple[Poly, int]], argument: Argument) -> str:
        offsets = (f" + acl_gen_aligned_bytes({self.index(count)}, {size})" for count, size in before)
        return f"({argument.ctype})({base}{''.join(offsets)})"

    def bound(self, axis: str, side: str, phase: Trace) -> str:
        return "0" if side == "start" else self.index(dict(phase.axes)[axis])

    @property
    def parameters(self) -> list[str]:
        return [ctype + name for name, ctype in self._parameters.items()]

    @property
    def head(self) -> str:
        return signature(f"void {self._name}", self.parameters)

    @property
    def definition(self) -> str:
        unused = [f"(void){name};" for name in self._parameters if name not in self._used]
        return "\n  ".join([f"{self.head} {{", *unused, *self._statements]) + "\n}"
