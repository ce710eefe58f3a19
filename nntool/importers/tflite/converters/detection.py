"""Converts the custom operator that ends the SSD models of TensorFlow's Object Detection API."""

import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from nntool.graph.ops import SSDDetectorParameters
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import Uint8, converts
from nntool.importers.tflite.tensors import Operand
from nntool.tflite_operators import DETECTOR, DETECTOR_OPTIONS


def _parameters(call: OperatorCall) -> dict[str, Any]:
    parameters: dict[str, Any] = {"nms_score_threshold": 0.0}
    try:
        options = flexbuffers.GetRoot(call.custom_options).AsMap
        for key, kind in DETECTOR_OPTIONS.items():
            try:
                option = options[key]
            except KeyError:
                continue
            if not option.IsNull:
                parameters[key] = getattr(option, f"As{kind.__name__.title()}")
    except (LookupError, TypeError, ValueError, OverflowError, struct.error):
        raise call.invalid("its options are damaged") from None
    return parameters


def _score_table(call: OperatorCall) -> tuple[float, ...] | None:
    """LiteRT scales uint8 scores and their zero point separately, which can decide a score at the threshold."""
    qtype = call.input(1).qtype
    is_uint8 = qtype.dtype == np.uint8 or (call.is_legacy and qtype.dtype == np.int8)
    if not is_uint8 or qtype.is_per_channel:
        return None
    zero_point = np.float32(qtype.tensor_zero_point - qtype.limits[0])
    with np.errstate(all="ignore"):
        return tuple((np.arange(256, dtype=np.float32) * qtype.scale - zero_point * qtype.scale).tolist())


@converts(DETECTOR, note="Fast and regular; see [detectors](detectors.md)", uint8=Uint8.EITHER)
def _detect(call: OperatorCall) -> list[Operand]:
    """As in LiteRT, the outputs are float32 whatever the file declares."""
    node = SSDDetectorParameters(call.name, parameters=_parameters(call), score_table=_score_table(call))
    return call.add(node, [call.input(index) for index in range(3)])
