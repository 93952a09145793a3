"""The forms of a kernel or an operator that types and options select, and the variants they need.

A kernel's options are by name: a parameter's value, an axis's extent, an operand's type, whether an
optional operand is present, or how many tensors a variadic one has.
"""

from __future__ import annotations

import inspect
import itertools
import math
import typing
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from acl_gen.dsl import DType, Error, Example, Form, Kernel, Operator
from acl_gen.dsl.dtypes import as_dtype
from acl_gen.dsl.operands import Parameter
from acl_gen.dsl.operators import plan
from acl_gen.dsl.variant import Member, Variant

from .subjects import Subject, at_authors_line, suggestion

_MAX_TENSORS = 64
_MAX_OPTION = 1024  # a number that chooses among forms counts axes or tensors, and the example has that many
_MAX_EXTENT = 1 << 20
# An operator may choose its kernels by shape.
_SAMPLE_WIDTHS = (1, 6, 37)


def option_names(subject: Subject) -> list[str]:
    if isinstance(subject, Kernel):
        return [*subject.parameters, *sorted(filter(str.isidentifier, subject.labels)), *subject.operands]
    return list(
        dict.fromkeys([*(key for form in subject.forms for key in form.options), *subject.parameters])
    )


def forms_of(subject: Subject, dtypes: Sequence[DType], options: Mapping[str, Any]) -> list[Form]:
    """`dtypes` and `options` are all known to the subject."""
    if isinstance(subject, Kernel):
        return [form for dtype in dtypes for form in _kernel_forms(subject, dtype, options)]
    forms = []
    for dtype in dtypes:
        own = [form for form in subject.forms if form.dtype == dtype]
        keys = options.keys() & {key for form in own for key in form.options}
        listed = [
            form
            for form in own
            if all(key in form.options and _same(form.options[key], options[key]) for key in keys)
        ]
        for form in listed or own[:1]:
            given = {key: _tuples(value) for key, value in options.items() if not listed or key not in keys}
            forms.append(Form(dtype, {**form.options, **given}))
    return forms


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value


def _same(listed: Any, given: Any) -> bool:
    if isinstance(given, str):
        return str(listed).lower() == given.strip().lower()
    return bool(_tuples(listed) == _tuples(given))


def _kernel_forms(kernel: Kernel, dtype: DType, options: Mapping[str, Any]) -> list[Form]:
    """One for each type of an operand that allows several, and each value of a choice with no default."""
    open_choices: dict[str, Sequence[Any]] = {}
    for name, operand in kernel.operands.items():
        if len(operand.dtypes) > 1:
            open_choices[name] = [each.name for each in operand.dtypes]
    for name, parameter in kernel.parameters.items():
        if parameter.default is inspect.Parameter.empty and parameter.annotation is bool:
            open_choices[name] = (False, True)
        elif parameter.default is inspect.Parameter.empty:
            literal = typing.get_origin(parameter.annotation) is typing.Literal
            open_choices |= {name: typing.get_args(parameter.annotation)} if literal else {}
    choices = {**open_choices, **{name: [_tuples(value)] for name, value in options.items()}}
    return [Form(dtype, dict(zip(choices, row, strict=True))) for row in itertools.product(*choices.values())]


def kernel_arguments(kernel: Kernel, form: Form) -> dict[str, Any]:
    """The parameters that have a value, from the form or by default."""
    given = {name: form.options.get(name, each.default) for name, each in kernel.parameters.items()}
    return {
        name: kernel.parameters[name].check(value)
        for name, value in given.items()
        if value is not inspect.Parameter.empty
    }


def kernel_extents(kernel: Kernel, form: Form) -> dict[str, int]:
    """The extents that the form gives, by label."""
    labels = kernel.labels - kernel.parameters.keys() - kernel.operands.keys()
    extents = {label: extent for label, extent in form.options.items() if label in labels}
    for label, extent in extents.items():
        if type(extent) is not int or not 0 <= extent <= _MAX_EXTENT:
            raise Error(f"the extent of {label} must be from 0 to {_MAX_EXTENT}, got {extent!r}")
    return extents


def kernel_variant(kernel: Kernel, form: Form) -> Variant:
    arguments, extents = kernel_arguments(kernel, form), kernel_extents(kernel, form)
    static, dynamic = [], []
    for name, parameter in kernel.parameters.items():
        if parameter.kind == "static" or name in kernel.static or arguments.get(name, 0) is None:
            if name not in arguments:
                raise _needs_value(kernel, name)
            static.append((name, arguments[name]))
        else:
            value = arguments[name] if name in arguments else sample_value(kernel, parameter)
            dynamic.append((name, _zeros(value)))
    members = tuple(member for name in kernel.operands for member in _members(kernel, name, form))
    ordered = sorted(members, key=lambda member: kernel.operands[member.operand].role)
    labels = [label for member in ordered for label in kernel.operands[member.operand].labels]
    fixed = [label for label in dict.fromkeys(labels) if label in kernel.static]
    for label in fixed:
        if label not in extents:
            raise _needs_value(kernel, label)
    sizes = tuple((label, extents[label]) for label in fixed)
    return Variant(kernel, form.dtype, members, tuple(static), sizes, tuple(dynamic))


def _needs_value(kernel: Kernel, name: str) -> Error:
    return kernel.error(
        f"the code of {kernel.name} depends on {name}, which has no value",
        f"pass --set {name}=VALUE, or put options = {{ {name} = VALUE }} in a manifest",
    )


def sample_value(kernel: Kernel, parameter: Parameter) -> Any:
    """A value for a run-time parameter that has none, laid out as its annotation says."""

    def sample(annotation: Any, *path: int) -> Any:
        parts = [part for part in typing.get_args(annotation) if part is not type(None)]
        if ... in parts:
            raise _needs_value(kernel, parameter.name)
        if typing.get_origin(annotation) is tuple:
            return tuple(sample(part, *path, at) for at, part in enumerate(parts))
        if parts:
            return sample(parts[0], *path)
        between = parameter.between(path)
        value = min(max(0.75 if annotation is float else 2, between.low), between.high)
        if annotation is int:
            return math.ceil(value) if value == between.low else math.floor(value)
        return value

    return sample(parameter.annotation)


def _zeros(value: Any) -> Any:
    return tuple(map(_zeros, value)) if isinstance(value, tuple) else 0


def _members(kernel: Kernel, name: str, form: Form) -> list[Member]:
    operand, option = kernel.operands[name], form.options.get(name)
    allowed = operand.dtypes or (form.dtype,)
    dtype = as_dtype(option) if isinstance(option, str) else allowed[0]
    if dtype not in allowed:
        raise Error(f"{name} cannot be {dtype}; it is {' or '.join(map(str, allowed))}")
    count = (2 if operand.variadic else 1) if isinstance(option, str | None) else option
    least, most = 0 if operand.optional else 1, _MAX_TENSORS if operand.variadic else 1
    if not isinstance(count, int) or not least <= count <= most:
        raise Error(f"the operand {name} takes from {least} to {most} tensors, got {option!r}")
    return [Member(name, dtype, at if operand.variadic else None) for at in range(count)]


def operator_example(operator: Operator, form: Form, width: int, seed: int = 0) -> Example:
    """An option that no listed form has is a parameter, which the maker of examples may take too."""
    listed = {key for each in operator.forms for key in each.options}
    taken = inspect.signature(operator.example_function).parameters if operator.example_function else {}
    takes_any = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    own = {key: value for key, value in form.options.items() if takes_any or key in listed or key in taken}
    rest = {
        key: operator.parameters[key].check(value) for key, value in form.options.items() if key not in listed
    }
    for key in listed & own.keys():
        is_listed = any(each.options.get(key) == own[key] for each in operator.forms)
        if isinstance(own[key], int) and abs(own[key]) > _MAX_OPTION and not is_listed:
            raise Error(f"the option {key} of {operator.name} may be at most {_MAX_OPTION}, got {own[key]}")
    try:
        example = operator.make_example(Form(form.dtype, own), width, seed)
    except Error:
        raise
    except (Exception, SystemExit) as error:
        for key, value in own.items():
            known = [str(each.options[key]) for each in operator.forms if key in each.options]
            if str(value) not in known:
                hint = suggestion(str(value), dict.fromkeys(known)) if known else "leave it out"
                raise Error(f"{operator.name} has no example with {key}={value}; {hint}") from None
        raise at_authors_line(error, operator.body.__code__.co_filename) from None
    if not isinstance(example, Example):
        raise Error(f"the example of {operator.name} must return a dsl.Example, but gives {example!r:.40}")
    return replace(example, arguments={**example.arguments, **rest})


def variants_of(subject: Subject, form: Form) -> list[Variant]:
    if isinstance(subject, Kernel):
        return [kernel_variant(subject, form)]
    examples = [operator_example(subject, form, width) for width in _SAMPLE_WIDTHS]
    try:
        plans = [plan(subject, example.inputs, example.arguments) for example in examples]
    except Error:
        raise
    except (Exception, SystemExit) as error:  # an operator's body is its author's Python
        raise at_authors_line(error, subject.body.__code__.co_filename) from None
    return list(dict.fromkeys(launch.call.variant for each in plans for launch in each.launches))
