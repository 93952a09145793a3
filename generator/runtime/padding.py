"""The padding that kernels with the `padded` leftover policy need."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from acl_gen.dsl import ArgumentError, Plan, TensorInfo
from acl_gen.dsl.call import Call
from acl_gen.dsl.view import View

# For each buffer of a call, what its last axis must be padded up to a multiple of.
Multiples = Callable[[Call], Mapping[str, int]]


def grown_outputs(plan: Plan, multiples: Multiples) -> list[TensorInfo]:
    """The plan's outputs, with the padding that they need added to those that were inferred."""
    outputs = list(plan.outputs)
    for _, view, needed in _shortfalls(plan, multiples):
        kind, at = view.storage
        if kind == "output" and not plan.given_output(at):
            info = outputs[at]
            padding = [*info.padding[:-1], (0, needed)]
            outputs[at] = TensorInfo(info.shape, info.dtype, info.quantization, padding=padding)
    return outputs


def check_padding(owner: str, plan: Plan, multiples: Multiples) -> None:
    for name, view, needed in _shortfalls(plan, multiples):
        raise ArgumentError(
            f"{owner}: {name} needs {needed} elements of padding after its last axis, but has "
            f"{view.info.padding[-1][1]}; use Tensor.allocate(TensorInfo(..., padding=...)), "
            "or a leftover policy other than padded"
        )


def _shortfalls(plan: Plan, multiples: Multiples) -> Iterator[tuple[str, View, int]]:
    for call, views in plan.launches:
        for name, multiple in multiples(call).items():
            view = views.get(name)
            if view and view.rank and view.info.size:
                broadcasts = view.shape[-1] != call.trace.buffers[name].shape[-1].evaluate(call.values)
                if not broadcasts and (needed := -view.shape[-1] % multiple) > view.info.padding[-1][1]:
                    yield name, view, needed
