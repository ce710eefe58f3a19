"""How compile time grows with a graph: inverted residual blocks or parallel branches, and ten times as many.

python -m benchmarks.scaling [--blocks 5] [--shape chain|joined|summed] [--target gap8|rv32] [--optimize speed|memory]

It builds its models with the tests' builder, so run it from the checkout with the `test` extra installed.
"""

import argparse
import contextlib
import functools
import io
import tempfile
import time
from pathlib import Path

from nntool.shell.main import main as nntool
from tests.models.builder import ModelBuilder


def chain(blocks: int) -> bytes:
    b = ModelBuilder()
    shape = (1, 32, 32, 16)
    x = b.input(shape)
    for _ in range(blocks):
        wide = b.conv(x, 64, (1, 1), activation="RELU")
        wide.shape = (*shape[:3], 64)
        filtered = b.depthwise(wide, activation="RELU")
        filtered.shape = wide.shape
        x = b.op("ADD", [x, b.conv(filtered, 16, (1, 1))])
        x.shape = shape
    return b.build([x])


def branches(b: ModelBuilder, count: int) -> list:
    x = b.input((1, 8, 8, 8))
    results = [b.conv(x, 4, activation="RELU") for _ in range(count)]
    for result in results:
        result.shape = (1, 8, 8, 4)
    return results


def joined(blocks: int) -> bytes:
    b = ModelBuilder()
    return b.build([b.op("CONCATENATION", branches(b, blocks), axis=3)])


def summed(blocks: int) -> bytes:
    b = ModelBuilder()
    return b.build([functools.reduce(lambda total, branch: b.op("ADD", [total, branch]), branches(b, blocks))])


SHAPES = {"chain": chain, "joined": joined, "summed": summed}


def seconds_to_compile(blocks: int, args: argparse.Namespace) -> float:
    """Processor time of the command, without Python's start-up and imports."""
    with tempfile.TemporaryDirectory() as directory:
        model = Path(directory, "chain.tflite")
        model.write_bytes(SHAPES[args.shape](blocks))
        options = ["--target", args.target, "--optimize", args.optimize]
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            if nntool(["compile", str(model), "-o", f"{directory}/project", *options]):
                raise SystemExit(1)
        return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--blocks", type=int, default=5)
    parser.add_argument("--shape", choices=SHAPES, default="chain")
    parser.add_argument("--target", default="gap8")
    parser.add_argument("--optimize", default="speed")
    args = parser.parse_args()
    seconds_to_compile(1, args)  # loads the templates
    for blocks in (args.blocks, 10 * args.blocks):
        print(f"{blocks} blocks: {seconds_to_compile(blocks, args):.2f} s", flush=True)


if __name__ == "__main__":
    main()
