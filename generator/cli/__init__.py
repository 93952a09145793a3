"""The acl-gen command. Arguments come in, and files, text and an exit status go out.

Each module holds one command, and imports what it needs only when it runs, so that --help is quick.
"""

import gc
import inspect
import io
import os
import sys
from collections.abc import Callable

import typer

from . import bench, check, compiling, doctor, emit, inspecting, listing, remove, report, running, tune
from .command import SETTINGS, Command
from .status import ExitStatus

_COMMANDS: dict[str, Callable[..., None]] = {
    "emit": emit.emit,
    "check": check.check,
    "compile": compiling.compile_model,
    "remove": remove.remove,
    "inspect": inspecting.inspect_model,
    "run": running.run_model,
    "bench": bench.bench,
    "tune": tune.tune,
    "report": report.report,
    "list": listing.listing,
    "doctor": doctor.doctor,
}


def _application(*commands: str) -> typer.Typer:
    made = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    for name in commands:
        function = _COMMANDS[name]
        summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
        made.command(name, cls=Command, short_help=summary, context_settings=SETTINGS)(function)
    return made


app = _application(*_COMMANDS)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"acl-gen {version('acl-gen')}")
        raise typer.Exit


def _show_cmake_dir(asked: bool) -> None:
    if asked:
        from importlib.resources import files

        print(files("acl_gen.templates") / "cmake")
        raise typer.Exit


def _show_host_flags(asked: bool) -> None:
    if asked:
        import shlex

        from ..neon.cpus import DEFAULT_CPU
        from ..runtime.toolchain import host_flags

        print(shlex.join(host_flags(DEFAULT_CPU)))
        raise typer.Exit


@app.callback(
    epilog="Exit status: 0 fine, 1 a mismatch or a stale file, 2 bad input, 3 a missing tool.",
    no_args_is_help=True,
    context_settings=SETTINGS,
)
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
    cmake_dir: bool = typer.Option(
        False, "--cmake-dir", callback=_show_cmake_dir, help="Show the folder of the CMake package."
    ),
    host_flags: bool = typer.Option(
        False,
        "--host-flags",
        callback=_show_host_flags,
        help="Show the flags that build NEON C on this machine.",
    ),
) -> None:
    """Declare a kernel once in Python; get NEON C and OpenCL C, checked against numpy."""


def _run(arguments: list[str]) -> None:
    # Typer imports pydantic to read the options above, which would double the time of `COMMAND --help`.
    if arguments and (name := arguments[0]) in _COMMANDS:
        _application(name)(arguments[1:], prog_name=f"acl-gen {name}")
    else:
        app(arguments, prog_name="acl-gen")


def _status_of(error: Exception) -> ExitStatus | None:
    """None for a fault in acl-gen itself, which keeps its traceback."""
    from acl_gen.dsl import Error

    from ..bench.errors import WrongResultError
    from ..runtime.errors import BuildError, CrashError, MissingToolError

    if isinstance(error, MissingToolError):
        return ExitStatus.MISSING_TOOL
    if isinstance(error, WrongResultError | CrashError | BuildError):
        return ExitStatus.MISMATCH
    return ExitStatus.BAD_INPUT if isinstance(error, Error | OSError) else None


def main() -> None:
    # A thread pool for each core costs more to start than numpy's part of any command takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Start-up and lowering make many small objects and few cycles.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot spell
    try:
        _run(sys.argv[1:])
    except MemoryError:
        print("error: out of memory; give smaller shapes, or more memory", file=sys.stderr)
        sys.exit(ExitStatus.BAD_INPUT)
    except Exception as error:
        if (status := _status_of(error)) is None:
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(status)
