"""Looking values up by index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.layout import MoveParameters, checked_axis
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array, QType


@dataclass(eq=False, repr=False, kw_only=True)
class GatherParameters(MoveParameters):
    """Takes the entries of the first input along `axis` that the second names. They share `batch_dims` leading axes.

    An index outside the axis takes the nearest entry.
    """

    op_name = "gather"
    input_count = 2

    axis: int = 0
    batch_dims: int = 0

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], *self.out_qs]

    def input_role(self, index: int) -> str:
        return ("table", "indices")[index]

    @rule("indices must be int16, int32 or int64")
    def _check_index_type(self) -> str | None:
        name = self.in_qs[1].dtype.name
        return None if name in ("int16", "int32", "int64") else name

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        table, indices = (dim.shape for dim in in_dims)
        axis = self.axis = checked_axis(self.axis, len(table))
        shared = self.batch_dims + (len(indices) if self.batch_dims < 0 else 0)
        if not 0 <= shared <= min(axis, len(indices)) or table[:shared] != indices[:shared]:
            raise DimError(f"shapes {in_dims[0]} and {in_dims[1]} do not share {shared} axes before axis {axis}")
        self.batch_dims = shared
        return [Dim.unnamed([*table[:axis], *indices[shared:], *table[axis + 1 :]])]

    def table_shape(self) -> tuple[int, int, int, int]:
        """The first input as batches, planes, entries and the values of an entry."""
        shape, axis, shared = self.in_dims[0].shape, self.axis, self.batch_dims
        return math.prod(shape[:shared]), math.prod(shape[shared:axis]), shape[axis], math.prod(shape[axis + 1 :])

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        table = inputs[0].reshape(self.table_shape())
        indices = inputs[1].astype(np.int64).reshape(len(table), 1, -1, 1).clip(0, table.shape[2] - 1)
        return [np.take_along_axis(table, indices, 2).reshape(self.out_dims[0].shape)]
