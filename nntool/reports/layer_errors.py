"""Defines the list that `qerror` returns."""

from collections.abc import Iterable

from nntool.display import Block, Displayed, counted
from nntool.quantization.layer_errors import LayerError
from nntool.reports.table import Figure, Row, Table
from nntool.text import shown


class LayerErrors(Displayed, list[LayerError]):
    """LayerErrors is a list with each tensor's error. It shows itself as a table, in whatever order it has by then."""

    def __init__(self, errors: Iterable[LayerError] = (), table: Table | None = None) -> None:
        """`table` has a row for each of the errors."""
        super().__init__(errors)
        self._rows = dict(zip(self, table.rows, strict=True)) if table else {}
        self._notes = table.notes if table else ()

    def show(self) -> str:
        """Returns the table as text."""
        return self._table().show()

    def _headline(self) -> str:
        if not self:
            return "of no tensors"
        lowest = min(self, key=lambda error: error.qsnr)
        return f"of {counted(len(self), 'tensor')}: the lowest QSNR is {lowest.qsnr:.1f} dB, at {shown(lowest.name)}"

    def _blocks(self) -> list[Block]:
        return self._table().blocks()

    def _table(self) -> Table:
        def plain_row(error: LayerError) -> Row:  # for one that the user added, from another graph
            return {"step": error.step, "name": error.name, "QSNR": Figure(error.qsnr, ".1f")}

        return Table([self._rows.get(error) or plain_row(error) for error in self], self._notes)
