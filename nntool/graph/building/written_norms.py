"""Finds x / sqrt(mean(x * x) + epsilon), most of a layer norm, and replaces it by the form that quantizes well."""

from collections.abc import Collection

from nntool.graph import Dim, NNGraph, Parameters
from nntool.graph.building.builder import Builder
from nntool.graph.building.expansions import rms_norm
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import Activation, ReshapeParameters
from nntool.graph.ops.binary import MatrixAddParameters, MatrixDivParameters, MatrixMulParameters, PowOpParameters
from nntool.graph.ops.maths import RSqrtOpParameters, SqrtOpParameters, SquareOpParameters
from nntool.graph.ops.reductions import GlobalAveragePoolParameters
from nntool.graph.passes.rewrite import rewrite


def recognize_norms(G: NNGraph) -> None:
    builder = Builder()
    builder.graph = G

    def replace(node: Parameters) -> bool:
        if not (found := _quotient(G, node)):
            return False
        data, total = found
        x = G.in_edges(node)[data].tensor
        if not (terms := _mean_and_number(G, total)) or not _is_of_squares(G, terms[0], _source(G, x)):
            return False
        (mean, epsilon), shape = terms, node.in_dims[data].shape
        divisor = [1] * len(shape) + node.in_dims[1 - data].shape
        axes = [axis for axis in range(-len(shape), 0) if divisor[axis] == 1]
        is_alike = _roles(node.in_dims[data], axes) == _roles(mean.in_dims[0], mean.input_axes()[1])
        if not is_alike or shape != node.out_dims[0].shape or not axes:
            return False
        readers = G.out_edges(node)
        G.remove(node)
        with builder.naming(node.name):
            normal = builder.tensor(rms_norm(builder.value(x), axes=axes, epsilon=epsilon))
        for edge in readers:
            G.connect(normal, edge.to_node, edge.to_idx)
        return True

    rewrite(G, replace)


def _quotient(G: NNGraph, node: Parameters) -> tuple[int, Parameters] | None:
    """For a division by a square root: which input is divided, and what is under the root."""
    match node, _operands(G, node):
        case MatrixDivParameters(), [_, SqrtOpParameters() as root]:
            return 0, _operands(G, root)[0]
        case MatrixMulParameters(), [_, _] as factors if type(node) is MatrixMulParameters:
            for index, factor in enumerate(factors):
                match factor, _operands(G, factor):
                    case RSqrtOpParameters(), [total]:
                        return 1 - index, total
                    case MatrixDivParameters(), [one, SqrtOpParameters() as root] if _number(one) == 1:
                        return 1 - index, _operands(G, root)[0]
    return None


def _mean_and_number(G: NNGraph, total: Parameters) -> tuple[GlobalAveragePoolParameters, float] | None:
    match total, sorted(_operands(G, total), key=lambda each: each.is_constant):
        case MatrixAddParameters(), [GlobalAveragePoolParameters() as mean, constant]:
            epsilon = _number(constant)
            return (mean, epsilon) if epsilon is not None and 0 <= epsilon < 1 else None
    return None


def _is_of_squares(G: NNGraph, mean: Parameters, x: Tensor) -> bool:
    square = _source(G, G.in_edges(mean)[0].tensor)[0]
    reads_x = [_source(G, edge.tensor) == x for edge in G.in_edges(square)]
    match square, _operands(G, square):
        case PowOpParameters(), [_, exponent]:
            return reads_x[0] and _number(exponent) == 2
        case SquareOpParameters() | MatrixMulParameters(), [_, *_]:
            return all(reads_x) and all(dim.shape == square.out_dims[0].shape for dim in square.in_dims)
    return False


def _operands(G: NNGraph, node: Parameters) -> list[Parameters]:
    """The nodes that it reads, seen through reshapes. Empty unless it is float, with no activation."""
    is_plain = node.out_qs[0].is_float and getattr(node, "activation", Activation()) == Activation()
    return [_source(G, edge.tensor)[0] for edge in G.in_edges(node)] if is_plain else []


def _source(G: NNGraph, tensor: Tensor) -> Tensor:
    while isinstance(tensor[0], ReshapeParameters):
        tensor = G.in_edges(tensor[0])[0].tensor
    return tensor


def _number(node: Parameters) -> float | None:
    return float(node.execute([])[0].item()) if node.is_constant and node.out_dims[0].size() == 1 else None


def _roles(dim: Dim, reduced: Collection[int]) -> list[tuple[int, bool]]:
    """Each long axis, and whether it is reduced."""
    return [(size, axis in reduced or axis - dim.rank in reduced) for axis, size in enumerate(dim) if size > 1]
