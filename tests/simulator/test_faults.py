"""A wrong program stops with a message that names the cause."""

import subprocess
import sys

import pytest

from tests.simulator.firmware import assembly, build

FAULT_STATUS = 70


def on_cluster(directory, code, cores=1):
    """Runs `code` with a0 = L1 and a1 = the core."""
    main = f"call nn_port_open; la a0, job; li a1, GAP8_L1; li a2, {cores}; call nn_fork; li a0, 0; tail nn_gap8_exit"
    return build(directory, assembly(f".globl main; main: {main}; job: mv t6, ra; {code}; jr t6"))


def dma(l1="GAP8_L1", l2="GAP8_L2", row_bytes=8, rows=1, stride=0):
    return f"li a0, {l1}; li a1, {l2}; li a2, {row_bytes}; li a3, {rows}; li a4, {stride}; call nn_dma_load"


FAULTS = [
    (".word 0x0000707f", "unknown instruction 0x0000707f"),
    (".half 0", "unknown instruction 0x0000"),
    ("ecall", "unknown instruction 0x00000073"),
    ("csrr t0, mcycle", "unknown CSR 0xb00"),
    ("lw t0, 8(zero)", "null pointer: load from 0x00000008"),
    ("jr a0", "jump to 0x10000000, which is not in L2"),
    ("li t0, GAP8_L1 + 65536; sb t0, 0(t0)", "store to 0x10010000, where there is no memory"),
    ("li t0, GAP8_L2 + GAP8_L2_BYTES - 2; lw t0, 0(t0)", "load from 0x1c07fffe, where there is no memory"),
    ("li t0, GAP8_EVENT_MASK; lw t0, 0x80(t0)", "no modelled register"),
    ("li t0, GAP8_DMA_STATUS; lb t0, 0(t0)", "whole, aligned words"),
    ("lh t0, 3(a0)", "signed halfword load across two words"),
    ("li t0, -1; p_clipur t1, t1, t0", "clip to a negative bound"),
    ("li t0, 2; lp_setup 0, t0, 1f; 1: nop", "fewer than two instructions"),
    ("lp_setup 0, zero, 1f; nop; 1: nop", "count of 0"),
    ("li t0, 2; lp_setup 0, t0, 1f; nop; 1: beqz t0, 1b", "ends in a branch"),
    (dma(rows=2, stride=32768), "the limit for both is 32767"),
    (dma(row_bytes=65536), "1 to 65535 bytes"),
    (dma(l1="GAP8_L1 + 65532"), "not inside L1"),
    (dma(l2="GAP8_L2 + GAP8_L2_BYTES - 100", rows=2, stride=96), "not inside L2"),
    ("li t0, GAP8_DMA_COMMAND; 1: lw t1, 0(t0); j 1b", "all 16 DMA ids are taken"),
    ("addi sp, sp, -704; sw ra, 700(sp)", "stack overflow: its stack has 688 bytes"),
]


@pytest.mark.parametrize(("code", "message"), FAULTS)
def test_fault(tmp_path, code, message):
    result = on_cluster(tmp_path, code).run()
    assert result.returncode == FAULT_STATUS
    assert message in result.stderr
    assert "core 0 at 0x1c" in result.stderr


def test_deadlock_says_where_each_core_waits(tmp_path):
    result = on_cluster(tmp_path, "bnez a1, 1f; call nn_barrier; 1: nop", cores=2).run()
    assert result.returncode == FAULT_STATUS
    assert "deadlock" in result.stderr
    assert "(nn_gap8_join)" in result.stderr


def test_port_notices_a_stack_overrun_through_a_pointer(tmp_path):
    code = "addi a1, a1, -2; bnez a1, 1f; addi t0, sp, -688; sb t0, 1(t0); 1: nop"
    for result in on_cluster(tmp_path, code, cores=4).run_everywhere():
        assert (result.returncode, result.stdout) == (FAULT_STATUS, "core 2: stack overflow\n")


@pytest.mark.parametrize(("wait", "has_arrived"), [("nop", False), ("call nn_dma_wait", True)])
def test_dma_data_arrives_only_when_due(tmp_path, wait, has_arrived):
    # Twice, so that the second time no cache miss gives the transfer time to finish.
    attempt = f"call nn_dma_wait; li a6, GAP8_L1 + 4000; sw zero, 0(a6); {dma(row_bytes=4096)}; {wait}; lw a0, 0(a6)"
    code = f"li a7, 2; 1: {attempt}; addi a7, a7, -1; bnez a7, 1b; snez a0, a0; tail nn_gap8_exit"
    for result in on_cluster(tmp_path, code).run_everywhere():
        assert result.returncode == has_arrived


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda elf: elf[:200], "not a complete ELF file"), (lambda elf: b"text" * 50, "not a 32-bit RISC-V ELF file")],
)
def test_damaged_program(tmp_path, damage, message):
    firmware = on_cluster(tmp_path, "nop")
    firmware.elf.write_bytes(damage(firmware.elf.read_bytes()))
    result = firmware.run()
    assert result.returncode == FAULT_STATUS
    assert message in result.stderr


def test_profile_counts_by_function(tmp_path):
    firmware = on_cluster(tmp_path, "li t0, 100; lp_setup 0, t0, 1f; lw t1, 0(a0); 1: addi t1, t1, 1")
    command = [sys.executable, "-m", "nntool.runners.simulate", "--profile", firmware.elf]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    instructions, _, stalls, _, _ = next(line.split() for line in lines if line.endswith(" job"))
    assert (int(instructions), int(stalls)) == (204, 101)
