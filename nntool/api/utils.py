"""Ways to make samples for `NNGraph.collect_statistics`."""

from nntool.api._importers import FileImporter, RandomIter, import_data

__all__ = ["FileImporter", "RandomIter", "import_data"]
