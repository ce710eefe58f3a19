"""The functions that the user has registered for operators that nntool does not know, and what they are told."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.qtype import Array, QType


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's shape and type. A real value is (stored - zero_point) * scale."""

    shape: tuple[int, ...]
    _qtype: QType = field(repr=False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._qtype.dtype

    @property
    def scale(self) -> float | Array:
        """An array for a constant with a scale for each channel."""
        return self._qtype.scale if self._qtype.is_per_channel else self._qtype.tensor_scale

    @property
    def zero_point(self) -> int | Array:
        return self._qtype.zero_point if self._qtype.is_per_channel else self._qtype.tensor_zero_point

    @property
    def scaled_axis(self) -> int | None:
        """The axis of those channels."""
        return self._qtype.quantized_dimension

    def quantize(self, real: ArrayLike) -> Array:
        """Stored values for real ones: rounded away from zero at ties, and saturated."""
        return self._qtype.quantize(real)

    def dequantize(self, stored: ArrayLike) -> Array:
        """Real values, as float32, for stored ones."""
        return self._qtype.dequantize(stored)


@dataclass(frozen=True)
class OperatorInfo:
    """One use of an operator. An optional input that is left out, and an output of unknown shape, are None."""

    name: str
    node: str
    attributes: Mapping[str, Any]
    custom_options: bytes
    inputs: Sequence[TensorInfo | None]
    outputs: Sequence[TensorInfo | None]


@dataclass(frozen=True, kw_only=True)
class Registration:
    numpy: Callable[..., Any] | None = None
    c_function: str | None = None
    c_sources: tuple[Path, ...] = ()
    parallel: bool = False
    scratch_bytes: int = 0
    takes_integers: bool = False
    output_shapes: Callable[[OperatorInfo], Sequence[Sequence[int]]] | None = None


REGISTRATIONS: dict[str, Registration] = {}  # by the operator's name; no graph or state holds any code
