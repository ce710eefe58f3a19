"""Finds the nodes of dynamic quantization whose integers only ever become floats again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import onnx

from nntool.importers.onnx.reader import names_read

_Readers = dict[str, list[onnx.NodeProto]]
_PRODUCTS, _TO_FLOAT = ("MatMulInteger", "ConvInteger"), ("Cast",)
# The inputs that may take a factor's integers, its scale and its zero point.
_FUSED_FACTORS = {"MatMulIntegerToFloat": ((0, 2, 4), (0, 3, 4), (1, 2, 5), (1, 3, 5)), "QAttention": ((0, 3, 6),)}


def undone(nodes: Sequence[onnx.NodeProto], results: Iterable[str]) -> Iterator[int]:
    """Yields the index of each integer product that is only cast to float.

    It also yields that of each DynamicQuantizeLinear whose outputs serve only in `float(product) * (scale * other)`,
    which may be one fused node.
    """
    readers: _Readers = defaultdict(list, {name: [onnx.NodeProto()] for name in results})
    for node in nodes:
        for name in names_read(node):
            readers[name].append(node)
    for index, node in enumerate(nodes):
        is_dynamic = node.op_type == "DynamicQuantizeLinear" and len(node.output) == 3
        if _is_undone(readers, *node.output) if is_dynamic else _end(readers, node, _PRODUCTS, _TO_FLOAT):
            yield index


def _is_undone(readers: _Readers, stored: str, scale: str, zero_point: str) -> bool:
    products, by_zero_point, scalers = (
        [node for node in readers[name] if not _scales_back(node, stored, scale, zero_point)]
        for name in (stored, zero_point, scale)
    )
    if products != by_zero_point or any(product.input[:3:2] != [stored, zero_point] for product in products):
        return False
    by_product = [_end(readers, product, _PRODUCTS, _TO_FLOAT, ("Mul",)) for product in products]
    by_scale = [_end(readers, reader, ("Mul",), ("Mul",)) for reader in scalers]
    return all(by_product) and sorted(by_product) == sorted(by_scale)


def _scales_back(node: onnx.NodeProto, stored: str, scale: str, zero_point: str) -> bool:
    """Tells whether a node is one of onnxruntime's fused products, and reads the three as one factor."""
    places = tuple(
        tuple(i for i, read in enumerate(node.input) if read == name) for name in (stored, scale, zero_point)
    )
    return all(len(found) == 1 for found in places) and sum(places, ()) in _FUSED_FACTORS.get(node.op_type, ())


def _end(readers: _Readers, node: onnx.NodeProto, *kinds: tuple[str, ...]) -> str:
    """Returns the output of a chain of such nodes, each the only reader of the one before, or else ""."""
    if node.op_type not in kinds[0] or len(node.output) != 1:
        return ""
    if any(attribute.name == "to" and attribute.i != onnx.TensorProto.FLOAT for attribute in node.attribute):
        return ""
    if len(kinds) == 1:
        return str(node.output[0])
    following = readers[node.output[0]]
    return _end(readers, following[0], *kinds[1:]) if len(following) == 1 else ""
