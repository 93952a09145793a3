"""An entry that the first release wrote in a tuning file still finds its kernel.

version_1/kernel_digests.json is what this file prints when it is run with that release, so it never changes.
"""

import json
from pathlib import Path

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.generator.project.forms import variants_of
from acl_gen.generator.project.specs import select
from acl_gen.generator.project.subjects import subjects_in
from acl_gen.generator.project.tuning import kernel_digest

PINNED = Path(__file__).with_name("version_1") / "kernel_digests.json"
EXAMPLES = Path(__file__).parents[3] / "examples"
EXAMPLE_NAMES = ("bias_swish", "depthwise_residual", "rgb_to_grey", "rms_norm", "sobel")


@dsl.function
def squashed(x):
    return dsl.tanh(x) * 3


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")}, dtypes=[dsl.f32, dsl.f16])
def own_kernel(src, dst, gain: float = 2.0):
    dst[...] = dsl.tanh(gain * src[...]) + squashed(src[...])


def variants():
    found = [
        variant
        for operator in ops.CATALOGUE.values()
        for form in operator.forms
        for variant in variants_of(operator, form)
    ]
    for choice in select([str(EXAMPLES / f"{name}.py") for name in EXAMPLE_NAMES]).choices:
        found += choice.variants()
    (custom,) = subjects_in(EXAMPLES / "transpose_conv_bias.py").values()
    found += variants_of(custom, dsl.Form(dsl.f32, {"kh": 2, "kw": 2}))
    for dtype in own_kernel.dtypes:
        found += variants_of(own_kernel, dsl.Form(dtype))
    return {variant.name: variant for variant in found}


def bound(trace):
    """With a number for every extent, stride, scale and parameter, as a model's layer has."""
    values = {}
    for at, (name, source) in enumerate(sorted(trace.sources.items())):
        is_real = source.dtype is not None and source.dtype.is_float
        values[name] = 0.0173 * (at + 1) if is_real else 2 + at % 3
    return trace.bind(values)


def digests(variant):
    return [kernel_digest(variant.trace()), kernel_digest(bound(variant.trace()))]


def test_the_keys_of_the_first_release_are_those_of_today():
    pinned, today = json.loads(PINNED.read_text()), variants()
    assert {"activation_tanh_f32", "add_qs8", "own_kernel_f32", "sobel_u8"} <= pinned.keys()
    assert [name for name in pinned if digests(today[name]) != pinned[name]] == []


def test_a_function_of_the_users_is_keyed_by_its_body_whatever_its_name():
    def digest(factor):
        @dsl.function
        def tanh(x):
            return x * factor

        @dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")})
        def scaled(src, dst):
            dst[...] = tanh(src[...])

        return digests(*variants_of(scaled, dsl.Form(dsl.f32)))

    assert digest(2) == digest(2) != digest(3)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(digests(each))}" for name, each in sorted(variants().items())]
    print("{\n" + ",\n".join(lines) + "\n}")
