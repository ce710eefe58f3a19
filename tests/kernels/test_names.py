"""Any kernels may meet in one C file, so no two of their folders may define the same name."""

import re
from collections import defaultdict

from tests.support import ROOT

KERNELS = ROOT / "nntool" / "kernels"
# A type, or a function with its body.
DEFINITION = re.compile(
    r"^(?:(?:typedef [^\n]*|\}) (nn_\w+);|(?:NN_|static )[^(\n;=]* \**(nn_\w+)\([^;{]*\)\s*\{)", re.MULTILINE
)


def test_no_name_is_defined_by_two_kernels():
    folders = defaultdict(set)
    for header in KERNELS.rglob("*.h"):
        for match in DEFINITION.finditer(header.read_text()):
            folders[match[match.lastindex]].add(header.relative_to(KERNELS).parts[0])
    assert folders["nn_planar_line"] == folders["nn_plane_band"] == {"planar"}
    assert {name: owners for name, owners in folders.items() if len(owners) > 1} == {}
