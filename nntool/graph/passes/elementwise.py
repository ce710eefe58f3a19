"""Passes over operators on single elements."""

from nntool.graph.passes.rewrite import Passes

PASSES: Passes = {}
