import multiprocessing
import os
import resource
import signal
import subprocess
import time

import pytest

from acl_gen import dsl
from acl_gen.generator.neon.cpus import DEFAULT_CPU
from acl_gen.generator.runtime.cache import Cache
from acl_gen.generator.runtime.toolchain import Toolchain

FORK = multiprocessing.get_context("fork")


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ACL_GEN_CACHE", str(tmp_path))
    monkeypatch.setenv("ACL_GEN_CACHE_MB", "1")
    return Cache()


def store(key, size=4):
    with (cache := Cache()).workspace() as folder:
        (folder / "built").write_bytes(key.encode().ljust(size))
        return cache.keep(folder / "built", [key])


def last_used(cache, key, hours_ago):
    link = cache.folder / f"{key}.key"
    for path in (cache.folder / link.read_text(), link):
        os.utime(path, (time.time() - 3600 * hours_ago, 0))


def exit_code(function, *arguments):
    process = FORK.Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("damage", [b"", b"../x", b"\xff" * 64, b"0" * 64])
@pytest.mark.parametrize("victim", ["file", "key"])
def test_a_damaged_entry_is_missed_and_replaced(cache, victim, damage):
    path = store("name")
    assert cache.find("name") == path
    (path if victim == "file" else cache.folder / "name.key").write_bytes(damage)
    assert cache.find("name") is None
    assert store("name") == cache.find("name")


def test_what_was_used_longest_ago_goes_first(cache):
    for hours_ago, key in enumerate("cba", 1):
        store(key, 300_000)
        last_used(cache, key, hours_ago)
    (cache.folder / "notes.txt").write_text("mine")
    assert cache.find("a")
    store("d", 300_000)
    assert [key for key in "abcd" if cache.find(key)] == ["a", "c", "d"]
    assert (cache.folder / "notes.txt").exists()


def test_nothing_goes_that_a_running_process_may_hold(cache):
    store("held", 900_000)
    last_used(cache, "held", 1)
    (home,) = cache.folder.glob("run-*")
    older = home.rename(cache.folder / f"run-{int(time.time()) - 7200}-x")  # it stays locked
    assert exit_code(store, "new", 900_000) == 0
    assert len(list(cache.folder.glob("*.key"))) == 2
    older.rmdir()
    store("newer")
    assert cache.find("new") and not cache.find("held")


def die_building():
    with Cache().workspace() as folder:
        (folder / "half").write_bytes(b"half")
        os.kill(os.getpid(), signal.SIGKILL)


def test_the_next_process_clears_up_after_a_killed_one(cache):
    with cache.workspace() as mine:
        assert exit_code(die_building) == -signal.SIGKILL
        assert list(cache.folder.rglob("half"))
        assert exit_code(lambda: Cache().find("any")) == 0
        assert mine.exists() and not list(cache.folder.rglob("half"))


def test_a_full_disk_leaves_no_entry(cache):
    def overfill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(dsl.Error, match="File too large"):
            store("name", 2000)

    assert exit_code(overfill) == 0
    assert not [path for path in cache.folder.rglob("*") if path.is_file()]


def test_a_limit_that_is_no_number(monkeypatch):
    monkeypatch.setenv("ACL_GEN_CACHE_MB", "2GB")
    with pytest.raises(dsl.Error, match="ACL_GEN_CACHE_MB must be a whole number"):
        Cache()


def test_a_program_that_lost_its_execute_bits_is_built_again(cache):
    toolchain, files = Toolchain(DEFAULT_CPU, cross=False), {"main.c": "int main(void) { return 7; }"}
    toolchain.executable(files).chmod(0o644)
    assert subprocess.run([toolchain.executable(files)]).returncode == 7
