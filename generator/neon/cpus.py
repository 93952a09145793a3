"""The CPUs that code can be generated for."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from acl_gen.dsl import ArgumentError

from .cpu_names import AARCH32, ARMV7_UNITS, BASES, EXTENSIONS, SME2_CORES, SME2_EXTENSIONS
from .host import host_features

FEATURE_MACROS = {
    "fp16": "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC",
    "dotprod": "__ARM_FEATURE_DOTPROD",
    "i8mm": "__ARM_FEATURE_MATMUL_INT8",
    "bf16": "__ARM_FEATURE_BF16_VECTOR_ARITHMETIC",
}
# Released builds have flags and tuning files that do not name these. So only code that uses one asks for it.
_LATER_FEATURES = ("bf16",)


@dataclass(frozen=True)
class Cpu:
    name: str
    features: tuple[str, ...]
    qemu: str  # the emulated core with these features and as few others as qemu offers
    armv7_unit: str = ""  # as for -mfpu, if it runs code of 32 bits
    has_sme2: bool = False
    better: tuple[Cpu, ...] = ()  # in a library for several: those that get code of their own, the best first

    @property
    def is_32_bit(self) -> bool:
        return bool(self.armv7_unit)

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_32_bit else 32

    @property
    def has_fma(self) -> bool:
        return self.armv7_unit != ARMV7_UNITS["cortex-a9"]

    @property
    def flags(self) -> list[str]:
        """For a compiler, with every feature of NEON that the CPU has."""
        return self.march.split() if self.is_32_bit else [march_of(self.features)]

    @property
    def march(self) -> str:
        """The compiler flags for code that uses none of the later features."""
        return self.march_for(())

    def march_for(self, sources: Iterable[str | bytes]) -> str:
        """Sources test the macro of each feature that they use."""
        if self.is_32_bit:
            return f"-march=armv7-a -mfpu={self.armv7_unit}"
        texts = [source for source in sources if isinstance(source, str)]
        used = (
            feature for feature in _LATER_FEATURES if any(FEATURE_MACROS[feature] in text for text in texts)
        )
        unused = {*_LATER_FEATURES}.difference(used)
        return march_of([feature for feature in self.features if feature not in unused])

    @property
    def tuning_name(self) -> str:
        return "+".join(
            part for part in self.name.split("+") if part.removeprefix("no") not in (*_LATER_FEATURES, "sme2")
        )


def march_of(features: Collection[str]) -> str:
    """The compiler flag for just these features."""
    return "-march=" + "+".join(("armv8.2-a" if features else "armv8-a", *features))


def _cpu(base: str, present: Collection[str]) -> Cpu:
    """Its name has only the modifiers that matter, so every spelling finds the same tuning entries."""
    features = tuple(feature for feature in FEATURE_MACROS if feature in present)
    gained = [feature for feature in features if feature not in BASES[base]]
    lost = [f"no{feature}" for feature in BASES[base] if feature not in features]
    qemu = "max" if {"i8mm", "bf16"} & {*features} else "neoverse-n1" if features else "cortex-a53"
    return Cpu("+".join([base, *gained, *lost]), features, qemu, has_sme2=base in SME2_CORES)


def _with_sme2(cpu: Cpu, has_sme2: bool) -> Cpu:
    if has_sme2 == cpu.has_sme2:
        return cpu
    return replace(cpu, name=f"{cpu.name}+{'sme2' if has_sme2 else 'nosme2'}", has_sme2=has_sme2)


def _cpu_of_32_bits(name: str, unit: str) -> Cpu:
    return Cpu(name, (), "cortex-a9" if unit == ARMV7_UNITS["cortex-a9"] else "cortex-a7", unit)


_LISTED = [
    *(_cpu(*entry) for entry in BASES.items()),
    _cpu("armv8.2-a", ["fp16", "dotprod"]),
    *(_cpu_of_32_bits(*entry) for entry in ARMV7_UNITS.items()),
]
CPUS = {cpu.name: cpu for cpu in _LISTED}
DEFAULT_CPU = CPUS["armv8-a"]

_MAX_SUGGESTIONS = 3
_SHORT_ARCHITECTURE = re.compile(r"(?:arm)?v(\d(?:\.\d)?)-?([ar]?)")  # Clang takes armv8.2a and armv9


def find_cpus(names: str | Cpu | None) -> Cpu:
    """One CPU, or a list of them with commas. A list gives the plainest CPU, with the `better` ones."""
    if not isinstance(names, str) or "," not in names:
        return find_cpu(names)
    listed = [find_cpu(name) for name in names.split(",")]
    if narrow := [cpu.name for cpu in listed if cpu.is_32_bit]:
        raise ArgumentError(
            f"{narrow[0]} runs code of 32 bits, which needs a library of its own; "
            "code for cortex-a9 runs on every such core"
        )
    sets = {
        tuple(feature for feature in cpu.features if feature not in _LATER_FEATURES) for cpu in listed
    } - {()}
    ranked = sorted(sets, key=lambda features: [feature in features for feature in reversed(FEATURE_MACROS)])
    better = tuple(_cpu("armv8.2-a", features) for features in reversed(ranked))
    return replace(DEFAULT_CPU, name=",".join(dict.fromkeys(cpu.name for cpu in listed)), better=better)


def find_cpu(name: str | Cpu | None) -> Cpu:
    """A core, an architecture or "native", with any +feature and +nofeature after it. The last one wins."""
    if not isinstance(name, str):
        return name or DEFAULT_CPU
    if "," in name:
        raise ArgumentError(f"only emit and compile take several CPUs; name one of {name!r:.80}")
    base, *modifiers = name.strip().lower().split("+")
    if base == "native":
        features = _native_features()
        base = "armv8.2-a" if features else "armv8-a"
    else:
        base = _known_base(base)
        if base in ARMV7_UNITS or AARCH32 in modifiers:
            return _found_with_32_bits(base, modifiers)
        features = set(BASES[base])
    has_sme2 = base in SME2_CORES
    for modifier in modifiers:
        has_sme2 = modifier in SME2_EXTENSIONS or (has_sme2 and modifier not in ("nosme", "nosme2"))
        if modifier in EXTENSIONS:
            features.update(EXTENSIONS[modifier])
        elif modifier in ("nofp", "nosimd"):
            raise ArgumentError(
                f"the CPU {name!r:.80} has no NEON, which all the code needs; drop +{modifier}"
            )
        elif modifier.startswith("no") and modifier[2:] in EXTENSIONS:
            features.discard(modifier[2:])
        else:
            raise ArgumentError(
                f"unknown feature {modifier!r:.40} in {name!r:.80}; {_modifier_hint(modifier)}"
            )
    return _with_sme2(_cpu(base, features), has_sme2 and "dotprod" in features)


def _found_with_32_bits(base: str, modifiers: list[str]) -> Cpu:
    if others := [modifier for modifier in modifiers if modifier != AARCH32]:
        raise ArgumentError(f"code of 32 bits uses no further feature; drop +{others[0]:.40}")
    if base in ARMV7_UNITS:
        return CPUS[base]
    return _cpu_of_32_bits(f"{base}+{AARCH32}", ARMV7_UNITS["cortex-a7"])


def _native_features() -> set[str]:
    if (features := host_features()) is None:
        raise ArgumentError(
            "the CPU 'native' needs an Arm machine with Linux or macOS, and this is none; "
            "name the core that will run the code, such as cortex-a53"
        )
    return features


def _known_base(name: str) -> str:
    short = _SHORT_ARCHITECTURE.fullmatch(name)
    base = f"armv{short[1]}-{short[2] or 'a'}" if short else name
    if base not in BASES and base not in ARMV7_UNITS:
        raise ArgumentError(f"unknown CPU {name!r:.80}; {_base_hint(base)}")
    return base


def _base_hint(name: str) -> str:
    """A near name may be a newer core's, so each says what it needs."""
    close = _near_bases(name)
    if not close:
        return (
            "name a core or an architecture as GCC and Clang do, such as cortex-a53 or armv8.2-a+dotprod; "
            "armv8-a runs on every core"
        )
    question = "did you mean " + " or ".join(base + _needs(BASES[base]) for base in close) + "?"
    if not any(BASES[base] for base in close):
        return question
    return f"{question} A core that lacks one stops at an illegal instruction; armv8-a runs on every core"


def _near_bases(name: str) -> list[str]:
    if without_family := [base for base in BASES if base.partition("-")[2] == name]:  # a53 for cortex-a53
        return without_family

    def distance(base: str) -> tuple[float, ...]:
        """Names of one series start alike. Among equally near ones, the least demanding is first."""
        same_start = len(os.path.commonprefix([base, name]))  # noqa: RUF071
        return -same_start, -difflib.SequenceMatcher(None, base, name).ratio(), len(BASES[base])

    return sorted(difflib.get_close_matches(name, BASES, n=len(BASES)), key=distance)[:_MAX_SUGGESTIONS]


def _modifier_hint(modifier: str) -> str:
    prefix = "no" if modifier.startswith("no") else ""
    close = difflib.get_close_matches(modifier.removeprefix(prefix), EXTENSIONS, n=1)
    if not close:
        return f"those that change the code are {', '.join(f'+{feature}' for feature in FEATURE_MACROS)}"
    return f"did you mean +{prefix}{close[0]}{'' if prefix else _needs(EXTENSIONS[close[0]])}?"


def _needs(features: Collection[str]) -> str:
    return f" (needs {', '.join(features)})" if features else ""
