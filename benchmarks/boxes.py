"""Print what `--detect` adds to a model's simulated cycles, image by image.

python benchmarks/boxes.py MODEL SPEC IMAGE... [--on TARGET]

The images are read as 0 to 1. The other layers' cycles change a little too, since their code lies elsewhere.
"""

from argparse import ArgumentParser

import numpy as np

from nntool.api import NNGraph
from nntool.targets import DEFAULT_TARGET


def main() -> None:
    """Runs the model without its detector once, and with it on each image."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("spec")
    parser.add_argument("images", nargs="+")
    parser.add_argument("--on", default=DEFAULT_TARGET.name)
    args = parser.parse_args()
    G = NNGraph.load_graph(args.model)

    def run(image: str) -> tuple[int, np.ndarray]:
        result = G.run(image, on=args.on, pixel_range=(0, 1))
        return result.report.cycles, result.outputs[-1]

    raw, _ = run(args.images[0])
    print(f"{raw:,} cycles for the raw head")
    G.detect(args.spec)
    for image in args.images:
        cycles, count = run(image)
        print(f"{image}: {count.item():.0f} boxes, {cycles:,} cycles, {cycles / raw - 1:+.2%}")


if __name__ == "__main__":
    main()
