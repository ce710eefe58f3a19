"""Holds the depthwise convolution whose weights are computed at run time."""
