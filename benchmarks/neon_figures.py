"""A measurement in the model of the Neoverse N1, and the cache that keeps each from being taken twice."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from acl_gen.generator.bench import replay
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.project.files import write_file
from acl_gen.generator.runtime.cache import cache_folder, digest

CPU = find_cpu("neoverse-n1")
SAMPLE = 60_000
FOLDER = cache_folder() / "benchmarks"


class Figure(NamedTuple):
    instructions: int
    cycles: int


def figure_path(*key: object) -> Path:
    return FOLDER / f"{digest(SAMPLE, replay.llvm_mca()[1], *key)}.json"


def remembered(measure: Callable[[], Figure], *key: object) -> Figure:
    if not (path := figure_path(*key)).exists():
        write_file(path, json.dumps(measure()))
    return Figure(*json.loads(path.read_text()))
