"""What `bench` and `tune` measure: a model, or one call of a kernel or an operator."""

from __future__ import annotations

import re
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import model_options, options

if TYPE_CHECKING:
    from acl_gen.dsl import DType, Quantization, TensorInfo

    from ..bench.calls import Invocation

Subject = Annotated[
    str,
    typer.Argument(
        metavar="MODEL|SPEC",
        help="A model's file, a catalogue name, or a .py file (FILE.py:NAME for one kernel).",
    ),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="[TYPE:]SHAPE[:SCALE,ZERO]",
        help="A kernel's next input, as in f16:1x56x56x32, or none. Repeatable.  [default: an example]",
    ),
]
Type = Annotated[str | None, typer.Option("--type", metavar="TYPE", help="A kernel's element type.")]
Compiler = Annotated[
    str | None, typer.Option("--cc", metavar="COMMAND", help="GCC or Clang, for AArch64.  [default: gcc]")
]

_EXAMPLE_WIDTH = 256
_INPUT_SCALE, _OUTPUT_SCALE, _ZERO_POINT = 0.02, 0.3, 3


def is_model(
    subject: str, inputs: Any, dtype: Any, settings: Any, input_shapes: Any, dims: Any, custom: Any
) -> bool:
    """Refuses the options that are for the other kind of subject."""
    if found := Path(subject).suffix.lower() in (".tflite", ".circle", ".onnx"):
        refuse({"--input": inputs, "--type": dtype, "--set": settings}, "it is for kernels, not models")
    else:
        refuse(
            {"--input-shape": input_shapes, "--dim": dims, "--custom": custom},
            "it is for models, not kernels",
        )
    return found


def refuse(given: dict[str, Any], reason: str) -> None:
    """`given` has the value of each flag that does not apply."""
    for flag, value in given.items():
        if value:
            raise typer.BadParameter(reason, param_hint=flag)


def invocation(
    spec: str,
    inputs: list[str] | None,
    dtype: str | None,
    settings: list[str] | None,
    fast_math: bool,
    open_parameters: bool = False,
) -> Invocation:
    """With `open_parameters`, a kernel's run-time parameter needs no value."""
    from dataclasses import replace

    from acl_gen.dsl import Error, Example, Kernel
    from acl_gen.dsl.dtypes import as_dtype

    from ..bench.calls import Invocation
    from ..harness.problems import Problems
    from ..project.forms import sample_value

    choices = options.selection([spec], [dtype] if dtype else None, None if inputs else settings).choices
    subject, form = choices[0].subject, choices[0].form
    if len(specs := dict.fromkeys(choice.spec for choice in choices)) > 1:
        raise Error(f"{spec} holds several kernels; name one of {', '.join(specs)}")
    faster = {"fast_math": True} if fast_math and "fast_math" in subject.parameters else {}
    if not inputs:
        problems = Problems(subject, form, seed=0)
        problem = problems.usual(_EXAMPLE_WIDTH) or problems.sample
        example = replace(problem.example, arguments={**problem.example.arguments, **faster})
        return Invocation(subject, example, problem.plan.outputs)
    infos = [_tensor(text, form.dtype) for text in inputs]
    arguments = dict(map(options.setting, settings or ())) | faster
    if open_parameters and isinstance(subject, Kernel):
        unset = (
            each
            for each in subject.parameters.values()
            if each.default is Parameter.empty and each.name not in arguments
        )
        arguments |= {each.name: sample_value(subject, each) for each in unset if each.kind != "static"}
    result = as_dtype(arguments["dtype"]) if "dtype" in arguments else next(filter(None, infos), form).dtype
    if "quantization" in arguments:
        arguments["quantization"] = _quantization(str(arguments["quantization"]), "--set quantization")
    elif result.is_quantized and len([*filter(None, infos)]) > 1:
        arguments["quantization"] = _usual(result, _OUTPUT_SCALE)
    return Invocation(subject, Example(infos, arguments))


def _tensor(text: str, dtype: DType) -> TensorInfo | None:
    from acl_gen.dsl import TensorInfo
    from acl_gen.dsl.dtypes import as_dtype

    parts = [part.strip() for part in text.split(":", 2)]
    if text.strip().lower() == "none":
        return None
    if parts[1:] and parts[0][:1].isalpha():
        dtype = as_dtype(parts.pop(0))
    shape = model_options.shape(parts[0], "--input")
    usual = _usual(dtype, _INPUT_SCALE) if dtype.is_quantized else None
    return TensorInfo(shape, dtype, _quantization(":".join(parts[1:]), "--input") if parts[1:] else usual)


def _usual(dtype: DType, scale: float) -> Quantization:
    from acl_gen.dsl import Quantization

    return Quantization(scale, _ZERO_POINT if dtype.scheme == "asymmetric" else 0)


def _quantization(text: str, flag: str) -> Quantization:
    from acl_gen.dsl import Quantization

    found = re.fullmatch(r"[(\[]?(\d*\.?\d+(?:e-?\d+)?)(?:, *(-?\d{1,9}))?[)\]]?", text)
    if not found:
        raise typer.BadParameter(f"expected SCALE,ZERO such as 0.05,3, got {text!r}", param_hint=flag)
    return Quantization(float(found[1]), int(found[2] or 0))
