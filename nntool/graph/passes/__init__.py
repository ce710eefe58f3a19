"""The passes are rewrites that leave a graph's outputs identical.

A pass changes the graph in place, leaves its dimensions up to date, and returns whether it changed anything.
The nodes that remain keep their names.
"""

from collections.abc import Collection

from nntool.graph import NNGraph
from nntool.graph.checks import check_totals
from nntool.graph.passes import cleanup, fusion, layout, signal
from nntool.graph.passes.rewrite import Pass

# In the order in which `optimize` runs them.
PASSES: dict[str, Pass] = {
    "remove_dead_nodes": cleanup.remove_dead_nodes,
    "defer_broadcasts": layout.defer_broadcasts,
    "fold_constants": cleanup.fold_constants,
    "fuse_signal_operators": signal.fuse_signal_operators,
    "fold_into_levels": signal.fold_into_levels,
    "fuse_dilation": layout.fuse_dilation,
    "merge_transposes": layout.merge_transposes,
    "remove_moves": layout.remove_moves,
    "fold_reduction_transposes": layout.fold_transposes,
    "fuse_lookups": fusion.fuse_lookups,
    "remove_identity_lookups": fusion.remove_identity_lookups,
    "fold_into_detectors": fusion.fold_into_detectors,
    "remove_reshapes": cleanup.merge_reshapes,
    "remove_noops": cleanup.remove_noops,
    "duplicate_operations": cleanup.merge_duplicates,
    "fuse_op_activation_scale8": fusion.fuse_activations,
    "fuse_pad": fusion.fuse_pads,
    "fold_zero_points": cleanup.fold_zero_points,
}


def optimize(G: NNGraph, without: Collection[str] = ()) -> None:
    """Runs every pass but the named ones, in place. It refuses a graph that is past the limits."""
    check_totals(G)
    for name, run_pass in PASSES.items():
        if name not in without:
            run_pass(G)
