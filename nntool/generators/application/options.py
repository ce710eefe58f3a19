"""What a script's settings and the command line decide about an application's network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    kind: str  # in the SDK's AT_ macros
    variable: str  # under which an application that manages the device defines it


RAMS = {
    "AT_MEM_L3_HRAM": Device("HYPERRAM", "HyperRam"),
    "AT_MEM_L3_QSPIRAM": Device("QSPIRAM", "QSpiRam"),
    "AT_MEM_L3_OSPIRAM": Device("OSPIRAM", "OSpiRam"),
    "AT_MEM_L3_DEFAULTRAM": Device("DEFAULTRAM", "DefaultRam"),
}
FLASHES = {
    "AT_MEM_L3_HFLASH": Device("HYPERFLASH", "HyperFlash"),
    "AT_MEM_L3_QSPIFLASH": Device("QSPIFLASH", "QSpiFlash"),
    "AT_MEM_L3_OSPIFLASH": Device("OSPIFLASH", "OSpiFlash"),
    "AT_MEM_L3_MRAMFLASH": Device("EMRAMFLASH", "EmramFlash"),
    "AT_MEM_L3_DEFAULTFLASH": Device("DEFAULTFLASH", "DefaultFlash"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    prefix: str
    cores: int
    l1: int
    l2: int
    l3: int
    ram: Device
    flash: Device
    is_ram_managed: bool  # by the application
    is_flash_managed: bool
    keeps_weights_in_flash: bool
    warm: int
    inputs_in_l3: bool
    outputs_in_l3: bool
    cycles_array: str | None
    names_array: str | None
    operations_array: str | None
    host_flash_folder: str  # where an emulation finds the flash file
