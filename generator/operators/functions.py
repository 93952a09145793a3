"""An operator's own C functions: validate, configure, workspace_size and run."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from acl_gen.dsl import Example, Operator, Quantization, TensorInfo
from acl_gen.dsl.sizes import is_variable
from acl_gen.dsl.variant import Variant

from ..c.contract import Contract, slot_name
from ..c.contract_files import Addition
from ..c.names import Namer, comment
from ..c.render import render
from ..c.wrapping import signature
from ..program.any_shape import Explorer, PlannedBranch, parameter_symbol
from .walks import NotInC, WalkWriter, number, operands_of

# Python cannot follow a float as it does a size. One is left open if each of these gives the same code.
_TRIAL_FLOATS = (0.3710937, 113.27, -1.8359)
_TRIAL_SCALE = 1.37


class _ParameterField(NamedTuple):
    ctype: str
    name: str
    default: str | None


class _Walk(NamedTuple):
    branches: list[PlannedBranch]
    writer: WalkWriter
    body: list[str]

    @property
    def text(self) -> object:
        return self.body, self.writer.tables


@dataclass(frozen=True)
class OperatorForm:
    """`variants` are the kernels that it launches, each with the one that stands for it in the library."""

    operator: Operator
    name: str
    example: Example
    variants: Mapping[Variant, Variant]
    fixed: frozenset[str]  # the parameters that the form sets
    steady: Sequence[str]  # the symbols of the extents that all its examples share

    def functions(self, contracts: Mapping[Variant, Contract], suffix: str) -> Addition:
        own = {variant: contracts[emitted] for variant, emitted in self.variants.items()}
        try:
            return _FunctionWriter(self, self.name + suffix, own).addition()
        except NotInC as reason:
            advice = "Call its kernels, or emit it with --specialize."
            return Addition(
                f"/* {comment(f'{self.name} has no function of its own: {reason}. {advice}')} */", "", {}
            )


class _FunctionWriter:
    def __init__(self, form: OperatorForm, name: str, contracts: Mapping[Variant, Contract]) -> None:
        self._operator, self._name, self._contracts = form.operator, name, contracts
        self._inputs, parameters = [*form.example.inputs], form.operator.parameters
        defaults = {
            key: each.default
            for key, each in parameters.items()
            if each.default is not inspect.Parameter.empty
        }
        self._arguments = {**defaults, **form.example.arguments}
        self._defaults, self._steady = defaults, form.steady
        self._candidates = [key for key in parameters if key not in form.fixed]

    def _walk(
        self, open_names: Sequence[str], changed: Mapping[str, Any], inputs: Sequence[TensorInfo | None]
    ) -> _Walk:
        arguments, namer = {**self._arguments, **changed}, Namer()
        integers = [key for key in open_names if isinstance(arguments[key], int)]
        explorer = Explorer(self._operator, inputs, arguments, integers)
        # A form may be for one size of window, say, which the Python tells by comparing with a number.
        branches = self._usable(explorer.branches()) or self._usable(explorer.branches(self._steady))
        if not branches:
            raise NotInC("its choice of kernels depends on the extents")
        shapes = [info.shape for info in branches[0].plan.inputs if info]
        if any(shapes) and not is_variable(shapes):
            raise NotInC("its Python needs every extent as a number")
        writer = WalkWriter(
            self._operator, self._name, self._contracts, {key: namer[key] for key in open_names}, arguments
        )
        return _Walk(branches, writer, writer.body(branches))

    def _usable(self, branches: Sequence[PlannedBranch]) -> list[PlannedBranch]:
        """Those whose kernels are in the library."""
        return [
            each
            for each in branches
            if all(call.variant in self._contracts for call, _ in each.plan.launches)
        ]

    def _trial_values(self, floats: Sequence[str], trial: float) -> dict[str, float]:
        return {key: trial * (1 + at / 8) for at, key in enumerate(floats)}

    def _is_open(self, key: str) -> bool:
        """Whether the code for any value of the parameter can be written."""
        annotation, value = self._operator.parameters[key].annotation, self._arguments.get(key)
        try:
            if annotation is int and type(value) is int:
                return all(
                    parameter_symbol(key) not in each.known
                    for each in self._walk([key], {}, self._inputs).branches
                )
            if annotation is not float:
                return False
            first, *others = (
                self._walk([key], {key: trial}, self._inputs).text for trial in _TRIAL_FLOATS[:2]
            )
        except NotInC:
            return False
        with contextlib.suppress(NotInC):  # it may take no negative number, as its kernel then says in C
            others.append(self._walk([key], {key: _TRIAL_FLOATS[2]}, self._inputs).text)
        return all(other == first for other in others)

    def addition(self) -> Addition:
        open_names = [*filter(self._is_open, self._candidates)]
        floats = [key for key in open_names if self._operator.parameters[key].annotation is float]
        values: dict[str, Any] = self._trial_values(floats, _TRIAL_FLOATS[0])
        walk = self._walk(open_names, values, self._inputs)
        if any(
            each.info.quantization for each in operands_of(self._operator, walk.branches[0].plan).values()
        ):
            rescaled = [
                info and TensorInfo(info.shape, info.dtype, _rescaled(info.quantization))
                for info in self._inputs
            ]
            changed = {
                key: _rescaled(each)
                for key, each in self._arguments.items()
                if isinstance(each, Quantization)
            }
            if self._walk(open_names, values | changed, rescaled).text != walk.text:
                raise NotInC("its Python computes with the scales")
        namer, on_device = Namer(), any(each.on_device for each in self._contracts.values())
        fields = [
            _ParameterField(
                "float" if key in floats else "ptrdiff_t",
                namer[key],
                number((float if key in floats else int)(self._defaults[key]))
                if key in self._defaults
                else None,
            )
            for key in open_names
        ]
        params_type = f"{self._name}_params" if fields else "void"
        common = {
            "name": self._name,
            "fields": fields,
            "params_type": params_type,
            "on_device": on_device,
            "kernels": walk.writer.kernels,
            "heads": self._heads(params_type, on_device),
        }
        return Addition(
            render("project/operator.h.j2", **common, lines=self._description(walk, open_names)),
            render("project/operator.c.j2", **common, body=walk.body, tables=walk.writer.tables),
            walk.writer.helpers,
        )

    def _heads(self, params_type: str, on_device: bool) -> dict[str, str]:
        tensors, params, kernels = (
            "const acl_gen_pack *pack",
            f"const {params_type} *params",
            f"{self._name}_kernels *kernels",
        )
        target = [f"const {kernels}", "cl_command_queue queue"] if on_device else []
        parameters = {
            "validate": [tensors, params],
            "configure": [tensors, params, "acl_gen_window *window"],
            "workspace_size": [tensors, params, "size_t *bytes"],
            "run": [*target, tensors, "const acl_gen_window *window", params],
        }
        parameters |= {"create": [kernels, "cl_context context", "cl_device_id device"]} if on_device else {}
        heads = {
            verb: signature(f"acl_gen_status {self._name}_{verb}", given)
            for verb, given in parameters.items()
        }
        return heads | ({"release": f"void {self._name}_release({kernels})"} if on_device else {})

    def _description(self, walk: _Walk, open_names: Sequence[str]) -> list[str]:
        summary = (inspect.getdoc(self._operator) or "").partition("\n\n")[0]
        lines = [*summary.splitlines(), *([""] if summary else [])]
        for name, slot, info in operands_of(self._operator, walk.branches[0].plan).values():
            axes = ", ".join(str(extent) if isinstance(extent, int) else "any" for extent in info.shape)
            lines.append(f"{slot_name(slot)}  {name}  {info.dtype}  [{axes}]")
        lines.append(f"INT_1  workspace  u8  as many bytes as {self._name}_workspace_size gives")
        fixed = [key for key in self._operator.parameters if key not in open_names]
        lines += ["", *(f"{key} is {self._arguments[key]!r:.80}." for key in fixed)] if fixed else []
        return comment("\n".join(lines)).split("\n")


def _rescaled(quantization: Quantization | None) -> Quantization | None:
    """Equal ones stay equal, and a zero point of 0 stays too, since some types need that."""
    if quantization is None:
        return None
    scales, zero_point = [scale * _TRIAL_SCALE for scale in quantization.scales], quantization.zero_point
    return Quantization(scales, zero_point - (zero_point > 1) + (zero_point < -1), quantization.axis)
