"""Long work says here what it is doing. The command line shows that; nothing else reads it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

_Item = TypeVar("_Item")


@dataclass(eq=False)
class Activity:
    """`done` of `total` steps, where those can be counted."""

    text: str
    total: int | None = None
    done: int = 0


_under_way: list[Activity] = []


def under_way() -> list[Activity]:
    """Those of all threads, in the order in which they began."""
    return list(_under_way)


@contextlib.contextmanager
def doing(text: str, total: int | None = None) -> Iterator[Activity]:
    _under_way.append(activity := Activity(text, total))
    try:
        yield activity
    finally:
        _under_way.remove(activity)


def counted(text: str, items: Collection[_Item]) -> Iterator[_Item]:
    """For a loop in which each item is a step."""
    with doing(text, len(items)) as activity:
        for item in items:
            yield item
            activity.done += 1
