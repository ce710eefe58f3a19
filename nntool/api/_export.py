"""Writing the graph as a .tflite file."""

import os
from pathlib import Path

from nntool.api._core import Core
from nntool.api._files import check_writable, write_files
from nntool.errors import NNToolError


class Export(Core):
    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a .tflite file that LiteRT's reference kernels run to the same outputs. The graph is not changed."""
        from nntool.exporters import export_tflite

        path = Path(path)
        if path.suffix.lower() != ".tflite":
            raise NNToolError(f"cannot export to {path}: the name must end in .tflite")
        check_writable([path], other_paths=[])
        write_files({path: export_tflite(self._unadjusted())})
