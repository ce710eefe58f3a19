"""Moves an integer network that is written in float arithmetic onto integer nodes, with no change of its results.

Each tensor is described in exact fractions, as a line through bytes or through a filter's sums of bytes. Where the
network rounds and clips such a line to a byte, one node computes that byte.
"""
