"""Calls into built libraries, in terms that work both in this process and in another."""

from __future__ import annotations

import functools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from acl_gen.dsl.dtypes import Array, DType, s64

from .abi import ffi
from .errors import BuildError


class Span(NamedTuple):
    """Bytes of this process that a call may reach. `name` is for the report of a stray access."""

    name: str
    address: int
    size: int
    writable: bool = False
    alignment: int = 8


@dataclass(frozen=True)
class Request:
    """One function, called once for each tuple of up to three addresses in `calls`; 0 is NULL.

    `pointers` has what each pointer inside `spans` points to, by its own address. The function returns an
    acl_gen_status, or else takes three arguments and returns an int.
    """

    library: Path
    symbol: str
    calls: Sequence[tuple[int, ...]]
    spans: Sequence[Span]
    pointers: Mapping[int, int] = field(default_factory=dict)
    threads: int = 1
    returns_status: bool = True


class Reply(NamedTuple):
    """The first status that is not 0, if there is one."""

    code: int = 0
    operand: str = ""
    reason: str = ""


class Machine(ABC):
    word: DType = s64  # as wide as its pointers and its indices

    def words(self, numbers: Sequence[int]) -> Array:
        """An address may lose its upper half, and is made whole again by `Request.pointers`."""
        return np.array(numbers, np.int64).astype(self.word.numpy)

    @abstractmethod
    def call(self, request: Request) -> Reply: ...


class ThisProcess(Machine):
    """Through cffi, which lets go of the interpreter's lock for each call."""

    def call(self, request: Request) -> Reply:
        function = _function(request.library, request.symbol, len(request.calls[0]), request.returns_status)

        def call_one(addresses: tuple[int, ...]) -> Reply:
            result = function(*(ffi().cast("void *", address) for address in addresses))
            if not request.returns_status:
                return Reply(result)
            if not result.code:
                return Reply()
            return Reply(result.code, *(_text(text) for text in (result.operand, result.reason)))

        if min(request.threads, len(request.calls)) == 1:
            replies = [*map(call_one, request.calls)]
        else:
            with ThreadPoolExecutor(request.threads) as pool:
                replies = [*pool.map(call_one, request.calls)]
        return next((reply for reply in replies if reply.code), Reply())


def _text(pointer: Any) -> str:
    return bytes(ffi().string(pointer)).decode()  # type: ignore[arg-type]


_declaring = threading.Lock()


@functools.cache
def _loader() -> Any:
    ffi().cdef("void *dlopen(const char *, int); void *dlsym(void *, const char *); char *dlerror(void);")
    return ffi().dlopen(None)


@functools.cache
def _function(library: Path, symbol: str, arity: int, returns_status: bool) -> Any:
    """Looked up by dlsym, because declaring each function to cffi would cost more than most calls."""
    with _declaring:
        loader = _loader()
    handle = loader.dlopen(bytes(library), os.RTLD_NOW)
    address = handle and loader.dlsym(handle, symbol.encode())
    if not address:
        raise BuildError(f"cannot load the built code: {_text(loader.dlerror())}")
    return ffi().cast(
        f"{'acl_gen_status' if returns_status else 'int'} (*)({', '.join(['void *'] * arity)})", address
    )
