"""Cycles of TFLite models under smaller budgets of L1 and of L2, as shares of those under the default ones.

python benchmarks/budgets.py MODEL.tflite... [--on gap8|pulp]

The budgets are shares of what the default plan takes. The status is 1 if one of them is over 2% faster, or changes an
output.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
from weighted import random_inputs

from nntool.api import NNGraph
from nntool.errors import BudgetError
from nntool.targets import DEFAULT_TARGET, TARGETS

SHARES = {"l1": (0.9, 0.7, 0.5), "l2": (0.9, 0.7, 0.5)}
TOLERANCE = 0.02


def sweep(path: Path, target: str) -> bool:
    """Prints a model's row, and tells whether its default plan holds its own."""
    G = NNGraph.load_graph(path)
    inputs = random_inputs(G)
    default = G.run(inputs, on=target)
    cells, holds = [path.stem, f"{default.report.cycles:,}"], True
    for level, shares in SHARES.items():
        for share in shares:
            try:
                result = G.run(inputs, on=target, **{level: int(default.report.memory[level] * share)})
            except BudgetError:
                cells.append("refused")
                continue
            ratio = result.report.cycles / default.report.cycles
            is_same = all(map(np.array_equal, result.outputs, default.outputs))
            holds &= is_same and ratio >= 1 - TOLERANCE
            cells.append(f"{ratio:.3f}" if is_same else "wrong")
    print("|", " | ".join(cells), "|", flush=True)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    tiled = [name for name, target in TARGETS.items() if target.is_tiled and target.runner.simulator]
    parser.add_argument("--on", choices=tiled, default=DEFAULT_TARGET.name)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    headings = [f"{level.upper()} {share:.0%}" for level, shares in SHARES.items() for share in shares]
    print("| Model | Cycles |", " | ".join(headings), "|")
    print("|---|" + "---:|" * (1 + len(headings)))
    results = [sweep(path, args.on) for path in args.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
