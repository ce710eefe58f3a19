"""Describes GreenWaves' GAP8: a cluster of eight XpulpV2 cores, with the HyperBus memories of a GAPuino or AI-deck."""

from pathlib import Path

from nntool.targets.target import CodeInL2, Dma, ExternalBus, Memory, Overheads, Runner, Target, VendorBuild
from nntool.targets.toolchains import bare_metal_riscv

CLUSTER_SIMULATOR = Path(__file__).parents[1] / "cluster" / "simulator"
STACK_BYTES = 864  # of each core, in pmsis_state.h
_CORES = 8
_FLASH_BYTES = 64 << 20


def pmsis_l1_bytes(cores: int, *, is_external: bool) -> int:
    """Returns what the port to PMSIS takes of L1 for its stacks and its state."""
    return cores * STACK_BYTES + (1024 if is_external else 240)


TARGET = Target(
    name="gap8",
    title="GAP8",
    is_default=True,
    clock=175,
    cores=_CORES,
    most_cores=_CORES,
    features=frozenset({"xpulpv2", "shared_cache"}),
    peak_macs=4,  # one pv.sdotsp.b
    counter="cycles",
    l1=Memory(64 << 10, reserve=8 << 10),
    l2=Memory(512 << 10, default=440_000),
    l3=Memory(8 << 20),
    flash=_FLASH_BYTES,
    # FreeRTOS, the drivers, their heap and the PMSIS port take 64 KB, with some to spare.
    code_in_l2=CodeInL2(address=0x1C00_0000, least_bytes=32 << 10, system_bytes=64 << 10),
    other_bytes={
        "l1": {"stacks": _CORES * STACK_BYTES, "port": pmsis_l1_bytes(0, is_external=True)},
        "controller": {"stack": 16 << 10},  # in simulator.ld
    },
    dma=Dma(
        most_bytes=32_768,  # the command has room for more, but the chip then loses bytes and reports success
        most_stride=32_767,
        least_row_bytes=16,  # it can hang on shorter ones
        bytes_per_cycle=4,
        start_cycles=45,
        copied_word_cycles=14,
    ),
    bus=ExternalBus(least_row_cycles=100, row_cycles=130, flash_start_cycles=500, burst_bytes=512),
    overheads=Overheads(tile=110, cold_kernel=550, cold_step=350),
    runtime=(
        *("boards/simulator.*", "boards/simulator_start.S", "boards/simulator_board.c", "boards/simulator_port.*"),
        *("boards/simulator_hyperbus.h", "boards/csr.inc", "boards/freestanding.c", "xpulp/nn_xpulp.inc"),
    ),
    renamed_runtime={"boards/chip.h": "boards/gap8.h"},
    external_runtime=("boards/simulator_external.c",),
    toolchain=bare_metal_riscv("boards/simulator.ld"),
    runner=Runner(
        place="on nntool's GAP8 simulator",
        flash_bytes=_FLASH_BYTES,
        simulator=(CLUSTER_SIMULATOR, Path(__file__).with_name("simulator")),
    ),
    vendor_build=VendorBuild(
        runtime=("ports/pmsis*", "boards/pmsis.c"),
        templates={"runtime/ports/pmsis_flash_file.c": "flash_file.c.j2", "sdk.mk": "sdk.mk.j2"},
        makefile="sdk.mk",
        command="make -f sdk.mk all run platform=board    # on a GAP8 board, with the GAP SDK sourced",
        note="`runtime/ports/` has the port for a board, which uses the SDK's PMSIS. The one in `runtime/boards/` is "
        "for simulators\nonly, and cannot start a real chip.",
        flash_advice="Put `{file}` in `READFS_FILES`, as `sdk.mk` does.",
    ),
)
