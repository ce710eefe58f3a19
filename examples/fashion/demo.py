"""Compile the example network for GAP8, and classify an image on the simulator."""

import sys
from pathlib import Path

from nntool.api import NNGraph

HERE = Path(__file__).parent
PROJECT = Path("build/fashion")


def main() -> None:
    image = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "images" / "ankle_boot.png"
    labels = (HERE / "labels.txt").read_text("utf-8").splitlines()

    G = NNGraph.load_graph(HERE / "fashion.tflite")
    G.compile(PROJECT, target="gap8")
    print(f"Wrote the C project to {PROJECT}. Building it and running it on the simulated GAP8...\n", flush=True)

    result = G.run([image], on="gap8")
    probabilities = G.output_nodes()[0].out_qs[0].dequantize(result.outputs[0])
    print(result.report.show())
    print(f"\n{image.name}: {labels[probabilities.argmax()]} ({probabilities.max():.0%})")


if __name__ == "__main__":
    main()
