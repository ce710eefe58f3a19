"""Quantizes float classifiers and measures them on images that they were not calibrated on.

    python benchmarks/quantization.py DATA.npz MODEL.tflite... [--min-qsnr DB]

DATA.npz has bytes `calibration` and `x`, which are divided by 255, and the labels `y` of `x`.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from nntool.api import NNGraph
from nntool.api.utils import qsnr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--min-qsnr", type=float)
    args = parser.parse_args()
    data = np.load(args.data)
    for path in args.models:
        G = NNGraph.load_graph(path)
        shape = G.input_nodes()[0].out_dims[0].shape
        samples, images = ((data[key] / 255).astype(np.float32).reshape(-1, *shape) for key in ("calibration", "x"))
        (wanted,) = G.run(images, on="python").outputs
        statistics = G.collect_statistics(samples)
        print(f"{path.stem}: float accuracy {accuracy(wanted, data['y']):.2%}")
        for options in [{}, *([{"min_qsnr": args.min_qsnr}] if args.min_qsnr else [])]:
            Q, start = G.copy(), time.perf_counter()
            Q.quantize(statistics, graph_options=options)
            seconds = time.perf_counter() - start
            (got,) = Q.run(images, on="python").outputs
            wide = sum(node.compute_load() for node in Q.steps() if node.out_qs[0].dtype == np.int16) / Q.total_ops
            print(
                f"  {options or 'default'}: {qsnr(wanted, got):.2f} dB, accuracy {accuracy(got, data['y']):.2%},"
                f" {wide:.1%} of MACs in 16 bits, {seconds:.1f} s"
            )


def accuracy(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(logits.reshape(len(labels), -1).argmax(axis=1) == labels))


if __name__ == "__main__":
    main()
