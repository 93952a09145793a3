"""acl-gen doctor"""

from typing import Annotated

import typer

from . import options
from .status import ExitStatus

_MODEL_SCHEMAS = ("circle_schema", "flatbuffers", "onnx")
_WORDS = {ExitStatus.FINE: "ok", ExitStatus.MISMATCH: "BROKEN", ExitStatus.MISSING_TOOL: "missing"}


def doctor(
    required: Annotated[
        list[str] | None,
        typer.Option("--backend", metavar="NAME", help="Fail unless this backend works. Repeatable."),
    ] = None,
    cpu: options.CpuName = None,
) -> None:
    """Try each backend on a small kernel, and say what is missing."""
    import platform
    from concurrent.futures import ThreadPoolExecutor
    from importlib.metadata import version
    from importlib.util import find_spec

    from ..harness.results import OCLGRIND
    from ..harness.runner import backend_names
    from ..neon.cpus import find_cpu

    names = backend_names(required) if required else [*backend_names([]), OCLGRIND]
    chosen = find_cpu(cpu).name
    print(f"acl-gen {version('acl-gen')}, Python {platform.python_version()}, {platform.machine()}\n")
    print(f"{'emit':10}{'ok':9}needs no compiler or driver")
    statuses = set()
    with ThreadPoolExecutor() as pool:
        for name, (status, detail) in zip(names, pool.map(lambda n: _try(n, chosen), names), strict=True):
            statuses.add(_show(name, status, detail))
    absent = [name for name in _MODEL_SCHEMAS if find_spec(name) is None]
    detail = "run `pip install 'acl-gen[models]'`" if absent else "reads .tflite, .circle and .onnx"
    print(f"{'models':10}{'missing' if absent else 'ok':9}{detail}")
    print(f"{'bench':10}{_bench()}")
    if not required:
        for name, (status, detail) in (("armv7", _try("qemu", "cortex-a7")), ("sme2", _try_sme2())):
            statuses.add(_show(name, status, detail))
        print(f"{'fleet':10}{'ok':9}--cpu a,b,c needs GCC 12 or Clang 14 to build, and no tool to emit")
    if ExitStatus.MISMATCH in statuses:
        raise typer.Exit(ExitStatus.MISMATCH)
    if required and ExitStatus.MISSING_TOOL in statuses:
        raise typer.Exit(ExitStatus.MISSING_TOOL)


def _show(name: str, status: ExitStatus, detail: str) -> ExitStatus:
    print(f"{name:10}{_WORDS[status]:9}{detail}", flush=True)
    return status


def _try_sme2() -> tuple[ExitStatus, str]:
    from ..runtime.errors import MissingToolError
    from ..runtime.sme_tools import sme_tools

    try:
        tools = sme_tools(None)
    except MissingToolError as error:
        return ExitStatus.MISSING_TOOL, str(error)
    if tools.extension != "sme2":
        return ExitStatus.MISSING_TOOL, f"its code would run {tools.description}"
    return _try("qemu", "apple-m4", "batch_matmul")


def _bench() -> str:
    from ..bench.measuring import is_modelled, require_tools
    from ..runtime.errors import MissingToolError

    try:
        require_tools()
    except MissingToolError as error:
        return f"{'missing':9}{error}"
    return f"{'ok':9}{'models cycles with qemu and llvm-mca' if is_modelled() else 'times natively'}"


def _try(backend: str, cpu: str, operator: str = "add") -> tuple[ExitStatus, str]:
    from acl_gen import dsl

    from ..harness.cases import Case
    from ..harness.results import CheckSettings
    from ..harness.runner import run_check
    from ..project.specs import select
    from ..runtime.errors import MissingToolError

    choices = select([operator], [dsl.f32]).choices[:1]
    try:
        report = run_check(choices, [backend], CheckSettings(cpu, case=Case("plain", "width", 21)))
    except MissingToolError as error:
        return ExitStatus.MISSING_TOOL, str(error)
    if report.failures:
        return ExitStatus.MISMATCH, report.explain(report.failures[0])
    return ExitStatus.FINE, report.backends[backend]
