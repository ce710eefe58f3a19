"""Defines the step from the logarithms of a spectrogram to cepstral coefficients, in integers."""

from collections.abc import Sequence

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, type_names
from nntool.graph.parameters import IMAGE, Example, rule
from nntool.graph.qtype import Array

_LARGEST_SHIFT = 12


class CepstrumParameters(OperatorParameters):
    """Multiplies rows of levels by a `transform` of [coefficients, bands], and adds `bias`.

    Unlike a dense layer it has int16 weights, since levels lie far from zero, and writes any integer type.
    """

    op_name = "cepstrum"
    is_quantizable = False
    example = Example(IMAGE, transform=((0.5, 0.5, 0.5, 0.5), (0.65, 0.27, -0.27, -0.65)), bias=0.25)

    transform: tuple[tuple[float, ...], ...]
    bias: float = 0.0

    @rule("the input must be int16 with zero point 0, and the output int8, uint8 or int16")
    def _check_types(self) -> str | None:
        source, target = self.activation_qs()
        fits = source.dtype == np.int16 and target.dtype.name in ("int8", "uint8", "int16")
        return None if fits and not source.zero_point.any() else type_names(self.activation_qs())

    @rule("the factor from sums to output steps must be below 1/8")
    def _check_rescale(self) -> str | None:
        return None if (largest := self.rescale_factors().max()) < 1 / 8 else f"{largest:.3g}"

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        coefficients, bands = np.shape(self.transform)
        if in_dims[0].shape[-1:] != [bands]:
            raise DimError(f"an input of shape {in_dims[0]} does not have {bands} bands")
        return [Dim.unnamed([*in_dims[0].shape[:-1], coefficients])]

    def _weight_scales(self) -> Array:
        """Returns for each row the finest scale at which its weights fit in int16, and its sum in int32."""
        sizes = np.abs(self.transform)
        return np.asarray(np.maximum(sizes.max(axis=1) / 32767, sizes.sum(axis=1) / (65535 - sizes.shape[1])) + 1e-30)

    def weights(self) -> Array:
        return np.asarray(np.rint(self.transform / self._weight_scales()[:, None]), np.int16)

    def rescale_factors(self) -> Array:
        return self._weight_scales() * self.in_qs[0].tensor_scale / self.out_qs[0].tensor_scale

    def scaling(self) -> tuple[Array, int, int]:
        """Returns the constants of `((sum * multiplier >> 32) + offset) >> shift`. Each row has its own multiplier."""
        factors, target = self.rescale_factors(), self.out_qs[0]
        shift = min(int(-np.log2(factors.max())) - 2, _LARGEST_SHIFT)
        offset = (self.bias / target.tensor_scale + target.tensor_zero_point + 0.5) * 2**shift
        return np.rint(factors * 2.0 ** (32 + shift)).astype(np.int32), round(np.clip(offset, -(2**30), 2**30)), shift

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        multipliers, offset, shift = self.scaling()
        sums = inputs[0].astype(np.int64) @ self.weights().T
        return self._clamp(((sums * multipliers >> 32) + offset) >> shift)
