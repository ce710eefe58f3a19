"""Defines the layers and the activations. Channels come last, and weights are laid out as in Keras."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from nntool.api.builder._recording import checked_integers, record, record_all
from nntool.api.builder._tensor import Operand, Tensor
from nntool.errors import NNToolError
from nntool.graph import Array, Parameters
from nntool.graph.building import Value, expansions, moves, resampling
from nntool.graph.building.arithmetic import along_axis, elementwise
from nntool.graph.building.layers import Side, convolution, gate_constants, pool, transposed_convolution, window_sides
from nntool.graph.ops import Activation, activations
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters, RecurrentParameters, RNNParameters
from nntool.graph.ops.recurrent.cells import GRU_GATES, LSTM_GATES, RNN_GATE, Gate
from nntool.graph.ops.softmax import LogSoftMaxParameters, SoftMaxParameters
from nntool.graph.ops.window import AveragePoolParameters, MaxPoolParameters, PoolingParameters, same_padding

Steps = int | Sequence[int]  # one for all sides, or one for each
RnnActivation = Literal["tanh", "sigmoid", "relu", "relu6", "relu_n1_to_1", "sign_bit", "none"]
Padding = Literal["valid", "same"] | int | Sequence[int] | Sequence[tuple[int, int]]


def dense(x: Tensor, kernel: Operand, bias: Operand | None = None, *, name: str | None = None) -> Tensor:
    """Applies a dense layer, `x @ kernel + bias`, whose kernel is [inputs, outputs]."""
    return record("dense", expansions.matmul, [x, kernel], optional=[bias], name=name)


def conv(
    x: Tensor,
    kernel: Operand,
    bias: Operand | None = None,
    *,
    strides: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
    groups: int = 1,
    name: str | None = None,
) -> Tensor:
    """Convolves [batch, width, channels] or [batch, height, width, channels] with a kernel, and adds any bias.

    The kernel is [*window, inputs / groups, outputs]. `strides` and `dilation` are a number, or one for each side.
    `padding` is "valid", "same" as in TensorFlow, a number, or for each side a number or a pair.
    """
    return record("conv", _conv, [x, kernel], strides, padding, dilation, groups, optional=[bias], name=name)


def depthwise_conv(
    x: Tensor,
    kernel: Operand,
    bias: Operand | None = None,
    *,
    strides: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
    name: str | None = None,
) -> Tensor:
    """Convolves each channel on its own. The kernel is [*window, inputs, multiplier]; the rest is as in `conv`."""
    return record("depthwise_conv", _depthwise, [x, kernel], strides, padding, dilation, optional=[bias], name=name)


def conv_transpose(
    x: Tensor,
    kernel: Operand,
    bias: Operand | None = None,
    *,
    strides: Steps = 1,
    padding: Padding = "valid",
    name: str | None = None,
) -> Tensor:
    """Applies a transposed convolution, which enlarges its input by the strides.

    The kernel is [*window, outputs, inputs], and padding in numbers is cropped from the result. The rest is as in
    `conv`.
    """
    return record("conv_transpose", _conv_transpose, [x, kernel], strides, padding, optional=[bias], name=name)


def max_pool(x: Tensor, size: Steps, *, strides: Steps | None = None, padding: Padding = "valid") -> Tensor:
    """Takes the maximum of each window, in 1D or 2D. Strides default to its `size`, and padding is as in `conv`."""
    return record("max_pool", _pool, [x], MaxPoolParameters, size, strides, padding)


def average_pool(x: Tensor, size: Steps, *, strides: Steps | None = None, padding: Padding = "valid") -> Tensor:
    """Takes the mean of each window, not counting the padding. The arguments are as in `max_pool`."""
    return record("average_pool", _pool, [x], AveragePoolParameters, size, strides, padding)


def resize(x: Tensor, size: Steps, method: Literal["bilinear", "nearest"] = "bilinear") -> Tensor:
    """Resizes the one or two sides of `x` to `size`, by "bilinear" or "nearest", with pixel centres at halves."""
    return record("resize", _resize, [x], size, method)


def batch_norm(
    x: Tensor,
    scale: Operand | None = None,
    bias: Operand | None = None,
    *,
    mean: Operand,
    variance: Operand,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Tensor:
    """Returns `(x - mean) / sqrt(variance + epsilon) * scale + bias`, as in inference.

    `mean` and `variance` are constants. They, `scale` and `bias` have a value for each index of `axis`.
    """

    def rule(x: Value, mean: Value, variance: Value, scale: Value | None, bias: Value | None) -> Value:
        return expansions.batch_norm(x, scale, bias, mean=mean, variance=variance, axis=axis, epsilon=epsilon)

    return record("batch_norm", rule, [x, mean, variance], optional=[scale, bias])


def layer_norm(
    x: Tensor, scale: Operand | None = None, bias: Operand | None = None, *, axis: Steps = -1, epsilon: float = 1e-5
) -> Tensor:
    """Brings the mean over one axis or several to 0 and the variance to 1, then applies any scale and bias."""
    return record("layer_norm", expansions.layer_norm, [x], np.ravel(axis).tolist(), epsilon, optional=[scale, bias])


def rms_norm(x: Tensor, scale: Operand | None = None, *, axis: Steps = -1, epsilon: float = 1e-5) -> Tensor:
    """Divides by the root of the mean of squares over one axis or several, then applies any scale."""
    return record("rms_norm", expansions.rms_norm, [x], np.ravel(axis).tolist(), epsilon, optional=[scale, None])


def group_norm(
    x: Tensor, scale: Operand | None = None, bias: Operand | None = None, *, groups: int, epsilon: float = 1e-5
) -> Tensor:
    """Normalizes each of `groups` groups of channels in each sample, then applies any scale and bias by channel.

    With a group for each channel, it is an instance norm.
    """
    rule = partial(expansions.group_norm, groups=groups, epsilon=epsilon)
    return record("group_norm", rule, [x], optional=[scale, bias])


def lstm(
    x: Tensor,
    kernel: Operand,
    recurrent_kernel: Operand,
    bias: Operand | None = None,
    *,
    reverse: bool = False,
    stateful: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Runs an LSTM over [batch, time, inputs], and returns the sequence, the last hidden state and the cell state.

    `kernel` is [inputs, 4 * units] and `recurrent_kernel` is [units, 4 * units], with the gates in the order input,
    forget, cell, output. A bias of two rows has the input's and the state's. `reverse` walks backwards, and leaves each
    output at its input's place. The states start from zero, or with `stateful` from those of the run before.
    """
    attributes = {"revert": bool(reverse), "restarts": not stateful}
    operands, gates = [x, kernel, recurrent_kernel], list(LSTM_GATES.values())
    return record_all("lstm", _recurrent, operands, LSTMParameters, gates, attributes, optional=[bias], name=name)


def gru(
    x: Tensor,
    kernel: Operand,
    recurrent_kernel: Operand,
    bias: Operand | None = None,
    *,
    reset_after: bool = True,
    reverse: bool = False,
    stateful: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Runs a GRU over [batch, time, inputs], and returns the sequence and the last state.

    The gates are update, reset and candidate. With `reset_after`, as in Keras, the reset gate is applied after the
    state's product. The rest is as in `lstm`.
    """
    attributes = {"revert": bool(reverse), "restarts": not stateful, "linear_before_reset": bool(reset_after)}
    operands = [x, kernel, recurrent_kernel]
    return record_all("gru", _recurrent, operands, GRUParameters, GRU_GATES, attributes, optional=[bias], name=name)


def rnn(
    x: Tensor,
    kernel: Operand,
    recurrent_kernel: Operand,
    bias: Operand | None = None,
    *,
    activation: RnnActivation = "tanh",
    reverse: bool = False,
    stateful: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Runs a simple RNN over [batch, time, inputs], and returns the sequence and the last state.

    `kernel` is [inputs, units] and `recurrent_kernel` is [units, units]. The rest is as in `lstm`.
    """
    attributes = {"revert": bool(reverse), "restarts": not stateful, "activation": activation}
    operands = [x, kernel, recurrent_kernel]
    return record_all("rnn", _recurrent, operands, RNNParameters, [RNN_GATE], attributes, optional=[bias], name=name)


def relu(x: Tensor, max_value: float | None = None) -> Tensor:
    """Sets negative values to 0, and values above any `max_value` to that."""

    def rule(x: Value) -> Value:
        bounds = Activation(0, math.inf if max_value is None else float(max_value))
        if not bounds.high > 0:
            raise ValueError(f"max_value must be positive (found {max_value})")
        return elementwise(activations.ReluActivationParameters("", activation=bounds), x)

    return record("relu", rule, [x])


def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    """Multiplies negative values by `negative_slope`."""
    return _activation("leaky_relu", activations.LeakyActivationParameters, x, leak_factor=negative_slope)


def elu(x: Tensor) -> Tensor:
    """Replaces negative values by `exp(x) - 1`."""
    return _activation("elu", activations.EluActivationParameters, x)


def hard_swish(x: Tensor) -> Tensor:
    """Returns `x * clip(x + 3, 0, 6) / 6`."""
    return _activation("hard_swish", activations.HSwishActivationParameters, x)


def sigmoid(x: Tensor) -> Tensor:
    """Returns the logistic function, `1 / (1 + exp(-x))`."""
    return _activation("sigmoid", activations.SigmoidActivationParameters, x)


def tanh(x: Tensor) -> Tensor:
    """Returns the hyperbolic tangent."""
    return _activation("tanh", activations.TanHActivationParameters, x)


def gelu(x: Tensor, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """Returns the Gaussian error linear unit: exactly, or with `approximate="tanh"` by that approximation."""
    return record("gelu", expansions.gelu, [x], approximate)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """Returns `exp(x)`, scaled so that it sums to 1 along an axis."""
    return record("softmax", lambda x: along_axis(SoftMaxParameters(""), x, axis), [x])


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """Returns the logarithm of the softmax along an axis."""
    return record("log_softmax", lambda x: along_axis(LogSoftMaxParameters(""), x, axis), [x])


def _activation(name: str, kind: type[Parameters], x: Tensor, **numbers: float) -> Tensor:
    def rule(x: Value) -> Value:
        attributes: dict[str, Any] = {key: float(number) for key, number in numbers.items()}
        return elementwise(kind("", **attributes), x)

    return record(name, rule, [x])


def _conv(
    x: Value, kernel: Value, bias: Value | None, strides: Steps, padding: Padding, gaps: Steps, groups: int
) -> Value:
    taps, steps, dilations = _window(x, kernel), _each_side(x, strides), _each_side(x, gaps)
    if kernel.shape[-2] * groups != x.shape[-1]:
        raise NNToolError(f"a kernel of shape {kernel.shape} does not fit {x.shape[-1]} channels in {groups} group(s)")
    sides = _padded(x, window_sides(x, taps, steps, dilations), padding)
    weights = moves.transpose(kernel, [-1, *range(kernel.rank - 1)])
    return convolution(x, weights, bias, sides, int(groups))


def _depthwise(x: Value, kernel: Value, bias: Value | None, strides: Steps, padding: Padding, gaps: Steps) -> Value:
    taps = _window(x, kernel)
    if kernel.shape[-2] != x.shape[-1]:
        raise NNToolError(f"a kernel of shape {kernel.shape} does not fit {x.shape[-1]} channels")
    return _conv(x, moves.reshape(kernel, [*taps, 1, -1]), bias, strides, padding, gaps, x.shape[-1])


def _conv_transpose(x: Value, kernel: Value, bias: Value | None, strides: Steps, padding: Padding) -> Value:
    taps, steps = _window(x, kernel), _each_side(x, strides)
    excesses = [size - step for size, step in zip(taps, steps, strict=True)]
    if str(padding) == "same":
        pairs = [(max(excess, 0) // 2, excess - max(excess, 0) // 2) for excess in excesses]
    else:
        pairs = [(0, min(excess, 0)) for excess in excesses] if str(padding) == "valid" else _pairs(x, padding)
    weights = moves.transpose(kernel, [-2, *range(len(taps)), -1])
    return transposed_convolution(x, weights, bias, window_sides(x, taps, steps, padding=pairs))


def _pool(x: Value, kind: type[PoolingParameters], size: Steps, strides: Steps | None, padding: Padding) -> Value:
    taps, steps = _each_side(x, size), _each_side(x, size if strides is None else strides)
    return pool(kind, x, _padded(x, window_sides(x, taps, steps), padding))


def _resize(x: Value, size: Steps, method: str) -> Value:
    if method not in ("bilinear", "nearest"):
        raise NNToolError(f"the method must be bilinear or nearest (found {method!r})")
    return resampling.resize(x, _each_side(x, size), is_linear=method == "bilinear", half_pixel_centers=True)


def _window(x: Value, kernel: Value) -> tuple[int, ...]:
    if kernel.rank != x.rank:
        raise NNToolError(f"a kernel of shape {kernel.shape} must have as many axes as the input, {x.rank}")
    return kernel.shape[:-2]


def _each_side(x: Value, given: Any) -> list[int]:
    if x.rank not in (3, 4):
        raise NNToolError(
            f"the input must be [batch, width, channels] or [batch, height, width, channels], not {x.shape}"
        )
    if np.shape(given) not in ((), (x.rank - 2,)):
        raise NNToolError(f"needs one number, or one for each of {x.rank - 2} side(s), not {given}")
    return list(np.broadcast_to(checked_integers(given), x.rank - 2).tolist())


def _padded(x: Value, sides: Sequence[Side], padding: Padding) -> list[Side]:
    if str(padding) == "same":
        pairs = [same_padding(size, side.extent, side.stride) for size, side in zip(x.shape[1:-1], sides, strict=True)]
    else:
        pairs = _pairs(x, 0 if str(padding) == "valid" else padding)
    return [side._replace(before=before, after=after) for side, (before, after) in zip(sides, pairs, strict=True)]


def _pairs(x: Value, padding: Padding) -> list[tuple[int, int]]:
    if isinstance(padding, str) or checked_integers(padding).min() < 0:
        raise NNToolError(f'padding must be "valid", "same" or sizes that are not negative (found {padding!r})')
    before, after = zip(*checked_integers(padding), strict=True) if np.ndim(padding) == 2 else (padding, padding)
    return list(zip(_each_side(x, before), _each_side(x, after), strict=True))


def _recurrent(
    x: Value,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Value | None,
    kind: type[RecurrentParameters],
    gates: Sequence[Gate],
    attributes: dict[str, Any],
) -> list[Value]:
    if x.rank != 3:
        raise NNToolError(f"the input must be [batch, time, inputs], not {x.shape}")
    builder, node, units = x.builder, kind("", **attributes), (*recurrent_kernel.shape, 1)[0]
    width = len(gates) * units
    of_input = _weights("kernel", kernel, (x.shape[-1], width))
    of_state = _weights("recurrent_kernel", recurrent_kernel, (units, width))
    biases = np.zeros((2, width), np.float32)  # of the input's products and of the state's
    if bias:
        biases[: bias.rank] = _weights("bias", bias, (2, width)[2 - max(bias.rank, 1) :])
    matrices = (matrix.T.reshape(len(gates), units, -1) for matrix in (of_input, of_state))
    arrays = gate_constants(gates, *matrices, *biases.reshape(2, len(gates), units))
    inputs = {name: builder.constant(array) for name, array in arrays.items()} | {"input": x}
    for name in node.STATE_PARAMETERS:
        zeros = np.zeros((x.shape[0], units), np.float32)
        inputs[name] = builder.constant(zeros) if node.restarts else builder.state(zeros, name)
    sequence, *states = builder.add(node, *(inputs[name] for name in node.input_names))
    return [sequence, moves.index(sequence, [slice(None), 0 if node.revert else -1]), *states[:-1]]


def _weights(name: str, value: Value, shape: tuple[int, ...]) -> Array:
    if value.constant is None or value.shape != shape:
        found = "one that is computed" if value.constant is None else value.shape
        raise NNToolError(f"{name} must be a constant of shape {shape} (found {found})")
    return value.constant
