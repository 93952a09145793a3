"""What the patterns and the memory accesses may ask of the selection that calls them."""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl.dtypes import DType, boolean, f64, s32
from acl_gen.dsl.errors import ArgumentError
from acl_gen.dsl.graph import Node

from ..c.render import render
from ..c.scalar import ScalarC
from ..lower.ir.program import LoopProgram
from ..lower.ir.statements import Allocate
from ..lower.packed import Packed
from .device import Device

INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_FLOATS = {16: "ushort", 32: "float", 64: "double"}


class OpenCLSelector(ScalarC):
    address_space = "__global "
    table_qualifier = "__constant"

    def __init__(self, program: LoopProgram, packed: Sequence[Packed], device: Device) -> None:
        super().__init__(program.buffers, program.names)
        self.program, self.device = program, device
        self.arrays = {each.name: each for each in program.body if isinstance(each, Allocate)}
        self.above_lowest = {
            array.name
            for array in packed
            if array.data is not None and array.dtype == s32 and s32.min not in array.data
        }

    def pointer_type(self, buffer: str) -> str:
        if array := self.arrays.get(buffer):
            return f"{'__local ' if array.is_local else ''}{self.ctype(array.dtype)} *"
        if self.buffers[buffer].data is not None:
            return f"__constant {self.ctype(self.buffers[buffer].dtype)} *"
        return super().pointer_type(buffer)

    def ctype(self, dtype: DType) -> str:
        if dtype == f64 and not self.device.has_long:
            raise ArgumentError("this kernel computes in f64, which its device lacks; use f32")
        if dtype.is_float:
            return _FLOATS[dtype.bits]
        if dtype == boolean:
            return "int"
        if dtype.bits > s32.bits and not self.device.has_long:
            return "uint2"
        return f"u{INTEGERS[dtype.bits]}" if dtype.kind == "uint" else INTEGERS[dtype.bits]

    def vector_type(self, dtype: DType, lanes: int) -> str:
        return f"{self.ctype(dtype)}{lanes}" if lanes > 1 else self.ctype(dtype)

    def typed(self, node: Node) -> Node:
        """As the argument of an overloaded function, where C's promotion to int would pick another."""
        value = self.scalar(node)
        return self.converted(value, node.dtype) if node.lanes == 1 and node.dtype.bits < 32 else value

    def inline_function(self, kind: str, dtype: DType, lanes: int, prefix: str = "", **values: object) -> str:
        """The name of a function of templates/opencl/helper.cl.j2, which is emitted if it has not been."""
        count = str(lanes) if lanes > 1 else ""
        name = f"{prefix or kind}_{dtype}" + (f"x{count}" if count else "")
        if name not in self.helpers:
            self.helpers[name] = render(
                "opencl/helper.cl.j2",
                kind=kind,
                name=name,
                element=self.ctype(dtype),
                type=self.vector_type(dtype, lanes),
                lanes=lanes,
                bits=dtype.bits,
                n=count,
                device=self.device,
                number=self.ctype(self.device.number_type),
                **values,
            ).strip()
        return name
