"""Computes a convolution that has one output pixel, as those of a streaming step do."""
