"""The C function that an operator has under its own name gives what the operator gives in Python."""

import re

import numpy as np
import pytest

from acl_gen import dsl, generator
from acl_gen.dsl import operators
from acl_gen.generator.harness import values
from acl_gen.generator.operators.walks import operands_of
from acl_gen.generator.project.forms import operator_example
from acl_gen.generator.project.sources import library_of
from acl_gen.generator.project.specs import Selection, select
from acl_gen.generator.runtime.abi import Frame
from acl_gen.generator.runtime.machine import Request, Span
from acl_gen.generator.runtime.tensor import aligned_bytes

WORKSPACE_BYTES = 1 << 18


@pytest.mark.parametrize("name", ["activation", "rfft", "scatter", "top_k", "transpose"])
def test_on_aarch64(name):
    choice = select([name], [dsl.f32]).choices[0]
    files = library_of(Selection([choice]), ["neon"]).files
    header, operator, qemu = files[f"{name}.h"], choice.subject, generator.backend("qemu")
    assert f"/* {name}_f32, an operator" in header
    example, rng = operator_example(operator, choice.form, 37), np.random.default_rng(0)
    inputs = [
        example.data.get(at, values.ordinary(info.shape, info.dtype, rng))
        for at, info in enumerate(example.inputs)
    ]
    expected = generator.backend("numpy").run(operator, *inputs, **example.arguments)
    expected = expected if isinstance(expected, tuple) else (expected,)

    struct = re.search(rf"typedef struct {{([^}}]*)}} {name}_f32_params;", header)
    fields = re.findall(r"(float|ptrdiff_t) (\w+);", struct[1] if struct else "")
    layout = np.dtype([(key, "f4" if ctype == "float" else "i8") for ctype, key in fields], align=True)
    given = tuple(example.arguments.get(key, operator.parameters[key].default) for _, key in fields)
    params = np.array([given], layout).tobytes()
    frame = Frame(len(inputs) + len(expected) + 1, [], params + bytes(-len(params) % 8))
    outputs, workspace = [*map(np.zeros_like, expected)], aligned_bytes(WORKSPACE_BYTES)
    plan = operators.plan(operator, example.inputs, example.arguments)
    slots = [each.slot for each in operands_of(operator, plan).values()] + [generator.Slot.INT_1]
    spans = [Span("the pack", frame.memory.ctypes.data, frame.memory.nbytes)]
    arrays = [*map(np.ascontiguousarray, inputs), *outputs, workspace]
    for at, (slot, array) in enumerate(zip(slots, arrays, strict=True)):
        frame.add(slot, dsl.TensorInfo(array.shape, array.dtype), array.ctypes.data, at >= len(inputs))
        spans.append(
            Span(
                str(slot), array.ctypes.data, array.nbytes, at >= len(inputs), 16 if array is workspace else 4
            )
        )
    call = (frame.pack, 0, frame.params)
    reply = qemu.machine.call(
        Request(qemu.toolchain.library(files), f"{name}_f32_run", [call], spans, frame.pointers)
    )
    assert not reply.code, reply
    for found, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5 * np.abs(wanted).max())
