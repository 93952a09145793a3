"""A process that runs built code against guard pages, natively or under an emulator, and may crash."""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import os
import re
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import IO, Literal

import numpy as np

from acl_gen.dsl import ArgumentError
from acl_gen.dsl.dtypes import Array, DType, s64

from .errors import CrashError
from .machine import Machine, Reply, Request, Span

Guard = Literal["start", "end", "both"]

_MAX_ARGUMENTS = 3
_SANITIZERS = {f"{name}SAN_OPTIONS": "halt_on_error=1:detect_leaks=0" for name in ("A", "UB", "T")}


class Runner(Machine):
    """Each block of memory is copied so that its `guard` side touches a page that cannot be accessed;
    "both" runs twice. Memory that is only read cannot be written. After a crash the next call starts anew."""

    def __init__(self, command: Callable[[], Sequence[str]], guard: Guard, word: DType = s64) -> None:
        self._command, self._guard, self.word = command, guard, word
        self._lock = threading.Lock()
        self._process: _Process | None = None

    def call(self, request: Request) -> Reply:
        blocks = _merged(request.spans)
        if (total := sum(block.size for block in blocks)) > self.word.max:
            raise ArgumentError(f"the call takes {total:,} bytes, which a machine of 32 bits cannot hold")
        with self._lock:
            for at_start in {"start": [True], "end": [False], "both": [True, False]}[self._guard]:
                if self._process is None or self._process.owner != os.getpid():
                    self._process = _Process(self._command())
                try:
                    reply, results = self._process.exchange(_message(request, blocks, at_start), blocks)
                except BaseException:
                    self._process.close()  # it is dead, or in the middle of a message
                    self._process = None
                    raise
            for block, result in results:
                # Only what changed, since another thread may be writing between this tensor's elements.
                np.copyto(memory := _memory(block), result, where=memory != result)
        return reply


class _Process:
    def __init__(self, command: Sequence[str]) -> None:
        self.owner = os.getpid()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=_SANITIZERS | dict(os.environ),
        )
        assert child.stdin and child.stdout
        self._requests, self._replies = child.stdin, child.stdout
        self.close = weakref.finalize(
            self, _stop, child, self.owner, [child.stdin, child.stdout, self._errors]
        )

    def exchange(
        self, message: Sequence[bytes | Array], blocks: Sequence[Span]
    ) -> tuple[Reply, list[tuple[Span, Array]]]:
        try:
            for part in message:
                self._requests.write(part if isinstance(part, bytes) else part.data)
            self._requests.flush()
            reply = Reply(int(self._text()), self._text(), self._text())
            return reply, [(b, np.frombuffer(self._read(b.size), np.uint8)) for b in blocks if b.writable]
        except (BrokenPipeError, EOFError):
            raise CrashError(self._cause(blocks)) from None

    def _read(self, size: int) -> bytes:
        data = self._replies.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _text(self) -> str:
        return b"".join(iter(lambda: self._read(1), b"\0")).decode()

    def _cause(self, blocks: Sequence[Span]) -> str:
        status = self._child.wait()
        self._errors.seek(0)
        errors = self._errors.read(4000).decode(errors="replace").strip()
        if fault := re.search(r"fault in block (\d+) at (-?\d+)", errors):
            block, offset = blocks[int(fault[1])], int(fault[2])
            if 0 <= offset < block.size and not block.writable:
                return f"the code wrote to {block.name}, which it may only read, or ran past its end"
            side = "before the start" if offset < 0 else "past the end"
            return f"the code reached {side} of {block.name}: byte {offset} of {block.size}"
        number = -status if status < 0 else status - 128
        cause = signal.strsignal(number) if 0 < number < signal.NSIG else f"exit status {status}"
        return f"the code crashed ({cause})" + (f":\n{errors}" if errors else "")


def _stop(child: subprocess.Popen[bytes], owner: int, files: Sequence[IO[bytes]]) -> None:
    if owner == os.getpid():
        child.kill()
        child.wait()
        for file in files:
            with contextlib.suppress(BrokenPipeError):
                file.close()


def _merged(spans: Sequence[Span]) -> list[Span]:
    """Spans that overlap must move as one block."""
    blocks: list[Span] = []
    for span in sorted((span for span in spans if span.size), key=lambda span: span.address):
        if not blocks or span.address >= (last := blocks[-1]).address + last.size:
            blocks.append(span)
            continue
        size = max(last.size, span.address + span.size - last.address)
        writable, alignment = last.writable or span.writable, max(last.alignment, span.alignment)
        blocks[-1] = Span(f"{last.name} and {span.name}", last.address, size, writable, alignment)
    return blocks


def _memory(span: Span) -> Array:
    return np.asarray((ctypes.c_uint8 * span.size).from_address(span.address))


def _message(request: Request, blocks: Sequence[Span], at_start: bool) -> list[bytes | Array]:
    """The layout is that of the structs in templates/project/runner.c."""
    starts = [block.address for block in blocks]

    def place(address: int) -> tuple[int, int]:
        at = bisect.bisect(starts, address) - 1
        # What lies in no block is the address of an empty tensor. It must not be NULL, nor be reachable.
        inside = at >= 0 and address < starts[at] + blocks[at].size
        return (at, address - starts[at]) if inside else (0, -1024) if address else (-1, 0)

    path, symbol = bytes(request.library), request.symbol.encode()
    header = [len(path), len(symbol), len(blocks), len(request.pointers), len(request.calls)]
    header += [
        len(request.calls[0]),
        request.returns_status,
        min(request.threads, len(request.calls)),
        at_start,
    ]
    numbers = [n for b in blocks for n in (b.size, b.alignment, b.address % b.alignment, b.writable)]
    for field, target in request.pointers.items():
        numbers += (*place(field), *place(target))
    for call in request.calls:
        numbers += [n for address in (*call, 0, 0, 0)[:_MAX_ARGUMENTS] for n in place(address)]
    return [np.array(header, np.int64), path, symbol, np.array(numbers, np.int64), *map(_memory, blocks)]
