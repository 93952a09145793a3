"""The names of variants. Released C calls them, so the rule must not change.

A name follows from the variant alone, and leaves out all that has its default. It joins these with `_`:

1. The kernel's name.
2. Its static extents, joined by x: `3x3`.
3. The count of a variadic operand, `of2`. An optional one where it is absent, `no_bias`, or where it is
   present and its argument defaults to None, `mask`.
4. Static parameters that differ from their default, in the order of the signature. A flag is its name,
   `fast` or `no_step`. Numbers follow the name, with m for minus and p for the point, `stride2x2`. A choice
   stands alone, `saturate`, or after the name if an earlier parameter with a default has that choice too.
   A run-time parameter that defaults to None and is given stands among these by its name, `clip`.
5. Types, in the order of the operands: the kernel's own once, and that of each operand that allows several.
   One at the end is left out if it equals the first, or is the first listed for an input that cannot have
   that one.

OpenCL adds `_opencl`.
"""

from __future__ import annotations

import inspect
import re
import typing
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .dtypes import SHORT_NAMES, DType
from .kernels import Kernel
from .operands import OperandDeclaration

if TYPE_CHECKING:
    from .variant import Variant


def variant_name(variant: Variant) -> str:
    extents = "x".join(str(extent) for _, extent in variant.extents)
    types = [SHORT_NAMES.get(dtype, dtype.name) for dtype in _types(variant)]
    words = [variant.kernel.name, extents, *_operand_words(variant), *_parameter_words(variant), *types]
    return "_".join(filter(None, words))


def operator_name(name: str, dtype: DType, options: Mapping[str, Any], usual: Mapping[str, Any]) -> str:
    """With the options of a form that are not the `usual` ones, which are those of the type's first form."""
    words = [_spelled(key, value) for key, value in options.items() if usual.get(key, ...) != value]
    return "_".join([name, *words, SHORT_NAMES.get(dtype, dtype.name)])


def _operand_words(variant: Variant) -> list[str]:
    declared = inspect.signature(variant.kernel.body).parameters
    words = []
    for name, operand in variant.kernel.operands.items():
        count = sum(member.operand == name for member in variant.members)
        usually_present = declared[name].default is not None
        if operand.variadic:
            words.append(f"of{count}")
        elif operand.optional and bool(count) != usually_present:
            words.append(name if count else f"no_{name}")
    return words


def _parameter_words(variant: Variant) -> list[str]:
    static, words = dict(variant.static), []
    for name, parameter in variant.kernel.parameters.items():
        if name in static and static[name] != parameter.default:
            words.append(_spelled(name, static[name], _earlier_choices(variant.kernel, name)))
        elif name not in static and parameter.default is None:
            words.append(name)  # a run-time number that may be left out
    return words


def _spelled(name: str, value: Any, earlier: Sequence[Any] = ()) -> str:
    if isinstance(value, bool | None):
        return name if value else f"no_{name}"
    if isinstance(value, int | float | tuple):
        numbers = re.findall(r"[-\w.]+", str(value))
        return name + "x".join(numbers).replace("-", "m").replace(".", "p")
    word = re.sub(r"\W+", "_", str(getattr(value, "__name__", value))).strip("_")
    return f"{name}_{word}" if value in earlier else word


def _earlier_choices(kernel: Kernel, name: str) -> list[Any]:
    """The values of the parameters before `name` that a name may leave out, and so could be taken for."""
    earlier = list(kernel.parameters.values())[: list(kernel.parameters).index(name)]
    optional = [parameter for parameter in earlier if parameter.default is not inspect.Parameter.empty]
    return [choice for parameter in optional for choice in typing.get_args(parameter.annotation)]


def _types(variant: Variant) -> list[DType]:
    """Those that the variant chooses, in the operands' order, without the usual ones at the end."""
    chosen: list[tuple[DType, OperandDeclaration]] = []
    has_own = False
    for member in variant.members:
        operand = variant.kernel.operands[member.operand]
        if len(operand.dtypes) > 1 or not (operand.dtypes or has_own):
            chosen.append((member.dtype, operand))
        has_own |= not operand.dtypes
    if chosen and (has_own or len(variant.kernel.dtypes) == 1):
        first, _ = chosen.pop(0)
    else:
        first = variant.dtype
    while chosen and chosen[-1][0] == _usual_type(chosen[-1][1], first):
        chosen.pop()
    return [first, *(dtype for dtype, _ in chosen)]


def _usual_type(operand: OperandDeclaration, first: DType) -> DType:
    if operand.role == "input" and operand.dtypes and first not in operand.dtypes:
        return operand.dtypes[0]
    return first
