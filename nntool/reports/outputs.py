"""Prints a run's outputs."""

from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, Parameters, QType

MAX_SAMPLES = 10
MAX_VALUES = 40
LINE_WIDTH = 120


def outputs_text(nodes: Sequence[Parameters], outputs: Sequence[Array]) -> str:
    """Returns the stored and real values of the outputs, each of which has a leading sample axis."""
    count = len(outputs[0])
    warm_up = max(getattr(node, "warm_up", 0) for node in nodes)
    first = warm_up if warm_up < count else 0
    too_short = "" if first else ": the input ends before that, so none of these is whole"
    lines = [f"The stream's first whole result is sample {warm_up:,}{too_short}."] if warm_up else []
    for sample in range(first, count)[:MAX_SAMPLES]:
        for node, output in zip(nodes, outputs, strict=True):
            lines += _tensor_lines(node, output[sample].ravel(), f"sample {sample}, " if count > 1 else "")
    if count - first > MAX_SAMPLES:
        lines.append(f"... and {count - first - MAX_SAMPLES:,} more; --output saves every sample")
        for node, output in zip(nodes, outputs, strict=True):
            lines += _peak_lines(node, output.reshape(count, -1), first)
    return "\n".join(lines)


def _peak_lines(node: Parameters, stored: Array, first: int) -> list[str]:
    """Returns when each of a few scores is highest, which in a recording is where its word is."""
    if stored.shape[1] > MAX_VALUES:
        return []
    qtype, peaks = node.out_qs[0], stored[first:].max(axis=0)
    return [
        f"{node.full_name}, the largest of each value from sample {first:,} on",
        values_line("  real   ", peaks if qtype == QType(qtype.dtype) else qtype.dequantize(peaks)),
        values_line("  sample ", first + stored[first:].argmax(axis=0)),
    ]


def _tensor_lines(node: Parameters, stored: Array, prefix: str) -> list[str]:
    qtype = node.out_qs[0]
    title = f"{prefix}{node.full_name}: {qtype.dtype.name} {node.out_dims[0]}"
    if qtype.dtype == bool:
        return [f"{title}, {np.count_nonzero(stored):,} true", values_line("  values ", stored.astype(np.uint8))]
    if qtype.is_float:
        return [f"{title}, {_largest(stored)}", values_line("  real   ", stored)]
    if qtype == QType(qtype.dtype):  # indexes and counts, which float32 would round
        return [f"{title}, {_largest(stored)}", values_line("  values ", stored)]
    real = qtype.dequantize(stored)
    return [f"{title}, {_largest(real)}", values_line("  stored ", stored), values_line("  real   ", real)]


def _largest(values: Array) -> str:
    if values.dtype.kind != "f":
        return f"largest {values.max()} at index {values.argmax()}"
    numbers = np.flatnonzero(~np.isnan(values))
    if not numbers.size:
        return "all NaN"
    index, others = numbers[values[numbers].argmax()], values.size - numbers.size
    return f"largest {values[index]:.4g} at index {index}" + (f", {others:,} NaN" if others else "")


def values_line(label: str, values: Array) -> str:
    """Returns a label and the values after it, wrapped and abridged."""
    with np.printoptions(linewidth=LINE_WIDTH, threshold=MAX_VALUES, edgeitems=5):
        return label + np.array2string(values, prefix=label, formatter={"float_kind": "{:.4g}".format})
