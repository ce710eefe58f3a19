"""Lowers convolutions, dense layers and transposed convolutions to the cheapest kernel that offers itself."""

import itertools

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import Conv2DParameters, FcParameters
from nntool.graph.ops.filters import TransposeConv2DParameters
from nntool.kernels.direct.kernel import direct
from nntool.kernels.shared.filter import OFFERS, Filter
from nntool.kernels.shared.windows import Window, WindowAxis
from nntool.kernels.tensors import Tensors, lowers
from nntool.kernels.unpacking.choice import best_kernel
from nntool.kernels.unpacking.formats import filter_format
from nntool.tiler.kernel import Kernel, ceil_div


@lowers(Conv2DParameters)
def lower_convolution(node: Conv2DParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a convolution. A 1x1 filter sees its image as one long row."""
    window = tensors.windows.get(node) or Window.of(node)
    if window.is_pointwise:
        window = Window.of_points(node.out_dims[0].size() // node.out_dims[0][3])
    weights, bias = tensors.value(node, 1), tensors.value(node, 2).ravel()
    return [_cheapest_kernel(Filter(node, window, weights, bias, node.groups), tensors)]


@lowers(FcParameters)
def lower_dense(node: FcParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a dense layer as a 1x1 filter whose pixels are the input's rows."""
    weights = tensors.value(node, 1)[:, np.newaxis, np.newaxis]
    rows = node.out_dims[0].size() // len(weights)
    return [_cheapest_kernel(Filter(node, Window.of_points(rows), weights, tensors.value(node, 2).ravel()), tensors)]


@lowers(TransposeConv2DParameters)
def lower_transposed_convolution(node: TransposeConv2DParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers each set of outputs that lie a stride apart, and so use the same taps, as an ordinary convolution."""
    weights, bias, image = tensors.value(node, 1), tensors.value(node, 2).ravel(), node.in_dims[0]
    adds_nothing = weights == node.weight_zero_point
    blanks = adds_nothing.all(axis=(0, 2, 3)), adds_nothing.all(axis=(0, 1, 3))
    # An output that no tap reaches gets this one, which adds nothing.
    weights = np.pad(weights, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=node.weight_zero_point)
    sides = zip(image.shape[1:3], blanks, node.stride, node.cropped(), node.output_size, strict=True)
    return [
        _cheapest_kernel(Filter(node, Window(image[0], down, across), weights[:, rows][:, :, columns], bias), tensors)
        for (down, rows), (across, columns) in itertools.product(*(_phases(*side) for side in sides))
    ]


def _phases(size: int, is_blank: Array, stride: int, cropped: int, total: int) -> list[tuple[WindowAxis, Array]]:
    """Returns each set's movement along one axis, and the taps that it uses in the order of its inputs."""
    phases, taps = [], len(is_blank)
    for first in range(min(stride, total)):
        skipped, tap = divmod(first + cropped, stride)
        used = np.arange(tap, taps, stride)[::-1] if tap < taps else np.array([taps])
        while len(used) > skipped + 1 and is_blank[used[0]]:  # PyTorch's uneven padding comes as taps of zero
            used = used[1:]
        outputs, pad = ceil_div(total - first, stride), len(used) - 1 - skipped
        phases.append((WindowAxis(size, outputs, len(used), pad=pad, first=first, spacing=stride, total=total), used))
    return phases


def _cheapest_kernel(layer: Filter, tensors: Tensors) -> Kernel:
    """The kernels on offer hold a whole window in L1. The direct one takes anything, far more slowly."""
    if layer.node.out_qs[0].dtype == np.int32:
        return direct(layer, tensors)
    candidates = [kernel for offer in OFFERS for kernel in offer(layer, tensors)]
    form = None if layer.node.is_float else filter_format(layer.true_weights())
    is_one_use = layer.window.down.outputs * layer.window.across.outputs == 1
    tensors.last_filter = best_kernel(candidates, form, tensors, is_one_use=is_one_use) or direct(layer, tensors)
    return tensors.last_filter
