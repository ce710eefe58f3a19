"""Defines the kernel of the single Signal operators. See signal_stages.h and signal_fft.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, ops
from nntool.graph.ops.fixed_fft import twiddles
from nntool.graph.ops.micro_stages import log_corrections
from nntool.kernels.base import CCall, CKernel, Field, Fields
from nntool.kernels.micro_features.kernel import noise_reduction_fields
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Buffer, Kernel, Operand, Sizes, Tile, dense_extents
from nntool.tiler.plan import Call

_OUTPUT_CYCLES = {
    "signal_window": 16,
    "signal_auto_scale": 10,
    "signal_energy": 18,
    "signal_filter_bank": 25,
    "signal_square_root": 115,
    "signal_noise_reduction": 60,
    "signal_gain_control": 65,
    "signal_log": 60,
}
_PEAK_CYCLES, _WEIGHT_CYCLES, _BARRIER_CYCLES = 10, 16, 200
_POINT_CYCLES = {16: 42, 32: 80}  # in each pass of a transform, by its bits


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalStage(CKernel):
    """A SignalStage computes a Signal operator row by row, and the cores share each."""

    bottleneck = "spectrum"

    node: ops.SignalParameters
    constants: Fields

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        node, rows = self.node, self.axes["row"].size
        if isinstance(node, ops.SignalFftParameters):
            passes = (node.length.bit_length() + 3) // 2  # with those that place and mirror the points
            each = _POINT_CYCLES[node.bits] * node.length // 2 // budget.cores + _BARRIER_CYCLES * (budget.cores > 1)
            return 100 + tile["row"] * passes * each
        outputs = node.out_dims[0].size() // rows
        shared = _OUTPUT_CYCLES[node.op_name] * outputs
        if isinstance(node, ops.SignalFilterBankParameters):
            shared += _WEIGHT_CYCLES * sum(len(band.weights) for band in node.bands)
        search = _PEAK_CYCLES * outputs if isinstance(node, ops.SignalAutoScaleParameters) else 0
        return 100 + tile["row"] * (search + shared // budget.cores)

    def describe(self, call: Call, budget: Budget) -> CCall:
        node, fields = self.node, {**call.views, **self.constants}
        if isinstance(node, ops.SignalFftParameters):
            return CCall(f"nn_signal_fft_int{node.bits}", "nn_fixed_fft_args", ("signal_fft.h",), fields)
        return CCall(f"nn_{node.op_name}", "nn_signal_args", ("signal_stages.h",), fields)


def _stage(
    node: ops.SignalParameters, tensors: Tensors, table: Array | None = None, rows: int = 1, **constants: Field
) -> list[Kernel]:
    def in_rows(name: str, buffer: Buffer, item: int) -> Operand:
        size = buffer.size // rows
        return Operand(name, buffer, dense_extents(size, row=rows), size, alignment=min(item, WORD))

    operands = [
        in_rows("output", tensors.output(node), node.out_qs[0].dtype.itemsize),
        in_rows("input", tensors.input(node), node.in_qs[0].dtype.itemsize),
    ]
    if node.state_updates():
        tensors.alias(node, output=1, input=1)
        state = tensors.input(node, 1)
        operands.append(Operand("noise", state, (), state.size, alignment=WORD, is_updated=True))
    elif len(node.in_qs) > 1:
        operands.append(in_rows("second_input", tensors.input(node, 1), WORD))
    elif len(node.out_qs) > 1:
        operands.append(in_rows("output_shift", tensors.output(node, 1), WORD))
    if table is not None:
        operands.append(tensors.table(node, "table", table))
    constants = {"count": node.out_dims[0].size() // rows} | constants
    nests = ((Axis("row", rows, single=True),),)
    return [SignalStage(nests=nests, operands=tuple(operands), node=node, constants=constants)]


@lowers(ops.SignalParameters)
def lower_signal(node: ops.SignalParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a Signal operator, with its table and its settings."""
    match node:
        case ops.SignalWindowParameters():
            rows = node.in_dims[0].size() // len(node.window)
            return _stage(node, tensors, np.array(node.window, "<i2"), rows, shift=node.shift)
        case ops.SignalFftParameters():
            points, given = node.length // 2, node.in_dims[0][-1]
            turns = np.append(np.arange(points) / points, np.arange(1, points // 2 + 1) / node.length + 0.25)
            table = twiddles(-turns if node.is_inverse else turns, node.bits).astype(node.in_qs[0].dtype)
            rows = node.in_dims[0].size() // given
            return _stage(node, tensors, table, rows, count=points, given=given, is_inverse=int(node.is_inverse))
        case ops.SignalEnergyParameters():
            return _stage(node, tensors, start=node.start, stop=node.stop)
        case ops.SignalFilterBankParameters():
            counts = np.array([len(band.weights) for band in node.bands])
            places = 3 * len(counts) + np.cumsum(counts) - counts
            records = np.stack([[band.first for band in node.bands], counts, places], axis=-1).ravel()
            return _stage(node, tensors, np.hstack([records, *(band.weights for band in node.bands)]).astype("<i4"))
        case ops.SignalNoiseReductionParameters():
            return _stage(node, tensors, noise_reduction=noise_reduction_fields(node.noise_reduction))
        case ops.SignalGainControlParameters(gain_control=control):
            return _stage(node, tensors, np.array(control.table, "<i2"), shift=control.snr_shift)
        case ops.SignalLogParameters():
            return _stage(node, tensors, log_corrections().astype("<i2"), shift=node.correction_bits, scale=node.scale)
    return _stage(node, tensors)
