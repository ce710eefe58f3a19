"""Defines the operator that finds the largest or smallest values of each row."""

from collections.abc import Sequence

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, types_rule
from nntool.graph.parameters import IMAGE, Example
from nntool.graph.qtype import Array, QType


class TopKParameters(OperatorParameters):
    """Gives the `k` largest or smallest values along the last axis, best first, and their indexes as int32.

    Of equal values the earlier comes first. NaN comes last.
    """

    op_name = "top_k"
    keeps_type = selects_values = True
    example = Example(IMAGE, k=3)

    k: int
    seeks_max: bool = True

    _check_types = types_rule("float32", "int8", "uint8", "int16", "int32")

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        shape = in_dims[0].shape
        if not shape or not 0 <= self.k <= shape[-1]:
            raise DimError(f"the last axis of shape {in_dims[0]} does not have {self.k} values")
        self.out_qs = [self.out_qs[0], QType(np.int32)]
        return [Dim.unnamed([*shape[:-1], self.k])] * 2

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        keys = inputs[0].astype(np.float64) * (-1 if self.seeks_max else 1)
        indexes = np.argsort(keys, kind="stable")[..., : self.k]
        return [np.take_along_axis(inputs[0], indexes, -1), indexes.astype(np.int32)]
