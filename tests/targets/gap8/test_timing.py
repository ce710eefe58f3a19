"""Cycle counts against figures measured on GVSoC. Those with cache misses move when the port's code does."""

import pytest

from tests.targets.gap8.firmware import assembly, build, figures, program

AGREEMENT = {"gap8": 0.02, "pulp": 0.05}  # with the chip's GVSoC
REPEATS = 1000
CALL_CYCLES = 50  # at most this much of a reading is the call, the timer and a stray refill

# A loop body, with a0 = L1, a1 = the core, a2 = L2, a3 = 3; the number of cores; cycles per iteration.
LOOPS = {
    "dot products": ("pv_sdotsp_b t1, a3, a3; p_mac t1, a3, a3; pv_sdotsp_b t1, a3, a3", 1, 3),
    "load then use": ("lw t1, 0(a0); add t2, t1, t1", 1, 3),
    "load then store": ("lw t1, 0(a0); sw t1, 4(a0)", 1, 3),
    "use at the loop's start": ("add t2, t1, t1; lw t1, 0(a0)", 1, 2),
    "post-increments": ("p_lw_post t1, 4, a0; p_lw_post t2, -4, a0", 1, 2),
    "mul then use": ("mul t1, a3, a3; add t2, t1, t1", 1, 3),
    "mulh": ("mulh t1, a3, a3; add t2, t1, t1", 1, 6),
    "load then mulh": ("lw t1, 0(a0); mulh t2, t1, a3", 1, 8),
    "div": ("div t1, a0, a3; nop", 1, 34),
    "branches": ("beqz a3, 2f; bnez a3, 2f; 2: j 3f; 3: nop", 1, 7),
    "misaligned word": ("lw t1, 1(a0); nop", 1, 3),
    "L2 word": ("lw t1, 0(a2); sw t2, 0(a2)", 1, 18),
    "one word on all cores": ("lw t1, 0(a0); lw t2, 0(a0)", 8, 16),
    "a bank for each core": ("lw t1, 0(t4); lw t2, 0(t4)", 8, 2),
    "barrier": ("p_elw t1, 0x21c, t5; nop", 8, 12),
}


def dma(bytes_per_row, rows=1, function="nn_dma_load"):
    return f"mv a1, a2; li a2, {bytes_per_row}; li a3, {rows}; li a4, {bytes_per_row + 4}; call {function}"


def straight_code(size):
    return f".rept {size // 4}; addi t1, t2, 100; .endr"


# Code; whether the cold or the warm run counts; cycles, with the call.
SEQUENCES = {
    "16 KB into L1": (f"{dma(16384)}; call nn_dma_wait", "warm", 2106),
    "16 KB out of L1": (f"{dma(16384, 1, 'nn_dma_store')}; call nn_dma_wait", "warm", 2168),
    "rows of 17 into L1": (f"{dma(17, 1024)}; call nn_dma_wait", "warm", 2881),
    "rows of 4 out of L1": (f"{dma(4, 768, 'nn_dma_store')}; call nn_dma_wait", "warm", 1597),
    "L2 load after 16 KB": (f"{dma(16384)}; call nn_dma_wait; li t1, CHIP_L2; lw t1, 0(t1)", "warm", 4167),
    "cold code": (straight_code(4096), "cold", 4203),
    "cold code behind 32 KB": (f"{dma(32768)}; {straight_code(512)}", "cold", 8780),
    "code of twice the cache": (straight_code(8192), "warm", 7141),
}

# The inner loop of a convolution, with byte stores and barriers, while the DMA fetches ahead.
PRODUCTS = "; ".join(f"pv_sdotsp_b t{1 + i % 4}, a{4 + i // 4}, t5" for i in range(16))
LOADS = "; ".join(f"p_lw_post a{4 + i % 4}, 4, {'a0' if i < 4 else 'a1'}" for i in range(8))
KERNEL = f"""
    csrr t1, mhartid; bnez t1, 3f; {dma(100, 80)}; 3: li t0, 20; lp_setup 1, t0, 2f
    csrr t1, mhartid; li a0, 580; mul a0, a0, t1; li a1, CHIP_L1 + 20000; add a0, a0, a1; addi a0, a0, 2047
    andi a0, a0, -4; li t0, 36; lp_setup 0, t0, 1f; {LOADS}; {PRODUCTS}; 1: nop
    mulh t1, t1, t2; p_sb_post t1, 1, a0; p_sb_post t2, 1, a0; lw t1, 0(a0); lw t2, 4(a0); 2: nop
    csrr t1, mhartid; bnez t1, 4f; call nn_dma_wait; 4: call nn_barrier; {straight_code(1000)}"""


def measure(directory, code, cores, target="gap8"):
    snippet = assembly(f".globl snippet; snippet: mv t6, ra; {code}; jr t6")
    firmware = build(directory, snippet | program("timing.c") | {"cores.h": f"#define CORES {cores}\n"}, target=target)
    ours, *others = map(figures, firmware.run_everywhere())
    for other in others:
        assert ours == pytest.approx(other, rel=AGREEMENT[target])
    return ours


def assert_loop_takes(directory, body, cores, cycles, target="gap8"):
    rest, last = body.rsplit("; ", 1)
    setup = f"li a3, 3; slli t4, a1, 2; add t4, t4, a0; li t5, CHIP_EVENT_MASK; li t0, {REPEATS}"
    measured = measure(directory, f"{setup}; lp_setup 0, t0, 1f; {rest}; 1: {last}", cores, target)["warm"]
    assert 0 <= measured - cycles * REPEATS <= CALL_CYCLES


@pytest.mark.parametrize("name", LOOPS)
def test_loop(tmp_path, name):
    assert_loop_takes(tmp_path, *LOOPS[name])


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequence(tmp_path, name):
    code, run, cycles = SEQUENCES[name]
    assert measure(tmp_path, code, 1)[run] == pytest.approx(cycles, rel=0.01)


def test_kernel_on_eight_cores(tmp_path):
    """The cluster's own counts are exact only if cores, transfers and refills take their turns in GVSoC's order."""
    assert measure(tmp_path, KERNEL, 8) == {"fork": pytest.approx(79420, rel=0.01), "cold": 21266, "warm": 18812}


def test_hyperram_moves_a_byte_a_cycle(tmp_path):
    for result in build(tmp_path, program("hyperram.c")).run_everywhere():
        assert figures(result) == pytest.approx({"write": 626, "read": 636, "wrong": 0}, rel=0.01)


def test_external_transfers(tmp_path):
    """Aligned rows take a cycle a byte and about 115 for each burst, and the cluster's own work hides behind them."""
    on_gvsoc = {
        "read 4096": 5254,
        "write 4096": 5449,
        "read rows": 11391,
        "write rows": 11978,
        "read short rows": 7360,
        "read both odd": 5649,
        "read beside the DMA": 24328,
        "write beside the DMA": 24937,
        "read beside work": 20338,
    }
    ours, *others = map(figures, build(tmp_path, program("external_timing.c")).run_everywhere())
    assert {name: ours[name] for name in on_gvsoc} == pytest.approx(on_gvsoc, rel=0.02)
    for other in others:
        assert ours == pytest.approx(other, rel=0.02)
