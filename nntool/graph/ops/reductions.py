"""Reductions over any set of axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.fixed_point import multiply_by_quantized_multiplier, quantize_multiplier, wrap_int32
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class GlobalPoolingParameters(OperatorParameters):
    """The mean. `axis` counts the batch axis; once shapes are known it is sorted, distinct and not negative."""

    op_name = "global_average_pool"

    pool_type: str = "average"
    axis: tuple[int, ...]
    keep_dims: bool = False

    @rule("the reduction must be an average")
    def _check_pool_type(self) -> str | None:
        return None if self.pool_type == "average" else self.pool_type

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        dim = in_dims[0]
        for axis in self.axis:
            if not -dim.rank <= axis < dim.rank:
                raise DimError(f"an input of shape {dim} has no axis {axis}")
        self.axis = tuple(sorted({axis % dim.rank for axis in self.axis}))
        if not self.keep_dims:
            return [Dim.unnamed(size for axis, size in enumerate(dim) if axis not in self.axis)]
        shape = [1 if axis in self.axis else size for axis, size in enumerate(dim)]
        return [Dim(shape, dim.keys if dim.is_named else None, is_ordered=True)]

    @property
    def count(self) -> int:
        """How many inputs make one output."""
        return self.in_dims[0].size() // self.out_dims[0].size()

    def rescale_factors(self) -> float:
        return self.in_qs[0].tensor_scale / self.out_qs[0].tensor_scale

    def multiplier(self) -> tuple[int, int]:
        """The multiplier and shift from `sum(input - zero point)` to output steps. It may be below 2**30."""
        multiplier, shift = quantize_multiplier(self.rescale_factors())
        headroom = min(self.count.bit_length() - 1, 31 + shift)
        return (multiplier << headroom) // self.count, shift - headroom

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.is_float:
            return self._clamp(inputs[0].mean(self.axis, np.float64, keepdims=self.keep_dims))
        sums = wrap_int32(self._input_steps(0, inputs[0]).sum(self.axis, keepdims=self.keep_dims))
        return self._store_steps(multiply_by_quantized_multiplier(sums, *self.multiplier()))
