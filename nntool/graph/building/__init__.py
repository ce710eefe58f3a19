"""Builds graphs from operations on values. The ONNX importer, the expansions and the public builder share it."""

from nntool.graph.building.builder import Builder
from nntool.graph.building.values import Value

__all__ = ["Builder", "Value"]
