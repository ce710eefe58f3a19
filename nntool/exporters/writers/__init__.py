"""The writers export the nodes that need more than their row. Each registers with `write`."""

from nntool.exporters.emitter import write
from nntool.exporters.writers import camera, detection, elementwise, filters, fourier, layout, ranking, recurrent  # noqa: F401

__all__ = ["write"]
