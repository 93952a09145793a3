"""Many points of a program at once, which is what makes numpy quick enough.

A thread is a work item, or one turn of a loop whose turns are independent. A value is an array with a row for
each thread and a column for each lane. One that all threads share may be a plain number.
"""

import numpy as np

from .memory import IllegalProgramError


def _is_by_thread(value):
    return isinstance(value, np.ndarray) and value.ndim == 2


class Threads:
    """`values` are by name: symbols, scalars and variables. `held` are values computed ahead, by node."""

    def __init__(self, count, values, held=None):
        self.count, self.values, self.held = count, values, held or {}
        self.changed = set()

    def column(self, value):
        """An index or a condition, with one entry for each thread."""
        return np.broadcast_to(value, (self.count, 1))[:, 0]

    def given(self, values):
        return Threads(self.count, self.values | values, dict(self.held))

    def picked(self, rows):
        """A thread for each entry of `rows`, as a copy of the one with that number."""

        def own(values):
            return {key: value[rows] if _is_by_thread(value) else value for key, value in values.items()}

        return Threads(len(rows), own(self.values), own(self.held))

    def spread(self, name, start, end, step=1):
        """A thread for each value of the symbol `name`, and for each the number of the one it came from."""
        start, step = self.column(start), self.column(step)
        counts = np.maximum(-((start - self.column(end)) // step), 0)
        rows = np.repeat(np.arange(self.count), counts)
        spread = self.picked(rows)
        spread.values[name] = (start[rows] + ranks_of(rows) * step[rows])[:, None]
        return spread, rows

    def in_whole(self, symbol, size):
        """The threads' numbers, in a row for each value of the symbol. No row may lack one of its `size`."""
        keys = self.column(self.values[symbol])
        if set(np.unique(keys, return_counts=True)[1]) != {size}:
            raise IllegalProgramError("only some of the items that work together reach a barrier")
        return np.argsort(keys, kind="stable").reshape(-1, size)

    def assign(self, name, value):
        self.values[name] = value
        self.changed.add(name)

    def run_where(self, condition, run):
        """Call `run` with the threads for which the condition holds, and keep what they assign."""
        rows = np.flatnonzero(self.column(condition))
        if not rows.size:
            return
        is_all = rows.size == self.count
        inner = self.given({}) if is_all else self.picked(rows)
        run(inner)
        for name in inner.changed & self.values.keys():
            value = inner.values[name]
            if not is_all:
                old = self.values[name]
                merged = np.array(old if _is_by_thread(old) else np.full((self.count, 1), old))
                merged[rows] = value
                value = merged
            self.assign(name, value)


def ranks_of(rows):
    """For sorted numbers, how many equal ones come before each."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)
