"""Emitted routines, for tests that read them."""

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import operators
from acl_gen.generator import neon


def call_of(subject, *infos, **arguments):
    return operators.plan(subject, infos, arguments).launches[0].call


def bound_routine(subject, *infos, cpu=None, **arguments):
    """With random constants."""
    call, rng = call_of(subject, *infos, **arguments), np.random.default_rng(0)
    constants = {
        name: rng.integers(-99, 99, call.infos[name].shape).astype(buffer.dtype.numpy)
        for name, buffer in call.trace.buffers.items()
        if buffer.constant and name in call.infos
    }
    return neon.routine(call.bound(), "routine", cpu, constants=constants | call.scales())


def product(x_type, w_type, x_zero=0, **schedule):
    """A matrix product with constant weights."""
    total = dsl.f32 if x_type.is_float else dsl.s32
    operands = {
        "x": dsl.Input("m k", x_type),
        "w": dsl.Input("k n", w_type, constant=True),
        "dst": dsl.Output("m n", total),
    }

    @dsl.kernel(operands=operands, **schedule)
    def multiplied(x, w, dst):
        factor = x[...].astype(total) - x_zero if x_zero else x[...].astype(total)
        dst[...] = dsl.sum(factor * w[...].astype(total), x.axes[1])

    return multiplied, dsl.TensorInfo((24, 64), x_type), dsl.TensorInfo((64, 48), w_type)
