"""Reductions and softmax."""

from nntool.graph import ops
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters.base import Conversion, Converter, Table


def _mean(call: Call) -> Conversion:
    return {"axis": tuple(call.integers(1, "axes")), "keep_dims": bool(call.option("KeepDims"))}, [call.input(0)]


def _softmax(call: Call) -> Conversion:
    return {"beta": call.option("Beta")}, [call.input(0)]


CONVERTERS: Table = {
    "MEAN": Converter(ops.GlobalPoolingParameters, _mean, "ReducerOptions", "Any constant axes"),
    "SOFTMAX": Converter(ops.SoftMaxParameters, _softmax, "SoftmaxOptions", "Over the last axis"),
}
