"""The bare-metal GAP8 port and board."""

import pytest

from tests.simulator.firmware import COMPILERS, build, program


@pytest.mark.parametrize("compiler", COMPILERS)
def test_port_and_board(tmp_path, compiler):
    flash = bytes((offset * 7 + (offset >> 8)) % 256 for offset in range(80_000))
    expected = [f"{name} 0" for name in ("flash", "open", "arena", "ticks", "fork", "barrier", "dma")]
    for result in build(tmp_path, program("port.c"), compiler=compiler, flash=flash).run_everywhere():
        assert result.stdout.splitlines() == [*expected, "unfinished line"], result.stderr
        assert result.returncode == 3
