"""Built files on disk, shared safely between processes.

A file is stored under the digest of its bytes, and a key names that digest. Both arrive by renaming, so a
killed run leaves no half entry, and a damaged one fails its digest and is built again.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import BuildError

_VERSION = "v1"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    """ACL_GEN_CACHE, or else acl-gen in the user's cache folder."""
    user = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ACL_GEN_CACHE") or Path(user, "acl-gen")).absolute() / _VERSION


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder()
        self._intact: dict[Path, tuple[int, int]] = {}

    def find(self, key: str) -> Path | None:
        try:
            name = (self.folder / f"{key}.key").read_text("latin-1")
            if not re.fullmatch("[0-9a-f]{64}", name):
                return None
            path = self.folder / name
            stamp = (found := path.stat()).st_mtime_ns, found.st_size
            if self._intact.get(path) != stamp and _digest_of(path) != name:
                return None
        except OSError:
            return None
        self._intact[path] = stamp
        return path

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        """A private folder to build in, from which `keep` can move files."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix="build-", dir=self.folder) as folder:
                yield Path(folder)
        except OSError as error:
            raise BuildError(
                f"cannot build in {self.folder}: {error.strerror}; set ACL_GEN_CACHE to a writable folder"
            ) from None

    def keep(self, built: Path, keys: Iterable[str]) -> Path:
        """Move a file from a workspace into the cache, to be found under each of the keys."""
        path = built.replace(self.folder / _digest_of(built))
        for key in keys:
            built.write_text(path.name)
            built.replace(self.folder / f"{key}.key")
        return path


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
