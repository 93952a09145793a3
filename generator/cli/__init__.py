"""The acl-gen command. Each module holds one command, and imports what it needs only when it runs,
so that --help is quick."""

import gc
import os
import sys

import typer

from . import bench, check, compiling, doctor, emit, inspecting, listing, report, running, tune
from .status import Status

app = typer.Typer(
    help="Declare a kernel once in Python; get NEON C and OpenCL C, checked against numpy.",
    epilog="Exit status: 0 fine, 1 a mismatch or a stale file, 2 bad input, 3 a missing tool.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("emit")(emit.emit)
app.command("check")(check.check)
app.command("compile")(compiling.compile_model)
app.command("inspect")(inspecting.inspect_model)
app.command("run")(running.run_model)
app.command("bench")(bench.bench)
app.command("tune")(tune.tune)
app.command("report")(report.report)
app.command("list")(listing.listing)
app.command("doctor")(doctor.doctor)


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


@app.callback()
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
    pass


def main() -> None:
    # A thread pool for each core costs more to start than numpy's part of any command takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Start-up and lowering make many small objects and few cycles.
    gc.set_threshold(100_000)
    try:
        app(prog_name="acl-gen")
    except Exception as error:
        from acl_gen.dsl import Error

        from ..runtime.errors import MissingToolError

        if not isinstance(error, Error | OSError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(Status.MISSING_TOOL if isinstance(error, MissingToolError) else Status.BAD_INPUT)
