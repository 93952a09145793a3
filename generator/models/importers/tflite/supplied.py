"""Operators that the user supplies as a kernel."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers  # type: ignore[import-untyped]

from acl_gen.dsl import Kernel, Operator

from ...errors import ModelError
from ...graph import GraphTensor
from ..importer import MALFORMED
from .fields import as_in_schema
from .operation import TfliteOperation


def custom(subject: Kernel | Operator, op: TfliteOperation) -> list[GraphTensor]:
    """A parameter called `options` gets the raw bytes; others get the entries of a FlexBuffers map."""
    raw = op.custom_options()
    arguments: dict[str, Any] = {}
    if "options" in subject.parameters:
        arguments = {"options": raw}
    elif raw and subject.parameters:
        try:
            entries = flexbuffers.Loads(raw).items()
        except (struct.error, RecursionError, *MALFORMED):  # FlatBuffers has no error of its own
            raise ModelError("its options are no FlexBuffers map; take their bytes as `options`") from None
        arguments = {key: value for key, value in entries if key in subject.parameters}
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
