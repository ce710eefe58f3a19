"""The actions of one task: a loop in which each pass stores a finished tile, loads a coming one and computes one."""

import math
from collections.abc import Callable, Mapping

from nntool.tiler.access import Buffer, Operand, Primitive, Span, ceil_div
from nntool.tiler.expr import Operation, Value, Variable, combine, minimum
from nntool.tiler.placement import Address, Layout
from nntool.tiler.plan import Action, Call, Let, Loop, View, Wait, When
from nntool.tiler.views import home_view, tile_view, transfers


class _Tile:
    """The spans of one tile, and the `Let`s that name them."""

    def __init__(self) -> None:
        self.lets: list[Action] = []
        self.spans: dict[str, Span] = {}

    def name(self, name: str, value: Value) -> Value:
        if not isinstance(value, Operation):
            return value
        let = Let(Variable(value.low, value.high, name), value)
        self.lets += [] if let in self.lets else [let]
        return let.variable

    def touched(self, operand: Operand) -> dict[str, Span]:
        spans = {}
        for extent in operand.extents:
            start, length = extent.touched(*(self.spans[axis] for axis in extent.axes))
            prefix = f"{operand.name}_{extent.axis}"
            spans[extent.axis] = Span(self.name(prefix, start), self.name(f"{prefix}s", length))
        return spans


class Schedule:
    def __init__(self, primitive: Primitive, layout: Layout, homes: Mapping[Buffer, Address]) -> None:
        self._primitive, self._layout, self._homes = primitive, layout, homes
        tiling, axes = layout.tiling, primitive.axes
        self._counts: dict[str, int] = {name: ceil_div(axes[name].size, tiling.tile[name]) for name in tiling.order}
        counts = list(self._counts.values())
        self._periods = {name: math.prod(counts[index + 1 :]) for index, name in enumerate(tiling.order)}
        self.tiles = math.prod(counts)
        moved = [operand for operand in primitive.operands if operand.name in layout.slots]
        self._loaded = [operand for operand in moved if operand.is_read]
        self._stored = [operand for operand in moved if operand.is_written]

    def prefetch(self) -> list[Action]:
        """The loads that the task before starts."""
        tile = self._tile(0)
        return [
            self._transfer(each, tile, 0, is_load=True) for each in self._loaded if each.name in self._layout.prefetched
        ]

    def actions(self, prefetch: list[Action], meet: list[Action]) -> list[Action]:
        """`prefetch` starts before the last call. `meet` makes earlier work, an earlier task's too, visible to all."""
        if self._layout.tiling.overlapped or self.tiles == 1:
            loads_first = any(operand.name not in self._layout.prefetched for operand in self._loaded)
            first, last = (0 if loads_first else 1), self.tiles + bool(self._stored)

            def one_pass(now: Value) -> list[Action]:
                body = [*meet, *self._at(now - 2, self._stores), *self._at(now, self._loads)]
                return [*body, *_when(combine("==", now, self.tiles), prefetch), *self._at(now - 1, self._call)]
        else:
            first, last = 0, self.tiles - 1 + bool(self._stored)

            def load_and_call(tile: _Tile, number: Value) -> list[Action]:
                early = _when(combine("==", number, self.tiles - 1), prefetch)
                return [*self._loads(tile, number), *meet, *early, *self._call(tile, number)]

            def one_pass(now: Value) -> list[Action]:
                return [*meet, *self._at(now - 1, self._stores), *self._at(now, load_and_call)]

        if self.tiles == 1:
            return [action for now in range(first, last + 1) for action in one_pass(now)]
        variable = Variable(first, last, "pass")
        return [Loop(variable, last + 1, tuple(one_pass(variable)))]

    def _at(self, index: Value, build: Callable[[_Tile, Value], list[Action]]) -> list[Action]:
        """`build`'s actions for tile number `index`, in the passes where there is such a tile."""
        exists = combine("&&", combine(">=", index, 0), combine("<", index, self.tiles))
        if exists == 0:
            return []
        number: Value = index if isinstance(index, int) else Variable(0, self.tiles - 1, "tile")
        tile = self._tile(number)
        body = build(tile, number)
        lets = [Let(number, index)] if isinstance(number, Variable) else []
        return _when(exists, [*lets, *tile.lets, *body] if body else [])

    def _tile(self, number: Value) -> _Tile:
        tile = _Tile()
        for name, axis in self._primitive.axes.items():
            length, count = self._layout.tiling.tile[name], self._counts[name]
            start = tile.name(name, number // self._periods[name] % count * length)
            tile.spans[name] = Span(start, tile.name(f"{name}s", minimum(axis.size - start, length)))
        return tile

    def _period(self, operand: Operand) -> int:
        """For how many tiles in a row the operand's tile stays the same."""
        followed = [axis for extent in operand.extents for axis in extent.axes if self._counts[axis] > 1]
        return min((self._periods[axis] for axis in followed), default=self.tiles)

    def _loads(self, tile: _Tile, number: Value) -> list[Action]:
        # A slot of state is stored and loaded again in the same pass.
        is_recycled = any(each.is_updated and self._period(each) < self.tiles for each in self._loaded)
        actions: list[Action] = [Wait()] if is_recycled else []
        for operand in self._loaded:
            period = self._period(operand)
            is_new = combine("==", number % period, 0)
            if operand.name in self._layout.prefetched:
                is_new = 0 if period == self.tiles else combine("&&", is_new, combine(">=", number, 1))
            actions += _when(is_new, [self._transfer(operand, tile, number, is_load=True)])
        return actions

    def _stores(self, tile: _Tile, number: Value) -> list[Action]:
        actions = []
        for operand in self._stored:
            period = self._period(operand)
            actions += _when(
                combine("==", number % period, period - 1), [self._transfer(operand, tile, number, is_load=False)]
            )
        return actions

    def _call(self, tile: _Tile, number: Value) -> list[Action]:
        views = {}
        for operand in self._primitive.operands:
            home = self._home(operand, tile)
            is_moved = operand.name in self._layout.slots
            views[operand.name] = tile_view(home, self._slot(operand, number)) if is_moved else home
        scratch = self._layout.scratch and View(*self._layout.scratch, (self._layout.tiling.scratch_bytes,), (1,))
        return [Call(self._primitive, tile.spans, views, scratch)]

    def _home(self, operand: Operand, tile: _Tile) -> View:
        return home_view(operand, tile.touched(operand), *self._homes[operand.buffer])

    def _slot(self, operand: Operand, number: Value) -> Value:
        slots = self._layout.slots[operand.name]
        turn, distance = number // self._period(operand) % 2, slots[-1] - slots[0]
        return slots[0] + turn * distance if distance >= 0 else slots[0] - turn * -distance

    def _transfer(self, operand: Operand, tile: _Tile, number: Value, *, is_load: bool) -> Action:
        return transfers(self._home(operand, tile), self._slot(operand, number), is_load=is_load)


def _when(condition: Value, body: list[Action]) -> list[Action]:
    if isinstance(condition, int) or not body:
        return body if condition else []
    return [When(condition, tuple(body))]
