"""What the tables of patterns may ask of the selection that calls them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.trace import Buffer

from ..c.scalar import ScalarC
from .cpus import DEFAULT_CPU, Cpu
from .registers import Registers, intrinsic, lanes_in


class Selector(ScalarC):
    def __init__(
        self, buffers: Mapping[str, Buffer] | None = None, names: Names | None = None, cpu: Cpu = DEFAULT_CPU
    ) -> None:
        super().__init__(buffers, names)
        self.cpu = cpu
        self.features: set[str] = set()  # that the text needs

    @abstractmethod
    def repeated(self, scalar: Node) -> Node:
        """A register with a scalar in all its lanes."""

    def lane(self, node: Node) -> tuple[Node, int]:
        """The register that holds a "lane" node, and its place there."""
        register, lane = divmod(node.attr, lanes_in(node.dtype))
        return self.parts(node.args[0])[register], lane

    def lanewise(
        self, name: str, dtype: DType, *args: Node, extra: int | None = None, hint: str = "value"
    ) -> Registers:
        immediate = [] if extra is None else [extra]
        rows = zip(*map(self.parts, args), strict=True)
        return [intrinsic(name, dtype, *row, *immediate, hint=hint) for row in rows]
