"""Composite operators as primitives. Each is a function of values, which declares what it needs: see `needs`."""

from nntool.graph.building.expansions.einsum import einsum
from nntool.graph.building.expansions.needs import EXPANSIONS
from nntool.graph.building.expansions.norms import batch_norm, group_norm, instance_norm, layer_norm, rms_norm
from nntool.graph.building.expansions.products import convolution_as_product, matmul
from nntool.graph.building.expansions.simple import broadcast_to, gelu, tile

__all__ = [
    "EXPANSIONS",
    "batch_norm",
    "broadcast_to",
    "convolution_as_product",
    "einsum",
    "gelu",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "matmul",
    "rms_norm",
    "tile",
]
