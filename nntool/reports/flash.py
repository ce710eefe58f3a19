"""Words the bits that a budget of flash left to the weights, and what that costs."""

from dataclasses import dataclass
from typing import NamedTuple

from nntool.display import Block, Displayed, counted
from nntool.reports.table import Row, Table
from nntool.reports.validation import Validation

_USELESS_DB = 10


class NarrowedLayer(NamedTuple):
    """A NarrowedLayer is a layer whose weights got fewer bits, with the bytes of its constants."""

    name: str
    bits: int
    bytes_before: int
    bytes: int


@dataclass(frozen=True, repr=False, kw_only=True)
class FlashChoice(Displayed):
    """A FlashChoice has the layers that got fewer bits. Its bytes are the fewest that a plan can take."""

    budget: int
    bytes_before: int
    bytes: int
    layers: list[NarrowedLayer]
    qsnr_before: float  # of the worst output, on the calibration samples
    qsnr: float
    validation: Validation | None  # on those samples, if they have labels

    def show(self) -> str:
        """Returns a table of the layers, and the loss."""
        return f"To fit in {self.budget:,} bytes of flash, these weights get fewer bits:\n{self._table().show()}"

    def _headline(self) -> str:
        size, loss = f"{self.bytes_before:,} to {self.bytes:,} bytes", f"{self.qsnr_before:.1f} to {self.qsnr:.1f} dB"
        return f"fewer bits in {counted(len(self.layers), 'layer')}: {size}, {loss}"

    def _blocks(self) -> list[Block]:
        return self._table().blocks()

    def _table(self) -> Table:
        rows: list[Row] = [
            {"layer": layer.name, "weight bits": layer.bits, "bytes before": layer.bytes_before, "bytes": layer.bytes}
            for layer in self.layers
        ]
        notes = [
            f"The constants need {self.bytes:,} bytes in place of {self.bytes_before:,}.",
            f"QSNR of the outputs on the calibration samples: {self.qsnr:.1f} dB in place of {self.qsnr_before:.1f}.",
        ]
        if (scores := self.validation) and scores.task != "classification":
            notes.append(scores.summary())
        elif scores:
            notes.append(
                f"Top-1 accuracy on {len(scores.labels):,} labelled sample(s): {scores.quantized_accuracy:.2%}, "
                f"against {scores.float_accuracy:.2%} in float."
            )
        if self.qsnr < _USELESS_DB:
            notes.append("Little of the model is left at that QSNR: check it with `validate`, or give it more flash.")
        return Table(rows, notes)
