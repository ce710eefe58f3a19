"""Runs a model with an operator that nntool does not know: first in parts, then whole on the simulated GAP8."""

import runpy
from pathlib import Path

import numpy as np

from nntool.api import NNGraph

HERE = Path(__file__).parent


def main() -> None:
    G = NNGraph.load_graph(HERE / "denoiser.tflite")
    print(G.partition().show())

    runpy.run_path(str(HERE / "operators.py"))
    image = np.random.default_rng(0).integers(-128, 128, (1, 16, 16, 1), np.int8)
    expected, on_chip = G.run(image, on="python"), G.run(image, on="gap8")
    differences = np.count_nonzero(expected.outputs[0] != on_chip.outputs[0])
    print(f"\n{on_chip.report.show()}\n\n{differences} of {image.size} values differ from NumPy's")


if __name__ == "__main__":
    main()
