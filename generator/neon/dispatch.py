"""A kernel's public functions. In a library for several CPUs, each calls that of the best that it can."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from acl_gen.dsl.variant import Variant

from ..c.contract import Contract
from ..c.direct import DirectCall, has_direct_call
from ..c.wrapping import listed, signature
from .cpus import DEFAULT_CPU, Cpu
from .functions import Definitions, LibraryFunction, function, with_direct_call
from .regions import region, suffix_of, test_for


class PublicCode(NamedTuple):
    contract: Contract
    declarations: str
    definitions: Definitions


def for_every_cpu(variant: Variant, cpu: Cpu, name: str) -> PublicCode:
    alone = function(variant, replace(cpu, better=()), name)
    better = _worth_having(variant, cpu, alone)
    if not better:
        return PublicCode(alone.contract, *with_direct_call(alone))
    plain = function(variant, DEFAULT_CPU, f"{name}_plain")
    steps = {
        axis: math.lcm(*(each.contract.steps.get(axis, 1) for each in (plain, *better.values())))
        for axis, _ in alone.contract.trace.axes
    }
    public = alone._replace(contract=replace(alone.contract, steps=steps))
    text, helpers, _ = _private(plain, name)
    texts = [text]
    for each, made in better.items():
        code = _private(made, name)
        texts.append(region(each, [code.text], code.helpers, helpers, made.contract.name))
    names = {each: made.contract.name for each, made in better.items()}
    for verb, (result, parameters) in _functions(public).items():
        texts.append(_choosing(f"{result} {name}_{verb}", parameters, verb, names, plain.contract.name))
    return PublicCode(public.contract, with_direct_call(public)[0], Definitions("\n\n".join(texts), helpers))


def _worth_having(variant: Variant, cpu: Cpu, plain: LibraryFunction) -> dict[Cpu, LibraryFunction]:
    """The code for each CPU that uses a feature, unless a lesser one gets the same. The best is first."""
    found: dict[Cpu, LibraryFunction] = {}
    for each in reversed(cpu.better):
        made = function(variant, each, f"{plain.contract.name}_{suffix_of(each)}")
        lesser = (other for own, other in found.items() if {*own.features} <= {*each.features})
        is_new = made.definitions.features and all(_nameless(made) != _nameless(other) for other in lesser)
        if is_new and _calling_rules(made) == _calling_rules(plain):
            found[each] = made
    return dict(reversed(found.items()))


def _nameless(made: LibraryFunction) -> str:
    return "".join(made.definitions.text.replace(made.contract.name, "").split())


def _calling_rules(made: LibraryFunction) -> object:
    name = made.contract.name
    return made.contract.padding, made.contract.packed_only, repr(_functions(made)).replace(name + "_", "")


def _functions(made: LibraryFunction) -> dict[str, tuple[str, list[str]]]:
    """The result and the parameters of each, by the end of its name."""
    found = {verb: ("acl_gen_status", given) for verb, given in made.contract.functions().items()}
    if has_direct_call(made.contract):
        found["direct"] = "void", DirectCall(made.contract, made.routines).parameters
    return found


def _private(made: LibraryFunction, public_name: str) -> Definitions:
    """A function that is declared static first stays so."""
    name, code = made.contract.name, with_direct_call(made)[1]
    lines = [f"typedef {public_name}_params {name}_params;"] if made.contract.params.fields else []
    lines += [
        signature(f"static {result} {name}_{verb}", parameters) + ";"
        for verb, (result, parameters) in _functions(made).items()
    ]
    return code._replace(text="\n".join([*lines, "", code.text]))


def _choosing(head: str, parameters: list[str], verb: str, better: Mapping[Cpu, str], plain: str) -> str:
    passed = [re.findall(r"\w+", parameter)[-1] for parameter in parameters]
    features = "features" + ("_" if "features" in passed else "")
    lines = [f"const unsigned {features} = acl_gen_cpu_features();"]
    tests = [f"{'else ' if at else ''}if ({test_for(cpu, features)})" for at, cpu in enumerate(better)]
    for test, name in zip([*tests, "else"], [*better.values(), plain], strict=True):
        start = f"{name}_{verb}(" if verb == "direct" else f"return {name}_{verb}("
        *first, last = listed(passed, f"  {start}", "      ", margin=4)
        lines += [test, *first, f"{last});"]
    return "\n  ".join([signature(head, parameters) + " {", *lines]) + "\n}"
