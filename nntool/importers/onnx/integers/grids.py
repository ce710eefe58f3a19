"""The scales of a model's quantized constants, and the integers that they give back for real values."""

from dataclasses import dataclass, field

import numpy as np

from nntool.graph import Array, QType
from nntool.graph.retyping import Stored

_FIRST_COLUMNS = 8  # a look at so many rules out nearly every grid of another constant


def lies_on(real: Array, qtype: QType) -> bool:
    """Whether the type holds every value exactly."""
    return np.array_equal(qtype.dequantize(qtype.quantize(real)), real)


@dataclass
class Grids:
    """Converters transpose, flip and split real weights as they like: the values alone find their grid again."""

    _types: list[tuple[int, QType]] = field(default_factory=list)  # each with its constant's size

    def note(self, stored: Array, scale: Array, zero_point: Array) -> None:
        """The scale and zero point broadcast to the constant."""
        steps = stored.astype(np.int64) - zero_point
        if steps.size and steps.min() >= -128 and steps.max() < 128:
            self._types.append((stored.size, QType(np.int8, scale, 0, 0)))
        elif stored.dtype.itemsize == 1:
            shift = 128 * (stored.dtype == np.uint8)
            self._types.append((stored.size, QType(np.int8, scale, zero_point - shift, 0)))

    def find(self, real: Array, *, per_channel: bool = False) -> Stored | None:
        """Exactly these values in int8. With `per_channel`, each index of the first axis may have its own scale."""
        rows = real.reshape(len(real) if per_channel else 1, -1)
        for _, qtype in sorted(self._types, key=lambda each: each[0] != real.size):
            if qtype.scale.size in (1, len(rows)) and lies_on(rows[:, :_FIRST_COLUMNS], qtype) and lies_on(rows, qtype):
                return qtype.quantize(real), qtype
        return None
