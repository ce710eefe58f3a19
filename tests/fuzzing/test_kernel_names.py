"""An edited state may give any operator any types. Those that its rules allow have a kernel, or are refused."""

import contextlib
import itertools
import re
import subprocess
from pathlib import Path

import nntool
from nntool.errors import NNToolError
from nntool.graph import Dim, NNGraph, QType
from nntool.graph.ops.base import ElementwiseParameters
from nntool.graph.ops.curves import InterpolationParameters
from nntool.kernels.lowering import lower
from nntool.options import Options
from nntool.runners.toolchain import zig_cc
from nntool.state.graphs import node_kinds

TYPES = [QType(name, 2**-7) for name in ("int8", "uint8", "int16")]
TYPES += [QType("int16", 2**-15), *map(QType, ("float32", "int32", "uint32", "int64", "uint64", "bool"))]


def nodes():
    for kind, source, target in itertools.product(node_kinds().values(), TYPES, TYPES):
        fields = {"span": (0, 1), "heights": (0, 1)} if kind is InterpolationParameters else {}
        if issubclass(kind, ElementwiseParameters):
            with contextlib.suppress(TypeError, NNToolError):  # it needs other fields, or other types
                node = kind("node", out_qs=[target], **fields)
                node.bind([Dim.unnamed([4])] * (kind.input_count or 2), [source] * (kind.input_count or 2))
                yield node


def kernels(node):
    G = NNGraph()
    for index, qtype in enumerate(node.in_qs):
        G.connect((G.add_input(Dim.unnamed([4]), qtype=qtype), 0), node, index)
    G.connect((node, 0), G.add_output())
    G.add_dimensions()
    try:
        return {f"nn_{task.kernel.run}" for task in lower(G, Options("host").budget).tasks}
    except NNToolError:
        return set()


def test_every_elementwise_kernel_that_is_named_exists():
    folder = Path(nntool.__file__).with_name("kernels")
    headers = sorted(folder.glob("elementwise/*.h"))
    source = "".join(f'#include "{path}"\n' for path in headers)
    command = [*zig_cc(), "-E", f"-I{folder}/shared", "-DNN_CORES=1", "-xc", "-"]
    expanded = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    named = set().union(*map(kernels, nodes()))
    assert len(named) > 50
    assert named - set(re.findall(r"nn_\w+", expanded)) == set()
