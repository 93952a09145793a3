"""acl-gen's figures for one case, built in each of several ways."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from neon_drivers import opencv
from neon_figures import CPU, SAMPLE, Figure, remembered
from neon_layers import LAYERS, Layer, Operand

from acl_gen import dsl, generator
from acl_gen.dsl import ops
from acl_gen.generator.bench import measuring, recording
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.bench.jobs import Job, model_job
from acl_gen.generator.bench.workload import Workload, specialized, toolchain_for
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.project.subjects import Subject, subjects_in
from acl_gen.generator.project.tuning import kernel_digest

EXAMPLES = Path(__file__).parents[1] / "examples"


class Build(NamedTuple):
    fast_math: bool = True
    compiler: str = "gcc"
    cpu: str = CPU.name
    any_shape: bool = False


BUILDS = {
    "fast": Build(),
    "exact": Build(fast_math=False),
    "clang": Build(compiler="clang"),
    "any-shape": Build(any_shape=True),
    "a53": Build(cpu="cortex-a53"),
}
ARMV7_BUILDS = {"GCC": Build(cpu="cortex-a7"), "Clang": Build(compiler="clang", cpu="cortex-a7")}


def measure(name: str, model: Path | None, builds: Sequence[str]) -> dict[str, Figure]:
    made: dict[object, Workload] = {}

    @functools.cache
    def job(fast_math: bool) -> Job:
        if model is None:
            return invocation(LAYERS[name], fast_math).job
        return model_job(generator.load_model(model, fast_math=fast_math).program)

    def workload(build: Build) -> Workload:
        if build.any_shape:
            return invocation(LAYERS[name], build.fast_math).any_shape(find_cpu(build.cpu))
        # Lowering is slow, and fast math leaves many models as they are.
        key = build.cpu, *(kernel_digest(layer.trace) for layer in job(build.fast_math).program.layers)
        if key not in made:
            made[key] = specialized(name, find_cpu(build.cpu), job(build.fast_math))
        return made[key]

    known = BUILDS | ARMV7_BUILDS
    return {key: _figure(workload(known[key]), known[key].compiler) for key in builds}


def example_called(name: str) -> Subject:
    (file,) = EXAMPLES.rglob(f"{name}.py")
    return subjects_in(file, name)[name]


def of_example(name: str) -> Figure:
    """The function for any size that `emit` writes."""
    inputs = [dsl.TensorInfo(array.shape, array.dtype) for array in opencv.inputs_of(name)]
    return _figure(Invocation(example_called(name), dsl.Example(inputs)).any_shape(CPU), "gcc")


def _figure(workload: Workload, compiler: str) -> Figure:
    """Code that has not changed is not measured again. Only the Neoverse N1's cycles are modelled."""
    tools = toolchain_for(workload.cpu, compiler, workload.cpu.name)

    def run() -> Figure:
        if workload.cpu != CPU:
            recorded = recording.record([workload.executable(tools), "--once"], workload.cpu)
            return Figure(sum(recorded.instructions), 0)
        report = measuring.modelled(workload, compiler, SAMPLE)
        return Figure(report["instructions"], report["modelled_cycles"])

    return remembered(run, tools.key(sorted(workload.sources.items())))


def invocation(layer: Layer, fast_math: bool) -> Invocation:
    """The same work as a call of the catalogue, whose weights end in their output channels."""
    shapes = [operand.data.shape for operand in layer.operands]
    if layer.kind == "depthwise":
        shapes[1] = shapes[1][1:]
    elif layer.kind == "conv2d":
        shapes[1] = (*shapes[1][1:], shapes[1][0])
    *inputs, result = map(_info, layer.operands, shapes)
    window = {"padding": "same", "stride": (layer.stride,) * (len(layer.shape) - 2)}
    operator, arguments = {
        "relu6": (ops.activation, {"function": "relu6"}),
        "logistic": (ops.activation, {"function": "logistic"}),
        "tanh": (ops.activation, {"function": "tanh"}),
        "add": (ops.add, {}),
        "mul": (ops.mul, {}),
        "concatenate": (ops.concatenate, {"axis": -1}),
        "range": (ops.range, {"end": float(layer.shape[0])}),
        "depthwise": (ops.depthwise_conv2d, window),
        "conv2d": (ops.conv2d, window),
        "conv3d": (ops.conv3d, window),
    }[layer.kind]
    if "fast_math" in operator.parameters:
        arguments = {**arguments, "fast_math": fast_math}
    return Invocation(operator, dsl.Example(inputs, arguments), [result])


def _info(operand: Operand, shape: tuple[int, ...]) -> dsl.TensorInfo:
    if operand.data.dtype != "int8":
        return dsl.TensorInfo(shape, operand.data.dtype)
    dtype = dsl.qsymm8 if operand.constant else dsl.qasymm8_signed
    return dsl.TensorInfo(shape, dtype, dsl.Quantization(operand.scales, operand.zero_point))
