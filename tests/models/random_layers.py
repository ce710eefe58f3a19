"""Random layers. Each function adds one to a `RandomNetwork`, after the int8 tensor `x`, and returns its output."""

import math

import numpy as np

from tests.models.builder import constant

MAX_ELEMENTS = 8_000
MAX_MACS = 250_000
MAX_SOFTMAX_ROW = 500  # LiteRT aborts when a row's exponentials add up to 512
CHANNELS = [1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 13, 16, 16, 20, 24, 33]


def conv(net, x):
    x, kernel, options, pixels = _window(net, _image(net, x), dilates=True)
    groups = net.pick(_divisors(x.shape[3])) if net.chance(0.3) else 1
    depth = math.prod(kernel) * x.shape[3] // groups
    channels = groups * max(_channels(net, pixels, depth) // groups, 1)
    return _filter(net, "CONV_2D", x, (channels, *kernel, x.shape[3] // groups), 0, options)


def depthwise(net, x):
    x, kernel, options, pixels = _window(net, _image(net, x), dilates=True)
    multiplier = net.pick([1, 1, 1, 2, 3, 4]) if pixels * x.shape[3] * 4 <= MAX_ELEMENTS else 1
    options["depth_multiplier"] = multiplier
    return _filter(net, "DEPTHWISE_CONV_2D", x, (1, *kernel, x.shape[3] * multiplier), 3, options)


def dense(net, x):
    size = math.prod(x.shape)
    keeps_dims = net.chance(0.3)
    depth = x.shape[-1] if keeps_dims else net.pick([x.shape[-1], size // x.shape[0], net.pick(_divisors(size))])
    options = {"keep_num_dims": keeps_dims, "activation": _activation(net)}
    return _filter(net, "FULLY_CONNECTED", x, (_channels(net, size // depth, depth), depth), 0, options)


def pool(net, x):
    x = _image(net, x)
    if net.chance(0.15):
        window, options = x.shape[1:3], {"padding": "VALID"}
    else:
        x, window, options, _ = _window(net, x, dilates=False)
    if x.zero_point > 64 or x.scale > 0.1:
        options["activation"] = "NONE"  # a pool keeps its scale, so the clamp would leave few values
    return net.layer(net.pick(["MAX_POOL_2D", "AVERAGE_POOL_2D"]), [x], window=window, **options)


def binary(net, x):
    opcode = net.pick(["ADD", "MUL"])
    partners = [each for each in _int8_tensors(net) if _broadcast_size(x.shape, each.shape) <= MAX_ELEMENTS]
    if partners and net.chance(0.5):
        other = net.pick([each for each in partners if each is not x] or partners)
    else:
        scale = float(net.coarse(x.scale * 2 ** net.rng.uniform(*((-14, 2) if net.chance(0.1) else (-2, 2)))))
        other = _new_operand(net, _broadcast_partner(net, x.shape), scale, net.any_zero_point())
    inputs, activation = [x, other] if net.chance(0.6) else [other, x], _activation(net)
    scale, zero_point = net.calibrate(opcode, inputs, activation=activation)
    # LiteRT's ADD aborts at a finer output scale, and its MUL overflows.
    finest = max(x.scale, other.scale) / 2**17 if opcode == "ADD" else x.scale * other.scale / 2**20
    return net.layer(opcode, inputs, (max(scale, finest), zero_point), activation=activation)


def residual(net, x):
    x = _image(net, x)
    channels = x.shape[3]
    branch = _filter(net, "DEPTHWISE_CONV_2D", x, (1, 3, 3, channels), 3, {"depth_multiplier": 1})
    scale, zero_point = net.calibrate("ADD", [x, branch])
    return net.layer("ADD", [x, branch], (max(scale, x.scale / 2**17, branch.scale / 2**17), zero_point))


def mean(net, x):
    rank = len(x.shape)
    axes = [1, 2] if rank == 4 and net.chance(0.4) else [net.between(-rank, rank - 1) for _ in range(net.between(1, 3))]
    keeps_dims = net.chance(0.5) or len({axis % rank for axis in axes}) == rank
    if net.chance(0.25):
        return net.layer("MEAN", [x, axes], keep_dims=keeps_dims)
    return net.calibrated_layer("MEAN", [x, axes], keep_dims=keeps_dims)


def pad(net, x):
    padding = [[net.between(0, 2), net.between(0, 2)] if net.chance(0.5) else [0, 0] for _ in x.shape]
    if math.prod(size + sum(pair) for size, pair in zip(x.shape, padding, strict=True)) > MAX_ELEMENTS:
        padding = [[0, 0]] * len(x.shape)
    return _pad(net, x, padding)


def concat(net, x):
    if math.prod(x.shape) > MAX_ELEMENTS // 4:
        return mean(net, x)
    axis = net.between(-len(x.shape), len(x.shape) - 1)
    parts = [x]
    for _ in range(net.pick([0, 1, 1, 1, 2, 3])):
        shape = list(x.shape)
        shape[axis] = net.between(1, shape[axis])
        if net.chance(0.5):
            parts.append(_new_operand(net, shape, x.scale, x.zero_point))
        else:
            branch = net.pick([lambda net, x: x, curve, relu])(net, x)
            is_alike = (branch.scale, branch.zero_point) == (x.scale, x.zero_point)
            parts.append(branch if is_alike else net.layer("QUANTIZE", [branch], (x.scale, x.zero_point)))
    return net.layer("CONCATENATION", [parts[index] for index in net.rng.permutation(len(parts))], axis=axis)


def reshape(net, x):
    rank = len(x.shape)
    if rank < 5 and net.chance(0.25):
        return net.layer("EXPAND_DIMS", [x, net.between(-rank - 1, rank)])
    if 1 in x.shape and max(x.shape) > 1 and net.chance(0.3):
        return net.layer("SQUEEZE", [x], squeeze_dims=net.pick([[], [x.shape.index(1)], [x.shape.index(1) - rank]]))
    shape = list(x.shape) if net.chance(0.1) else _factors(net, math.prod(x.shape), net.between(1, 5))
    if net.chance(0.3):
        shape[net.between(0, len(shape) - 1)] = -1
    return net.layer("RESHAPE", [x, shape]) if net.chance(0.7) else net.layer("RESHAPE", [x], new_shape=shape)


def softmax(net, x):
    if not 1 < x.shape[-1] <= MAX_SOFTMAX_ROW:
        return dense(net, x)
    beta = 1.0 if 0.01 < x.scale < 0.3 and net.chance(0.7) else 10 ** net.rng.uniform(-2.3, -0.5) / x.scale
    return net.layer("SOFTMAX", [x], beta=beta)


def curve(net, x):
    if not 0.003 < x.scale < 0.2 and net.chance(0.9):
        return requantize(net, x)  # the curve would be flat, or a step
    if net.chance(0.15):
        return net.calibrated_layer("TANH", [x])
    return net.layer(net.pick(["LOGISTIC", "TANH"]), [x])


def relu(net, x):
    opcode = net.pick(["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"]) if x.scale < 0.1 else "RELU"
    if x.zero_point > 64 and net.chance(0.9):
        return requantize(net, x)  # nearly everything is negative
    return net.layer(opcode, [x]) if net.chance(0.5) else net.calibrated_layer(opcode, [x])


def requantize(net, x):
    return net.layer("QUANTIZE", [x], net.fit(x.real(net.samples[x])))


LAYERS = [*[conv] * 5, *[depthwise, dense, binary] * 3, *[pool, relu] * 2]
LAYERS += [residual, mean, pad, concat, reshape, softmax, curve, requantize]


def _activation(net):
    return net.pick(["NONE", "NONE", "NONE", "RELU", "RELU", "RELU6", "RELU_N1_TO_1"])


def _divisors(number):
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def _factors(net, number, count):
    factors = []
    for _ in range(count - 1):
        factors.append(net.pick([each for each in _divisors(number) if each <= 24]))
        number //= factors[-1]
    return [*factors, number]


def _channels(net, pixels, depth):
    limit = min(MAX_ELEMENTS // pixels, MAX_MACS // (pixels * depth))
    return net.pick([count for count in CHANNELS if count <= max(limit, 1)])


def _int8_tensors(net):
    return [tensor for tensor in net.samples if tensor.dtype == "int8"]


def _image(net, x):
    if len(x.shape) == 4:
        return x
    channels, width, height = _factors(net, math.prod(x.shape), 3)
    return net.layer("RESHAPE", [x, [1, height, width, channels]])


def _pad(net, x, padding):
    if net.chance(0.6):
        return net.layer("PAD", [x, padding])
    value = net.pick([-128, x.zero_point, net.between(-128, 127)])
    return net.layer("PADV2", [x, padding, constant([value], "int8", x.scale, x.zero_point)])


def _window(net, x, dilates):
    """The input, perhaps padded first; a window that fits it; the options; and a bound on the output's pixels."""
    if net.chance(0.2) and x.shape[0] * (x.shape[1] + 4) * (x.shape[2] + 4) * x.shape[3] <= MAX_ELEMENTS:
        x = _pad(net, x, [[0, 0], *([net.between(0, 2), net.between(0, 2)] for _ in range(2)), [0, 0]])
    kernel = net.pick([(1, 1), (3, 3), (3, 3), (2, 2), (5, 5), *[(net.between(1, 6), net.between(1, 6))] * 3])
    stride = net.pick([(1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (net.between(1, 4), net.between(1, 4))])
    dilation = (net.between(1, 3), net.between(1, 3)) if dilates and net.chance(0.2) else (1, 1)
    fits = all((k - 1) * d < size for k, d, size in zip(kernel, dilation, x.shape[1:3], strict=True))
    padding = "VALID" if fits and net.chance(0.45) else "SAME"
    options = {"stride": stride, "padding": padding, "activation": _activation(net)}
    if dilates:
        options["dilation"] = dilation
    return x, kernel, options, x.shape[0] * math.ceil(x.shape[1] / stride[0]) * math.ceil(x.shape[2] / stride[1])


def _filter(net, opcode, x, shape, axis, options):
    channels = shape[axis]
    spread = 74 * math.sqrt(math.prod(shape) / channels)  # of a sum of uniform int8 weights
    # The outputs of most layers span a few units, where ReLU6 and the curves have their bends.
    gain = 10 ** net.rng.uniform(-4, 3) if net.chance(0.1) else net.rng.uniform(0.5, 3)
    is_per_channel = net.chance(0.7)
    scales = net.coarse(gain / (100 * x.scale * spread) * net.rng.uniform(0.5, 1.5, channels if is_per_channel else 1))
    weights = constant(net.rng.integers(-127, 128, shape), "int8", scales, axis=axis)
    bias = constant(net.rng.normal(0, 20 * spread, channels), "int32", np.float32(x.scale) * scales)
    has_bias = opcode != "FULLY_CONNECTED" or net.chance(0.8)  # LiteRT's int8 convolutions need one
    inputs = [x, weights, bias if has_bias else None]
    quantization = net.calibrate(opcode, inputs, **options)
    if channels > 1 and net.chance(0.35):
        unit = quantization[0] / x.scale  # the weight scale that makes one accumulator step one output step
        for channel in net.rng.permutation(channels)[: net.between(1, max(channels // 3, 1))]:
            _make_extreme(net, opcode, np.moveaxis(weights.value, axis, 0)[channel], bias.value, scales, channel, unit)
        bias.scale = np.float32(x.scale) * scales
    return net.layer(opcode, inputs, quantization, **options)


def _make_extreme(net, opcode, weights, biases, scales, channel, unit):
    """Turn one output channel, in place, into a kind that trained models have and that shortcuts get wrong."""
    kind = net.pick(["zero", "dead", "vanishing", "amplifying", "full", "wrapping"])
    factor = None
    if kind == "zero":
        weights[...] = 0
        biases[channel] *= net.between(0, 1)
    elif kind == "dead":
        biases[channel] = net.pick([-1, 1]) * 2 ** net.rng.uniform(20, 30.9)
        factor = net.rng.uniform(1, 100) / abs(biases[channel])
    elif kind == "vanishing":
        factor = 2 ** net.rng.uniform(-40, -24)
    elif kind == "amplifying":
        weights[...] = 0
        weights.flat[net.between(0, weights.size - 1)] = net.pick([-1, 1])
        # Too large a bias overflows a convolution's left shift, which wraps; in a dense layer it is undefined.
        overflows = opcode != "FULLY_CONNECTED" and net.chance(0.2)
        biases[channel] = net.between(-(2**31), 2**31 - 1) if overflows else net.between(-20, 20)
        factor = 2 ** net.rng.uniform(-1, net.pick([2, 2, 10]))
    elif kind == "full":
        weights[...] = net.pick([-128, -127, 127])
    else:
        biases[channel] = net.pick([-(2**31) + net.between(0, 999), 2**31 - 1 - net.between(0, 999)])
        factor = net.rng.uniform(1, 100) / 2**31
    if factor is not None and scales.size > 1:
        scales[channel] = net.coarse(factor * unit)
    elif opcode == "FULLY_CONNECTED" and abs(float(biases[channel])) * scales[0] / unit > 2**29:
        biases[channel] = 0


def _broadcast_size(first, second):
    try:
        return math.prod(np.broadcast_shapes(first, second))
    except ValueError:
        return math.inf


def _broadcast_partner(net, shape):
    if net.chance(0.3):
        return net.pick([shape, shape, shape[-1:], (1,), ()])
    partner = [net.between(1, 3) if size == 1 else net.pick([1, size]) for size in (1,) * (5 - len(shape)) + shape]
    partner = partner[net.pick([5 - len(shape), net.between(0, 4)]) :]
    return partner if _broadcast_size(shape, partner) <= MAX_ELEMENTS else shape


def _new_operand(net, shape, scale, zero_point):
    """A constant, an operation on a constant, or a new input."""
    if shape and len(net.inputs) < 3 and net.chance(0.4):
        return net.new_input(tuple(shape), scale, zero_point)
    operand = net.new_constant(shape, scale, zero_point)
    return net.layer("RELU", [operand]) if shape and net.chance(0.15) else operand
