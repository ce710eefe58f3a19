"""Gives the compiler flags that several targets share."""

from nntool.targets.target import Toolchain

_FLAGS = (
    *("-std=c99", "-O2", "-Wall", "-Wextra"),
    "-ffp-contract=off",  # fusing a multiplication with an addition would change float results
    *("-ffunction-sections", "-fdata-sections", "-I.", "-Iruntime"),
)
_ZIG_FLAGS = ("-g0", "-fno-sanitize=undefined", "-fomit-frame-pointer")

NATIVE = Toolchain(
    flags=(*_FLAGS, "-pthread"),
    zig_flags=("-mcpu=baseline", *_ZIG_FLAGS),
    zig_link_flags=(),
    gcc="gcc",
)


def bare_metal_riscv(linker_script: str, *extensions: str, bits: int = 32) -> Toolchain:
    """Returns the toolchain for RV32IMC or RV64IMC with any further extensions, without a C library.

    The script is a file of the runtime.
    """
    cpu = "+".join([f"generic_rv{bits}+m+c+zicsr+relax", *extensions])
    # 64-bit code reaches RAM above 2 GB only relative to itself. zig's own library heeds -fPIC, but not -mcmodel.
    abi, model = ("ilp32", ()) if bits == 32 else ("lp64", ("-fPIC",))
    link_flags = ("-Wl,--gc-sections", "-T", f"runtime/{linker_script}")
    # GCC 12 finds no libgcc for an -march with further extensions.
    libgcc = f"-l:rv{bits}im/{abi}/libgcc.a" if extensions else "-lgcc"
    return Toolchain(
        flags=(*_FLAGS, *model, "-ffreestanding", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"),
        zig_flags=("-target", f"riscv{bits}-freestanding-none", f"-mcpu={cpu}", *_ZIG_FLAGS),
        zig_link_flags=link_flags,
        gcc="riscv64-unknown-elf-gcc",
        gcc_flags=("_".join([f"-march=rv{bits}imc", *extensions]), f"-mabi={abi}"),
        gcc_link_flags=(*link_flags, "-nostdlib", libgcc),
    )
