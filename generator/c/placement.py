"""Hoists and shares pieces of C: each is computed once, in the outermost open block that can."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from acl_gen.dsl.graph import Node, operation_bits, walk
from acl_gen.dsl.poly import ZERO, Poly, atom_symbols

from ..lower.ir.program import stem_of
from .code import Address, Code
from .dialect import Dialect
from .placed import Placed, PlacedBlock

# A value that is used once is written where it is used, while the text stays about this short.
_INLINE_LENGTH = 76
_NAME_LENGTH = 8  # what a variable's name is taken to add to a line
_WORTH_A_NAME = 16  # characters

_VARIABLE = operation_bits("variable")


class Placement:
    def __init__(self, dialect: Dialect, spell: Callable[[str], str]) -> None:
        self._dialect, self._spell = dialect, spell
        self.open: list[PlacedBlock] = []
        self._variables: dict[str, list[Placed]] = {}
        self._readers: dict[str, list[tuple[PlacedBlock, Node]]] = {}  # by variable, the values made from it
        self._homes: dict[frozenset[str], int] = {}  # for the blocks that are open now

    @contextmanager
    def inside(self, block: PlacedBlock) -> Iterator[PlacedBlock]:
        self.open.append(block)
        outer_homes, self._homes = self._homes, {}
        yield block
        self.open.pop()
        self._homes = outer_homes

    def home(self, symbols: frozenset[str]) -> PlacedBlock:
        return self.open[self._depth(symbols)]

    def _depth(self, symbols: frozenset[str]) -> int:
        """That of the outermost open block in which a value that depends on `symbols` can be computed."""
        if symbols not in self._homes:
            depth = len(self.open) - 1
            while not self.open[depth].sealed and self.open[depth].defines.isdisjoint(symbols):
                depth -= 1
            self._homes[symbols] = depth
        return self._homes[symbols]

    def need(self, node: Node) -> Placed:
        """The value of a selected node, placed before the statement that is being added."""
        for missing in walk([node], self._is_missing):
            self._place(missing)
        return self._use(node, self.open[-1])

    def compute_now(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            value = self.need(node)
            if node.op == "code":
                value.keep()

    def declare(self, name: str, parts: list[Node], ctype: str, hint: str) -> None:
        self._variables[name], self._readers[name] = [], []
        for part in parts:
            variable = Placed(Code("{0}", ctype, hint=hint), [self.need(part)], kept=True, mutable=True)
            self._variables[name].append(variable)
            self.open[-1].items.append(variable)

    def assign(self, name: str, parts: list[Node]) -> None:
        for variable, part in zip(self._variables[name], parts, strict=True):
            if (value := self.need(part)) is not variable:
                self.open[-1].items.append(("{0} = {1};", [variable, value]))
        while self._readers[name]:
            block, stale = self._readers[name].pop()
            block.values.pop(stale, None)

    def forget(self, buffers: frozenset[str]) -> None:
        """What was read from these buffers is read anew from here on."""
        for block in self.open:
            block.values = {
                node: value for node, value in block.values.items() if buffers.isdisjoint(node.free)
            }

    def _is_missing(self, node: Node) -> bool:
        return node.op != "variable" and node not in self.home(node.free).values

    def _use(self, node: Node, user: PlacedBlock) -> Placed:
        if node.op == "variable":
            return self._variables[node.attr.name][getattr(node.attr, "part", 0)]
        block = self.home(node.free)
        value = block.values[node]
        value.uses += 1
        value.kept |= block is not user
        if value.code.form == "free" and (value.uses > 1 or value.kept):
            value.keep()
        return value

    def _place(self, node: Node) -> None:
        block = self.home(node.free)
        args = [self._use(arg, block) for arg in node.args]
        if node.op == "code":
            if node.attr.feature:
                self._dialect.features.add(node.attr.feature)
            name = self._dialect.names.get(node)
            hint = name or node.attr.hint.removeprefix("packed_")
            value = Placed(
                node.attr if hint == node.attr.hint else node.attr._replace(hint=hint), args, kept=bool(name)
            )
        else:
            for arg in args:
                arg.keep()
            value = self._leaf(node, args, block)
        _shorten(value)
        block.values[node] = value
        block.items.append(value)
        if node.inside & _VARIABLE:
            for name in node.free & self._readers.keys():
                self._readers[name].append((block, node))

    def _leaf(self, node: Node, args: list[Placed], block: PlacedBlock) -> Placed:
        text, facts = self._dialect.index_text(self._spell), block.facts
        if node.op == "pin":
            return Placed(Code("", "", "free"))
        if node.op == "scalar":
            return Placed(Code(self._spell(node.attr), "", "free"))
        if node.op == "index":
            return Placed(Code(text.value(node.attr, facts), "", "free"), args)
        if node.op == "test":
            return Placed(Code(text.condition(node.attr, facts), "", "free", "test"), args)
        buffer, offset = node.attr
        row = _without_last_index(offset, len(node.args)) if node.op != "base" else ZERO
        outer = row if row.terms else self._outer_part(offset, is_base=node.op == "base")
        base = f"{{{len(args)}}}" if outer.terms else self._spell(buffer)
        if outer.terms:
            pointer = Node("base", node.dtype, node.args[:-1] if row.terms else (), Address(buffer, outer))
            if self._is_missing(pointer):
                self._place(pointer)
            args.append(self._use(pointer, block))
        rest = text.value(offset - outer, facts)
        if node.op != "base":
            address = f"{base}[{rest}]" if node.op == "element" else _offset(base, rest)
            return Placed(Code(address, "", "free"), args, is_address=True)
        loops = [stem_of(name).removesuffix("_block") for name in offset.symbols & block.defines]
        hint = f"{stem_of(buffer)}_at_{min(loops)}" if loops else f"{stem_of(buffer)}_origin"
        return Placed(
            Code(_offset(base, rest), self._dialect.pointer_type(buffer), hint=hint), args, kept=True
        )

    def _outer_part(self, offset: Poly, is_base: bool) -> Poly:
        """The terms of an address that are worth a pointer of their own, outside the innermost loop."""
        floor, depths = self._depth(frozenset()), {}
        for atoms in offset.terms:
            symbols = frozenset().union(*map(atom_symbols, atoms))
            is_computed = any(symbol.startswith("@") for symbol in symbols)
            depths[atoms] = len(self.open) if is_computed else self._depth(symbols)
        deepest = max(depths.values(), default=floor)
        jumps = not offset.symbols.isdisjoint(self.open[min(deepest, len(self.open) - 1)].lets)
        if jumps and offset.offset and floor < deepest < len(self.open) and not is_base:
            # GCC would compute each address anew from a position that does not step evenly.
            return offset - offset.offset
        outer = {
            atoms: factor
            for atoms, factor in offset.terms.items()
            if depths[atoms] < deepest and (depths[atoms] > floor or len(atoms) > 1)
        }
        if is_base and not any(len(atoms) > 1 for atoms in outer):
            return ZERO
        is_one_symbol = sum(map(len, outer)) <= 1 and all(factor == 1 for factor in outer.values())
        return ZERO if is_one_symbol else Poly(outer)


def _without_last_index(offset: Poly, computed: int) -> Poly:
    """What the lanes of a gather share, if that has a computed index too. Each then takes one addition."""
    rest = offset.substitute({f"@{computed}": 0}) if computed > 1 else ZERO
    return rest if rest != offset and any(name.startswith("@") for name in rest.symbols) else ZERO


def _shorten(value: Placed) -> None:
    """Give names to the longest arguments of a value until its line is short. Constants go last."""
    value.length = len(value.code.template) + sum(
        _NAME_LENGTH if arg.is_named else arg.length for arg in value.args
    )
    while value.length > _INLINE_LENGTH and (inlined := _inlined(value)):
        longest = max(inlined, key=lambda arg: (arg.code.hint != "k", arg.length))
        longest.kept = True
        value.length -= longest.length - _NAME_LENGTH


def _inlined(value: Placed) -> list[Placed]:
    through = [inner for arg in value.args if arg.code.form == "free" for inner in _inlined(arg)]
    own = [
        arg
        for arg in value.args
        if not arg.is_named and arg.code.form != "free" and arg.length > _WORTH_A_NAME
    ]
    return through + own


def _offset(base: str, offset: str) -> str:
    return base if offset == "0" else f"{base} - {offset[1:]}" if offset[0] == "-" else f"{base} + {offset}"
