"""The error of what `compile` estimates: its code against the built project, and its count against a simulated run.

python benchmarks/estimates.py MODEL... [--on TARGET...]
"""

import argparse
import statistics
import tempfile
import warnings
from pathlib import Path

from speed import loaded_bytes
from weighted import random_inputs

from nntool.api import NNGraph
from nntool.generators.project import project_files
from nntool.runners.toolchain import build_program
from nntool.targets import TARGETS

CHIPS = [name for name, target in TARGETS.items() if not target.runner.is_native]


def errors(G: NNGraph, target: str) -> tuple[float, float]:
    """Returns the relative errors of the code's bytes, and of the cycles or instructions."""
    result = G.run(random_inputs(G), on=target)
    plan, report = result.plan, result.report
    with tempfile.TemporaryDirectory() as directory:
        program = build_program(project_files(plan, "network"), plan.target, Path(directory)).read_bytes()
    code = loaded_bytes(program) - plan.constant_bytes - plan.cached_bytes
    estimate, count = report.estimated_instructions or report.estimated_cycles, report.instructions or report.cycles
    return report.estimated_code_bytes / code - 1, estimate / count - 1


def spread(values: tuple[float, ...]) -> str:
    return f"{min(values):+.0%} to {max(values):+.0%}, median size {statistics.median(map(abs, values)):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--on", nargs="+", choices=CHIPS, default=CHIPS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # random inputs miss the ranges that models were made for
    print("| Target | Model | Code | Count |\n|---|---|---:|---:|")
    for target in args.on:
        rows = []
        for model in args.models:
            rows.append(errors(NNGraph.load_graph(model), target))
            print(f"| `{target}` | `{model.stem}` | {rows[-1][0]:+.0%} | {rows[-1][1]:+.0%} |", flush=True)
        print(f"| `{target}` | All | {' | '.join(map(spread, zip(*rows, strict=True)))} |", flush=True)


if __name__ == "__main__":
    main()
