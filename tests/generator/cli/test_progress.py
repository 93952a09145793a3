"""The line that long commands show on a terminal."""

import io
import re
import sys
import threading

import pytest

from acl_gen.generator import progress
from acl_gen.generator.cli import progress_line as module
from acl_gen.generator.cli.progress_line import progress_line

ERASE = "\x1b[2K"
KERNEL = """
import sys
from acl_gen import dsl

sys.stderr.wait_for("acl-gen COMMAND")

@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")})
def same(src, dst):
    dst[...] = src[...]
"""


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.changed = threading.Condition()

    def isatty(self):
        return True

    def write(self, text):
        with self.changed:
            self.changed.notify_all()
            return super().write(text)

    def wait_for(self, pattern):
        start = len(self.getvalue())
        with self.changed:
            assert self.changed.wait_for(lambda: re.search(pattern, self.getvalue()[start:]), timeout=60)


@pytest.fixture
def terminal(monkeypatch):
    """Call it in the test, since pytest replaces the streams after the fixtures."""

    def attach(*streams, quiet_seconds=0):
        made = Terminal()
        for stream in streams:
            monkeypatch.setattr(sys, stream, made)
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(module, "_QUIET_SECONDS", quiet_seconds)
        return made

    return attach


def test_the_line_counts_steps_and_gives_way_to_other_text(terminal):
    screen = terminal("stdout", "stderr")
    with progress_line("work"):
        for step in progress.counted("fusing [b]\a", range(2)):
            screen.wait_for(rf"{step}/2.*fusing \[b\]\?")
        print("a result")
        screen.wait_for("work")
    assert f"{ERASE}a result\n" in screen.getvalue() and screen.getvalue().endswith(ERASE)
    assert not progress.under_way()


def test_a_short_command_shows_nothing(terminal):
    screen = terminal("stdout", "stderr", quiet_seconds=600)
    with progress_line("work"):
        print("a result")
    assert screen.getvalue() == "a result\n"


@pytest.mark.parametrize("command", ["list slow.py", "emit slow.py --target neon -o out"])
def test_any_command_has_it_and_keeps_it_out_of_a_pipe(acl_gen, terminal, tmp_path, command):
    (tmp_path / "slow.py").write_text(KERNEL.replace("COMMAND", command.split()[0]))
    screen = terminal("stderr")
    outcome = acl_gen(*command.split())
    assert outcome.status == 0 and outcome.out and "\x1b" not in outcome.out
    assert screen.getvalue().endswith(ERASE)


def test_a_log_gets_no_line(acl_gen, monkeypatch):
    monkeypatch.setattr(module, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert acl_gen("emit", "neg", "--type", "f32", "-o", "out").err == ""
