"""Converts onnxruntime's attention operators, and rotary position embeddings."""

from dataclasses import replace

import numpy as np

from nntool.graph.building import Value, expansions, moves
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.delegation import delegate

ATTENTION_ATTRIBUTES = "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"


def _by_head(x: Value, heads: int) -> Value:
    """Returns [batch, position, feature] as [batch, head, position, feature], which it may be already."""
    return x if x.rank == 4 else moves.transpose(moves.reshape(x, [*x.shape[:2], heads, -1]), (0, 2, 1, 3))


def _joined_heads(x: Value) -> Value:
    return moves.reshape(moves.transpose(x, (0, 2, 1, 3)), [x.shape[0], x.shape[2], -1])


def _is_seen(mask: Value, batch: int, keys: int) -> Value:
    """Returns which keys a mask lets through, with the axes of the scores."""
    if mask.rank in (2, 3):
        return moves.reshape(n.greater(mask, 0), [mask.shape[0], 1, -1, mask.shape[-1]])
    if mask.shape not in ((batch,), (2 * batch,)):
        raise UnsupportedError(f"a mask of shape {list(mask.shape)} is not supported")
    # Each sequence's end, and then perhaps its start.
    ends, *starts = moves.split(moves.reshape(mask, [-1, 1, 1, 1]), [batch] * (mask.size // batch), 0)
    places = mask.builder.constant(np.arange(keys, dtype=mask.dtype))
    return n.where(n.less(places, starts[0]), 0, n.less(places, ends)) if starts else n.less(places, ends)


def _attend(call: NodeCall, query: Value, key: Value, value: Value, mask: Value | None, bias: Value | None) -> Value:
    """Returns the attention of inputs that are split by head, with the heads joined again."""
    (batch, _, queries, _), keys = query.shape, key.shape[2]
    terms = [bias] if bias else []
    if mask:
        hidden = call.builder.constant(np.float32(call.attribute("mask_filter_value", -10000)))
        terms.append(n.where(_is_seen(mask, batch, keys), 0, hidden))
    if call.attribute("unidirectional"):
        ahead = np.triu(np.full((queries, keys), -np.inf, np.float32), 1 + keys - queries)
        terms.append(call.builder.constant(ahead))
    while len(terms) > 1:
        terms.append(n.add(terms.pop(), terms.pop()))
    operands, scale = [query, key, value, *terms], call.attribute("scale") or None
    return _joined_heads(delegate(replace(call, attributes={}), "Attention", operands, scale=scale))


@converts(
    "com.microsoft.Attention",
    attributes=f"{ATTENTION_ATTRIBUTES} qkv_hidden_sizes rotary_embedding_dim",
    note="No `do_rotary`; `past` and `present` are apart",
)
def self_attention(call: NodeCall) -> list[Value]:
    """Converts attention that has its own projections of queries, keys and values."""
    for name in ("do_rotary", "past_present_share_buffer"):
        call.choice(name, [0], 0)
    x, weights, bias = call.input(0), call.input(1), call.optional(2)
    sizes = call.attribute("qkv_hidden_sizes") or [weights.shape[-1] // 3] * 3
    parts = zip(moves.split(weights, sizes, 1), moves.split(bias, sizes, 0) if bias else [None] * 3, strict=True)
    query, key, value = (_by_head(expansions.matmul(x, *part), call.attribute("num_heads")) for part in parts)
    if past := call.optional(4):
        key, value = (moves.concatenate([moves.index(past, [i]), new], 2) for i, new in enumerate((key, value)))
    result = _attend(call, query, key, value, call.optional(3), call.optional(5))
    if not any(call.is_read[1:]):
        return [result]
    return [result, moves.concatenate([moves.expand_dims(part, [0]) for part in (key, value)], 0)]


@converts(
    "com.microsoft.MultiHeadAttention",
    attributes="mask_filter_value num_heads scale unidirectional",
    note="Separate queries, keys and values; `past` and `present` are apart",
)
def _multi_head_attention(call: NodeCall) -> list[Value]:
    if not call.has_input(2):
        raise UnsupportedError("queries, keys and values must not be packed into one tensor")
    if call.has_input(8) or call.has_input(9):
        raise UnsupportedError("a cache that is updated in place is not supported")
    parts = [call.input(index) for index in range(3)]
    if bias := call.optional(3):
        width = parts[0].shape[-1]
        biases = moves.split(bias, [width, width, bias.size - 2 * width], 0)
        # Keys and values that come split by head have had theirs.
        parts = [n.add(x, own) if x.rank == 3 else x for x, own in zip(parts, biases, strict=True)]
    query, key, value = (_by_head(x, call.attribute("num_heads")) for x in parts)
    if call.has_input(6):
        key, value = moves.concatenate([call.input(6), key], 2), moves.concatenate([call.input(7), value], 2)
    return [_attend(call, query, key, value, call.optional(4), call.optional(5)), key, value]


def _rotated(call: NodeCall, x: Value, cos: Value, sin: Value) -> Value:
    """Turns pairs of each head's first features by the angles of their position, [batch, position, pair]."""
    pairs = cos.shape[-1]
    if call.attribute("rotary_embedding_dim", 0) not in (0, 2 * pairs):
        raise UnsupportedError("the cache must have an angle for each pair of rotary_embedding_dim")
    heads = _by_head(x, call.attribute("num_heads") or x.shape[-1] // (2 * pairs))
    turned, kept = moves.split(heads, [2 * pairs, heads.shape[-1] - 2 * pairs], -1)
    axis = -1 if call.attribute("interleaved") else -2
    turned = moves.reshape(turned, [*heads.shape[:3], *((pairs, 2) if axis == -1 else (2, pairs))])
    first, second = moves.split(turned, [1, 1], axis)
    cos, sin = (moves.expand_dims(table, [1, axis]) for table in (cos, sin))
    real = n.subtract(n.multiply(first, cos), n.multiply(second, sin))
    imaginary = n.add(n.multiply(first, sin), n.multiply(second, cos))
    turned = moves.reshape(moves.concatenate([real, imaginary], axis), [*heads.shape[:3], -1])
    result = moves.concatenate([turned, kept], -1)
    return result if x.rank == 4 else _joined_heads(result)


@converts("RotaryEmbedding", attributes="interleaved num_heads rotary_embedding_dim")
def _rotary(call: NodeCall) -> Value:
    tables, positions = (call.input(1), call.input(2)), call.optional(3)
    cos, sin = (delegate(call, "Gather", [table, positions]) if positions else table for table in tables)
    return _rotated(call, call.input(0), cos, sin)


@converts(
    "com.microsoft.RotaryEmbedding", attributes="interleaved is_packed_batching num_heads rotary_embedding_dim scale"
)
def _microsoft_rotary(call: NodeCall) -> Value:
    call.choice("is_packed_batching", [0], 0)
    call.choice("scale", [1], 1)
    x, positions = call.input(0), call.input(1)
    if positions.size == 1:  # the first token's
        positions = n.add(positions, call.builder.constant(np.arange(x.shape[-2], dtype=positions.dtype)[np.newaxis]))
    return _rotary(replace(call, inputs=[x, call.input(2), call.input(3), positions]))
