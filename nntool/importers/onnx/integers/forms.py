"""Gives each kind of operator its integer form, under the types that the model gives its tensors."""

import math
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, ops
from nntool.graph.integer_forms import (
    Form,
    Stored,
    as_int16,
    computed_filter_form,
    filter_inputs,
    form_of,
    mean_of_image,
    retyped,
)
from nntool.graph.passes.float_layers import affine_step
from nntool.graph.qtype import INT8_PROBABILITY, Q15
from nntool.importers.onnx.integers.sites import Site, lies_on, rounded_type, users

_INT16_PROBABILITY = QType(np.int16, 2**-16, -(2**15))
_DEAD_CHANNEL_FACTOR = 2**-10  # from sums to output steps, where no weight depends on it
_LARGEST_ERROR = 0.25  # in output steps, of a rounded bias or of the weights that a dead channel loses


@singledispatch
def integer_form(node: Parameters, site: Site) -> Form | None:
    """Returns a node's integer form, or None if it has none. The node's own rules have the last word.

    A function of one 8-bit tensor needs none: the passes make a table of it, conversions and all.
    """
    rescaled = _rescaled(node, site) if node.rescales else None
    return rescaled or (_selecting(node, site) if node.selects_values else None)


def _selecting(node: Parameters, site: Site) -> Form | None:
    """Uses the inputs' own type if that is exact, and otherwise the one that the results are rounded to."""
    literals = [*site.constants.values()]
    if isinstance(node, ops.PadParameters):
        literals.append(np.array([node.fill_value], np.float32))
    qtype = site.in_q
    if qtype and isinstance(node, ops.ClampedParameters):
        literals.append(np.clip([node.activation.low, node.activation.high], *qtype.dequantize(qtype.limits)))
    if not (qtype and set(site.in_qs.values()) == {qtype} and all(lies_on(real, qtype) for real in literals)):
        qtype = rounded_type(site.G, node)
    if qtype is None:
        return None
    stored = {index: (qtype.quantize(real), qtype) for index, real in site.constants.items()}
    return form_of(node, {**dict.fromkeys(site.in_qs, qtype), **stored}, [qtype] * len(node.out_qs))


def _rescaled(node: Parameters, site: Site, out_q: QType | None = None) -> Form | None:
    """Leaves each tensor its own scale. Beside one of 16 bits, those of 8 are widened."""
    if not (site.in_q and (out_q := out_q or rounded_type(site.G, node))):
        return None
    is_wide = np.int16 in (site.in_q.dtype, out_q.dtype)
    inputs: dict[int, QType | Stored] = {index: as_int16(q) if is_wide else q for index, q in site.in_qs.items()}
    for index, real in site.constants.items():
        is_weight = index == 1 and isinstance(node, ops.MatMulOpParameters | ops.PReluParameters)
        stored = _in_16_bits(real, out_q) if is_wide and not is_weight else site.grids.find(real)
        if stored is None:
            return None
        inputs[index] = stored
    return form_of(node, inputs, [as_int16(out_q) if is_wide else out_q])


@integer_form.register
def _product(node: ops.MatrixMulParameters, site: Site) -> Form | None:
    """The model gives no type to the product inside a batch norm. 16 bits serve, if they are far finer than the sum."""
    readers = [edge.to_node for edge in site.G.out_edges(node)]
    match readers, [*site.constants.values()]:
        case [ops.SumParameters() as total], [factors] if site.in_q and (out_q := rounded_type(site.G, total)):
            reach = np.abs(site.in_q.dequantize(site.in_q.limits)).max() * np.abs(factors).max()
            qtype = QType(np.int16, reach / (2**15 - 1))
            return _rescaled(node, site, qtype) if 0 < qtype.tensor_scale <= out_q.tensor_scale / 4 else None
    return _rescaled(node, site)


def _in_16_bits(real: Array, out_q: QType) -> Stored | None:
    qtype = QType(np.int16, np.abs(real).max() / (2**15 - 1) or out_q.scale)
    return (qtype.quantize(real), qtype) if np.isfinite(real).all() else None


@integer_form.register
def _curve(node: ops.SCurveParameters | ops.GeluActivationParameters, site: Site) -> Form | None:
    if not (site.in_q and (out_q := rounded_type(site.G, node))) or site.in_q.dtype != out_q.dtype:
        return None
    fixed = node.fixed_output(16) if out_q.dtype == np.int16 else None
    return form_of(node, {0: site.in_q}, [fixed or out_q])


@integer_form.register
def _average(
    node: ops.AveragePoolParameters | ops.BilinearResizerParameters | ops.GlobalAveragePoolParameters, site: Site
) -> Form | None:
    """An average lies in its input's range, so 16 bits serve where it cannot rescale or the model gives no type."""
    out_q = rounded_type(site.G, node)
    if not (site.in_q and (out_q or all(isinstance(user, ops.FilterParameters) for user in users(site.G, node)))):
        return None
    if out_q and isinstance(node, ops.SummingParameters):
        return _rescaled(node, site)
    is_mean = isinstance(node, ops.AveragePoolParameters) and node.is_mean_of_image
    if is_mean and out_q and out_q != site.in_q and out_q.dtype == site.in_q.dtype:
        return form_of(mean_of_image(node.name), {0: site.in_q}, [out_q])
    qtype = site.in_q if site.in_q == out_q else as_int16(site.in_q)
    return form_of(node, {0: qtype}, [qtype])


@integer_form.register
def _softmax(node: ops.SoftMaxParameters, site: Site) -> Form | None:
    """Its output's scale is fixed. From that of 8 bits to one that is not all but equal, rounding would be biased."""
    if not (site.in_q and (out_q := rounded_type(site.G, node))):
        return None
    is_near = math.isclose(out_q.tensor_scale, INT8_PROBABILITY.tensor_scale, rel_tol=0.01)
    fixed = INT8_PROBABILITY if is_near else _INT16_PROBABILITY
    return form_of(node, {0: site.in_q}, [Q15 if site.in_q.dtype == np.int16 else fixed])


@dataclass(frozen=True)
class _Affine:
    """An _Affine is a chain of nodes that together multiply each channel by a factor and add an offset."""

    nodes: tuple[Parameters, ...]
    factors: Array
    offsets: Array


@integer_form.register
def _filter(node: ops.FilterParameters, site: Site) -> Form | None:
    if site.constants.keys() == {2} and (out_q := rounded_type(site.G, node)):
        qtypes = site.in_qs[0], site.in_qs[1], out_q
        is_wide = any(qtype.dtype == np.int16 for qtype in qtypes)
        in_q, weights_q, out_q = map(as_int16, qtypes) if is_wide else qtypes
        return computed_filter_form(node, in_q, weights_q, site.constants[2], out_q)
    if site.constants.keys() != {1, 2} or not (weights := site.grids.find(site.constants[1], per_channel=True)):
        return None
    own = _Affine((node,), np.ones(len(weights[0])), site.constants[2].ravel().astype(np.float64))
    return _form(node, site, weights, _extended(site.G, own))


def norm_form(node: Parameters, site: Site) -> Form | None:
    """Returns the form of a batch norm on its own: a depthwise convolution whose factors are in its scales."""
    if not (step := affine_step(site.G, node)) or step[0] or node.out_dims[0].rank != 4:
        return None
    affine = _extended(site.G, _Affine((node,), *step[1:]))
    if not (np.ptp(affine.factors) or np.ptp(affine.offsets)):
        return None  # a table is faster
    if len(affine.nodes) == 1 and any(site.grids.find(real) for real in site.constants.values()):
        return None  # the model gives the constant a scale of its own
    channels = len(affine.factors)
    ones = np.full((channels, 1, 1, 1), 127, np.int8), QType(np.int8, 1 / 127)  # which gives the bias the finest steps
    depthwise = ops.Conv2DParameters(node.name, groups=channels, out_qs=node.out_qs)
    # Where a step of the input is hundreds of the output's, only 16 bits make the bias fine enough.
    return _form(depthwise, site, ones, affine) or _form(depthwise, site, ones, affine, is_wide=True)


def _extended(G: NNGraph, affine: _Affine) -> _Affine:
    """Returns the chain with the steps that follow it."""
    while G.reader_count(last := affine.nodes[-1]) == 1 and vars(last)["activation"] == ops.Activation():
        reader = G.out_edges(last)[0].to_node
        if not (step := affine_step(G, reader)):
            break
        _, factors, offsets = step
        affine = _Affine((*affine.nodes, reader), affine.factors * factors, affine.offsets * factors + offsets)
    return affine


def _form(
    node: ops.FilterParameters, site: Site, weights: Stored, affine: _Affine, is_wide: bool = False
) -> Form | None:
    """Returns a filter's form, with the chain's factors in the weights' scales and signs, which is exact."""
    (stored, qtype), out_q = weights, rounded_type(site.G, affine.nodes[-1])
    if not (site.in_q and out_q) or np.ptp(qtype.zero_point):
        return None
    is_wide, zero_point = is_wide or np.int16 in (site.in_q.dtype, out_q.dtype), int(qtype.zero_point[0])
    tolerance = _LARGEST_ERROR * out_q.tensor_scale / (as_int16(out_q) if is_wide else out_q).tensor_scale
    in_q, out_q = (as_int16(q) if is_wide else q for q in (site.in_q, out_q))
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
    new = retyped(node, [out_q])
    new.activation = vars(affine.nodes[-1])["activation"]
    return Form(new, filter_inputs(in_q, (steps + zero_point).reshape(stored.shape), weights_q, bias), affine.nodes[1:])
