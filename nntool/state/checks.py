"""What an edited state can get wrong and a model cannot, so that no operator has a rule for it."""

from nntool.graph import NNGraph
from nntool.graph.ops.detection import SSDDetectorParameters
from nntool.graph.ops.lookup import LookupParameters
from nntool.quantization.options import checked_options
from nntool.quantization.origin import Origin
from nntool.state.problems import MisfitError


def check_graph(G: NNGraph) -> None:
    """Work out the shapes, and refuse a graph that could not run."""
    try:
        G.add_dimensions()
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        name = next(node.name for node in reversed(G.steps()) if node.step_idx >= 0 or node is G[0])
        raise MisfitError(f"the fields of {name} do not fit its inputs ({error})") from None
    if not G.output_nodes():
        raise MisfitError("has no outputs")
    for node in G.nodes():
        if len(node.out_qs) != len(node.out_dims):
            raise MisfitError(f"{node.name} has {len(node.out_dims)} output(s), but {len(node.out_qs)} type(s)")
    for node in G.nodes(LookupParameters):
        if len(node.table) != 256 * node.out_qs[0].dtype.itemsize:
            raise MisfitError(f"the table of {node.name} does not have 256 values")
    for node in G.nodes(SSDDetectorParameters):
        if node.score_table is not None and len(node.score_table) != 256:
            raise MisfitError(f"the score table of {node.name} does not have 256 values")
    for node in G.input_nodes():
        if node.start is not None and (list(node.start.shape), node.start.dtype) != (
            node.dims.shape,
            node.out_qs[0].dtype,
        ):
            raise MisfitError(f"{node.name} starts from an array of another shape or type")


def check_origin(origin: Origin) -> None:
    for options in (origin.graph_options, *origin.node_options.values()):
        checked_options(options, has_samples=True)
