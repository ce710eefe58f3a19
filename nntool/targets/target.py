"""Defines the record that describes a machine to the planner, the generators and the runners."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

ADDRESSABLE_BYTES = (1 << 31) - 1  # generated code computes offsets as int


@dataclass(frozen=True)
class Memory:
    """A Memory gives the size of L1, L2 or external RAM in bytes. A memory that the machine lacks has none."""

    capacity: int = 0
    reserve: int = 0  # what stacks and the port take, and no budget can have
    default: int | None = None  # the budget where the user gives none, if that is less than all that is usable

    @property
    def usable(self) -> int:
        return self.capacity - self.reserve

    def budget(self, given: int | None) -> int:
        """Returns the most that a plan may take, when the user allows `given`."""
        allowed = self.default if given is None else given
        return self.usable if allowed is None else int(min(allowed, self.usable))


@dataclass(frozen=True, kw_only=True)
class Dma:
    """A Dma gives the limits and costs of the transfers between L2 and L1."""

    most_bytes: int = ADDRESSABLE_BYTES  # of one command
    most_stride: int = ADDRESSABLE_BYTES  # which is also the longest row of a strided command
    least_row_bytes: int = 0  # of a strided load; core 0 copies shorter rows itself
    bytes_per_cycle: int = 4
    start_cycles: int = 0
    copied_word_cycles: int = 0  # where core 0 copies; each row takes as long again


@dataclass(frozen=True, kw_only=True)
class ExternalBus:
    """An ExternalBus gives the costs of reaching external RAM and flash by DMA."""

    byte_cycles: float = 1
    least_row_cycles: int = 0  # the bus's own latency
    row_cycles: int = 0  # with the port's work
    flash_start_cycles: int = 0  # before a step's first weights arrive
    burst_bytes: int = ADDRESSABLE_BYTES  # a longer row takes `row_cycles` for each of these

    def cycles(self, row_bytes: Any) -> Any:
        """Returns the time of one row, or of each in an array."""
        return -(-row_bytes // self.burst_bytes) * self.row_cycles + self.byte_cycles * row_bytes


@dataclass(frozen=True, kw_only=True)
class FlashCache:
    """A FlashCache describes slow flash that the cores of a machine without L1 read through a cache.

    Constants are linked into L2 as far as the budget allows. The rest are read in place, or fetched ahead.
    """

    capacity: int
    byte_cycles: float  # for which a core waits, on average, when it reads adjacent bytes that the cache lacks
    fetches: bool = False  # whether the port has nn_flash_read, which takes a linked constant's own address


@dataclass(frozen=True, kw_only=True)
class Overheads:
    """Overheads are the cycles that a step takes beside its kernel's arithmetic and its transfers."""

    stalls: float = 0  # as a share of the kernel's own estimate, for cores that stall more than it assumes
    tile: int = 0  # a barrier, and the arguments of a call
    cold_kernel: int = 0  # to fetch most of a kernel into the instruction cache
    cold_step: int = 0  # and the step's own code


@dataclass(frozen=True, kw_only=True)
class CodeInL2:
    """CodeInL2 describes a program that is loaded into L2, so that its code competes with the network's data."""

    address: int  # of L2, in the linker script
    least_bytes: int  # what a network of a few layers, its port and its board take
    system_bytes: int  # what a default budget also leaves for a board's operating system


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """A Toolchain gives the flags that build a program, with the zig that nntool installs or with GCC."""

    flags: tuple[str, ...]  # for compiling and linking, with either
    zig_flags: tuple[str, ...]
    zig_link_flags: tuple[str, ...]
    gcc: str
    gcc_flags: tuple[str, ...] = ()
    gcc_link_flags: tuple[str, ...] = ()  # after the objects


@dataclass(frozen=True, kw_only=True)
class Runner:
    """A Runner says what runs a built program: a simulator that nntool builds, an emulator, or this machine itself."""

    place: str  # ends the sentence "It runs ..."
    flash_bytes: int  # the largest flash image that the program can be started with
    # Folders of C sources, laid in turn over targets/simulation/, so that a later file replaces one of its name.
    simulator: tuple[Path, ...] = ()
    emulator: str = ""  # a command that the program's path is appended to; it may use {cores}
    emulator_flash: str = ""  # its further arguments that load the file {flash}
    emulator_package: str = ""  # on Debian

    @property
    def is_native(self) -> bool:
        """Tells whether the program runs on this machine, where it reads its flash from the standard input."""
        return not self.simulator and not self.emulator


@dataclass(frozen=True, kw_only=True)
class VendorBuild:
    """A VendorBuild is what a project also carries to reach a real board through the vendor's SDK."""

    runtime: tuple[str, ...]  # patterns of the runtime's files, which `make run` leaves out
    templates: Mapping[str, str]  # by path in the project; one that renders to nothing is left out
    makefile: str
    command: str  # this and the next two are for the project's README
    note: str
    flash_advice: str = ""  # with the flash file's name as {file}


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """A Target is all that nntool knows about a machine. A board is a target with some fields replaced.

    A plan uses memories by their roles. Kernels compute in L1, on tiles that the DMA brings from L2; external RAM (L3)
    and flash hold what L2 cannot. On a machine without L1, kernels work on L2 directly and nothing is transferred.
    """

    name: str  # that of its folder
    title: str
    is_default: bool = False
    clock: float = 100  # in MHz, unless the user says otherwise; nominal where the target is no particular chip
    cores: int  # unless the user says otherwise
    most_cores: int
    borrows_cores: bool = False  # whether firmware may take the other cores between runs, so that a run can fail
    # Kernels and generators ask for "fpu", "shared_cache" and instruction sets such as "xpulpv2". C sees NN_XPULPV2.
    features: frozenset[str] = frozenset()
    imitates: frozenset[str] = frozenset()  # features that it plans for, and runs the portable microkernels in place of
    peak_macs: float  # of one core, in a tick of the counter
    counter: Literal["cycles", "instructions", "microseconds"]  # what the port's nn_ticks() counts

    l1: Memory = Memory()
    l2: Memory
    l3: Memory = Memory()
    flash: int = ADDRESSABLE_BYTES  # what constants may take of it
    code_flash: int = 0  # what the flash has beside that, for code that runs from it
    flash_cache: FlashCache | None = None
    code_in_l2: CodeInL2 | None = None
    other_bytes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # for reports, by memory and use
    dma: Dma = Dma()
    bus: ExternalBus = ExternalBus()
    overheads: Overheads = Overheads()

    runtime: tuple[str, ...]  # patterns of the port's and the board's files, which `make run` builds
    external_runtime: tuple[str, ...] = ()  # likewise, only for a network that uses external memory
    # Further files, by the paths that they take in a project, so that a port of several chips can include its chip's.
    renamed_runtime: Mapping[str, str] = field(default_factory=dict)
    toolchain: Toolchain
    runner: Runner
    vendor_build: VendorBuild | None = None

    @property
    def is_tiled(self) -> bool:
        """Tells whether kernels work on tiles in L1."""
        return self.l1.capacity > 0

    @property
    def constants_in_l2(self) -> bool:
        """Tells whether the linked constants take L2. Otherwise, kernels read them where they are stored."""
        return self.is_tiled or self.flash_cache is not None

    @property
    def tuned_for(self) -> frozenset[str]:
        """Returns the features whose microkernels its plans are made for."""
        return self.features | self.imitates
