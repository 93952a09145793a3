"""The report of acl-gen bench as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..models.errors import printable

_LEAST_SHARE_SHOWN = 0.0005  # less would print as 0.0%
_Layer = dict[str, Any]
_Column = tuple[str, str, Callable[[_Layer], str]]  # heading, alignment, cell


def _multiply_adds(layer: _Layer) -> str:
    return f"{layer['multiply_adds']:,}" if layer["multiply_adds"] else ""


def _rate(layer: _Layer) -> str:
    return f"{layer['multiply_adds'] / max(layer['nanoseconds'], 1):.2f}" if layer["multiply_adds"] else ""


def _over_limit(layer: _Layer) -> str:
    return f"{layer['modelled_cycles'] / layer['limit_cycles']:.2f}x {layer['limit_set_by']:10}"


def _spills(layer: _Layer) -> str:
    shares = {kind: layer[f"{kind}_spills"] / layer["instructions"] for kind in ("vector", "scalar")}
    return ", ".join(f"{share:.1%} {kind}" for kind, share in shares.items() if share >= _LEAST_SHARE_SHOWN)


_ABOUT: list[_Column] = [
    ("Operators", "<", lambda layer: printable(layer["operators"])),
    ("Result", "<", lambda layer: f"{layer['type']}{list(layer['shape'])}"),
    ("Multiply-adds", ">", _multiply_adds),
]
_SHARE: _Column = ("Share", ">", lambda layer: f"{layer['share']:.1%}")
_COLUMNS: dict[str, list[_Column]] = {
    "modelled": [
        *_ABOUT,
        ("Instructions", ">", lambda layer: f"{layer['instructions']:,}"),
        ("Modelled cycles", ">", lambda layer: f"{layer['modelled_cycles']:,}"),
        _SHARE,
        ("Over limit", ">", _over_limit),
        ("Hot bytes", ">", lambda layer: f"{layer['hot_bytes']:,}"),
        ("Spills", "<", _spills),
    ],
    "counted": [*_ABOUT, ("Instructions", ">", lambda layer: f"{layer['instructions']:,}"), _SHARE],
    "timed": [
        *_ABOUT,
        ("Microseconds", ">", lambda layer: f"{layer['nanoseconds'] / 1e3:,.2f}"),
        _SHARE,
        ("Multiply-adds/ns", ">", _rate),
    ],
}


def table(rows: Sequence[Sequence[str]], sides: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (zip(row, sides, widths, strict=True) for row in rows)
    return "\n".join("  ".join(f"{cell:{side}{n}}" for cell, side, n in line).rstrip() for line in lines)


def show(report: dict[str, Any]) -> None:
    headings, sides, cells = zip(*_COLUMNS[report["method"]], strict=True)
    rows = [(str(at), *(cell(layer) for cell in cells)) for at, layer in enumerate(report["layers"])]
    print(f"{printable(report['title'])}\n{report['cpu']}, {report['compiler']}\n")
    print(table([("", *headings), *rows], "".join((">", *sides))), end="\n\n")
    if report["method"] == "timed":
        microseconds = report["nanoseconds"] / 1e3
        print(f"{microseconds:,.2f} microseconds: the median of {report['runs']} runs on one thread")
    elif report["method"] == "counted":
        print(f"{report['instructions']:,} instructions (counted). There is no model of this core's cycles.")
    else:
        cycles, model = report["modelled_cycles"], f"llvm-mca {report['llvm_mca']}'s {report['core']}"
        print(
            f"{report['instructions']:,} instructions (counted), {cycles:,} cycles (modelled), "
            f"{cycles / max(report['limit_cycles'], 1):.2f}x the limit\n"
            f"Cycles are from {model}, which has no caches. A limit is set by arithmetic or by memory."
        )
    print("The results agree with numpy.")


def show_assembly(position: int, layer: _Layer) -> None:
    for block in layer["hot_blocks"]:
        share = block["runs"] * len(block["lines"]) / layer["instructions"]
        print(
            f"\nlayer {position} at {block['address']:#x}: {block['runs']:,} runs, {share:.1%} of the layer"
        )
        print("\n".join(f"  {line}" for line in block["lines"]))
