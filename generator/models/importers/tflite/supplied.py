"""Operators that the user supplies as a kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from acl_gen.dsl import Kernel, Operator

from ...graph import GraphTensor
from .fields import as_in_schema
from .operation import TfliteOperation


def custom(subject: Kernel | Operator, op: TfliteOperation) -> list[GraphTensor]:
    """A parameter called `options` gets the raw bytes; others get the entries of a FlexBuffers map."""
    raw = op.custom_options()
    arguments: dict[str, Any] = {}
    if "options" in subject.parameters:
        arguments = {"options": raw}
    elif raw and subject.parameters:
        arguments = {key: value for key, value in op.custom_map().items() if key in subject.parameters}
    return _added(subject, op, arguments)


def builtin(subject: Kernel | Operator, op: TfliteOperation) -> list[GraphTensor]:
    """The fields of its options go to the parameters that have their names in the schema."""
    arguments = {}
    for field in op.option_names():
        if as_in_schema(field) in subject.parameters and (value := op.option(field)) is not None:
            arguments[as_in_schema(field)] = tuple(value.tolist()) if isinstance(value, np.ndarray) else value
    op.refuse_unread_options(f"give {subject.name} a parameter of that name")
    return _added(subject, op, arguments)


def _added(subject: Kernel | Operator, op: TfliteOperation, arguments: dict[str, Any]) -> list[GraphTensor]:
    operands = [op.optional(position) for position in range(len(op.operands))]
    return op.graph.add(subject, operands, arguments, op.declared)
