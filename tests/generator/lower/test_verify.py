"""The verifier accepts a small program, and refuses it with any one fault planted."""

from dataclasses import replace

import pytest

from acl_gen import dsl
from acl_gen.dsl import build, f32, s32
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Access, Node
from acl_gen.dsl.poly import ONE, ZERO, poly
from acl_gen.dsl.trace import Buffer
from acl_gen.generator.lower.ir.program import LoopProgram
from acl_gen.generator.lower.ir.statements import (
    Assign,
    Declare,
    For,
    LaneStore,
    Let,
    Nest,
    Skip,
    Stretch,
    Write,
    when,
)
from acl_gen.generator.lower.ir.values import splat, variable
from acl_gen.generator.lower.ir.verify import MalformedProgramError, verify, verifying
from acl_gen.generator.lower.schedule.choices import SCALAR
from acl_gen.generator.lower.target import HOST
from acl_gen.generator.neon import routines

from ..texts import bound_routine

W, EIGHT = poly("w"), poly(8)
BUFFERS = {
    "src": Buffer("src", f32, "input", (EIGHT,), (ONE,)),
    "dst": Buffer("dst", f32, "output", (EIGHT,), (ONE,)),
}


def load(address=W, lanes=4, buffer="src", dtype=f32):
    return Node("load", dtype, (), Access(buffer, (address,)), lanes)


def store(value, address=W, buffer="dst", condition=build.TRUE):
    return LaneStore(buffer, address, (value,), condition)


def nest(*body):
    return Nest("rows", "", SCALAR, Facts(), {}, body)


def loop(*body, name="w"):
    return For(name, ZERO, EIGHT, body, poly(4))


def program(*body):
    return LoopProgram((nest(*body),), HOST, BUFFERS, {}, {})


TOTAL, DECLARE = variable("total", load()), Declare("total", load(ZERO), "total")
IS_LAST = build.test(W - 4)
FAULTS = {
    "a symbol after its loop": ([loop(), store(load(ZERO))], r"w uses \['w'\]"),
    "a load after its loop": ([loop(), store(load(), ZERO)], r"a load uses \['w'\]"),
    "a symbol before its definition": ([Let("a", poly("b")), Let("b", ONE)], r"uses \['b'\]"),
    "a symbol defined twice": ([loop(loop())], "w is defined where it is known"),
    "a loop that goes on with no counter": ([Let("w", ZERO), For("w", None, EIGHT, ())], "no counter"),
    "a skip outside its loop": ([Skip(build.TRUE, "w", ONE)], "skipped outside its loop"),
    "a skip in an inner loop": ([loop(loop(Skip(IS_LAST, "w", ONE), name="k"))], "skipped outside its loop"),
    "a nest in a nest": ([nest()], "lies in another"),
    "a variable after its block": ([loop(DECLARE), store(TOTAL, ZERO)], r"uses \['total'\]"),
    "a variable never declared": ([Assign("total", load(ZERO))], "total is no variable"),
    "a variable assigned other lanes": ([DECLARE, Assign("total", load(ZERO, 8))], "no variable of 8 lanes"),
    "a variable read with other lanes": (
        [DECLARE, store(variable("total", load(lanes=2)), ZERO)],
        "a variable of 2 lanes",
    ),
    "a load from no buffer": ([loop(store(load(buffer="other")))], r"uses \['other'\]"),
    "a load of another type": ([loop(Declare("x", load(dtype=dsl.u8), "x"))], "a load of u8 from src"),
    "a store to no buffer": ([loop(store(load(), buffer="other"))], "is no buffer"),
    "a store to a symbol": ([loop(store(load(), buffer="w"))], "is no buffer"),
    "a store to an input": ([loop(store(load(), buffer="src"))], "src is stored to, but is an input"),
    "a store of another type": ([loop(store(build.const(1, s32)))], "s32 are stored to dst"),
    "a number as a condition": ([loop(store(load(), condition=load()))], "wrong type"),
    "a vector as a branch's condition": ([loop(*when(splat(IS_LAST, 4), store(load())))], "wrong type"),
    "a sum of other lanes": (
        [loop(store(Node("add", f32, (load(), load(lanes=1)), None, 4)))],
        "add of 4 lanes",
    ),
    "a sum of other types": (
        [loop(store(Node("add", f32, (load(lanes=1), build.const(1, s32)))))],
        "arguments of another type",
    ),
    "a lane past the last": ([loop(store(Node("lane", f32, (load(),), 4)))], "a lane of 1 lanes"),
    "a shuffle past the last lane": (
        [loop(store(Node("shuffle", f32, (load(),), (0, 4), 2)))],
        "a shuffle of 2 lanes",
    ),
    "vectors along no axis": ([Write((store(load(ZERO), ZERO),), (Stretch(ZERO, 4),))], "no vector axis"),
}


def test_a_right_program_passes():
    added = Node("add", f32, (TOTAL, load()), None, 4)
    verify(program(DECLARE, loop(Skip(IS_LAST, "w", EIGHT), Assign("total", added), store(TOTAL))))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault):
    body, message = FAULTS[fault]
    with pytest.raises(MalformedProgramError, match=message):
        verify(program(*body))


def test_the_pass_that_spoils_a_program_is_named(monkeypatch):
    def drop_loops(program):
        return program.replace_nests(lambda nest: (replace(nest, body=nest.body[0].body),))

    @dsl.kernel(operands={"src": dsl.Input("w"), "dst": dsl.Output("w")})
    def negated(src, dst):
        dst[...] = -src[...]

    monkeypatch.setattr(routines, "LOOP_PASSES", (drop_loops, *routines.LOOP_PASSES))
    with verifying(), pytest.raises(MalformedProgramError, match="routine, after drop_loops"):
        bound_routine(negated, dsl.TensorInfo((64,), f32))
