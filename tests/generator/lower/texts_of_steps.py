"""The text of a kernel after each step of its lowering, and the check of a file that quotes such text."""

from acl_gen.dsl.trace import Trace
from acl_gen.generator.lower.ir.program import LoopProgram
from acl_gen.generator.lower.ir.text import program_text, trace_text

from .interpreter.steps import STARTS_FROM_THE_TRACE


def text_of(value):
    return trace_text(value) if isinstance(value, Trace) else program_text(value)


def texts_of(steps):
    """By name, the text before and after the first run of each step. `steps` are pairs (name, value)."""
    found, before = {}, ""
    for name, value in steps:
        if isinstance(value, Trace | LoopProgram):
            if name in STARTS_FROM_THE_TRACE and found:
                _, before = found["trace"]
            found.setdefault(name, (before, after := text_of(value)))
            before = after
    return found


def assert_fresh(path, fresh, request):
    if request.config.getoption("refresh_golden") and path.read_text() != fresh:
        path.write_text(fresh)
    assert path.read_text() == fresh, f"{path.name} is stale. If that is intended, add --refresh-golden."
