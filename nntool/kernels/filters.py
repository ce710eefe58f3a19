"""Lowers convolutions, dense layers and transposed convolutions to the cheapest kernel that offers itself."""

import itertools
from collections.abc import Iterator

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import Conv2DParameters, FcParameters, FilterParameters
from nntool.graph.ops.filters import TransposeConv2DParameters
from nntool.kernels.correlation.kernel import correlation
from nntool.kernels.direct.kernel import computed_direct, direct
from nntool.kernels.matmul.patches import patch_product
from nntool.kernels.planar.computed import packed_planars
from nntool.kernels.shared.computed_filter import ComputedFilter
from nntool.kernels.shared.filter import OFFERS, Filter
from nntool.kernels.shared.windows import Window, WindowAxis
from nntool.kernels.shuffle.kernel import Stored
from nntool.kernels.tensors import Tensors, lowers
from nntool.kernels.unpacking.choice import best_kernel
from nntool.kernels.unpacking.formats import filter_format
from nntool.tiler.kernel import Buffer, Kernel, ceil_div
from nntool.tiler.tiling import cheapest


@lowers(Conv2DParameters)
def lower_convolution(node: Conv2DParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a convolution. A 1x1 filter sees its image as one long row."""
    window = tensors.windows.get(node) or Window.of(node)
    if window.is_pointwise:
        window = Window.of_points(node.out_dims[0].size() // node.out_dims[0][3])
    if not _can_pack(node, tensors):
        return _cheapest_computed(ComputedFilter(node, window, tensors.input(node, 1), tensors, node.groups))
    weights, bias = tensors.value(node, 1), tensors.value(node, 2).ravel()
    return [_cheapest_kernel(Filter(node, window, weights, bias, node.groups), tensors)]


@lowers(FcParameters)
def lower_dense(node: FcParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a dense layer as a 1x1 filter whose pixels are the input's rows."""
    window = Window.of_points(node.out_dims[0].size() // node.in_dims[1][0])
    if not _can_pack(node, tensors):
        return _cheapest_computed(ComputedFilter(node, window, tensors.input(node, 1), tensors))
    weights = tensors.value(node, 1)[:, np.newaxis, np.newaxis]
    return [_cheapest_kernel(Filter(node, window, weights, tensors.value(node, 2).ravel()), tensors)]


@lowers(TransposeConv2DParameters)
def lower_transposed_convolution(node: TransposeConv2DParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers each set of outputs that lie a stride apart, and so use the same taps, as an ordinary convolution."""
    if not _can_pack(node, tensors):
        return list(_computed_phases(node, tensors))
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


def _computed_phases(node: TransposeConv2DParameters, tensors: Tensors) -> Iterator[Kernel]:
    """Yields for each phase a copy of the taps that it uses, and its convolution."""
    source, image = Stored.input(node, tensors, 1), node.in_dims[0]
    (channels, down_taps, across_taps, depth), dtype = source.array.shape, source.array.dtype
    blanks = np.zeros(down_taps, bool), np.zeros(across_taps, bool)
    sides = zip(image.shape[1:3], blanks, node.stride, node.cropped(), node.output_size, strict=True)
    for (down, rows), (across, columns) in itertools.product(*(_phases(*side) for side in sides)):
        name = f"{node.name} weights"
        if rows[0] == down_taps or columns[0] == across_taps:  # no tap reaches these outputs
            blank = np.full((channels, len(rows), len(columns), depth), node.weight_zero_point, dtype)
            weights = tensors.constant(name, blank)
        else:
            used = source.array[:, rows[0] :: -node.stride.h, columns[0] :: -node.stride.w]
            weights = Buffer(name, used.nbytes)
            yield Stored.of(weights, used.shape, dtype).assign_all(source, used)
        yield from _cheapest_computed(ComputedFilter(node, Window(image[0], down, across), weights, tensors))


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


def _can_pack(node: FilterParameters, tensors: Tensors) -> bool:
    """Tells whether the kernels that pack weights and biases at compile time can take a filter."""
    return tensors.is_fixed(node, 1) and tensors.is_fixed(node, 2) and node.in_qs[1].dtype != np.int16


def _cheapest_computed(layer: ComputedFilter) -> list[Kernel]:
    """Returns the cheapest kernel, after any that packs its weights."""
    fallback, packings = computed_direct(layer), packed_planars(layer)
    candidates = [kernel for kernel in (*packings, patch_product(layer), correlation(layer), fallback) if kernel]
    best = cheapest(candidates, layer.tensors.budget) or fallback
    return [packings[best], best] if best in packings else [best]


def _cheapest_kernel(layer: Filter, tensors: Tensors) -> Kernel:
    """The kernels on offer hold a whole window in L1. The direct one takes anything, far more slowly."""
    if layer.node.out_qs[0].dtype == np.int32:
        return direct(layer, tensors)
    candidates = [kernel for offer in OFFERS for kernel in offer(layer, tensors)]
    form = None if layer.node.is_float else filter_format(layer.true_weights())
    is_one_use = layer.window.down.outputs * layer.window.across.outputs == 1
    tensors.last_filter = best_kernel(candidates, form, tensors, is_one_use=is_one_use) or direct(layer, tensors)
    return tensors.last_filter
