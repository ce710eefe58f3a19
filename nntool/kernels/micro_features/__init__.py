"""Holds TFLite Micro's audio front ends."""
