"""What all commands share: how --help looks, and the progress that they show."""

from __future__ import annotations

import re
import sys
import warnings
from typing import Any

from typer.core import TyperCommand

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

_RANGE = re.compile(r"; x>=\d+(?=\])|\s*\[x>=\d+\]")


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: Any = None,
    line: Any = None,
) -> None:
    """The parameters are those of `warnings.showwarning`."""
    print(f"warning: {filename}:{lineno}: {message}", file=sys.stderr)


class Command(TyperCommand):
    """Shows arguments as the manual writes them, without typer's Python types and ranges."""

    def invoke(self, context: Any) -> Any:
        from acl_gen.dsl import ScheduleWarning

        with warnings.catch_warnings(action="always", category=ScheduleWarning):
            warnings.showwarning = _show_warning
            return self._invoke_with_progress(context)

    def _invoke_with_progress(self, context: Any) -> Any:
        if not (sys.stderr and sys.stderr.isatty()):
            return super().invoke(context)
        from .progress_line import progress_line

        with progress_line(f"acl-gen {self.name}"):
            return super().invoke(context)

    def _parameters(self, context: Any, kind: str) -> list[Any]:
        return [each for each in self.get_params(context) if each.param_type_name == kind]

    def collect_usage_pieces(self, context: Any) -> list[str]:
        return ["[OPTIONS]", *(each.metavar for each in self._parameters(context, "argument"))]

    def format_options(self, context: Any, formatter: Any) -> None:
        arguments = [(each.metavar.strip("[.]"), each.help) for each in self._parameters(context, "argument")]
        records = [each.get_help_record(context) for each in self._parameters(context, "option")]
        options = [(flags, _RANGE.sub("", text)) for flags, text in records]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=22)
