"""Passes over operators that move values."""

from nntool.graph.passes.rewrite import Passes

PASSES: Passes = {}
