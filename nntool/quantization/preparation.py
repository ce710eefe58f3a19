"""Rewrites of a float graph that make it quantize better. Unlike the passes, they may change a float's last bit."""

from nntool.graph import NNGraph, Parameters
from nntool.graph.ops.binary import MatrixMulParameters
from nntool.graph.ops.maths import NegOpParameters, SquareOpParameters
from nntool.graph.ops.pools import AveragePoolParameters
from nntool.graph.ops.reductions import GlobalAveragePoolParameters
from nntool.graph.passes import optimize
from nntool.graph.passes.affine import fold_into_readers, fold_into_writers
from nntool.graph.passes.rewrite import rewrite


def prepare(G: NNGraph) -> None:
    optimize(G)
    rewrite(G, lambda node: _as_product(G, node) or _as_mean(G, node))
    fold_into_writers(G)
    fold_into_readers(G)
    optimize(G)


def _as_product(G: NNGraph, node: Parameters) -> bool:
    """A square and a negation have no integer form of their own."""
    if not (isinstance(node, SquareOpParameters | NegOpParameters) and node.is_float):
        return False
    factor = G.in_edges(node)[0].tensor
    if isinstance(node, NegOpParameters):
        factor = G.add_constant(name=f"{node.name}_factor", value=-1.0), 0
    G.replace_node(node, product := MatrixMulParameters(node.name))
    G.connect(factor, product, 1)
    return True


def _as_mean(G: NNGraph, node: Parameters) -> bool:
    """An average pool keeps its input's scale, which is coarse for the average of a whole image. A mean has its own."""
    if not (isinstance(node, AveragePoolParameters) and node.is_float and node.is_mean_of_image):
        return False
    G.replace_node(node, GlobalAveragePoolParameters(node.name, axis=(1, 2), keep_dims=True))
    return True
