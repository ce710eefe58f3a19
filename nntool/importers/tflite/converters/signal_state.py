"""Converts the Signal operators of TFLite Micro that keep samples from run to run, to variables and ordinary nodes.

Where one says that its output is not valid, TFLite Micro leaves it unwritten. Here it holds what has arrived so far.
"""

from functools import partial

import numpy as np

from nntool.graph import Array, Dim, Parameters, QType, ops
from nntool.graph.history import with_history
from nntool.graph.parameters import MAX_ELEMENTS, check_size
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import FlowCall
from nntool.importers.tflite.converters.base import Flow, checked, converts, known
from nntool.importers.tflite.converters.signal_options import whole_options
from nntool.importers.tflite.tensors import Operand

_MOST_ADDED_FRAMES = 500  # each takes five nodes

stateful = partial(converts, kind=Flow)


class StatefulOperator:
    """A StatefulOperator adds the nodes and the variables of one operator. They work on stored values."""

    def __init__(self, call: FlowCall, *types: str) -> None:
        self.call, self._assembly = call, call.importer.assembly
        if self._assembly.depth:
            raise UnsupportedError("it keeps state, so it must not be inside a loop or a branch")
        self.input = call.importer.plain(call.input(0))
        found = [qtype.dtype.name for qtype in (self.input.qtype, *call.output_qtypes[:1])]
        if found not in ([name, name] for name in types):
            raise UnsupportedError(f"input and output must both be {' or '.join(types)} (found {' and '.join(found)})")
        if not self.input.dim.rank:
            raise call.invalid("its input has no axes")

    def add(self, kind: type[Parameters], role: str, *inputs: Operand, **attributes: object) -> Operand:
        name = self._assembly.graph.unique_name(f"{self.call.name}_{role}")
        return self.call.add(kind(name, **attributes), list(inputs))[0]  # type: ignore[arg-type]

    def reshaped(self, x: Operand, *shape: int) -> Operand:
        """Returns the stored values without their scale, which none of these operators heeds."""
        return self.add(ops.ReshapeParameters, "reshape", x, shape=shape, out_qs=[QType(x.qtype.dtype)])

    def result(self, x: Operand, *shape: int) -> Operand:
        return self.call.add(ops.ReshapeParameters(self.call.name, shape=shape, out_qs=[self.call.output_qtype]), [x])[
            0
        ]

    def part(self, x: Operand, axis: int, start: int, length: int) -> Operand:
        indexes = tuple(range(start, start + length) if at == axis else range(size) for at, size in enumerate(x.dim))
        return self.add(ops.StridedSliceParameters, "part", x, indexes=indexes, shape=tuple(map(len, indexes)))

    def with_history(self, rows: Operand, kept: int) -> Operand:
        """Returns each row behind the `kept` values that came before it."""
        dim = self._within_limits(rows.dim[0], kept + rows.dim[1])
        new = self._assembly.tensor(rows, f"{self.call.name}_input")
        return Operand(dim, rows.qtype, source=with_history(self._assembly.graph, self.call.name, new, 1, kept))

    def variable(self, role: str, dtype: np.dtype, *shape: int, start: int = 0) -> Operand:
        dim, name = self._within_limits(*shape), f"{self.call.name}_{role}"
        value = np.full(shape, start, dtype)
        self._assembly.totals.hold(name, value.nbytes)
        node = self._assembly.graph.add_constant(name=name, value=value, is_mutated=True)
        self._assembly.variable_tensors[node, 0] = node, 0
        return Operand(dim, node.qtype, source=(node, 0))

    def assign(self, variable: Operand, value: Operand) -> None:
        self.add(ops.AssignVariableParameters, "keep", variable, value)

    def schedule(self, wait: int, period: int = 1) -> Operand:
        """Returns a bool that is false for `wait` runs, and from then on true in one of every `period`."""
        if (wait, period) == (0, 1):
            return _number(np.array(True))
        left = self.variable("countdown", np.dtype(np.int32), start=wait)
        zero, one, again = (_number(np.array(number, np.int32)) for number in (0, 1, period - 1))
        is_due = self.add(ops.ComparisonParameters, "is_due", left, zero, relation="equal", out_qs=[QType(bool)])
        fewer = self.add(ops.MatrixSubParameters, "count", left, one)
        self.assign(left, self.select(is_due, again, fewer))
        return is_due

    def select(self, condition: Operand, chosen: Operand, otherwise: Operand) -> Operand:
        return self.add(ops.SelectParameters, "select", condition, chosen, otherwise, out_qs=[chosen.qtype])

    def _within_limits(self, *shape: int) -> Dim:
        checked(self.call, lambda: check_size(shape))
        return Dim.unnamed(shape)


def _number(value: Array) -> Operand:
    return known(value, QType(value.dtype))


@stateful("SignalDelay", note="int16")
def _delay(call: FlowCall) -> list[Operand]:
    (delay,) = whole_options(call, delay_length=(0, MAX_ELEMENTS))
    operator = StatefulOperator(call, "int16")
    shape = operator.input.dim.shape
    samples = operator.with_history(operator.reshaped(operator.input, -1, shape[-1]), delay)
    return [operator.result(operator.part(samples, 1, 0, shape[-1]), *shape)]


@stateful("SignalFramer", note="int16")
def _framer(call: FlowCall) -> list[Operand]:
    """A frame is cut from whole steps: from their end with `prefill`, and otherwise from their start."""
    size, step, prefill = whole_options(
        call, frame_size=(1, MAX_ELEMENTS), frame_step=(1, MAX_ELEMENTS), prefill=(0, 1)
    )
    operator = StatefulOperator(call, "int16")
    *outer, length = operator.input.dim.shape
    if length % step:
        raise call.invalid(f"its input of {length} samples is no multiple of its frame_step of {step}")
    if prefill and step > size:
        raise UnsupportedError(f"with prefill, frame_step must be at most frame_size (found {step} and {size})")
    frames, steps = length // step, -(-size // step)
    checked(call, lambda: check_size([*outer, frames, steps * step]))
    samples = operator.with_history(operator.reshaped(operator.input, -1, length), (steps - 1) * step)
    if frames > 1:
        picks = _number(np.add.outer(np.arange(frames), np.arange(steps)).astype(np.int32))
        samples = operator.add(
            ops.GatherParameters, "frames", operator.reshaped(samples, samples.dim[0], -1, step), picks, axis=1
        )
    cut = operator.part(operator.reshaped(samples, -1, steps * step), 1, prefill * (steps * step - size), size)
    return [operator.result(cut, *outer, frames, size), operator.schedule(0 if prefill else -(-(steps - 1) // frames))]


@stateful("SignalStacker", note="int16")
def _stacker(call: FlowCall) -> list[Operand]:
    """The first frame stands in for all those before it."""
    operator = StatefulOperator(call, "int16")
    channels, context = operator.input.dim.size(), (0, MAX_ELEMENTS)
    _, left, right = whole_options(
        call, num_channels=(channels, channels), stacker_left_context=context, stacker_right_context=context
    )
    (step,) = whole_options(call, stacker_step=(1, left + right + 1))
    frames = operator.reshaped(operator.input, 1, channels)
    if kept := left + right:
        history = operator.variable("history", frames.qtype.dtype, kept, channels)
        earlier = operator.select(operator.schedule(wait=1), history, frames)
        frames = operator.add(ops.ConcatParameters, "window", earlier, frames, axis=0)
        operator.assign(history, operator.part(frames, 0, 1, kept))
    return [operator.result(frames, -1), operator.schedule(right, step)]


@stateful("SignalOverlapAdd", note=f"int16 and float32; up to {_MOST_ADDED_FRAMES} frames a run")
def _overlap_add(call: FlowCall) -> list[Operand]:
    """Frames are added one by one, since each int16 sum saturates."""
    operator = StatefulOperator(call, "int16", "float32")
    if operator.input.dim.rank < 2:
        raise call.invalid(f"its input of shape {operator.input.dim} has no axis of frames")
    *outer, frames, size = operator.input.dim.shape
    (step,) = whole_options(call, frame_step=(1, size))
    rows = operator.reshaped(operator.input, -1, frames * size)
    if step == size:
        return [operator.result(rows, *outer, frames * size)]
    if frames > _MOST_ADDED_FRAMES:
        raise UnsupportedError(f"a run may add at most {_MOST_ADDED_FRAMES} frames (found {frames:,})")
    overlap = pending = operator.variable("overlap", rows.qtype.dtype, rows.dim[0], size - step)
    finished = []
    for frame in range(frames):
        earlier = operator.add(ops.PadParameters, "pad", pending, padding=((0, 0), (0, step)))
        total = operator.add(ops.MatrixAddParameters, "sum", earlier, operator.part(rows, 1, frame * size, size))
        finished.append(operator.part(total, 1, 0, step))
        pending = operator.part(total, 1, step, size - step)
    operator.assign(overlap, pending)
    return [operator.result(operator.add(ops.ConcatParameters, "join", *finished, axis=1), *outer, frames * step)]
