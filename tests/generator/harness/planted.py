"""Correct kernels whose generated C has a fault planted at the top of its loops."""

import dataclasses

from acl_gen import dsl
from acl_gen.generator.neon import functions
from acl_gen.generator.runtime import opencl_launches

# `a` is a copy of the struct of arguments, which the loops then read.
NEON_FAULTS = {
    "over_read": "if (a.w_end == 7) (void)((volatile const float *)a.src)[a.h_end * a.src_h_stride];",
    "under_read": "if (a.w_end == 2) (void)((volatile const float *)a.src)[-1];",
    "unwritten": "if (a.w_end % 16 == 5 && a.w_end > 16) --a.w_end;",
    "wrong_tail": "if (a.w_end == 6) { --a.w_end; a.dst[a.w_end] = a.src[a.w_end - 1] + 1; }",
    "gap_write": "if (a.dst_w_stride == 2 && a.w_end > 1) a.dst[1] = 0;",
    "input_write": "if (a.w_end == 4) *(float *)a.src = 0;",
    "unit_stride": "if (a.src_w_stride == 0) a.src_w_stride = 1;",
    "early_write": "if (a.w_start == 0 && a.h_start == 0) a.dst[0] = 0;",
    "race": "a.w_start = 0;",
    "hang": "for (volatile int waiting = a.w_end == 3; waiting;) {}",
    "shared_read": "(void)*(volatile float *)a.dst;",  # it changes no result, so only a sanitizer can tell
    "sound": "",
}
# Neither changes a result, so only Oclgrind can tell.
OPENCL_FAULTS = {
    "race": "if (w_end == 9) dst[dst_offset] = src[src_offset] + 1;",
    "over_read": "if (w_end == 7 && src[src_offset + h_end * src_h_stride] == 99) return;",
}


def _increment(name):
    @dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, name=f"planted_{name}")
    def increment(src, dst):
        dst[...] = src[...] + 1

    return increment


def _in_neon(routine, fault):
    """The function that chooses among the loop nests comes last."""
    before, opening, body = routine.text.rpartition("*args) {\n")
    assert opening
    return f"{before}{opening}{routine.struct} a = *args;\nargs = &a;\n{fault}\n{body}"


def _in_opencl(routine, fault):
    return routine.text.replace("{\n", "{\n" + fault, 1)


def _planting(generate, faults, text_with):
    def planted(trace, *arguments, **options):
        made = generate(trace, *arguments, **options)
        fault = faults.get(trace.name.removeprefix("planted_").removesuffix("_f32"))
        return dataclasses.replace(made, text=text_with(made, fault)) if fault else made

    return planted


globals().update({name: _increment(name) for name in NEON_FAULTS})
functions.routine = _planting(functions.routine, NEON_FAULTS, _in_neon)
opencl_launches.routine = _planting(opencl_launches.routine, OPENCL_FAULTS, _in_opencl)
