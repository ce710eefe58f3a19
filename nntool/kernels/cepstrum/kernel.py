"""Defines the kernel that turns levels into cepstral coefficients. See cepstrum.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph.ops.cepstrum import CepstrumParameters
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.packing import join_records
from nntool.kernels.shared.vectors import vector_row
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, dense_operand
from nntool.tiler.plan import Call

DOT = microkernels(  # a round is a product
    Microkernel("dot_halves", 5),
    Microkernel("dot_halves", 1.6, XPULP, "xpulp/cepstrum.inc", "nn_define_dot_halves"),
    vector_row("dot_halves", 0.5, "vector_cepstrum.h"),
)
_ITEM = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Cepstrum(CKernel):
    """A Cepstrum gives each core a share of the coefficients of all frames."""

    node: CepstrumParameters

    bottleneck = "spectrum"

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        each = 50 + round(fastest(DOT, budget).cycles * self.node.in_dims[0].shape[-1])
        return 100 + ceil_div(tile["frame"] * tile["coefficient"], budget.cores) * each

    def describe(self, call: Call, budget: Budget) -> CCall:
        (_, offset, shift), (low, high) = self.node.scaling(), self.node.output_range()
        fields: Fields = {
            **call.views,
            **call.lengths("frame", "coefficient"),
            **{f"{name}_stride": call.stride(name, "frame") for name in ("input", "output")},
            "weights_stride": call.stride("weights", "coefficient"),
            "bands": self.node.in_dims[0].shape[-1],
            "output_bytes": self.operand("output").item,
            **{"offset": offset, "shift": shift, "low": low, "high": high},
        }
        return CCall("nn_cepstrum", "nn_cepstrum_args", ("cepstrum.h",), fields, {"dot": fastest(DOT, budget)})


@lowers(CepstrumParameters)
def lower_cepstrum(node: CepstrumParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers the transform, with a record of the multiplier and the weights for each coefficient."""
    coefficients, bands = np.shape(node.transform)
    frames, item = node.in_dims[0].size() // bands, node.out_qs[0].dtype.itemsize
    records = join_records(1, node.scaling()[0][:, None], node.weights())
    operands = (
        Operand(
            "input", tensors.input(node), dense_extents(bands * _ITEM, frame=frames), bands * _ITEM, alignment=_ITEM
        ),
        dense_operand("output", tensors.output(node), item, frame=frames, coefficient=coefficients),
        tensors.table(node, "weights", np.pad(records, [(0, 0), (0, -records.shape[1] % WORD)]), ("coefficient", 1)),
    )
    nests = (Axis("frame", frames),), (Axis("coefficient", coefficients),)
    return [Cepstrum(nests=nests, operands=operands, node=node)]
