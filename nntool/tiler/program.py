"""A sequence of primitives over buffers: what is left of the graph once it is lowered."""

from dataclasses import dataclass, field

from nntool.graph import Parameters
from nntool.tiler.access import Buffer, Primitive


@dataclass(frozen=True)
class Task:
    """A primitive, and the node that it does the work of."""

    node: Parameters
    primitive: Primitive


@dataclass(frozen=True)
class Program:
    tasks: list[Task]
    inputs: dict[Parameters, Buffer]
    outputs: dict[Parameters, Buffer]
    parts: dict[Buffer, tuple[Buffer, int]] = field(default_factory=dict)  # that lie in another, at an offset

    def whole(self, buffer: Buffer) -> tuple[Buffer, int]:
        """The buffer that holds this one's bytes, and their offset. Tasks name only such buffers."""
        return self.parts.get(buffer, (buffer, 0))

    def terminals(self) -> set[Buffer]:
        return {self.whole(buffer)[0] for buffer in (*self.inputs.values(), *self.outputs.values())}

    def lifetimes(self) -> dict[Buffer, range]:
        """The tasks during which each tensor must be kept, in order of first use. Inputs are there before task 0."""
        uses: dict[Buffer, list[int]] = {self.whole(buffer)[0]: [0] for buffer in self.inputs.values()}
        for index, task in enumerate(self.tasks):
            for operand in task.primitive.operands:
                if operand.buffer.data is None:
                    uses.setdefault(operand.buffer, []).append(index)
        for buffer in self.outputs.values():
            uses[self.whole(buffer)[0]].append(len(self.tasks))
        always = range(len(self.tasks) + 1)
        return {buffer: range(at[0], at[-1] + 1) if buffer.initial is None else always for buffer, at in uses.items()}
