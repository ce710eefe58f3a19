"""The C that calls registered operators, and describes each use to its function."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from nntool.errors import NNToolError
from nntool.generators.c_syntax import c_float, c_string
from nntool.generators.kernels.registered import caller_name
from nntool.generators.rendering import render
from nntool.graph import Array
from nntool.graph.registration import TensorInfo
from nntool.tiler.plan import Action, Call, Loop, Part, Plan, When
from nntool.tiler.primitives.registered import RegisteredCall

HEADER = "nn_operator.h"


def registered_calls(plan: Plan) -> list[RegisteredCall]:
    def calls(actions: Iterable[Action]) -> Iterator[RegisteredCall]:
        for action in actions:
            if isinstance(action, When | Loop | Part):
                yield from calls(action.body)
            elif isinstance(action, Call) and isinstance(action.primitive, RegisteredCall):
                yield action.primitive

    return [call for step in plan.steps for call in calls(step.body)]


def callers(plan: Plan, *, is_one_file: bool) -> str:
    """The functions that the steps call. With `is_one_file` the user's follow in that file, and are static."""
    calls, functions = registered_calls(plan), dict[str | None, bool]()
    if not calls:
        return ""
    uses = []
    for call in calls:
        function, info = call.registration.c_function, call.node.info()
        functions[function] = functions.get(function, False) or bool(call.registration.c_sources)
        words = np.frombuffer(info.custom_options + bytes(-len(info.custom_options) % 4), "<u4")
        uses.append(
            {
                "caller": caller_name(call),
                "node": call.node,
                "registration": call.registration,
                "inputs": [_tensor(each) for each in info.inputs],
                "outputs": [_tensor(each) for each in info.outputs],
                "attributes": list(_attributes(info.attributes)),
                "options": _array("uint32_t", (f"0x{word:08x}" for word in words.tolist())),
            }
        )
    return render("operators.c.j2", uses=uses, functions=functions, is_one_file=is_one_file, c_string=c_string)


def require_other_names(plan: Plan, taken: Iterable[str]) -> None:
    """`taken` are the network's own names in C."""
    if both := {call.registration.c_function for call in registered_calls(plan)}.intersection(taken):
        raise NNToolError(f"c_function {min(map(str, both))} is also one of the network's names in C: rename it")


def _tensor(tensor: TensorInfo | None) -> str:
    if tensor is None:
        return ".type = NN_TYPE_ABSENT"
    scales, zero_points = np.ravel(tensor.scale).tolist(), np.ravel(tensor.zero_point).tolist()
    text = (
        f".type = NN_TYPE_{tensor.dtype.name.upper()}, .rank = {len(tensor.shape)}, "
        f".shape = {{{', '.join(map(str, tensor.shape)) or 0}}}, .count = {math.prod(tensor.shape)}, "
        f".scale = {c_float(scales[0])}, .zero_point = {zero_points[0]}"
    )
    if tensor.scaled_axis is None:
        return text
    return (
        f"{text}, .scaled_axis = {tensor.scaled_axis}, .scales = {_array('float', map(c_float, scales))}, "
        f".zero_points = {_array('int32_t', map(str, zero_points))}"
    )


def _attributes(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        name = f".name = {c_string(prefix + key)}"
        if isinstance(value, str | bytes):
            text = value.encode(errors="replace") if isinstance(value, str) else value
            yield f"{name}, .count = {len(text)}, .text = {c_string(text)}"
        elif isinstance(value, Mapping):
            yield from _attributes(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple) and not all(isinstance(each, int | float) for each in value):
            yield from _attributes({str(index): each for index, each in enumerate(value)}, f"{prefix}{key}.")
        else:
            yield name + _numbers(np.ravel([] if value is None else value))


def _numbers(values: Array) -> str:
    if not values.size:
        return ""
    if values.dtype.kind == "f":
        return f", .count = {values.size}, .reals = {_array('float', map(c_float, values.tolist()))}"
    texts = ("INT64_MIN" if each == -(2**63) else str(each) for each in values.astype(np.int64).tolist())
    return f", .count = {values.size}, .integers = {_array('int64_t', texts)}"


def _array(c_type: str, texts: Iterable[str]) -> str:
    lines = textwrap.fill(", ".join(texts), 108, subsequent_indent=" " * 12, break_on_hyphens=False)
    return f"(const {c_type}[]){{{lines}}}"
