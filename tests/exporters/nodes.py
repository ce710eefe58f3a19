"""Graphs of one node: each class's example, and the corners of export that an example does not reach."""

import numpy as np

from nntool.graph import GraphError, PadDim, QType, ops
from nntool.graph.ops import binary, layout, reductions, slices
from nntool.graph.ops.quantize import CastParameters
from nntool.graph.parameters import IMAGE, ROW
from tests.graph.ops.examples import OPERATORS, TYPES, example_graphs, one_node, qtype

ODD_CLAMP = ops.Activation(-0.5, 1.25)
BACKWARDS = (3, 2, 1, 0)


def layer_graph(node, inputs):
    """A bound recurrent layer with the values of its inputs."""
    return one_node(node, [(inputs[0].shape, node.in_qs[0]), *zip(inputs[1:], node.in_qs[1:], strict=True)])


def _other_attributes():
    """A class, and attributes in place of those of its example."""
    for kind in OPERATORS.values():
        yield kind, {}
        if issubclass(kind, ops.ClampedParameters):
            yield kind, {"activation": ODD_CLAMP}
        if issubclass(kind, ops.GlobalPoolingParameters):
            yield kind, {"axis": (0,), "transpose_in": BACKWARDS}
        if issubclass(kind, reductions.ArgExtremeParameters):
            yield kind, {"axis": (-1,), "keep_dims": True, "transpose_out": BACKWARDS}
        if issubclass(kind, ops.PoolingParameters):
            for padding in (PadDim(1, 0, 1, 0), PadDim(0, 1, 0, 1)):
                yield kind, {"padding": padding, "activation": ODD_CLAMP}
        if issubclass(kind, layout.BorderParameters):
            yield kind, {"padding": ((1, 0),) * 4}
    for clamp in (ops.Activation(0, 6), ops.Activation(0, 1), ops.Activation(-1, 1)):
        yield ops.ReluActivationParameters, {"activation": clamp}
    for dtype in (dtype for dtype in TYPES if dtype not in ops.UNSIGNED_TYPES):
        yield ops.QuantizeParameters, {"out_qs": [qtype(dtype, 0.02)]}
        yield CastParameters, {"out_qs": [qtype(dtype)]}
    yield ops.PadParameters, {"padding": ((1, 0),) * 4, "value": 1}
    yield slices.SplitParameters, {"sizes": (1,) * 4, "drops_axis": True}
    yield slices.TileParameters, {"multiples": (2,) * 4}
    yield slices.TileParameters, {"multiples": (2, 1, 1, 1)}


def _other_inputs(source, target):
    """A class, its attributes and its inputs. `out_qs` is `target` unless they say otherwise."""
    x = IMAGE, source
    for kind in OPERATORS.values():
        if issubclass(kind, ops.BinaryParameters):
            yield kind, {"activation": ODD_CLAMP}, [x, x]
    for relation in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
        yield binary.ComparisonParameters, {"relation": relation, "out_qs": [QType(bool)]}, [x, (ROW, target)]
    yield slices.StridedSliceParameters, {"indexes": tuple(range(n)[::-1] for n in IMAGE), "shape": IMAGE[::-1]}, [x]
    yield slices.UpdateSliceParameters, {"start": (1,) * 4}, [x, ((1,) * 4, source)]
    for dtype in ("int16", "int64"):
        yield slices.GatherParameters, {"axis": -1}, [x, (np.array([1, 0, 1]), QType(dtype))]
    yield layout.BatchToSpaceParameters, {"block": (2, 1)}, [x]


def single_nodes(dtype):
    """Each node that is valid for this type, in a graph, with samples on which LiteRT is defined."""
    for kind, changes in _other_attributes():
        yield from example_graphs(kind, dtype, **changes)
    for kind, attributes, inputs in _other_inputs(qtype(dtype), target := qtype(dtype, 0.05)):
        try:
            yield one_node(kind("node", **{"out_qs": [target]} | attributes), inputs, kind.example.is_positive)
        except GraphError:
            continue
