"""A selection of kernels as the files of one library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from acl_gen.dsl import Error, Operator
from acl_gen.dsl.kernels import TARGETS
from acl_gen.dsl.variant import Variant
from acl_gen.dsl.variant_names import operator_name

from ..c.contract_files import AdditionWriter, unique_name
from ..c.names import sanitize
from ..neon.cpus import find_cpus
from ..opencl.device import PORTABLE, Device
from ..operators.functions import OperatorForm
from ..program.any_shape import steady_axes
from ..progress import counted, doing
from .cmake import Library
from .forms import operator_example
from .manifest import as_library_name, as_target
from .specs import Choice, Selection

DEFAULT_NAME = "kernels"
_EXAMPLE_WIDTHS = (37, 6, 11, 20)


def library_of(
    selection: Selection,
    targets: Sequence[str] | None = None,
    cpu: str | None = None,
    name: str | None = None,
    tuned: Callable[[Variant], Variant] = lambda variant: variant,
    device: Device = PORTABLE,
) -> Library:
    """The arguments override what the selection's manifest says."""
    wanted = [*map(as_target, targets or selection.targets or TARGETS)]
    core = find_cpus(cpu or selection.cpu)
    name = as_library_name(name or selection.name or DEFAULT_NAME)
    groups = tuned_groups(selection, tuned)
    operators = _operators(selection.choices, groups, tuned)
    neon, opencl = {}, {}
    if "neon" in wanted:
        from ..neon import library as neon_library

        with doing("generating NEON C"):
            neon = neon_library.sources(groups, core, operators)
    if "opencl" in wanted:
        from ..opencl import library as opencl_library

        with doing("generating OpenCL C"):
            opencl = opencl_library.sources(groups, operators, device)
    for file in sorted(neon.keys() & opencl.keys()):
        if neon[file] != opencl[file]:
            raise Error(f"two kernels would both be written to {file}; rename one")
    return Library(
        name, neon | opencl, core.march_for(neon.values()), [file for file in opencl if file not in neon]
    )


def tuned_groups(selection: Selection, tuned: Callable[[Variant], Variant]) -> dict[str, list[Variant]]:
    return {key: [*map(tuned, dict.fromkeys(own))] for key, own in _groups(selection.choices).items()}


def _operators(
    choices: Sequence[Choice], groups: Mapping[str, list[Variant]], tuned: Callable[[Variant], Variant]
) -> dict[str, list[AdditionWriter]]:
    """The operators' own functions, by group. A kernel that has an operator's name in C keeps it."""
    taken = {sanitize(variant.name) for variants in groups.values() for variant in variants}
    found: dict[str, list[AdditionWriter]] = {}
    for choice in choices:
        operator, form = choice.subject, choice.form
        if not isinstance(operator, Operator):
            continue
        usual = next((each.options for each in operator.forms if each.dtype == form.dtype), {})
        name = unique_name(operator_name(operator.name, form.dtype, form.options, usual), "", set())
        if name not in taken:
            taken.add(name)
            variants = {variant: tuned(variant) for variant in choice.variants()}
            examples = [
                operator_example(operator, form, width, seed) for seed, width in enumerate(_EXAMPLE_WIDTHS)
            ]
            steady = steady_axes([each.inputs for each in examples])
            own = OperatorForm(operator, name, examples[0], variants, frozenset(form.options), steady)
            found.setdefault(operator.name, []).append(own.functions)
    return found


def _groups(choices: Sequence[Choice]) -> dict[str, list[Variant]]:
    """The variants of each subject, which gets files of its own."""
    groups: dict[str, list[Variant]] = {}
    first: dict[str, Choice] = {}
    named: dict[str, tuple[Variant, Choice]] = {}
    for choice in counted("tracing kernels", choices):
        subject = choice.subject
        other = first.setdefault(subject.name, choice)
        if other.subject is not subject:
            raise Error(f"{other.spec} and {choice.spec} are both called {subject.name}; rename one")
        for variant in choice.variants():
            # A number to tell them apart would make one's name depend on whether the other is emitted.
            holder, other = named.setdefault(name := sanitize(variant.name), (variant, choice))
            if holder != variant:
                raise Error(f"{other} and {choice} are both {name} in C; rename a kernel, or emit only one")
            groups.setdefault(subject.name, []).append(variant)
    return groups
