"""Random LSTMs and RNNs for a `ModelBuilder`. Each function returns the layer's outputs, then its states."""

from dataclasses import replace

import numpy as np

from nntool.graph.ops.recurrent import LSTMParameters, RNNParameters
from tests.models.builder import Tensor, constant

ACTIVATIONS = ["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]


def sequence(b, steps, batch, depth, time_major=False, dtype="float32"):
    """With no `steps`, the input of a single-step operator."""
    shape = [batch, depth] if not steps else [steps, batch, depth] if time_major else [batch, steps, depth]
    return b.input(shape, dtype, scale=b.rng.uniform(0.005, 0.05), zero_point=int(b.rng.integers(-128, 128)))


def random_inputs(b, samples):
    def values(tensor):
        shape = (samples, *tensor.shape)
        return b.rng.normal(size=shape) if tensor.dtype == "float32" else b.rng.integers(-128, 128, shape)

    return [values(tensor).astype(tensor.dtype) for tensor in b.inputs]


def real(b, *shape):
    return constant(b.rng.normal(0, 0.8 / np.sqrt(shape[-1] if len(shape) > 1 else 4), shape), "float32")


def _batch(x, time_major):
    return x.shape[1 if time_major and len(x.shape) == 3 else 0]


def _float_state(x, time_major, width):
    return Tensor((_batch(x, time_major), width), "float32", is_variable=True)


def rnn_inputs(b, x, units, time_major):
    inputs = [x, real(b, units, x.shape[-1]), real(b, units, units), real(b, units), _float_state(x, time_major, units)]
    return dict(zip(RNNParameters.INPUT_NAMES, inputs, strict=True))


def rnn(b, x, units, time_major=False, activation="TANH"):
    inputs, output = rnn_inputs(b, x, units, time_major), Tensor((*x.shape[:-1], units), "float32")
    if len(x.shape) == 2:
        b.add("RNN", list(inputs.values()), [output], "RNN", activation=activation)
    else:
        options = {"activation": activation, "time_major": time_major}
        b.add("UNIDIRECTIONAL_SEQUENCE_RNN", list(inputs.values()), [output], "SequenceRNN", **options)
    return output, inputs["i_state"]


def float_lstm_inputs(b, x, units, time_major, features=()):
    """`features` are among coupled, peepholes, projection, projection_bias, widening, norm and diagonal."""
    width = units
    if "projection" in features and "diagonal" not in features:
        width = units + 2 if "widening" in features else (units + 1) // 2
    inputs = {"input": x, "i_state": _float_state(x, time_major, width), "c_state": _float_state(x, time_major, units)}
    for gate in "fco" if "coupled" in features else "ifco":
        inputs |= {f"i_2_{gate}_w": real(b, units, x.shape[-1]), f"{gate}_b": real(b, units)}
        inputs[f"r_2_{gate}_w"] = real(b, units) if "diagonal" in features else real(b, units, width)
        if "peepholes" in features and gate != "c":
            inputs[f"c_2_{gate}_w"] = real(b, units)
        if "norm" in features:
            inputs[f"{gate}_norm"] = real(b, units)
    if "projection" in features:
        inputs["proj_w"] = real(b, width, units)
        inputs["proj_b"] = real(b, width) if "projection_bias" in features else None
    return {name: inputs.get(name) for name in LSTMParameters.INPUT_NAMES}


def int8_lstm_inputs(b, x, units, time_major, is_coupled=False, gain=1.0, cell_bits=12):
    """With a large `gain`, the gates saturate."""
    rng, batch = b.rng, _batch(x, time_major)
    state = Tensor((batch, units), "int8", rng.uniform(0.003, 0.009), int(rng.integers(-40, 40)), is_variable=True)
    cell = Tensor((batch, units), "int16", 2.0**-cell_bits, is_variable=True)
    inputs = {"input": x, "i_state": state, "c_state": cell}
    for gate in "fco" if is_coupled else "ifco":
        for prefix, source in (("i", x), ("r", state)):
            scale = gain * rng.uniform(0.3, 2) / (74 * 74 * source.scale * np.sqrt(source.shape[-1]))
            inputs[f"{prefix}_2_{gate}_w"] = constant(rng.integers(-127, 128, (units, source.shape[-1])), "int8", scale)
        bias_scale = inputs[f"i_2_{gate}_w"].scale * x.scale
        inputs[f"{gate}_b"] = constant(rng.normal(0, gain / bias_scale, units), "int32", bias_scale)
    return {name: inputs.get(name) for name in LSTMParameters.INPUT_NAMES}


def add_int8_extras(b, inputs, features):
    """`features` are among peepholes, projection, projection_bias, narrowing and norm."""
    rng, state = b.rng, inputs["i_state"]
    batch, units = state.shape
    for gate in (gate for gate in "ifco" if inputs[f"{gate}_b"]):
        if "peepholes" in features and gate != "c":
            inputs[f"c_2_{gate}_w"] = constant(rng.integers(-32767, 32768, units), "int16", rng.uniform(1e-5, 4e-5))
        if "norm" in features:
            scale = rng.choice([3e-5, 5e-5, 4e-4]) * rng.uniform(0.9, 1.1)
            inputs[f"{gate}_norm"] = constant(rng.integers(-32767, 32768, units), "int16", scale)
            inputs[f"{gate}_b"] = constant(rng.normal(0, 1024 / scale, units), "int32", scale / 1024)
    if "projection" in features:
        width = (units + 1) // 2 if "narrowing" in features else units
        inputs["i_state"] = replace(state, shape=(batch, width))
        for name in (name for name in inputs if name.startswith("r_2_") and inputs[name]):
            inputs[name] = constant(inputs[name].value[:, :width], "int8", inputs[name].scale)
        inputs["proj_w"] = constant(rng.integers(-127, 128, (width, units)), "int8", 0.02 / np.sqrt(units))
        if "projection_bias" in features:
            inputs["proj_b"] = constant(rng.integers(-3000, 3000, width), "int32", 1e-5)
    return inputs


def lstm(b, inputs, time_major=False, count=24, activation="TANH", **options):
    x, state = inputs["input"], inputs["i_state"]
    output, intermediates = Tensor((*x.shape[:-1], state.shape[-1]), x.dtype, state.scale, state.zero_point), []
    if x.dtype == "int8":  # converters leave the output's type a little apart from the state's, at times
        hidden = Tensor((0,), "int8", state.scale * b.rng.choice([1, 1.1]), state.zero_point + b.rng.choice([0, 3]))
        intermediates = [*(Tensor((0,), "float32") for _ in range(4)), hidden]
        if inputs["f_norm"]:
            intermediates[:4] = (Tensor((0,), "int16", b.rng.uniform(1e-4, 1e-3)) for _ in range(4))
    opcode, table = "LSTM", "LSTM"
    if len(x.shape) == 3:
        opcode, table, options["time_major"] = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM", time_major
    operands = list(inputs.values())[:count]
    b.add(opcode, operands, [output], table, intermediates=intermediates, activation=activation, **options)
    return output, state, inputs["c_state"]


def bidirectional(b, kind, x, units, time_major, merge_outputs, auxiliary=None, features=()):
    """`auxiliary` is "linked" for a second input with weights of its own, or "backward" for that direction's input."""
    second = b.input(x.shape, "float32") if auxiliary else None
    if kind == "RNN":
        both = [list(rnn_inputs(b, x, size, time_major).values())[1:] for size in units]
        operands, matrices, options = [*both[0], *both[1]], 1, {}
    else:
        both = [list(float_lstm_inputs(b, x, size, time_major, features).values())[1:20] for size in units]
        operands, matrices, options = [*both[0][:17], *both[1][:17], *both[0][17:], *both[1][17:]], 4, {"cell_clip": 1}
    linked = [
        each and real(b, *each.shape) if auxiliary == "linked" else None for one in both for each in one[:matrices]
    ]
    outputs = [Tensor((), "float32") for _ in range(1 if merge_outputs else 2)]
    options |= {"activation": "TANH", "time_major": time_major, "merge_outputs": merge_outputs}
    opcode, table = f"BIDIRECTIONAL_SEQUENCE_{kind}", f"BidirectionalSequence{kind}"
    return b.add(opcode, [x, *operands, second, *linked], outputs, table, **options)
