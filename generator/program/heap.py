"""Offsets for runs of bytes that come and go."""

import bisect


class Heap:
    """Each run takes the smallest gap that fits it, or else the top."""

    def __init__(self) -> None:
        self._top = 0
        self._gaps: list[tuple[int, int]] = []  # (size, start), sorted
        self._end_of: dict[int, int] = {}  # each gap's, by its start
        self._start_of: dict[int, int] = {}  # by its end

    def allocate(self, size: int) -> int:
        at = bisect.bisect_left(self._gaps, (size, 0))
        if at == len(self._gaps):
            self._top += size
            return self._top - size
        start = self._gaps[at][1]
        self._open_gap(start + size, self._close_gap(start))
        return start

    def free(self, start: int, size: int) -> None:
        if not size:
            return
        end = start + size
        if end in self._end_of:
            end = self._close_gap(end)
        if start in self._start_of:
            start = self._start_of[start]
            self._close_gap(start)
        if end == self._top:
            self._top = start
        else:
            self._open_gap(start, end)

    def _open_gap(self, start: int, end: int) -> None:
        if start < end:
            bisect.insort(self._gaps, (end - start, start))
            self._end_of[start], self._start_of[end] = end, start

    def _close_gap(self, start: int) -> int:
        """Returns its end."""
        end = self._end_of.pop(start)
        del self._start_of[end]
        del self._gaps[bisect.bisect_left(self._gaps, (end - start, start))]
        return end
