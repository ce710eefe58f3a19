"""Pools."""

from nntool.graph import PoolFilterDim, ops
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters.base import Conversion, Converter, Table, window_attributes


def _pool(call: Call) -> Conversion:
    window = PoolFilterDim(call.option("FilterHeight"), call.option("FilterWidth"))
    return {**window_attributes(call), "filter": window}, [call.input(0)]


CONVERTERS: Table = {
    "AVERAGE_POOL_2D": Converter(ops.AveragePoolParameters, _pool, "Pool2DOptions", "Padding is not counted"),
    "MAX_POOL_2D": Converter(ops.MaxPoolParameters, _pool, "Pool2DOptions"),
}
