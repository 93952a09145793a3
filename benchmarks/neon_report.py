"""The figures as Markdown tables and as a chart."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from neon_figures import Figure
from neon_peers import PEERS
from pages import markdown


class Row(NamedTuple):
    name: str
    work: str
    figures: dict[str, Figure]  # by peer, and by our build


class Group(NamedTuple):
    """`rivals` are the peers that the speed-up is taken against."""

    title: str
    rivals: Sequence[str]
    rows: list[Row]

    def speed_up(self, row: Row, build: str = "fast", rivals: Sequence[str] = ()) -> float | None:
        theirs = [row.figures[peer].cycles for peer in rivals or self.rivals if peer in row.figures]
        return min(theirs) / row.figures[build].cycles if theirs and build in row.figures else None

    @property
    def against(self) -> str:
        return self.rivals[0] if len(self.rivals) == 1 else "the best peer"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _over_fast(row: Row, build: str) -> float | None:
    return (
        row.figures[build].cycles / row.figures["fast"].cycles if {build, "fast"} <= {*row.figures} else None
    )


def table(group: Group) -> str:
    def cells(row: Row) -> list[str]:
        cycles = {key: f"{figure.cycles:,}" for key, figure in row.figures.items()}
        counts = {key: f"{figure.instructions:,}" for key, figure in row.figures.items()}
        return [
            f"`{row.name}`",
            row.work,
            *(cycles.get(key, "") for key in (*PEERS, "OpenCV", "fast")),
            _times(group.speed_up(row)),
            *(cycles.get(key, "") for key in ("exact", "clang", "any-shape")),
            *(counts.get(key, "") for key in ("fast", "a53")),
        ]

    headings = [
        "Case",
        "Work",
        *PEERS,
        "OpenCV",
        "acl-gen",
        f"Against {group.against}",
        "Exact",
        "Clang",
        "Any shape",
    ]
    headings += ["N1 instructions", "A53 instructions"]
    return f"## {group.title}\n\n{markdown(headings, [*map(cells, group.rows)], 2)}"


def summary(groups: Sequence[Group]) -> str:
    def line(
        group: Group, what: str, ratio: Callable[[Row], float | None], worst: Callable = min
    ) -> list[str]:
        ratios = [(found, row.name) for row in group.rows if (found := ratio(row))]
        if not ratios:
            return []
        extreme, name = worst(ratios)
        return [
            group.title,
            what,
            _times(geometric_mean(r for r, _ in ratios)),
            f"{_times(extreme)} `{name}`",
        ]

    def lines(group: Group) -> list[list[str]]:
        others = any(peer in row.figures for row in group.rows for peer in {*PEERS} - {*group.rivals})
        return [
            line(group, f"speed against {group.against}", group.speed_up),
            line(
                group, "speed against the best peer", lambda row: others and group.speed_up(row, rivals=PEERS)
            ),
            line(
                group,
                f"any shape: speed against {group.against}",
                lambda row: group.speed_up(row, "any-shape"),
            ),
            line(group, "cycles of exact rounding over fast math", lambda row: _over_fast(row, "exact"), max),
            line(group, "cycles of Clang over GCC", lambda row: _over_fast(row, "clang"), max),
        ]

    rows = [cells for group in groups for cells in lines(group) if cells]
    return markdown(["Cases", "Modelled", "Geometric mean", "Worst"], rows, 2) if rows else ""


def chart(groups: Sequence[Group], caption: str) -> bytes:
    """An SVG with one panel for each group."""
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "acl-gen", "font.size": 9})
    tallest = max(groups, key=lambda group: len(group.rows))
    layout = [[group.title, tallest.title] for group in groups if group is not tallest]
    figure, panels = pyplot.subplot_mosaic(layout, figsize=(9.5, 8.5), layout="constrained")
    for group in groups:
        axes = panels[group.title]
        rivals = [*PEERS, *group.rivals]
        ratios = {row.name: ratio for row in group.rows if (ratio := group.speed_up(row, rivals=rivals))}
        against = "the best peer" if PEERS[0] in group.rows[0].figures else group.against
        colours = ["#1f6fb2" if ratio >= 1 else "#c8553d" for ratio in ratios.values()]
        axes.barh([*ratios], [ratio - 1 for ratio in ratios.values()], 0.7, left=1, color=colours)
        for place, ratio in enumerate(ratios.values()):
            axes.annotate(
                _times(ratio), (max(ratio, 1), place), (3, 0), textcoords="offset points", va="center"
            )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_xlim(min(0.9, 0.9 * min(ratios.values())), 1.2 * max(1.7, *ratios.values()))
        axes.set(ylim=(len(ratios) - 0.4, -0.6), title=f"{group.title}, against {against}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("acl-gen's speed in modelled Neoverse N1 cycles; above 1x is faster")
    figure.supxlabel(caption, fontsize=8)
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def headline(groups: Sequence[Group]) -> bytes:
    """A small SVG for the README: a bar for each group's geometric mean, and a dot for each of its cases."""
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "acl-gen", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(8, 1.7), layout="constrained")
    labels = []
    for place, group in enumerate(groups):
        ratios = [ratio for row in group.rows if (ratio := group.speed_up(row, rivals=[*PEERS, "OpenCV"]))]
        mean = geometric_mean(ratios)
        axes.barh(place, mean, 0.7, color="#a9cbe8")
        axes.plot(ratios, [place] * len(ratios), ".", color="#1f6fb2")
        has_libraries = any(PEERS[0] in row.figures for row in group.rows)
        against = "the best of three libraries" if has_libraries else group.against
        labels.append(f"{len(ratios)} {group.title.lower()}: {_times(mean)} {against}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(groups)), labels)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Speed in modelled Neoverse N1 cycles. A dot is one case.")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()
