"""Gives every tensor between layers a place in one arena."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from acl_gen.dsl import Error

from .heap import Heap
from .layers import Block, Layer, Program, shape_of, strides_of

ALIGNMENT = 64
MAX_ARENA_BYTES = 1 << 34
# A search takes time with the tensors that are alive at each layer, so it is made only up to this mean.
_MAX_MEAN_ALIVE = 128


def aligned(nbytes: int, alignment: int = ALIGNMENT) -> int:
    return -(-nbytes // alignment) * alignment


@dataclass(eq=False)
class _Tenant:
    """Blocks that take over the same bytes from each other, in place."""

    blocks: list[Block]
    size: int
    lifetime: range


def plan_arena(program: Program) -> Program:
    """The best of a few greedy placements. One that reaches the bytes alive at once cannot be beaten."""
    tenants = _tenants(program)
    changes = [0] * (len(program.layers) + 1)
    for tenant in tenants:
        changes[tenant.lifetime.start] += tenant.size
        changes[tenant.lifetime.stop] -= tenant.size
    alive = list(accumulate(changes[:-1]))
    peak = max(alive, default=0)
    if peak > MAX_ARENA_BYTES:
        raise Error(f"it needs {peak} bytes at once; the limit is {MAX_ARENA_BYTES}")
    is_crowded = sum(len(tenant.lifetime) for tenant in tenants) > _MAX_MEAN_ALIVE * len(alive)
    plans = []
    for offsets in _swept(tenants) if is_crowded else _searched(tenants, alive):
        plans.append(replace(program, offsets=offsets))
        if plans[-1].arena_bytes <= peak:
            break
    return min(plans, key=lambda plan: plan.arena_bytes)


def _searched(tenants: list[_Tenant], alive: list[int]) -> Iterator[dict[Block, int]]:
    orders = (
        sorted(tenants, key=lambda t: -t.size),
        sorted(tenants, key=lambda t: (-max(alive[t.lifetime.start : t.lifetime.stop]), -t.size)),
        sorted(tenants, key=lambda t: -t.size * len(t.lifetime)),
        tenants,
        sorted(tenants, key=lambda t: -t.lifetime.stop),
    )
    for order in orders:
        for ceiling in (None, max(alive, default=0)):
            yield _place(order, len(alive), ceiling)


def _swept(tenants: list[_Tenant]) -> Iterator[dict[Block, int]]:
    """As malloc and free would place them, while the layers run forwards, and then backwards."""
    for direction in (1, -1):
        events = []
        for tenant in tenants:
            first, last = sorted(direction * at for at in (tenant.lifetime[0], tenant.lifetime[-1]))
            events += [(first, False, tenant), (last, True, tenant)]
        heap, offsets = Heap(), dict[Block, int]()
        for _, leaves, tenant in sorted(events, key=lambda event: event[:2]):
            if leaves:
                heap.free(offsets[tenant.blocks[0]], tenant.size)
            else:
                offsets.update(dict.fromkeys(tenant.blocks, heap.allocate(tenant.size)))
        yield offsets


def _tenants(program: Program) -> list[_Tenant]:
    lifetimes = program.lifetimes()
    tenants: dict[Block, _Tenant] = {}
    for block, lifetime in lifetimes.items():
        layer = program.layers[lifetime.start]
        dying = (
            old for old in layer.reads if old in tenants and tenants[old].lifetime.stop == lifetime.start + 1
        )
        own = (old for old in dying if program.layers[lifetimes[old].start].loops == layer.loops)
        donor = next((old for old in own if may_overwrite(layer, old, block)), None)
        if donor:
            tenant = tenants[block] = tenants[donor]
            tenant.blocks.append(block)
            tenant.lifetime = range(tenant.lifetime.start, lifetime.stop)
        else:
            tenants[block] = _Tenant([block], aligned(block.capacity, 16), lifetime)
    return list(dict.fromkeys(tenants.values()))


def may_overwrite(layer: Layer, old: Block, new: Block) -> bool:
    def layout(name: str) -> object:
        buffer = layer.trace.buffers[name]
        steps = [(n, step) for n, step in zip(shape_of(buffer), strides_of(buffer), strict=True) if n != 1]
        return layer.places[name].offset, steps

    if old.nbytes != new.nbytes or old.capacity != new.capacity or layer.writes != [new]:
        return False
    pairs, target = layer.trace.in_place_pairs(), layer.result.name
    sources = [name for name, place in layer.places.items() if place.block is old]
    return all((name, target) in pairs and layout(name) == layout(target) for name in sources)


def _place(tenants: Iterable[_Tenant], layers: int, ceiling: int | None) -> dict[Block, int]:
    """Each in the lowest gap that fits; with a `ceiling`, against it where the floor is taken."""
    taken: list[list[tuple[int, int]]] = [[] for _ in range(layers)]
    first_taken: list[list[tuple[int, int]]] = [[] for _ in range(layers)]
    offsets = {}
    for tenant in tenants:
        later = (span for at in tenant.lifetime[1:] for span in first_taken[at])
        others = sorted({*taken[tenant.lifetime.start], *later})
        offset = 0
        for start, end in others:
            if offset + tenant.size <= start:
                break
            offset = max(offset, end)
        if ceiling is not None and offset:
            top = ceiling
            for start, end in sorted(others, key=lambda span: -span[1]):
                if top - tenant.size >= end:
                    break
                top = min(top, start)
            offset = top - tenant.size if top >= tenant.size else offset
        span = offset, offset + tenant.size
        first_taken[tenant.lifetime.start].append(span)
        for at in tenant.lifetime:
            taken[at].append(span)
        offsets.update(dict.fromkeys(tenant.blocks, offset))
    return offsets
