"""The converter of each operator."""

from . import arithmetic, branching, layers, rearranging, recurrent, selecting, signals
from .operation import Converter

CONVERTERS: dict[str, Converter] = {
    name: converter
    for module in (arithmetic, branching, layers, rearranging, recurrent, selecting, signals)
    for name, converter in module.CONVERTERS.items()
}
# Those that a file stores as custom operators. A kernel of the user's goes before them.
BY_NAME: dict[str, Converter] = layers.BY_NAME | selecting.BY_NAME
