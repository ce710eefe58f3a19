"""The integer form of a float recurrent layer. Positions count the inputs that are there, as `in_qs` does."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array, QType
from nntool.graph.ops.recurrent import LSTMParameters, RecurrentParameters

Range = tuple[float, float]
Stored = tuple[Array, QType]


@dataclass(frozen=True)
class Trace:
    inner: dict[str, Array]  # the tensors inside the layer whose ranges `integer_form` needs, over all steps
    rows: dict[int, Array]  # for the position of each matrix, the [n, depth] rows that it multiplies


def trace(node: RecurrentParameters, inputs: Sequence[Array]) -> Trace:
    """One run of a float node."""
    seen: dict[str, list[Array]] = defaultdict(list)
    with np.errstate(all="ignore"):
        node.execute(inputs, lambda name, values: seen[name].append(values))
    tensors = {name: np.concatenate(steps) for name, steps in seen.items()}
    rows = {position: tensors.pop(name) for position, name in enumerate(node.input_names) if name in tensors}
    return Trace(tensors, rows)


def has_channel_scales(node: RecurrentParameters) -> bool:
    """Whether the node's matrices may have a scale for each row."""
    return not isinstance(node, LSTMParameters)


def integer_form(
    node: RecurrentParameters,
    constants: Mapping[int, Array],
    matrices: Mapping[int, Stored],
    input_q: QType,
    output_range: Range,
    inner: Mapping[str, Range],
) -> tuple[RecurrentParameters, dict[int, Stored]] | None:
    """A node as wide as `input_q`, and its inputs from position 1 on; None if the layer has no integer form.

    `constants` are real values, `matrices` are symmetric int8, and `inner` has the ranges of `Trace.inner`.
    """
    is_plain = isinstance(node, LSTMParameters) and set(node.absent) >= {"c_2_f_w", "proj_w", "f_norm"}
    if not is_plain or node.activation != "tanh" or input_q.dtype != np.int8:
        return None
    names = node.input_names
    qs = {names[position]: qtype for position, (_, qtype) in matrices.items()}
    qs |= {"i_state": _activation_type(output_range), "c_state": _cell_type(inner["cell"])}
    qs |= {name: QType(np.int32, input_q.scale * qs[f"i_2_{name[0]}_w"].scale) for name in names if name.endswith("_b")}
    stored = {
        position: (qs[names[position]].quantize(real), qs[names[position]]) for position, real in constants.items()
    }
    return replace(node, out_qs=[qs["i_state"]]), stored | dict(matrices)


def _activation_type(bounds: Range) -> QType:
    low, high = min(bounds[0], 0), max(bounds[1], 0)
    scale = (high - low) / 255 or 1 / 128
    return QType(np.int8, scale, round(-128 - low / scale))


def _cell_type(bounds: Range) -> QType:
    """With room for twice what was seen, since a longer stream fills the cell further."""
    whole_bits = math.frexp(2 * max(map(abs, bounds)))[1]
    return QType(np.int16, 2.0 ** (min(max(whole_bits, 0), 6) - 15))
