"""Rewrites that leave a graph's outputs identical.

A pass changes the graph in place, leaves its dimensions up to date, and returns whether it changed anything.
The nodes that remain keep their names.
"""

from collections.abc import Callable, Collection

from nntool.graph.nngraph import NNGraph
from nntool.graph.passes import detection, elementwise, layout, reductions
from nntool.graph.passes.broadcasts import defer_broadcasts
from nntool.graph.passes.cleanup import merge_duplicates, merge_reshapes, remove_dead_nodes, remove_noops
from nntool.graph.passes.constants import fold_constants, fold_zero_points
from nntool.graph.passes.fusion import fuse_activations, fuse_pads
from nntool.graph.totals import check_totals

# In the order in which `optimize` runs them.
PASSES: dict[str, Callable[[NNGraph], bool]] = {
    "remove_dead_nodes": remove_dead_nodes,
    "defer_broadcasts": defer_broadcasts,
    "fold_constants": fold_constants,
    **layout.PASSES,
    **reductions.PASSES,
    **elementwise.PASSES,
    **detection.PASSES,
    "remove_reshapes": merge_reshapes,
    "remove_noops": remove_noops,
    "duplicate_operations": merge_duplicates,
    "fuse_op_activation_scale8": fuse_activations,
    "fuse_pad": fuse_pads,
    "fold_zero_points": fold_zero_points,
}


def optimize(G: NNGraph, without: Collection[str] = ()) -> None:
    """Run every pass but the named ones, in place. Refuses a graph past the limits."""
    check_totals(G)
    for name, run_pass in PASSES.items():
        if name not in without:
            run_pass(G)


__all__ = ["PASSES", "optimize"]
