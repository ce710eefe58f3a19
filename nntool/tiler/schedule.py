"""Writes one task as a loop in which each pass computes a tile, loads a coming one and stores a finished one.

An operand in external memory has one more stage, in L2: it is fetched a pass before its load, or spilled a pass after
its store. On a target without L1, the only loads are those of constants from flash to L2.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from nntool.targets.target import Dma, Target
from nntool.tiler.expr import Operation, Value, Variable, bounds, combine, maximum, minimum
from nntool.tiler.kernel import Kernel, Operand, Span, ceil_div, round_up
from nntool.tiler.placement import Layout
from nntool.tiler.plan import Action, Call, Let, Loop, Space, Transfer, View, Wait, When

Home = tuple[Space, Value]


class _Tile:
    """A _Tile has the number and the spans of one tile, and the `Let`s that name them."""

    def __init__(self, number: Value) -> None:
        self.number = number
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
    """A Schedule writes the actions of one task.

    `homes` give the address of each operand's whole buffer. `stripe` limits the outermost split axis to a part of it.
    """

    def __init__(
        self, kernel: Kernel, layout: Layout, homes: Mapping[str, Home], stripe: Mapping[str, Span], target: Target
    ) -> None:
        self._kernel, self._layout, self._homes, self._dma = kernel, layout, homes, target.dma
        self._near = Space.of_slots(target)
        self._ranges = {name: Span(0, axis.size) for name, axis in kernel.axes.items()} | dict(stripe)
        tile, order = layout.tiling.tile, layout.tiling.order
        self._counts: dict[str, int] = {
            name: ceil_div(bounds(self._ranges[name].length)[1], tile[name]) for name in order
        }
        counts = list(self._counts.values())
        self._periods = {name: math.prod(counts[index + 1 :]) for index, name in enumerate(order)}
        self.most_tiles = math.prod(counts)
        self._tiles: Value = self.most_tiles
        for name, (_, length) in stripe.items():
            self._tiles = (length + (tile[name] - 1)) // tile[name] * self._periods[name]
        moved = [operand for operand in kernel.operands if operand.name in layout.slots]
        self._loaded = [operand for operand in moved if operand.is_read]
        self._stored = [operand for operand in moved if operand.is_written]
        self._fetched = [operand for operand in self._loaded if operand.name in layout.staging]
        is_overlapped = layout.tiling.overlapped
        self._held = [operand for operand in self._loaded if is_overlapped and len(layout.slots[operand.name]) == 1]
        self._spilled = [operand for operand in self._stored if operand.name in layout.staging]

    def prefetch(self) -> list[Action]:
        """Returns the transfers that an earlier task starts for this one."""
        tile, actions = self._tile(0), []
        for operand in self._loaded:
            if operand.name in self._layout.prefetched:
                actions += self._transfers(operand, tile, is_inward=True, is_external=operand in self._fetched)
        return actions

    def actions(self, prefetch: list[Action], meet: list[Action], fetches: Sequence[Transfer] = ()) -> list[Action]:
        """Returns the task's loop, which starts `prefetch` before its last call, and `fetches` during its calls.

        `meet` makes earlier work, an earlier task's too, visible to all cores.
        """
        is_overlapped = self._layout.tiling.overlapped or self.most_tiles == 1
        lag = int(is_overlapped)  # passes from a tile's load to its call

        def call(tile: _Tile) -> list[Action]:
            early = when(combine("==", tile.number, self._tiles - 1), prefetch)
            loads = [] if is_overlapped else [*self._loads(tile), *meet]
            return [*loads, *early, *self._call(tile)]

        def reload(tile: _Tile) -> list[Action]:
            """An operand with one slot can change only between two calls."""
            actions: list[Action] = []
            for operand in self._held:
                if (period := self._period(operand)) < self.most_tiles:
                    is_new = combine("&&", combine("==", tile.number % period, 0), combine(">=", tile.number, 1))
                    actions += when(is_new, [*self._transfers(operand, tile, is_inward=True, is_external=False), *meet])
            return actions

        def one_pass(now: Value) -> list[Action]:
            return [
                *([Wait(is_external=True)] if self._layout.staging else []),
                *meet,
                *self._at(now - lag, reload),
                *self._at(now - (lag + 2), self._spills),
                *self._at(now + 1, self._fetches),
                *self._at(now - lag, lambda tile: self._share_of(fetches, tile)),
                *self._at(now - (lag + 1), self._stores),
                *(self._at(now, self._loads) if is_overlapped else []),
                *self._at(now - lag, call),
            ]

        late = {operand.name for operand in self._loaded} - self._layout.prefetched
        first = -1 if late & set(self._layout.staging) else 0 if late or self._fetched else lag
        end = self._tiles + (lag + bool(self._stored) + bool(self._spilled))
        drain = [Wait(is_external=True)] if self._spilled else []
        if isinstance(end, int) and self.most_tiles == 1:
            return [*(action for now in range(first, end) for action in one_pass(now)), *drain]
        variable = Variable(first, bounds(end)[1] - 1, "pass")
        return [Loop(variable, end, tuple(one_pass(variable))), *drain]

    def _share_of(self, fetches: Sequence[Transfer], tile: _Tile) -> list[Action]:
        """Starts all with the first tile, unless each pass waits for the bus: then each takes an even share."""
        if not self._layout.staging:
            return when(combine("==", tile.number, 0), list(fetches))
        actions: list[Action] = []
        for fetch in fetches:
            step = round_up(ceil_div(fetch.source.shape[1], self.most_tiles))
            start = tile.number * step
            actions.append(Transfer(*(_sliced(end, 1, start, step) for end in (fetch.source, fetch.destination))))
        return actions

    def _at(self, index: Value, build: Callable[[_Tile], list[Action]]) -> list[Action]:
        """Returns `build`'s actions for tile number `index`, in the passes where there is such a tile."""
        exists = combine("&&", combine(">=", index, 0), combine("<", index, self._tiles))
        if exists == 0:
            return []
        tile = self._tile(index if isinstance(index, int) else Variable(0, self.most_tiles - 1, "tile"))
        body = build(tile)
        lets = [*([Let(tile.number, index)] if isinstance(tile.number, Variable) else []), *tile.lets]
        return when(exists, [*lets, *body] if body else [])

    def _tile(self, number: Value) -> _Tile:
        tile = _Tile(number)
        for name, (begin, size) in self._ranges.items():
            length = self._layout.tiling.tile[name]
            skipped = number // self._periods[name] % self._counts[name] * length
            start = tile.name(name, begin + skipped)
            tile.spans[name] = Span(start, tile.name(f"{name}s", minimum(size - skipped, length)))
        return tile

    def _period(self, operand: Operand) -> int:
        """Returns for how many tiles in a row the operand's tile stays the same."""
        followed = [axis for extent in operand.extents for axis in extent.axes if self._counts[axis] > 1]
        return min((self._periods[axis] for axis in followed), default=self.most_tiles)

    def _fetches(self, tile: _Tile) -> list[Action]:
        return [action for operand in self._fetched for action in self._inward(operand, tile, is_external=True)]

    def _loads(self, tile: _Tile) -> list[Action]:
        # A slot of state is stored and loaded again in the same pass.
        is_recycled = any(operand.is_updated and self._period(operand) < self.most_tiles for operand in self._loaded)
        loads = (action for operand in self._loaded for action in self._inward(operand, tile, is_external=False))
        return [*([Wait()] if is_recycled else []), *loads]

    def _stores(self, tile: _Tile) -> list[Action]:
        return [action for operand in self._stored for action in self._outward(operand, tile, is_external=False)]

    def _spills(self, tile: _Tile) -> list[Action]:
        return [action for operand in self._spilled for action in self._outward(operand, tile, is_external=True)]

    def _inward(self, operand: Operand, tile: _Tile, *, is_external: bool) -> list[Action]:
        period = self._period(operand)
        is_new = combine("==", tile.number % period, 0)
        if operand.name in self._layout.prefetched and is_external == (operand in self._fetched):
            is_new = 0 if period == self.most_tiles else combine("&&", is_new, combine(">=", tile.number, 1))
        if operand in self._held and not is_external:
            is_new = combine("&&", is_new, combine("==", tile.number, 0))
        return when(is_new, self._transfers(operand, tile, is_inward=True, is_external=is_external))

    def _outward(self, operand: Operand, tile: _Tile, *, is_external: bool) -> list[Action]:
        is_done = combine("==", tile.number % self._period(operand), self._period(operand) - 1)
        return when(is_done, self._transfers(operand, tile, is_inward=False, is_external=is_external))

    def _call(self, tile: _Tile) -> list[Action]:
        views = {}
        for operand in self._kernel.operands:
            home, slots = self._home(operand, tile), self._layout.slots.get(operand.name)
            views[operand.name] = _tile_view(home, self._near, self._slot(operand, tile, slots)) if slots else home
        scratch = self._layout.scratch and View(*self._layout.scratch, (self._layout.tiling.scratch_bytes,), (1,))
        is_new = {each.name: combine("==", tile.number % self._period(each), 0) for each in self._kernel.operands}
        return [Call(self._kernel, tile.spans, views, scratch, is_new)]

    def _home(self, operand: Operand, tile: _Tile) -> View:
        return _home_view(operand, tile.touched(operand), *self._homes[operand.name])

    def _slot(self, operand: Operand, tile: _Tile, slots: tuple[int, ...]) -> Value:
        turn, distance = tile.number // self._period(operand) % 2, slots[-1] - slots[0]
        return slots[0] + turn * distance if distance >= 0 else slots[0] - turn * -distance

    def _transfers(self, operand: Operand, tile: _Tile, *, is_inward: bool, is_external: bool) -> list[Action]:
        home, most_bytes = self._home(operand, tile), self._layout.tiling.slots[operand.name][0]

        def with_slot(outer: View) -> list[Action]:
            slot = self._slot(operand, tile, self._layout.slots[operand.name])
            return _transfers(outer, self._near, slot, most_bytes, self._dma, is_inward=is_inward)

        if operand.name not in self._layout.staging:
            return with_slot(home)
        staged = self._slot(operand, tile, self._layout.staging[operand.name])
        if is_external:
            actions = _transfers(home, Space.L2, staged, most_bytes, self._dma, is_inward=is_inward)
        else:
            actions = with_slot(_dense_view(Space.L2, (math.prod(home.shape),), staged))
        if (copy := self._layout.copies.get(operand.name)) is None:
            return actions
        copied = _home_view(operand, tile.touched(operand), Space.L2, copy.offset)
        last, end = _last_byte(copied), copy.offset + copy.size
        from_copy = [] if is_external else with_slot(copied)
        return [*when(combine("<", last, end), from_copy), *when(combine(">=", last, end), actions)]


def when(condition: Value, body: list[Action]) -> list[Action]:
    """Puts a body under a condition, unless that is known. A body with names of its own keeps its scope."""
    if condition == 0 or not body:
        return []
    has_names = any(isinstance(action, Let) for action in body)
    return body if condition == 1 and not has_names else [When(condition, tuple(body))]


def _home_view(operand: Operand, touched: Mapping[str, Span], space: Space, base: Value) -> View:
    """Returns a tile within its whole buffer. `touched` has the entries of each extent, by axis."""
    offset = base + operand.offset
    for extent in operand.extents:
        offset = offset + touched[extent.axis].start * extent.stride
    shape = (*(touched[extent.axis].length for extent in operand.extents), operand.item)
    return View(space, offset, shape, (*(extent.stride for extent in operand.extents), 1))


def _last_byte(view: View) -> Value:
    rising = _flipped(view, view)
    last = rising.offset
    for length, stride in zip(rising.shape, rising.strides, strict=True):
        last = last + (length - 1) * stride
    return last


def _dense_view(space: Space, shape: tuple[Value, ...], offset: Value) -> View:
    """Returns a tile on its own, with no gaps."""
    strides: list[Value] = [1]
    for length in shape[:0:-1]:
        strides.insert(0, length * strides[0])
    return View(space, offset, shape, tuple(strides))


def _tile_view(home: View, space: Space, offset: Value) -> View:
    """Returns a tile once it is in its slot. A transfer keeps the order of bytes, so what runs backwards still does."""
    return _flipped(_dense_view(space, home.shape, offset), home)


def _flipped(view: View, like: View) -> View:
    """Returns `view` with each dimension reversed that runs backwards in `like`."""
    offset, strides = view.offset, list(view.strides)
    for index, stride in enumerate(like.strides):
        if bounds(stride)[1] < 0:
            offset, strides[index] = offset + (view.shape[index] - 1) * strides[index], 0 - strides[index]
    return replace(view, offset=offset, strides=tuple(strides))


def _transfers(
    home: View, space: Space, near_offset: Value, most_bytes: int, dma: Dma, *, is_inward: bool
) -> list[Action]:
    """Moves up to `most_bytes` to or from dense ones in `space`.

    A transfer has one stride, so further dimensions become loops.
    """
    home = _flipped(home, home)
    *outer, (row_bytes, _) = _merged_dimensions(home)
    reach, longest_row = bounds(maximum(outer[-1][1] if outer else 0, row_bytes))[1], bounds(row_bytes)[1]
    dma_can_stride = reach <= dma.most_stride and longest_row <= dma.most_bytes
    rows, stride = outer.pop() if outer and (home.space.is_external or dma_can_stride) else (1, 0)

    offset, near_stride, loops = home.offset, rows * row_bytes, []
    for depth, (length, outer_stride) in enumerate(reversed(outer)):
        index = Variable(0, max(bounds(length)[1] - 1, 0), "ijklmnop"[depth])
        offset, near_offset = offset + index * outer_stride, near_offset + index * near_stride
        near_stride = near_stride * length
        loops.append((index, length))

    far = View(home.space, offset, (rows, row_bytes), (stride, 1))
    near = _dense_view(space, (rows, row_bytes), near_offset)
    pieces = [(far, near)] if home.space.is_external else _dma_commands(far, near, most_bytes, dma)
    actions: list[Action] = [Transfer(far, near) if is_inward else Transfer(near, far) for far, near in pieces]
    for index, length in loops:
        actions = [Loop(index, length, tuple(actions))]
    return actions


def _dma_commands(far: View, near: View, most_bytes: int, dma: Dma) -> list[tuple[View, View]]:
    """Cuts both ends of a transfer into pieces that the DMA can move: between rows, or within a lone row."""
    most_rows, most_row_bytes = (min(bounds(length)[1], most_bytes) for length in far.shape)
    if min(most_rows * most_row_bytes, most_bytes) <= dma.most_bytes:
        return [(far, near)]
    axis, step = (0, dma.most_bytes // most_row_bytes) if most_rows > 1 else (1, dma.most_bytes)
    starts = range(0, (most_rows, most_row_bytes)[axis], step)
    return [(_sliced(far, axis, start, step), _sliced(near, axis, start, step)) for start in starts]


def _sliced(view: View, axis: int, start: Value, most: int) -> View:
    """Returns up to `most` indexes of an axis from `start` on, and none where the view is shorter than that."""
    shape = list(view.shape)
    shape[axis] = minimum(maximum(shape[axis] - start, 0), most)
    return replace(view, offset=view.offset + start * view.strides[axis], shape=tuple(shape))


def _merged_dimensions(view: View) -> list[tuple[Value, Value]]:
    """Returns the same bytes in as few (length, stride) pairs as possible."""
    merged: list[tuple[Value, Value]] = [(view.shape[-1], 1)]
    for length, stride in zip(view.shape[-2::-1], view.strides[-2::-1], strict=True):
        inner_length, inner_stride = merged[0]
        if inner_length * inner_stride == stride:
            merged[0] = length * inner_length, inner_stride
        elif length != 1:
            merged.insert(0, (length, stride))
    return merged
