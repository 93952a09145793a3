"""A look at the kernel after each step, for `emit --dump` and for the tests that verify every pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")

Observer = Callable[[str, str, object], None]  # of the routine's name, the step's name and what it gave

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def watching(observer: Observer) -> Iterator[None]:
    """Show the observer each step of every routine that is generated meanwhile."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


@contextmanager
def held_back() -> Iterator[Callable[[], None]]:
    """For an attempt that may be dropped. Its steps are shown only if the given function is called."""
    steps: list[tuple[str, str, object]] = []

    def show() -> None:
        for routine, step, value in steps:
            Watcher(routine).saw(step, value)

    with watching(lambda *step: steps.append(step)):
        yield show


@dataclass(frozen=True)
class Watcher:
    routine: str = ""  # with no name, nobody is shown anything

    def saw(self, step: str, value: object) -> None:
        if self.routine and (observer := _observer.get()):
            observer(self.routine, step, value)

    def apply(self, step: Callable[_Given, _Result], *args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
        """Run a step, and show what it gives under the function's name."""
        result = step(*args, **kwargs)
        self.saw(step.__name__, result)
        return result
