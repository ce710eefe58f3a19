"""Takes the products of a recurrent layer's input out of its loop over time. See input_products.h."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.dense.kernel import DOT_CHANNELS
from nntool.kernels.shared.packing import join_records
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Buffer, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, dense_operand
from nntool.tiler.plan import Call
from nntool.tiler.tiling import full_cycles, least_l1_bytes

DOT_PAIR = microkernels(  # a round is a word of each of two steps
    Microkernel("dot_pair", 92, channels=DOT_CHANNELS),
    Microkernel("dot_pair", 15, XPULP, "xpulp/dot_pair.inc", "nn_define_dot_pair", channels=DOT_CHANNELS),
)
_LEAST_GAIN = 0.05  # that is worth a tensor of totals, which is several times the layer's output


@dataclass(frozen=True, eq=False, kw_only=True)
class InputProducts(CKernel):
    """An InputProducts multiplies all steps' inputs by the weights, and rescales the sums as its layer would."""

    is_litert: bool

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        products = fastest(DOT_PAIR, budget).cycles * ceil_div(self.operand("input").item, WORD)
        pairs = ceil_div(ceil_div(tile["time"], 2) * tile["unit"], budget.cores)
        return 100 + pairs * (products + (300 if self.is_litert else 220))

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {
            "input": call.views["input"],
            "output": call.views["output"],
            "steps": call.spans["time"].length,
            "blocks": call.spans["unit"].length,
            "depth": self.operand("input").item,
            "input_stride": call.stride("input", "time"),
            "output_stride": call.stride("output", "time"),
            "weights": call.views["weights"],
            "record_bytes": self.operand("weights").item,
            "factors": call.views.get("factors"),
        }
        function = "nn_litert_input_products" if self.is_litert else "nn_fixed_input_products"
        dot_pair = {"dot_pair": fastest(DOT_PAIR, budget)}
        return CCall(function, "nn_input_products_args", ("input_products.h",), fields, dot_pair)


def fused_or_split(
    node: RecurrentParameters,
    tensors: Tensors,
    recurrence: Callable[[Array, Buffer | None], Kernel],
    of_input: Array,
    of_state: Array,
    factors: Array | None = None,
) -> list[Kernel]:
    """Returns one kernel for an integer layer or, if that is faster, one for the input's products and one more.

    `recurrence` makes a kernel from its records and the totals that replace its input, if any. A record joins a row of
    `of_input` and one of `of_state`. Only LiteRT's LSTM has `factors`.
    """
    fused, budget = recurrence(join_records(1, of_input, of_state), None), tensors.budget
    steps, units = node.n_cells * node.n_batches, len(of_input)
    if steps == 1 or node.in_qs[0].dtype != np.int8 or not tensors.may_grow_weights or has_vectors(budget):
        return [fused]
    block_bytes = DOT_CHANNELS * (WORD if factors is None else 2)
    totals = Buffer(f"{node.name} input products", steps * units * block_bytes)
    operands = (
        dense_operand("output", totals, block_bytes, time=steps, unit=units),
        Operand("input", tensors.input(node), dense_extents(node.n_inputs, time=steps), node.n_inputs),
        tensors.table(node, "weights", of_input, ("unit", 1)),
        *([] if factors is None else [tensors.table(node, "factors", factors)]),
    )
    nests = (Axis("time", steps, granule=2),), (Axis("unit", units),)
    split = [InputProducts(nests=nests, operands=operands, is_litert=factors is not None), recurrence(of_state, totals)]
    if any(least_l1_bytes(kernel, budget) > budget.l1 for kernel in (fused, *split)):
        return [fused]
    cycles = sum(full_cycles(kernel, budget) for kernel in split)
    return split if cycles < (1 - _LEAST_GAIN) * full_cycles(fused, budget) else [fused]
