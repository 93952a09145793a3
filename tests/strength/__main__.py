"""Measures what share of wrong kernels `acl-gen check` catches: python -m tests.strength --help."""

import argparse
import collections
import sys
from pathlib import Path

from acl_gen.generator.project.specs import select
from acl_gen.generator.project.subjects import catalogue

from .campaign import share_caught, verdicts

GOAL = 0.98
EXAMPLES = Path(__file__).parents[2] / "examples"


def measure(title, choices, most):
    found = []
    for choice in choices:
        for verdict in verdicts(choice, most):
            found.append(verdict)
            if verdict.outcome == "missed":
                print(f"{choice}: {verdict.mutant.change}: {verdict.evidence}", flush=True)
    counts = collections.Counter(verdict.outcome for verdict in found)
    print(f"# {title}: {len(choices)} forms, {len(found)} mutants, {dict(counts)}: {share_caught(found):.2%}")
    return found


def with_references(choices):
    """Without one, a mutant is compared only with itself."""
    for choice in choices:
        if not choice.subject.reference_function:
            print(f"# {choice} is left out, as it has no reference")
    return [choice for choice in choices if choice.subject.reference_function]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", help="as for check; by default the examples and the catalogue")
    parser.add_argument("--most", type=int, default=6, help="mutants of each form of the catalogue")
    parser.add_argument("--every", type=int, default=1, help="take one form of the catalogue in so many")
    arguments = parser.parse_args()
    if arguments.specs:
        found = measure("the given kernels", select(arguments.specs).choices, None)
    else:
        examples = select([*map(str, sorted(EXAMPLES.glob("*.py")))]).choices
        found = measure("examples", with_references(examples), None)
        found += measure("catalogue", select([*catalogue()]).choices[:: arguments.every], arguments.most)
    print(f"# check catches {share_caught(found):.2%} of the mutants that change a result")
    sys.exit(share_caught(found) < GOAL)
