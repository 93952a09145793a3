"""A golden case is a small kernel, with its text before and after one step. See docs/architecture.md."""

import re

from acl_gen import dsl
from acl_gen.generator.lower.fit.float_indices import with_exact_indices
from acl_gen.generator.lower.fit.neighbours import with_room_for_pairs
from acl_gen.generator.lower.fit.offsets import with_vector_offsets
from acl_gen.generator.lower.phases import split_phases
from acl_gen.generator.lower.watching import watching
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.neon.routines import target_for
from acl_gen.generator.opencl import PORTABLE
from acl_gen.generator.opencl.device import PROFILES

from ...fuzz.running import NUMPY, Case, Trial, assert_right, interpret, routines_of
from ..opencl.devices import SMALL_CARD
from .texts_of_steps import texts_of

BEFORE, AFTER = "==== before\n", "==== after\n"
_OPERAND = re.compile(r"(constant )?(\w+)\[(.*)\]")
_DEVICES = PROFILES | {"opencl": PORTABLE, "card": SMALL_CARD}
_ROLES = {"dst": dsl.Output, "both": dsl.InOut}
# No watcher sees these, since they run once for each version.
_FOR_EACH_VERSION = {
    "with_exact_indices": lambda flat, vector: with_exact_indices(flat, vector, may_limit=False),
    "with_room_for_pairs": lambda flat, _: with_room_for_pairs(flat),
    "with_vector_offsets": lambda flat, vector: with_vector_offsets(flat, vector, may_limit=True),
}


def case(cpu="armv8-a", target="neon", any_shape=False, parts=1, steps=None, leftover=None, **operands):
    """Each operand is like "f32[h=2, w=8]", "u8[w=16, 3]" or "constant s8[k=8]".

    The one named dst is the output, and both is read and written. With `parts`, the window is split.
    """
    declared, tensors, fixed = {}, {}, set()
    for name, text in operands.items():
        constant, dtype, listed = _OPERAND.fullmatch(text).groups()
        axes = [axis.split("=") for axis in listed.split(", ") if axis]
        fixed |= {axis[0] for axis in axes if len(axis) > 1 and not any_shape}
        options = {"constant": True} if constant else {}
        role = _ROLES.get(name, dsl.Input)
        declared[name] = role(" ".join(axis[0] for axis in axes), getattr(dsl, dtype), **options)
        # Small floats add up exactly in any order.
        tensors[name] = {"dtype": dtype, "shape": [int(axis[-1]) for axis in axes], "small": dtype[0] == "f"}

    def declare(body):
        kernel = dsl.kernel(operands=declared, static=sorted(fixed), steps=steps, leftover=leftover)(body)
        return Case(kernel, [{"tensors": tensors, "parts": parts}], cpu, not any_shape), target

    return declare


class GoldenCase:
    def __init__(self, step, text):
        self.step, self._source = step, text.partition(BEFORE)[0].rstrip()
        names = {"case": case, "dsl": dsl}
        exec(compile(self._source, f"<{step}>", "exec"), names)
        self._case, self._target = names["kernel"]

    def assert_right(self):
        """That it computes what numpy does after every step, so that no refresh can bless a fault."""
        interpret(self._case, _DEVICES.get(self._target, self._case.cpu))
        assert_right(self._case)

    def text(self):
        """What the file should hold."""
        (given,), steps = self._case.calls, []
        (call, _), constants = Trial(self._case, NUMPY, **given).launches[0]
        trace, known = (call.bound(), constants) if self._case.specialize else (call.variant.trace(), None)
        with watching(lambda _, step, value: steps.append((step, value))):
            machine = _DEVICES.get(self._target, self._case.cpu)
            *_, last = split_phases(trace, _DEVICES.get(self._target) or target_for(find_cpu(machine))).traces
            routines_of(
                last, known, machine, splittable=given["parts"] > 1, alignment=dict.fromkeys(last.buffers, 16)
            )
        if self.step in _FOR_EACH_VERSION:
            flat = dict(steps)["pack"]
            steps = [("pack", flat), (self.step, _FOR_EACH_VERSION[self.step](flat, flat.axes[-1].name)[0])]
        texts = texts_of(steps)
        assert self.step in texts, f"no step called {self.step} ran. Is it in its list?"
        before, after = texts[self.step]
        assert before != after, f"{self.step} does not change this kernel:\n{before}"
        return f"{self._source}\n\n{BEFORE}{before}\n{AFTER}{after}"
