"""Lists the inner loops of a spectrogram's steps."""

from nntool.kernels.base import XPULP, Microkernel, fastest, microkernels
from nntool.kernels.shared.vectors import vector_row
from nntool.options import Budget


def _loops(file: str, *loops: tuple[str, float, float | None, float]) -> list[Microkernel]:
    rows = []
    for symbol, portable, xpulp, vectors in loops:
        rows += [Microkernel(symbol, portable), vector_row(symbol, vectors, f"vector_{file}.h")]
        if xpulp:
            rows.append(Microkernel(symbol, xpulp, XPULP, f"xpulp/{file}.inc", f"nn_define_{symbol}"))
    return rows


# The cycles of a round in portable C, in XpulpV2 assembly if there is any, and with vectors.
LOOPS = microkernels(
    *_loops(
        "fixed_fourier",
        ("peak_of_samples", 4.5, 1.6, 0.2),  # a round is a sample
        ("window_points", 15, 15, 1.2),  # a point
        ("opening_2", 15, None, 2),  # a butterfly
        ("opening_4", 37, 45, 4.5),
        ("stage_3", 55, None, 8),
        ("stage_4", 66, 90, 9),
        ("stage_5", 165, 205, 20),
        ("measure_bins", 70, 63, 10),  # a bin
    ),
    *_loops(
        "fixed_levels",
        ("levels_of_bins", 35, 30, 6),  # a bin
        ("levels_of_power_1", 11, 13, 2.5),  # a weight
        ("levels_of_power_2", 12, 19, 2.5),
        ("write_steps", 45, 35, 6),  # an output
        ("write_floats", 35, None, 6),
    ),
)


def fastest_loop(symbol: str, budget: Budget) -> Microkernel:
    """Returns a step's loop for the target. Portable C is counted in instructions, so it competes with no other."""
    rows = [row for row in LOOPS if row.symbol == symbol and row.features <= budget.target.tuned_for]
    return fastest([row for row in rows if row.features] or rows, budget)
