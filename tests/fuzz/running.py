"""Runs kernel files on a backend, many in one compilation, and compares every byte with numpy's."""

import copy
import functools
import traceback
from dataclasses import dataclass, field, replace

import numpy as np

from acl_gen import dsl, generator
from acl_gen.dsl import operators
from acl_gen.generator import neon, opencl
from acl_gen.generator.lower.ir.verify import verifying
from acl_gen.generator.lower.phases import split_phases
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.neon.routines import target_for
from acl_gen.generator.opencl import PORTABLE
from acl_gen.generator.opencl.device import Device
from acl_gen.generator.runtime.numpy_backend import NumpyBackend

from ..compilers import STRICT
from ..generator.lower.interpreter.steps import lowering_of
from ..generator.opencl.devices import CPU, SMALL_CARD
from ..hosts import runnable_cpu
from .kernels import CPUS

NUMPY = generator.backend("numpy")
# On OpenCL a case's CPU stands for a kind of device, and None for the one at hand.
_DEVICES = dict(zip(CPUS, (None, PORTABLE, SMALL_CARD), strict=True))
_ODD_FLOATS = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1.5,
    2.5,
    np.inf,
    -np.inf,
    np.nan,
    255.5,
    -128.5,
    65520,
    2.0**31,
    -(2.0**63),
]


@functools.cache
def backend_for(name, cpu, compiler=None, flags="-O1"):
    if name == "launcher":
        from acl_gen.generator.runtime.opencl_launcher import LauncherBackend  # it needs a driver

        return LauncherBackend(flags=f"-std=c99 {flags} {STRICT}".split())
    if name == "opencl":
        backend = generator.backend(name)
        if not backend.device.profile:  # ACL_GEN_OPENCL_DEVICE may name one
            backend.device = _DEVICES[cpu] or backend.device
        return backend
    cpu = runnable_cpu(cpu) if name == "neon" else cpu
    return generator.backend(name, cpu=cpu, guard="both", compiler=compiler, flags=f"{flags} {STRICT}")


@dataclass(eq=False)
class Case:
    """A kernel with calls of it. `faults` says what went wrong, and `refusals` which calls were invalid.

    `culprit` is the first step of the lowering that is at fault, once that has been sought.
    """

    kernel: dsl.Kernel
    calls: list
    cpu: str
    specialize: bool
    source: str = ""
    faults: list = field(default_factory=list)
    refusals: list = field(default_factory=list)
    passed: int = 0
    culprit: str = ""

    @classmethod
    def of(cls, source):
        scope = {"__name__": "fuzzed"}
        exec(compile(source, "<fuzzed>", "exec"), scope)
        return cls(scope["kernel"], scope["CALLS"], scope["CPU"], scope["SPECIALIZE"], source)

    def summary(self):
        lines = self.faults[0].strip().splitlines()
        return next((line for line in lines if " error: " in line), lines[-1])

    def report(self):
        lines = [f"First at fault: {self.culprit}"] if self.culprit else []
        return "".join(f"# {line}\n" for line in lines + self.faults[0].splitlines()) + self.source


def assert_right(case):
    assert not case.faults, case.report()
    assert case.passed == len(case.calls), case.refusals


def _values(rng, dtype, count, small):
    if small:
        return rng.integers(0 if dtype.kind == "u" else -3, 6, count).astype(dtype)
    if dtype.kind == "f":
        usual, odd = (
            rng.normal(size=count) * 10.0 ** rng.integers(-1, 3, count),
            rng.choice(_ODD_FLOATS, count),
        )
    else:
        limits = np.iinfo(dtype)
        usual = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
        usual >>= (rng.integers(0, limits.bits, count) * rng.integers(0, 2, count)).astype(dtype)
        odd = rng.choice(np.array([0, 1, limits.min, limits.max, limits.max // 2 + 1], dtype), count)
    with np.errstate(over="ignore"):
        return np.where(rng.random(count) < 0.08, odd, usual).astype(dtype)


def _tensor(
    rng, multiple, dtype, shape, layout="dense", small=False, scales_axis=None, valid=None, inside=None
):
    """A tensor, and all the memory that it lies in. Its last axis is padded to a `multiple`.

    If only a region of the shape is `inside`, the rest is padding.
    """
    dtype, quantization = getattr(dsl, dtype), None
    if dtype.is_quantized:
        scales = rng.uniform(0.01, 0.1, 1 if scales_axis is None else max(shape[scales_axis], 1))
        zero_point = 0 if rng.random() < 0.3 else int(rng.integers(dtype.min, dtype.max))
        quantization = dsl.Quantization(scales, zero_point, scales_axis or 0)
    padding = [(0, -extent % multiple if at == len(shape) else 0) for at, extent in enumerate(shape, 1)]
    strides, size = [0] * len(shape), 2 if layout == "strided" else 1
    for at in range(len(shape))[:: 1 if layout == "transposed" else -1]:
        strides[at] = -size if layout == "reversed" else size
        size = size * max(shape[at] + padding[at][1], 1) + 3 * (layout == "rows")
    memory = _values(rng, dtype.numpy, size, small)
    first = memory[-1:] if layout == "reversed" else memory
    array = np.lib.stride_tricks.as_strided(first, shape, [stride * dtype.size for stride in strides])
    if inside:
        padding = [(start, extent - end) for (start, end), extent in zip(inside, shape, strict=True)]
        shape = [end - start for start, end in inside]
    info = dsl.TensorInfo(shape, dtype, quantization, strides=strides, padding=padding, valid=valid)
    return generator.Tensor(array, info), memory


class Trial:
    """One call of a case. Making it runs numpy, and notes what a backend must build."""

    def __init__(self, case, backend, tensors, arguments=None, in_place=False, parts=1, seed=0):
        self.case, self._backend = case, backend
        self._arguments, self._parts, self._seed = arguments or {}, parts, seed
        self._multiples, self._shared, self.launches = {}, {}, []
        self._described, self._outputs = {}, [n for n in tensors if case.kernel.operands[n].role == "output"]
        for name, given in tensors.items():
            is_variadic = isinstance(given, list)
            self._described |= (
                {f"{name}_{at}": each for at, each in enumerate(given)} if is_variadic else {name: given}
            )
        inputs, outputs, _ = self._tensors()
        plan = operators.plan(
            case.kernel, [t and t.info for t in inputs], self._arguments, [t.info for t in outputs]
        )
        call = plan.launches[0].call
        self._multiples = backend.padding_multiples(call)
        for source, target in sorted(call.trace.in_place_pairs()) if in_place else ():
            first, second = self._described[source], self._described[target]
            if target in self._outputs and all(
                first.get(key) == second.get(key) for key in ("shape", "layout")
            ):
                self._shared = {target: source}
        self.expected = self._run(
            lambda launches, _: self.launches.extend(launches) or NUMPY.load(launches, False)
        )

    def _tensors(self):
        rng, present = np.random.default_rng(self._seed), {n: d for n, d in self._described.items() if d}
        made = {name: _tensor(rng, self._multiples.get(name, 1), **given) for name, given in present.items()}
        for target, source in self._shared.items():
            (tensor, memory), old = made[source], made[target][0].info
            info = dsl.TensorInfo(tensor.shape, old.dtype, padding=tensor.info.padding, valid=old.valid)
            made[target] = generator.Tensor(tensor.array.view(old.dtype.numpy), info), memory
        inputs = [made[n][0] if n in made else None for n in self._described if n not in self._outputs]
        outputs = [made[name][0] for name in self._outputs]
        return inputs, outputs, {name: made[name] for name in made if name not in self._shared.values()}

    def _run(self, load, backend=NUMPY, parts=1):
        inputs, outputs, made = self._tensors()
        backend = copy.copy(backend)
        backend.load = load
        configured = backend.configure(self.case.kernel, *inputs, out=outputs, **self._arguments)
        pack, window = configured.pack(*inputs, out=outputs), configured.window
        axis = self._seed % len(window) if len(window) else None
        for part in reversed(window.split(parts, axis)) if parts > 1 and axis is not None else [window]:
            configured.run(pack, part)
        return made

    def check(self, executable):
        found = self._run(lambda *_: [executable], self._backend, self._parts)
        for name, (tensor, memory) in found.items():
            wanted, wanted_memory = self.expected[name]
            a, b = (
                t.padded_array if "inside" in self._described[name] else t.array for t in (tensor, wanted)
            )
            wrong = (a.view(f"u{a.itemsize}") != b.view(f"u{a.itemsize}")) & ~((a != a) & (b != b))
            if wrong.any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                raise AssertionError(
                    f"{name}{list(at)} is {a[at]}, not {b[at]}; {wrong.sum()} of {a.size} differ"
                )
            tensor.padded_array[...] = wanted.padded_array
            assert memory.tobytes() == wanted_memory.tobytes(), (
                f"a byte between the elements of {name} changed"
            )


def _note(case, where):
    case.faults.append(f"{where}\n{traceback.format_exc(limit=-4, chain=False)}")


def _trials(case, backend):
    for at, call in enumerate(case.calls):
        try:
            yield at, Trial(case, backend, **call)
        except dsl.Error as error:
            case.refusals.append(str(error))
        except Exception:
            _note(case, f"numpy, call {at}")


def _traced(case, trial):
    """The trace that a backend would lower, and the constants that it would give."""
    (call, _), constants = trial.launches[0]
    return (call.bound(), constants) if case.specialize else (call.variant.trace(), None)


def machine_for(case, target):
    """A CPU's name, or a device, found without a driver."""
    return {"opencl": _DEVICES.get(case.cpu) or CPU, "launcher": PORTABLE}.get(target, case.cpu)


@verifying()
def lower(case, target):
    """The text of a case's first call that is valid. It needs no compiler."""
    for _, trial in _trials(case, NUMPY):
        trace, known = _traced(case, trial)
        try:
            made = routines_of(trace, known, machine_for(case, target), case.specialize)
        except Exception:
            return _note(case, f"lowering for {target}")
        case.passed += 1
        return "".join(text for each in made for text in (*each.helpers.values(), each.text))
    return None


def routines_of(trace, constants, machine, splittable=False, alignment=None):
    """One for each phase."""
    if isinstance(machine, Device):
        return [
            opencl.routine(each, "kernel", machine, constants=constants, alignment=alignment)
            for each in split_phases(trace, machine).traces
        ]
    phases = split_phases(trace, target_for(find_cpu(machine))).traces
    return [
        neon.routine(each, "kernel", machine, constants=constants, splittable=splittable) for each in phases
    ]


@verifying()
def run(cases, name, **options):
    groups = {}
    for case in cases:
        backend = backend_for(name, case.cpu, **options)
        groups.setdefault((backend, case.specialize), []).append([*_trials(case, backend)])
    for (backend, specialize), trials in groups.items():
        _build_and_check(backend, specialize, [each for each in trials if each])


def _build_and_check(backend, specialize, by_case):
    trials = [trial for each in by_case for trial in each]
    try:
        executables = backend.load([trial.launches[0] for _, trial in trials], specialize)
    except Exception:
        if len(by_case) == 1:
            return _note(trials[0][1].case, f"building for {backend!r}")
        _build_and_check(backend, specialize, by_case[::2])
        return _build_and_check(backend, specialize, by_case[1::2])
    for (at, trial), executable in zip(trials, executables, strict=True):
        try:
            trial.check(executable)
            trial.case.passed += 1
        except dsl.ArgumentError as error:
            trial.case.refusals.append(str(error))
        except Exception:
            _note(trial.case, f"{backend!r}, call {at}")
    return None


class _Padded(NumpyBackend):
    """Asks for the padding that the code for a machine needs."""

    def __init__(self, machine):
        super().__init__()
        self._machine = machine

    def padding_multiples(self, call):
        is_padded = (
            call.trace.leftover.get("opencl" if isinstance(self._machine, Device) else "neon") == "padded"
        )
        return _padding(call.variant.trace(), self._machine) if is_padded else {}


@functools.lru_cache(maxsize=16)
def _padding(trace, machine):
    return {
        name: multiple
        for each in routines_of(trace, None, machine)
        for name, multiple in each.padding.items()
    }


def interpret(case, machine):
    """Run the calls in the interpreter after each step of the lowering, up to the first that is wrong."""
    lowerings = {}
    for at, trial in _trials(case, _Padded(machine)):
        trace, known = _traced(case, trial)
        call = trial.launches[0][0].call
        if (key := (trace, call.trace)) not in lowerings:
            lowerings[key] = lowering_of(trace, call.trace, machine, known)
        name = None
        try:
            for step in lowerings[key].steps(call):
                name = step.name
                trial.check(step)
            case.passed += 1
        except dsl.ArgumentError as error:
            case.refusals.append(str(error))
        except Exception:
            case.culprit = name or lowerings[key].culprit
            return _note(case, f"the interpreter, call {at}")
    return None


def blame(case, name):
    """Find the culprit of a case that has failed on the backend of that name."""
    backend = backend_for(name, case.cpu) if name == "opencl" else None
    again = replace(case, faults=[], refusals=[])
    interpret(again, backend.device if backend else machine_for(case, name))
    case.culprit = again.culprit or "no rewrite or pass; see the selection, the printer and the compiler"
