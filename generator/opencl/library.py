"""OpenCL kernels for any shape as a C library: each behind the calling contract, with a launcher."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from acl_gen.dsl.variant import Variant

from ..c import portable
from ..c.contract import Contract
from ..c.contract_files import arrange
from ..c.contract_scope import Scope, string
from ..c.contract_support import BANNER, support_files, template_text
from ..c.indices import bracketed
from ..c.render import render
from ..c.routine import Argument
from ..c.wrapping import signature
from .routines import DeviceRoutine, program, routine

_SUPPORT = ("acl_gen_opencl.h", "acl_gen_opencl_kernel.h", "acl_gen_opencl.c")
_TARGET = "const acl_gen_cl_kernel *kernel, cl_command_queue queue"
_CREATE = ["acl_gen_cl_kernel *kernel", "cl_context context", "cl_device_id device"]
_BINARY = ["const void *binary", "size_t binary_size"]


class _Launcher(NamedTuple):
    routine: DeviceRoutine
    declarations: str
    definitions: str
    helpers: Mapping[str, str]  # of the host's C


def sources(groups: Mapping[str, Iterable[Variant]]) -> dict[str, str]:
    """The text of each file, by name: NAME_opencl.cl, .h and .c for each group, and the support code."""
    files = support_files() | {name: BANNER + template_text(f"opencl/{name}") for name in _SUPPORT}
    for group in arrange(groups, "_opencl"):
        launchers = [_launcher(variant, name) for variant, name in group.names.items()]
        declarations = [launcher.declarations for launcher in launchers]
        files[f"{group.stem}.h"] = group.header(declarations, ['"acl_gen_opencl.h"'])
        if launchers:
            helpers = {name: text for launcher in launchers for name, text in launcher.helpers.items()}
            texts = [*helpers.values(), *(launcher.definitions for launcher in launchers)]
            files[f"{group.stem}.cl"] = program((launcher.routine for launcher in launchers), group.opening)
            files[f"{group.stem}.c"] = render(
                "opencl/library.c.j2", opening=group.opening, stem=group.stem, texts=texts
            )
    return files


def _launcher(variant: Variant, name: str) -> _Launcher:
    kernel = routine(variant.trace(), name)
    packers = [portable.routine(array.trace, f"{name}_fill_{at}") for at, array in enumerate(kernel.packed)]
    direct = {argument.key for argument in kernel.arguments if argument.kind == "buffer"}
    contract = Contract(variant, name, kernel.steps, kernel.padding, kernel.packed, direct, on_device=True)
    create = signature(f"acl_gen_status {name}_create", _CREATE + _BINARY)
    lines = [string(line).removesuffix('"') + '\\n"' for line in program([kernel]).splitlines() if line]
    texts = [render("opencl/source.c.j2", name=name, lines=lines, routine=kernel, head=create)]
    if packers:
        on_host, mapped = contract.scope(), contract.scope()
        for packer in packers:
            on_host.call(packer)
        mapped.add(f"ACL_GEN_TRY(acl_gen_cl_fill(call, {name}_fill_on_host));")
        texts += [packer.text for packer in packers]
        texts += [on_host.function(f"{name}_fill_on_host"), mapped.function(f"{name}_fill")]
    texts += [
        _compute(contract, kernel),
        contract.source(_TARGET, _TARGET, "&(acl_gen_cl_target){kernel, queue}"),
    ]
    helpers = {key: text for packer in packers for key, text in packer.helpers.items()}
    return _Launcher(
        kernel,
        f"{contract.header(_TARGET, _TARGET).rstrip()}\n{create};",
        "\n\n".join(text.strip() for text in texts),
        helpers | contract.dialect.helpers,
    )


def _compute(contract: Contract, kernel: DeviceRoutine) -> str:
    scope = contract.scope()
    bounds = {
        symbol: f"call->window[{contract.axes.index(axis)}].{side}"
        for axis, symbols in kernel.window.items()
        for symbol, side in zip(symbols, ("start", "end"), strict=True)
    }
    text = contract.dialect.index_text(lambda symbol: bounds.get(symbol) or scope.symbol(symbol))
    scope.add("const acl_gen_cl_argument acl_arguments[] = {")
    for argument in kernel.arguments:
        scope.add(f"  {{{_passed(argument, contract, scope)}}}, /* {argument.name} */")
    scope.add("};")
    scope.add("size_t acl_items = 1;")
    for count in kernel.counts:
        scope.add(f"acl_items *= (size_t){bracketed(text.value(count))};")
    name, length = contract.name, len(kernel.arguments)
    scope.add(f"ACL_GEN_TRY(acl_gen_cl_enqueue(call, &{name}_source, acl_arguments, {length}, acl_items));")
    return scope.function(f"{name}_compute")


def _passed(argument: Argument, contract: Contract, scope: Scope) -> str:
    """The size and the address of an argument."""
    packed = {array.name: (at, array.dtype.size) for at, array in enumerate(contract.packed)}
    if argument.kind in ("buffer", "packed"):
        tensor = "call->packed" if argument.kind == "packed" else f"{scope.view(argument.key)}->tensor"
        return f"sizeof(cl_mem), &{tensor}->data"
    if argument.kind != "offset":
        value = scope.argument(argument)
    elif argument.key in packed:
        value = "(cl_long)(acl_gen_packed_offset(call, {}) / {})".format(*packed[argument.key])
    else:
        value = f"{scope.view(argument.key)}->offset"
    ctype = f"cl_{argument.ctype.strip()}"
    return f"sizeof({ctype}), &({ctype}){{{value}}}"
