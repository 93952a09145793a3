"""The CPUs that code can be generated for."""

import difflib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from acl_gen.dsl import ArgumentError

from .cpu_names import BASES, EXTENSIONS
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

    @property
    def march(self) -> str:
        """The compiler flag for code that uses none of the later features."""
        return self.march_for(())

    def march_for(self, sources: Iterable[str | bytes]) -> str:
        """Sources test the macro of each feature that they use."""
        texts = [source for source in sources if isinstance(source, str)]
        used = (
            feature for feature in _LATER_FEATURES if any(FEATURE_MACROS[feature] in text for text in texts)
        )
        unused = {*_LATER_FEATURES}.difference(used)
        return march_of([feature for feature in self.features if feature not in unused])

    @property
    def tuning_name(self) -> str:
        return "+".join(
            part for part in self.name.split("+") if part.removeprefix("no") not in _LATER_FEATURES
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
    return Cpu("+".join([base, *gained, *lost]), features, qemu)


_LISTED = [*(_cpu(*entry) for entry in BASES.items()), _cpu("armv8.2-a", ["fp16", "dotprod"])]
CPUS = {cpu.name: cpu for cpu in _LISTED}
DEFAULT_CPU = CPUS["armv8-a"]

_MAX_SUGGESTIONS = 3
_SHORT_ARCHITECTURE = re.compile(r"(?:arm)?v(\d(?:\.\d)?)-?([ar]?)")  # Clang takes armv8.2a and armv9


def find_cpu(name: str | Cpu | None) -> Cpu:
    """A core, an architecture or "native", with any +feature and +nofeature after it. The last one wins."""
    if not isinstance(name, str):
        return name or DEFAULT_CPU
    base, *modifiers = name.strip().lower().split("+")
    if base == "native":
        features = _native_features()
        base = "armv8.2-a" if features else "armv8-a"
    else:
        base = _known_base(base)
        features = set(BASES[base])
    for modifier in modifiers:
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
    return _cpu(base, features)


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
    if base not in BASES:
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
