"""What an operator's definition says about a node: its fields, their types and their defaults."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import onnx
from onnx import AttributeProto
from onnx.defs import OpSchema

from ...errors import need
from ...graph import GraphTensor
from .formals import Formal, FormalAttribute, NodeSchema
from .nodes import STANDARD, FileNode
from .runtime_schemas import RUNTIME_SCHEMAS

MICROSOFT = "com.microsoft"

_BOOLEAN = "tensor(bool)"


@functools.cache
def _versions() -> dict[str, list[Any]]:
    """ONNX's definitions of each standard operator, oldest first."""
    found = defaultdict(list)
    for each in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda each: each.since_version):
        if each.domain == STANDARD:
            found[each.name].append(each)
    return dict(found)


def is_standard(kind: str) -> bool:
    return kind in _versions()


@functools.cache
def schema_of(domain: str, kind: str, opset: int) -> NodeSchema:
    """Exporters mix up opsets, so the attributes of the operator's other versions are known too."""
    if domain == MICROSOFT or not is_standard(kind):
        return RUNTIME_SCHEMAS[kind]
    versions = _versions()[kind]
    current = next((each for each in reversed(versions) if each.since_version <= opset), versions[0])
    attributes = {
        name: FormalAttribute(int(formal.type), _default(formal), formal.required and version is current)
        for version in (*versions, current)
        for name, formal in version.attributes.items()
    }
    return NodeSchema(attributes, [*map(_formal, current.inputs)], [*map(_formal, current.outputs)])


def _default(formal: Any) -> Any:
    return onnx.helper.get_attribute_value(formal.default_value) if formal.default_value.type else None


def _formal(given: Any) -> Formal:
    options = OpSchema.FormalParameterOption
    variadic = given.option == options.Variadic
    required = given.min_arity > 0 if variadic else given.option != options.Optional
    return Formal(given.name, required, variadic, frozenset(given.types), given.type_str)


def check(
    schema: NodeSchema, node: FileNode, operands: Sequence[GraphTensor | None], booleans: Sequence[bool]
) -> None:
    """As far as the converters rely on it. `booleans` says which operands are."""
    for name, formal in schema.attributes.items():
        if name not in node.attributes:
            need(not formal.required, f"its attribute {name} is missing")
            continue
        given, wanted = node.attributes[name], AttributeProto.AttributeType.Name(formal.type)
        fits = given.type == formal.type and not given.ref_attr_name
        need(fits, f"its attribute {name} must be of the type {wanted}")
    need(any(node.outputs), "it has no output")
    for at, wanted_input in enumerate(schema.inputs):
        is_given = at < len(operands) and operands[at]
        need(is_given or not wanted_input.required, f"its operand {at} is missing")
    for at, (operand, is_boolean) in enumerate(zip(operands, booleans, strict=True)):
        if operand and (formal_input := schema.input(at)) and formal_input.types:
            name, types = formal_input.name, formal_input.types
            takes_floats = any("float" in each for each in types)
            need(takes_floats or not operand.dtype.is_float, f"its {name} cannot be floats")
            need(_BOOLEAN in types or not is_boolean, f"its {name} cannot be booleans; cast it first")


def is_boolean_output(schema: NodeSchema, position: int, booleans: Sequence[bool]) -> bool:
    """Whether the output can be nothing else, or has the type of an input that is boolean."""
    output = schema.output(position)
    if output is None or _BOOLEAN not in output.types:
        return False
    sources = (schema.input(at) for at, is_boolean in enumerate(booleans) if is_boolean)
    return len(output.types) == 1 or any(each and each.type_name == output.type_name for each in sources)
