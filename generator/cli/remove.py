"""acl-gen remove"""

from pathlib import Path
from typing import Annotated

import typer


def remove(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="The name of a model or of a library of kernels.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder that holds it.")],
) -> None:
    """Drop a model or the kernels from a generated folder."""
    from ..project.folder import remove_libraries
    from .output import show_changes

    show_changes(output, remove_libraries(output, names))
