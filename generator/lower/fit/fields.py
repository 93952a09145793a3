"""Makes an axis of the fields of a pixel, where all are computed alike.

    dst[w, 0] = src[w, 0] * gain[0]
    dst[w, 1] = src[w, 1] * gain[1]    =>    dst[w, field] = src[w, field] * gain[field]

Vectors can then run along the row as it lies in memory, or along the fields of one pixel, and need not take
the fields apart and put them together again.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.trace import Trace

from ..addresses import made_up
from ..canonical.alike import Template, shape_of


def roll_fields(trace: Trace) -> Trace:
    """Unchanged, unless it stores the fields of one output, which differ by even steps in what they read."""
    first, count = trace.stores[0], len(trace.stores)
    positions = [(*first.position[:-1], poly(field)) for field in range(count)]
    is_one_pixel = [(store.buffer, store.position) for store in trace.stores] == [
        (first.buffer, at) for at in positions
    ]
    values = [store.value for store in trace.stores]
    if count < 2 or not is_one_pixel or any(store.condition is not build.TRUE for store in trace.stores):
        return trace
    is_alike = shape_of(first.value) is not None and len({*map(shape_of, values)}) == 1
    template = Template.of(values, trace.buffers) if is_alike else None
    if template is None:
        return trace
    starts = template.places[0]
    steps = [second - start for start, second in zip(starts, template.places[1], strict=True)]

    def place(field: Poly) -> list[Poly]:
        return [start + step * field for start, step in zip(starts, steps, strict=True)]

    if any(template.places[field] != place(poly(field)) for field in range(count)):
        return trace
    axis, names = made_up("field", poly(count)), dict(trace.names)
    value = template.at(place(poly(axis.name)), names)
    store = first._replace(position=(*first.position[:-1], poly(axis.name)), value=value)
    return replace(trace, axes=(*trace.axes, axis), stores=(store,), names=names)
