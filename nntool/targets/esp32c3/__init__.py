"""Describes Espressif's ESP32-C3: one RV32IMC core, with the memory that ESP-IDF leaves to an application.

The sizes are those of ESP-IDF's `components/esp_system/ld/CHIP/memory.ld.in`. Code and constants are read from flash
through a cache of 16 KB in 8 ways, with lines of 32 bytes. By default the flash sends two bits at a time, at 80 MHz.
"""

from dataclasses import replace

from nntool.targets.rv32 import TARGET as PLAIN
from nntool.targets.target import FlashCache, Memory, Target, VendorBuild
from nntool.targets.toolchains import bare_metal_riscv

# These three are in esp32.ld.
_SYSTEM_BYTES = 48 << 10
_STACK_BYTES = 3 << 10
_PROGRAM_FLASH_BYTES = (4 << 20) - (256 << 10)

_EXAMPLE_BYTES = 5 << 10  # for the data of main.c and the port
_CODE_BYTES = 256 << 10
_HEAP_BYTES = 96 << 10  # that weights leave by default, for tasks and a radio
_LINE_CYCLES = 2 * (8 + 12 + 4 + 128)  # the flash's clocks for a command, an address, a mode and 32 bytes

_ESP_IDF = VendorBuild(
    runtime=("boards/esp_idf.c",),
    templates={
        "CMakeLists.txt": "esp_idf/CMakeLists.txt.j2",
        "library.cmake": "esp_idf/library.cmake.j2",
        "idf_component.yml": "esp_idf/idf_component.yml.j2",
        "example/CMakeLists.txt": "esp_idf/example.txt.j2",
        "example/main/CMakeLists.txt": "esp_idf/example_main.txt.j2",
        "example/partitions.csv": "esp_idf/partitions.csv.j2",
        "example/sdkconfig.defaults": "esp_idf/sdkconfig.defaults.j2",
    },
    makefile="example/CMakeLists.txt",
    command="idf.py -C example flash monitor    # on a board, with ESP-IDF 5.1 or later",
    note="This folder is a component of ESP-IDF: put it in your project's `components/`. ESP-IDF names a component "
    "after\nits folder, so use only letters, digits, `_` and `-` there.",
)


def chip(name: str, title: str, sram_bytes: int) -> Target:
    """Returns the target for one chip of the family. Its linker script has its name, and the same `sram_bytes`."""
    reserve = _SYSTEM_BYTES + _STACK_BYTES + _EXAMPLE_BYTES
    return replace(
        PLAIN,
        name=name,
        title=title,
        clock=160,
        most_cores=1,
        l2=Memory(sram_bytes, reserve=reserve, default=sram_bytes - reserve - _HEAP_BYTES),
        flash=_PROGRAM_FLASH_BYTES - _CODE_BYTES,
        code_flash=_CODE_BYTES,
        flash_cache=FlashCache(capacity=16 << 10, byte_cycles=_LINE_CYCLES / 32),
        other_bytes={"board": {"stack": _STACK_BYTES}},
        runtime=(
            *(f"boards/{name}.ld", "boards/esp32.*", "boards/rv32.c", "boards/csr.inc", "boards/freestanding.c"),
            *("ports/esp32.c", "ports/one_core.h", "ports/without_l1.h"),
        ),
        toolchain=bare_metal_riscv(f"boards/{name}.ld"),
        vendor_build=_ESP_IDF,
    )


TARGET = chip("esp32c3", "ESP32-C3", sram_bytes=0x3FCC_E710 - 0x3FC8_0000)
