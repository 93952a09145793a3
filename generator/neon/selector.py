"""What the tables of patterns may ask of the selection that calls them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping

from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Names, Node
from acl_gen.dsl.trace import Buffer

from ..c.scalar import ScalarC
from .cpus import DEFAULT_CPU, Cpu
from .instructions.rows import Instruction
from .registers import Operand, Registers, intrinsic, lanes_in


class Selector(ScalarC):
    def __init__(
        self, buffers: Mapping[str, Buffer] | None = None, names: Names | None = None, cpu: Cpu = DEFAULT_CPU
    ) -> None:
        super().__init__(buffers, names)
        self.cpu = cpu

    @abstractmethod
    def repeated(self, scalar: Node) -> Node:
        """A register with a scalar in all its lanes."""

    def has(self, instruction: Instruction, dtype: DType) -> bool:
        """Whether the CPU has the instruction for this type."""
        if not instruction.takes(dtype):
            return False
        feature = instruction.of(dtype).feature
        return feature is None or feature in self.cpu.features

    def lane(self, node: Node) -> tuple[Node, int]:
        """The register that holds a "lane" node, and its place there."""
        register, lane = divmod(node.attr, lanes_in(node.dtype))
        return self.parts(node.args[0])[register], lane

    def side_by_side(self, *nodes: Node) -> Iterator[tuple[Node, ...]]:
        """The first register of each node, then the second of each, and so on."""
        return zip(*map(self.parts, nodes), strict=True)

    def lanewise(
        self, instruction: Instruction, dtype: DType, *args: Node, last: tuple[Operand, ...] = (), hint: str
    ) -> Registers:
        """The instruction on each register of the arguments. The operands `last` are the same for all."""
        return [
            intrinsic(instruction, dtype, *operands, *last, hint=hint)
            for operands in self.side_by_side(*args)
        ]
