"""Lanewise values in streaming mode. Every lane has 32 bits, and holds a narrower value widened."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, boolean, f16, f32, s8, s32, s64, u8, u32
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.poly import ZERO, Apply, Poly, poly
from acl_gen.dsl.spans import span, wraps
from acl_gen.dsl.trace import Store

from ...c.names import Namer
from ...c.scalar import HINTS, ScalarC
from ...lower.expansions import expand
from ...lower.ir.values import inlined
from .product import TILE_COLUMNS, Unsuited

ALL = "svptrue_b32()"
# These take a predicate first.
_INTRINSICS = {
    "add": "svadd_x", "sub": "svsub_x", "mul": "svmul_x", "neg": "svneg_x", "abs": "svabs_x",
    "min": "svmin_x", "max": "svmax_x", "and": "svand_x", "or": "svorr_x", "xor": "sveor_x", "not": "svnot_x",
    "sqrt": "svsqrt_x", "floor": "svrintm_x", "ceil": "svrintp_x", "trunc": "svrintz_x", "rint": "svrintn_x",
    "round_away": "svrinta_x", "fma": "svmad_x", "lt": "svcmplt", "le": "svcmple", "eq": "svcmpeq",
}  # fmt: skip
_ON_WORDS = {"add_sat": "svqadd", "sub_sat": "svqsub", "doubling_high": "svqrdmulh"}
_ON_CONDITIONS = {"and": "svand_z", "or": "svorr_z", "xor": "sveor_z", "not": "svnot_z"}
_MAY_LEAVE_THEIR_TYPE = ("add", "sub", "mul", "neg", "abs", "not", "shl", "cast", "bitcast")
_SIZE_LETTERS = {8: "b", 16: "h"}


def lane_type(dtype: DType) -> DType:
    """f16 is held as its bits."""
    if dtype.bits > 32:
        raise Unsuited
    return dtype if dtype in (f32, u32) else u32 if dtype == f16 else s32


def vector_type(dtype: DType) -> str:
    return "svbool_t" if dtype == boolean else f"sv{lane_type(dtype).kind}32_t"


def as_type(value: str, held: DType, wanted: DType) -> str:
    return value if held == wanted else f"svreinterpret_{wanted}({value})"


def slope_in_a_block(address: Poly, axis: str) -> Poly | None:
    """A vector never crosses from one block of packed columns to the next."""

    def within(atom: str) -> Poly | None:
        if isinstance(atom, Apply) and atom.args == (poly(axis), poly(TILE_COLUMNS)):
            return {"div": ZERO, "mod": poly(axis)}.get(atom.op)
        return None

    return address.map_atoms(within).slope(axis)


class Scalars:
    """The C for what is the same in all lanes."""

    def __init__(self, dialect: ScalarC, spell: Callable[[str], str]) -> None:
        self.dialect, self.spell = dialect, spell

    def renaming(self, symbol: str, name: str) -> Scalars:
        return Scalars(self.dialect, lambda each: name if each == symbol else self.spell(each))

    def index(self, value: Poly) -> str:
        return self.dialect.index_text(self.spell).value(value)

    def holds(self, conditions: tuple[Poly, ...] | list[Poly]) -> str:
        return " && ".join(map(self.dialect.index_text(self.spell).condition, conditions))

    def value(self, node: Node) -> str:
        return self.dialect.expression(node, self.spell)

    def address(self, buffer: str, offset: Poly) -> str:
        return f"{self.spell(buffer)} + ({self.index(offset)})" if offset else self.spell(buffer)


class Vectors:
    """Declares the variables of values whose lanes run along `axis`, of which those in `active` exist."""

    def __init__(self, scalars: Scalars, namer: Namer, names: Names, axis: str, active: str) -> None:
        self._scalars, self._namer, self._names, self._axis, self._active = (
            scalars,
            namer,
            names,
            axis,
            active,
        )
        self._known: dict[Node, str] = {}
        self._lines: list[str] = []

    def afresh(self) -> Vectors:
        """For another block of C, in which the variables of this one are not seen."""
        return Vectors(self._scalars, self._namer, self._names, self._axis, self._active)

    def give(self, values: Mapping[Node, str]) -> None:
        self._known |= values

    def prepare(self, node: Node, is_wanted: Callable[[Node], bool]) -> None:
        """Declares, of the values that `node` needs, those that are wanted."""
        trial = Vectors(self._scalars, Namer([]), self._names, self._axis, self._active)
        trial.give(self._known)
        trial.value(_unclamped(node)[0])
        for needed in filter(is_wanted, trial._known):
            self.value(needed)

    def take_lines(self) -> list[str]:
        lines, self._lines = self._lines, []
        return lines

    def value(self, node: Node) -> str:
        if node not in self._known:
            text = self._text(node)
            if node.op not in ("const", "scalar") and not text.isidentifier():
                hint = node.attr.buffer if node.op == "load" else HINTS.get(node.op, "value")
                name = self._namer.fresh(self._names.get(node, hint.rstrip("'")))
                self._lines.append(f"const {vector_type(node.dtype)} {name} = {text};")
                text = name
            self._known[node] = text
        return self._known[node]

    def address(self, store: Store) -> str:
        if store.position[0].slope(self._axis) != 1:
            raise Unsuited
        return self._scalars.address(store.buffer, store.position[0])

    def store(self, store: Store) -> str:
        dtype = store.value.dtype
        held = lane_type(dtype)
        wanted = held if dtype.bits == 32 else s32 if dtype.kind == "int" else u32
        value = as_type(self.value(store.value), held, wanted)
        return f"svst1{_SIZE_LETTERS.get(dtype.bits, '')}({self._active}, {self.address(store)}, {value});"

    def _text(self, node: Node) -> str:
        op, dtype = node.op, node.dtype
        if (
            op in ("const", "scalar", "index", "test", "load")
            and self._axis not in node.free
            and not node.args[1:]
        ):
            return f"svdup_n_{'b32' if dtype == boolean else lane_type(dtype)}({self._scalars.value(node)})"
        if op == "load":
            return self._load(node)
        if op == "call":
            return self.value(inlined(node))
        if op == "within":
            return self.value(node.args[0])
        if factors := _factors_of_a_doubled_high_half(node):
            return self._doubled_high_half(*factors)
        if dtype.is_integer and (clamped := _clamped(node))[0] is not node:
            inner, low, high = clamped
            return f"svclamp({self.value(inner)}, svdup_n_s32({low}), svdup_n_s32({high}))"
        text = self._operation(node) if node.args else None
        if text is None:
            if not node.args or (simpler := expand(node)) is None or simpler.op == op:
                raise Unsuited
            return self.value(simpler)
        is_narrow = dtype.is_integer and dtype.bits < 32
        return (
            _wrapped(text, dtype) if is_narrow and op in _MAY_LEAVE_THEIR_TYPE and _may_wrap(node) else text
        )

    def _doubled_high_half(self, a: Node, b: Node) -> str:
        factors = f"{self.value(a)}, {self.value(b)}"
        if max(span(a)[0], span(b)[0]) > s32.min:  # else the one instruction may saturate
            return f"svqdmulh({factors})"
        high, low = f"svmulh_x({ALL}, {factors})", f"svmul_x({ALL}, {factors})"
        return f"svsli(svasr_x({ALL}, {low}, 31), {high}, 1)"

    def _load(self, node: Node) -> str:
        (buffer, (address,), guards), dtype = node.attr, node.dtype
        varies = any(self._axis in each.symbols for each in guards) or any(
            self._axis in arg.free for arg in node.args
        )
        if slope_in_a_block(address, self._axis) != 1 or varies or node.args[1:]:
            raise Unsuited
        extension = (
            f"{'s' if dtype.kind == 'int' else 'u'}{_SIZE_LETTERS[dtype.bits]}" if dtype.bits < 32 else ""
        )
        read = (
            f"svld1{extension}_{lane_type(dtype)}({self._active}, {self._scalars.address(buffer, address)})"
        )
        return f"{self._scalars.holds(guards)} ? {read} : {self.value(node.args[0])}" if guards else read

    def _operation(self, node: Node) -> str | None:
        op, dtype, source = node.op, node.dtype, node.args[-1].dtype
        if op in ("cast", "bitcast"):
            return self._conversion(node)
        if op in ("shl", "shr", "shr_round"):
            return self._shift(node)
        if f16 in (dtype, source) and op != "select":
            raise Unsuited
        intrinsic = _ON_CONDITIONS.get(op) if source == boolean else _INTRINSICS.get(op)
        intrinsic = "svdiv_x" if op == "div" and dtype.is_float else intrinsic
        if not (intrinsic or op == "select" or (op in _ON_WORDS and dtype.bits == 32)):
            return None
        args = [self._rounded(arg) if op in ("add", "sub") else self.value(arg) for arg in node.args]
        if intrinsic:
            return f"{intrinsic}({ALL}, {', '.join(args)})"
        return f"{_ON_WORDS.get(op, 'svsel')}({', '.join(args)})"

    def _rounded(self, node: Node) -> str:
        value = self.value(node)
        return f"acl_gen_sme_rounded({value})" if node.op == "mul" and node.dtype == f32 else value

    def _shift(self, node: Node) -> str:
        (value, count), held = node.args, lane_type(node.dtype)
        if node.op == "shr_round":
            leftwards = build.make("neg", build.cast(count, s32))
            return f"svrshl_x({ALL}, {self.value(value)}, {self.value(leftwards)})"
        intrinsic = "svlsl_x" if node.op == "shl" else "svasr_x" if held == s32 else "svlsr_x"
        by = str(count.value) if count.op == "const" else as_type(self.value(count), held, u32)
        return f"{intrinsic}({ALL}, {self.value(value)}, {by})"

    def _conversion(self, node: Node) -> str | None:
        (arg,), dtype, source = node.args, node.dtype, node.args[0].dtype
        if boolean in (dtype, source):
            return None
        value = self.value(arg)
        if node.op == "bitcast" or (dtype.is_integer and source.is_integer):
            return as_type(value, lane_type(source), lane_type(dtype))
        if (source, dtype) == (f16, f32):
            return f"svcvt_f32_x({ALL}, svreinterpret_f16({value}))"
        if (source, dtype) == (f32, f16):
            return f"svreinterpret_u32(svcvt_f16_x({ALL}, {value}))"
        if f16 in (source, dtype):
            raise Unsuited
        converted = f"svcvt_{lane_type(dtype)}_x({ALL}, {value})"
        if dtype.bits == 32:
            return converted
        return f"svclamp({converted}, svdup_n_s32({dtype.min}), svdup_n_s32({dtype.max}))"


def store_tiles(each_tile: Sequence[Vectors], store: Store, count: str) -> list[str]:
    """Stores one row of tiles that lie side by side, of which `count` columns exist."""
    dtype = store.value.dtype
    if len(each_tile) == 1 or dtype.bits == 16:
        return [vectors.store(store) for vectors in each_tile]
    inner, limits = _unclamped(store.value)
    values = [vectors.value(inner) for vectors in each_tile]
    arguments = [each_tile[0].address(store), count, *values, *map(str, limits)]
    return [f"acl_gen_sme_store_{dtype}({', '.join(arguments)});"]


def _unclamped(node: Node) -> tuple[Node, tuple[int, ...]]:
    """A store of bytes saturates, and then holds them to two limits."""
    if node.dtype not in (s8, u8):
        return node, ()
    inner, low, high = _clamped(node)
    return inner, (low, high)


def _factors_of_a_doubled_high_half(node: Node) -> list[Node] | None:
    """Those of `(a * b) >> 31`, worked in 64 bits."""
    if node.op != "cast" or node.dtype != s32 or (shifted := node.args[0]).op != "shr":
        return None
    product, count = shifted.args
    if product.op != "mul" or product.dtype != s64 or count.value != s32.bits - 1:
        return None
    lows, highs = zip(*map(span, product.args), strict=True)
    if min(lows) < s32.min or max(highs) > s32.max:
        return None
    return [build.cast(each.args[0] if each.op == "cast" else each, s32) for each in product.args]


def _may_wrap(node: Node) -> bool:
    if node.op not in ("cast", "bitcast"):
        return node.op in ("abs", "not") or wraps(node)
    (arg,) = node.args
    if arg.dtype.is_float:
        return node.op == "bitcast"
    return not node.dtype.min <= span(arg)[0] <= span(arg)[1] <= node.dtype.max


def _wrapped(text: str, dtype: DType) -> str:
    if dtype.kind == "uint":
        return f"svand_x({ALL}, {text}, {dtype.max})"
    return f"svext{_SIZE_LETTERS[dtype.bits]}_x({ALL}, {text})"


def _clamped(node: Node) -> tuple[Node, int, int]:
    """A chain of saturations as one value, and the range that it is held to."""
    dtype, (first, *others) = node.dtype, node.args or (node,)
    number = others[0].value if others else None
    if not first.dtype.is_integer or u32 in (dtype, first.dtype) or first.dtype.bits > 32:
        return node, *span(node)
    if node.op == "cast_sat":
        inner, low, high = _clamped(first)
        limits = dtype.min, dtype.max
    elif node.op in ("min", "max") and number is not None:
        inner, low, high = _clamped(first)
        limits = (dtype.min, number) if node.op == "min" else (number, dtype.max)
    elif node.op == "add_sat" and dtype.bits < 32:
        if number is None:
            return build.make("add", *(build.cast(arg, s32) for arg in node.args)), dtype.min, dtype.max
        inner, low, high = _clamped(first)
        inner = Node("add_sat", s32, (build.cast(inner, s32), build.const(number, s32)))
        low, high, limits = low + number, high + number, (dtype.min, dtype.max)
    else:
        return node, *span(node)
    low, high = (min(max(end, limits[0]), limits[1]) for end in (low, high))
    return inner, low, high
