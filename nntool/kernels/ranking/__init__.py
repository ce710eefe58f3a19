"""Holds the kernels that rank values."""
