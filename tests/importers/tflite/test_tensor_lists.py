"""Keras 3's default export, whose batch is free and whose loops fill tensor lists.

LiteRT has no Flex operators, so the reference is the same loop with a fixed batch, which fills a tensor.
"""

import numpy as np
import pytest

from nntool.graph.ops.recurrent import RecurrentParameters
from tests.compiling import graph_of
from tests.graph.ops.support import assert_close
from tests.graph.ops.test_control_flow import loop, refusal, set_row_by_slices
from tests.graph.ops.test_recurrent import run_in_numpy
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.models.recurrent_layers import random_inputs, real

STEPS, UNITS = 5, 4
ITEM = [-1, UNITS]


def gates(b, x, count, bias=None):
    total = b.op("FULLY_CONNECTED", [x, real(b, count * UNITS, UNITS), bias])
    return b.add("SPLIT", [1, total], [Tensor((1, UNITS), "float32") for _ in range(count)], num_splits=count)


def lstm(b, x, hidden, memory):
    sums = (b.op("ADD", list(pair)) for pair in zip(gates(b, x, 4, real(b, 16)), gates(b, hidden, 4), strict=True))
    curves = "LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC"
    i, f, c, o = (b.op(curve, [total]) for curve, total in zip(curves, sums, strict=True))
    memory = b.op("ADD", [b.op("MUL", [f, memory]), b.op("MUL", [i, c])])
    return b.op("MUL", [o, b.op("TANH", [memory])]), memory


def gru(b, x, state):
    (xz, xr, xh), (hz, hr, hh) = gates(b, x, 3), gates(b, state, 3, real(b, 12))
    z, r = (b.op("LOGISTIC", [b.op("ADD", pair)]) for pair in ([xz, hz], [xr, hr]))
    candidate = b.op("TANH", [b.op("ADD", [xh, b.op("MUL", [r, hh])])])
    rest = b.op("SUB", [constant(1, "float32"), z])
    return [b.op("ADD", [b.op("MUL", [z, state]), b.op("MUL", [rest, candidate])])]


def rnn(b, x, state):
    return [b.op("TANH", [b.op("ADD", [*gates(b, x, 1), *gates(b, state, 1)])])]


def running_peak(b, x, state):
    return [b.op("MAXIMUM", [x, state])]


def keras_export(cells, prefix="Flex", length=STEPS, *, last_only=False, reads_list=False, has_starts=False):
    """Stacks a loop for each cell. With None for a `prefix` the loops fill tensors, as they do with a fixed batch."""
    b = ModelBuilder()
    x = b.input([1 if prefix is None else -1, STEPS, UNITS], "float32")
    batch = b.op("STRIDED_SLICE", [b.op("SHAPE", [x], "int32", out_type=2), [0], [1], [1]], shrink_axis_mask=1)
    zeros = b.op("FILL", [b.op("PACK", [batch, UNITS], values_count=2), constant(0, "float32")], "float32")

    def on_list(b, name, inputs, dtype="variant"):
        return b.op(f"{prefix}TensorList{name}", inputs, dtype)

    def layer(cell, x, count):
        def step(body, counter, results, inputs, *states):
            if prefix is not None and reads_list:
                now = on_list(body, "GetItem", [inputs, counter, ITEM], "float32")
            else:
                now = body.op("GATHER", [inputs, counter])
            states, place = cell(body, now, *states), counter if count > 1 else constant(0)
            if prefix is not None:
                return on_list(body, "SetItem", [results, place, states[0]]), inputs, *states
            row = body.op("RESHAPE", [states[0], [1, 1, UNITS]])
            return set_row_by_slices(body, results, place, row) if count > 1 else row, inputs, *states

        starts = [b.input([1, UNITS], "float32") if has_starts else zeros for _ in range(1 + (cell is lstm))]
        if prefix is None:
            return loop(b, STEPS, [constant(np.zeros((count, 1, UNITS)), "float32"), x, *starts], step)
        x = on_list(b, "FromTensor", [x, ITEM]) if reads_list else x
        results, *others = loop(b, STEPS, [on_list(b, "Reserve", [ITEM, count]), x, *starts], step)
        return on_list(b, "Stack", [results, ITEM], "float32"), *others

    x, last_states = b.op("TRANSPOSE", [x, [1, 0, 2]]), []
    for number, cell in enumerate(cells, 1):
        x, _, *states = layer(cell, x, 1 if last_only and number == len(cells) else length)
        last_states += states
    return b.build([x, *last_states]), random_inputs(b, 2)


def layers_of(model):
    return [node.op_name for node in graph_of(model).nodes(RecurrentParameters)]


@pytest.mark.parametrize(
    ("cells", "options", "layers"),
    [
        ([lstm], {"last_only": True}, ["lstm"]),
        ([gru], {"last_only": True}, ["gru"]),
        ([gru, lstm, rnn], {}, ["gru", "lstm", "rnn"]),
        ([lstm], {"reads_list": True, "prefix": ""}, ["lstm"]),
        ([lstm, gru], {"has_starts": True}, ["lstm", "gru"]),
        ([running_peak], {"reads_list": True}, []),
        ([gru], {"length": STEPS + 2}, []),
    ],
)
def test_known_cells_become_one_node_and_other_loops_unroll(cells, options, layers):
    (model, inputs), (fixed, _) = keras_export(cells, **options), keras_export(cells, **options | {"prefix": None})
    assert layers_of(model) == layers
    assert_close(run_in_numpy(model, inputs), litert.run_samples(fixed, inputs))


@pytest.mark.parametrize(("length", "cause"), [(3, "a list must not grow"), (2**30, "a list must have 1 to 65,536")])
def test_a_list_of_a_wrong_length_is_refused(length, cause):
    assert cause in refusal(keras_export([gru], length=length)[0])
