"""An operator's plans as C statements, which call the checked functions of its kernels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl import Error, Operator, Plan, Quantization, TensorInfo, View
from acl_gen.dsl.dtypes import s64
from acl_gen.dsl.loops import Loop, listing
from acl_gen.dsl.operands import DST, SRC, SRC_VEC
from acl_gen.dsl.plan import Launch
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.sizes import Relation
from acl_gen.dsl.view import Storage

from ..c.contract import Contract, slot_name
from ..c.contract_scope import string
from ..c.indices import IndexText
from ..c.names import element_type
from ..program.any_shape import PlannedBranch, axis_symbol, parameter_symbol

_MOST_TABLE_BYTES = 64 << 10


class NotInC(Error):
    """Why an operator gets no function of its own."""


class OperatorPort(NamedTuple):
    name: str
    slot: int
    info: TensorInfo


class ConstantArray(NamedTuple):
    name: str
    ctype: str
    elements: str


def operands_of(operator: Operator, plan: Plan) -> dict[Storage, OperatorPort]:
    """The inputs that are there, then the outputs."""
    found = {}
    for at, info in enumerate(plan.inputs):
        declared = operator.inputs[place := min(at, len(operator.inputs) - 1)]
        if info and declared.kind == declared.VAR_POSITIONAL:
            found[Storage("input", at)] = OperatorPort(
                f"{declared.name}[{at - place}]", SRC_VEC + at - place, info
            )
        elif info:
            found[Storage("input", at)] = OperatorPort(declared.name, SRC + at, info)
    for at, info in enumerate(plan.outputs):
        found[Storage("output", at)] = OperatorPort(
            f"dst_{at}" if plan.outputs[1:] else "dst", DST + at, info
        )
    return found


def number(value: Any) -> str:
    """<math.h> would name infinity and NaN, but a freestanding build lacks it."""
    if isinstance(value, int | np.integer):
        if value == s64.min:  # C has no literal for it
            return f"({value + 1}LL - 1)"
        return f"{value}ULL" if int(value) > s64.max else str(value)
    if not math.isfinite(value):
        return f"({np.sign(np.nan_to_num(value))}f / 0.0f)"
    return repr(float(value)) if isinstance(value, np.float64) else f"{np.float32(value)!s}f"


class WalkWriter:
    """`fields` names the open parameters in C. A float is told by the value that it has in `arguments`."""

    def __init__(
        self,
        operator: Operator,
        name: str,
        contracts: Mapping[Any, Contract],
        fields: Mapping[str, str],
        arguments: Mapping[str, Any],
    ) -> None:
        self._operator, self._name, self._contracts, self._fields = operator, name, contracts, fields
        self._floats = {
            np.float32(arguments[key]): field
            for key, field in fields.items()
            if isinstance(arguments[key], float)
        }
        self._spellings = {parameter_symbol(key): f"params->{field}" for key, field in fields.items()}
        self.helpers: dict[str, str] = {}
        self.tables: list[ConstantArray] = []
        self.kernels: list[str] = []
        self._text = IndexText(self._spellings.__getitem__, self.helpers)
        self._on_device = any(contract.on_device for contract in contracts.values())

    def body(self, branches: Sequence[PlannedBranch]) -> list[str]:
        lines = [*self._inputs(branches[0].plan)]
        for key, field in self._fields.items():
            if field not in self._floats.values():
                lines.append(
                    f"if ((int64_t)params->{field} < -INT32_MAX || (int64_t)params->{field} > INT32_MAX)"
                )
                lines.append(f"  {_refusal('BAD_ARGUMENT', '', f'{key} is too large')}")
        for branch in branches:
            equal = (Relation(poly(symbol) - value, True) for symbol, value in branch.known.items())
            conditions = [*map(self._condition, (*equal, *branch.relations))]
            if not conditions:
                return [*lines, *self._walk(branch.plan)]
            lines += [
                f"if ({' && '.join(conditions)}) {{",
                *(f"  {line}" for line in self._walk(branch.plan)),
                "}",
            ]
        return [
            *lines,
            _refusal("BAD_SHAPE", "", "the operator has no code for these extents and parameters"),
        ]

    def _inputs(self, plan: Plan) -> Iterator[str]:
        inputs = [each for each in operands_of(self._operator, plan).items() if each[0].kind == "input"]
        for port, (storage, (name, slot, info)) in enumerate(inputs):
            described = f"{_slot(slot)}, {string(name)}, {_type(info)}, {info.rank}"
            yield f"ACL_GEN_TRY(acl_gen_take_input(operation, {described}));"
            for axis in range(info.rank):
                self._spellings[axis_symbol(storage.position, axis)] = f"port[{port}].shape[{axis}]"
            if info.quantization and len(info.quantization.scales) == 1:
                yield f"if (port[{port}].quantization.scales)"
                yield f"  {_refusal('BAD_QUANTIZATION', name, 'it must have one scale')}"

    def _condition(self, relation: Relation) -> str:
        text = self._text.condition(relation.value)
        return f"{self._text.value(relation.value)} == 0" if relation.is_equality else text

    def _integers(self, values: Sequence[int]) -> str:
        return f"(ptrdiff_t[]){{{', '.join(self._extent(poly(each)) for each in values) or 0}}}"

    def _extent(self, value: Poly) -> str:
        """What is computed may not fit a machine of 32 bits."""
        if not value.symbols or str(value) in value.symbols:
            return self._text.value(value)
        wide = IndexText(
            lambda symbol: f"(int64_t){self._spellings[symbol]}", self.helpers, "int64_t", "_s64"
        )
        return f"acl_gen_narrowed({wide.value(value)})"

    def _described(self, info: TensorInfo, data: str = "NULL") -> str:
        return f"acl_gen_dense_tensor({data}, {_type(info)}, {info.rank}, {self._integers(info.shape)})"

    def _walk(self, plan: Plan) -> Iterator[str]:
        operands = operands_of(self._operator, plan)
        tensors = {storage: f"port[{port}]" for port, storage in enumerate(operands)}
        for storage, (name, slot, info) in operands.items():
            if storage.kind == "output":
                inputs = {key: each for key, each in operands.items() if key.kind == "input"}
                inherited = _scaled_like(info.quantization, inputs, tensors) or "NULL"
                yield f"ACL_GEN_TRY(acl_gen_take_output(operation, {_slot(slot)}, {string(name)},"
                yield f"    {self._described(info)}, {inherited}));"
        views = [view for launch in plan.launches for view in launch.views.values()]
        for port, (storage, operand) in enumerate(operands.items()):
            if any(view.storage == storage and not _is_whole(view, operand) for view in views):
                yield f"ACL_GEN_TRY(acl_gen_require_dense(operation, {port}));"
        for storage in dict.fromkeys(view.storage for view in views if view.storage not in operands):
            tensors[storage] = f"{storage.kind}_{storage.position}"
            yield from self._own_tensor(plan, storage, tensors[storage])
        for kind, depth, loop, position in listing(plan.loops):
            if kind == "launch":
                lines = [
                    "{",
                    *(f"  {line}" for line in self._launch(plan.launches[position], operands, tensors)),
                    "}",
                ]
            else:
                lines = [*self._opening(loop)] if kind == "open" and loop else ["}"]
            yield from ("  " * depth + line for line in lines)
        yield "return acl_gen_ok();"

    def _opening(self, loop: Loop) -> Iterator[str]:
        self._spellings |= {dim.symbol: dim.name for dim in loop.dims}
        start = loop.start.name
        yield f"for (ptrdiff_t {start} = 0; {start} < {self._value(loop.extent)}; {start} += {loop.step}) {{"
        if loop.count:
            yield f"  const ptrdiff_t {loop.count.name} = {self._text.value(loop.length)};"

    def _own_tensor(self, plan: Plan, storage: Storage, name: str) -> Iterator[str]:
        if storage.kind == "scratch":
            yield self._temporary(name, plan.scratch[storage.position])
            return
        array = plan.constants[storage.position]
        if array.nbytes > _MOST_TABLE_BYTES:
            raise NotInC(f"it has a constant of over {_MOST_TABLE_BYTES} bytes")
        info, elements = (
            TensorInfo(array.shape, array.dtype),
            array.view(np.uint16) if array.dtype == np.float16 else array,
        )
        table = f"{self._name}_constant_{len(self.tables)}"
        self.tables.append(
            ConstantArray(table, element_type(info.dtype), ", ".join(map(number, elements.flat)) or "0")
        )
        if not self._on_device:
            yield f"const acl_gen_tensor {name} = {self._described(info, table)};"
            return
        yield self._temporary(name, info)
        given = f"queue, (cl_mem){name}.data, CL_FALSE, {name}.offset, {array.nbytes}, {table}, 0, NULL, NULL"
        yield f"if (purpose == ACL_GEN_RUNNING && clEnqueueWriteBuffer({given}) != CL_SUCCESS)"
        yield f"  {_refusal('DEVICE_ERROR', 'workspace', 'the constants could not be written there')}"

    def _temporary(self, name: str, info: TensorInfo) -> str:
        return f"const acl_gen_tensor {name} = acl_gen_temporary(operation, {self._described(info)});"

    def _launch(
        self, launch: Launch, operands: Mapping[Storage, OperatorPort], tensors: Mapping[Storage, str]
    ) -> Iterator[str]:
        call, contract = launch.call, self._contracts[launch.call.variant]
        kernel = contract.name
        if kernel not in self.kernels:
            self.kernels.append(kernel)
        yield "acl_gen_tensor views[] = {"
        for view in launch.views.values():
            yield f"  {self._view(view, operands, tensors)},"
        yield from ["};", "acl_gen_pack own = acl_gen_empty_pack();", "size_t packed = 0, scratch = 0;"]
        if places := contract.params.places:
            given = (f".{place} = {self._value(call.values[symbol])}" for symbol, place in places.items())
            yield f"const {kernel}_params given = {{{', '.join(given)}}};"
        for at, name in enumerate(launch.views):
            yield f"acl_gen_add_tensor(&own, {_slot(call.trace.buffers[name].slot)}, &views[{at}]);"
        params = "&given" if places else "NULL"
        target = f"&kernels->kernels[{self.kernels.index(kernel)}], queue, " if self._on_device else ""
        yield f"ACL_GEN_TRY({kernel}_workspace_size(&own, {params}, &scratch));"
        if contract.packed:
            yield f"ACL_GEN_TRY({kernel}_packed_size(&own, {params}, &packed));"
        yield "acl_gen_lend(operation, &own, packed, scratch);"
        if contract.packed:
            yield f"if (purpose == ACL_GEN_RUNNING) ACL_GEN_TRY({kernel}_pack({target}&own, {params}));"
        yield f"if (purpose == ACL_GEN_RUNNING) ACL_GEN_TRY({kernel}_run({target}&own, NULL, {params}));"

    def _value(self, value: Any) -> str:
        if isinstance(value, np.floating):
            return (
                f"params->{self._floats[np.float32(value)]}"
                if np.float32(value) in self._floats
                else number(value)
            )
        return number(value) if isinstance(value, int | np.integer) else self._text.value(poly(value))

    def _view(
        self, view: View, operands: Mapping[Storage, OperatorPort], tensors: Mapping[Storage, str]
    ) -> str:
        if view.storage in operands and _is_whole(view, operands[view.storage]):
            return tensors[view.storage]
        info, own = view.info, {key: each for key, each in operands.items() if key == view.storage}
        scaled = _scaled_like(info.quantization, own, tensors) or _scaled_like(
            info.quantization, operands, tensors
        )
        if info.quantization and (not scaled or len(info.quantization.scales) > 1):
            raise NotInC("its Python computes with the scales")
        shape, strides = self._integers(info.shape), self._integers(info.strides)
        layout = f"acl_gen_strided_tensor(NULL, {_type(info)}, {info.rank}, {shape}, {strides})"
        whole, first = tensors[view.storage], self._value(view.offset)
        return f"acl_gen_view_of(&{whole}, {first}, {layout}, {scaled or 'NULL'})"


def _scaled_like(
    quantization: Quantization | None,
    operands: Mapping[Storage, OperatorPort],
    tensors: Mapping[Storage, str],
) -> str | None:
    """A pointer to the first operand that has this quantization."""
    alike = (
        storage
        for storage, each in operands.items()
        if quantization and each.info.quantization == quantization
    )
    return next((f"&{tensors[storage]}" for storage in alike), None)


def _refusal(code: str, operand: str, reason: str) -> str:
    return f"return acl_gen_error(ACL_GEN_{code}, {string(operand)}, {string(reason)});"


def _is_whole(view: View, operand: OperatorPort) -> bool:
    return view.info == operand.info and view.offset == 0


def _type(info: TensorInfo) -> str:
    return f"ACL_GEN_{info.dtype.name.upper()}"


def _slot(slot: int) -> str:
    return f"ACL_GEN_{slot_name(slot)}"
