"""Loads and stores of vectors. Where an address is known to be aligned, they go through a vector pointer."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, u32
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import Poly, poly

from ..c.code import Line, call, number, pointer
from ..lower.ir.statements import LaneStore
from ..lower.ir.values import lane_of, splat, vector, wide_load
from .align_loads import alignment_of, solid_bytes
from .selector import OpenCLSelector

_WORD_BYTES = 4


def _way(opencl: OpenCLSelector, buffer: str, address: Poly, dtype: DType, lanes: int) -> str:
    """One of "aligned", "local" (and aligned), "checked" (the address is tested), or "" for vloadN."""
    array, is_aligned = (
        opencl.arrays.get(buffer),
        alignment_of(buffer, address, opencl.program) % (dtype.size * lanes) == 0,
    )
    if array or opencl.buffers[buffer].data is not None:
        return "local" if array and array.is_local and is_aligned else ""
    if is_aligned:
        return "aligned"
    # Some drivers take vloadN apart into elements, which is slow for small ones.
    return "checked" if opencl.buffers[buffer].dtype.size < _WORD_BYTES <= dtype.size * lanes else ""


def _bytes_left(opencl: OpenCLSelector, node: Node) -> Poly | None:
    """From a load's address to the end of its buffer, if the words around it may be read."""
    buffer, (address,), _ = node.attr
    total, size = solid_bytes(buffer, opencl.program), opencl.buffers[buffer].dtype.size
    is_safe = total and len(node.args) < 2 and opencl.program.alignment.get(buffer, size) >= _WORD_BYTES
    return total - address * size if is_safe else None


def load(opencl: OpenCLSelector, node: Node) -> Node:
    buffer, (address, *count), _ = node.attr
    stored, ctype = opencl.buffers[buffer].dtype.storage, opencl.part_type(node)
    lanes = node.lanes * node.dtype.size // stored.size
    if lanes == 1:
        return opencl.guarded(node, opencl.read(node), opencl.scalar, ctype)
    source, own = (
        pointer(buffer, address, *map(opencl.scalar, node.args[1:])),
        opencl.vector_type(stored, lanes),
    )
    if count:
        is_table = opencl.buffers[buffer].data is not None
        prefix, space = ("load_partial_entries", "__constant") if is_table else ("", "__global const")
        name = opencl.inline_function("load_partial", stored, lanes, prefix, space=space)
        read = call(name, own, source, number(*count), hint=buffer)
    elif way := _way(opencl, buffer, address, stored, lanes):
        if way == "aligned" and lanes != node.lanes:
            name = opencl.inline_function("load_words", node.dtype, node.lanes)
            return opencl.guarded(node, call(name, ctype, source, hint=buffer), opencl.scalar, ctype)
        if way == "checked" and (left := _bytes_left(opencl, node)) is not None:
            name = opencl.inline_function("load_shifted", stored, lanes)
            read = call(name, own, source, number(left), hint=buffer)
        else:
            read = call(opencl.inline_function(f"load_{way}", stored, lanes), own, source, hint=buffer)
    else:
        read = call(f"vload{lanes}", own, 0, source, hint=buffer)
    read = read if own == ctype else call(f"as_{ctype}", ctype, read, hint=buffer)
    return opencl.guarded(node, read, opencl.scalar, ctype)


def as_words(opencl: OpenCLSelector, node: Node) -> Node | None:
    """An aligned load of narrow integers as one of whole words, which a GPU need not take apart."""
    count = node.lanes * node.dtype.size // 4
    if node.op != "load" or not node.dtype.is_integer or node.dtype.size > 2 or not count:
        return None
    buffer, (address, *partial), _ = node.attr
    fill = node.args[0].args[0] if node.args and node.args[0].op == "splat" else None
    if partial or _way(opencl, buffer, address, node.dtype, node.lanes) != "aligned":
        return None
    if not node.args:
        return Node("load", u32, (), node.attr, count)
    if fill is None or fill.op != "const":
        return None
    word = Node("const", u32, attr=fill.attr * (4 // node.dtype.size))
    return Node("load", u32, (splat(word, count), *node.args[1:]), node.attr, count)


def field(node: Node) -> Node:
    """Every so manyth element, picked from whole vectors that the other fields share."""
    (stride, place), (group,), lanes = node.attr, node.args, node.lanes
    buffer, (address,), _ = group.attr
    group = Node("load", group.dtype, tuple(lane_of(arg, 0) for arg in group.args), group.attr)
    parts = [wide_load(Access(buffer, (address + at * lanes,)), group, lanes) for at in range(stride)]
    return vector([lane_of(parts[at // lanes], at % lanes) for at in range(place, stride * lanes, stride)])


def store(opencl: OpenCLSelector, write: LaneStore) -> list[Line]:
    dtype, lanes, values = write.values[0].dtype, write.values[0].lanes, list(write.values)
    if len(values) > 1:
        elements = [lane_of(value, lane) for lane in range(lanes) for value in values]
        parts = [tuple(elements[at : at + lanes]) for at in range(0, len(elements), lanes)]
        values = [Node("vector", dtype, part, None, lanes) for part in parts]
    lines = []
    for at, value in enumerate(values):
        address = write.address + at * lanes
        operands = opencl.scalar(value), pointer(write.buffer, address, *map(opencl.scalar, write.computed))
        if write.count is not None or write.skipped != 0:
            span = write.skipped, poly(lanes) if write.count is None else write.count
            name = opencl.inline_function("store_partial", dtype, lanes)
            lines.append(Line(f"{name}({{0}}, {{1}}, {{2}}, {{3}});", (*operands, *map(number, span))))
        elif way := _way(opencl, write.buffer, address, dtype, lanes):
            name = opencl.inline_function(f"store_{way}", dtype, lanes)
            lines.append(Line(f"{name}({{0}}, {{1}});", operands))
        else:
            lines.append(Line(f"vstore{lanes}({{0}}, 0, {{1}});", operands))
    return lines
