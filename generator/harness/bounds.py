"""How far rounding can move each element of a kernel's result: a running error analysis of its graph.

The bounds are graphs too, so the numpy evaluator computes them. Each float operation adds one ulp to
what the errors of its arguments do to it, and a sum of n terms adds n ulps of their magnitudes, which
covers every order of summing. Where rounding can move a divisor, or the argument of a root or a logarithm,
across zero, there is no bound, and NaN says so.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from acl_gen.dsl import DType, build, evaluate, f64
from acl_gen.dsl.dtypes import Array, boolean, f16
from acl_gen.dsl.graph import Access, Node, Reduction, State, walk
from acl_gen.dsl.poly import ONE, ZERO
from acl_gen.dsl.scatters import accumulation
from acl_gen.dsl.trace import Store, Trace

FUNCTION_ULPS = 16
# A scan may be off by so many times the largest error of one step, for each step. To follow the errors
# through its states would give no useful bound: in a filter that rings, the worst case grows without end.
SCAN_GAIN = 16
_ROUNDING = ("add", "sub", "mul", "div", "fma", "sqrt", "cast", "index", "const")
_SINGULAR_AT_ZERO = ("log", "power", "rsqrt")
_UNDERFLOW = 2.0**-100  # an error below this comes from the allowance for subnormals, and not from rounding


@functools.lru_cache(maxsize=1024)
def sums_floats(trace: Trace) -> bool:
    """Whether the result depends on an order of summing, which each backend chooses."""
    return any(map(_is_float_sum, trace.nodes())) or any(map(_scattered_sum, trace.stores))


def _scattered_sum(store: Store) -> Node | None:
    """The term, if a scatter adds floats."""
    kind, term = (store.is_scatter and accumulation(store)) or ("", store.value)
    return term if kind == "add" and term.dtype.is_float else None


def _is_float_sum(node: Node) -> bool:
    return node.op == "reduce" and node.dtype.is_float and node.attr.kind in ("add", "mul")


def error_bounds(
    trace: Trace, values: Mapping[str, Any], outputs: Mapping[str, Array], exact: Container[str] = ()
) -> dict[str, Array]:
    """The bound for each element of each output, given the values that `evaluate.run` takes.

    `exact` names the scalars that were not rounded on their way into the kernel.
    """
    bounds = {name: np.zeros(array.shape) for name, array in outputs.items()}
    stored: dict[str, Array] = {f"error of {name}": bound for name, bound in bounds.items()}
    stored |= {f"doubt of {name}": np.zeros(1) for name in bounds}
    values = {**outputs, **values}  # a scatter reads its output
    rounded = {f"{name} is rounded": name not in exact for name in trace.sources}
    evaluate.run(_error_trace(trace), {**values, **stored, **rounded})
    return {name: bound + stored[f"doubt of {name}"][0] for name, bound in bounds.items()}


@functools.lru_cache(maxsize=64)
def _error_trace(trace: Trace) -> Trace:
    """The trace that stores the bounds for each output NAME in the buffer "error of NAME"."""
    errors: dict[Node, Node | None] = {}
    roots = [root for store in trace.stores for root in (store.value, *store.computed)]
    _analyse(roots, errors, f16 if trace.allows_half_sums else None)
    doubts, stores, buffers = _doubts(roots, errors), list[Store](), dict(trace.buffers)
    for store in trace.stores:
        bound = errors[store.value] or _number(0)
        if doubt := doubts[store.value]:
            bound = Node("select", f64, (doubt, _number(np.nan), bound))
        own = store._replace(buffer=f"error of {store.buffer}", value=bound)
        stores += _of_scatter(store, own, errors) if store.is_scatter else [own]
        buffers |= {f"{kind} of {store.buffer}": buffers[store.buffer] for kind in ("error", "doubt")}
    return replace(trace, stores=tuple(stores), buffers=buffers)


def _of_scatter(store: Store, own: Store, errors: Mapping[Node, Node | None]) -> list[Store]:
    """Errors pile up in an element. An index in doubt may reach any element."""
    stores = [own]
    if store.buffer in store.value.free:
        bound = own.value
        if term := _scattered_sum(store):
            count = Node("index", f64, attr=math.prod((extent for _, extent in store.over or ()), start=ONE))
            bound = _add(bound, _mul(_ulps(term, term.dtype, 1), count))
        elif store.value.dtype.is_float and not accumulation(store):
            bound = _number(np.nan)  # what it does with the errors of earlier updates is not followed
        before = Node("load", f64, (_number(0), *store.computed), Access(own.buffer, store.position))
        stores = [own._replace(value=_add(before, bound))]
    for error in filter(None, map(errors.__getitem__, store.computed)):
        in_doubt = _less(_number(0), error)
        stores.append(Store(f"doubt of {store.buffer}", (ZERO,), _number(np.inf), in_doubt, (), store.over))
    return stores


def _doubts(roots: list[Node], errors: Mapping[Node, Node | None]) -> dict[Node, Node | None]:
    """Where each value comes from a singularity that rounding can reach. None stands for nowhere."""
    doubts: dict[Node, Node | None] = {}
    for node in walk(roots):
        parts = [doubts[arg] for arg in (node.args[:1] if node.op == "table" else node.args)]
        if node.op == "select" and any(parts[1:]):
            chosen = (part or build.FALSE for part in parts[1:])
            parts = [parts[0], Node("select", boolean, (node.args[0], *chosen))]
        elif node.op == "stage" and parts[0]:
            parts[0] = Node("stage", boolean, (parts[0], *node.args[1:]), node.attr)
        elif node.op == "scan" and (known := [part for part in parts if part]):
            parts = [_less(_number(0), _highest_so_far(node, [*map(_wide, known)]))]
        elif node.op == "reduce" and parts[0]:
            parts = [_less(_number(0), _over(node, "max", _wide(parts[0])))]
        elif (argument := _singular_argument(node)) and (error := errors[argument]):
            near_zero = _less(_magnitude(argument), error), _less(_number(_UNDERFLOW), error)
            parts.append(Node("and", boolean, near_zero))
        known = [part for part in parts if part]
        doubts[node] = functools.reduce(lambda a, b: Node("or", boolean, (a, b)), known) if known else None
    return doubts


def _singular_argument(node: Node) -> Node | None:
    if node.op == "div" and node.dtype.is_float:
        return node.args[1]
    if node.op == "sqrt" or (node.op == "call" and node.attr.name in _SINGULAR_AT_ZERO):
        return node.args[0]
    return None


def _analyse(roots: list[Node], errors: dict[Node, Node | None], sums: DType | None = None) -> None:
    """None stands for an exact value. `sums` is the type in which sums may be taken, if not their own."""
    for node in walk(roots, lambda node: node not in errors):
        parts = [part for part in (_inherited(node, errors), _own(node, sums)) if part]
        errors[node] = functools.reduce(_add, parts) if parts else None
        if parts and node.dtype.is_float:
            # Infinities and NaN are compared exactly.
            finite = _less(_magnitude(node), _number(np.inf))
            errors[node] = Node("select", f64, (finite, functools.reduce(_add, parts), _number(0)))


def _own(node: Node, sums: DType | None) -> Node | None:
    if not node.dtype.is_float:
        return None
    if _is_float_sum(node):
        axis = node.attr.axis
        terms = node if node.attr.kind == "mul" else _over(node, "add", _magnitude(node.args[0]))
        return _mul(_ulps(terms, sums or node.dtype, 1), Node("index", f64, attr=axis.extent))
    if node.op == "scalar":
        return _mul(_ulps(node, node.dtype, 1), Node("scalar", f64, attr=f"{node.attr} is rounded"))
    if node.op == "call":
        return _ulps(node, node.dtype, FUNCTION_ULPS)
    if node.op == "const" and not float(node.value * 256) % 1:
        return None  # such as 0.5 or 6, which the reference has exactly too
    if node.op == "cast" and node.args[0].dtype.bits < node.dtype.bits:
        return None
    return _ulps(node, node.dtype, 1) if node.op in _ROUNDING else None


def _inherited(node: Node, errors: dict[Node, Node | None]) -> Node | None:
    if node.op == "call" and not any(inner.op == "bitcast" for inner in walk([node.attr.body])):
        # Cancellation may hide in a plain function. One that works on bits is taken at its word.
        body = _inlined(node.attr.body, dict(zip(node.attr.parameters, node.args, strict=True)))
        _analyse([body], errors)
        return errors[body]
    inexact = [(at, error) for at, arg in enumerate(node.args) if (error := errors[arg])]
    if not inexact:
        return None
    if node.op == "stage" and inexact[0][0] == 0:
        own = Node("stage", f64, (inexact[0][1], *node.args[1:]), node.attr)
        return functools.reduce(_add, (_effect(node, at, error) for at, error in inexact[1:]), own)
    if node.op == "scan":
        steps = node.attr.axis.extent - node.attr.position if node.attr.reverse else node.attr.position + 1
        worst = _highest_so_far(node, [error for _, error in inexact])
        return _mul(worst, Node("index", f64, attr=steps * SCAN_GAIN))
    if node.op == "reduce":
        error, kind = inexact[0][1], node.attr.kind
        if kind == "mul":
            widest = _over(node, "mul", _add(_magnitude(node.args[0]), error))
            return _magnitude(Node("sub", f64, (widest, _magnitude(node))))
        return _over(node, "add" if kind == "add" else "max", error)
    return functools.reduce(_add, (_effect(node, at, error) for at, error in inexact))


def _effect(node: Node, at: int, error: Node) -> Node:
    """What an error in one argument does to the result."""
    if node.op == "table" and at == 1:
        return Node("table", f64, (node.args[0], error), node.attr)
    if node.op == "table" or (node.op in ("load", "entry", "stage") and at):
        # An index in doubt may pick any element.
        return Node("select", f64, (_less(_number(0), error), _number(np.inf), _number(0)))
    arg, moves = node.args[at], []
    for direction in ("add", "sub"):
        moved = Node("cast", arg.dtype, (Node(direction, f64, (_wide(arg), error)),))
        moved = Node("select", arg.dtype, (_less(_number(0), error), moved, arg))
        result = Node(node.op, node.dtype, (*node.args[:at], moved, *node.args[at + 1 :]), node.attr)
        moves.append(_magnitude(Node("sub", f64, (_wide(result), _wide(node)))))
    return Node("max", f64, tuple(moves))


def _highest_so_far(scan: Node, values: list[Node]) -> Node:
    """The scan, with one more state: the highest that any of these values of its steps has been."""
    count, name = len(scan.attr.states), f"highest {scan.attr.states[0]}"
    before = Node("state", f64, attr=State(name, scan.attr.axis.name))
    highest = functools.reduce(lambda a, b: Node("max", f64, (a, b)), values, before)
    longer = scan.attr._replace(states=(*scan.attr.states, name), component=count)
    return Node("scan", f64, (*scan.args[:count], _number(0), *scan.args[count:], highest), longer)


def _inlined(body: Node, arguments: Mapping[Node, Node]) -> Node:
    done = dict(arguments)
    for node in walk([body], lambda node: node not in arguments):
        done[node] = Node(node.op, node.dtype, tuple(done[arg] for arg in node.args), node.attr)
    return done[body]


def _over(reduction: Node, kind: str, term: Node) -> Node:
    return Node("reduce", f64, (term,), Reduction(kind, reduction.attr.axis))


def _ulps(value: Node, dtype: DType, count: int) -> Node:
    limits = np.finfo(dtype.numpy)
    # f32 subnormals may be flushed to zero.
    least = limits.smallest_subnormal if dtype.bits == 16 else limits.smallest_normal
    return _add(_mul(_magnitude(value), _number(count * float(limits.eps))), _number(float(least)))


def _number(value: float) -> Node:
    return Node("const", f64, attr=np.float64(value).tobytes())


def _wide(node: Node) -> Node:
    return node if node.dtype == f64 else Node("cast", f64, (node,))


def _magnitude(node: Node) -> Node:
    return Node("abs", f64, (_wide(node),))


def _less(left: Node, right: Node) -> Node:
    return Node("lt", boolean, (left, right))


def _add(left: Node, right: Node) -> Node:
    return Node("add", f64, (left, right))


def _mul(left: Node, right: Node) -> Node:
    return Node("mul", f64, (left, right))
