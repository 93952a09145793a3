"""A schedule: every choice about loops, as a value apart from what is computed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Trace


@dataclass(frozen=True)
class Schedule:
    vector: str | None = None  # the axis that runs along the lanes
    lanes: int = 1  # of one vector; also the block in which constants are packed
    unroll: int = 1  # vectors in one step
    tile: Mapping[str, int] = field(default_factory=dict)  # the steps of the other axes
    inner_axes: tuple[str, ...] = ()  # their loops lie inside that of the vector axis
    serial: tuple[str, ...] = ()  # their points run in order, each once; the last may carry states
    scatters: bool = False  # its stores may meet at one element
    edge_unroll: int = 1  # vectors in one step at the points that no tile covers
    leftover: str = "partial"
    narrow_rows: str = "partial"  # the policy for rows in which "overlap" has no room
    aligned: bool = False  # rows start at multiples of the lanes, and so must all vectors
    period: int = 1  # vectors start at multiples of this, after single elements if the row does not
    chunk: Poly | None = None  # the vector axis is walked in chunks of this length
    one_by_one: bool = False  # finish each point of a tile before the next, to need fewer registers
    terms_one_by_one: bool = False  # likewise within each term of a sum, which has a sum of its own
    shares_terms: bool = False  # the points of a tile combine their common terms once
    unroll_budget: int = 100  # a reduction of up to this many vector operations has no loop
    most_terms_at_once: int | None = None  # in one turn of a loop; by default all that one load serves
    fewest_terms_at_once: int = 1  # in one turn of an innermost loop whose length is known
    reduces_in_vectors: bool = True  # a reduction that is the same in all lanes runs along its own axis
    dot_form: bool = False  # and so does each lane of the others
    outputs_at_once: int = 1  # in a whole tile of the dot form; the same at its edges, so that sums agree
    skips_border: bool = True  # the loops of reductions leave out terms that lie in a zero border
    reloads_weights: bool = False  # packed constants are not hoisted, as the accumulators need the registers
    reasons: tuple[str, ...] = ()  # for --explain, in plain words
    warnings: tuple[str, ...] = ()  # what the author asked for and does not get

    def because(self, reason: str) -> Self:
        return replace(self, reasons=(*self.reasons, reason))

    def in_order_for(self, trace: Trace) -> Self:
        """With what the order of a trace's points asks of any schedule."""
        return replace(self, serial=trace.serial, scatters=trace.stores[0].is_scatter)

    def despite(self, warning: str) -> Self:
        return replace(self, warnings=(*self.warnings, warning))


SCALAR = Schedule(unroll_budget=0, reduces_in_vectors=False)
