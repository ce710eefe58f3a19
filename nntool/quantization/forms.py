"""Chooses the types that each kind of operator reads and writes, and its integer constants."""

from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np

from nntool.graph import Array, Parameters, QType
from nntool.graph.integer_forms import Form, Stored, as_int16, computed_filter_form, filter_inputs, form_of
from nntool.graph.ops import (
    Conv2DParameters,
    FilterParameters,
    PReluParameters,
    RecurrentParameters,
    SpectrogramParameters,
    SquaredDifferenceParameters,
    SVDFParameters,
)
from nntool.graph.passes.rewrite import output_factors
from nntool.graph.qtype import round_half_away
from nntool.quantization import recurrent
from nntool.quantization.options import node_option, weight_bits
from nntool.quantization.origin import Origin, Weights, inner_key, tensor_key, weights_key
from nntool.quantization.ranges import HEADROOM_16, activation_type
from nntool.quantization.rounding import nearest
from nntool.quantization.tensor_types import TensorTypes

# Within these, every channel can use the kernels' short requantization, and nothing that matters is rounded away.
_LARGEST_BIAS = {8: 2**28, 16: 2**40}
_SMALLEST_FACTOR = {8: 2**-20, 16: 2**-30}


@dataclass(frozen=True)
class Site:
    """A Site is a float node's surroundings. The types are what the tensors' ranges suggest."""

    bits: int
    in_qs: list[QType]
    out_qs: list[QType]
    values: dict[int, Array]  # of the inputs that are constant, and the start of a recurrent layer's state
    origin: Origin
    types: TensorTypes


@singledispatch
def integer_form(node: Parameters, site: Site) -> Form | None:
    """Returns a node's integer form, or None if it has none. The node's own rules have the last word."""
    fixed = node.fixed_output(site.bits)
    return form_of(node, dict(enumerate(site.in_qs)), [fixed] if fixed else site.out_qs)


@integer_form.register
def _prelu(node: PReluParameters, site: Site) -> Form:
    slopes = nearest(site.values[1], per_channel=False) if 1 in site.values else site.in_qs[1]
    return form_of(node, {0: site.in_qs[0], 1: slopes}, site.out_qs)


@integer_form.register
def _squared_difference(node: SquaredDifferenceParameters, site: Site) -> Form | None:
    """Only TFLite Micro has it in 16 bits, where its large rescale may overflow."""
    return form_of(node, dict(enumerate(site.in_qs)), site.out_qs) if site.bits == 8 else None


@integer_form.register
def _spectrogram(node: SpectrogramParameters, site: Site) -> Form:
    """Its samples have 16 bits, whatever its output has. That is float if all its readers are."""
    samples, output = site.in_qs[0], (node, 0)
    qtype = QType() if site.types.is_read_as_float(output) else site.types.qtype(output, site.types.bits(output))
    return form_of(node, {0: as_int16(samples)}, [qtype])


@integer_form.register
def _filter(node: FilterParameters, site: Site) -> Form | None:
    if 2 not in site.values:
        return None
    if 1 not in site.values:
        return computed_filter_form(
            node, site.in_qs[0], _computed_weights_type(node, site), site.values[2], site.out_qs[0]
        )
    weights = _rounded(node, site, 1, per_channel=True, bias=site.values[2].ravel())
    if (drift := site.origin.calibration.drifts.get(node.name)) and drift.input_q == site.in_qs[0]:
        weights = replace(weights, bias=weights.bias + drift.offsets)
    input_scale, output_scale = site.in_qs[0].tensor_scale, site.out_qs[0].tensor_scale
    least = np.maximum(np.abs(weights.bias) / _LARGEST_BIAS[site.bits], output_scale * _SMALLEST_FACTOR[site.bits])
    least = least if weights.qtype.is_per_channel else least.max()
    qtype = QType(np.int8, np.maximum(weights.qtype.scale, least / input_scale), 0, 0)
    stored = round_half_away(weights.stored * output_factors(weights.stored, weights.qtype.scale / qtype.scale))
    bias = round_half_away(weights.bias / (input_scale * qtype.scale.astype(np.float64)))
    return form_of(node, filter_inputs(site.in_qs[0], stored, qtype, bias), site.out_qs)


def _computed_weights_type(node: FilterParameters, site: Site) -> QType:
    """A depthwise layer is over twice as fast without the weights' zero point, which goes if that costs half a bit."""
    qtype = site.in_qs[1]
    widening = 1 + abs(qtype.tensor_zero_point) / 128
    is_depthwise = isinstance(node, Conv2DParameters) and node.is_depthwise
    return QType(qtype.dtype, qtype.scale * widening) if is_depthwise and widening <= 2**0.5 else qtype


@integer_form.register
def _recurrent(node: RecurrentParameters, site: Site) -> Form | None:
    computed = node.state_positions.keys() - site.values.keys()  # starts of which only the range is known
    if site.values.keys() | computed != set(range(1, len(site.in_qs))):
        return None
    calibration, clip_type = site.origin.calibration, str(node_option(site.origin, node.name, "clip_type"))
    rounded = {
        index: _rounded(node, site, index, per_channel=recurrent.has_channel_scales(node))
        for index in site.values
        if weights_key(node.name, index) in calibration.weights
    }
    found = recurrent.integer_form(
        node,
        recurrent.with_corrected_biases(node, site.values, rounded)
        | {index: site.in_qs[index].dequantize(site.in_qs[index].limits) for index in computed},
        {index: (weights.stored, weights.qtype) for index, weights in rounded.items()},
        site.in_qs[0],
        site.types.calibrated(tensor_key(node.name), clip_type if site.bits == 8 else "minmax"),
        {name: site.types.calibrated(inner_key(node.name, name)) for name in recurrent.inner_names(node)},
    )
    if found is None:
        return None
    inputs = {index: stored[1] if index in computed else stored for index, stored in found[1].items()}
    return Form(found[0], {0: site.in_qs[0], **inputs})


@integer_form.register
def _svdf(node: SVDFParameters, site: Site) -> Form | None:
    if site.values.keys() != {1, 2, 3, 4}:
        return None
    features, times, bias, start = site.values.values()
    low, high = site.types.calibrated(tensor_key(node.name, 1))
    state_q = activation_type((low * HEADROOM_16, high * HEADROOM_16), 16)
    # Time weights get the bits that keep a unit's sum inside an int32.
    time_q = QType(np.int16, max(np.abs(times).reshape(len(bias), -1).sum(axis=1).max(), 1e-30) / (2**15 - 1))
    bias_scale = np.array(state_q.tensor_scale * time_q.tensor_scale)
    bias_q = QType(np.int32, bias_scale)
    inputs: dict[int, QType | Stored] = {
        0: site.in_qs[0],
        1: nearest(features, per_channel=False),
        2: (time_q.quantize(times), time_q),
        3: (np.clip(round_half_away(bias / bias_scale), *bias_q.limits).astype(np.int32), bias_q),
        4: (state_q.quantize(start), state_q),
    }
    return form_of(node, inputs, [site.out_qs[0], state_q])


def _rounded(node: Parameters, site: Site, index: int, *, per_channel: bool, bias: Array | None = None) -> Weights:
    """Returns the calibration's weights, or the nearest ones if it has none for the node's options."""
    bits = weight_bits(site.origin, node.name)
    has_one_scale = per_channel and node_option(site.origin, node.name, "quantized_dimension") == "tensor"
    calibrated = site.origin.calibration.weights.get(weights_key(node.name, index, bits, has_one_scale=has_one_scale))
    if calibrated and calibrated.stored.shape == site.values[index].shape:
        return calibrated
    stored, qtype = nearest(site.values[index], per_channel=per_channel and not has_one_scale, bits=bits)
    return Weights(stored, qtype, np.zeros(len(stored)) if bias is None else bias)
