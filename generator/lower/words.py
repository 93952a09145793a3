"""Words of bytes that lie side by side in memory, read with one load."""

from __future__ import annotations

from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.build import make
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import ZERO, greatest, least, poly


def join_loads(node: Node, args: tuple[Node, ...], vector: str | None, ragged: bool) -> Node:
    """A rule that reads the bytes of a word with one load where they lie side by side.

    With `ragged`, a border may cut through the word. Then the load's position has, after the address, the
    first byte that is inside and the first after those, and the fill is its last argument.
    """
    if node.op != "join" or any(arg.op != "load" or len(arg.args) > 1 for arg in args):
        return build.rebuild(node, args)
    buffer, (address,), guards = args[0].attr
    # Words that overlap from lane to lane, or that a border cuts, are better zipped from vectors of bytes.
    is_far_apart = (slope := address.slope(str(vector))) is not None and (
        slope.symbols or slope.offset >= len(args)
    )
    if vector in node.free and not (ragged and is_far_apart and not any(arg.attr.guards for arg in args)):
        return build.rebuild(node, args)
    common = tuple(guard for guard in guards if all(guard in arg.attr.guards for arg in args))
    moves = {guard: change for guard in guards for change in (1, -1) if guard + change in args[1].attr.guards}
    moves = {guard: change for guard, change in moves.items() if ragged and guard not in common}
    for at, arg in enumerate(args):
        expected = {*common, *(guard + at * change for guard, change in moves.items())}
        if (*arg.attr[:2], {*arg.attr.guards}, arg.args) != (buffer, (address + at,), expected, args[0].args):
            return build.rebuild(node, args)
    fill = make("join", *args[0].args * len(args), dtype=node.dtype) if guards else None
    if fill is None or not moves:
        return build.load(args[0].attr, node.dtype, fill)
    first = reduce(greatest, (-guard for guard, change in moves.items() if change > 0), ZERO)
    stop = reduce(least, (guard + 1 for guard, change in moves.items() if change < 0), poly(len(args)))
    return build.load(Access(buffer, (address, first, stop), common), node.dtype, fill, fill)


def whole_words(node: Node, args: tuple[Node, ...]) -> Node:
    """A rule that makes plain loads of the ragged words that turn out to be whole."""
    if node.op == "load" and node.attr.position[1:] == (0, node.dtype.size):
        return build.load(node.attr._replace(position=node.attr.position[:1]), node.dtype, args[0])
    return build.rebuild(node, args)
