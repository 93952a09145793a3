"""Spells a family in many ways, checks that they agree, and counts the instructions that each executes."""

from typing import NamedTuple

import numpy as np

from acl_gen import dsl, generator
from acl_gen.generator.bench import recording
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.bench.workload import toolchain_for
from acl_gen.generator.harness import values
from acl_gen.generator.neon.cpus import find_cpu

from .speller import Speller

MOST_SPREAD = 1.25  # the dearest spelling over the cheapest
CPU = "neoverse-n1"
_OF_LARGEST = 1e-5  # floats may be summed in another order


class Spelling(NamedTuple):
    speller: Speller
    kernel: dsl.Kernel
    result: np.ndarray  # on the numpy backend


class Count(NamedTuple):
    instructions: int
    spelling: str


def inputs_of(family):
    rng = np.random.default_rng(0)
    return [values.ordinary(operand.shape, operand.dtype, rng) for operand in family.inputs]


def spelled(family, speller):
    """Running the kernel traces it, which leaves the questions and their answers in the speller."""
    bodies = {
        1: lambda a, dst: family.body(speller, a, dst),
        2: lambda a, b, dst: family.body(speller, a, b, dst),
        3: lambda a, b, c, dst: family.body(speller, a, b, c, dst),
    }
    operands = {
        name: dsl.Input(operand.axes, operand.dtype, constant=operand.constant)
        for name, operand in zip("abc", family.inputs, strict=False)
    }
    operands["dst"] = dsl.Output(family.output.axes, family.output.dtype)
    kernel = dsl.kernel(operands=operands, name=family.name)(bodies[len(family.inputs)])
    return Spelling(speller, kernel, generator.backend("numpy").run(kernel, *inputs_of(family)))


def single_changes(family):
    """The plain spelling, then each that differs from it in one answer. They show what a cliff is due to."""
    plain = spelled(family, Speller())
    changes = [
        (question, other) for question, (_, *others) in plain.speller.options.items() for other in others
    ]
    return [plain, *(spelled(family, Speller([change])) for change in changes)]


def at_random(family, seed, count):
    return [spelled(family, Speller(seed=f"{family.name} {seed} {at}")) for at in range(count)]


def disagreeing(family, spellings):
    """Those whose result is not that of the plain spelling with the same numbers."""
    plain, wrong = {}, []
    for speller, _, result in spellings:
        numbers = tuple(speller.numbers.items())
        if numbers not in plain:
            plain[numbers] = spelled(family, Speller(numbers)).result
        expected = plain[numbers]
        allowed = _OF_LARGEST * np.abs(expected).max() if family.output.dtype.is_float else 0
        if not np.allclose(result, expected, rtol=0, atol=allowed):
            wrong.append(str(speller))
    return wrong


def counted(groups, cpu=CPU):
    """`groups` pairs families with their spellings. Gives the counts of each family, the cheapest first.

    All are launches of one operator: one program holds their code for any shape, and checks it with numpy.
    """
    inputs = [data for family, _ in groups for data in inputs_of(family)]
    distinct = [
        (family, {str(each.speller): each.kernel for each in spellings}) for family, spellings in groups
    ]

    @dsl.operator(forms=[dsl.Form(dsl.f32)])
    def spellings(plan: dsl.Plan, *views: dsl.View) -> None:
        remaining = iter(views)
        for family, kernels in distinct:
            own = [next(remaining) for _ in family.inputs]
            for kernel in kernels.values():
                plan.launch(kernel, *own, plan.temporary(family.output.shape, family.output.dtype))
        plan.output((0,), dsl.f32)

    example = dsl.Example(
        [dsl.TensorInfo(data.shape, data.dtype) for data in inputs], data=dict(enumerate(inputs))
    )
    workload = Invocation(spellings, example).any_shape(find_cpu(cpu))
    program = workload.executable(toolchain_for(workload.cpu, "gcc", workload.cpu.name))
    sections = iter(recording.record([program, "--once"], workload.cpu).instructions)
    return {
        family.name: sorted(Count(next(sections), text) for text in kernels) for family, kernels in distinct
    }


def spread(counts):
    return counts[-1].instructions / counts[0].instructions


def described(name, counts):
    lines = [f"{name}: the dearest of {len(counts)} spellings costs {spread(counts):.2f} times the cheapest"]
    for instructions, spelling in counts:
        lines.append(f"{instructions:12,} {instructions / counts[0].instructions:6.2f}x  {spelling}")
    return "\n".join(lines)
