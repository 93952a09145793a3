"""The functions of the language, such as exp, as static inline C functions."""

from __future__ import annotations

import hashlib
from functools import lru_cache

from acl_gen.dsl.graph import Function, Names, Node, walk

from ..lower.ir.values import splat
from .code import call
from .dialect import Dialect
from .names import Namer, sanitize
from .printer import Printer
from .render import render
from .wrapping import signature


def call_function(dialect: Dialect, function: Function, args: list[Node], lanes: int) -> Node:
    """A call of the function for so many lanes, which joins the dialect's helpers if it is new."""
    # Two authors may give one name to different functions.
    digest = "" if function.shipped else f"_{_digest(function)}"
    types = "_".join(dict.fromkeys(str(parameter.dtype) for parameter in function.parameters))
    name = f"{sanitize(function.name)}{digest}_{types}" + (f"x{lanes}" if lanes > 1 else "")
    body = _widened(function, lanes, dialect.names)
    if name not in dialect.helpers:
        dialect.helpers[name] = _definition(dialect, function, name, body, lanes)
    return call(name, dialect.part_type(body), *args, hint=function.name)


def _definition(dialect: Dialect, function: Function, name: str, body: Node, lanes: int) -> str:
    namer = Namer()
    parameters = [Node("scalar", each.dtype, (), each.attr, lanes) for each in function.parameters]
    declared = [f"{dialect.part_type(each)} {namer[each.attr]}" for each in parameters]
    printer = Printer(dialect, namer)
    items = printer.returning(body)
    unused = [f"(void){namer[each.attr]};" for each in parameters if each.attr not in printer.used]
    head = signature(f"static inline {dialect.part_type(body)} {name}", declared)
    return render(
        "project/function.c.j2", signature=head, items=[*unused, *items], summary=function.summary
    ).strip()


def _widened(function: Function, lanes: int, names: Names) -> Node:
    """The function's body with parameters of so many lanes."""
    wide: dict[Node, Node] = {}
    for node in walk([function.body]):
        args = tuple(wide[arg] for arg in node.args)
        is_number = node.op == "const"
        wide[node] = splat(node, lanes) if is_number else Node(node.op, node.dtype, args, node.attr, lanes)
        if node in function.names:
            names.setdefault(wide[node], function.names[node])
    return wide[function.body]


@lru_cache(maxsize=256)
def _digest(function: Function) -> str:
    places = {node: at for at, node in enumerate(walk([function.body]))}
    parts = [
        (n.op, n.dtype, _digest(n.attr) if n.op == "call" else n.attr, [places[arg] for arg in n.args])
        for n in places
    ]
    names = [function.names.get(node) for node in places]
    described = repr((parts, names, function.parameters, function.summary))
    return hashlib.sha256(described.encode()).hexdigest()[:4]
