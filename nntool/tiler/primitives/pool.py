"""Maximum and average over a window. See runtime/kernels/pool.h."""

from collections.abc import Mapping
from dataclasses import dataclass

from nntool.graph.ops import AveragePoolParameters, PoolingParameters
from nntool.tiler.access import Axis, Primitive, Sizes, ceil_div
from nntool.tiler.primitives.packing import BLOCK
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Primitive):
    node: PoolingParameters
    window: Window

    @property
    def is_average(self) -> bool:
        return isinstance(self.node, AveragePoolParameters)

    @property
    def is_int8(self) -> bool:
        return self.node.out_qs[0].dtype.name == "int8"

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        pixels = tile["row"] * tile["column"]
        taps, rows = self.window.taps, self.window.down.taps
        if self.is_int8:
            block = 7 * taps + 8 * rows + 280 if self.is_average else (5 * taps + 3 * rows + 20) // 2
        else:
            block = (14 * taps + 130 if self.is_average else 20 * taps + 45) + 8 * rows
            block *= 10 if self.node.is_float else 1
        return 150 + ceil_div(pixels * ceil_div(tile["channel"], BLOCK), cores) * block + ceil_div(pixels, cores) * 85


@lowers(PoolingParameters)
def lower_pool(node: PoolingParameters, tensors: Tensors) -> list[Primitive]:
    window, channels, dtype = Window.of(node), node.in_dims[0][3], node.out_qs[0].dtype
    operands = (
        window.input(tensors.input(node), dtype.itemsize, channel=channels),
        window.output(tensors.output(node), dtype.itemsize, channel=channels),
    )
    nests = window.nest(), (Axis("channel", channels),)
    return [Pool(nests=nests, operands=operands, node=node, window=window)]
