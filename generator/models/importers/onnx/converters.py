"""The converter of each operator, by its name."""

from . import (
    arithmetic,
    attending,
    block_weights,
    branching,
    dynamic,
    einsum,
    fused_layers,
    layers,
    pooling,
    quantizing,
    rearranging,
    recurrent,
    reducing,
    resizing,
    scattering,
    selecting,
    signals,
)
from .operation import Converter

CONVERTERS: dict[str, Converter] = {
    name: converter
    for module in (
        arithmetic,
        attending,
        branching,
        dynamic,
        fused_layers,
        einsum,
        layers,
        quantizing,
        rearranging,
        pooling,
        reducing,
        resizing,
        scattering,
        recurrent,
        selecting,
        signals,
    )
    for name, converter in module.CONVERTERS.items()
}

# ONNX Runtime's own, in the domain com.microsoft.
EXTENSIONS: dict[str, Converter] = {
    name: converter
    for module in (attending, block_weights, dynamic, fused_layers, quantizing)
    for name, converter in module.EXTENSIONS.items()
}
