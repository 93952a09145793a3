"""The figures as Markdown, and the page that holds them."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from neon_figures import Figure

from .cases import Case
from .products import SIZE, Product

PAGE = """\
# Everyday kernels

<!-- Written by `python benchmarks/everyday --write`; edit benchmarks/everyday/tables.py instead. -->

How fast is a kernel that nobody tuned? Each one in [benchmarks/everyday](../everyday) is spelled
the way that first comes to mind, with no `steps`, and stands beside the plain C loop that does the same.
Both take their sizes at run time. The loop has `restrict` pointers, and is built with `-O3 -ffast-math`.
The kernel is the function that `acl-gen emit --cpu neoverse-n1` writes, built with `-O2`, and its figure
includes the check of its arguments. Both results are compared with numpy's.

The cycles are [modelled](../../docs/speed.md#method) for a Neoverse N1, not timed, so caches and mispredicted
branches cost nothing. The model replays a sample of {sample:,} instructions. Versions: {versions}.

```text
python benchmarks/everyday                    # everything; code that has not changed is not measured again
python benchmarks/everyday audio 'to_*'       # a field, and the names that match a pattern
python benchmarks/everyday mirror --assembly  # the hot code of the kernel and of the loop
```

## Against a C loop

The speed is the loop's cycles over the kernel's, so more is better. The kind says how the kernel walks its
data, and how many bits an element has there.

{kernels}

### Where the loop is faster

- **Float division.** `-ffast-math` lets the loop multiply by a reciprocal, which changes the last bit. A
  kernel must give numpy's bits, so it divides, and the N1 takes about ten cycles for a vector. This bounds
  `unit_vectors`, `depth_to_points` and `layer_norm`. If the last bit does not matter, write
  `x * (1 / length)`.
- **Reducing each field.** `lower_corner` takes x, y and z apart as it loads them, with `ld3`. The loop reads
  whole vectors, and sorts the lanes once at the end.
- **Gathering fields.** `triangle_centres` puts each coordinate into its lane by itself. The loop reads two of
  a vertex's three at once.
- **Short calls.** Checking the arguments takes some hundreds of cycles, which `block_match` feels.
- **Chains of rounding.** `compose_matrices` adds its products in the order written, so each waits for the one
  before.

## Products of two matrices

Both matrices are {size} by {size} and are given at run time, to code for any shape. The layout names the
axes of each, where `k` is summed over. The limit is what the core's two vector pipes can do: 8
multiply-adds a cycle in f32, and 32 in int8.

An 8-bit product first copies blocks of both matrices to the stack, in the order that `sdot` reads
them. It does so for at least 8 rows and a `k` of up to 1,024. Other calls read the matrices where they lie,
which is slower.

{products}
"""


class KernelRow(NamedTuple):
    case: Case
    ours: Figure
    loop: Figure

    @property
    def speed(self) -> float:
        return self.loop.cycles / self.ours.cycles


class ProductRow(NamedTuple):
    product: Product
    ours: Figure


def kernels_table(rows: Sequence[KernelRow]) -> str:
    cells = [["Kernel", "Kind", "Instructions", "Loop's", "Cycles", "Loop's", "Speed"]]
    for row in rows:
        case, ours, loop = row
        counts = (ours.instructions, loop.instructions, ours.cycles, loop.cycles)
        cells.append(
            [case.name, f"{case.kind}, {case.bits}", *(f"{n:,}" for n in counts), f"{row.speed:.2f}x"]
        )
    mean = statistics.geometric_mean(row.speed for row in rows)
    worst = min(rows, key=lambda row: row.speed)
    summary = (
        f"The geometric mean of these {len(rows)} is {mean:.2f}x the C loop's speed. "
        f"The worst is `{worst.case.name}`, at {worst.speed:.2f}x."
    )
    return f"{_aligned(cells, text_columns=2)}\n\n{summary}"


def products_table(rows: Sequence[ProductRow]) -> str:
    cells = [["Written as", "Type", "Layout", "Instructions", "Cycles", "Of the limit"]]
    for product, ours in rows:
        figures = [f"{ours.instructions:,}", f"{ours.cycles:,}", f"{product.limit_cycles / ours.cycles:.0%}"]
        cells.append([product.written_as, product.dtype.name, product.layout, *figures])
    return _aligned(cells, text_columns=3)


def page(kernels: Sequence[KernelRow], products: Sequence[ProductRow], sample: int, versions: str) -> str:
    return PAGE.format(
        kernels=kernels_table(kernels),
        products=products_table(products),
        sample=sample,
        versions=versions,
        size=SIZE,
    )


def _aligned(cells: list[list[str]], text_columns: int) -> str:
    """A table that reads well in a terminal too. The columns after those of text hold numbers."""
    columns = []
    for at, (heading, *values) in enumerate(zip(*cells, strict=True)):
        width = max(map(len, [heading, *values]))
        if at < text_columns:
            columns.append([text.ljust(width) for text in (heading, "-" * width, *values)])
        else:
            columns.append([text.rjust(width) for text in (heading, "-" * (width - 1) + ":", *values)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
