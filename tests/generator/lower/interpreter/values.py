"""What the operations of traces and of the loop IR give. generator/lower/ir/values.py describes them."""

from dataclasses import dataclass, field

import numpy as np

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.evaluate import evaluate
from acl_gen.dsl.graph import walk
from acl_gen.dsl.primitives import compute
from acl_gen.generator.lower.ir.values import EACH, IN_ORDER, splat

from .memory import IllegalProgramError
from .threads import ranks_of

TEAM = "%team"  # a symbol that is equal in the threads of one team, and no others
_LOOPS = ("reduce", "terms")
# These evaluate their arguments themselves, in other threads or not at all.
_LAZY = (*_LOOPS, "accumulate", "table", "known", "step", "running")


def start_of(buffer):
    """The name of what a thread adds to its addresses in a buffer."""
    return f"%start of {buffer}"


@dataclass
class Storage:
    """`layouts` has the (shape, strides) of the buffers that are still accessed by their axes."""

    memories: dict
    layouts: dict = field(default_factory=dict)
    group_size: int = 1
    team_size: int = 1
    vector: str | None = None  # the axis along the lanes
    states: dict = field(default_factory=dict)  # of scans after each step, by their names, place and time

    def address(self, buffer, position, wanted):
        if buffer not in self.layouts:
            return position[0]
        shape, strides = self.layouts[buffer]
        for axis, (at, extent) in enumerate(zip(position, shape, strict=True)):
            if np.any(wanted & ((at < 0) | (at >= extent))):
                raise IllegalProgramError(f"an index leaves axis {axis} of {buffer}")
        return sum(at * stride for at, stride in zip(position, strides, strict=True))


class Values:
    """The values of nodes in some threads, at one moment.

    In the threads of a reduction's terms, `outer` is (the values around it, its axis, each term's thread).
    What that axis does not change is computed there, as it is in the emitted code.
    """

    def __init__(self, storage, threads, outer=None):
        self._storage, self._threads, self._outer = storage, threads, outer
        self._done = dict(threads.held)

    def index(self, value, more=None):
        """`more` are the values of further symbols."""
        return value.evaluate(self._threads.values | more if more else self._threads.values)

    def computed(self, store):
        return _computed_indices([None, *map(self.of, store.computed)])

    def of(self, root):
        if root not in self._done:
            for node in walk([root], self._needs_arguments):
                self._compute(node)
            self._compute(root)
        return self._done[root]

    def _is_outer(self, node):
        return self._outer is not None and self._outer[1] not in node.free

    def _needs_arguments(self, node):
        return node not in self._done and node.op not in _LAZY and not self._is_outer(node)

    def _compute(self, node):
        if node in self._done:
            return
        shape = self._threads.count, node.lanes
        if not self._threads.count:
            value = np.zeros(shape, node.dtype.numpy)
        elif self._is_outer(node):
            value = self._outer[0].of(node)[self._outer[2]]
        else:
            value = np.asarray(self._operation(node), node.dtype.numpy)
        self._done[node] = value if value.shape == shape else np.broadcast_to(value, shape)

    def _operation(self, node):
        attr, dtype = node.attr, node.dtype
        args = [] if node.op in _LAZY else [self.of(arg) for arg in node.args]
        match node.op:
            case "const":
                return node.array
            case "scalar":
                return self._threads.values[attr]
            case "variable":
                return self._threads.values[attr.name]
            case "index":
                return compute("cast", dtype, np.asarray(self.index(attr), np.int64))
            case "test":
                return self.index(attr) >= 0
            case "known":  # it chooses between two equal values
                return False
            case "call":
                given = zip(attr.parameters, args, strict=True)
                return evaluate(attr.body, {parameter.attr: arg for parameter, arg in given})
            case "load":
                return self._load(node, args)
            case "gather":
                return self._gather(node, args)
            case "lookup":
                return self._lookup(attr, args[0])
            case "table":
                key = self.of(node.args[0]).astype(np.int64)
                return Values(self._storage, self._threads.given({attr.name: key})).of(node.args[1])
            case "stored":
                return args[0]
            case "within":
                # Lanes past the end of a row may hold anything.
                if node.lanes == 1 and not np.all((attr[0] <= args[0]) & (args[0] <= attr[1])):
                    raise IllegalProgramError(f"an index is not within {attr}")
                return args[0]
            case "reduce" | "terms" | "accumulate":
                return self._reduction(node)
            case "step" | "running":
                return self._step(node)
            case "before":
                return self._threads.values[attr.states[0]]
            case "team":
                return self._team(node, args[0])
        moved = _lanes_moved(node, args)
        return compute(node.op, dtype, *args) if moved is None else moved

    def memory(self, buffer):
        """A buffer's memory, and where the buffer starts in it for each thread."""
        start = self._threads.values.get(start_of(buffer), 0)
        return self._storage.memories[buffer], self._threads.column(start)[:, None]

    def _all_hold(self, guards, symbols):
        holds = np.ones((self._threads.count, 1), bool)
        for guard in guards:
            holds = holds & (self.index(guard, symbols) >= 0)
        return holds

    def _load(self, node, args):
        """A lane may be a word of several elements."""
        buffer, position, guards = node.attr
        (memory, start), symbols = self.memory(buffer), _computed_indices(args)
        position = [self.index(at, symbols) for at in position]
        elements = np.arange(node.lanes * node.dtype.size // memory.cells.itemsize)
        wanted = inside = self._all_hold(guards, symbols)
        address = self._storage.address(buffer, position, inside)
        bounds = [] if buffer in self._storage.layouts else position[1:]
        if bounds:  # a count, or the first and the stop of a word that a border cuts (words.py)
            first, stop = [0, *bounds][-2:]
            wanted = inside & (first <= elements) & (elements < stop)
        values = memory.read(start + address + elements, wanted)
        if len(bounds) == 2:
            values = np.where(wanted, values, np.ascontiguousarray(args[-1]).view(values.dtype))
        values = values.view(node.dtype.numpy)
        return np.where(inside, values, args[0]) if guards else values

    def _gather(self, node, args):
        buffer, address, guards, count = node.attr
        (memory, start), lanes = self.memory(buffer), np.arange(node.lanes)
        symbols = _computed_indices(args) | {EACH: lanes}
        wanted = inside = self._all_hold(guards, symbols)
        if count is not None:
            wanted = inside & (lanes < self.index(count))
        address = np.broadcast_to(start + self.index(address, symbols), (self._threads.count, node.lanes))
        word = np.arange(node.dtype.size // memory.cells.itemsize)
        values = memory.read(address[..., None] + word, wanted[..., None]).view(node.dtype.numpy)[..., 0]
        return np.where(inside, values, args[0]) if guards else values

    def _lookup(self, table, keys):
        """A key beyond the table gives 0."""
        memory, start = self.memory(table.buffer)
        elements = np.arange(table.size // memory.cells.itemsize)
        entries = memory.read(start + self.index(table.address) + elements, True)
        keys = keys.astype(np.int64)
        found = np.take_along_axis(entries.view(np.uint8), np.minimum(keys, table.size - 1), axis=1)
        return np.where(keys < table.size, found, 0)

    def _reduction(self, node):
        """Terms are combined one by one, first to last, as an accumulator does."""
        kind = node.attr.kind
        op = "add" if kind == IN_ORDER else kind
        start, *parts = node.args if node.op == "accumulate" else (build.identity(op, node.dtype), node)
        total = np.array(self.of(splat(start, node.lanes)))
        for part in parts:
            rows, factors = self._terms(part, kind, fuses=op == "add" and node.dtype == f32)
            ranks = ranks_of(rows)
            order = np.argsort(ranks, kind="stable")
            for turn in np.split(order, np.cumsum(np.bincount(ranks)))[:-1]:
                terms, sums = [factor[turn] for factor in factors], total[rows[turn]]
                step = (
                    ("fma", node.dtype, *terms, sums) if len(terms) == 2 else (op, node.dtype, sums, *terms)
                )
                total[rows[turn]] = compute(*step)
        return total

    def _terms(self, node, kind, fuses):
        """The thread of each term of nested loops, and its value or its two factors."""
        if node.op not in _LOOPS or node.attr.kind != kind:
            factors = node.args if fuses and node.op == "mul" else [node]
            return np.arange(self._threads.count), [self.of(factor) for factor in factors]
        if node.op == "reduce":
            name, start, end = node.attr.axis.name, 0, self.index(node.attr.axis.extent)
        else:
            name, start, end = node.attr.name, self.index(node.attr.start), self.index(node.attr.end)
        threads, rows = self._threads.spread(name, start, end)
        threads.held = {}  # the name may be that of an axis outside too
        inner_rows, factors = Values(self._storage, threads, (self, name, rows))._terms(
            node.args[0], kind, fuses
        )
        return rows[inner_rows], factors

    def _step(self, node):
        """A state goes on from that of the step before, where there has been one. Earlier steps go first."""
        carried, threads, states = node.attr, self._threads, self._storage.states
        is_in_row = carried.axis == self._storage.vector
        starts = [value for name, value in threads.values.items() if name.startswith(start_of(""))]
        places = np.stack(
            [threads.column(at) for at in (0, *starts, *map(self.index, carried.place))], axis=1
        )
        keys = [(carried.states, 1 if is_in_row else node.lanes, *place) for place in places.tolist()]
        times, results = (
            threads.column(self.index(carried.time)),
            np.empty((threads.count, node.lanes), node.dtype.numpy),
        )
        for time in np.unique(times):
            rows = np.flatnonzero(times == time)
            now, earlier = threads.picked(rows), [states.get((keys[row], time - 1)) for row in rows]
            for at, name in enumerate(carried.states):
                first = Values(self._storage, now).of(node.args[at])
                first = first[:, :1] if is_in_row else first
                pairs = zip(first, earlier, strict=True)
                now.values[name] = np.array([own if state is None else state[at] for own, state in pairs])
            afters = [*map(Values(self._storage, now).of, node.args[len(carried.states) :])]
            if node.op == "running":
                afters = [
                    _running(carried.kind, node.dtype, now.values[carried.states[0]], afters[0], is_in_row)
                ]
            results[rows] = afters[carried.component]
            for at, row in enumerate(rows):
                last = time + (node.lanes - 1 if is_in_row else 0)
                states[keys[row], last] = [after[at, -1:] if is_in_row else after[at] for after in afters]
        return results

    def _team(self, node, shares):
        members = self._threads.in_whole(TEAM, self._storage.team_size)
        totals = np.empty(shares.shape, shares.dtype)
        totals[members] = _folded(node.attr, node.dtype, shares[members])
        return totals


def _computed_indices(args):
    return {f"@{at}": arg.astype(np.int64) for at, arg in enumerate(args) if at}


def _running(op, dtype, before, terms, is_in_row):
    if not is_in_row:
        return compute(op, dtype, before, terms)
    totals = [before]
    for lane in range(terms.shape[1]):
        totals.append(compute(op, dtype, totals[-1], terms[:, lane : lane + 1]))
    return np.hstack(totals[1:])


def _folded(op, dtype, values):
    """Combined along the second axis, which keeps one entry."""
    total = values[:, :1]
    for at in range(1, values.shape[1]):
        total = compute(op, dtype, total, values[:, at : at + 1])
    return total


def _lanes_moved(node, args):
    """The result of an operation that is not lane by lane; None for a primitive."""
    attr, dtype = node.attr, node.dtype
    match node.op:
        case "splat" | "reload":
            return args[0]
        case "vector":
            return np.hstack(args)
        case "lane":
            return args[0][:, [attr]]
        case "shuffle":
            return np.hstack(args)[:, list(attr)]
        case "field":
            return args[0][:, attr[1] :: attr[0]]
        case "regroup":
            return np.ascontiguousarray(args[0]).view(dtype.numpy)
        case "pair_sums":
            return args[0][:, ::2].astype(dtype.numpy) + args[0][:, 1::2].astype(dtype.numpy)
        case "across":
            return _folded(attr, dtype, args[0])
        case "rows":  # each four lanes hold two columns of the first row, then of the second
            weights = np.pad(args[2], [(0, 0), (0, args[2].shape[1] % 2)])
            rows = [compute(attr, dtype, row, weights).reshape(len(row), -1, 2) for row in args[:2]]
            return np.concatenate(rows, axis=2).reshape(len(weights), -1)
        case "row":
            sums = args[0].reshape(len(args[0]), -1, 2, 2)
            return sums[:, :, attr].reshape(len(sums), -1)[:, : node.lanes]
    return None
