"""Holds the int8 product of evenly spaced pixels with weights: 1x1 filters, and small windows as patches."""
