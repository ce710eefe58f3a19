"""Speed, code, memory and compile time of TFLite models. Every run's outputs are compared with the NumPy reference.

python benchmarks/speed.py MODEL.tflite|FOLDER... [--on all|TARGET...] [--keep-channels] [--scaling] [--cores N]
                           [--l2 BYTES] [--optimize speed|memory] [--simulator 'COMMAND {elf} {flash}']

It prints a table for each target. A folder stands for its integer models. With --simulator each model runs on both
that and the built-in simulator, and with --scaling on one core too. The status is 1 if a model does not
compile or misses a goal.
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
from weighted import VECTOR_TARGETS, plain_and_weighted, random_inputs

from nntool.api import NNGraph, RunResult
from nntool.targets import DEFAULT_TARGET, TARGETS

MLPERF_TINY = ("ic_resnet8_int8", "kws_dscnn_int8", "vww_int8", "ad_int8")


def mlperf_goals(*goals: int) -> dict[str, int]:
    return dict(zip(MLPERF_TINY, goals, strict=True))


# The most that a cell may hold, by target, heading and case: a file's name, and any options.
GOALS = {
    ("gap8", "Cycles"): mlperf_goals(800_000, 235_000, 450_000, 76_000)
    | {
        "mobilenet_v1_025_uint8": 1_500_000,
        "mobilenet_v2_int8": 24_500_000,  # not reached yet, nor is the SSD's: docs/performance.md says why
        "mcunet_vww_int8": 1_400_000,
        "ssd_mobilenet_v3_int8": 15_500_000,
        "nano_unet_int8": 480_000,
        "transformer_csi_int8": 450_000,
        "mobilenet_v2_int8 keep_channels": 32_000_000,
        "vww_int8 keep_channels": 950_000,
        "mnist_lstm_int8": 75_000,
        "dtln_lstm_int8": 140_000,
        "ssd_head_uint8": 550_000,
    },
    ("pulp", "Cycles"): mlperf_goals(870_000, 260_000, 500_000, 82_000),
    ("rp2350", "Cycles"): mlperf_goals(13_500_000, 5_100_000, 8_300_000, 540_000),
    ("rv32", "Instructions"): mlperf_goals(25_000_000, 9_000_000, 14_500_000, 900_000)
    | {"vww_int8 keep_channels": 28_000_000},
    ("rvv", "Instructions"): mlperf_goals(3_300_000, 950_000, 2_000_000, 70_000),
    ("rvv", "Weighted"): {"ic_resnet8_int8": 6_500_000},
} | {(target, "Code"): dict.fromkeys(MLPERF_TINY, 40_000) for target in TARGETS}

Row = dict[str, Any]  # a table's cells by heading


class Costs(NamedTuple):
    """Of `nntool compile`, start-up included."""

    seconds: float
    peak_megabytes: float
    program_bytes: int | None  # that its example program loads, unless an operating system does


def models_in(path: Path) -> list[Path]:
    return [model for model in sorted(path.glob("*.tflite")) if is_integer(model)] if path.is_dir() else [path]


def is_integer(model: Path) -> bool:
    nodes = NNGraph.load_graph(model).steps()
    has_integers = any(node.out_qs[0].dtype.name in ("int8", "uint8", "int16") for node in nodes)
    return has_integers and not any(node.compute_load() and node.out_qs[0].is_float for node in nodes)


def checked_run(G: NNGraph, **options: Any) -> RunResult:
    inputs = random_inputs(G)
    result = G.run(inputs, **options)
    for actual, expected in zip(result.outputs, G.run(inputs, on="python").outputs, strict=True):
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max() * (expected.dtype.kind == "f")
        )
    return result


def project_costs(model: Path, target: str, options: dict[str, Any]) -> Costs | None:
    """Returns None if nntool refuses the model, which it then explains on standard error."""
    with tempfile.TemporaryDirectory() as directory:
        command = [Path(sys.executable).with_name("nntool"), "compile", model, "-o", directory, "--target", target]
        for name, value in options.items():
            command.append("--keep-channels" if name == "keep_channels" else f"--{name}={value}")
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            return None
        costs = Costs(time.perf_counter() - start, usage.ru_maxrss / 1024, None)
        if TARGETS[target].runner.is_native:
            return costs
        subprocess.run(["make", "-s", "-C", directory], check=True, stdout=subprocess.DEVNULL)
        (program,) = Path(directory).rglob("*.elf")
        return costs._replace(program_bytes=loaded_bytes(program.read_bytes()))


def loaded_bytes(elf: bytes) -> int:
    (table,), (entry_bytes, count) = struct.unpack_from("<I", elf, 28), struct.unpack_from("<HH", elf, 42)
    segments = (struct.unpack_from("<5I", elf, table + index * entry_bytes) for index in range(count))
    return sum(size for kind, *_, size in segments if kind == 1)


def measure(model: Path, target: str, costs: Costs, args: argparse.Namespace, options: dict[str, Any]) -> Row:
    G = NNGraph.load_graph(model)
    result = checked_run(G, on=target, **options)
    built_in = result.report
    report = checked_run(G, on=target, simulator=args.simulator, **options).report if args.simulator else built_in
    count = report.cycles or report.instructions
    row: Row = {"Model": f"`{model.stem}`", "MACs": report.macs}
    if count:
        row["Cycles" if report.cycles else "Instructions"] = count
    if report.milliseconds:
        row[f"ms at {report.clock_mhz:g} MHz"] = f"{report.milliseconds:,.2f}"
    if report.instructions and target in VECTOR_TARGETS and not args.simulator:
        row["Weighted"] = plain_and_weighted(G, target, **options)[1].instructions
    if count and args.simulator:
        row["Built-in"] = f"{(built_in.cycles or built_in.instructions) / count - 1:+.2%}"
    if report.cycles:
        row["Estimate"] = f"{sum(layer.estimated_cycles for layer in report.layers) / count - 1:+.0%}"
    if report.cycles and args.scaling:
        one_core = checked_run(G, on=target, **options | {"cores": 1}).report
        row["Against one core"] = f"{one_core.cycles / built_in.cycles:.2f}"
    if costs.program_bytes:
        row["Code"] = costs.program_bytes - result.plan.constant_bytes - result.plan.cached_bytes
    row |= {"Weights": report.memory["flash"], "Activations": report.memory["activations"], "L2": report.memory["l2"]}
    return row | {"Compile": f"{costs.seconds:.1f} s, {costs.peak_megabytes:.0f} MB"}


def missed_goals(case: str, target: str, row: Row) -> list[str]:
    goals = {heading: GOALS.get((target, heading), {}).get(case) for heading in row}
    return [
        f"{case} on {target} misses a goal: {heading} is {row[heading]:,}, over {goal:,}"
        for heading, goal in goals.items()
        if goal and row[heading] > goal
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--on", nargs="+", choices=["all", *TARGETS], default=[DEFAULT_TARGET.name])
    parser.add_argument("--keep-channels", action="store_true")
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--l2", type=int)
    parser.add_argument("--optimize", choices=["speed", "memory"])
    parser.add_argument("--simulator")
    args = parser.parse_args()
    targets = list(TARGETS) if "all" in args.on else args.on
    if args.simulator and len(targets) > 1:
        parser.error("--simulator runs the programs of one target")
    warnings.simplefilter("ignore")  # random inputs miss the ranges that models were made for
    options = {name: value for name in ("cores", "l2", "optimize", "keep_channels") if (value := getattr(args, name))}
    models = [model for path in args.models for model in models_in(path)]

    # First, while this process is small: a child's peak memory starts from its parent's.
    costs = {(model, target): project_costs(model, target, options) for target in targets for model in models}
    failures = [f"{model.stem} does not compile for {target}" for (model, target), cost in costs.items() if not cost]
    for target in targets:
        print(f"\n`{target}`\n")
        for number, model in enumerate(model for model in models if costs[model, target]):
            row = measure(model, target, costs[model, target], args, options)
            if number == 0:
                print(f"| {' | '.join(row)} |\n|---|{'---:|' * (len(row) - 1)}")
            cells = (cell if isinstance(cell, str) else f"{cell:,}" for cell in row.values())
            print(f"| {' | '.join(cells)} |", flush=True)
            failures += missed_goals(" ".join([model.stem, *options]), target, row)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
