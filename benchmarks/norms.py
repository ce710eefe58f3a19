"""Compares the layer norm's expansion with the textbook formula, both in int8: the table of docs/builder.md."""

import warnings
from collections.abc import Callable

import numpy as np

from nntool.api import builder as nn
from nntool.api.utils import qsnr

SAMPLES, ROWS, WIDTH = 16, 32, 64


def textbook(x: nn.Tensor) -> nn.Tensor:
    centred = x - x.mean(-1, keepdims=True)
    return centred * (1 / ((centred**2).mean(-1, keepdims=True) + 1e-5) ** 0.5)


def measure(norm: Callable[[nn.Tensor], nn.Tensor], spread: int, blank_rows: int) -> str:
    rng, net = np.random.default_rng(0), nn.Builder()
    values = rng.normal(size=(2, SAMPLES, ROWS, WIDTH)) * spread ** rng.random((2, SAMPLES, ROWS, 1))
    values[:, :, :blank_rows] = 0
    calibration, test = values.astype(np.float32)
    G = net.build(norm(net.input((ROWS, WIDTH))))
    (wanted,) = G.run(test, on="python").outputs
    G.quantize(G.collect_statistics(calibration))
    result = G.run(test, on="gap8")
    cycles = sum(layer.cycles or 0 for layer in result.report.layers if layer.operator != "quantize")
    return f"{qsnr(wanted, result.outputs[0]):.1f} dB in {cycles:,} cycles"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*quantizes badly")
    for case in ((1, 0), (4, 0), (16, 0), (4, 1)):
        print(
            f"spread, blank rows {case}: expansion {measure(nn.layer_norm, *case)}; textbook {measure(textbook, *case)}"
        )
