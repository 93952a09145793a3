"""Writes operators.md from the catalogue. Run it after changing an operator."""

import inspect
import textwrap
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.ops.common.activation import FUNCTIONS
from acl_gen.generator.models.importers import onnx, tflite

PAGE = Path(__file__).with_name("operators.md")

INTRODUCTION = """\
# Operators

<!-- Written by docs/write_operators.py from the catalogue. Edit the operators' docstrings, then run it. -->

Each operator is in `acl_gen.dsl.ops`, runs on every backend, and is a name for `acl-gen emit` and `check`.
"ACL" is Arm Compute Library; its `CL` classes map as the `NE` ones do.

```python
import numpy as np

from acl_gen import dsl, generator
from acl_gen.dsl import ops

backend = generator.backend("numpy")
x = backend.run(ops.range, start=-3, end=9, step=2, dtype=np.float32)
q = backend.run(ops.quantize, x, dtype="qasymm8_signed", quantization=dsl.Quantization(0.5, -10))
y = backend.run(ops.add, q, q, activation="relu6")
assert backend.run(ops.dequantize, y).tolist() == [0, 0, 2, 6, 6, 6]
```

## Rules for all

- Axes and shapes are in numpy order, the reverse of ACL's. A tensor has up to 6 axes and any strides.
- Every call also takes `out=`, or `dtype=` and `quantization=` to describe the output.
- Elementwise operators take each of f16, f32, the plain integers and the quantized types for which they have
  a meaning, and a quantized output has the first input's parameters by default. Data movement takes f64 too.
- "Default types" are those that `emit` and `check` cover unless asked. `--type` gives any other that an
  operator takes, if the operator is named.
- f16 is computed in f32 and rounded once. NaN passes through minima, maxima and clamps.
- Plain integers wrap unless `overflow="saturate"`. Quantized results always saturate, but as in
  LiteRT a sum of products is held in s32: it wraps from 2**30 steps of the output.

## Activation functions

`function=` and `activation=` take a name, or `ops.Activation(name, a, b)`. `relu6`, `relu_n1_to_1` and
`relu_0_to_1` are short for clamps with those bounds.
`ops.get_quantized_activation_min_max(activation, dtype, quantization)` gives a clamp's bounds as elements.
"""

IN_C = """\
## In C

`acl-gen emit NAME` writes the kernels that the operator's default types need. Their functions are
[named](c-api.md#names) after the kernel, which has the operator's name but for these:

| Operator | Kernels |
| --- | --- |
| `conv2d` | `conv2d`; `grouped_conv2d`; `fully_connected` for 1x1 |
| `depthwise_conv2d` | `depthwise_conv2d`; `depthwise_3x3` for 3x3 with a stride of 1 or 2 |
| `batch_matmul` | `batch_matmul`; `batch_matmul_constant` for `constant_rhs` |
| `max_pool`, `average_pool` | By the count of spatial axes, as in `max_pool2d` |
| `resize` | `resize_nearest`, `resize_bilinear` |
| Reductions, softmaxes, `l2_normalize` | With `_columns` where one axis follows the reduced one |
| `quantize`, `dequantize` | With `_channels` for a scale per channel |
| `concatenate` | By ACL's name for the axis, as in `concatenate_width` |
| `pad`, `strided_slice` | By the rank, as in `pad_4d` |
| `transpose` | By the order, as in `transpose_0231` |
| `reshape` | `copy` |

Every ReLU is a `clip` variant, whose parameters hold `.clip = {low, high}`; a plain ReLU is
`{0, INFINITY}`. Any other activation is in the name, and takes `.coefficients = {a, b}` as far as it has
them. `fast_math` shows as `fast`, or in sums as `fast8` or `fast16`. `requantize` allows dst another
quantization than the usual one.

`--set` and a manifest's `options` take an operator's own arguments, and these, which stand for its tensors:

| Option | Of | Chooses |
| --- | --- | --- |
| `to=TYPE` | `cast`, `dequantize`, `requantize` | The type of dst |
| `rhs=TYPE` | `add`, `mul` | The type of rhs |
| `per_channel=true` | Convolutions, `fully_connected`, `quantize`, `dequantize` | A scale per channel |
| `bias=false` | Convolutions, `fully_connected` | No bias |
| `requantize=true` | `activation` | Another quantization for dst |
| `stride_3x3=N`, `multiplier=N` | `depthwise_conv2d` | 3x3 weights with that stride; outputs per channel |
| `pointwise=true`, `grouped=true` | `conv2d` | 1x1 weights; several groups |
| `spatial=N` | Pooling | The count of spatial axes |
| `columns=true` | Reductions, `softmax`, `l2_normalize` | An axis that is not the last |
| `count=N` | `concatenate` | The count of inputs |
| `rank=N` | `pad`, `strided_slice` | The rank |
"""

FORMULAS = {
    "identity": "x",
    "relu": "max(0, x)",
    "bounded_relu": "min(a, max(0, x))",
    "lu_bounded_relu": "min(a, max(b, x))",
    "leaky_relu": "x if x > 0, else a * x",
    "soft_relu": "log(1 + exp(x))",
    "elu": "x if x >= 0, else a * (exp(x) - 1)",
    "logistic": "1 / (1 + exp(-x))",
    "tanh": "a * tanh(b * x)",
    "abs": "abs(x)",
    "square": "x * x",
    "sqrt": "sqrt(x)",
    "linear": "a * x + b",
    "hard_swish": "x * clip(x + 3, 0, 6) / 6",
    "swish": "x / (1 + exp(-a * x))",
    "gelu": "x * (1 + erf(x / sqrt(2))) / 2",
}


def table(heading: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def activation_row(name: str) -> list[str]:
    usual = ops.Activation(name)
    defaults = [f"{key} = {value:g}" for key, value in (("a", usual.a), ("b", usual.b)) if value is not None]
    return [f"`{name}`", f"`{FORMULAS[name]}`", ", ".join(defaults)]


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [f'`"{value}"`' for value in get_args(annotation)]
    return []


def signature(operator: dsl.Operator) -> str:
    declared = list(inspect.signature(operator.body).parameters.values())[1:]
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in declared])
    text = f"ops.{operator.name}{plain}".replace("'", '"')
    return textwrap.fill(text, 100, subsequent_indent=" " * 4)


def section(operator: dsl.Operator) -> str:
    parts = [f"### {operator.name}", f"```text\n{signature(operator)}\n```"]
    parts.append(inspect.cleandoc(operator.__doc__ or "").replace("Unlike ACL:", "**Unlike ACL:**"))
    options = {name: choices(parameter.annotation) for name, parameter in operator.parameters.items()}
    parts.append("\n".join(f"- `{name}`: {', '.join(values)}" for name, values in options.items() if values))
    return "\n\n".join(filter(None, parts))


def in_models() -> str:
    formats = {
        "TFLite and Circle": tflite.CONVERTERS,
        "ONNX": onnx.CONVERTERS,
        "ONNX's domain com.microsoft": onnx.EXTENSIONS,
    }
    lists = [
        textwrap.fill(f"**{name}:** {', '.join(sorted(known))}.", 120) for name, known in formats.items()
    ]
    custom = "TFLite_Detection_PostProcess and MediaPipe's Convolution2DTransposeBias are built in too."
    introduction = "These operators of [model files](model-formats.md) can be compiled."
    return "\n\n".join(["## In models", introduction, *lists, custom])


def page() -> str:
    overview = [
        [f"[`{name}`](#{name})", operator.acl, ", ".join(map(str, operator.dtypes))]
        for name, operator in ops.CATALOGUE.items()
    ]
    parts = [
        INTRODUCTION.strip(),
        table(["Name", "Value", "Defaults"], [*map(activation_row, FUNCTIONS)]),
        IN_C.strip(),
        "## Catalogue",
        table(["Operator", "In ACL", "Default types"], overview),
        *map(section, ops.CATALOGUE.values()),
        in_models(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
