"""The base of frozen, validated descriptions."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import ArgumentError


class Declared(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise ArgumentError(f"{type(self).__name__}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ")
    where = f"{place}: " if place else ""
    return f"{where}{message[0].lower()}{message[1:]}, got {first['input']!r:.80}"
