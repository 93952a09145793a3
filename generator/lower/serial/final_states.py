"""Stores the state after a scan's last step from the loop that carries it.

    for t: dst[t] = level(t)                          for t: dst[t] = level(t)
    then for t: if t == last: end = level(t)    =>           if t == last: end = level(t)

As a scatter of its own, that store would run the scan a second time, into the workspace.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import poly
from acl_gen.dsl.trace import Trace

from ..target import Target
from .scans import outermost_scans, running_term, uncarried_scans


def with_final_states_joined(parts: Sequence[Trace], target: Target) -> list[Trace]:
    """`parts` are a kernel's loops in their order."""
    joined: list[Trace] = []
    for part in parts:
        if (plain := _as_plain_stores(part, target)) is None:
            joined.append(part)
            continue
        host = next((each for each in joined if _can_take(each, plain, target)), None)
        if host:
            joined.remove(host)
            plain = replace(host, stores=host.stores + plain.stores)
        joined.append(plain)
    return joined


def _as_plain_stores(part: Trace, target: Target) -> Trace | None:
    """None unless the part is a scatter that stores each element once, at the last step of its scans."""
    scans = outermost_scans(part)
    if not scans or not part.stores[0].is_scatter or find(part.roots, "stage"):
        return None
    plain = replace(part, stores=tuple(store._replace(over=None) for store in part.stores))
    along, extent = scans[0].attr.position, scans[0].attr.axis.extent
    is_last = build.test(-along if scans[0].attr.reverse else along - extent + 1)
    others = sorted(name for name, _ in part.axes if poly(name) != along)
    for store in part.stores:
        own = sorted(str(index) for index in store.position if index.symbols)
        if store.condition is not is_last or own != others or store.buffer in store.value.free:
            return None
    # A running sum has its axis in the lanes of a vector.
    is_stepped = not any(running_term(scan, plain) for scan in scans)
    return plain if is_stepped and not uncarried_scans(plain, target) else None


def _can_take(host: Trace, final: Trace, target: Target) -> bool:
    if host.stores[0].is_scatter or {*host.axes} != {*final.axes} or find(host.roots, "stage"):
        return False
    shared = {scan.args for scan in outermost_scans(host)} & {scan.args for scan in outermost_scans(final)}
    return bool(shared) and not uncarried_scans(replace(host, stores=host.stores + final.stores), target)
