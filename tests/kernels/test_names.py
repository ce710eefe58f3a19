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


def test_no_macro_that_outlives_its_header_is_defined_by_another_kernel():
    folders, lasting = defaultdict(set), set()
    for header in KERNELS.rglob("*.h"):
        defined, undefined = (set(re.findall(rf"#{word} (NN_\w+)", header.read_text())) for word in ("define", "undef"))
        lasting |= defined - undefined
        for name in defined:
            folders[name].add(header.relative_to(KERNELS).parts[0])
    assert "NN_STORE" in lasting
    assert {name: folders[name] for name in lasting if len(folders[name]) > 1} == {}
