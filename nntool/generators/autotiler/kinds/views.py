"""Reshapes, transposes and slices. They only renumber places: a reader that needs another order moves the values."""

from dataclasses import replace

from nntool.generators.autotiler.builder import Builder
from nntool.generators.autotiler.registry import converts
from nntool.graph import Parameters
from nntool.graph.ops import ReshapeParameters
from nntool.graph.ops.layout import TransposeParameters
from nntool.graph.ops.slices import StridedSliceParameters
from nntool.graph.qtype import QType


def passed_on(node: Parameters, index: int, planned: QType) -> QType | None:
    """The wish of a node that keeps its input's type."""
    return None if planned == node.out_qs[0] else planned


@converts(ReshapeParameters, TransposeParameters, StridedSliceParameters, wish=passed_on)
def _view(builder: Builder, node: Parameters) -> None:
    value = builder.given(node)
    builder.values[node, 0] = replace(value, places=node.execute([value.places])[0])
