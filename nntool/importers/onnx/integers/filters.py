"""The integer form of convolutions and dense layers, and of the batch norms that a model leaves unfolded."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType
from nntool.graph.ops import Activation, Conv2DParameters, FilterParameters
from nntool.graph.passes.affine import affine_step
from nntool.graph.retyping import Stored, as_int16, retyped
from nntool.importers.onnx.integers.forms import Form
from nntool.importers.onnx.integers.sites import Site, rounded_type

_DEAD_CHANNEL_FACTOR = 2**-10  # from sums to output steps, where no weight depends on it
_LARGEST_ERROR = 0.25  # in output steps, of a rounded bias or of the weights that a dead channel loses


@dataclass(frozen=True)
class _Affine:
    """A chain of nodes that together multiply each channel by a factor and add an offset."""

    nodes: tuple[Parameters, ...]
    factors: Array
    offsets: Array


def filter_form(node: FilterParameters, site: Site) -> Form | None:
    if site.constants.keys() != {1, 2} or not (weights := site.grids.find(site.constants[1], per_channel=True)):
        return None
    own = _Affine((node,), np.ones(len(weights[0])), site.constants[2].ravel().astype(np.float64))
    return _form(node, site, weights, _extended(site.G, own))


def norm_form(node: Parameters, site: Site) -> Form | None:
    """A batch norm on its own is a depthwise convolution whose factors are in its scales."""
    if not (step := affine_step(site.G, node)) or step[0] or node.out_dims[0].rank != 4:
        return None
    affine = _extended(site.G, _Affine((node,), *step[1:]))
    if not (np.ptp(affine.factors) or np.ptp(affine.offsets)):
        return None  # a table is faster
    if len(affine.nodes) == 1 and any(site.grids.find(each) for each in site.constants.values()):
        return None  # the model gives the constant a scale of its own
    channels = len(affine.factors)
    ones = np.full((channels, 1, 1, 1), 127, np.int8), QType(np.int8, 1 / 127)  # which gives the bias the finest steps
    depthwise = Conv2DParameters(node.name, groups=channels, out_qs=node.out_qs)
    # Where a step of the input is hundreds of the output's, only 16 bits make the bias fine enough.
    return _form(depthwise, site, ones, affine) or _form(depthwise, site, ones, affine, is_wide=True)


def _extended(G: NNGraph, affine: _Affine) -> _Affine:
    """With the steps that follow it."""
    while G.reader_count(last := affine.nodes[-1]) == 1 and vars(last)["activation"] == Activation():
        reader = G.out_edges(last)[0].to_node
        if not (step := affine_step(G, reader)):
            break
        _, factors, offsets = step
        affine = _Affine((*affine.nodes, reader), affine.factors * factors, affine.offsets * factors + offsets)
    return affine


def _form(node: FilterParameters, site: Site, weights: Stored, affine: _Affine, is_wide: bool = False) -> Form | None:
    """The factors go into the weights' scales and signs, which is exact."""
    (stored, qtype), out_q = weights, rounded_type(site.G, affine.nodes[-1])
    if not (site.in_q and out_q) or np.ptp(qtype.zero_point):
        return None
    is_wide, zero_point = is_wide or np.int16 in (site.in_q.dtype, out_q.dtype), int(qtype.zero_point[0])
    tolerance = _LARGEST_ERROR * out_q.tensor_scale / (as_int16(out_q) if is_wide else out_q).tensor_scale
    in_q, out_q = (as_int16(each) if is_wide else each for each in (site.in_q, out_q))
    steps = (stored.reshape(len(stored), -1).astype(int) - zero_point) * np.sign(affine.factors).astype(int)[:, None]
    scales, offsets = qtype.scale * np.abs(affine.factors), affine.offsets / out_q.tensor_scale
    unit, limit = out_q.tensor_scale / in_q.tensor_scale, 2.0 ** (47 if is_wide else 31)

    def reach() -> Array:
        return np.asarray(np.abs(steps).sum(axis=1) * np.ptp(in_q.limits))

    # A channel that training has killed can have a scale in which its bias does not fit.
    is_unfit = np.abs(offsets) * unit + reach() * scales >= limit * scales
    is_unfit |= ~steps.any(axis=1) & (scales > unit * tolerance)
    is_dead = is_unfit & (reach() * scales / unit <= tolerance)
    steps[is_dead], scales = 0, np.where(is_dead, unit * _DEAD_CHANNEL_FACTOR, scales).astype(np.float32)
    factors = scales.astype(np.float64) / unit
    if not factors.all():
        return None
    bias = np.rint(offsets / factors)
    is_exact = np.abs(bias * factors - offsets).max() <= tolerance and np.all(np.abs(bias) + reach() < limit)
    if not is_exact or steps.min() + zero_point < -128 or steps.max() + zero_point > 127:
        return None
    weights_q = QType(np.int8, scales if np.ptp(scales) else scales[0], zero_point, 0)
    bias_q = QType(np.int64 if is_wide else np.int32, in_q.scale * weights_q.scale, 0, 0)
    twin = retyped(node, [out_q])
    twin.activation = vars(affine.nodes[-1])["activation"]
    weights = (steps + zero_point).astype(np.int8).reshape(stored.shape), weights_q
    return Form(twin, {0: in_q, 1: weights, 2: (bias.astype(bias_q.dtype), bias_q)}, affine.nodes[1:])
