"""Fills the inputs of one call."""

from __future__ import annotations

import numpy as np

from acl_gen.dsl import Between, Example, Kernel, Plan, evaluate
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.view import Storage

from ..project.subjects import Subject
from . import values
from .bounds import sums_floats


def input_arrays(
    subject: Subject, example: Example, plan: Plan, kind: str, rng: np.random.Generator
) -> list[Array | None]:
    """Each with its padding. `kind` is "plain", "special", "broadcast" or one of `values.FLAVOURS`."""
    summed = any(sums_floats(launch.call.trace) for launch in plan.launches)
    ranges = _declared_ranges(plan) if isinstance(subject, Kernel) else {}
    arrays: list[Array | None] = []
    for at, info in enumerate(example.inputs):
        if info is None:
            arrays.append(None)
            continue
        whole, between = info.with_padding()[0], ranges.get(at)
        if at in example.data:
            array = np.asarray(example.data[at], info.dtype.numpy)
            array = array if array.shape == whole.shape else np.pad(array, info.padding)
        elif kind == "special" and not (summed and _meets_border(plan, at)):
            array = values.special(whole.shape, info.dtype, rng, summed)
        elif kind in values.FLAVOURS:
            array = values.flavoured(whole.shape, info.dtype, rng, kind, _landmarks(plan))
        else:
            array = values.ordinary(whole.shape, info.dtype, rng)
        if summed and kind == "broadcast" and info.dtype.is_float:
            # Equal terms round one way, which examples' tolerances do not expect. These sum exactly.
            array = np.asarray(np.round(array * 16) / 16)
        if between:
            array = values.confined(array, between, info.dtype, rng)
        repeated = tuple(slice(None if stride else 1) for stride in info.strides)
        arrays.append(np.broadcast_to(array[(*repeated, ...)], whole.shape))
    return arrays


def _declared_ranges(plan: Plan) -> dict[int, Between | None]:
    """Those of a kernel's inputs, by position."""
    call, views = plan.launches[0]
    return {
        views[member.name].storage.position: call.variant.kernel.operands[member.operand].between
        for member in call.variant.members
        if views[member.name].storage.kind == "input"
    }


def _landmarks(plan: Plan) -> list[float]:
    """The constants and parameters that values are compared with."""
    found = []
    for call, _ in plan.launches:
        for node in call.trace.nodes():
            if node.op in ("lt", "le", "eq", "min", "max"):
                known = [arg for arg in node.args if arg.free <= call.values.keys() and arg.op != "reduce"]
                found += [evaluate.evaluate(arg, call.values).item() for arg in known]
    return found


def _meets_border(plan: Plan, position: int) -> bool:
    """Whether an input may be multiplied by another's zero border. Generated code leaves those terms out of a
    sum, which is exact only if the input is finite."""
    return any(
        node.op == "load"
        and node.attr.guards
        and views[node.attr.buffer].storage != Storage("input", position)
        for call, views in plan.launches
        for node in call.trace.nodes()
    )
