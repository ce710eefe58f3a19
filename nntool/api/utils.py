"""Exports ways to make samples and options, and to compare tensors."""

from typing import Unpack

from nntool.quantization.error import cos_sim, qsnr
from nntool.quantization.options import checked_options
from nntool.quantization.vocabulary import NNToolQuantizeKeywords, translated
from nntool.samples.standalone import FileImporter, RandomIter, import_data
from nntool.sdk.settings import accepted_settings

__all__ = ["FileImporter", "RandomIter", "cos_sim", "import_data", "model_settings", "qsnr", "quantization_options"]


def quantization_options(**options: Unpack[NNToolQuantizeKeywords]) -> dict[str, object]:
    """Checks and returns options for `NNGraph.quantize`, of the graph or of one node."""
    checked_options(translated(options)[0], has_samples=True)
    return dict(options)


def model_settings(**settings: object) -> dict[str, object]:
    """Checks and returns `settings` for the methods that write code. An unknown one is left out, with a warning."""
    return accepted_settings(settings, {})
