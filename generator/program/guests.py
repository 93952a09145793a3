"""What a fused layer keeps of its guest, the kernel whose window is given up, beside the arithmetic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Trace, Wish

from .naming import moved_origins


def with_guest(host: Trace, guest: Trace, placings: Sequence[Mapping[str, Poly]]) -> Trace:
    """Each of the `placings` is a point at which the host computes the guest, by the guest's axes.

    Steps are chosen together, so the guest's count only on a target for which the host has none.
    """
    axes = _shared_axes(host, placings[0])
    steps = dict(host.steps)
    for target, own in guest.steps.items():
        if own and not steps.get(target):
            steps[target] = {axes[axis]: step for axis, step in own.items() if axis in axes}
    origins = [origin for placing in placings for origin in moved_origins(guest, placing)]
    summing = [each for each in (host, guest) if find(each.roots, "reduce")]
    fused = replace(
        host,
        steps=steps,
        leftover={**guest.leftover, **host.leftover},
        origins=(*host.origins, *origins),
        keeps_factors=host.keeps_factors or guest.keeps_factors,
        allows_half_sums=bool(summing) and all(each.allows_half_sums for each in summing),
    )
    wishes = (*host.wishes, *(_moved(wish, axes, fused) for wish in guest.wishes))
    return replace(fused, wishes=tuple(dict.fromkeys(wishes)))


def _shared_axes(host: Trace, placing: Mapping[str, Poly]) -> dict[str, str]:
    """For each axis of the guest that moves in step with one axis of the host, the name of that."""
    window = {axis.name for axis in host.axes}
    return {
        axis: name
        for axis, index in placing.items()
        for name in window
        if index.symbols == {name} and index.slope(name) == 1
    }


def _moved(wish: Wish, axes: Mapping[str, str], fused: Trace) -> Wish:
    if not wish.label:
        is_kept = fused.leftover.get(wish.target) == wish.value
    elif wish.axis:
        wish = wish._replace(axis=axes.get(wish.axis, ""))
        is_kept = fused.steps[wish.target].get(wish.axis) == wish.value
    else:
        return wish
    return wish if is_kept else wish._replace(lost_in_fusion=True)
