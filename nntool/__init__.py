"""A compiler from neural networks to RISC-V microcontrollers. The public interface is `nntool.api`."""
