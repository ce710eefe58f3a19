"""Writes graphs as .tflite files that LiteRT's reference kernels run to the same results."""

from nntool.exporters.exporter import export_tflite

__all__ = ["export_tflite"]
