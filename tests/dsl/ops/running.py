"""Runs an operator's examples, and compares them with its reference."""

import numpy as np

from acl_gen import dsl, generator
from acl_gen.dsl import operators


def planned(operator, example):
    return operators.plan(operator, example.inputs, example.arguments)


def run(backend, operator, example):
    """The first result."""
    return results(backend, operator, example)[0]


def results(backend, operator, example):
    inputs = enumerate(example.inputs)
    tensors = [generator.Tensor(example.data[at].copy(), info) if info else None for at, info in inputs]
    found = backend.run(operator, *tensors, **example.arguments)
    return [*map(np.asarray, found if isinstance(found, tuple) else [found])]


def expected(operator, example):
    arguments = {
        name: p.check(example.arguments.get(name, p.default)) for name, p in operator.parameters.items()
    }
    arrays = [example.data.get(at) for at in range(len(example.inputs))]
    return operator.reference_function(planned(operator, example), *arrays, **arguments)


def assert_close(actual, wanted, example):
    assert actual.shape == wanted.shape
    share = example.tolerance.of_largest and example.tolerance.of_largest * abs(wanted).max(initial=0)
    differs = actual != wanted
    actual, wanted, limits = actual[differs], np.asarray(wanted)[differs], example.tolerance
    step = np.spacing(abs(wanted).astype(actual.dtype)) if actual.dtype.kind == "f" else 1
    error = abs(actual.astype(np.float64) - wanted)
    assert np.all(error <= limits.ulps * np.float64(step) + limits.absolute + share), (
        f"off by {error.max()} for {[info.shape for info in example.inputs]}, {example.arguments}"
    )


def check_against_reference(backend, operator, forms, widths):
    examples = [operator.make_example(form, width) for form in forms for width in widths]
    backend.prepare([planned(operator, example) for example in examples])
    for example in examples:
        assert_close(run(backend, operator, example), expected(operator, example), example)


def quantized(values, dtype, scale=1.0, zero_point=0):
    return generator.Tensor(np.array(values, dtype), dsl.Quantization(scale, zero_point))
