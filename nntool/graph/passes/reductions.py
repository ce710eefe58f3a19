"""Passes over reductions."""

from nntool.graph.passes.rewrite import Passes

PASSES: Passes = {}
