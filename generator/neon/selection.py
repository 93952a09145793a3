"""Selects NEON intrinsics for the nodes of a lowered program, one 128-bit register at a time."""

from __future__ import annotations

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
from ..lower.ir.values import inlined, lane_of, splat
from . import conversions, masks, memory
from .across import across
from .cpus import DEFAULT_CPU, Cpu
from .movement import move
from .patterns import PATTERNS, constant_of
from .registers import Registers, held, intrinsic, lanes_in, register_type, reinterpret, unsigned
from .selector import Selector

_FLOATS = "f32 f64"
_UP_TO_32 = "u8 s8 u16 s16 u32 s32"
_INTEGERS = f"{_UP_TO_32} u64 s64"
_NUMBERS = f"{_INTEGERS} {_FLOATS}"

# For each primitive that is one instruction: the intrinsic, and the types that have it.
INSTRUCTIONS = {
    "add": ("vaddq", _NUMBERS),
    "sub": ("vsubq", _NUMBERS),
    "mul": ("vmulq", f"{_UP_TO_32} {_FLOATS}"),
    "div": ("vdivq", _FLOATS),
    "neg": ("vnegq", _FLOATS),
    "abs": ("vabsq", _FLOATS),
    "min": ("vminq", f"{_UP_TO_32} {_FLOATS}"),
    "max": ("vmaxq", f"{_UP_TO_32} {_FLOATS}"),
    "sqrt": ("vsqrtq", _FLOATS),
    "floor": ("vrndmq", _FLOATS),
    "ceil": ("vrndpq", _FLOATS),
    "trunc": ("vrndq", _FLOATS),
    "rint": ("vrndnq", _FLOATS),
    "round_away": ("vrndaq", _FLOATS),
    "and": ("vandq", _INTEGERS),
    "or": ("vorrq", _INTEGERS),
    "xor": ("veorq", _INTEGERS),
    "not": ("vmvnq", _UP_TO_32),
    "add_sat": ("vqaddq", _INTEGERS),
    "sub_sat": ("vqsubq", _INTEGERS),
    "doubling_high": ("vqrdmulhq", "s16 s32"),
    "absolute_difference": ("vabdq", _UP_TO_32),
    "halving_add": ("vhaddq", _UP_TO_32),
    "rounding_halving_add": ("vrhaddq", _UP_TO_32),
    "clz": ("vclzq", _UP_TO_32),
}
_SHIFTS = {"shl": ("vshlq_n", "vshlq"), "shr": ("vshrq_n", "vshlq"), "shr_round": ("vrshrq_n", "vrshlq")}


class Neon(Selector):
    """Scalars that C has no operator for go through a register too, so that nothing calls libm."""

    def __init__(
        self, buffers: Mapping[str, Buffer] | None = None, names: Names | None = None, cpu: Cpu = DEFAULT_CPU
    ) -> None:
        super().__init__(buffers, names, cpu)
        self.remarks: dict[Remark, None] = {}  # the operations that went lane by lane

    def part_type(self, node: Node) -> str:
        return self.ctype(node.dtype) if node.lanes == 1 else register_type(held(node.dtype))

    def parts(self, node: Node) -> Registers:
        if node.lanes == 1:
            return [self.scalar(node)]
        if node.dtype == boolean:
            return masks.mask(self, node, masks.natural_bits(node))
        return self.recursion.call(self._named_registers, node, key=node)

    def _named_registers(self, node: Node) -> Registers:
        registers = self._select_vector(node)
        for register in registers if node in self.names else ():
            self.names.setdefault(register, self.names[node])
        return registers

    def store(self, store: LaneStore) -> list[Line]:
        return super().store(store) if store.lanes == 1 else memory.store(self, store)

    def select(self, node: Node) -> Node:
        if node.op == "lane" and node.dtype == boolean:
            return masks.lane(self, node)
        if node.op == "lane":
            return call(f"vgetq_lane_{held(node.dtype)}", self.ctype(node.dtype), *self.lane(node))
        if node.op == "across":
            return across(self, node)
        if self._needs_register(node):
            return call(f"vgetq_lane_{held(node.dtype)}", self.ctype(node.dtype), self.repeated(node), 0)
        return super().select(node)

    def _needs_register(self, node: Node) -> bool:
        if node.op == "call":
            return _fits_one_register(node) and any(arg.dtype.is_float for arg in node.args)
        if node.op == "cast":
            return f16 in (node.dtype, node.args[0].dtype) or (
                node.args[0].dtype.is_float and node.dtype.is_integer
            )
        operator = node.op in ("add", "sub", "mul", "div", "neg")
        return node.dtype.is_float and not operator and (node.op == "fma" or node.op in INSTRUCTIONS)

    def repeated(self, scalar: Node) -> Node:
        dtype = held(scalar.dtype)
        if scalar.op == "lane":
            return intrinsic("vdupq_laneq", dtype, *self.lane(scalar), hint="repeated")
        if self._needs_register(scalar):
            lanes = lanes_in(dtype)
            args = tuple(splat(arg, lanes) for arg in scalar.args)
            return self.parts(Node(scalar.op, scalar.dtype, args, scalar.attr, lanes))[0]
        hint = self.names.get(scalar) or {"scalar": scalar.attr, "const": _spoken(scalar)}.get(
            scalar.op, "repeated"
        )
        return intrinsic(
            "vdupq_n",
            dtype,
            self.scalar(scalar),
            hint=f"v{hint}" if scalar.op == "scalar" or scalar in self.names else hint,
        )

    def _select_vector(self, node: Node) -> Registers:
        for pattern in PATTERNS.get(node.op, ()):
            if registers := pattern(self, node):
                return registers
        return move(self, node) or self._arithmetic(node) or self._conversion(node) or self._by_parts(node)

    def _arithmetic(self, node: Node) -> Registers | None:
        op, dtype, hint = node.op, held(node.dtype), HINTS.get(node.op, "value")
        if op in INSTRUCTIONS and dtype.name in INSTRUCTIONS[op][1].split():
            return self._wrapping(node) or self.lanewise(
                INSTRUCTIONS[op][0], dtype, *self.arguments(node), hint=hint
            )
        if op in _SHIFTS:
            value, count = node.args
            if (immediate := constant_of(count)) is not None:
                return (
                    self.lanewise(_SHIFTS[op][0], dtype, value, extra=immediate, hint=hint)
                    if immediate
                    else self.parts(value)
                )
            signed = plain("int", dtype.bits)
            count = count if op == "shl" else _negated(count)
            counts = [reinterpret(register, dtype, signed) for register in self.parts(count)]
            return [
                intrinsic(_SHIFTS[op][1], dtype, *row, hint=hint)
                for row in zip(self.parts(value), counts, strict=True)
            ]
        zero = splat(build.const(0, node.dtype), node.lanes)
        match op:
            case "neg":
                return self.parts(Node("sub", dtype, (zero, *node.args), None, node.lanes))
            case "abs":
                return self.lanewise("vabsq", dtype, *node.args, hint=hint)
            case "select":
                rows = zip(
                    masks.mask(self, node.args[0], dtype.bits), *map(self.parts, node.args[1:]), strict=True
                )
                return [intrinsic("vbslq", dtype, *row, hint=hint) for row in rows]
            case "keep":
                name = self.helper("keep", f"rounded_{dtype}x{lanes_in(dtype)}", register_type(dtype))
                return [call(name, register_type(dtype), r, hint="product") for r in self.parts(node.args[0])]
            case "call" if _fits_one_register(node):
                rows = zip(*map(self.parts, self.arguments(node)), strict=True)
                return [call_function(self, node.attr, list(row), lanes_in(dtype)) for row in rows]
            case "call":
                return self.parts(inlined(node))
        return None

    def _wrapping(self, node: Node) -> Registers | None:
        """GCC writes these intrinsics with C's operators, so a signed one must not overflow."""
        if node.op not in ("add", "sub", "mul") or node.dtype.kind != "int" or not wraps(node):
            return None
        bits = unsigned(node.dtype.bits)
        columns = [[reinterpret(r, node.dtype, bits) for r in self.parts(arg)] for arg in node.args]
        results = [
            intrinsic(INSTRUCTIONS[node.op][0], bits, *row, hint=HINTS[node.op])
            for row in zip(*columns, strict=True)
        ]
        return [reinterpret(result, bits, node.dtype) for result in results]

    def _conversion(self, node: Node) -> Registers | None:
        if node.op not in ("cast", "cast_sat"):
            return None
        (value,), source, target, lanes = node.args, node.args[0].dtype, node.dtype, node.lanes
        if source.is_float and target.is_integer:
            rounding, real = (
                (value.op, value.args[0])
                if value.op in conversions.ROUNDING_CONVERSIONS
                else ("trunc", value)
            )
            return conversions.to_integers(self.parts(real), source, target, lanes, rounding)
        if source.is_float:
            return conversions.between_floats(self.parts(value), source, target, lanes)
        if target.is_float:
            return conversions.to_floats(self.parts(value), source, target, lanes)
        convert = conversions.wrap if node.op == "cast" else conversions.saturate
        return convert(self.parts(value), source, target, lanes)

    def _by_parts(self, node: Node) -> Registers:
        """What NEON lacks for this type: from simpler operations if they are cheap, else lane by lane."""
        if node.op in ("min", "max", "cast_sat", "sdot", "udot"):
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


def _spoken(constant: Node) -> str:
    """A name for a constant's register."""
    value = constant.value
    words = {0: "zero", 1: "one", 2: "two", -1: "minus_one", 0.5: "one_half"}
    return words.get(value) or (f"k{int(value)}" if value in range(1000) else "k")
