"""Every field of a node, or of one of its tensors, is read, is known to change no result, or is refused."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from ...errors import ModelError
from .schema import circle, table_name

_BIAS_TYPE = "the bias tensor has its own type"
_FLOAT_INPUTS = "it says how LiteRT rounds float inputs to bytes, and here they stay floats"
_CALIBRATION = "the range that was measured; the scale and the zero point were made from it"
_TENSOR_TYPES = "LiteRT takes the types from the tensors"

# By table: the fields that nothing needs to read, and why.
NO_EFFECT = {
    "BatchMatMulOptions": {"asymmetricQuantizeInputs": _FLOAT_INPUTS},
    "CastOptions": {"inDataType": _TENSOR_TYPES, "outDataType": _TENSOR_TYPES},
    "Conv2DOptions": {"quantizedBiasType": _BIAS_TYPE},
    "DepthwiseConv2DOptions": {"depthMultiplier": "LiteRT takes it from the shapes"},
    "FullyConnectedOptions": {"asymmetricQuantizeInputs": _FLOAT_INPUTS, "quantizedBiasType": _BIAS_TYPE},
    **{
        f"{name}Options": {"asymmetricQuantizeInputs": _FLOAT_INPUTS}
        for name in ("LSTM", "RNN", "SVDF", "SequenceRNN", "UnidirectionalSequenceLSTM")
    },
    "Operator": {
        "debugMetadataIndex": "it points to where the node came from",
        "intermediates": "only recurrent operators use them",
    },
    "QuantizationParameters": {"min": _CALIBRATION, "max": _CALIBRATION},
    "Tensor": {"hasRank": "the shape of a result is inferred, and that of an input is fixed"},
    "TransposeConvOptions": {"quantizedBiasType": _BIAS_TYPE},
}

_PLAIN_WEIGHTS = "convert the model with one scale for each tensor or channel"

# By table: the fields that are refused where they are set, and what to do then.
REFUSED = {
    "FullyConnectedOptions": {
        "quantSpec": _PLAIN_WEIGHTS,
        "weightsFormat": "convert the model without shuffling its weights",
    },
    "LSTMOptions": {"kernelType": "convert the model with the FULL kernel"},
    "Operator": {
        "builtinOptions2": "they belong to another operator, so convert the model again",
        "builtinOptions2Type": "they belong to another operator, so convert the model again",
        "customOptionsFormat": "store the options as FlexBuffers",
    },
    "QuantizationParameters": {
        "details": f"it describes a scheme other than blocks, so {_PLAIN_WEIGHTS}",
        "detailsType": f"its details describe a scheme other than blocks, so {_PLAIN_WEIGHTS}",
    },
    "Tensor": {
        "compressionType": "convert the model without compressing its weights",
        "externalBuffer": "convert the model with its weights inside the file",
        "variantTensors": "convert the model without lists of tensors",
    },
    "UnidirectionalSequenceLSTMOptions": {
        "diagonalRecurrentTensors": "convert it with whole recurrent matrices"
    },
}

_UNFORESEEN = "convert the model without it, or for an older runtime"


class Fields:
    """A table of the file, or None for one that is left out. It notes which of its fields are read."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self._unread = {} if table is None else dict(vars(table))

    def read(self, name: str, default: Any = 0) -> Any:
        """`default` stands for the field of a table that is left out."""
        self._unread.pop(name, None)
        return getattr(self._table, name, default)

    def names(self) -> list[str]:
        return [] if self._table is None else [*vars(self._table)]

    def unread_with_values(self) -> list[str]:
        """Those that differ from their defaults, and may change a result."""
        if self._table is None:
            return []
        table = table_name(self._table)
        harmless, defaults = NO_EFFECT.get(table, {}), _defaults(table)
        return [
            name
            for name, value in self._unread.items()
            if name not in harmless and _is_set(value, defaults.get(name, 0))
        ]

    def refuse_unread(self, owner: str, advice: str | None = None) -> None:
        for name in self.unread_with_values():
            table = table_name(self._table)
            advice = advice or REFUSED.get(table, {}).get(name, _UNFORESEEN)
            raise ModelError(
                f"{owner} sets the field {as_in_schema(name)} of {table}, which is not supported; {advice}"
            )


def as_in_schema(name: str) -> str:
    """The schema's Python code spells `keep_dims` as `keepDims`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@functools.cache
def _defaults(table: str) -> dict[str, Any]:
    return dict(vars(getattr(getattr(circle, table), f"{table}T")()))


def _is_set(value: Any, default: Any) -> bool:
    if isinstance(value, bytes | list | np.ndarray):
        return len(value) > 0
    return bool(value != default)
