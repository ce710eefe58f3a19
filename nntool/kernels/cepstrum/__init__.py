"""Holds the transform from levels to cepstral coefficients."""
