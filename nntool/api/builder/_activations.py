"""Activations."""

import math
from typing import Any

from nntool.api.builder._recording import Tensor, record
from nntool.graph import Parameters
from nntool.graph.building import Value, expansions
from nntool.graph.building.arithmetic import along_axis, elementwise
from nntool.graph.ops import Activation, activations
from nntool.graph.ops.softmax import LogSoftMaxParameters, SoftMaxParameters


def relu(x: Tensor, max_value: float | None = None) -> Tensor:
    def rule(x: Value) -> Value:
        bounds = Activation(0, math.inf if max_value is None else float(max_value))
        if not bounds.high > 0:
            raise ValueError(f"max_value must be positive (found {max_value})")
        return elementwise(activations.ReluActivationParameters("", activation=bounds), x)

    return record("relu", rule, [x])


def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    return _activation("leaky_relu", activations.LeakyActivationParameters, x, leak_factor=negative_slope)


def elu(x: Tensor) -> Tensor:
    return _activation("elu", activations.EluActivationParameters, x)


def hard_swish(x: Tensor) -> Tensor:
    return _activation("hard_swish", activations.HSwishActivationParameters, x)


def sigmoid(x: Tensor) -> Tensor:
    return _activation("sigmoid", activations.SigmoidActivationParameters, x)


def tanh(x: Tensor) -> Tensor:
    return _activation("tanh", activations.TanHActivationParameters, x)


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return record("gelu", expansions.gelu, [x], approximate)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    return record("softmax", lambda x: along_axis(SoftMaxParameters(""), x, axis), [x])


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    return record("log_softmax", lambda x: along_axis(LogSoftMaxParameters(""), x, axis), [x])


def _activation(name: str, kind: type[Parameters], x: Tensor, **numbers: float) -> Tensor:
    def rule(x: Value) -> Value:
        attributes: dict[str, Any] = {key: float(number) for key, number in numbers.items()}
        return elementwise(kind("", **attributes), x)

    return record(name, rule, [x])
