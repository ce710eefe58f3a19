"""Defines the Fourier transform and the spectrogram in float. See fft_float.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph.ops import FftParameters, SpectrogramParameters
from nntool.kernels.base import CCall, CKernel, Fields
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Extent, Kernel, Operand, Sizes, Tile, dense_extents
from nntool.tiler.plan import Call

_OPERATION_CYCLES = 85  # for a sum or a product in software, with its share of the loop
_ROOT_OPERATIONS, _LOGARITHM_OPERATIONS = 6, 25
_BARRIER_CYCLES = 150  # with the wait for the core that has the most to do


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatFft(CKernel):
    """A FloatFft transforms whole rows, one after the other, and the cores share each."""

    bottleneck = "spectrum"

    function: str  # in C, without its prefix
    points: int  # of the complex transform
    other_operations: int  # in float, for a row, before and after that transform
    constants: Fields

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return 4 * WORD * self.points

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        radixes = _prime_factors(self.points)
        per_point = sum(8 * (radix - 1) if radix > 2 else 2 + 3 * (index > 1) for index, radix in enumerate(radixes))
        work = _OPERATION_CYCLES * (self.points * per_point + self.other_operations) // budget.cores
        return 100 + tile["row"] * (work + _BARRIER_CYCLES * (len(radixes) + 2))

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {**call.views, **call.lengths("row"), "scratch": call.scratch, **self.constants}
        return CCall(f"nn_{self.function}", "nn_float_fft_args", ("fft_float.h",), fields)


def _prime_factors(number: int) -> list[int]:
    factor = next((factor for factor in range(2, number + 1) if number % factor == 0), None)
    return [factor, *_prime_factors(number // factor)] if factor else []


def _roots(node: FftParameters | SpectrogramParameters, tensors: Tensors, length: int) -> Operand:
    return tensors.table(node, "roots", np.exp(-2j * np.pi * np.arange(length // 2 + 1) / length).astype("<c8"))


def _real_points(length: int) -> int:
    return length if length % 2 else length // 2


@lowers(FftParameters)
def lower_fft(node: FftParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a transform, whose rows may be real or complex on either side."""
    given, value_bytes = (node.in_dims[0][-1], WORD) if node.reads_samples else (node.in_dims[0][-2], 2 * WORD)
    rows = tensors.input(node).size // (given * value_bytes)
    operands = [
        Operand(name, buffer, dense_extents(buffer.size // rows, row=rows), buffer.size // rows, alignment=WORD)
        for name, buffer in (("input", tensors.input(node)), ("output", tensors.output(node)))
    ]
    constants: Fields = {"input_stride": given * value_bytes, "given": given, "length": node.length}
    constants |= {"outputs": node.bins, "gain": 1 / node.length}
    constants |= {"is_real": int(node.is_real), "is_inverse": int(node.is_inverse)}
    kernel = FloatFft(
        nests=((Axis("row", rows),),),
        operands=(*operands, _roots(node, tensors, node.length)),
        function="real_fft_float" if node.reads_samples else "complex_fft_float",
        points=_real_points(node.length) if node.reads_samples else node.length,
        other_operations=14 * node.bins if node.reads_samples else node.length,
        constants=constants,
    )
    return [kernel]


def lower_float_spectrogram(node: SpectrogramParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a spectrogram of float samples. A tile has frames of one signal, which it reads where they overlap."""
    samples, (frames, outputs), given = node.in_dims[0][-1], node.out_dims[0].shape[-2:], len(node.window)
    signals = node.in_dims[0].size() // samples
    framing = Extent("signal", signals, samples * WORD), Extent("row", samples, WORD, step=node.hop, window=given)
    results = dense_extents(outputs * WORD, signal=signals, row=frames)
    operands = [
        Operand("input", tensors.input(node), framing, WORD, alignment=WORD),
        Operand("output", tensors.output(node), results, outputs * WORD, alignment=WORD),
        _roots(node, tensors, node.fft_length),
        tensors.table(node, "window", np.array(node.window, "<f4")),
    ]
    weights = [weight for band in node.bands for weight in band.weights]
    if node.bands:
        counts = np.array([len(band.weights) for band in node.bands])
        records = np.column_stack([[band.first for band in node.bands], counts, counts.cumsum() - counts])
        operands.append(tensors.table(node, "bands", records.astype("<i4")))
        operands.append(tensors.table(node, "weights", np.array(weights or [0], "<f4")))
    constants: Fields = {"input_stride": node.hop * WORD, "given": given, "length": node.fft_length}
    constants |= {"outputs": outputs, "power": node.power}
    operations = given + node.bins * (17 + _ROOT_OPERATIONS * (node.power == 1)) + 2 * len(weights)
    if node.logarithm:
        constants |= {"has_logarithm": 1} | {name: float(value) for name, value in vars(node.logarithm).items()}
        operations += _LOGARITHM_OPERATIONS * outputs
    kernel = FloatFft(
        nests=((Axis("signal", signals, single=True), Axis("row", frames)),),
        operands=tuple(operands),
        function="spectrogram_float",
        points=_real_points(node.fft_length),
        other_operations=operations,
        constants=constants,
    )
    return [kernel]
