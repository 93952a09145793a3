"""What the printer asks of a back end: pieces of C (code.py) for the values and the stores of a program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping

from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.trace import Buffer

from ..lower.ir.statements import Allocate, Barrier, LaneStore
from .code import Line
from .indices import IndexText


class Dialect(ABC):
    index_type = "ptrdiff_t"
    has_long_indices = True  # an index is as wide as an s64
    vector_registers = 0  # that the order of statements has to fit; 0 leaves that to the compiler

    def __init__(self, buffers: Mapping[str, Buffer] | None = None, names: Names | None = None) -> None:
        self.buffers = buffers or {}
        self.names = dict(names or {})
        self.helpers: dict[str, str] = {}  # the inline functions that the text calls, by name, callees first
        self.features: set[str] = set()  # that a CPU must have to run the text

    @abstractmethod
    def ctype(self, dtype: DType) -> str: ...

    @abstractmethod
    def pointer_type(self, buffer: str) -> str: ...

    @abstractmethod
    def scalar(self, node: Node) -> Node:
        """The piece of C for a value that one C value holds."""

    @abstractmethod
    def parts(self, node: Node) -> list[Node]:
        """The C values that hold a node."""

    @abstractmethod
    def part_type(self, node: Node) -> str: ...

    @abstractmethod
    def store(self, store: LaneStore) -> list[Line]: ...

    @abstractmethod
    def define_tables(self, used: Collection[str]) -> None:
        """Add to the helpers the array of each table among these buffers."""

    def as_variable(self, node: Node) -> tuple[list[Node], str]:
        """The C values that a variable keeps for a node, and their type."""
        return self.parts(node), self.part_type(node)

    @staticmethod
    def registers_of(ctype: str) -> int:
        """How many vector registers a value of a C type takes."""
        return 0

    def array(self, array: Allocate, name: str) -> str:
        return f"{self.ctype(array.dtype)} {name}[{array.size}];"

    def barrier(self, barrier: Barrier) -> str:
        raise AssertionError("only a target with work groups has barriers")

    def index_text(self, spell: Callable[[str], str]) -> IndexText:
        """Kernels with both types of index may lie in one file."""
        return IndexText(
            spell, self.helpers, self.index_type, "_s64" if self.index_type in ("long", "int64_t") else ""
        )
