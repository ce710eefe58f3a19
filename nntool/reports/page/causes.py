"""Words what can hold a layer back, for the target at hand."""

from nntool.targets.target import Target

_COMMON = {
    "compute": ("Arithmetic near the peak", "Each core is at least half as fast as it can be. Fewer MACs help."),
    "short_sums": (
        "Short sums",
        "With few products for each output, loading and requantizing take most of the time. "
        "Fewer, wider layers run nearer the peak.",
    ),
    "dense": (
        "Weights used once",
        "A dense layer loads each weight for a single product. Fewer inputs or outputs help.",
    ),
    "kernel": (
        "Work around the MACs",
        "The kernel spends most of its time on loading, addressing and rescaling. A smaller layer helps.",
    ),
    "depthwise": (
        "Depthwise filters",
        "Each output takes only a few products, so they run far below the peak. "
        "Their time follows the size of their outputs.",
    ),
    "int16": ("16-bit arithmetic", "It takes longer than int8. Keep it for the layers that need it."),
    "scalar": ("Scalar products", "These types or shapes have no fast kernel. Use int8, and smaller windows."),
    "float": (
        "Float without an FPU",
        "Every operation is a library call. "
        "A float model is quantized by --calibrate or aquant, which leave float only what needs it.",
    ),
    "spectrum": (
        "Audio features",
        "Each frame of sound takes a Fourier transform and the sums of its bands. "
        "A longer hop or a shorter transform helps, and a stream computes only the new frames.",
    ),
    "branch": (
        "In a branch",
        "These layers run only if their branch is taken. Otherwise the count is that of the test.",
    ),
    "no_macs": ("Work without MACs", "Pools, sums, tables and copies. Their time follows the size of their tensors."),
    "l2": (
        "Waiting for L2",
        "Transfers, which may be of the next layer's first weights, take longer than the computing. "
        "Fewer weights help.",
    ),
    "--l1": ("Tiny tiles", "Each tile costs a barrier and a call, and loads its operands again. More L1 helps."),
}


def causes_on(target: Target) -> dict[str, tuple[str, str]]:
    """Returns the title and the remedy of each cause."""
    if target.is_tiled:
        rate = f"That bus moves at most {1 / target.bus.byte_cycles:g} byte a cycle."
        return _COMMON | {
            "external": ("Waiting for flash or L3", f"{rate} Fewer weights or smaller tensors take work off it."),
            "overhead": ("Starting and waiting", "Cold code, barriers and transfers that nothing hides."),
            "--l2": ("Too little L2", "Data go to external memory, or layers run in thin stripes. More L2 helps."),
        }
    outside = "Weights stay in flash, or layers run" if target.flash_cache else "Layers run"
    return _COMMON | {
        "external": (
            "Waiting for flash",
            "The weights that RAM does not hold come from slow flash. Fewer of them help.",
        ),
        "overhead": (
            "Starting and waiting",
            "Code that must first come from flash, and cores that wait for each other.",
        ),
        "--l2": ("Too little RAM", f"{outside} in thin stripes or on slower kernels. More --l2 helps."),
    }
