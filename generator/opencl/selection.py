"""Selects OpenCL C for the nodes of a lowered program.

f16 is held as its bits. A vector of conditions is a vector of signed integers, all ones where it holds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, boolean, f16, f32, f64, plain, s32, s64, u32, u64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import wraps

from ..c.code import Line, call, code, number, pointer
from ..c.inline_functions import call_function
from ..c.scalar import HINTS, LIBM, OPERATORS
from ..lower.expansions import expanded
from ..lower.ir.program import LoopProgram
from ..lower.ir.statements import Allocate, Barrier, LaneStore
from ..lower.ir.values import inlined, splat
from ..lower.packed import Packed
from . import long_pairs, memory, patterns
from .costs import VECTOR_BYTES
from .device import Device
from .selector import INTEGERS, OpenCLSelector

_COMPARISONS = ("lt", "le", "eq")
_INTEGER_FUNCTIONS = ("min", "max", "add_sat", "sub_sat", "clz", "popcount", "mul_hi")
_SUFFIXES = {u32: "u", s64: "L", u64: "uL"}
_ROUNDINGS = {"rint": "_rte", "floor": "_rtn", "ceil": "_rtp", "trunc": ""}


class OpenCL(OpenCLSelector):
    def __init__(
        self, program: LoopProgram, packed: Sequence[Packed], device: Device, index_type: str
    ) -> None:
        super().__init__(program, packed, device)
        self.index_type = index_type

    def array(self, array: Allocate, name: str) -> str:
        if not array.is_local:
            return super().array(array, name)
        aligned = f"__attribute__((aligned({VECTOR_BYTES})))"
        return f"__local {self.ctype(array.dtype)} {name}[{array.size}] {aligned};"

    def barrier(self, barrier: Barrier) -> str:
        if barrier.orders_operands:
            return "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
        return "barrier(CLK_LOCAL_MEM_FENCE);"

    def part_type(self, node: Node) -> str:
        is_mask = node.dtype == boolean and node.lanes > 1
        return self.vector_type(self._mask_type(node) if is_mask else node.dtype, node.lanes)

    def lowest(self, dtype: DType) -> str:
        return f"{INTEGERS[dtype.bits].upper()}_MIN"

    def literal_suffix(self, dtype: DType) -> str:
        return _SUFFIXES.get(dtype.storage, "")

    def literal(self, node: Node) -> Node:
        if not self.device.has_long and long_pairs.is_long(node.dtype):
            return code(
                f"(uint2)({node.value & u32.max:#x}u, {node.value >> u32.bits & u32.max:#x}u)",
                "uint2",
                form="free",
            )
        if node.dtype == f32 and math.isinf(node.value):
            return code("-INFINITY" if node.value < 0 else "INFINITY", "float", form="free")
        return super().literal(node)

    def arguments(self, node: Node) -> list[Node]:
        """The program turns contraction off, so products stay rounded."""
        return list(node.args)

    def store(self, store: LaneStore) -> list[Line]:
        if not self.device.has_long:
            store = replace(store, computed=tuple(map(long_pairs.as_index, store.computed)))
        if store.combine:
            place = pointer(store.buffer, store.address, *map(self.scalar, store.computed))
            return [Line(f"atomic_{store.combine}({{0}}, {{1}});", (place, self.typed(store.values[0])))]
        return super().store(store) if store.lanes == 1 else memory.store(self, store)

    def select(self, node: Node) -> Node:
        if not self.device.has_long and (in_words := long_pairs.select(self, node)):
            return in_words
        if node.op in ("const", "scalar", "variable", "test"):
            return super().select(node)
        return (
            self._movement(node)
            or patterns.select(self, node)
            or self._conversion(node)
            or self._builtin(node)
            or (super().select(node) if node.lanes == 1 else self._vector_operation(node))
        )

    def lacking(self, node: Node) -> Node:
        return self.scalar(expanded(node))

    def _movement(self, node: Node) -> Node | None:
        ctype = self.part_type(node)
        match node.op:
            case "index" if ctype == self.index_type:
                return number(node.attr)
            case "query" if self.index_type == "int":
                return call(self.inline_function("id", s32, 1), "int", node.attr)
            case "query":
                return code(node.attr, ctype)
            case "load":
                return memory.load(self, node)
            case "field":
                return self.scalar(memory.field(node))
            case "lane":
                whole = self.scalar(node.args[0])
                text = f"{{0}}.s{node.attr:x}"
                if node.dtype == boolean:
                    return code(f"{text} != 0", ctype, whole, form="infix", hint="condition")
                loose = whole.op == "code" and whole.attr.form in ("infix", "prefix")
                return code(text, ctype, whole, form="prefix" if loose else "free")
            case "shuffle":
                order = "".join(f"{lane:x}" for lane in node.attr)
                return code(
                    f"{{0}}.s{order}", ctype, self.scalar(node.args[0]), form="prefix", hint="reversed"
                )
            case "regroup":
                return call(f"as_{ctype}", ctype, self.scalar(node.args[0]), hint="bits")
            case "vector" if node.dtype != boolean and any(arg.op == "lane" for arg in node.args):
                return self._swizzled(node)
            case "splat" | "vector":
                each = "-({})" if node.dtype == boolean else "{}"
                listed = ", ".join(each.format(f"{{{at}}}") for at in range(len(node.args)))
                form: Literal["free", "call"] = "free" if node.op == "splat" else "call"
                return code(
                    f"({ctype})({listed})", ctype, *map(self.scalar, node.args), form=form, hint="lanes"
                )
            case "call" if node.lanes > 1 and any(each.dtype == boolean for each in (node, *node.args)):
                return self.scalar(inlined(node))
            case "call":
                args = [self.scalar(splat(arg, node.lanes)) for arg in node.args]
                return call_function(self, node.attr, args, node.lanes)
        return None

    def _swizzled(self, node: Node) -> Node:
        """With neighbouring lanes that come from one vector picked in one go."""
        parts, args = [], list[Node]()
        for source, run in groupby(node.args, lambda arg: arg.args[0] if arg.op == "lane" else None):
            lanes = [*run]
            while lanes:
                count = 1 << len(lanes).bit_length() - 1 if source else 1
                picked = "".join(f"{lane.attr:x}" for lane in lanes[:count]) if source and count > 1 else ""
                parts.append(f"{{{len(args)}}}" + (f".s{picked}" if picked else ""))
                args.append(self.scalar(source if source and picked else lanes[0]))
                del lanes[:count]
        ctype = self.part_type(node)
        return code(f"({ctype})({', '.join(parts)})", ctype, *args, form="infix", hint="lanes")

    def _conversion(self, node: Node) -> Node | None:
        if node.op not in ("cast", "cast_sat", "bitcast", "truncate"):
            return None
        (value,), target, lanes, ctype = node.args, node.dtype, node.lanes, self.part_type(node)
        source = value.dtype
        if node.op == "bitcast":
            same = self.part_type(value) == ctype
            return self.scalar(value) if same else call(f"as_{ctype}", ctype, self.typed(value), hint="bits")
        if source == f16 and target != f32:
            return self.scalar(Node("cast", target, (Node("cast", f32, (value,), None, lanes),), None, lanes))
        if source == f16:
            return call(self.inline_function("widen", f16, lanes), ctype, self.scalar(value), hint="widened")
        if target == f16:
            real = f64 if source == f64 else f32
            value = value if source.is_float else Node("cast", real, (value,), None, lanes)
            return call(self.inline_function("narrow", real, lanes, "to_f16"), ctype, self.scalar(value))
        if node.op == "cast" and source.is_float and target.is_integer:
            rounding = _ROUNDINGS.get(value.op, "")
            value = value.args[0] if value.op in _ROUNDINGS else value
            name = self.inline_function(
                "saturate", source, lanes, f"to_{target}{rounding}", result=ctype, rounding=rounding
            )
            return call(name, ctype, self.scalar(value), hint="converted")
        if node.op == "cast_sat" and source.kind == "uint":
            return self.lacking(node)  # NVIDIA's compiler can drop the sign of convert_T_sat's argument
        if node.op == "cast_sat":
            return call(f"convert_{ctype}_sat", ctype, self.typed(value), hint="narrowed")
        if lanes == 1:
            return None
        if source.is_integer and target.is_integer and source.bits == target.bits:
            return call(f"as_{ctype}", ctype, self.scalar(value), hint="bits")
        return call(f"convert_{ctype}", ctype, self.scalar(value), hint="converted")

    def _builtin(self, node: Node) -> Node | None:
        ctype, hint = self.part_type(node), HINTS.get(node.op, "value")
        if node.op in LIBM and node.dtype.is_float:
            return call(LIBM[node.op], ctype, *map(self.scalar, node.args), hint=hint)
        if node.op in _INTEGER_FUNCTIONS and node.dtype.is_integer:
            return call(node.op, ctype, *map(self.typed, node.args), hint=hint)
        return None

    def _vector_operation(self, node: Node) -> Node:
        op, dtype, ctype, hint = node.op, node.dtype, self.part_type(node), HINTS.get(node.op, "value")
        if op == "select":
            condition, *choices = node.args
            own = self._mask_type(node) if dtype == boolean else plain("int", dtype.bits)
            chosen, other = (
                self._mask(arg, own) if dtype == boolean else self.scalar(arg) for arg in choices
            )
            if condition.op == "splat":
                uniform = self.scalar(condition.args[0])
                return code("{0} ? {1} : {2}", ctype, uniform, chosen, other, form="infix", hint=hint)
            return call("select", ctype, other, chosen, self._mask(condition, own), hint=hint)
        if (op not in OPERATORS and op not in ("neg", "not")) or (op == "div" and dtype.is_integer):
            return self.lacking(node)
        if node.args[0].dtype == boolean:
            args = [self._mask(arg, self._mask_type(node)) for arg in node.args]
            return _applied(op, ctype, args, "condition")
        if op in ("add", "sub", "mul", "neg", "shl") and dtype.kind == "int" and (wraps(node) or op == "shl"):
            # Signed overflow is undefined, so what may wrap is computed unsigned.
            bits = plain("uint", dtype.bits)
            unsigned = Node(op, bits, tuple(_viewed(arg, bits) for arg in node.args), None, node.lanes)
            return call(f"as_{ctype}", ctype, self.scalar(unsigned), hint=hint)
        # An operator widens a scalar by itself, but only one that has the type of the lanes.
        bare = [arg.op == "splat" and arg.dtype.bits >= 32 for arg in node.args]
        if bare[-1] or op in ("shl", "shr"):
            bare[0] = False  # one argument must be a vector, and a shifted one always
        args = [
            self.scalar(arg.args[0] if is_bare else arg) for arg, is_bare in zip(node.args, bare, strict=True)
        ]
        return _applied(op, ctype, args, hint)

    def _mask_type(self, condition: Node) -> DType:
        own = _type_of_comparison(condition)
        return own if self.device.has_long or own.bits <= s32.bits else s32

    def _mask(self, condition: Node, dtype: DType) -> Node:
        if condition.op in ("splat", "vector"):
            ends = build.const(-1, dtype), build.const(0, dtype)
            lanes = tuple(build.make("select", arg, *ends) for arg in condition.args)
            return self.scalar(Node(condition.op, dtype, lanes, None, condition.lanes))
        mask, ctype = self.scalar(condition), self.vector_type(dtype, condition.lanes)
        return mask if mask.attr.ctype == ctype else call(f"convert_{ctype}", ctype, mask, hint="mask")


def _applied(op: str, ctype: str, args: Sequence[Node], hint: str) -> Node:
    if op in ("neg", "not"):
        return code(f"{'-' if op == 'neg' else '~'}{{0}}", ctype, *args, form="prefix", hint=hint)
    return code(f"{{0}} {OPERATORS[op]} {{1}}", ctype, *args, form="infix", hint=hint)


def _viewed(value: Node, dtype: DType) -> Node:
    if value.op == "splat":
        return splat(build.cast(value.args[0], dtype), value.lanes)
    return Node("bitcast", dtype, (value,), None, value.lanes)


def _type_of_comparison(condition: Node) -> DType:
    """That of the first comparison that it is made of."""
    while condition.op not in _COMPARISONS:
        if condition.op == "call":
            condition = condition.attr.body
            continue
        parts = [arg for arg in condition.args if arg.dtype == boolean and arg.op not in ("splat", "vector")]
        if not parts or condition.op in ("splat", "vector"):
            return s32
        condition = parts[0]
    return plain("int", condition.args[0].dtype.bits)
