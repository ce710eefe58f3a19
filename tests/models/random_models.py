"""Small random int8 networks over every supported operator and option, and inputs for them."""

import math

import numpy as np

from tests.models import litert
from tests.models.builder import unpack
from tests.models.random_layers import CHANNELS, LAYERS, MAX_ELEMENTS
from tests.models.random_network import RandomNetwork

MIN_DISTINCT_VALUES = 6  # a tensor with fewer hides the errors before it


def random_model(seed):
    """The bytes of a `.tflite` file. The same seed gives the same model."""
    net = random_network(seed)
    return net.build(net.outputs)


def random_float_model(seed):
    """`random_model(seed)` in float32."""
    net = random_network(seed)
    return net.build_float(net.outputs)


def random_network(seed):
    net = RandomNetwork(seed)
    x = net.new_input(_input_shape(net), net.any_scale(), net.any_zero_point())
    trunk, taps = [x], []
    for _ in range(net.between(1, 6)):
        source = net.pick(trunk) if net.chance(0.2) else trunk[-1]
        x = net.pick(LAYERS)(net, source)
        if net.chance(0.04):
            last = net.operators[-1]
            taps.append(net.layer(last.opcode, last.inputs, (x.scale, x.zero_point), **last.options))
        if len(np.unique(net.samples[x])) >= MIN_DISTINCT_VALUES:
            trunk.append(x)
        if x is not trunk[-1] or net.chance(0.15):
            taps += [source] if source is not trunk[0] or net.chance(0.2) else []
    read = {tensor for operator in net.operators for tensor in operator.inputs}
    ends = [tensor for operator in net.operators for tensor in operator.outputs if tensor not in read]
    net.outputs = [_leave(net, tensor) for tensor in dict.fromkeys(ends + taps)]
    _add_oddity(net, trunk)
    net.outputs = [net.outputs[index] for index in net.rng.permutation(len(net.outputs))]
    return net


def random_inputs(model, seed, samples):
    """One array for each input, with a leading sample axis. From the third on, some samples are all extremes."""
    rng = np.random.default_rng([seed, samples])
    graph = unpack(model).subgraphs[0]
    inputs = []
    for detail in litert.load(model).get_input_details():
        stored = rng.integers(-128, 128, (samples, *detail["shape"]), np.int8)
        stored[2::3] = np.where(stored[2::3] < rng.choice([-128, 0, 0, 127]), -128, 127)
        is_float = detail["dtype"] == np.float32
        inputs.append(_real_inputs(rng, graph, detail["index"], stored) if is_float else stored.astype(detail["dtype"]))
    return inputs


def _real_inputs(rng, graph, index, stored):
    """Values on, between and beyond the steps of the QUANTIZE that reads the input, ties included."""
    readers = [graph.tensors[each.outputs[0]].quantization for each in graph.operators or () if index in each.inputs]
    scale, zero_point = next(((each.scale[0], each.zeroPoint[0]) for each in readers if each), (1 / 64, 0))
    offsets = rng.choice([0, 0.5, -0.5, 0.3, -0.4999, 7.25, -7.25], stored.shape)
    return ((stored + offsets - zero_point) * scale).astype(np.float32)


def _input_shape(net):
    batch, channels = net.pick([1, 1, 1, 1, 2, 3]), net.pick(CHANNELS)
    if net.chance(0.15):
        return net.pick([(net.between(1, 70),), (batch, net.between(1, 300)), (batch, net.between(1, 30), channels)])
    if net.chance(0.05):
        return (batch, *(net.between(1, 4) for _ in range(3)), channels)
    side = min(math.isqrt(MAX_ELEMENTS // (batch * channels)), 24)
    return batch, net.between(1, side), net.between(1, side), channels


def _leave(net, tensor):
    """The tensor as an int8, float32 or uint8 output."""
    if net.chance(0.12):
        return net.layer("DEQUANTIZE", [tensor], dtype="float32")
    if net.chance(0.12):
        return net.layer("QUANTIZE", [tensor], net.uint8_quantization(tensor.scale, tensor.zero_point), dtype="uint8")
    return tensor


def _add_oddity(net, trunk):
    """Now and then, something legal that converters seldom write."""
    oddity = net.between(0, 39)
    if oddity == 0:
        net.outputs.append(net.pick(net.outputs))
    elif oddity == 1:
        net.outputs.append(net.pick(net.inputs))
    elif oddity == 2:
        net.input((1, net.between(1, 9)))
    elif oddity == 3:
        net.outputs.append(net.layer("RELU", [net.new_constant((2, net.between(1, 9)), 0.1, -5)]))
    elif oddity == 4:
        net.layer("TANH", [net.pick(trunk)])
