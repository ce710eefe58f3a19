"""Defines the discrete Fourier transform in float. A complex tensor has a last axis of 2: real and imaginary."""

from collections.abc import Sequence

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, types_rule
from nntool.graph.parameters import IMAGE, Example, rule
from nntool.graph.qtype import Array

MAX_FFT_LENGTH = 2**16


class FftParameters(OperatorParameters):
    """Transforms each row, filled up with zeros to `length`. The inverse divides by `length`, as NumPy's does.

    With `is_real` it turns [..., samples] into [..., length // 2 + 1, 2], and its inverse turns those bins into
    [..., length]. Otherwise it turns [..., values, 2] into [..., length, 2].
    """

    op_name = "fft"
    example = Example(IMAGE, length=6)

    length: int
    is_real: bool = True
    is_inverse: bool = False

    _check_types = types_rule("float32")

    @rule(f"the length must be 1 to {MAX_FFT_LENGTH:,}")
    def _check_length(self) -> str | None:
        return None if 1 <= self.length <= MAX_FFT_LENGTH else f"{self.length:,}"

    @property
    def reads_samples(self) -> bool:
        return self.is_real and not self.is_inverse

    @property
    def writes_samples(self) -> bool:
        return self.is_real and self.is_inverse

    @property
    def bins(self) -> int:
        return self.length // 2 + 1 if self.is_real else self.length

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        shape = [*in_dims[0].shape, *[2] * self.reads_samples]
        most = self.bins if self.is_inverse else self.length
        if len(shape) < 2 or shape[-1] != 2 or shape[-2] > most:
            kind = "real" if self.reads_samples else "complex"
            raise DimError(f"an input of shape {in_dims[0]} does not have rows of at most {most} {kind} values")
        return [Dim.unnamed([*shape[:-2], *([self.length] if self.writes_samples else [self.bins, 2])])]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        values = np.ascontiguousarray(inputs[0], np.float32)
        rows = values if self.reads_samples else values.view(np.complex64)[..., 0]
        if self.writes_samples:
            return [np.fft.irfft(rows, self.length).astype(np.float32)]
        result = (np.fft.ifft if self.is_inverse else np.fft.fft)(rows, self.length)[..., : self.bins]
        return [np.stack([result.real, result.imag], axis=-1).astype(np.float32)]
