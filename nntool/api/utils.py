"""Ways to make samples and options, and to compare tensors."""

from nntool.api._option_helpers import model_settings, quantization_options
from nntool.api._reading.standalone import FileImporter, RandomIter, import_data
from nntool.quantization.error import cos_sim, qsnr

__all__ = ["FileImporter", "RandomIter", "cos_sim", "import_data", "model_settings", "qsnr", "quantization_options"]
