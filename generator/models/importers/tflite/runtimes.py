"""Why an operator that has no converter is refused, and what to do about it."""

from __future__ import annotations

_SUPPLY = "declare a kernel of this name and pass its file as --custom"
_CUT = "stop the model before it with --output-tensor"

# A file stores these by name, as it does the operators that its author made up.
_BUILT_INTO = {
    "LiteRT": (
        "AddN AudioMicrofrontend AudioSpectrogram AveragePool3D Irfft2d MaxPool3D Mfcc NumericVerify "
        "RandomStandardNormal RandomUniform RandomUniformInt Multinomial Roll Sign atan2"
    ),
    "MediaPipe": (
        "KmeansEmbeddingLookup Landmarks2TransformMatrix MaxPoolingWithArgmax2D "
        "MaxUnpooling2D NGramHash RaggedTensorToTensor Resampler RoIToTransformMatrix TransformLandmarks "
        "TransformTensor TransformTensorBilinear"
    ),
    "TFLite Micro": "CIRCULAR_BUFFER",
}
_PREFIXES = {"Signal": "TFLite Micro", "TFSentencepiece": "TensorFlow Text", "tftext:": "TensorFlow Text"}
_ACCELERATORS = {"edgetpu-custom-op": "the Edge TPU", "ethos-u": "Ethos-U", "DISPATCH_OP": "an NPU"}


def builtin_refusal(kind: str) -> str:
    if kind.endswith(("LSTM", "RNN", "GRU")):  # a kernel could not keep their state
        return f"this operator is not supported; export the model with each direction unrolled, or {_CUT}"
    return f"this operator is not supported; {_CUT}, or {_SUPPLY}"


def runtime_refusal(name: str) -> str | None:
    """For an operator that the file stores by name, if a known runtime has it."""
    if name in _ACCELERATORS:
        return (
            f"this is code for {_ACCELERATORS[name]}; use the model as it was before it was compiled for that"
        )
    if name.startswith("Flex"):
        return (
            f"TensorFlow's {name.removeprefix('Flex')}, which LiteRT runs through its Flex delegate, is not "
            f"supported; convert the model without SELECT_TF_OPS, or {_CUT}, or {_SUPPLY}"
        )
    runtimes = [runtime for runtime, names in _BUILT_INTO.items() if name in names.split()]
    runtimes += [runtime for prefix, runtime in _PREFIXES.items() if name.startswith(prefix)]
    if not runtimes:
        return None
    return f"this operator of {runtimes[0]} is not supported; {_CUT}, or {_SUPPLY}"
