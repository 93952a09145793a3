"""OpenCL kernels for any shape as a C library: each behind the calling contract, with a launcher."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from acl_gen.dsl.variant import Variant

from ..c import portable
from ..c.contract import Contract
from ..c.contract_files import Addition, AdditionWriter, arrange, operator_support
from ..c.contract_scope import Callee, Scope, string
from ..c.contract_support import BANNER, support_files, template_text
from ..c.indices import bracketed
from ..c.render import render
from ..c.routine import Argument, phase_names
from ..c.wrapping import signature
from ..lower.phases import split_phases
from .device import PORTABLE, Device
from .routines import DeviceRoutine, program, routine

HOST_HEADER = "acl_gen_opencl_host.h"
_SUPPORT = (HOST_HEADER, "acl_gen_opencl.h", "acl_gen_opencl_kernel.h", "acl_gen_opencl.c")
_TARGET = "const acl_gen_cl_kernel *kernel, cl_command_queue queue"
_CREATE = ["acl_gen_cl_kernel *kernel", "cl_context context", "cl_device_id device"]
_BINARY = ["const void *binary", "size_t binary_size"]


class _Launcher(NamedTuple):
    contract: Contract
    routines: list[DeviceRoutine]
    declarations: str
    definitions: str
    helpers: Mapping[str, str]  # of the host's C


def sources(
    groups: Mapping[str, Iterable[Variant]],
    operators: Mapping[str, Sequence[AdditionWriter]] = {},
    device: Device = PORTABLE,
) -> dict[str, str]:
    """The text of each file, by name: NAME_opencl.cl, .h and .c for each group, and the support code."""
    files = support_files() | {name: BANNER + template_text(f"opencl/{name}") for name in _SUPPORT}
    contracts: dict[Variant, Contract] = {}
    for key, group in zip(groups, arrange(groups, "_opencl"), strict=True):
        launchers = [_launcher(variant, name, device) for variant, name in group.names.items()]
        contracts |= {each.contract.variant: each.contract for each in launchers}
        additions = [write(contracts, "_opencl") for write in operators.get(key, ())]
        parts: list[_Launcher | Addition] = [*launchers, *additions]
        files[f"{group.stem}.h"] = group.header((each.declarations for each in parts), ['"acl_gen_opencl.h"'])
        files |= (support := operator_support(additions))
        if launchers:
            files[f"{group.stem}.cl"] = program(
                (each for own in launchers for each in own.routines), group.opening
            )
        if definitions := [each.definitions for each in parts if each.definitions]:
            helpers = {name: text for each in parts for name, text in each.helpers.items()}
            values = {"opening": group.opening, "stem": group.stem, "headers": [*support]}
            files[f"{group.stem}.c"] = render(
                "opencl/library.c.j2", **values, texts=[*helpers.values(), *definitions]
            )
    return files


def _launcher(variant: Variant, name: str, device: Device) -> _Launcher:
    phases = split_phases(variant.trace(), device)
    names = phase_names(name, len(phases.traces))
    kernels = [routine(trace, own, device) for trace, own in zip(phases.traces, names, strict=True)]
    contract = Contract.of(variant, name, phases, kernels, on_device=True)
    packers = [portable.routine(array.trace, f"{name}_fill_{at}") for at, array in enumerate(contract.packed)]
    create = signature(f"acl_gen_status {name}_create", _CREATE + _BINARY)
    lines = [string(line).removesuffix('"') + '\\n"' for line in program(kernels).splitlines() if line]
    texts = [
        render("opencl/source.c.j2", name=name, lines=lines, routines=kernels, head=create, device=device)
    ]
    if packers:
        mapped = contract.scope()
        mapped.add(f"ACL_GEN_TRY(acl_gen_cl_fill(call, {name}_fill_on_host));")
        texts += [packer.text for packer in packers]
        texts += [contract.filling(packers).function(f"{name}_fill_on_host"), mapped.function(f"{name}_fill")]
    scope = contract.scope()
    for number, (trace, kernel) in enumerate(zip(phases.traces, kernels, strict=True)):
        with scope.running(trace):
            _enqueue(kernel, number, Callee(trace, kernel.packed), contract, scope)
    texts += [
        scope.function(f"{name}_compute"),
        contract.source(_TARGET, _TARGET, "&(acl_gen_cl_target){kernel, queue}"),
    ]
    helpers = {key: text for packer in packers for key, text in packer.helpers.items()}
    return _Launcher(
        contract,
        kernels,
        f"{contract.header(_TARGET, _TARGET).rstrip()}\n{create};",
        "\n\n".join(text.strip() for text in texts),
        helpers | contract.dialect.helpers,
    )


def _enqueue(kernel: DeviceRoutine, phase: int, callee: Callee, contract: Contract, scope: Scope) -> None:
    bounds = {
        symbol: bracketed(scope.bound(axis, side, callee.trace))
        for axis, symbols in kernel.window.items()
        for symbol, side in zip(symbols, ("start", "end"), strict=True)
    }
    text = contract.dialect.index_text(lambda symbol: bounds.get(symbol) or scope.symbol(symbol))
    scope.add("const acl_gen_cl_argument acl_arguments[] = {")
    for argument in kernel.arguments:
        scope.add(f"  {{{_passed(argument, callee, scope)}}}, /* {argument.name} */")
    scope.add("};")
    scope.add("size_t acl_items = 1;")
    for count in kernel.counts:
        scope.add(f"acl_items *= (size_t){bracketed(text.value(count))};")
    source, length = f"&{contract.name}_source", len(kernel.arguments)
    scope.add(
        f"ACL_GEN_TRY(acl_gen_cl_enqueue(call, {source}, {phase}, acl_arguments, {length}, acl_items));"
    )


def _passed(argument: Argument, callee: Callee, scope: Scope) -> str:
    """The size and the address of an argument."""
    if argument.kind in ("buffer", "packed"):
        return f"sizeof(cl_mem), &{_memory(argument, callee, scope)[0]}->data"
    value = (
        _memory(argument, callee, scope)[1] if argument.kind == "offset" else scope.argument(argument, callee)
    )
    ctype = (
        f"cl_{argument.ctype.strip().replace('uint2', 'long')}"  # a device without long takes it as a pair
    )
    return f"sizeof({ctype}), &({ctype}){{{value}}}"


def _memory(argument: Argument, callee: Callee, scope: Scope) -> tuple[str, str]:
    """The tensor in which an array lies, and the array's offset there in elements."""
    key = argument.key
    if (number := scope.packed_number(key, callee)) is not None:
        size = next(array.dtype.size for array in callee.packed if array.name == key)
        return "call->packed", f"(cl_long)(acl_gen_packed_offset(call, {number}) / {size})"
    if (number := scope.scratch_number(key)) is not None:
        size = callee.trace.buffers[key].dtype.size
        return "call->workspace", f"(cl_long)(acl_gen_scratch_offset(call, {number}) / {size})"
    return f"{scope.view(key)}->tensor", f"{scope.view(key)}->offset"
