"""The two pages. Every value that reaches one is escaped."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from acl_gen import templates

from ..bench.calls import Invocation
from ..bench.jobs import work_of
from ..c.names import sanitize
from ..explain.history import AnyRoutine, History, on_neon, on_opencl
from ..models import output
from ..models.errors import printable
from ..models.output.linking import link
from ..neon.cpus import Cpu
from ..program.layers import Layer, Program
from ..project.forms import variants_of
from ..project.specs import Choice
from .code import ShownCode, code_of
from .findings import Findings

# Names, operators, punctuation and blanks would be most of a page's bytes.
_UNCOLOURED = re.compile(r'<span class="[nopw]">([^<]*)</span>')


def kernel_page(choices: Sequence[Choice], call: Invocation, cpu: Cpu, findings: Findings) -> str:
    """`choices` are forms of one kernel or operator, and `call` is the one whose cost is shown."""
    codes = {}
    for variant in dict.fromkeys(each for c in choices for each in variants_of(c.subject, c.form)):
        trace, name = variant.trace(), sanitize(variant.name)
        launches = [at for at, launch in enumerate(call.launches) if launch.call.variant == variant]
        histories = on_neon(trace, f"{name}_loops", cpu), on_opencl(trace, f"{name}_opencl")
        codes[variant] = code_of(*histories, _spills(findings, launches))
    return _render(
        "kernel",
        title=call.subject.name,
        about=(call.subject.body.__doc__ or "").strip().split("\n\n")[0],
        cpu=cpu,
        findings=findings,
        choices=choices,
        has_reference=call.subject.reference_function is not None,
        codes=codes,
        call=call,
        works=[*map(work_of, call.layers)],
    )


def model_page(program: Program, settings: output.Settings, findings: Findings) -> str:
    histories: dict[str, History] = {}  # by the routine's text

    def kept(history: History) -> AnyRoutine:
        histories[history.routine.text] = history
        return history.routine

    def for_cpu(layer: Layer, name: str) -> AnyRoutine:
        return kept(on_neon(layer.trace, name, settings.cpu, layer.constants(), splittable=True))

    def for_gpu(layer: Layer, name: str) -> AnyRoutine:
        return kept(on_opencl(layer.trace, name, settings.device, layer.constants(), layer.alignments()))

    on_cpu, on_gpu = link(program, settings.name, for_cpu), link(program, settings.name, for_gpu)
    codes: dict[int, ShownCode] = {}
    firsts: dict[tuple[str, str], int] = {}
    homes = []  # by layer, the first one with the same code
    for at, (step, launch) in enumerate(zip(on_cpu.steps, on_gpu.steps, strict=True)):
        homes.append(firsts.setdefault((step.function, launch.function), at))
        if homes[at] == at:
            codes[at] = code_of(
                histories[step.routine.text], histories[launch.routine.text], _spills(findings, [at])
            )
    weights = {block for layer in program.layers for block in layer.reads if block.data is not None}
    return _render(
        "model",
        title=settings.source,
        about="Compiled with fast math." if settings.fast_math else "",
        cpu=settings.cpu,
        findings=findings,
        program=program,
        works=[*map(work_of, program.layers)],
        weight_bytes=sum(block.nbytes for block in weights),
        lifetimes=program.lifetimes(),
        codes=codes,
        homes=homes,
    )


def _spills(findings: Findings, layers: Sequence[int]) -> int | None:
    """Of vector registers in these layers, if they were counted."""
    report = findings.cost.report
    if not report or not layers or report["method"] != "modelled":
        return None
    return sum(report["layers"][at]["vector_spills"] for at in layers)


def _highlighted(text: str, language: str) -> Markup:
    marked = pygments.highlight(text, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    return Markup(_UNCOLOURED.sub(r"\1", marked))


def _render(page: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).with_name("report")),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"highlighted": _highlighted, "printable": printable, "grouped": "{:,}".format}
    return environment.get_template(f"{page}.html.j2").render(values, version=version("acl-gen"))
