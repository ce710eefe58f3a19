"""Converts the operators that rank values: top-k and non-maximum suppression."""

from nntool.graph.ops import CastParameters, NonMaxSuppressionParameters, TopKParameters
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import Uint8, converts, one_integer
from nntool.importers.tflite.tensors import Operand


@converts("TOPK_V2", note="Constant k", uint8=Uint8.EITHER)
def _top_k(call: OperatorCall) -> list[Operand]:
    node = TopKParameters(call.name, out_qs=call.output_qtypes, k=one_integer(call, 1, "k"))
    values, indexes = call.add(node, [call.input(0)])
    if (wanted := call.output_qtypes[-1]) != indexes.qtype:
        (indexes,) = call.add(CastParameters(f"{call.name}_indexes", out_qs=[wanted]), [indexes])
    return [values, indexes]


def _one_float(call: OperatorCall, index: int, role: str) -> float:
    if (value := call.array(index, role)).size != 1 or value.dtype.kind != "f":
        raise call.invalid(f"the {role} should be one float, not {value.size} of {value.dtype}")
    return float(value.item())


@converts("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", note="Constant count and thresholds")
def _suppression(call: OperatorCall) -> list[Operand]:
    rows, gives_scores = one_integer(call, 2, "largest count"), call.has_input(5)
    node = NonMaxSuppressionParameters(
        call.name,
        max_per_class=rows,
        rows=rows,
        iou_threshold=_one_float(call, 3, "overlap threshold"),
        score_threshold=_one_float(call, 4, "score threshold"),
        soft_sigma=_one_float(call, 5, "sigma") if gives_scores else 0,
    )
    places, scores, count = call.add(node, [call.input(0), call.input(1)])
    return [places, scores, count] if gives_scores else [places, count]
