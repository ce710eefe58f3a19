"""The product of two tensors of matrices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.products import ProductParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array, QType


@dataclass(eq=False, repr=False, kw_only=True)
class MatMulOpParameters(ProductParameters):
    """The leading axes broadcast. `transposed` says, for each input, whether its matrices are transposed first."""

    op_name = "matmul"
    input_count = 2

    transposed: tuple[bool, bool] = (False, False)

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    @rule("the second input must have one scale, and the first one's type or int8 beside int16")
    def _check_second(self) -> str | None:
        first, second = (qtype.dtype.name for qtype in self.in_qs)
        if self.in_qs[1].is_per_channel:
            return f"{self.in_qs[1].scale.size} scales"
        return None if first == second or (first, second) == ("int16", "int8") else f"{first} and {second}"

    @property
    def has_long_sums(self) -> bool:
        return bool(self.out_qs[0].dtype == np.int16)

    @property
    def depth(self) -> int:
        return self.in_dims[0].shape[-2 if self.transposed[0] else -1]

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if min(dim.rank for dim in in_dims) < 2:
            raise DimError(f"inputs of shapes {in_dims[0]} and {in_dims[1]} do not both hold matrices")
        (rows, depth), (other_depth, columns) = (
            dim.shape[-2:][:: -1 if flips else 1] for dim, flips in zip(in_dims, self.transposed, strict=True)
        )
        if depth != other_depth:
            raise DimError(f"matrices of {rows}x{depth} and {other_depth}x{columns} cannot be multiplied")
        return [Dim.unnamed([*Dim.broadcast([Dim.unnamed(dim.shape[:-2]) for dim in in_dims]), rows, columns])]

    def compute_load(self) -> int:
        return self.out_dims[0].size() * self.depth

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        first, second = (
            (values.swapaxes(-1, -2) if flips else values).astype(np.float64) - qtype.tensor_zero_point
            for values, flips, qtype in zip(inputs, self.transposed, self.in_qs, strict=True)
        )
        return self._store_sums(first @ second)
