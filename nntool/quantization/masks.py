"""Finds the masks that hide some scores, which stay float whatever the samples showed of them."""

from collections.abc import Mapping

from nntool.graph import NNGraph, Parameters, Tensor, ops
from nntool.graph.components import reached
from nntool.quantization.origin import Range, tensor_key

AS_GOOD_AS_INFINITE = 1e4  # such padding or masking is only there to lose to a maximum
SOFTMAXES = (ops.SoftMaxParameters, ops.LogSoftMaxParameters)
READERS_OF_SCORES = (*SOFTMAXES, ops.ArgExtremeParameters, ops.TopKParameters)


def fills_mask(G: NNGraph, node: Parameters) -> bool:
    """Returns whether a node chooses between a tensor and one far number, as PyTorch's masked_fill does."""
    sides = (edge.from_node for edge in G.in_edges(node)[1:])
    return isinstance(node, ops.SelectParameters) and any(
        isinstance(side, ops.ConstantInputParameters) and (abs(side.value) >= AS_GOOD_AS_INFINITE).all()
        for side in sides
    )


def added_masks(G: NNGraph, ranges: Mapping[str, Range]) -> set[Tensor]:
    """Returns the computed masks, and the sums and moves that take them to a softmax or a choice of the best.

    A mask is all zeros in samples that hide nothing. No scale for that range could hide anything later.
    """
    carriers = set[Tensor]()
    for node in G.steps():
        passes_on = isinstance(node, ops.MatrixAddParameters | ops.MoveParameters)
        is_fed = passes_on and any(edge.tensor in carriers for edge in G.in_edges(node))
        for index, qtype in enumerate(node.out_qs):
            low, high = ranges.get(tensor_key(node.name, index), (0, 1))
            is_mask = high == 0 and (low == 0 or low <= -AS_GOOD_AS_INFINITE)
            if qtype.is_float and not node.is_constant and (is_fed or is_mask):
                carriers.add((node, index))

    def carriers_into(node: Parameters) -> set[Tensor]:
        return {edge.tensor for edge in G.in_edges(node)} & carriers

    starts = (tensor for reader in G.nodes(READERS_OF_SCORES) for tensor in carriers_into(reader))
    return reached(starts, lambda tensor: carriers_into(tensor[0]))
