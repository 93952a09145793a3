"""TFLite's recurrent layers and variables, over several runs with the state carried, against LiteRT."""

import numpy as np
import pytest

from acl_gen import generator
from acl_gen.generator.models.arrays import random_inputs

from .files import Tflite, assert_agree, floats, litert_stream

BATCH, STEPS, INPUTS, UNITS, PROJECTED = 2, 3, 7, 6, 5
RELU, TANH = 1, 4
BYTES, HIDDEN_BYTES, CELL_WORDS = (1 / 64, 3), (1 / 128, -2), (2.0**-11, 0)
LSTM_FORMS = [
    "",
    "one_step",
    "peepholes clip",
    "coupled time_major",
    "projection norm clip",
    "coupled peepholes norm",
]


def symmetric(file, values, dtype="int8"):
    scale = np.abs(values).max() / np.iinfo(dtype).max
    return file.constant(np.rint(values / scale).astype(dtype), (scale, 0))


def scale_of(file, tensor):
    return file.graph.tensors[tensor].quantization.scale[0]


def bias_for(file, values, scale):
    return file.constant(np.rint(values / scale).astype(np.int32), (scale, 0))


def variable(file, *description):
    index = file.tensor(*description)
    file.graph.tensors[index].isVariable = True
    return index


def lstm(kind, form):
    file, is_integer = Tflite(), kind == "int8"
    # LiteRT's int8 kernel takes a projection's width as the number of peepholes, so here the two are equal.
    width = PROJECTED if "projection" in form and "peepholes" not in form else UNITS
    gates, seeds = range("coupled" in form, 4), iter(range(99))
    leading = (STEPS, BATCH) if "time_major" in form else (BATCH, STEPS)
    names = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM")
    if "one_step" in form:
        leading, names = (BATCH,), ("LSTM", "LSTM")

    def stored(*shape, dtype="int8"):
        values = floats(*shape, seed=next(seeds)) / 3
        return file.constant(values) if kind == "float" else symmetric(file, values, dtype)

    def bias(count, scale):
        values = floats(count, seed=next(seeds)) / 3
        return bias_for(file, values, scale()) if is_integer else file.constant(values)

    def described(shape, dtype, quantization):
        return (shape, dtype, quantization) if is_integer else (shape,)

    operands = [file.input(*described((*leading, INPUTS), "int8", BYTES))] + [-1] * 23
    for gate in gates:
        operands[1 + gate], operands[5 + gate] = stored(UNITS, INPUTS), stored(UNITS, width)
        if "norm" in form:
            gain = 1 + floats(UNITS, seed=gate) / 4
            operands[20 + gate] = symmetric(file, gain, "int16") if is_integer else file.constant(gain)
        source, factor = (20 + gate, 2.0**-10) if "norm" in form else (1 + gate, BYTES[0])
        operands[12 + gate] = bias(UNITS, lambda at=source, by=factor: scale_of(file, operands[at]) * by)
        if "peepholes" in form and gate != 2:
            operands[9 + min(gate, 2)] = stored(UNITS, dtype="int16" if is_integer else "int8")
    if "projection" in form:
        operands[16] = stored(width, UNITS)
        operands[17] = bias(width, lambda: scale_of(file, operands[16]) * HIDDEN_BYTES[0])
    operands[18] = variable(file, *described((BATCH, width), "int8", HIDDEN_BYTES))
    operands[19] = variable(file, *described((BATCH, UNITS), "int16", CELL_WORDS))
    fields = {"cellClip": 0.8, "projClip": 0.5} if "clip" in form else {}
    fields |= {"timeMajor": True} if "time_major" in form else {}
    file.add(
        names[0],
        operands,
        [file.tensor(*described((*leading, width), "int8", HIDDEN_BYTES))],
        names[1],
        fusedActivationFunction=TANH,
        **fields,
    )
    if is_integer:
        sums = [file.tensor((0,), "int16", (2.0**-12, 0)) for _ in range(4)]
        file.graph.operators[-1].intermediates = [*sums, file.tensor((0,), "int8", HIDDEN_BYTES)]
    return file


def svdf(kind, rank):
    file, filters, taps = Tflite(), UNITS * rank, 4
    features, times, bias = floats(filters, INPUTS) / 3, floats(filters, taps) / 3, floats(UNITS)
    if kind == "int8":
        weights, memory = [symmetric(file, features), symmetric(file, times, "int16")], (2.0**-12, 0)
        operands = [
            file.input((BATCH, INPUTS), "int8", BYTES),
            *weights,
            bias_for(file, bias, memory[0] * scale_of(file, weights[1])),
            variable(file, (BATCH, filters * taps), "int16", memory),
        ]
        result = file.tensor((BATCH, UNITS), "int8", (1 / 32, -128))
    else:
        weights = [file.constant(w) if kind == "float" else symmetric(file, w) for w in (features, times)]
        memory = variable(file, (BATCH, filters * taps))
        operands, result = [file.input((BATCH, INPUTS)), *weights, file.constant(bias), memory], file.tensor()
    file.add("SVDF", operands, [result], "SVDF", rank=rank, fusedActivationFunction=RELU)
    return file


def rnn(is_sequence):
    file = Tflite()
    operands = [
        file.input((BATCH, STEPS, INPUTS) if is_sequence else (BATCH, INPUTS)),
        *(file.constant(floats(*shape) / 3) for shape in ((UNITS, INPUTS), (UNITS, UNITS), (UNITS,))),
        variable(file, (BATCH, UNITS)),
    ]
    kind, options = ("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN") if is_sequence else ("RNN", "RNN")
    file.add(kind, operands, None, options, fusedActivationFunction=TANH)
    return file


def ring_buffer():
    """The last 4 inputs, in a resource variable that does not start as zeros."""
    file = Tflite()

    def handle():
        return file.add("VAR_HANDLE", [], [file.tensor((), "resource")], "VarHandle", sharedName="ring")

    with file.subgraph() as start:
        file.add("ASSIGN_VARIABLE", [handle(), file.constant(floats(4, 3))], [])
    file.add("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=start)
    ring = handle()
    old = file.add("READ_VARIABLE", [ring], [file.tensor((4, 3))])
    kept = file.add("SLICE", [old, file.constant([1, 0]), file.constant([3, 3])], [file.tensor((3, 3))])
    new = file.add("CONCATENATION", [kept, file.input((1, 3))], [file.tensor((4, 3))], "Concatenation")
    file.add("ASSIGN_VARIABLE", [ring, new], [])
    file.add("ADD", [old, new], [file.tensor((4, 3))], "Add")
    return file


def check(file, folder, backend="numpy", is_hybrid=False):
    path, runner = file.save(folder / "m.tflite"), generator.backend(backend)
    model, theirs = generator.load_model(path), litert_stream(path)
    state, runs = model.new_state(), [random_inputs(model.program.inputs, seed) for seed in range(6)]
    results = [theirs(inputs) for inputs in runs]
    share = 5e-2 if is_hybrid else 1e-4  # LiteRT quantizes the floats too
    for inputs, expected in zip(runs, results, strict=True):
        assert_agree(runner.run(model, *inputs, state=state), expected, share)
    assert len(np.unique(results[-1][0])) > 3
    assert_agree(runner.run(model, *runs[0]), results[0], share)  # without a state, it starts anew


@pytest.mark.parametrize("form", LSTM_FORMS)
@pytest.mark.parametrize("kind", ["float", "hybrid", "int8"])
def test_lstm(kind, form, tmp_path):
    check(lstm(kind, form), tmp_path, is_hybrid=kind == "hybrid")


@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("kind", ["float", "hybrid", "int8"])
def test_svdf(kind, rank, tmp_path):
    check(svdf(kind, rank), tmp_path, is_hybrid=kind == "hybrid")


@pytest.mark.parametrize("is_sequence", [False, True])
def test_rnn(is_sequence, tmp_path):
    check(rnn(is_sequence), tmp_path)


def test_resource_variables(backend, tmp_path):
    check(ring_buffer(), tmp_path, backend.name)


def test_variables_are_carried_by_every_backend(backend, tmp_path):
    check(lstm("int8", "peepholes projection norm"), tmp_path, backend.name)
