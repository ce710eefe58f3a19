"""Computes Fourier transforms and spectrograms in float."""
