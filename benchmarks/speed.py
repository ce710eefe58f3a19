"""Cycles, memory and compile time of TFLite models. Every run's outputs are compared with the NumPy reference.

python benchmarks/speed.py MODEL.tflite... [--on gap8|rv32] [--cores N] [--l2 BYTES] [--optimize speed|memory]
                           [--simulator 'COMMAND {elf} {flash}']

With --simulator each model runs on both that and the built-in simulator. The status is 1 if a model misses its goal.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from nntool.api import NNGraph

# Cycles on 8 cores with default budgets, by file name.
GOALS = {"ic_resnet8_int8": 1_350_000, "vww_int8": 1_350_000, "kws_dscnn_int8": 450_000, "ad_int8": 100_000}
GOALS |= {"mnist_lstm_int8": 120_000, "dtln_lstm_int8": 140_000, "ssd_head_uint8": 550_000}


def random_inputs(G):
    rng = np.random.default_rng(0)
    return [
        node.out_qs[0].quantize(rng.normal(size=node.out_dims[0].shape))
        if node.out_qs[0].is_float
        else rng.integers(*node.out_qs[0].limits, node.out_dims[0].shape, node.out_qs[0].dtype, endpoint=True)
        for node in G.input_nodes()
    ]


def checked_report(G, **options):
    inputs = random_inputs(G)
    result = G.run(inputs, **options)
    for actual, expected in zip(result.outputs, G.run(inputs, on="python").outputs, strict=True):
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max() * (expected.dtype.kind == "f")
        )
    return result.report


def compile_cost(model, target, options):
    """Seconds and peak megabytes of the command, start-up included."""
    with tempfile.TemporaryDirectory() as directory:
        command = [Path(sys.executable).with_name("nntool"), "compile", model, "-o", directory, "--target", target]
        command += [f"--{name}={value}" for name, value in options.items()]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"{model} does not compile")
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(model, cost, args, options):
    """The table's cells by heading, and whether the model meets its goal."""
    G = NNGraph.load_graph(model)
    report = checked_report(G, on=args.on, **options)
    count = report.cycles or report.instructions
    row = {
        "Model": f"`{model.stem}`",
        "MACs": f"{report.macs:,}",
        "Cycles" if report.cycles else "Instructions": f"{count:,}",
    }
    if args.simulator:
        other = checked_report(G, on=args.on, simulator=args.simulator, **options).cycles
        row |= {"Other simulator": f"{other:,}", "Difference": f"{count / other - 1:+.2%}"}
    row |= {name: f"{report.memory[name.lower()]:,}" for name in ("L1", "Activations", "Flash")}
    row["Compile"] = f"{cost[0]:.2f} s, {cost[1]:.0f} MB"
    return row, args.on != "gap8" or bool(options) or count <= GOALS.get(model.stem, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--on", choices=["gap8", "rv32"], default="gap8")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--l2", type=int)
    parser.add_argument("--optimize", choices=["speed", "memory"])
    parser.add_argument("--simulator")
    args = parser.parse_args()
    options = {name: value for name in ("cores", "l2", "optimize") if (value := getattr(args, name))}

    # First, while this process is small: a child's peak memory starts from its parent's.
    costs = {model: compile_cost(model, args.on, options) for model in args.models}
    missed = []
    for number, model in enumerate(args.models):
        row, meets_goal = measure(model, costs[model], args, options)
        if number == 0:
            print(f"| {' | '.join(row)} |\n|---|{'---:|' * (len(row) - 1)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
        missed += [] if meets_goal else [model.stem]
    if missed:
        sys.exit(f"over the goal: {', '.join(missed)}")


if __name__ == "__main__":
    main()
