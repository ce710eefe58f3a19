"""Reads the attributes that QuantLab adds to ONNX's own operators."""

import onnx

# They tell DORY how wide its variables should be, and change no result.
_WIDTHS = {"weight_bits", "bias_bits", "mult_bits", "add_bits", "out_bits", "input_bits"}


def standardized(node: onnx.NodeProto) -> onnx.NodeProto:
    """Returns a node without the notes of widths. An Add that requantizes is an operator of its own."""
    names = {attribute.name for attribute in node.attribute}
    requantizes = node.op_type == "Add" and "in1_rq" in names
    if node.domain or not (requantizes or names & _WIDTHS):
        return node
    result = onnx.NodeProto()
    result.CopyFrom(node)
    del result.attribute[:]
    result.attribute.extend(attribute for attribute in node.attribute if attribute.name not in _WIDTHS)
    result.domain = "QuantLab" if requantizes else ""
    return result
