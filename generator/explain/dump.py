"""The kernel after each step, as the text of numbered files."""

from __future__ import annotations

from dataclasses import fields

from acl_gen.dsl.trace import Trace

from ..lower.ir.program import LoopProgram
from ..lower.ir.text import program_text, trace_text
from ..lower.schedule.choices import Schedule
from ..lower.structure import Structure
from ..lower.version import Versions
from .history import History


def dump_files(history: History) -> dict[str, str]:
    """By name. They sort in the order of the steps, and each starts with a line that names its step."""
    texts = []
    for step, value in history.steps:
        if isinstance(value, Versions | Schedule):
            texts.append(("structure", _structure_text(history.structure, history.schedule.vector)))
        texts.append((step, _text(history.schedule if isinstance(value, Schedule) else value)))
    routine, digits = history.routine, len(str(len(texts)))
    files = {
        f"{at:0{digits}}_{step}.txt": f"# acl-gen dump: {routine.name} after {step}\n{text}"
        for at, (step, text) in enumerate(texts)
    }
    code = "\n\n".join(text.strip() for text in (*routine.helpers.values(), routine.text))
    suffix = "c" if history.cpu else "cl"
    files[f"{len(texts)}_code.{suffix}"] = f"// acl-gen dump: {routine.name} as it is emitted\n{code}\n"
    return files


def _text(value: object) -> str:
    match value:
        case Trace():
            return trace_text(value)
        case LoopProgram():
            return program_text(value)
        case Schedule():
            return _schedule_text(value)
        case Versions():
            return "\n".join(
                f"layout {each.layout.name or 'any'}:\n{_schedule_text(each.schedule, indent='  ')}"
                for each in value.all
            )
    return f"{value}\n"


def _schedule_text(schedule: Schedule, indent: str = "") -> str:
    worded = ("reasons", "warnings")
    lines = [
        f"{each.name} = {getattr(schedule, each.name)}"
        for each in fields(schedule)
        if each.name not in worded
    ]
    lines += [f"# {reason}" for reason in schedule.reasons]
    lines += [f"# warning: {warning}" for warning in schedule.warnings]
    return "".join(f"{indent}{line}\n" for line in lines)


def _structure_text(structure: Structure, vector: str | None) -> str:
    lines = [f"axis {name} in 0..{extent}" for name, extent in structure.trace.axes]
    lines += [f"reduce {node.attr.axis.name} in 0..{node.attr.axis.extent}" for node in structure.reductions]
    for product in structure.contractions:
        reduced = [axis.name for axis in product.reduced]
        roles = {"rows": product.rows, "columns": product.columns, "batch": product.batch, "reduced": reduced}
        lines.append(
            "contraction: " + "; ".join(f"{role} {', '.join(axes)}" for role, axes in roles.items() if axes)
        )
    for verb, references in (("read", structure.reads), ("write", structure.stores)):
        for each in references:
            kind = f": {structure.class_of(each, vector)} along {vector}" if vector else ""
            lines.append(f"{verb} {each.buffer}[{each.address}]{kind}")
    return "".join(f"{line}\n" for line in lines)
