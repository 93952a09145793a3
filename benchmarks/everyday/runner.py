"""Measures everyday kernels against plain C loops, and products of matrices against the core's limit.

    python benchmarks/everyday [PATTERN...] [--assembly] [--write]

A PATTERN is a name such as 'mirror' or 'kernel_int8_*', a kind such as 'small table', or one of the groups:
imaging, audio, geometry, learning, products. Figures are modelled Neoverse N1 cycles, and are kept in acl-
gen's cache folder. A case that fails is reported, and the others go on.
"""

from __future__ import annotations

import argparse
import fnmatch
import sys
from pathlib import Path

from neon_figures import CPU

from acl_gen.dsl import Error
from acl_gen.generator.bench import measuring, replay
from acl_gen.generator.bench.workload import toolchain_for
from acl_gen.generator.project.files import write_file

from . import measure, tables
from .cases import Case
from .fields import FIELDS
from .products import PRODUCTS, Product
from .tables import KernelRow, ProductRow

PAGE = Path(__file__).parents[1] / "results/everyday.md"


def chosen(patterns: list[str]) -> list[Case | Product]:
    """In the order of the tables; all of them if there is no pattern."""
    labelled: list[tuple[Case | Product, tuple[str, ...]]] = []
    for field, cases in FIELDS.items():
        labelled += [(case, (case.name, case.kind, field)) for case in cases]
    labelled += [(product, (product.name, "products")) for product in PRODUCTS]
    names = set()
    for pattern in patterns or ["*"]:
        matches = {item.name for item, labels in labelled if fnmatch.filter(labels, pattern)}
        if not matches:
            raise Error(
                f"no case matches {pattern!r}; there are {', '.join(item.name for item, _ in labelled)}"
            )
        names |= matches
    return [item for item, _ in labelled if item.name in names]


def measured(item: Case | Product, show_assembly: bool) -> KernelRow | ProductRow:
    workloads = [measure.ours(item.invocation)]
    if isinstance(item, Case):
        workloads.append(measure.loop(item))
    if show_assembly:
        print(*map(measure.hot_assembly, workloads), sep="\n\n", end="\n\n")
    figures = map(measure.figure, workloads)
    return KernelRow(item, *figures) if isinstance(item, Case) else ProductRow(item, *figures)


def versions() -> str:
    compiler = toolchain_for(CPU, measure.COMPILER).version.split()[-1]
    return f"GCC {compiler}, llvm-mca {replay.llvm_mca()[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN")
    parser.add_argument("--assembly", action="store_true", help="print the hot code of each case")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    if options.write and options.patterns:
        parser.error("--write needs every figure; leave out the patterns")
    items = chosen(options.patterns)
    measuring.require_tools()
    rows, failed = [], []
    for count, item in enumerate(items, 1):
        if sys.stderr.isatty():
            print(f"{count}/{len(items)} {item.name}", file=sys.stderr)
        try:
            rows.append(measured(item, options.assembly))
        except Error as error:
            print(f"{item.name}: {error}", file=sys.stderr)
            failed.append(item.name)
    if kernels := [row for row in rows if isinstance(row, KernelRow)]:
        print(tables.kernels_table(kernels), end="\n\n")
    if products := [row for row in rows if isinstance(row, ProductRow)]:
        print(tables.products_table(products))
    if failed:
        raise Error(f"these failed, and are not in the tables: {', '.join(failed)}")
    if options.write:
        write_file(PAGE, tables.page(kernels, products, measure.SAMPLE, versions()))
