"""Runs one case on one backend."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from acl_gen.dsl import TensorInfo
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.view import Storage

from ..runtime.backend import Backend
from ..runtime.configured import Configured
from ..runtime.tensor import Tensor, get_padding_info, has_padding_changed
from ..runtime.window import Window
from .compare import Expected, Mismatch
from .memory import Guarded, laid_out
from .oracles import NUMPY, Expectations
from .problems import Problem
from .values import poison

_MAX_PARTS = 12
_THREADS = 3
_DENSE = ("plain", "special", "values")  # the scenarios that keep the problem's own layout


def run_case(backend: Backend, problem: Problem, expected: Expectations, scenario: str) -> bool:
    """Raises Mismatch. Returns whether the scenario applies to the problem."""
    if backend.name == "numpy" and scenario in _DENSE and _check_evaluated(problem, expected):
        return True
    sharings = list(_in_place_choices(problem)) if scenario == "in-place" else [{}]
    for shared in sharings:
        trial = _Trial(backend, problem, expected, scenario, shared)
        whole = trial.run([trial.configured.window])
        for storage, name in problem.results.items():
            for each in expected[storage]:
                each.check(name, whole[storage], trial.poisons.get(storage))
        if scenario in ("split", "specialized"):
            _check_parts(trial, whole, problem)
    return bool(sharings)


def _check_evaluated(problem: Problem, expected: Expectations) -> bool:
    """Judge the results that the numpy backend has given, if any. A second run would repeat them."""
    evaluated = {s: each.values for s, own in expected.items() for each in own if each.source == NUMPY}
    for storage, values in evaluated.items():
        for each in expected[storage]:
            each.check(problem.results[storage], values)
    return bool(evaluated)


class _Trial:
    """A problem's tensors in guarded memory. `shared` maps outputs to the inputs that they lie over."""

    def __init__(
        self,
        backend: Backend,
        problem: Problem,
        expected: Expectations,
        scenario: str,
        shared: dict[Storage, Storage],
    ) -> None:
        plan, self._problem, self._shared = problem.plan, problem, shared
        self._infos = {Storage("input", at): info for at, info in enumerate(plan.inputs) if info}
        self._infos |= {Storage("output", at): info for at, info in enumerate(plan.outputs)}
        self._names = {s: f"input {s.position}" for s in self._infos} | problem.results
        self._extra = _extra_padding(backend, problem)
        self._memory = {
            storage: Guarded(
                slot, laid_out(info, scenario, self._extra.get(storage, 0)), scenario == "special"
            )
            for slot, (storage, info) in enumerate(self._infos.items())
            if storage not in shared
        }
        self.poisons = {
            s: poison(expected[s][0].values) for s in expected if s.kind == "output" and s not in shared
        }
        tensors = {storage: self._memory[shared.get(storage, storage)].tensor for storage in self._infos}
        self._whole = {storage: tensor.padded_array for storage, tensor in tensors.items()}
        self._fill()  # constant operands are packed now
        inputs = [tensors.get(Storage("input", at)) for at in range(len(plan.inputs))]
        outputs = [tensors[Storage("output", at)] for at in range(len(plan.outputs))]
        if scenario in _DENSE and not self._extra:
            # The problem's own plan fits, and planning is most of the cost of a case.
            data = {at: tensor for at, tensor in enumerate(inputs) if tensor}
            self.configured = Configured(backend, problem.subject, plan, data, specialize=False)
        else:
            self.configured = _configure(backend, problem, inputs, outputs, scenario == "specialized")
        self._pack = self.configured.pack(*inputs, out=outputs)

    def _view(self, storage: Storage) -> Array:
        """The tensor with the padding that the problem gave it."""
        array = self._whole[storage]
        return array[..., : -self._extra[storage]] if self._extra.get(storage) else array

    def _fill(self) -> None:
        for storage, memory in self._memory.items():
            is_input = storage.kind == "input"
            self._view(storage)[...] = (
                self._problem.arrays[storage.position] if is_input else self.poisons[storage]
            )
            memory.watch()

    def run(self, windows: list[Window], threads: int = 1) -> dict[Storage, Array]:
        """The results of running the windows in turn, from fresh inputs and poisoned outputs."""
        self._fill()
        for window in windows:
            self.configured.run(self._pack, window, threads=threads)
        written = {self._shared.get(storage, storage) for storage in self._problem.results}
        for storage, memory in self._memory.items():
            offset = memory.stray_write(self._whole[storage] if storage in written else None)
            if offset is not None:
                place = "outside the tensor" if storage in written else "and the tensor is only to be read"
                raise Mismatch(
                    f"element {offset} from the start of {self._names[storage]} was written, {place}"
                )
        return {storage: self._view(storage).copy() for storage in self._problem.results}


def _configure(
    backend: Backend, problem: Problem, inputs: list[Tensor | None], outputs: list[Tensor], specialize: bool
) -> Configured:
    padding, arguments = get_padding_info(*inputs, *outputs), problem.example.arguments
    configured = backend.configure(problem.subject, *inputs, out=outputs, specialize=specialize, **arguments)
    described = zip((*configured.inputs, *configured.outputs), (*inputs, *outputs), strict=True)
    if has_padding_changed(padding) or any(i and t and i.padding != t.info.padding for i, t in described):
        raise Mismatch("configuring changed a tensor's padding")
    return configured


def _extra_padding(backend: Backend, problem: Problem) -> dict[Storage, int]:
    """What kernels with the `padded` policy need after each row."""
    return {
        views[name].storage: -views[name].shape[-1] % multiple
        for call, views in problem.plan.launches
        for name, multiple in backend.padding_multiples(call).items()
        if name in views and views[name].rank
    }


def _in_place_choices(problem: Problem) -> Iterator[dict[Storage, Storage]]:
    if len(problem.plan.launches) != 1:
        return
    plan = problem.plan
    call, views = plan.launches[0]
    for source, target in sorted(call.trace.in_place_pairs()):
        read, written = views.get(source), views[target]
        if not read or (read.storage.kind, written.storage.kind) != ("input", "output"):
            continue
        infos: list[TensorInfo | None] = [
            plan.inputs[read.storage.position],
            plan.outputs[written.storage.position],
        ]
        once = sum(view.storage == read.storage for view in views.values()) == 1
        if once and infos[0] == infos[1] and (read.info, read.offset) == (written.info, written.offset):
            yield {written.storage: read.storage}


def _check_parts(trial: _Trial, whole: dict[Storage, Array], problem: Problem) -> None:
    parts = _uneven_parts(trial.configured.window)
    for together in (trial.run(parts[::-1]), trial.run([trial.configured.window], _THREADS)):
        for storage, name in problem.results.items():
            expected = Expected("the whole window", whole[storage])
            expected.check(name, together[storage], trial.poisons.get(storage))
    writers = {storage: np.zeros(before.shape, int) for storage, before in trial.poisons.items()}
    for part in parts:
        results = trial.run([part])
        for storage, count in writers.items():
            count += Expected("", trial.poisons[storage]).wrong(results[storage])
    for storage, count in writers.items():
        for at in np.argwhere(count > 1)[:1]:
            raise Mismatch(
                f"{problem.results[storage]}{at.tolist()} is written by two parts of the window: a race"
            )


def _uneven_parts(window: Window) -> list[Window]:
    """The innermost axes are cut after their first step and before their last."""
    parts = [window]
    for axis, whole in reversed(list(enumerate(window))):
        last = whole.start + (whole.iterations - 1) * whole.step
        cuts = sorted({whole.start, whole.start + whole.step, last, whole.end})
        if whole.iterations > 1 and len(parts) * (len(cuts) - 1) <= _MAX_PARTS:
            parts = [part.narrow(axis, *bounds) for part in parts for bounds in itertools.pairwise(cuts)]
    return parts
