"""Holds the spectrogram of int16 samples."""
