"""Gives the layers of a model under construction weights of few bits."""

import numpy as np


def narrow(operator, low, high):
    """Maps an operator's int8 weights onto `low` to `high`, and scales them and their biases up to match."""
    for tensor in operator.inputs:
        if tensor is None or tensor.value is None or tensor.scale is None:
            continue
        gain = 256 // (high - low + 1) if low < 0 < high else 4
        if tensor.dtype == "int8" and tensor.value.ndim > 1:
            tensor.value = (low + (tensor.value.astype(int) + 128) * (high - low + 1) // 256).astype(np.int8)
        elif tensor.dtype in ("int32", "int64"):
            tensor.value = tensor.value // gain
        else:
            continue
        tensor.scale = np.float32(tensor.scale) * gain


def stretch(operator, steps):
    """Leaves a filter so many weights on each side of zero, as a converter does that takes a narrow one to int8."""
    weights = operator.inputs[1]
    weights.value = np.round(np.round(weights.value / 127 * steps) * 127 / steps).astype(np.int8)
