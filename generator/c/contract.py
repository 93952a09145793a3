"""A kernel variant's calling contract as C: what dsl/call.py checks, for the support code to check.

It knows no target. One supplies the functions that pack and compute, written with `Contract.scope`.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from acl_gen.dsl.poly import ZERO
from acl_gen.dsl.trace import Buffer, Trace
from acl_gen.dsl.variant import Variant

from ..lower.packed import Packed
from ..lower.phases import Phases, elements_of
from .contract_params import Params
from .contract_scope import Callee, Scope, string
from .names import comment
from .reach import fitting_conditions
from .render import render
from .routine import Lowered, Routine
from .scalar import ScalarC
from .wrapping import signature

_SRC_VEC = 256  # the slot of a variadic operand's first tensor
# The sizes of the arrays in acl_gen.h and acl_gen_kernel.h. A pack also holds the packed data or the
# workspace.
_LIMITS = {"tensors": 31, "axes": 64, "packed arrays": 32, "phases": 16, "whole stages": 16}


@dataclass(frozen=True, eq=False)
class Contract:
    """`name` is a C identifier, and starts every name that is defined.

    `steps` and `padding` are as in Routine. `read_directly` names the constant operands that `compute` reads
    where they lie, and not through `packed`. What the text calls is added to `dialect.helpers`.
    """

    variant: Variant
    name: str
    phases: Phases
    steps: Mapping[str, int] = field(default_factory=dict)
    padding: Mapping[str, int] = field(default_factory=dict)
    packed: Sequence[Packed] = ()
    read_directly: Collection[str] = ()
    on_device: bool = False
    is_32_bit: bool = False
    dialect: ScalarC = field(default_factory=ScalarC)

    trace: Trace = field(init=False)
    params: Params = field(init=False)
    operands: list[Buffer] = field(init=False)  # in the order of call->views
    axes: list[str] = field(init=False)  # in the order of call->extents and call->window

    def __post_init__(self) -> None:
        trace = self.variant.trace()
        operands = sorted(
            (b for b in trace.buffers.values() if not b.scales_of), key=lambda b: b.role == "output"
        )
        axes = [*dict.fromkeys([*(axis.name for axis in trace.axes), *(a for b in operands for a in b.axes)])]
        vars(self).update(trace=trace, params=Params(self.variant), operands=operands, axes=axes)
        tensors = len(operands) + int(bool(self.packed and self.phases.scratch))
        counts = tensors, len(axes), len(self.packed), len(self.phases.traces), len(self.phases.scratch)
        for (what, limit), count in zip(_LIMITS.items(), counts, strict=True):
            if count > limit:
                problem = f"{self.variant.kernel.name} has {count} {what}; generated code takes {limit}"
                raise self.variant.kernel.error(problem, "split it into several kernels")

    @classmethod
    def of(
        cls, variant: Variant, name: str, phases: Phases, routines: Sequence[Lowered], **options: Any
    ) -> Contract:
        """With all that the routines of its phases ask of a call."""
        steps: dict[str, int] = {}
        for axis, step in (pair for each in routines for pair in each.steps.items()):
            steps[axis] = math.lcm(steps.get(axis, 1), step)
        padding = {buffer: multiple for each in routines for buffer, multiple in each.padding.items()}
        packed = [array for each in routines for array in each.packed]
        direct = {
            argument.key for each in routines for argument in each.arguments if argument.kind == "buffer"
        }
        return cls(variant, name, phases, steps, padding, packed, direct, **options)

    def filling(self, packers: Sequence[Routine]) -> Scope:
        """The body of the function that fills the packed arrays, from one routine for each."""
        scope = self.scope()
        for packer, array in zip(packers, self.packed, strict=True):
            scope.call(packer, Callee(array.trace, [array]))
        return scope

    @property
    def packed_only(self) -> frozenset[str]:
        """The operands whose data is not needed once it is packed."""
        return frozenset(b.name for b in self.operands if b.constant and b.name not in self.read_directly)

    def window_steps(self, extents: Sequence[int]) -> list[int]:
        """The step of each axis of the window of a call."""
        names = [axis.name for axis in self.trace.axes]
        steps = [self._step(name) for name in names]
        steps = ([1] * len(extents) + steps)[len(steps) :]
        names = (names[:1] * len(extents) + names)[len(names) :]
        return [
            step if name in self.phases.cut else max(n, 1)
            for name, step, n in zip(names, steps, extents, strict=True)
        ]

    def _step(self, axis: str) -> int:
        """The support code moves the pointers along "...", so there any cut is safe but in a padded row."""
        at, batch_rank = self.axes.index(axis), self.variant.library_rank
        if at >= batch_rank:
            return self.steps.get(axis, 1) if at < len(self.trace.axes) else 0
        return math.lcm(*(self.padding.get(b.name, 1) for b in self.operands if b.axes[-1:] == (axis,)))

    def scope(self) -> Scope:
        """The body of a new function of `call`."""
        return Scope(self)

    def header(self, run: str = "", pack: str = "") -> str:
        """The declarations. `run` and `pack` are further parameters for those functions, which come first."""
        summary = (inspect.getdoc(self.variant.kernel) or "").partition("\n\n")[0]
        slots = [(slot_name(b.slot), b.name, str(b.dtype), self._described(b)) for b in self.operands]
        slots += [("INT_0", "packed", "u8", f"what {self.name}_pack writes")] if self.packed else []
        if self.phases.scratch:
            slots.append(("INT_1", "workspace", "u8", f"as many bytes as {self.name}_workspace_size gives"))
        widths = [max(map(len, column)) for column in zip(*slots, strict=True)]
        lines = [*summary.splitlines(), *([""] if summary else [])]
        lines += ["  ".join(map(str.ljust, slot, widths)).rstrip() for slot in slots]
        for name, _ in self.trace.axes:
            if name not in self.phases.cut:
                lines.append(f"\nThe window cannot be cut along {name}.")
            elif self._step(name) > 1:
                lines.append(f"\nCut the window's {name} at multiples of {self._step(name)}.")
        values = {"lines": comment("\n".join(lines)).split("\n")}
        return render("project/contract.h.j2", **values, **self._common(run, pack))

    def _described(self, buffer: Buffer) -> str:
        named = zip(buffer.axes[buffer.batch_rank :], buffer.shape[buffer.batch_rank :], strict=True)
        axes = [
            *(["..."] if buffer.batch_rank else []),
            *(a if n.value is None else str(n) for a, n in named),
        ]
        notes = ["updated in place"] if buffer.role == "inout" else []
        notes += ["only packing reads its data"] if buffer.name in self.packed_only else []
        notes += [f"padded to a multiple of {n}" for n in [self.padding.get(buffer.name, 1)] if n > 1]
        if over := self._overwritten(buffer):
            notes.append("may be the same memory as " + " or ".join(self.operands[at].name for at in over))
        return "; ".join([f"[{', '.join(axes)}]", *notes])

    def _overwritten(self, target: Buffer) -> list[int]:
        pairs = self.trace.in_place_pairs() if target.role != "input" else frozenset()
        return [at for at, source in enumerate(self.operands) if (source.name, target.name) in pairs]

    def functions(self, run: str = "", pack: str = "") -> dict[str, list[str]]:
        """The parameters of each public function, by the end of its name."""
        tensors, params = "const acl_gen_pack *pack", f"const {self._params_type} *params"
        parameters = {
            "validate": [tensors, params],
            "configure": [tensors, params, "acl_gen_window *window"],
            "workspace_size": [tensors, params, "size_t *bytes"],
            "packed_size": [tensors, params, "size_t *bytes"],
            "pack": [*filter(None, pack.split(", ")), tensors, params],
            "run": [*filter(None, run.split(", ")), tensors, "const acl_gen_window *window", params],
        }
        return {
            verb: given for verb, given in parameters.items() if self.packed or not verb.startswith("pack")
        }

    @property
    def _params_type(self) -> str:
        return f"{self.name}_params" if self.params.fields else "void"

    def _common(self, run: str, pack: str) -> dict[str, Any]:
        heads = {
            verb: signature(f"acl_gen_status {self.name}_{verb}", given)
            for verb, given in self.functions(run, pack).items()
        }
        return {"name": self.name, "params": self.params, "params_type": self._params_type, "heads": heads}

    def source(self, run: str = "", pack: str = "", context: str = "NULL") -> str:
        """The definitions. They follow the target's NAME_compute and, with packed arrays, NAME_fill.

        `run` and `pack` are as for `header`, and `context` is what the target then finds in call->context.
        """
        rules = self._rules()
        kernel = {
            "operand_count": len(self.operands),
            "operands": f"{self.name}_operands",
            "axis_count": len(self.axes),
            "axes": self.axes and f"{self.name}_axes",
            "batch_rank": self.variant.library_rank,
            "takes_params": bool(self.params.fields),
            "default_params": self.params.have_defaults and f"&{self.name}_defaults",
            "on_device": self.on_device,
            "packs_each_batch": self.packs_each_batch(),
            "rules": rules and f"{self.name}_rules",
            "pack": self.packed and f"{self.name}_fill",
            "compute": f"{self.name}_compute",
        }
        return render(
            "project/contract.c.j2",
            operands=[_initializers(self._operand(buffer)) for buffer in self.operands],
            axes=[(_initializers(self._axis(axis)), comment(axis)) for axis in self.axes],
            rules=rules,
            kernel=_initializers(kernel),
            context=context,
            pack_context=context if pack else "NULL",
            **self._common(run, pack),
        )

    def packs_each_batch(self) -> bool:
        batch = {
            name for axis in self.trace.axes[: self.variant.library_rank] for name in axis.extent.symbols
        }
        used = {name for p in self.packed for root in p.trace.roots for name in root.free}
        used |= {name for p in self.packed for name in p.size.symbols}
        return bool(used & (batch | {buffer.name for buffer in self.operands if buffer.batch_rank}))

    def _operand(self, buffer: Buffer) -> dict[str, Any]:
        named = buffer.axes[buffer.batch_rank :]
        scales = next((b for b in self.trace.buffers.values() if b.scales_of == buffer.name), None)
        sources = {(source.kind, source.owner) for source in self.trace.sources.values()}
        return {
            "name": string(buffer.name),
            "slot": f"ACL_GEN_{slot_name(buffer.slot)}",
            "dtype": f"ACL_GEN_{buffer.dtype.name.upper()}",
            "role": buffer.role != "input" and f"ACL_GEN_{buffer.role.upper()}",
            "batched": bool(buffer.batch_rank),
            "rank": len(named),
            "axes": named and "{" + ", ".join(str(self.axes.index(axis)) for axis in named) + "}",
            "constant": buffer.constant,
            "packed_only": buffer.name in self.packed_only,
            "with_padding": buffer.with_padding,
            "one_scale": ("scale", buffer.name) in sources,
            "scales_axis": scales and named.index(scales.axes[0]) - len(named),
            "padded_to": self.padding.get(buffer.name, 1) > 1 and self.padding[buffer.name],
            "may_overwrite": (over := self._overwritten(buffer)) and hex(sum(1 << at for at in over)),
        }

    def _axis(self, axis: str) -> dict[str, Any]:
        extent = next(b.shape[b.axes.index(axis)] for b in self.operands if axis in b.axes)
        kind = "SHARED" if axis in self._extent_axes().values() else "DERIVED" if extent.symbols else "FIXED"
        written = any(axis in buffer.axes for buffer in self.operands if buffer.role != "input")
        broadcasts = (written and axis not in self._literal_axes()) or extent == 1
        return {
            "kind": f"ACL_GEN_{kind}",
            "broadcasts": broadcasts,
            "extent": extent.value,
            "step": self._step(axis),
            "whole": axis in dict(self.trace.axes) and axis not in self.phases.cut,
            "optional": axis in self.trace.optional_axes(),
        }

    def _literal_axes(self) -> set[str]:
        """Those that are declared as numbers."""
        found = set()
        for member in self.variant.members:
            buffer, labels = (
                self.trace.buffers[member.name],
                self.variant.kernel.operands[member.operand].labels,
            )
            named = zip(buffer.axes[buffer.batch_rank :], labels, strict=True)
            found |= {axis for axis, label in named if label.isdecimal()}
        return found

    def _extent_axes(self) -> dict[str, str]:
        """The axis that each extent symbol measures."""
        sources = self.trace.sources.items()
        return {n: self.trace.buffers[s.owner].axes[s.path[0]] for n, s in sources if s.kind == "extent"}

    def _fitting_conditions(self, scope: Scope) -> list[str]:
        packed = sum((array.size * array.dtype.size for array in self.packed), ZERO)
        scratch = sum((elements_of(each) * each.dtype.size for each in self.phases.scratch), ZERO)
        return fitting_conditions(self.trace, [packed, scratch], scope.symbol)

    def _rules(self) -> str:
        scope = self.scope()
        for member in (f"{scope.params()}->{f.name}" for f in self.params.fields if f.dtype is None):
            reason = f"{member.removeprefix('params->')} is too large"
            reason += " for a machine of 32 bits" if self.is_32_bit else ""
            scope.refuse_unless(f"acl_gen_is_moderate(&{member}, sizeof {member})", reason)
        for fits in self._fitting_conditions(scope) if self.is_32_bit else ():
            scope.refuse_unless(fits, "an index or a size would not fit 32 bits")
        for condition, message in self.trace.requirements:
            scope.refuse_unless(scope.value(condition), message)
        derived = {a: n for b in self.operands for a, n in zip(b.axes, b.shape, strict=True) if n.symbols}
        for axis, extent in derived.items():
            if axis in self._extent_axes().values():
                continue
            known, value = f"call->extents[{self.axes.index(axis)}]", scope.index(extent)
            readers = [b.name for b in self.operands if axis in b.axes and b.role != "output"]
            if readers and str(extent) in self._extent_axes():  # its label stands twice
                scope.refuse_unless(f"{known} == {value}", f"two axes of {readers[0]} must be equally long")
            scope.add(f"{known} = {value};")
        for packed in self.packed:
            scope.add(f"acl_gen_reserve(call, {scope.index(packed.size)}, {packed.dtype.size});")
        for scratch in self.phases.scratch:
            scope.add(
                f"acl_gen_reserve_scratch(call, {scope.index(elements_of(scratch))}, {scratch.dtype.size});"
            )
        return scope.function(f"{self.name}_rules", mutable=True, optional=True)


def slot_name(slot: int) -> str:
    for first, name, count in ((0, "SRC", 7), (30, "DST", 3)):
        if first <= slot < first + 20:
            return f"{name}_{slot - first}" if slot < first + count else f"{name}_0 + {slot - first}"
    return f"SRC_VEC + {slot - _SRC_VEC}" if slot >= _SRC_VEC else f"SRC_0 + {slot}"


def _initializers(fields: Mapping[str, Any]) -> list[str]:
    """Designated initializers for the fields that are not zero."""
    return [f".{name} = {'true' if value is True else value}" for name, value in fields.items() if value]
