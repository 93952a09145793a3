"""Checks that a program is well formed: names are known where they are used, and types and lanes agree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from acl_gen.dsl.dtypes import DType, boolean
from acl_gen.dsl.graph import Node, walk
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.primitives import CONVERSIONS

from ..watching import watching
from .program import LoopProgram
from .statements import (
    KEPT_STATES,
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    Evaluate,
    For,
    If,
    LaneStore,
    Let,
    Nest,
    Skip,
    Statement,
    WorkItem,
    Write,
)
from .values import DOTS, LANE, LANEWISE

_COMPARISONS = ("lt", "le", "eq")
# Their arguments have another type than they have.
_RETYPING = (*CONVERSIONS, *_COMPARISONS, *DOTS, "call", "join", "select", "truncate")


class MalformedProgramError(AssertionError):
    """A fault of the generator, never of its user."""


def verify(program: LoopProgram) -> None:
    dtypes = {name: buffer.dtype.storage for name, buffer in program.buffers.items()}
    given = [name for name, buffer in program.buffers.items() if buffer.role != "scratch"]
    bounds = {symbol for pair in program.window.values() for symbol in pair}
    inputs = {name for name, buffer in program.buffers.items() if buffer.role == "input"}
    _Verifier(dtypes, inputs).block(program.body, {*program.sources, *given, *bounds}, None)


@contextmanager
def verifying() -> Iterator[None]:
    """Verify every program that is generated meanwhile, after each pass."""

    def observer(routine: str, step: str, value: object) -> None:
        try:
            if isinstance(value, LoopProgram):
                verify(value)
        except MalformedProgramError as error:
            raise MalformedProgramError(f"{routine}, after {step}: {error}") from None

    with watching(observer):
        yield


def _expect(holds: object, problem: str) -> None:
    if not holds:
        raise MalformedProgramError(problem)


class _Verifier:
    def __init__(self, dtypes: dict[str, DType], inputs: set[str]) -> None:
        self._inputs = inputs
        self._dtypes = dtypes  # of the buffers
        self._variables: dict[str, tuple[DType, int]] = {}
        self._counters: set[str] = set()
        self._checked: set[Node] = set()

    def block(self, body: Body, outer: set[str], nest: Nest | None, counter: str = "") -> None:
        """`counter` is that of the loop whose body this is."""
        known = set(outer)
        for statement in body:
            if isinstance(statement, Skip):
                _expect(statement.name == counter, f"{statement.name} is skipped outside its loop's own body")
            self._statement(statement, known, nest)

    def _statement(self, statement: Statement, known: set[str], nest: Nest | None) -> None:
        match statement:
            case Nest():
                _expect(nest is None, f"the nest {statement.name} lies in another")
                self.block(statement.body, known, statement)
            case For(name, start, end, body, step):
                self._indices([start, end, step], known)
                inner = set(known)
                if start is None:
                    _expect(
                        name in known & self._counters, f"a loop goes on with {name}, which is no counter"
                    )
                else:
                    self._define(name, inner)
                self.block(body, inner, nest, name)
            case If(branches):
                for condition, body in branches:
                    self._condition(condition, known, lanes=1)
                    self.block(body, known, nest)
            case Let(name, value, mutable):
                self._indices([value], known)
                self._define(name, known)
                if mutable:
                    self._counters.add(name)
            case WorkItem(name, _, count):
                self._indices([count], known)
                self._define(name, known)
            case Allocate(name, dtype):
                self._define(name, known)
                self._dtypes[name] = dtype
            case Barrier(buffers):
                _expect(buffers <= known, f"a barrier is for {sorted(buffers - known)}, unknown there")
            case Skip(condition, _, position):
                self._condition(condition, known, lanes=1)
                self._indices([position], known)
            case Declare(name, value):
                self._define(name, known)
                self._value(value, known)
                self._variables[name] = value.dtype, value.lanes
            case Assign(name, value):
                self._value(value, known)
                fits = name in known and self._variables.get(name) == (value.dtype, value.lanes)
                _expect(fits, f"{name} is no variable of {value.lanes} lanes of {value.dtype}")
            case Write():
                self._write(statement, known, nest)
            case Evaluate(stores):
                self._write(Write(stores), known, nest)
            case LaneStore():
                self._store(statement, known)

    def _define(self, name: str, known: set[str]) -> None:
        _expect(name not in known, f"{name} is defined where it is known already")
        known.add(name)

    def _write(self, write: Write, known: set[str], nest: Nest | None) -> None:
        inner = set(known)
        for point in write.points:
            self._indices(point.values(), known)
            inner |= point.keys()
        for start, _, count, skipped in write.stretches:
            self._indices([start, count, skipped], known)
            _expect(nest and nest.schedule.vector, "there are vectors but no vector axis")
            inner.add(str(nest and nest.schedule.vector))
        for store in write.stores:
            self._store(store, inner)

    def _store(self, store: LaneStore, known: set[str]) -> None:
        if store.buffer == KEPT_STATES:
            return
        is_buffer = store.buffer in known and store.buffer in self._dtypes
        _expect(is_buffer, f"{store.buffer} is stored to, but is no buffer")
        _expect(store.buffer not in self._inputs, f"{store.buffer} is stored to, but is an input")
        computed = {f"@{number}" for number in range(1, len(store.computed) + 1)}
        self._indices([store.address, store.count, store.skipped], known | {LANE} | computed)
        for index in store.computed:
            self._value(index, known)
            _expect(index.lanes == 1, f"the lanes of a store to {store.buffer} have indices of their own")
        self._condition(store.condition, known, store.lanes)
        for value in store.values:
            self._value(value, known)
            fits = (value.dtype, value.lanes) == (self._dtypes[store.buffer], store.lanes)
            _expect(fits, f"{value.lanes} lanes of {value.dtype} are stored to {store.buffer}")

    def _indices(self, indices: Iterable[Poly | None], known: set[str]) -> None:
        for index in filter(None, indices):
            _expect(index.symbols <= known, f"{index} uses {sorted(index.symbols - known)}, unknown there")

    def _condition(self, condition: Node, known: set[str], lanes: int) -> None:
        self._value(condition, known)
        _expect(
            condition.dtype == boolean and condition.lanes in (1, lanes), "a condition has the wrong type"
        )

    def _value(self, root: Node, known: set[str]) -> None:
        _expect(root.free <= known, f"a {root.op} uses {sorted(root.free - known)}, unknown there")
        for node in walk([root], lambda node: node not in self._checked):
            self._checked.add(node)
            _expect(self._lanes_agree(node), f"a {node.op} of {node.lanes} lanes has arguments of others")
            _expect(_types_agree(node), f"a {node.op} of {node.dtype} has arguments of another type")
            if node.op in ("load", "gather"):
                self._read(node)

    def _read(self, load: Node) -> None:
        """A lane holds one element, or several as an unsigned word."""
        buffer, dtype = load.attr.buffer, load.dtype
        stored = self._dtypes.get(buffer)
        is_word = stored is not None and dtype.kind == "uint" and dtype.bits > stored.bits
        _expect(dtype == stored or is_word, f"a load of {dtype} from {buffer}, which holds {stored}")

    def _lanes_agree(self, node: Node) -> bool:
        lanes = [arg.lanes for arg in node.args]
        match node.op:
            case "variable":
                return self._variables.get(node.attr.name) == (node.dtype, node.lanes)
            case "splat":
                return lanes == [1]
            case "vector":
                return lanes == [1] * node.lanes
            case "lane":
                return node.lanes == 1 and node.attr in range(lanes[0])
            case "shuffle":
                return len(node.attr) == node.lanes and all(lane in range(sum(lanes)) for lane in node.attr)
            case "regroup" | "pair_sums":
                return node.lanes * node.dtype.bits == lanes[0] * node.args[0].dtype.bits
            case "load":
                return lanes[:1] in ([], [node.lanes]) and all(each == 1 for each in lanes[1:])
            case "across" | "const" | "index" | "test":
                return node.lanes == 1
        is_even = node.op in LANEWISE or node.op in ("terms", "accumulate", "team", "lookup")
        return not is_even or all(each == node.lanes for each in lanes)


def _types_agree(node: Node) -> bool:
    if node.op == "select":
        return [arg.dtype for arg in node.args] == [boolean, node.dtype, node.dtype]
    if node.op in _COMPARISONS:
        return node.dtype == boolean and node.args[0].dtype == node.args[1].dtype
    moves = node.op in ("splat", "vector", "lane", "shuffle", "across", "terms", "accumulate", "reduce")
    keeps_type = moves or (node.op in LANEWISE and node.op not in _RETYPING)
    return not keeps_type or all(arg.dtype == node.dtype for arg in node.args)
