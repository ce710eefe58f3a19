"""Holds the single Signal operators of TFLite Micro."""
