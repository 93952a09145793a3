"""The rows of the tables of NEON instructions, for tests that walk them."""

import importlib
import pkgutil

from acl_gen.generator.neon import instructions
from acl_gen.generator.neon.instructions.rows import ByHalves, Instruction


def every_instruction():
    for module in pkgutil.iter_modules(instructions.__path__, f"{instructions.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, ByHalves):
                yield from (value.low, value.high)
            elif isinstance(value, Instruction):
                yield value


INTRINSICS = [each for instruction in every_instruction() for each in instruction.intrinsics.values()]
FEATURE_OF = {each.name: each.feature for each in INTRINSICS}
