"""Tables of figures, and the pages of results/ that hold them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from acl_gen.generator.project.files import write_file

FOLDER = Path(__file__).parent / "results"


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]], labels: int) -> str:
    """The first columns are `labels`, and the others numbers. Empty columns are left out."""
    kept = [at for at in range(len(headings)) if any(row[at] for row in rows)]
    rule = ["---" if at < labels else "--:" for at in range(len(headings))]
    return "\n".join(f"| {' | '.join(row[at] for at in kept)} |" for row in (headings, rule, *rows))


def publish(page: str, title: str, text: str, write: bool) -> None:
    print(text)
    if write:
        method = "A benchmark writes this page. [Speed](../../docs/speed.md) gives its method."
        write_file(FOLDER / f"{page}.md", f"# {title}\n\n{method}\n\n{text}\n")
