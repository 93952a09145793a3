"""Every way to change one operation, index or constant of a trace."""

from typing import NamedTuple

from acl_gen.dsl import build, maths
from acl_gen.dsl.dtypes import boolean
from acl_gen.dsl.graph import Axis, Node
from acl_gen.dsl.poly import apply, poly
from acl_gen.dsl.recorder import Recorder
from acl_gen.dsl.value import Value

# What an author might have written in the place of each primitive.
SWAPS = {
    "add": ("sub", "mul"),
    "sub": ("add",),
    "mul": ("add", "div"),
    "div": ("mul",),
    "neg": ("abs",),
    "abs": ("neg",),
    "min": ("max",),
    "max": ("min",),
    "sqrt": ("abs",),
    "floor": ("ceil", "trunc"),
    "ceil": ("floor", "trunc"),
    "trunc": ("floor", "rint"),
    "rint": ("round_away", "floor"),
    "round_away": ("rint", "trunc"),
    "and": ("or",),
    "or": ("and", "xor"),
    "xor": ("or",),
    "shl": ("shr",),
    "shr": ("shl", "shr_round"),
    "shr_round": ("shr",),
    "add_sat": ("add", "sub_sat"),
    "sub_sat": ("sub", "add_sat"),
    "doubling_high": ("mul",),
    "lt": ("le",),
    "le": ("lt",),
    "eq": ("le",),
    "cast_sat": ("cast",),
}
ORDERED = ("sub", "div", "sub_sat", "lt", "le")
DROPPABLE = (
    "neg",
    "abs",
    "not",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "round_away",
    "min",
    "max",
    "call",
)
REDUCTIONS = {"add": "max", "mul": "add", "min": "max", "max": "min"}


class Mutant(NamedTuple):
    kind: str  # operation, index or constant
    change: str
    trace: object


def mutants(trace):
    """Each changes one node, wherever it is used. Functions such as exp are swapped or dropped whole."""
    found, seen = [], {tuple(trace.roots)}
    for at, node in enumerate(trace.nodes()):
        for kind, change, new in changes(node, trace):
            roots = build.rewrite(trace.roots, replacing(node, new))
            if tuple(roots) not in seen:
                seen.add(tuple(roots))
                found.append(Mutant(kind, f"node {at}: {change}", trace.with_roots(roots)))
    return found


def replacing(old, new):
    return lambda node, args: new if node is old else build.rebuild(node, args)


def changes(node, trace):
    op, args, dtype = node.op, node.args, node.dtype
    for other in SWAPS.get(op, ()):
        yield "operation", f"{op} to {other}", build.make(other, *args, dtype=dtype)
    if op in ORDERED:
        yield "operation", f"{op} with its operands swapped", build.make(op, *args[::-1], dtype=dtype)
    if op in DROPPABLE and args[0].dtype == dtype:
        yield "operation", f"no {node.attr.name if op == 'call' else op}", args[0]
    if op == "fma":
        yield "operation", "fma that subtracts", build.make(op, *args[:2], build.make("neg", args[2]))
        yield "operation", "fma with no addend", build.make("mul", *args[:2])
    if op == "select":
        yield "operation", "select the other", build.make(op, args[0], args[2], args[1])
    if op == "call" and len(args) == 1 and args[0].dtype == dtype and dtype.is_float:
        other = maths.expm1 if node.attr.name == "exp" else maths.exp
        with Recorder(set()):
            yield "operation", f"{node.attr.name} to {other.__name__}", other(Value(args[0])).node
    if op == "reduce":
        kind, (name, extent) = node.attr
        yield (
            "operation",
            f"reduce by {REDUCTIONS[kind]}",
            build.reduce(REDUCTIONS[kind], node.attr.axis, args[0]),
        )
        shorter = Axis(name, apply("max", extent - 1, poly(0)))
        yield "index", f"reduce {name} without its last", build.reduce(kind, shorter, args[0])
    if op in ("index", "test"):
        for step in (1, -1):
            yield "index", f"{op} {node.attr} {step:+}", Node(op, dtype, attr=node.attr + step)
    if op == "load":
        yield from moved_loads(node, trace.buffers[node.attr.buffer])
    if op == "const" and dtype != boolean:
        for value in other_constants(node.value, dtype):
            yield "constant", f"{node.value} to {value}", build.const(value, dtype)


def moved_loads(node, buffer):
    """A moved index is held inside its tensor, as the language would make its author do."""
    position, guards = node.attr.position, node.attr.guards
    for axis, (at, extent) in enumerate(zip(position, buffer.shape, strict=True)):
        for change, moved in (("+ 1", at + 1), ("- 1", at - 1), ("mirrored", extent - 1 - at)):
            changed = (*position[:axis], apply("edge", moved, extent), *position[axis + 1 :])
            new = Node("load", node.dtype, node.args, node.attr._replace(position=changed))
            yield "index", f"axis {axis} of {buffer.name} {change}", new
    for at, guard in enumerate(guards):
        changed = (*guards[:at], guard - 1, *guards[at + 1 :])
        new = Node("load", node.dtype, node.args, node.attr._replace(guards=changed))
        yield "index", f"the border of {buffer.name} one nearer, {guard}", new


def other_constants(value, dtype):
    if dtype.is_float:
        return [value * 1.125 if value else 0.125, -value]
    return [other for other in (value + 1, value - 1) if dtype.min <= other <= dtype.max]
