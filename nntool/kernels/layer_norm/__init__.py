"""Computes a layer norm, or any such chain of int8 operators along rows, in one kernel."""
