"""Writes top-k and non-maximum suppression."""

from nntool.exporters.emitter import Emitter, write
from nntool.exporters.model import ExportTensor, InexpressibleError, Operator
from nntool.graph import QType, ops


def _outputs(out: Emitter) -> list[ExportTensor]:
    return [out.tensor("best", dim.shape, q) for dim, q in zip(out.node.out_dims, out.node.out_qs, strict=True)]


@write.register
def _top_k(node: ops.TopKParameters, out: Emitter) -> list[ExportTensor]:
    if not node.seeks_max:
        raise InexpressibleError("LiteRT's TOPK_V2 finds only the largest values")
    return out.add(Operator("TOPK_V2", [out.at_output_scale(), out.constant("k", node.k)], _outputs(out)))


@write.register
def _suppression(node: ops.NonMaxSuppressionParameters, out: Emitter) -> list[ExportTensor]:
    if node.convention != "tflite" or node.is_centred or node.in_dims[1].rank > 1 or node.rows != node.max_per_class:
        raise InexpressibleError("LiteRT's suppression has one class, and breaks ties in another way than ONNX's")
    numbers = {"overlap": node.iou_threshold, "score": node.score_threshold, "sigma": node.soft_sigma}
    limits = [out.constant("rows", node.rows), *(out.constant(role, x, QType()) for role, x in numbers.items())]
    return out.add(Operator("NON_MAX_SUPPRESSION_V5", [*out.inputs, *limits], _outputs(out)))
