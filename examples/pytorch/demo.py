"""Quantize the PyTorch example, compile it for GAP8, and classify an image on the simulator."""

import sys
from pathlib import Path

import numpy as np

from nntool.api import NNGraph

HERE = Path(__file__).parent
FASHION = HERE.parent / "fashion"
PROJECT = Path("build/pytorch")


def main() -> None:
    image = Path(sys.argv[1]) if len(sys.argv) > 1 else FASHION / "images" / "ankle_boot.png"
    labels = (FASHION / "labels.txt").read_text("utf-8").splitlines()

    G = NNGraph.load_graph(HERE / "fashion.onnx")
    G.quantize(G.collect_statistics(np.load(HERE / "calibration.npy")), graph_options={"io": "int8"})
    G.compile(PROJECT, target="gap8")
    print(f"Wrote the C project to {PROJECT}. Building it and running it on the simulated GAP8...\n", flush=True)

    result = G.run([image], on="gap8")
    probabilities = G.output_nodes()[0].out_qs[0].dequantize(result.outputs[0])
    print(result.report.show())
    print(f"\n{image.name}: {labels[probabilities.argmax()]} ({probabilities.max():.0%})")


if __name__ == "__main__":
    main()
