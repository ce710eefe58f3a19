"""Calibration, the quantizer, error analysis, and exact short forms of the kernels' integer arithmetic."""
