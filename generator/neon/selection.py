"""Selects NEON intrinsics for the nodes of a lowered program, one 128-bit register at a time."""

from __future__ import annotations

import re
from collections.abc import Mapping

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import boolean, f16, plain
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.spans import wraps
from acl_gen.dsl.trace import Buffer

from ..c.code import Line, call
from ..c.inline_functions import call_function
from ..c.scalar import HINTS
from ..lower.expansions import expanded
from ..lower.ir.program import Remark
from ..lower.ir.statements import LaneStore
from ..lower.ir.values import DOTS, inlined, lane_of, splat
from . import conversions, masks, memory
from .across import across
from .cpus import DEFAULT_CPU, Cpu
from .instructions.arithmetic import SELECT, UNDEFINED_ON_OVERFLOW
from .instructions.lanes import GET_LANE, REPEAT, REPEAT_LANE
from .movement import move
from .patterns import PATTERNS
from .patterns.operands import constant_of
from .primitives import INSTRUCTIONS, SHIFTS_BY_CONSTANT, SHIFTS_BY_REGISTER
from .registers import Registers, held, intrinsic, lanes_in, register_type, reinterpret, wrapping_intrinsic
from .selector import Selector

_VECTOR_TYPE = re.compile(r"[a-z]+\d+x\d+(?:x(\d))?_t")
_C_OPERATORS_ON_FLOATS = ("add", "sub", "mul", "div", "neg")
_CHEAP_TO_EXPAND = (
    *("min", "max", "cast_sat", *DOTS),
    *("absolute_difference", "halving_add", "rounding_halving_add"),
)
_NUMBER_WORDS = {0: "zero", 1: "one", 2: "two", -1: "minus_one", 0.5: "one_half"}
_NUMBERS_IN_NAMES = range(1000)  # k255 reads well, and k2147483647 does not


class Neon(Selector):
    """Scalars that C has no operator for go through a register too, so that nothing calls libm."""

    def __init__(
        self, buffers: Mapping[str, Buffer] | None = None, names: Names | None = None, cpu: Cpu = DEFAULT_CPU
    ) -> None:
        super().__init__(buffers, names, cpu)
        self.vector_registers, self.has_long_indices = cpu.vector_registers, not cpu.is_32_bit
        self.remarks: dict[Remark, None] = {}  # the operations that went lane by lane

    @staticmethod
    def registers_of(ctype: str) -> int:
        found = _VECTOR_TYPE.fullmatch(ctype)
        return int(found[1] or 1) if found else 0

    def part_type(self, node: Node) -> str:
        return self.ctype(node.dtype) if node.lanes == 1 else register_type(held(node.dtype))

    def as_variable(self, node: Node) -> tuple[Registers, str]:
        if node.dtype == f16 and node.lanes > 1:  # as bits, GCC would copy a sum in each turn of its loop
            return [reinterpret(bits, held(f16), f16) for bits in self.parts(node)], register_type(f16)
        return super().as_variable(node)

    def parts(self, node: Node) -> Registers:
        if node.lanes == 1:
            return [self.scalar(node)]
        if node.dtype == boolean:
            return masks.mask(self, node, masks.natural_bits(node))
        return self.recursion.call(self._named_registers, node, key=node)

    def _named_registers(self, node: Node) -> Registers:
        registers = self._select_vector(node)
        if node in self.names:
            for register in registers:
                self.names.setdefault(register, self.names[node])
        return registers

    def store(self, store: LaneStore) -> list[Line]:
        return super().store(store) if store.lanes == 1 else memory.store(self, store)

    def select(self, node: Node) -> Node:
        if node.op == "lane" and node.dtype == boolean:
            return masks.lane(self, node)
        if node.op == "lane":
            return intrinsic(GET_LANE, held(node.dtype), *self.lane(node), ctype=self.ctype(node.dtype))
        if node.op == "across":
            return across(self, node)
        if self._needs_register(node):
            return intrinsic(GET_LANE, held(node.dtype), self.repeated(node), 0, ctype=self.ctype(node.dtype))
        return super().select(node)

    def _needs_register(self, node: Node) -> bool:
        if node.op == "call":
            return _fits_one_register(node) and any(arg.dtype.is_float for arg in node.args)
        if node.op == "cast":
            source = node.args[0].dtype
            return f16 in (node.dtype, source) or (source.is_float and node.dtype.is_integer)
        has_instruction = node.op == "fma" or node.op in INSTRUCTIONS
        has_operator = node.op in _C_OPERATORS_ON_FLOATS and node.dtype != f16
        return node.dtype.is_float and has_instruction and not has_operator

    def repeated(self, scalar: Node) -> Node:
        dtype = held(scalar.dtype)
        if scalar.op == "lane":
            return intrinsic(REPEAT_LANE, dtype, *self.lane(scalar), hint="repeated")
        if self._needs_register(scalar):
            lanes = lanes_in(dtype)
            args = tuple(splat(arg, lanes) for arg in scalar.args)
            return self.parts(Node(scalar.op, scalar.dtype, args, scalar.attr, lanes))[0]
        value = self.scalar(scalar)
        return intrinsic(REPEAT, dtype, value, hint=self._name_when_repeated(scalar))

    def _name_when_repeated(self, scalar: Node) -> str:
        if scalar in self.names:
            return f"v{self.names[scalar]}"
        if scalar.op == "scalar":
            return f"v{scalar.attr}"
        return _spoken(scalar.value) if scalar.op == "const" else "repeated"

    def _select_vector(self, node: Node) -> Registers:
        for pattern in PATTERNS.get(node.op, ()):
            if registers := pattern(self, node):
                return registers
        return move(self, node) or self._arithmetic(node) or self._conversion(node) or self._by_parts(node)

    def _arithmetic(self, node: Node) -> Registers | None:
        op, dtype, hint = node.op, held(node.dtype), HINTS.get(node.op, "value")
        if op in INSTRUCTIONS and self.has(INSTRUCTIONS[op], dtype):
            instruction = INSTRUCTIONS[op]
            may_overflow = instruction in UNDEFINED_ON_OVERFLOW and dtype.kind == "int" and wraps(node)
            emit = wrapping_intrinsic if may_overflow else intrinsic
            return [
                emit(instruction, dtype, *operands, hint=hint)
                for operands in self.side_by_side(*self.arguments(node))
            ]
        match op:
            case "shl" | "shr" | "shr_round":
                return self._shift(node)
            case "neg":
                zero = splat(build.const(0, node.dtype), node.lanes)
                return self.parts(Node("sub", dtype, (zero, *node.args), None, node.lanes))
            case "select":
                condition, *choices = node.args
                chosen = zip(
                    masks.mask(self, condition, dtype.bits), self.side_by_side(*choices), strict=True
                )
                return [intrinsic(SELECT, dtype, mask, *pair, hint=hint) for mask, pair in chosen]
            case "keep":
                name = self.helper("keep", f"rounded_{dtype}x{lanes_in(dtype)}", register_type(dtype))
                products = self.parts(node.args[0])
                return [call(name, register_type(dtype), product, hint="product") for product in products]
            case "call" if _fits_one_register(node):
                return [
                    call_function(self, node.attr, list(operands), lanes_in(dtype))
                    for operands in self.side_by_side(*self.arguments(node))
                ]
            case "call":
                return self.parts(inlined(node))
        return None

    def _shift(self, node: Node) -> Registers:
        (value, count), dtype, hint = node.args, held(node.dtype), HINTS[node.op]
        constant = constant_of(count)
        if constant == 0:
            return self.parts(value)
        if constant is not None:
            return self.lanewise(SHIFTS_BY_CONSTANT[node.op], dtype, value, last=(constant,), hint=hint)
        leftwards = count if node.op == "shl" else _negated(count)
        signed = plain("int", dtype.bits)
        counts = [reinterpret(register, dtype, signed) for register in self.parts(leftwards)]
        return [
            intrinsic(SHIFTS_BY_REGISTER[node.op], dtype, *operands, hint=hint)
            for operands in zip(self.parts(value), counts, strict=True)
        ]

    def _conversion(self, node: Node) -> Registers | None:
        if node.op not in ("cast", "cast_sat"):
            return None
        (value,), source, target, lanes = node.args, node.args[0].dtype, node.dtype, node.lanes
        if source.is_float and target.is_integer:
            if value.op in conversions.ROUNDING_CONVERSIONS:
                return conversions.to_integers(self.parts(value.args[0]), source, target, lanes, value.op)
            return conversions.to_integers(self.parts(value), source, target, lanes, "trunc")
        if source.is_float:
            return conversions.between_floats(self.parts(value), source, target, lanes)
        if target.is_float:
            return conversions.to_floats(self.parts(value), source, target, lanes)
        convert = conversions.wrap if node.op == "cast" else conversions.saturate
        return convert(self.parts(value), source, target, lanes)

    def _by_parts(self, node: Node) -> Registers:
        """What NEON lacks for this type: from simpler operations if they are cheap, else lane by lane."""
        if node.op in _CHEAP_TO_EXPAND:
            return self.parts(expanded(node))
        self.remarks[Remark("", node.op, cause=str(node.args[0].dtype))] = None
        lanes = [
            Node(node.op, node.dtype, tuple(lane_of(arg, at) for arg in node.args))
            for at in range(node.lanes)
        ]
        return self.parts(Node("vector", node.dtype, tuple(lanes), None, node.lanes))


def _fits_one_register(node: Node) -> bool:
    return all(each.dtype.bits == node.dtype.bits and each.dtype != boolean for each in (node, *node.args))


def _negated(count: Node) -> Node:
    if count.op == "splat":
        return splat(build.make("neg", count.args[0]), count.lanes)
    return build.make("neg", count)


def _spoken(value: float) -> str:
    """A name for a constant's register."""
    if value in _NUMBER_WORDS:
        return _NUMBER_WORDS[value]
    return f"k{int(value)}" if value in _NUMBERS_IN_NAMES else "k"
