"""Keras's LSTM, GRU and SimpleRNN loops become one node, and loops that only look like them do not."""

import numpy as np
import pytest

from nntool.graph.execution import run_graph
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.sdk.node_options import switches
from tests.compiling import graph_of
from tests.graph.ops.support import assert_close
from tests.graph.ops.test_control_flow import loop, set_row_by_slices, set_row_by_update
from tests.graph.ops.test_recurrent import run_in_numpy
from tests.graph.ops.test_variables import Program
from tests.models import litert
from tests.models.builder import Tensor, constant
from tests.models.recurrent_layers import random_inputs, real

BATCH, DEPTH, UNITS = 2, 5, 4
STATE = (BATCH, UNITS)


def dense(b, x, depth, parts):
    total = b.op("FULLY_CONNECTED", [x, real(b, parts * UNITS, depth), real(b, parts * UNITS)])
    return b.add("SPLIT", [1, total], [Tensor(STATE, "float32") for _ in range(parts)], num_splits=parts)


def gru(reset_after=True, one=1.0, reset="LOGISTIC", swaps=False):
    def cell(b, x, state):
        (xz, xr, xh), (hz, hr, hh) = dense(b, x, DEPTH, 3), dense(b, state, UNITS, 3)
        z, r = b.op("LOGISTIC", [b.op("ADD", [xz, hz])]), b.op(reset, [b.op("ADD", [hr, xr])])
        recalled = b.op("MUL", [r, hh]) if reset_after else dense(b, b.op("MUL", [state, r]), UNITS, 1)[0]
        gates = [z, b.op("SUB", [constant(one, "float32"), z])][:: -1 if swaps else 1]
        candidate = b.op("TANH", [b.op("ADD", [xh, recalled])])
        return b.op("ADD", [b.op("MUL", [gates[0], state]), b.op("MUL", [gates[1], candidate])])

    return cell


def rnn(curve=None, activation="NONE", leaks=False):
    def cell(b, x, state):
        total = b.op("ADD", [*dense(b, x, DEPTH, 1), *dense(b, state, UNITS, 1)])
        total = b.op("ADD", [total, state if leaks else real(b, UNITS)], activation=activation)
        return b.op(curve, [total]) if curve else total

    return cell


def counter_itself(b, counter):
    return counter


def keras_layer(
    cell,
    length=5,
    steps=None,
    set_row=set_row_by_slices,
    reads=counter_itself,
    writes=counter_itself,
    start="constant",
    backwards=False,
):
    """With no `set_row`, only the last step is kept."""
    b = Program()
    x = b.input([length, BATCH, DEPTH], "float32")

    def step(body, counter, results, state, inputs):
        now = body.op("GATHER", [inputs, reads(body, counter)])
        state = cell(body, now, state)
        row = body.op("RESHAPE", [state, [1, *STATE]])
        return set_row(body, results, writes(body, counter), row) if set_row else row, state, inputs

    first = b.input(STATE, "float32") if start == "input" else real(b, *STATE)
    if "variable" in start:
        variable = b.variable(first)
        first = b.read(variable)
    x = b.op("REVERSE_V2", [x, [0]]) if backwards else x
    results, last, _ = loop(
        b, steps or length, [constant(np.ones((length if set_row else 1, *STATE)), "float32"), first, x], step
    )
    if "variable" in start:
        b.assign(variable, last)
        last = first if start == "shared variable" else results
    return b.build([results, last]), random_inputs(b, 3)


def layers_of(model):
    return graph_of(model).nodes(RecurrentParameters)


@pytest.mark.parametrize(
    ("cell", "options", "attributes"),
    [
        (gru(), {}, {"op_name": "gru", "linear_before_reset": True, "restarts": True}),
        (gru(reset_after=False), {"set_row": None}, {"op_name": "gru", "linear_before_reset": False}),
        (gru(), {"backwards": True}, {"revert": True}),
        (gru(), {"backwards": True, "set_row": None}, {"revert": True}),
        (gru(), {"start": "variable"}, {"restarts": False}),
        (gru(), {"start": "input"}, {"restarts": True}),
        (gru(), {"length": 1}, {"n_cells": 1}),
        (gru(), {"length": 1000, "set_row": None}, {"n_cells": 1000}),
        (rnn("TANH"), {"set_row": set_row_by_update}, {"op_name": "rnn", "activation": "tanh"}),
        (rnn(activation="RELU"), {"start": "variable"}, {"activation": "relu"}),
        (rnn("RELU6"), {}, {"activation": "relu6"}),
        (rnn(), {}, {"activation": "none"}),
    ],
)
def test_a_layer_becomes_one_node(cell, options, attributes):
    model, inputs = keras_layer(cell, **options)
    (node,) = layers_of(model)
    assert {name: getattr(node, name) for name in attributes} == attributes
    assert_close(run_in_numpy(model, inputs), litert.run_samples(model, inputs))


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        (gru(one=0.9), {}),
        (gru(reset="TANH"), {}),
        (gru(swaps=True), {}),
        (rnn("TANH", leaks=True), {}),
        (rnn("TANH", activation="RELU"), {}),
        (gru(), {"steps": 4}),
        (gru(), {"reads": lambda b, counter: b.op("SUB", [4, counter])}),
        (gru(), {"reads": lambda b, counter: constant(0)}),
        (gru(), {"writes": lambda b, counter: b.op("ADD", [counter, counter]), "set_row": set_row_by_update}),
        (gru(), {"start": "shared variable"}),
    ],
)
def test_other_loops_are_unrolled(cell, options):
    model, inputs = keras_layer(cell, **options)
    assert not layers_of(model)
    assert_close(run_in_numpy(model, inputs), litert.run_samples(model, inputs))


def keras_lstm(
    order=1,
    curves=("LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC"),
    last_curve="TANH",
    shows="hidden",
    start=real,
    is_stateful=False,
):
    """`order` is that of the two states among the loop's variables."""
    b = Program()
    x = b.input([5, BATCH, DEPTH], "float32")

    def step(body, counter, results, inputs, *states):
        hidden, memory = states[::order]
        sums = zip(
            dense(body, body.op("GATHER", [inputs, counter]), DEPTH, 4), dense(body, hidden, UNITS, 4), strict=True
        )
        i, f, c, o = (body.op(curve, [body.op("ADD", list(pair))]) for curve, pair in zip(curves, sums, strict=True))
        memory = body.op("ADD", [body.op("MUL", [f, memory]), body.op("MUL", [i, c])])
        hidden = body.op("MUL", [o, body.op(last_curve, [memory])])
        row = body.op("RESHAPE", [hidden if shows == "hidden" else memory, [1, *STATE]])
        return set_row_by_slices(body, results, counter, row), inputs, *(hidden, memory)[::order]

    starts = start(b, *STATE), real(b, *STATE)
    variables = [b.variable(first) for first in starts if is_stateful]
    starts = [*map(b.read, variables)] or starts
    results, _, *last = loop(b, 5, [constant(np.ones((5, *STATE)), "float32"), x, *starts], step)
    for variable, value in zip(variables, last, strict=False):
        b.assign(variable, value)
    return b.build([results] if is_stateful else [results, *last]), random_inputs(b, 3)


@pytest.mark.parametrize(
    ("options", "layers"),
    [
        ({}, ["lstm"]),
        ({"order": -1}, ["lstm"]),
        ({"curves": ("LOGISTIC", "TANH", "TANH", "LOGISTIC")}, []),
        ({"curves": ("LOGISTIC",) * 4}, []),
        ({"curves": ("LOGISTIC", "LOGISTIC", "RELU", "LOGISTIC")}, []),
        ({"curves": ("LOGISTIC", "LOGISTIC", "RELU", "LOGISTIC"), "last_curve": "RELU"}, ["lstm"]),
        ({"is_stateful": True}, ["lstm"]),
        ({"shows": "memory"}, []),
        ({"start": lambda b, *shape: b.input(shape, "float32")}, ["lstm"]),
    ],
)
def test_only_a_plain_lstm_becomes_one_node(options, layers):
    model, inputs = keras_lstm(**options)
    assert [node.op_name for node in layers_of(model)] == layers
    assert_close(run_in_numpy(model, inputs), litert.run_samples(model, inputs))


def test_a_layer_that_restarts_keeps_state_only_while_the_caller_has_it():
    (whole, (x,)), (model, _) = keras_layer(gru(), length=6), keras_layer(gru(), length=3)
    G = graph_of(model)
    (node,) = G.nodes(RecurrentParameters)
    switches(G, node)["RNN_STATES_AS_INPUTS"].set(1)
    state, start = {}, G[f"h_state_{node.name}"].start
    pieces = [run_graph(G, [piece, start], state)[0] for piece in np.split(x[0], 2)]
    switches(G, node)["RNN_STATES_AS_INPUTS"].set(0)
    state = {}
    fresh = [run_graph(G, [x[0, :3]], state)[0] for _ in range(2)]
    assert_close([np.concatenate(pieces), *fresh], [litert.run(whole, [x[0]])[0], pieces[0], pieces[0]])
