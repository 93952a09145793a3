"""The line that a long command keeps at the bottom of a terminal."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, TextIO, cast

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from .. import progress

_QUIET_SECONDS = 2.0  # a command that ends sooner shows nothing
_SECONDS_PER_FRAME = 0.125
_BAR_WIDTH = 20


@contextlib.contextmanager
def progress_line(command: str) -> Iterator[None]:
    """On stderr, which must be a terminal. The line is erased before any other text, and at the end."""
    line = _ProgressLine(command, sys.stderr)
    stdout = cast(TextIO, _AboveLine(sys.stdout, line)) if sys.stdout.isatty() else sys.stdout
    stderr = cast(TextIO, _AboveLine(sys.stderr, line))
    drawing = threading.Thread(target=line.draw_until_ended, daemon=True)
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        drawing.start()
        try:
            yield
        finally:
            line.ended.set()
            drawing.join()


class _ProgressLine:
    def __init__(self, command: str, terminal: TextIO) -> None:
        self.ended = threading.Event()
        self._command, self._console, self._began = command, Console(file=terminal), time.monotonic()
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line")
        self._lock = threading.RLock()
        self._live: Live | None = None
        self._row_is_free = True  # no text on it waits for its line end

    def draw_until_ended(self) -> None:
        pause = _QUIET_SECONDS
        while not self.ended.wait(pause):
            pause = _SECONDS_PER_FRAME
            with self._lock:
                if self._row_is_free:
                    self._draw()
        with self._lock:
            self._erase()

    def write_above(self, stream: TextIO, text: str) -> int:
        with self._lock:
            self._erase()
            if text:
                self._row_is_free = text.endswith("\n")
            return stream.write(text)

    def _draw(self) -> None:
        if self._live is None:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._console.show_cursor()  # a command that is killed could not bring it back
        self._live.update(self._row(), refresh=True)

    def _erase(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _row(self) -> Table:
        """The latest activity, with the bar of the latest one that counts its steps."""
        activities = [progress.Activity(self._command), *progress.under_way()]
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        cells: list[RenderableType] = [self._spinner, Text(f"{minutes}:{seconds:02}")]
        if counting := next((each for each in reversed(activities) if each.total), None):
            bar = ProgressBar(counting.total, counting.done, _BAR_WIDTH)
            cells += [bar, Text(f"{counting.done}/{counting.total}")]
        text = "".join(letter if letter.isprintable() else "?" for letter in activities[-1].text)
        row = Table.grid(padding=(0, 1), expand=True)
        for _ in cells:
            row.add_column(no_wrap=True)
        row.add_column(no_wrap=True, ratio=1)
        row.add_row(*cells, Text(text))
        return row


class _AboveLine:
    """Stands for a stream that shares the line's terminal."""

    def __init__(self, stream: TextIO, line: _ProgressLine) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        return self._line.write_above(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
