"""How stored values stand for real ones: a tensor's `QType`, and the `QRec` of a node's inputs and outputs."""

from nntool.graph import QRec, QType
from nntool.graph.nngraph import QSet

__all__ = ["QRec", "QSet", "QType"]
