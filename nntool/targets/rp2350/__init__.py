"""Describes the RP2350 of a Raspberry Pi Pico 2: two Hazard3 cores, 520 KB of SRAM, and 4 MB of cached flash."""

from dataclasses import replace
from pathlib import Path

from nntool.targets.rp2350.vendor import PICO_SDK
from nntool.targets.target import ExternalBus, FlashCache, Memory, Overheads, Runner, Target
from nntool.targets.toolchains import bare_metal_riscv

_PLAIN = bare_metal_riscv("boards/rp2350.ld")
_WITH_BIT_INSTRUCTIONS = bare_metal_riscv("boards/rp2350.ld", "zba", "zbb", "zbs", "zbkb")  # pico-sdk's default

TARGET = Target(
    name="rp2350",
    title="RP2350",
    clock=150,
    cores=2,
    most_cores=2,
    borrows_cores=True,
    peak_macs=0.5,  # a mul and an add
    counter="cycles",
    # The stacks have two banks of 4 KB, and the example with pico-sdk, USB and the least heap takes 19 KB.
    l2=Memory(520 << 10, reserve=32 << 10, default=448 << 10),
    flash=(4 << 20) - (256 << 10),
    code_flash=256 << 10,
    # Simulated, a line of 8 bytes stalls a core for 111 to 121 cycles, or 51 right after the line before, but kernels
    # are seldom that quick. A fetch of one word takes 207 cycles, and one of 8 KB takes 55,963.
    flash_cache=FlashCache(capacity=16 << 10, byte_cycles=14, fetches=True),
    bus=ExternalBus(byte_cycles=6.82, least_row_cycles=70, row_cycles=180),
    other_bytes={"board": {"stacks": 6 << 10}},  # in rp2350.ld
    overheads=Overheads(tile=110, cold_kernel=6000, cold_step=1000),
    runtime=("boards/rp2350*", "boards/freestanding.c", "ports/rp2350*", "ports/without_l1.h"),
    toolchain=replace(_PLAIN, zig_flags=_WITH_BIT_INSTRUCTIONS.zig_flags),  # they crash GCC 12
    runner=Runner(
        place="on nntool's RP2350 simulator",
        flash_bytes=16 << 20,
        simulator=(Path(__file__).with_name("simulator"),),
    ),
    vendor_build=PICO_SDK,
)
