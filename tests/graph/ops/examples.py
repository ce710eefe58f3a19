"""Builds graphs from the example that each node class holds, in every type that its rules allow."""

import copy

import numpy as np

from nntool.graph import Dim, GraphError, NNGraph, QType
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.state.graphs import node_kinds

TYPES = ("float32", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "bool")
SAMPLES = 2
OPERATORS = {tag: kind for tag, kind in node_kinds().items() if kind.is_operator}


def qtype(dtype, scale=0.03):
    if dtype not in ("int8", "uint8", "int16"):
        return QType(dtype)
    return QType(dtype, scale / (200 if dtype == "int16" else 1), {"int8": -20, "uint8": 100, "int16": 0}[dtype])


def values(rng, shape, q, is_positive=False):
    if q.dtype.kind == "b":
        return rng.random(shape) < 0.5
    return q.quantize(rng.uniform(1 if is_positive else -3, 3, shape))


def one_node(node, inputs, is_positive=False):
    """The graph and its samples. An input is a shape and a type, or an array and a type for a constant.

    An input that the node updates is state, and starts at zero.
    """
    G, rng, samples = NNGraph(), np.random.default_rng(0), []
    for place, (index, (shape, q)) in enumerate(zip(node.input_indexes(len(inputs)), inputs, strict=True)):
        if place in node.state_updates():
            zeros = np.full(getattr(shape, "shape", shape), q.zero_point[0])
            source = G.add_constant(value=zeros, qtype=q, is_mutated=True)
        elif isinstance(shape, np.ndarray):
            source = G.add_constant(value=shape, qtype=q)
        else:
            source = G.add_input(Dim.unnamed(shape), qtype=q)
            samples.append(values(rng, (SAMPLES, *shape), q, is_positive))
        G.connect((source, 0), node, index)
    G.add_dimensions()
    for index in range(len(node.out_dims)):
        is_assignment = isinstance(node, AssignVariableParameters)  # whose result only the next run sees
        G.connect(G.in_edges(node)[0].tensor if is_assignment else (node, index), G.add_output())
    G.add_dimensions()
    return G, samples


def example_graphs(kind, dtype, **changes):
    """Yields the example with inputs of that type, if it is valid: with each fixed output, and with one other.

    The node is called "node". `changes` replace its attributes.
    """
    example, rng = kind.example, np.random.default_rng(0)
    inputs = [(shape, qtype(example.dtypes.get(place, dtype))) for place, shape in enumerate(example.shapes)]
    for constant in example.constants:
        value = (
            constant if isinstance(constant, np.ndarray) else values(rng, constant, QType(), example.is_positive) / 3
        )
        inputs.append((value, QType(value.dtype)))

    def with_output(target):
        node = kind("node", **{"out_qs": [target]} | copy.deepcopy(example.attributes) | changes)
        try:
            return [one_node(node, inputs, example.is_positive)]
        except GraphError:
            return []

    for fixed in kind.fixed_outputs:
        yield from with_output(fixed)
    others = qtype(dtype, 0.05), qtype(dtype), QType(bool), QType("int32")
    yield from next(filter(None, map(with_output, others)), [])


def every_example(kind):
    return [graph for dtype in TYPES for graph in example_graphs(kind, dtype)]


def side_by_side(cases):
    """One graph that holds those of all the cases, and its samples. Building is what takes time."""
    whole, all_samples = NNGraph(), []
    for number, (G, samples) in enumerate(cases):
        for node in G.steps():
            edges = G.in_edges(node)
            node.name = f"{node.op_name}_{number}_{node.step_idx}"
            if hasattr(node, "index"):
                node.index = len(whole.nodes(type(node)))
            whole.add_node(node)
            for edge in edges:
                whole.add_edge(edge)
        all_samples += samples
    whole.add_dimensions()
    return whole, all_samples
