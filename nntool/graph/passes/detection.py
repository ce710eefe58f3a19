"""Passes around the SSD detector."""

from nntool.graph.passes.rewrite import Passes

PASSES: Passes = {}
