"""The TFLite importer: `reader` parses the file, `converters` knows each operator, `importer` builds the graph."""

from nntool.importers.tflite.importer import import_tflite

__all__ = ["import_tflite"]
