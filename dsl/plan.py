"""A plan: the kernel launches that carry out one call of an operator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import sizes
from .call import Call, call
from .dtypes import Array, DType, u8
from .errors import ArgumentError
from .info import Quantization, TensorInfo
from .kernels import Kernel
from .loops import Chunk, Loop, Loops
from .view import Storage, View


class Launch(NamedTuple):
    call: Call
    views: dict[str, View]  # by buffer name


class Plan:
    """An operator's body fills one in. `dtype` and `quantization` are what the caller asks of the output."""

    def __init__(
        self,
        inputs: Sequence[TensorInfo | None],
        outputs: Sequence[TensorInfo | None] = (),
        dtype: DType | None = None,
        quantization: Quantization | None = None,
    ) -> None:
        self.inputs = list(inputs)
        self.outputs: list[TensorInfo] = []
        self.scratch: list[TensorInfo] = []
        self.constants: list[Array] = []
        self.launches: list[Launch] = []
        self.loops: list[Loops] = []  # around each launch
        self.keeps_loops = False  # or else it has the launches of every turn, wherever their number is known
        self.tests: set[int] = set()  # the launches after which a loop may end
        self._open_loops: Loops = ()
        self._unrolled_loops = 0  # that are open
        self._given = list(outputs)
        first = next(iter(outputs), None)
        if first and dtype not in (None, first.dtype):
            raise ArgumentError(f"dtype is {dtype}, but the given output is {first.dtype}")
        self.dtype = first.dtype if first else dtype
        self.quantization = first.quantization if first else quantization

    def input_views(self) -> list[View | None]:
        return [View(Storage("input", at), info) if info else None for at, info in enumerate(self.inputs)]

    def given_output(self, position: int = 0) -> TensorInfo | None:
        return self._given[position] if position < len(self._given) else None

    def output(self, shape: Sequence[int], dtype: DType, quantization: Quantization | None = None) -> View:
        """The next output. `quantization` is a default, for when the caller asks for none."""
        position = len(self.outputs)
        info = self.given_output(position)
        asked = info.dtype if info else self.dtype if position == 0 else None
        if asked not in (None, dtype):
            raise ArgumentError(f"dst must be {dtype}, but is {asked}")
        if info and info.shape != tuple(shape):
            raise ArgumentError(f"dst must have shape {tuple(shape)}, but has {info.shape}")
        is_like_first = position == 0 or dtype == self.outputs[0].dtype
        if self.quantization and is_like_first:
            quantization = self.quantization
        elif not dtype.is_quantized:
            quantization = None
        if dtype.is_quantized and quantization is None:
            raise ArgumentError("dst is quantized; pass quantization=Quantization(scale, zero_point)")
        self.outputs.append(info or TensorInfo(shape, dtype, quantization))
        return View(Storage("output", position), self.outputs[-1])

    def temporary(self, shape: Sequence[int], dtype: DType, quantization: Quantization | None = None) -> View:
        """Scratch memory, for one launch to pass values to a later one."""
        self.scratch.append(TensorInfo(shape, dtype, quantization))
        return View(Storage("scratch", len(self.scratch) - 1), self.scratch[-1])

    def constant(self, array: Array) -> View:
        """Data that follows from the call's shapes and parameters."""
        self.constants.append(np.array(array, order="C"))
        return View(Storage("constant", len(self.constants) - 1), TensorInfo(array.shape, array.dtype))

    def launch(self, kernel: Kernel, *tensors: View | Sequence[View] | None, **arguments: Any) -> None:
        """Run `kernel` on one view for each of its operands, in their declared order."""
        if len(tensors) != len(kernel.operands):
            raise ArgumentError(
                f"{kernel.name} takes {', '.join(kernel.operands)}, but got {len(tensors)} views"
            )
        given = dict(zip(kernel.operands, tensors, strict=True))
        infos: dict[str, Any] = {
            name: [view.info for view in views] if isinstance(views, Sequence) else views and views.info
            for name, views in given.items()
        }
        self.add(call(kernel, infos, arguments), given)

    def chunks(self, extent: int, size: int = 1) -> Iterator[Chunk]:
        """For a `for` loop whose launches run once for each chunk of up to `size` positions of an axis.

        `chunk.of(view, axis)` is the turn's part of a view. The body may run only once, with a `chunk.start`
        and a `chunk.count` that stand for every turn's, so it must do the same in each. Make temporaries
        before the loop; one that carries values from turn to turn must be written there too.
        """
        if sizes.is_variable(size) or size < 1:
            raise ArgumentError(f"a chunk needs a fixed size of at least 1, not {size}")
        is_one_turn = sizes.smallest(extent) > 0 and sizes.largest(extent) <= size
        if not is_one_turn and (sizes.is_variable(extent) or (self.keeps_loops and extent > 0)):
            outer = self._open_loops
            self._open_loops = (*outer, Loop.over(extent, size, f"chunk{len(outer)}"))
            try:
                yield self._open_loops[-1].chunk
            finally:
                self._open_loops = outer
            return
        self._unrolled_loops += 1
        if is_one_turn:
            yield Chunk(0, extent, extent)
        else:
            yield from (Chunk(start, min(size, extent - start), extent) for start in range(0, extent, size))
        self._unrolled_loops -= 1

    def stop_if_zero(self) -> None:
        """Lets the loop over chunks end here if the one u8 that the last launch has written is 0.

        This only saves time. The loop may go on regardless, so its later launches must then change nothing.
        """
        written = [view for launch in self.launches[-1:] for view in [*launch.views.values()][-1:]]
        if [(view.dtype, view.info.size, view.storage.kind) for view in written] != [(u8, 1, "scratch")]:
            raise ArgumentError(
                "the last operand of the launch before stop_if_zero must be a temporary of one u8"
            )
        if self._open_loops and not self._unrolled_loops:
            self.tests.add(len(self.launches) - 1)

    def infer(self, kernel: Kernel, *tensors: View | None, **arguments: Any) -> tuple[int, ...]:
        """The shape of the output that `kernel` gives for these inputs, in their declared order."""
        infos = {name: view.info for name, view in zip(kernel.operands, tensors, strict=False) if view}
        checked = call(kernel, infos, arguments, None, self.quantization)
        return checked.infos[list(kernel.operands)[len(tensors)]].shape

    def add(self, checked: Call, tensors: dict[str, Any]) -> None:
        views = {}
        for member in checked.variant.members:
            view = tensors[member.operand]
            views[member.name] = view if member.position is None else view[member.position]
        self.launches.append(Launch(checked, views))
        self.loops.append(self._open_loops)
