"""Maximum and average over a window. See runtime/kernels/pool.h."""

from collections.abc import Mapping
from dataclasses import dataclass

from nntool.graph.ops import AveragePoolParameters, PoolingParameters
from nntool.tiler.access import Axis, Operand, Primitive, Sizes, ceil_div
from nntool.tiler.primitives.packing import BLOCK
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Primitive):
    window: Window
    is_average: bool
    low: int
    high: int

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        pixels = tile["row"] * tile["column"]
        block = (14 if self.is_average else 20) * self.window.taps + 8 * self.window.down.taps
        block += 130 if self.is_average else 45
        return 150 + ceil_div(pixels * ceil_div(tile["channel"], BLOCK), cores) * block + ceil_div(pixels, cores) * 60


@lowers(PoolingParameters)
def lower_pool(node: PoolingParameters, tensors: Tensors) -> list[Primitive]:
    window, channels = Window.of(node), node.in_dims[0][3]
    operands = (
        Operand("input", tensors.input(node), window.input_extents(channel=channels)),
        Operand("output", tensors.output(node), window.output_extents(channel=channels)),
    )
    nests = window.nest(), (Axis("channel", channels),)
    low, high = map(int, node.output_range())
    is_average = isinstance(node, AveragePoolParameters)
    return [Pool(nests=nests, operands=operands, window=window, is_average=is_average, low=low, high=high)]
