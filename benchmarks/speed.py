"""Cycles, code, memory and compile time of TFLite models. Every run's outputs are compared with the NumPy reference.

python benchmarks/speed.py MODEL.tflite|FOLDER... [--on gap8|rv32] [--keep-channels] [--scaling] [--cores N]
                           [--l2 BYTES] [--optimize speed|memory] [--simulator 'COMMAND {elf} {flash}']

A folder stands for its integer models. With --simulator each model runs on both that and the built-in simulator, and
with --scaling on one core too. The status is 1 if a model misses a goal.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nntool.api import NNGraph, Report

# By file name, with default budgets: cycles on 8 cores, and instructions on one hart.
GOALS = {
    "gap8": {
        "ic_resnet8_int8": 1_000_000,
        "vww_int8": 950_000,
        "kws_dscnn_int8": 320_000,
        "ad_int8": 76_000,
        "mobilenet_v1_025_uint8": 1_900_000,
        "mobilenet_v2_int8": 32_000_000,
        "mnist_lstm_int8": 120_000,
        "dtln_lstm_int8": 140_000,
        "ssd_head_uint8": 550_000,
    },
    "rv32": {"ic_resnet8_int8": 39_000_000, "vww_int8": 28_000_000, "kws_dscnn_int8": 9_600_000, "ad_int8": 950_000},
}
MLPERF_CODE_BYTES = 40_000


class Costs(NamedTuple):
    """Of `nntool compile`, start-up included."""

    seconds: float
    peak_megabytes: float
    program_bytes: int  # that its example program loads


def models_in(path: Path) -> list[Path]:
    return [model for model in sorted(path.glob("*.tflite")) if is_integer(model)] if path.is_dir() else [path]


def is_integer(model: Path) -> bool:
    nodes = NNGraph.load_graph(model).steps()
    has_integers = any(node.out_qs[0].dtype.name in ("int8", "uint8", "int16") for node in nodes)
    return has_integers and not any(node.compute_load() and node.out_qs[0].is_float for node in nodes)


def random_inputs(G: NNGraph) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [
        node.out_qs[0].quantize(rng.normal(size=node.out_dims[0].shape))
        if node.out_qs[0].is_float
        else rng.integers(*node.out_qs[0].limits, node.out_dims[0].shape, node.out_qs[0].dtype, endpoint=True)
        for node in G.input_nodes()
    ]


def checked_report(G: NNGraph, **options: Any) -> Report:
    inputs = random_inputs(G)
    result = G.run(inputs, **options)
    for actual, expected in zip(result.outputs, G.run(inputs, on="python").outputs, strict=True):
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max() * (expected.dtype.kind == "f")
        )
    return result.report


def project_costs(model: Path, target: str, options: dict[str, Any]) -> Costs:
    with tempfile.TemporaryDirectory() as directory:
        command = [Path(sys.executable).with_name("nntool"), "compile", model, "-o", directory, "--target", target]
        for name, value in options.items():
            command.append("--keep-channels" if name == "keep_channels" else f"--{name}={value}")
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{model} does not compile")
        subprocess.run(["make", "-s", "-C", directory], check=True, stdout=subprocess.DEVNULL)
        (program,) = Path(directory).rglob("*.elf")
        return Costs(seconds, usage.ru_maxrss / 1024, loaded_bytes(program.read_bytes()))


def loaded_bytes(elf: bytes) -> int:
    (table,), (entry_bytes, count) = struct.unpack_from("<I", elf, 28), struct.unpack_from("<HH", elf, 42)
    segments = (struct.unpack_from("<5I", elf, table + index * entry_bytes) for index in range(count))
    return sum(size for kind, *_, size in segments if kind == 1)


def measure(
    model: Path, costs: Costs, args: argparse.Namespace, options: dict[str, Any]
) -> tuple[dict[str, str], bool]:
    """The table's cells by heading, and whether the model meets its goals."""
    G = NNGraph.load_graph(model)
    report = checked_report(G, on=args.on, **options)
    count = report.cycles or report.instructions
    row = {"Model": f"`{model.stem}`", "MACs": f"{report.macs:,}"}
    if args.simulator:
        built_in, count = count, checked_report(G, on=args.on, simulator=args.simulator, **options).cycles
    row["Cycles" if report.cycles else "Instructions"] = f"{count:,}"
    if args.simulator:
        row["Built-in"] = f"{built_in / count - 1:+.2%}"
    if report.cycles:
        row["Estimate"] = f"{sum(layer.estimated_cycles for layer in report.layers) / count - 1:+.0%}"
    if args.scaling:
        row["Against one core"] = (
            f"{checked_report(G, on=args.on, **options | {'cores': 1}).cycles / report.cycles:.2f}"
        )
    code = costs.program_bytes - report.memory_map["flash"]["linked_constants"]
    row |= {"Code": f"{code:,}", "Weights": f"{report.memory['flash']:,}"}
    row |= {
        "Activations": f"{report.memory['activations']:,}",
        "Compile": f"{costs.seconds:.1f} s, {costs.peak_megabytes:.0f} MB",
    }
    is_small = model.stem not in GOALS["rv32"] or code <= MLPERF_CODE_BYTES
    has_goals = options.keys() <= {"keep_channels"}
    return row, not has_goals or (is_small and count <= GOALS[args.on].get(model.stem, count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--on", choices=list(GOALS), default="gap8")
    parser.add_argument("--keep-channels", action="store_true")
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--l2", type=int)
    parser.add_argument("--optimize", choices=["speed", "memory"])
    parser.add_argument("--simulator")
    args = parser.parse_args()
    if args.scaling and args.on != "gap8":
        parser.error("--scaling compares cycles on GAP8's cores, so it needs --on gap8")
    warnings.simplefilter("ignore")  # random inputs miss the ranges that models were made for
    options = {name: value for name in ("cores", "l2", "optimize", "keep_channels") if (value := getattr(args, name))}
    models = [model for path in args.models for model in models_in(path)]

    # First, while this process is small: a child's peak memory starts from its parent's.
    costs = {model: project_costs(model, args.on, options) for model in models}
    missed = []
    for number, model in enumerate(models):
        row, meets_goal = measure(model, costs[model], args, options)
        if number == 0:
            print(f"| {' | '.join(row)} |\n|---|{'---:|' * (len(row) - 1)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
        missed += [] if meets_goal else [model.stem]
    if missed:
        sys.exit(f"over the goal: {', '.join(missed)}")


if __name__ == "__main__":
    main()
