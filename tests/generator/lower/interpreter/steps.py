"""One launch of a kernel after each step of its lowering, each as something that a backend could run."""

import itertools
import math

import numpy as np

from acl_gen.dsl.evaluate import evaluate, run
from acl_gen.dsl.graph import find
from acl_gen.dsl.trace import Trace
from acl_gen.generator import neon, opencl
from acl_gen.generator.lower.build import PART
from acl_gen.generator.lower.ir.program import LoopProgram
from acl_gen.generator.lower.ir.verify import MalformedProgramError, verify
from acl_gen.generator.lower.phases import runs_if, split_phases
from acl_gen.generator.lower.watching import watching
from acl_gen.generator.neon.cpus import find_cpu
from acl_gen.generator.neon.routines import target_for
from acl_gen.generator.opencl.device import Device
from acl_gen.generator.opencl.host_values import on_host
from acl_gen.generator.opencl.routines import PORTABLE, scheduled
from acl_gen.generator.runtime.configured import Executable
from acl_gen.generator.runtime.window import Dimension, Window

from .memory import Memory
from .statements import run_program, run_trace, run_work_items
from .threads import Threads
from .values import Storage, start_of

# These take the kernel as it was written, whatever ran before them.
STARTS_FROM_THE_TRACE = ("trace", "roll_fields")
_OUTSIDE = ("before", "after")  # how much of an axis lies outside the window, of which phases run all


def lowering_of(trace, own_trace, machine, constants=None):
    """`own_trace` has all axes of the call. Phases take it in the place of a trace for any rank."""
    target = PORTABLE if isinstance(machine, Device) else target_for(find_cpu(machine))
    if split_phases(trace, target).traces == (trace,):
        return Lowering(trace, machine, constants)
    return PhasedLowering(split_phases(own_trace if trace.sources else trace, target), machine, constants)


class PhasedLowering:
    """Each step of one phase at a time, while numpy computes the other phases."""

    def __init__(self, phases, machine, constants):
        self.phases, self.lowerings = phases, [Lowering(trace, machine, constants) for trace in phases.traces]
        self.culprit = next((each.culprit for each in self.lowerings if each.culprit), "")

    def steps(self, call):
        yield PhasedStep(self.phases, None, None, call)
        for trace, lowering in zip(self.phases.traces, self.lowerings, strict=True):
            yield from (PhasedStep(self.phases, trace, step, call) for step in lowering.steps(call))


class PhasedStep(Executable):
    def __init__(self, phases, trace, step, call):
        self.name = step.name if step else "split_phases"
        self._phases, self._trace, self._step, self._call = phases, trace, step, call
        self.window = Window([(0, int(all(call.extents)))])

    def run(self, operands, boxes, threads):
        call, values = self._call, dict(self._call.values)
        arrays = call.scales() | {name: operand.array for name, operand in operands.items()}
        for name, array in arrays.items():
            shape = tuple(extent.evaluate(values) for extent in call.trace.buffers[name].shape)
            arrays[name] = array if array.shape == shape else np.broadcast_to(array, shape)
        scratch = {
            each.name: np.ones([max(extent.evaluate(values), 0) for extent in each.shape], each.dtype.numpy)
            for each in self._phases.scratch
        }
        for trace in self._phases.traces:
            values |= {name: 0 for name, source in trace.sources.items() if source.kind in _OUTSIDE}
            if any(condition.evaluate(values) < 0 for condition in runs_if(trace)):
                continue
            if trace is self._trace:
                self._step.scratch = scratch
                self._step.run_whole(operands, values)
            else:
                run(trace, values | arrays | scratch)


class Lowering:
    """A trace lowered for `machine`, which is the name of a CPU or an OpenCL `Device`.

    `seen` has the name of each step and what it gave. If the generator raises, `culprit` says where.
    """

    def __init__(self, trace, machine, constants=None):
        self.trace, self.is_device, self.seen = trace, isinstance(machine, Device), []
        self._error, self.culprit = None, ""
        try:
            with watching(lambda _, step, value: self.seen.append((step, value))):
                if self.is_device:
                    self.routine = opencl.routine(trace, "kernel", machine, constants=constants)
                else:
                    is_bound = not trace.sources
                    self.routine = neon.routine(
                        trace, "kernel", machine, constants=constants, splittable=is_bound
                    )
        except Exception as error:
            self._error, self.culprit = error, _culprit_of_crash(self.seen)
            return
        # The routine lists only what its text uses in the end.
        if self.is_device:
            work, _, self.packed = scheduled(trace, machine, constants)
            _, self.host_values = on_host(work.trace)
        else:
            self.packed, self.host_values = dict(self.seen)["schedule"].packed, {}

    def steps(self, call):
        """Those that have changed the kernel."""
        if self._error:
            raise self._error
        passed, last = set(), None
        for name, value in self.seen:
            if name == "trace":  # a planning starts
                passed.clear()
            passed.add(name)
            if isinstance(value, LoopProgram):
                content = value.body
            elif isinstance(value, Trace) and self._serves_any_call(value) and not self._is_for_numpy(value):
                content = value.axes, value.stores
            else:
                continue  # a schedule, or a trace that only its own program can run
            if content != last:
                earlier = frozenset() if name in STARTS_FROM_THE_TRACE else frozenset(passed)
                yield Step(name, value, self, call, earlier)
            last = content

    @staticmethod
    def _is_for_numpy(trace):
        """Whether it still has operations that only the numpy backend knows."""
        return bool(find(trace.roots, "stage", "scan", "entry"))

    def _serves_any_call(self, trace):
        """One for a single version may read panels, or have its rows joined or its strides fixed."""
        if any(buffer.role == "scratch" for buffer in trace.buffers.values()):
            return False
        shared = trace.buffers.keys() & self.trace.buffers.keys()
        has_strides = all(trace.buffers[name].strides == self.trace.buffers[name].strides for name in shared)
        return not self.trace.sources or (has_strides and set(self.trace.axes) <= set(trace.axes))


def _culprit_of_crash(seen):
    for name, value in seen:
        try:
            if isinstance(value, LoopProgram):
                verify(value)
        except MalformedProgramError:
            return name
    return f"the step after {seen[-1][0]}, which raises"


class Step(Executable):
    """`passed` names the steps up to this one."""

    def __init__(self, name, value, lowering, call, passed):
        self.name, self._value, self._lowering, self._call, self._passed = name, value, lowering, call, passed
        trace, routine = lowering.trace, lowering.routine
        self.scratch = {}  # arrays, by name
        if trace.is_phase:
            self.window = None
        elif trace.sources:
            steps = [1] * len(call.extents) + [routine.steps.get(axis.name, 1) for axis in trace.axes]
            steps, whole = steps[len(steps) - len(call.extents) :], call.trace.whole_axes()
            pairs = zip(call.trace.axes, call.extents, steps, strict=True)
            steps = [max(extent, 1) if axis.name in whole else step for axis, extent, step in pairs]
            self.window = Window(Dimension(0, *axis) for axis in zip(call.extents, steps, strict=True))
        else:
            self.window = Window([(0, 1 if lowering.is_device else routine.parts)])

    def run(self, operands, boxes, threads):
        if isinstance(self._value, LoopProgram):
            verify(self._value)
        trace = self._lowering.trace
        for box in boxes if all(self._call.extents) else ():
            if trace.sources:
                # The code for any shape has a fixed number of axes for "...". Its caller loops over any more.
                ranges = [(0, 1)] * (len(trace.axes) - len(box)) + list(box)
                extra = len(ranges) - len(trace.axes)
                self._run(operands, ranges[:extra], dict(zip(dict(trace.axes), ranges[extra:], strict=True)))
            elif "share_out" in self._passed or self._is_in_tiles() or box[0][1] == self.window[0].end:
                self._run(operands, [], {PART: box[0]})  # until share_out, the last part does all the work

    def _is_in_tiles(self):
        """Such a program takes its own part from the start."""
        parts = getattr(self._value, "parts", None)
        return parts is not None and not parts.axis

    def run_whole(self, operands, values):
        """As one phase of several."""
        trace, routine = self._lowering.trace, self._lowering.routine
        if isinstance(self._value, LoopProgram):
            verify(self._value)
        window = {name: (0, extent.evaluate(values)) for name, extent in trace.axes}
        self._run(operands, [], window if trace.sources else {PART: (0, getattr(routine, "parts", 1))})

    def _run(self, operands, outer, window):
        value, lowering, values = self._value, self._lowering, self._symbols()
        storage = self._storage(operands, values)
        if isinstance(value, Trace):
            bounds = {name: (0, extent.evaluate(values)) for name, extent in value.axes}
            bounds |= window if value.sources else {}
            for name, (start, end) in bounds.items():
                values |= {f"{name}_start'": start, f"{name}_end'": end}
            return run_trace(value, storage, self._calls(outer, values), bounds)
        for axis, symbols in value.window.items():
            values |= zip(symbols, window[axis], strict=True)
        if not lowering.is_device:
            return run_program(value, storage, self._calls(outer, values))
        values |= {name: evaluate(node, values) for name, node in lowering.host_values.items()}
        count, schedule = lowering.routine.items(values), lowering.routine.schedule
        return run_work_items(value, storage, self._calls(outer, values), count, schedule)

    def _calls(self, outer, values):
        """A thread for each point of the outer axes, with its pointers moved there."""
        points = np.array([*itertools.product(*(range(*bounds) for bounds in outer))], np.int64)
        starts = {}
        for name, buffer in self._call.trace.buffers.items():
            if buffer.batch_rank and outer:
                strides = [stride.evaluate(self._call.values) for stride in buffer.strides[: len(outer)]]
                starts[start_of(name)] = (points @ strides)[:, None]
        return Threads(len(points), values | starts)

    def _symbols(self):
        """The values of the symbols and scalars. An axis for "..." that the call lacks has 1 element."""
        call, values = self._call, dict(self._call.values)
        values |= {
            name: 0 for name, source in self._lowering.trace.sources.items() if source.kind in _OUTSIDE
        }
        for name, buffer in self._lowering.trace.buffers.items():
            own = call.trace.buffers.get(name, buffer)
            if own is buffer:
                continue
            for symbols, given, absent in ((buffer.shape, own.shape, 1), (buffer.strides, own.strides, 0)):
                numbers = [absent] * buffer.batch_rank + [each.evaluate(call.values) for each in given]
                pairs = zip(reversed(symbols), reversed(numbers), strict=False)
                values |= {str(symbol): number for symbol, number in pairs if str(symbol) in symbol.symbols}
        return values

    def _storage(self, operands, values):
        call, trace, memories = self._call, self._lowering.trace, {}
        for name, operand in operands.items():
            if name not in trace.buffers:
                continue
            spanned = operand.with_padding() if trace.buffers[name].with_padding else operand
            owned = operand.with_padding() if name in self._lowering.routine.padding else spanned
            memories[name] = Memory.of_operand(name, owned, spanned.address)
        memories |= {name: Memory(name, scales) for name, scales in call.scales().items()}
        memories |= {name: Memory(name, array.reshape(-1)) for name, array in self.scratch.items()}
        tables = {name: buffer for name, buffer in self._value.buffers.items() if buffer.data is not None}
        memories |= {
            name: Memory(name, np.frombuffer(each.data, each.dtype.numpy)) for name, each in tables.items()
        }
        layouts = {
            name: [[each.evaluate(values) for each in part] for part in (buffer.shape, buffer.strides)]
            for name, buffer in (trace.buffers | tables).items()
        }
        if "flatten" in self._passed:  # constants keep their axes until they are packed
            layouts = {
                name: layout
                for name, layout in layouts.items()
                if name not in tables and trace.buffers[name].constant
            }
        constants = {
            name: _elements(memories[name], *layouts[name])
            for name, buffer in trace.buffers.items()
            if buffer.constant
        }
        for array in self._lowering.packed:
            data = array.compute(values | constants) if array.data is None else array.data
            memories[array.name] = Memory(array.name, data)
        return Storage(memories, layouts)


def _elements(memory, shape, strides):
    addresses = sum(at * stride for at, stride in zip(np.indices(shape), strides, strict=True))
    return memory.read(np.reshape(addresses, math.prod(shape)), True).reshape(shape)
