import sys
from typing import NamedTuple

import pytest

from acl_gen.generator.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def acl_gen(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder. An exception that would print a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["acl-gen", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return run
