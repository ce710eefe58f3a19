"""These functions give a float recurrent layer its integer form. Positions count the inputs that are there."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from nntool.graph import Array, QType
from nntool.graph.integer_forms import Stored
from nntool.graph.ops import LSTMParameters, RecurrentParameters
from nntool.graph.ops.recurrent.fixed import ONE, STATE_FRACTION_BITS
from nntool.graph.ops.recurrent.litert import NORM_FRACTION_BITS
from nntool.quantization.origin import Range, Weights

MAX_STATE = 2 ** (14 - STATE_FRACTION_BITS[0])


@dataclass(frozen=True)
class Trace:
    """A Trace is what passed through a layer in one run."""

    inner: dict[str, Array]  # the tensors inside the layer, over all steps
    rows: dict[int, Array]  # for the position of each matrix, the [n, depth] rows that it multiplies


def trace(node: RecurrentParameters, inputs: Sequence[Array]) -> Trace:
    """Runs a float node once, and records what passes through it."""
    seen: dict[str, list[Array]] = defaultdict(list)
    with np.errstate(all="ignore"):
        node.execute(inputs, lambda name, values: seen[name].append(values))
    tensors = {name: np.concatenate(steps) for name, steps in seen.items()}
    rows = {position: tensors.pop(name) for position, name in enumerate(node.input_names) if name in tensors}
    return Trace(tensors, rows)


def inner_names(node: RecurrentParameters) -> list[str]:
    """Returns the tensors of `Trace.inner` whose ranges `integer_form` reads."""
    names = [f"new_{name}" for name in node.STATE_PARAMETERS] + ["hidden"] * ("proj_w" in node.input_names)
    if isinstance(node, LSTMParameters) and "f_norm" in node.input_names:
        names += [f"{gate}_sums" for gate in node.gates]
    return names


def has_channel_scales(node: RecurrentParameters) -> bool:
    """Returns whether the node's matrices may have a scale for each row."""
    return not isinstance(node, LSTMParameters)


def summed_positions(node: RecurrentParameters) -> dict[int, int]:
    """Returns the positions of the two matrices of each gate that only adds their products, the input's as the key."""
    index = node.input_names.index
    return {index(gate.of_input): index(gate.of_state) for gate in node.gate_inputs if not gate.state_bias}


def bias_positions(node: RecurrentParameters) -> dict[int, int]:
    """Returns, by a matrix's position, that of the bias which is added to its products. A layer norm comes between."""
    names = node.input_names
    biases = {"proj_w": "proj_b"}
    for gate in () if "f_norm" in names else node.gate_inputs:
        biases |= {gate.of_input: gate.bias, gate.of_state: gate.state_bias or gate.bias}
    return {names.index(matrix): names.index(bias) for matrix, bias in biases.items() if bias in names}


def with_corrected_biases(
    node: RecurrentParameters, constants: Mapping[int, Array], matrices: Mapping[int, Weights]
) -> dict[int, Array]:
    """Returns the real constants with biases that make up for the rounding of the matrices."""
    corrected = dict(constants)
    for matrix, bias in bias_positions(node).items():
        if matrix in matrices:
            corrected[bias] = corrected[bias] + matrices[matrix].bias.astype(corrected[bias].dtype)
    return corrected


def integer_form(
    node: RecurrentParameters,
    constants: Mapping[int, Array],
    matrices: Mapping[int, Stored],
    input_q: QType,
    output_range: Range,
    inner: Mapping[str, Range],
) -> tuple[RecurrentParameters, dict[int, Stored]] | None:
    """Returns a node as wide as `input_q` and its inputs from position 1 on, or None if a state is too large.

    `constants` are real values, `matrices` are symmetric int8, and `inner` has the ranges of `Trace.inner`.
    """
    names, hidden = node.input_names, node.STATE_PARAMETERS[-1]
    reals = {names[position]: real for position, real in constants.items()}
    reaches = {name: float(np.abs(bounds).max()) for name, bounds in inner.items()}
    reaches |= {name: max(reaches[f"new_{name}"], np.abs(reals[name]).max()) for name in node.STATE_PARAMETERS}
    if not all(reaches[name] <= MAX_STATE for name in node.STATE_PARAMETERS):
        return None
    qs = {"input": input_q} | {names[position]: qtype for position, (_, qtype) in matrices.items()}
    qs |= {name: _state_type(reaches[name], is_bounded=_is_bounded(node, name)) for name in node.STATE_PARAMETERS}
    qs |= {name: QType(np.int32, 1 / ONE) for name in names if name.endswith("_b")}
    qs |= {name: _symmetric(np.abs(reals[name]).max(), np.int16) for name in names if name not in qs}
    # The matrices see the state in the output's type, so that must hold its start too.
    output_q = qs[hidden] if input_q.dtype == np.int16 else _int8_type(np.append(reals[hidden], output_range))
    new = replace(node, out_qs=[output_q])
    if isinstance(new, LSTMParameters):
        if "proj_w" in names:
            new.hidden_q = _symmetric(reaches["hidden"] * input_q.dtype.itemsize, input_q.dtype)  # 16 bits spare one
        if "f_norm" in names:
            new.sum_scales = tuple(_symmetric(2 * reaches[f"{gate}_sums"], np.int16).tensor_scale for gate in new.gates)
        if input_q.dtype == np.int8 and new.activation == "tanh" and not new.misplaces_peepholes(node.in_dims):
            qs |= _litert_types(new, qs, reals)
    stored = {position: (qs[name].quantize(reals[name]), qs[name]) for position, name in enumerate(names) if position}
    return new, stored | dict(matrices)


def _is_bounded(node: RecurrentParameters, state: str) -> bool:
    """Returns whether no input takes the state past 1."""
    is_activated = state != "c_state" and "proj_w" not in node.input_names
    return is_activated and node.activation in ("tanh", "sigmoid", "relu_n1_to_1")


def _symmetric(reach: float, dtype: DTypeLike) -> QType:
    return QType(dtype, (reach or 1) / QType(dtype).limits[1])


def _int8_type(values: Array) -> QType:
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    scale = (high - low) / 255 or 1 / 128
    return QType(np.int8, scale, round(-128 - low / scale))


def _state_type(reach: float, *, is_bounded: bool) -> QType:
    """Returns a state's type. An unbounded one has room for twice what was seen, for longer streams."""
    whole_bits = math.ceil(math.log2(max(reach if is_bounded else 2 * reach, 1)))
    return QType(np.int16, 2.0 ** (whole_bits - 15))


def _litert_types(node: LSTMParameters, qs: Mapping[str, QType], reals: Mapping[str, Array]) -> dict[str, QType]:
    """Returns what differs in LiteRT's int8 LSTM: its state is its output, and a bias has its sum's scale."""
    types = {"i_state": node.out_qs[0], "c_state": QType(np.int16, min(qs["c_state"].tensor_scale, 2.0**-9))}
    for gate in node.gates if "f_norm" in qs else ():
        # The weighted sum has 32 bits, so the weights leave room for a bias that is far larger than they are.
        reach = max(np.abs(reals[f"{gate}_norm"]).max(), np.abs(reals[f"{gate}_b"]).max() / 16)
        types[f"{gate}_norm"] = _symmetric(reach, np.int16)
    return types | {name: QType(np.int32, scale) for name, scale in _litert_bias_scales(node, {**qs, **types}).items()}


def _litert_bias_scales(node: LSTMParameters, qs: Mapping[str, QType]) -> dict[str, Array]:
    if "f_norm" in qs:
        scales = {f"{gate}_b": qs[f"{gate}_norm"].scale * 2.0**-NORM_FRACTION_BITS for gate in node.gates}
    else:
        scales = {gate.bias: qs["input"].scale * qs[gate.of_input].scale for gate in node.gate_inputs}
    if node.hidden_q and "proj_b" in qs:
        scales["proj_b"] = node.hidden_q.scale * qs["proj_w"].scale
    return scales


def bias_scales(node: RecurrentParameters) -> dict[int, Array]:
    """Returns a bound integer node's bias scales, by position. LiteRT never reads those that they declare."""
    scales = {name: qtype.scale for name, qtype in node.named_qs.items() if name.endswith("_b")}
    if isinstance(node, LSTMParameters) and node.is_litert_int8:
        scales = _litert_bias_scales(node, node.named_qs)
    return {node.input_names.index(name): scale for name, scale in scales.items()}


def implied_ranges(node: RecurrentParameters) -> dict[str, Range]:
    """Returns the ranges of `Trace.inner` that a bound integer node's types were made for."""

    def reach(qtype: QType) -> float:
        return float(np.abs(qtype.dequantize(qtype.limits)).max()) / qtype.dtype.itemsize  # 16 bits spare one

    reaches = {f"new_{name}": reach(node.named_qs[name]) for name in node.STATE_PARAMETERS}
    reaches |= {f"new_{name}": 1.0 for name in node.STATE_PARAMETERS if _is_bounded(node, name)}
    if isinstance(node, LSTMParameters):
        reaches["hidden"] = reach(node.hidden_q or node.out_qs[0])
        reaches |= {f"{gate}_sums": reach(QType(np.int16, node.sum_scale(gate))) for gate in node.gates}
    return {name: (-size, size) for name, size in reaches.items()}
