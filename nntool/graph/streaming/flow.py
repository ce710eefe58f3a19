"""A flow says which steps of a whole window's tensor each run of the streamed graph has."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from nntool.errors import NNToolError
from nntool.graph import QType, Tensor


class StreamError(NNToolError):
    """A network cannot be streamed as asked. The text names the layer and the cause."""


def shape_of(tensor: Tensor) -> list[int]:
    """Returns a tensor's shape."""
    return tensor[0].out_dims[tensor[1]].shape


def qtype_of(tensor: Tensor) -> QType:
    """Returns a tensor's type."""
    return tensor[0].out_qs[tensor[1]]


def resized(shape: list[int], axis: int, *sizes: int) -> tuple[int, ...]:
    """Returns a shape with these sizes in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@dataclass(frozen=True)
class Flow:
    """A Flow stands for a tensor with a time axis. Run r has its steps from `start + r * count` on, in `tensor`.

    Steps count as in the whole window, so those below 0 mean nothing. Padding and cropping only change the numbers.
    """

    tensor: Tensor
    axis: int
    length: int  # the steps in the whole window
    causal: int  # how many of them, from the first, do not depend on padding after the window's end
    start: int = 0
    period: Fraction = Fraction(1)  # the input's steps for each of its own
    padded: int = 0  # the steps below this are padding, whatever `tensor` has for them
    # The tensor that was padded, and with what. Only layers that take each step on its own lead from there to `tensor`.
    padding: tuple[Tensor, float] | None = None
    end_padder: str = ""  # the layer that made `causal` less than `length`
    groups: int = 1  # a reshape merged time with the axes before it, so the axis has this many sequences in a row
    is_flattened: bool = False  # a reshape merged time with other axes into the last

    @property
    def shape(self) -> list[int]:
        return shape_of(self.tensor)

    @property
    def count(self) -> int:
        """Gives the steps in one run."""
        return self.shape[self.axis] // self.groups

    @property
    def is_last_axis(self) -> bool:
        return self.axis == len(self.shape) - 1

    @property
    def values_in_step(self) -> int:
        """Gives the size of the axes after time."""
        return math.prod(self.shape[self.axis + 1 :])

    def cropped(self, first: int, length: int) -> "Flow":
        """Returns the flow of `length` steps from `first` on."""
        causal, padded = min(self.causal - first, length), max(self.padded - first, 0)
        return replace(self, length=length, causal=causal, start=self.start - first, padded=padded)

    def repeated(self, times: int) -> "Flow":
        """Returns the numbers for a tensor that has so many steps for each of this one's."""
        length, causal, start, padded = (times * steps for steps in (self.length, self.causal, self.start, self.padded))
        return replace(self, length=length, causal=causal, start=start, padded=padded, period=self.period / times)

    def require_causal(self, steps: int | None = None) -> None:
        """Refuses a flow of which some of the first `steps`, or of all, depend on where the window ends."""
        if self.causal < (self.length if steps is None else steps):
            raise StreamError(
                f"{self.end_padder}: pads after the end of time, so results depend on steps that have yet to come. "
                "Train with causal padding, or with none"
            )


Value = Flow | Tensor  # a plain tensor of the streamed graph has the shape that it had in the whole one
