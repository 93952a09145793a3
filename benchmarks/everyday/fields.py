"""All the cases, by field."""

from . import audio, geometry, imaging, learning, sequences
from .cases import Case

_MODULES = {
    "imaging": imaging,
    "audio": audio,
    "geometry": geometry,
    "learning": learning,
    "sequences": sequences,
}

FIELDS = {
    field: [value for value in vars(module).values() if isinstance(value, Case)]
    for field, module in _MODULES.items()
}
CASES = [case for cases in FIELDS.values() for case in cases]
