"""The errors that are the user's to fix."""

import linecache
import os
import sys
from types import FrameType

_LANGUAGE = os.path.dirname(__file__)


class Error(Exception):
    """Base of every error that the user can fix. The message names the cause and the fix."""


class ArgumentError(Error):
    """The tensors or parameters of a call break one of the kernel's rules."""


class KernelError(Error):
    """A mistake in a kernel's declaration or body, shown at the author's own line."""

    def __init__(self, problem: str, fix: str, where: tuple[str, int] | None = None) -> None:
        self.problem, self.fix = problem, fix
        self.filename, self.line = where or author_line()
        source = linecache.getline(self.filename, self.line).strip()
        quoted = f"\n    {source}" if source else ""
        super().__init__(f"{self.filename}:{self.line}: {problem}{quoted}\n  fix: {fix}")

    def __reduce__(self) -> tuple[type, tuple[str, str, tuple[str, int]]]:
        return KernelError, (self.problem, self.fix, (self.filename, self.line))


class ScheduleWarning(UserWarning):
    """A kernel's steps or its leftover policy cannot be honoured. Its results are right all the same."""


def author_frame() -> FrameType:
    """The innermost running frame outside the language itself. The catalogue counts as an author."""
    frame = sys._getframe(1)
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == _LANGUAGE:
        frame = frame.f_back
    return frame


def author_line() -> tuple[str, int]:
    frame = author_frame()
    return frame.f_code.co_filename, frame.f_lineno
