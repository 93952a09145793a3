"""Why a model is refused, and the limits past which it is."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from acl_gen.dsl import Error, KernelError

from ..runtime.errors import MissingToolError

MAX_FILE_BYTES = 1 << 31
MAX_TENSOR_BYTES = 1 << 31
MAX_FOLDED_BYTES = 1 << 28
MAX_NODES = 50_000


class ModelError(Error):
    """A model, or one of its nodes, cannot be read or compiled."""


class OpenAxesError(ModelError):
    """An input has an axis that nobody gave a size."""


def need(condition: object, reason: str) -> None:
    if not condition:
        raise ModelError(reason)


@contextlib.contextmanager
def about(path: Path) -> Iterator[None]:
    """Puts the file's name before the errors."""
    try:
        yield
    except (KernelError, MissingToolError):
        raise
    except OpenAxesError as error:
        raise OpenAxesError(f"{path}: {error}") from None
    except Error as error:
        raise ModelError(f"{path}: {error}") from None
    except MemoryError:
        raise ModelError(f"{path}: there is not enough memory for its tensors") from None


def printable(name: str) -> str:
    """A name from a model file, fit for one line of a message."""
    return "".join(letter if letter.isprintable() else "?" for letter in name[:200])
