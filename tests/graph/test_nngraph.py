import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.graph import Dim, GraphError, NNEdge, NNGraph
from nntool.graph.execution import execute, run_graph
from nntool.graph.ops import (
    ConstantInputParameters,
    MatrixAddParameters,
    MatrixMulParameters,
    ReluActivationParameters,
    ReshapeParameters,
)
from nntool.graph.passes import optimize

X = np.array([-3, 1, 2], np.float32)


@pytest.fixture
def G():
    """output_1 = input_1 + 1"""
    graph = NNGraph()
    add = MatrixAddParameters("add")
    graph.add_edge(NNEdge(add, graph.add_output()))
    graph.add_edge(NNEdge(graph.add_constant(name="one", value=1.0), add, to_idx=1))
    graph.add_edge(NNEdge(graph.add_input(Dim.unnamed([3])), add))
    graph.add_dimensions()
    return graph


def result(graph):
    graph.add_dimensions()
    return run_graph(graph, [X])[0].tolist()


def test_steps_shapes_and_liveness(G):
    assert [node.name for node in G.steps()] == ["input_1", "one", "add", "output_1"]
    assert G[2] is G["add"] is G[-2]
    assert [dim.shape for dim in G["add"].in_dims] == [[3], []]
    assert [edge.from_node.name for edge in G.indexed_in_edges("add")] == ["input_1", "one"]
    assert G.nodes(node_classes=ConstantInputParameters) == [G["one"]]
    assert G.quantization["add"].out_qs is G["add"].out_qs
    assert G.live_bytes() == [12, 12, 24, 12]


def test_execute_returns_every_step(G):
    assert [outputs[0].tolist() for outputs in execute(G, [X])] == [[-3, 1, 2], 1, [-2, 2, 3], [-2, 2, 3]]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [([], "takes 1 input"), ([X[:2]], "shape 3, not float32 of 2"), ([X.astype(np.int8)], "float32 .* not int8")],
)
def test_wrong_inputs_are_refused(G, inputs, cause):
    with pytest.raises(NNToolError, match=cause):
        run_graph(G, inputs)


def test_insert_and_replace(G):
    G.insert_node_before(ReluActivationParameters("before"), G["add"])
    assert result(G) == [1, 2, 3]
    G.bypass(G["before"])
    G.insert_node_after(G["add"], ReluActivationParameters("after"))
    assert result(G) == [0, 2, 3]
    G.replace_node(G["add"], MatrixMulParameters("add"))
    assert result(G) == [0, 1, 2]


def test_a_copy_changes_alone(G):
    other = G.copy()
    other["one"].value = np.array(5)
    other.insert_node_after(other["add"], ReluActivationParameters("relu"))
    other.add_dimensions()
    optimize(other)
    assert (result(other), result(G)) == ([2, 6, 7], [-2, 2, 3])
    with pytest.raises(ValueError, match="read-only"):
        G["one"].value[...] = 2


def test_clashes_are_refused(G):
    with pytest.raises(GraphError, match="input 1 is already connected"):
        G.add_edge(NNEdge(G["one"], G["add"], to_idx=1))
    with pytest.raises(GraphError, match="already has a node named one"):
        G.replace_node(G["add"], MatrixMulParameters("one"))
    assert result(G) == [-2, 2, 3]


def test_a_missing_input_is_refused(G):
    G.remove("one")
    with pytest.raises(GraphError, match="add: has 1 inputs, but takes 2"):
        G.add_dimensions()


def test_a_cycle_is_refused(G):
    G.reconnect(G.in_edges("add")[1], (G["add"], 0))
    with pytest.raises(GraphError, match="cycle"):
        G.add_dimensions()


def test_a_chain_deeper_than_the_recursion_limit(G):
    for index in range(1500):
        G.insert_node_before(ReshapeParameters(f"reshape_{index}", shape=(3,)), G["output_1"])
    assert result(G) == [-2, 2, 3]
    optimize(G)
    assert len(G) == 4
