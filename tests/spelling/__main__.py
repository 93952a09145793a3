"""Compares the instructions that the spellings of a kernel execute: python -m tests.spelling --help."""

import argparse
import fnmatch
import sys

from acl_gen import dsl

from . import counting
from .families import FAMILIES

parser = argparse.ArgumentParser(
    prog="python -m tests.spelling",
    description=f"Fail if a spelling costs over {counting.MOST_SPREAD} times the cheapest of its family.",
    epilog=f"The families: {', '.join(FAMILIES)}.",
)
parser.add_argument("families", nargs="*", metavar="FAMILY", help="a name or a pattern; by default all")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--count", type=int, default=6, help="how many random spellings of each family")
parser.add_argument(
    "--random-only", action="store_true", help="leave out the plain spelling, and its changes of one thing"
)
parser.add_argument("--cpu", default=counting.CPU)
given = parser.parse_args()
for pattern in given.families:
    if not fnmatch.filter(FAMILIES, pattern):
        parser.error(f"no family matches {pattern!r}; there are {', '.join(FAMILIES)}")
if given.random_only and given.count < 2:
    parser.error("it takes two spellings to compare; raise --count")

names = [name for name in FAMILIES if any(fnmatch.fnmatch(name, each) for each in given.families or ["*"])]
failed = []
for name in names:
    family = FAMILIES[name]
    try:
        spellings = [] if given.random_only else counting.single_changes(family)
        spellings += counting.at_random(family, given.seed, given.count)
        if wrong := counting.disagreeing(family, spellings):
            raise dsl.Error(f"these give another result than the plain spelling: {wrong}")
        counts = counting.counted([(family, spellings)], given.cpu)[name]
    except dsl.Error as error:
        print(f"{name}: {error}\n", flush=True)
        failed.append(name)
        continue
    print(counting.described(name, counts), end="\n\n", flush=True)
    if counting.spread(counts) > counting.MOST_SPREAD:
        failed.append(name)
print(f"{len(failed)} of {len(names)} families fail", *failed, sep="\n  ")
sys.exit(bool(failed))
