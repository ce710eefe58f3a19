"""Dictionaries of options, checked where they are written."""

from nntool.api._settings import accepted_settings
from nntool.quantization.options import checked_options
from nntool.quantization.vocabulary import translated


def quantization_options(**options: object) -> dict[str, object]:
    """For `NNGraph.quantize`, as `graph_options` or for one node."""
    checked_options(translated(options)[0], has_samples=True)
    return options


def model_settings(**settings: object) -> dict[str, object]:
    """For the `settings` of methods that write code. An unknown one is left out, with a warning."""
    return accepted_settings(settings, {})
