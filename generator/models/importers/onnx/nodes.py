"""The nodes of a file in running order, with the calls of its own functions replaced by their bodies.

ONNX's inliner would drop a function's default attributes, and leave alone one that imports another opset.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import MAX_NODES, need, printable

STANDARD = ""  # the domain of ONNX's own operators


class FileNode(NamedTuple):
    """An input or output that is left out has an empty name."""

    domain: str
    kind: str
    name: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Any]  # AttributeProtos
    opset: int  # of the standard domain, as the model or function that holds the node imports it
    overload: str = ""
    captures: Mapping[str, str] = {}  # the outer tensors that its bodies read, by their names in those

    @property
    def reads(self) -> list[str]:
        return [*self.inputs, *self.captures.values()]


def standard_opset(model_or_function: Any) -> int:
    """0 if it imports none."""
    imports = model_or_function.opset_import
    return int(max((each.version for each in imports if _domain(each.domain) == STANDARD), default=0))


def flattened(model: Any, graph: Any, opset: int, names: set[str]) -> list[FileNode]:
    """`names` are those of the graph's tensors, which the tensors inside a function must not take."""
    need(len(graph.node) <= MAX_NODES, f"a model has at most {MAX_NODES} nodes")
    functions = {(_domain(each.domain), each.name, each.overload): each for each in model.functions}
    need(len(functions) == len(model.functions), "two of its functions have the same name")
    pending = [_read(node, opset) for node in reversed(graph.node)]
    taken = names.union(*(node.reads for node in pending), *(node.outputs for node in pending))
    nodes, count = [], len(pending)
    while pending:
        node = pending.pop()
        function = functions.get((node.domain, node.kind, node.overload))
        if function is None:
            nodes.append(node)
            continue
        body = list(_FunctionCall(node, function, f"{str(function.name)[:100]}_{count}", taken).body())
        count += len(body)
        need(count <= MAX_NODES, f"its functions call themselves, or make more than {MAX_NODES} nodes")
        pending += reversed(body)
    return nodes


def _domain(name: str) -> str:
    return STANDARD if name == "ai.onnx" else name


def _read(node: Any, opset: int) -> FileNode:
    attributes = {attribute.name: attribute for attribute in node.attribute}
    kind = str(node.op_type)
    need(len(attributes) == len(node.attribute), f"a node of the kind {printable(kind)} repeats an attribute")
    inputs, outputs = list(node.input), list(node.output)
    captures = {name: name for name in captured(node)}
    return FileNode(
        _domain(node.domain), kind, node.name, inputs, outputs, attributes, opset, node.overload, captures
    )


def captured(node: Any) -> list[str]:
    """The names that the graphs inside a node read, and do not define."""
    found = []
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        stored = [*graph.initializer, *(each.values for each in graph.sparse_initializer)]
        own = {"", *(each.name for each in (*graph.input, *stored))}
        for inner in graph.node:
            found += [name for name in (*inner.input, *captured(inner)) if name not in own]
            own.update(inner.output)
        found += [each.name for each in graph.output if each.name not in own]
    return found


class _FunctionCall:
    def __init__(self, node: FileNode, function: Any, prefix: str, taken: set[str]) -> None:
        self._node, self._function, self._prefix, self._taken = node, function, prefix, taken
        fits = not any(node.inputs[len(function.input) :]) and not any(node.outputs[len(function.output) :])
        need(fits, f"its function {printable(node.kind)} is called with too many inputs or outputs")
        self._arguments = {default.name: default for default in function.attribute_proto} | {
            **node.attributes
        }
        self._opset = standard_opset(function) or node.opset
        self._names = dict.fromkeys(["", *function.input], "") | dict(
            zip(function.input, node.inputs, strict=False)
        )

    def body(self) -> Iterator[FileNode]:
        copies = []  # of the outputs that are an input, or another output
        for inner, outer in zip(self._function.output, self._node.outputs, strict=False):
            if outer and inner in self._names:
                copies.append(
                    FileNode(STANDARD, "Identity", "", [self._names[inner]], [outer], {}, self._opset)
                )
            elif outer:
                self._names[inner] = outer
        for proto in self._function.node:
            node = _read(proto, self._opset)
            yield node._replace(
                inputs=[self._name(inner) for inner in node.inputs],
                outputs=[self._name(inner) for inner in node.outputs],
                attributes=self._resolved(node.attributes),
                captures={inner: self._name(inner) for inner in node.captures},
            )
        yield from copies

    def _name(self, inner: str) -> str:
        if inner not in self._names:
            name = f"{self._prefix}/{inner}"
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[inner] = name
        return self._names[inner]

    def _resolved(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """A reference to an attribute with neither a value nor a default leaves the node's own default."""
        resolved = {}
        for name, attribute in attributes.items():
            if not attribute.ref_attr_name:
                resolved[name] = attribute
            elif attribute.ref_attr_name in self._arguments:
                resolved[name] = self._arguments[attribute.ref_attr_name]
        return resolved
