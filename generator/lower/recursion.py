"""Recursion over expressions that are deeper than Python's stack."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

_Result = TypeVar("_Result")

_MAX_DEPTH = 32  # each level takes a dozen of Python's frames at most


class _PendingCall(NamedTuple):
    key: Hashable
    function: Callable[..., Any]
    args: tuple[Any, ...]


class _TooDeepError(Exception):
    def __init__(self, recursion: Recursion, call: _PendingCall) -> None:
        self.recursion, self.call = recursion, call


class Recursion:
    """Remembers the result of each call. A call that lies too deep is made first, from the top, and then
    those that led to it are made again. So a function must do no harm when it is begun twice."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._depth = 0

    def call(self, function: Callable[..., _Result], *args: Any, key: Hashable) -> _Result:
        if key not in self._results:
            call = _PendingCall(key, function, args)
            if self._depth >= _MAX_DEPTH:
                raise _TooDeepError(self, call)
            if self._depth:
                self._make(call)
            else:
                self._make_from_top(call)
        result: _Result = self._results[key]
        return result

    def _make(self, call: _PendingCall) -> None:
        self._depth += 1
        try:
            self._results[call.key] = call.function(*call.args)
        finally:
            self._depth -= 1

    def _make_from_top(self, call: _PendingCall) -> None:
        pending = [call]
        while pending:
            try:
                self._make(pending[-1])
                pending.pop()
            except _TooDeepError as error:
                if error.recursion is not self:
                    raise
                pending.append(error.call)
