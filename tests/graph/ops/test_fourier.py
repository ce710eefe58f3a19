"""The float kernels give NumPy's transforms and spectrograms, for every kind of length."""

import numpy as np

from nntool.graph import QType
from nntool.graph.ops import Band, FftParameters, Logarithm, SpectrogramParameters
from tests.exporters.support import check_export
from tests.graph.helpers import run_samples
from tests.graph.ops.examples import one_node, side_by_side
from tests.graph.ops.support import check_graph


def transforms():
    for length in (1, 2, 12, 35, 64):
        for is_real, is_inverse in np.ndindex(2, 2):
            node = FftParameters("fft", length=length, is_real=bool(is_real), is_inverse=bool(is_inverse))
            given = max((node.bins if is_inverse else length) - (length == 12), 1)
            yield one_node(node, [((3, given, *[2] * (not node.reads_samples)), QType())])


def spectrograms():
    bands = Band(1, (0.5, 1, 0.5)), Band(0, ()), Band(6, (2, 3))
    for length, hop, others in (
        (14, 3, {"power": 1}),
        (15, 20, {"bands": bands}),
        (32, 5, {"bands": bands, "logarithm": Logarithm(4.3, 0.01, 0.5)}),
    ):
        node = SpectrogramParameters(
            "node", window=tuple(np.hamming(13).tolist()), hop=hop, fft_length=length, **others
        )
        yield one_node(node, [((2, 101), QType())])


def test_they_compile_and_export():
    G, inputs = side_by_side([*transforms(), *spectrograms()])
    check_export(G, inputs)
    check_graph(G, inputs, run_samples(G, inputs), seed=2)
