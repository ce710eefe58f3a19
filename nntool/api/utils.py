"""Ways to make samples for `NNGraph.collect_statistics`, and to compare tensors."""

from nntool.api._importers import FileImporter, RandomIter, import_data
from nntool.quantization.error import cos_sim, qsnr

__all__ = ["FileImporter", "RandomIter", "cos_sim", "import_data", "qsnr"]
