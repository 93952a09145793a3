"""Runs a trace, or the statements of a program after any pass. ir/statements.py describes them."""

import itertools
from functools import partial

import numpy as np

from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import poly
from acl_gen.generator.lower.ir import statements as ir
from acl_gen.generator.lower.ir.program import statements, values_of
from acl_gen.generator.lower.ir.values import CARRIED, LANE

from .memory import IllegalProgramError, Memory
from .threads import ranks_of
from .values import TEAM, Values, start_of

GROUP = "%group"  # a symbol that is equal in the items of one work group, and no others
_MOST_TURNS = 1 << 20  # of a loop; no test's tensors are that long


def run_trace(trace, storage, threads, window):
    """`window` has the (start, end) of each axis by name."""
    if trace.serial or trace.stores[0].is_scatter:
        ordered = [name for name in window if name in trace.serial or trace.stores[0].is_scatter]
        others = {name: bounds for name, bounds in window.items() if name not in ordered}
        for point in _in_order(trace, ordered, window, threads):
            _run_points(trace, storage, threads.given(point), others)
    else:
        _run_points(trace, storage, threads, window)


def _in_order(trace, ordered, window, threads):
    """Each point of the axes whose order matters. A scan may count its time from the far end."""
    points = [
        dict(zip(ordered, at, strict=True))
        for at in itertools.product(*(range(*window[name]) for name in ordered))
    ]
    for node in find(trace.roots, *CARRIED)[:1]:
        axis, time = node.attr.axis, node.attr.time
        points.sort(
            key=lambda point: [
                time.evaluate(threads.values | point) if name == axis else at for name, at in point.items()
            ]
        )
    return points


def _run_points(trace, storage, threads, window):
    for name, (start, end) in window.items():
        threads, _ = threads.spread(name, start, end)
    now = Values(storage, threads)
    results = [(now.of(store.value), now.of(store.condition)) for store in trace.stores]
    for store, (value, wanted) in zip(trace.stores, results, strict=True):
        position = [now.index(at, now.computed(store)) for at in store.position]
        memory, start = now.memory(store.buffer)
        memory.write(start + storage.address(store.buffer, position, wanted), value, wanted)


def run_program(program, storage, threads):
    _Runner(program, storage).block(program.body, threads)


def run_work_items(program, storage, launches, count, schedule):
    """`count` items for each of the threads `launches`, in whole groups. All take each statement together."""
    size, teams = schedule.group_size, max(schedule.teams, 1)
    items, _ = launches.spread("%global_id", 0, count + -count % size)
    group, local = divmod(items.values["%global_id"], size)
    items.values |= {"%local_id": local, "%group_id": group, GROUP: np.arange(items.count)[:, None] // size}
    if schedule.teams:
        items.values[TEAM] = items.values[GROUP] * teams + (
            local % teams if schedule.vector else local // schedule.members
        )
    storage.group_size, storage.team_size = size, size // teams
    items.run_where(True, partial(_Runner(program, storage).block, program.body))


class _Runner:
    def __init__(self, program, storage):
        self._storage, self._vector, self._serial = storage, None, ()

    def block(self, body, threads):
        for at, statement in enumerate(body):
            now = Values(self._storage, threads)
            match statement:
                case ir.WorkItem(name, query, count):
                    threads.values[name] = place = threads.values[f"%{query}"]
                    if count is not None:
                        return threads.run_where(
                            place < now.index(count), partial(self.block, body[at + 1 :])
                        )
                case ir.Skip(condition, name, position):
                    skips = now.of(condition)
                    threads.assign(name, np.where(skips, now.index(position) - 1, threads.values[name]))
                    return threads.run_where(~skips, partial(self.block, body[at + 1 :]))
                case _:
                    self._statement(statement, threads, now)
        return None

    def _statement(self, statement, threads, now):
        match statement:
            case ir.Nest():
                self._vector = self._storage.vector = statement.schedule.vector
                self._serial, self._storage.states = statement.schedule.serial, {}
                threads.run_where(True, partial(self.block, statement.body))
            case ir.For():
                self._loop(statement, threads)
            case ir.If(branches):
                left = True
                # The conditions come first, as a branch may change what they read.
                for holds, body in [(now.of(condition), body) for condition, body in branches]:
                    threads.run_where(left & holds, partial(self.block, body))
                    left = left & ~holds
            case ir.Let(name, value):
                threads.values[name] = now.index(value)
            case ir.Declare(name, value):
                threads.values[name] = now.of(value)
            case ir.Assign(name, value):
                threads.assign(name, now.of(value))
            case ir.Allocate(name, dtype, size, is_local):
                owners = threads.values[GROUP] if is_local else np.arange(threads.count)[:, None]
                self._storage.memories[name] = Memory.scratch(name, dtype, size * (owners.max() + 1))
                threads.values[start_of(name)] = size * owners
            case ir.Barrier():
                threads.in_whole(GROUP, self._storage.group_size)
            case ir.Evaluate(stores):
                threads.held = {}
                now = Values(self._storage, threads)
                threads.held = {value: now.of(value) for value in values_of(stores)}
            case ir.Write():
                for point in statement.points or [{}]:
                    self._write(statement, threads.given({name: now.index(at) for name, at in point.items()}))
            case ir.LaneStore():
                self._pending(statement, now)()
            case _:
                assert isinstance(statement, ir.Keep | ir.Note | ir.Reread), (
                    f"the interpreter cannot run {statement}"
                )

    def _loop(self, loop, threads):
        name, outside = loop.name, threads.given({})
        outside.held = self._teams_before(loop, threads)
        if loop.start is not None:
            outside.values[name] = loop.start.evaluate(threads.values)
        if self._has_independent_turns(loop, threads):
            end = -(-loop.end.evaluate(threads.values) // loop.scale)
            turns, _ = outside.spread(name, outside.values[name], end, loop.step.evaluate(threads.values))
            turns.run_where(True, partial(self.block, loop.body))
            return

        def turn(inner):
            self.block(loop.body, inner)
            inner.assign(name, inner.values[name] + loop.step.evaluate(inner.values))

        for _ in range(_MOST_TURNS):
            goes_on = (loop.end - poly(name) * loop.scale).evaluate(outside.values) > 0
            if not np.any(goes_on):
                break
            outside.run_where(goes_on, turn)
        else:
            raise IllegalProgramError(f"the loop over {name} does not end")
        for changed in outside.changed & threads.values.keys():
            threads.assign(changed, outside.values[changed])
        threads.held = {}

    def _has_independent_turns(self, loop, threads):
        """Whether it is the same to run all turns at once."""
        if TEAM in threads.values or loop.start is None or loop.axis in self._serial:
            return False
        if self._may_read_what_it_stores(loop) or any(
            isinstance(each, ir.Nest) for each in statements(loop.body)
        ):
            return False
        for each in statements(loop.body):
            goes_on_counting = isinstance(each, ir.For) and each.start is None
            changes = goes_on_counting or isinstance(each, ir.Assign | ir.Skip)
            if changes and (each.name == loop.name or each.name in threads.values):
                return False
        return True

    def _may_read_what_it_stores(self, loop):
        inside, memories = list(statements(loop.body)), self._storage.memories
        read = {name for value in values_of(inside) for name in value.free} & memories.keys()
        stores = [store for each in inside for store in getattr(each, "stores", [each])]
        written = {store.buffer for store in stores if isinstance(store, ir.LaneStore)} & memories.keys()
        return any(
            np.may_share_memory(memories[one].cells, memories[other].cells)
            for one in written
            for other in read
        )

    def _teams_before(self, loop, threads):
        """Until `accumulate` moves it, what a team combines stands in loops that some members leave early."""
        held = {node: value for node, value in threads.held.items() if node.op == "team"}
        writes = [each for each in statements(loop.body) if isinstance(each, ir.Write)]
        for write in writes if TEAM in threads.values else ():
            for point in write.points if len(write.points) == 1 else [{}]:
                known = {name: at for name, at in point.items() if at.symbols <= threads.values.keys()}
                placed = threads.given({name: at.evaluate(threads.values) for name, at in known.items()})
                names, now = (
                    placed.values.keys() | self._storage.memories.keys(),
                    Values(self._storage, placed),
                )
                held |= {
                    team: now.of(team) for team in find(values_of([write]), "team") if team.free <= names
                }
        return held

    def _write(self, write, threads):
        """All is computed before anything is stored."""
        places = [self._along(stretch, threads) for stretch in write.stretches] or [(threads, True)]
        pending = []
        for lanes, is_new in places:
            now = Values(self._storage, lanes)
            pending += [self._pending(store, now, is_new) for store in write.stores]
        for store in pending:
            store()

    def _along(self, stretch, threads):
        """A thread for each lane of a vector that `vectorise` has yet to make, and whether it is stored."""
        start, values = stretch.start.evaluate(threads.values), threads.values
        count = stretch.lanes if stretch.wanted is None else stretch.wanted.evaluate(values)
        lanes, rows = threads.spread(self._vector, start, start + np.minimum(count, stretch.lanes))
        lane = ranks_of(rows)[:, None]
        if TEAM in values:
            lanes.values[TEAM] = lanes.values[TEAM] * stretch.lanes + lane
        return lanes, lane >= stretch.skipped.evaluate(lanes.values)

    def _pending(self, store, now, wanted=True):
        """Computes what a store takes, and gives the function that stores it."""
        if store.buffer == ir.KEPT_STATES:
            return partial(len, now.of(*store.values))
        lanes, fields = np.arange(store.lanes), len(store.values)
        values = np.stack([now.of(value) for value in store.values], axis=-1)
        wanted = wanted & now.of(store.condition) & (lanes >= now.index(store.skipped))
        if store.count is not None:
            wanted = wanted & (lanes < now.index(store.count))
        memory, start = now.memory(store.buffer)
        if LANE in store.address.symbols:
            first = start + now.index(store.address, {LANE: lanes, **now.computed(store)})
        else:
            first = start + now.index(store.address, now.computed(store)) + lanes * fields
        if store.combine:
            return partial(memory.combine, store.combine, first, values[..., 0], wanted)
        return partial(memory.write, first[..., None] + np.arange(fields), values, wanted[..., None])
