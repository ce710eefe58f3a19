"""Defines the report on a compiled or executed model, and prints it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from nntool.display import Block, Displayed, counted
from nntool.reports.table import Cell, Table, format_table
from nntool.text import printable

MEMORY_LABELS = {"l1": "L1", "l2": "L2", "l3": "L3", "flash": "flash", "activations": "activations"}


@dataclass(frozen=True, kw_only=True)
class Layer:
    """A Layer is one node's share of the work. A figure that was not worked out or measured is None."""

    name: str
    operator: str
    macs: int  # that are computed
    model_macs: int
    tiles: int | None = None
    estimated_cycles: int | None = None
    estimated_instructions: int | None = None
    cycles: int | None = None
    instructions: int | None = None
    in_branch: bool | None = None  # True if some runs skip it, so that its counts may be those of the test alone


@dataclass(frozen=True, kw_only=True)
class InterfaceTensor:
    """An InterfaceTensor is an input or an output. `own_name` is what the model's file calls it."""

    name: str
    own_name: str | None
    shape: list[int]
    dtype: str

    def __str__(self) -> str:
        own_name = f" ({printable(self.own_name)})" if self.own_name not in (None, self.name) else ""
        return f"{self.name}{own_name}: {self.dtype} {'x'.join(map(str, self.shape)) or 'scalar'}"


@dataclass(frozen=True, kw_only=True)
class Peak:
    """A Peak has the bytes that activations take, and the most that are live at once, which is during `step`."""

    bytes: int
    lower_bound: int
    step: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Report(Displayed):
    """A Report has the operations, the bytes in each memory and, after a simulated run, what an inference took."""

    inputs: list[InterfaceTensor] = field(default_factory=list)
    outputs: list[InterfaceTensor] = field(default_factory=list)
    macs: int  # the model's
    computed_macs: int
    skipped_macs: int = 0  # in channels that change no output
    layers: list[Layer]
    memory: dict[str, int]
    memory_map: dict[str, dict[str, int]] | None = None
    peak: Peak | None = None
    target: str | None = None  # its title
    cores: int | None = None
    capacity: dict[str, int] | None = None  # the most that the chip allows, for "code" and in each memory
    code_bytes: int | None = None  # if the project was linked
    estimated_code_bytes: int | None = None
    estimated_cycles: int | None = None
    estimated_instructions: int | None = None
    estimated_milliseconds: float | None = None
    cycles: int | None = None
    instructions: int | None = None
    clock_mhz: float | None = None
    milliseconds: float | None = None  # of the cycles
    sound_milliseconds: float | None = None  # the new sound that a run takes
    real_time_share: float | None = None  # the time of the cycles, or else of their estimate, over that of the sound

    @property
    def has_branches(self) -> bool:
        """Tells whether a run may skip some of the MACs."""
        return any(layer.in_branch and layer.macs for layer in self.layers)

    @property
    def work(self) -> str:
        """Returns in words the model's MACs and, if they differ, those that are computed and why."""
        at_most = "At most " * self.has_branches
        if self.computed_macs == self.macs and not self.skipped_macs:
            return f"{at_most}{self.macs:,} MACs"
        added = self.computed_macs + self.skipped_macs - self.macs
        reasons = [f"{self.skipped_macs:,} are skipped, in channels that change no output"] * bool(self.skipped_macs)
        reasons += [f"{added:,} are added, where layers are rewritten for the kernels"] * bool(added)
        return f"{at_most}{self.macs:,} MACs in the model, {self.computed_macs:,} computed: {'; '.join(reasons)}"

    @property
    def estimate(self) -> str:
        """Returns the estimated time of a run in words."""
        if self.estimated_milliseconds is None or not self.clock_mhz:
            return "not estimated for this machine; a chip's --target gives it"
        time, cores = duration(self.estimated_milliseconds, self.clock_mhz), self.cores or 1
        sides = ", with both sides of each branch" * any(layer.in_branch for layer in self.layers)
        if self.estimated_instructions is None:
            return f"an estimated {self.estimated_cycles:,} cycles on {counted(cores, 'core')}{sides}; {time}"
        each = f" on each of {cores} cores" * (cores > 1)
        waits = (self.estimated_cycles or 0) - self.estimated_instructions
        flash = f" and flash adds {waits:,}" * (waits > 0)
        count = f"an estimated {self.estimated_instructions:,} instructions{each}{sides}"
        return f"{count}; {time}, if each takes one cycle{flash}"

    @property
    def needs(self) -> dict[str, str]:
        """Returns in words the code, flash and RAM that the network takes, each against what the chip has."""
        capacity, code = self.capacity or {}, self.code_bytes or self.estimated_code_bytes

        def against(key: str, used: int) -> str:
            if key not in capacity:
                return f"{used:,} bytes"
            return f"{used:,} of {capacity[key]:,} bytes ({significant(round(100 * used / capacity[key], 1))}%)"

        needs = {}
        if code:
            place = "L2" if "left_for_code" in (self.memory_map or {}).get("l2", {}) else "flash"
            room = f", in the {place} that the data leave" * ("code" in capacity)
            needs["Code"] = f"{'as linked,' if self.code_bytes else 'an estimated'} {against('code', code)}{room}"
        needs["Flash"] = f"{against('flash', self.memory['flash'])}, for constants"
        levels = [level for level in ("l1", "l2", "l3") if self.memory[level] or level in capacity] or ["l2"]
        for level in levels:
            needs[f"{level.upper()} RAM" if levels[1:] else "RAM"] = against(level, self.memory[level])
        return needs

    @property
    def real_time(self) -> str:
        """Returns in words how much sound a run takes, and its share of real time if that is known."""
        sound = f"Each run handles {significant(self.sound_milliseconds or 0)} ms of sound"
        if not self.real_time_share:
            return sound
        share = f"{significant(100 * self.real_time_share)}% of real time at {self.clock_mhz:g} MHz"
        estimate = "" if self.cycles else "an estimated "
        return f"{sound}, using {estimate}{share}{', so it cannot keep up' if self.real_time_share > 1 else ''}"

    def to_json(self) -> str:
        """Returns the text that `--report` writes. Figures that are None are left out."""
        return json.dumps(asdict(self, dict_factory=_without_none), indent=2) + "\n"

    def show(self) -> str:
        """Returns the table of layers, the inputs and outputs, then the totals."""
        layers = format_table([self._row(layer) for layer in self.layers])
        interface = "\n".join(map(str, self.inputs + self.outputs))
        return "\n\n".join(filter(None, (layers, interface, self.summary())))

    def summary(self) -> str:
        """Returns the totals, in a few lines."""
        work, differs = self.work, self.computed_macs != self.macs
        joint = "\nA run takes " if differs else " in "
        if self.cycles:
            work += f"{joint}{self.cycles:,} simulated cycles"
            work += "" if self.has_branches else f", {self.rate(self.cycles)}"
        if self.milliseconds and self.clock_mhz:
            work += f"; {duration(self.milliseconds, self.clock_mhz)}"
        if self.instructions:
            work += f"{joint}{self.instructions:,} simulated instructions"
        if self.estimated_cycles and not self.cycles and not self.instructions:
            work += f"\nA run takes {self.estimate}"
        if self.sound_milliseconds:
            work += f"\n{self.real_time}"
        used = [f"{label} {self.memory[key]:,}" for key, label in MEMORY_LABELS.items() if self.memory[key]]
        return f"{work}\nBytes: {', '.join(used)}" if used else work

    def rate(self, cycles: int) -> str:
        """Returns in words the MACs of each cycle."""
        computed, model = (f"{macs / cycles:.2f}" for macs in (self.computed_macs, self.macs))
        if self.computed_macs == self.macs:
            return f"{model} MACs a cycle"
        return f"{computed} computed MACs a cycle ({model} of the model's)"

    def show_fit(self) -> str:
        """Returns the lines that end `compile`: the work, its time, and the bytes against what the chip has."""
        lines = {"Work": self.work, "Time": self.estimate}
        lines |= {"Sound": self.real_time} if self.sound_milliseconds else {}
        limits = "" if self.capacity else ", which is no particular chip and sets no limits"
        rows = (f"  {label:<8}{text}" for label, text in (lines | self.needs).items())
        return "\n".join([f"On {self.target}{limits}:", *rows])

    def show_memory(self) -> str:
        """Returns a table of the data and stacks by memory and use, then the peak."""
        rows: list[dict[str, Cell]] = [
            {"memory": MEMORY_LABELS.get(memory, memory), "use": use.replace("_", " "), "bytes": size}
            for memory, uses in (self.memory_map or {}).items()
            for use, size in uses.items()
            if size
        ]
        if self.peak is None:
            return format_table(rows)
        bound = f"the lower bound is {self.peak.lower_bound:,}, set by {self.peak.step}"
        return f"{format_table(rows)}\n\nActivations peak at {self.peak.bytes:,} bytes; {bound}"

    def _headline(self) -> str:
        facts = [counted(self.macs, "MAC") + f" ({self.computed_macs:,} computed)" * (self.computed_macs != self.macs)]
        if self.cycles:
            facts.append(counted(self.cycles, "simulated cycle"))
        elif self.instructions:
            facts.append(counted(self.instructions, "simulated instruction"))
        elif self.estimated_instructions:
            facts.append(counted(self.estimated_instructions, "estimated instruction"))
        elif self.estimated_cycles:
            facts.append(counted(self.estimated_cycles, "estimated cycle"))
        if self.milliseconds and self.clock_mhz:
            facts.append(duration(self.milliseconds, self.clock_mhz))
        return ", ".join(facts)

    def _blocks(self) -> list[Block]:
        layers = Table([self._row(layer) for layer in self.layers], list(map(str, self.inputs + self.outputs)))
        is_estimate = self.target and not (self.cycles or self.instructions)
        return [*layers.blocks(), self.show_fit() if is_estimate else self.summary()]

    def _row(self, layer: Layer) -> dict[str, Cell]:
        differs, is_counted = self.computed_macs != self.macs, self.cycles or self.instructions
        rate = layer.macs / layer.cycles if layer.macs and layer.cycles and not layer.in_branch else None
        return {
            "layer": layer.name,
            "operator": layer.operator + (" (in a branch)" if layer.in_branch else ""),
            "model's MACs": layer.model_macs if differs else None,
            "computed MACs" if differs else "MACs": layer.macs,
            "tiles": layer.tiles,
            "estimated cycles": None if is_counted or self.estimated_instructions else layer.estimated_cycles,
            "estimated instructions": None if is_counted else layer.estimated_instructions,
            "cycles": layer.cycles,
            "MACs/cycle": rate,
            "instructions": layer.instructions,
        }


def duration(milliseconds: float, clock_mhz: float) -> str:
    """Returns a time in words, with at least three digits."""
    number = f"{milliseconds:,.0f}" if milliseconds >= 100 else f"{milliseconds:#.3g}".rstrip(".")
    return f"{number} ms at {clock_mhz:g} MHz"


def significant(number: float) -> str:
    """Returns a number with up to three digits, or whole if it is larger."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _without_none(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value is not None}
