"""Defines what the rest of nntool knows of an audio front end."""

import abc
from dataclasses import dataclass

from nntool.graph import NNGraph, QType


@dataclass(frozen=True, kw_only=True)
class FrontEnd(abc.ABC):
    """A FrontEnd makes a frame of `features` values from `window` samples, every `hop` samples."""

    rate: int  # samples in a second
    window: int  # all that a frame reads, with any zeros that centre a shorter window in the transform
    hop: int
    features: int
    has_features_first: bool = False  # its library gives [features, frames]; this counts where a shape does not tell
    is_framewise: bool = True  # no frame depends on a later one, as all do with a peak or top_db over the clip
    adapts: bool = False  # a frame depends on all earlier ones, as with an estimate of the noise

    def span(self, frames: int) -> int:
        """Returns the samples that so many adjacent frames read."""
        return (frames - 1) * self.hop + self.window

    @abc.abstractmethod
    def graph(self, frames: int, qtype: QType, new_frames: int | None = None) -> NNGraph:
        """Returns a graph from samples, as [1, length] in Q15, to [frames, features] in the type `qtype`.

        It takes a whole clip. With `new_frames` it takes only their `span`, and keeps the older frames as state.
        """
