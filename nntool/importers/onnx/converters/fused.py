"""Converts the float layers that onnxruntime's optimizers fuse, back to their parts."""

from dataclasses import replace

import numpy as np

from nntool.graph.building import Value, expansions, moves
from nntool.graph.building.arithmetic import reduce
from nntool.graph.ops.reductions import GlobalSumPoolParameters
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.delegation import CONV_ATTRIBUTES, WINDOW_ATTRIBUTES, delegate, in_layout

_PLAIN_ACTIVATIONS = ("HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")
# The attributes of each activation, in the order of `activation_params`.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_PLAIN_ACTIVATIONS, ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ParametricSoftplus", "ScaledTanh"), ("alpha", "beta")),
    "Clip": ("min", "max"),
    "Selu": ("alpha", "gamma"),
}
_CLIP_HAS_ATTRIBUTES = 10  # the last such opset
_NORM_EPSILON = 1e-12


def _plus(x: Value, *terms: Value | None) -> Value:
    for term in filter(None, terms):
        x = n.add(x, term)
    return x


@converts("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def _gelu(call: NodeCall) -> Value:
    return expansions.gelu(_plus(call.input(0), call.optional(1)), "tanh" if call.op_type == "FastGelu" else "none")


@converts("com.microsoft.QuickGelu", attributes="alpha")
def _quick_gelu(call: NodeCall) -> Value:
    return delegate(call, "Swish", [call.input(0)], alpha=call.attribute("alpha", 1.702))


def _activated(call: NodeCall, x: Value) -> Value:
    if not (name := call.choice("activation", ("", *_ACTIVATIONS), "")):
        return x
    named = [call.attribute(f"activation_{key}") for key in _ACTIVATIONS[name]]
    if len(values := call.attribute("activation_params", named)) < len(named):
        raise call.invalid(f"{name} takes {len(named)} activation_params")
    attributes = dict(zip(_ACTIVATIONS[name], values, strict=False))
    return delegate(replace(call, attributes={}), name, [x], _CLIP_HAS_ATTRIBUTES, **attributes)


@converts("com.microsoft.FusedConv", attributes=f"{CONV_ATTRIBUTES} activation activation_params")
def _conv(call: NodeCall) -> Value:
    y = delegate(call, "Conv", [call.input(0), call.input(1), call.optional(2)])
    return _activated(call, _plus(y, call.optional(3)))


@converts(
    "com.microsoft.FusedGemm",
    attributes="activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
)
def _gemm(call: NodeCall) -> Value:
    return _activated(call, delegate(call, "Gemm", [call.input(0), call.input(1), call.optional(2)]))


@converts(
    "com.microsoft.FusedMatMul",
    "com.microsoft.TransposeMatMul",
    attributes="alpha transA transB transBatchA transBatchB",
)
def _matmul(call: NodeCall) -> Value:
    def factor(x: Value, letter: str) -> Value:
        axes = list(range(x.rank))
        if call.attribute(f"transBatch{letter}") and x.rank > 2:  # the rows come first
            axes = [*axes[1:-1], 0, axes[-1]]
        if call.attribute(f"trans{letter}"):
            axes[-2:] = reversed(axes[-2:])
        return moves.transpose(x, axes)

    product = expansions.matmul(factor(call.input(0), "A"), factor(call.input(1), "B"))
    return n.scaled(product, call.attribute("alpha", 1))


@converts("com.microsoft.NhwcMaxPool", attributes=f"{WINDOW_ATTRIBUTES} ceil_mode dilations")
def _max_pool(call: NodeCall) -> Value:
    pooled = in_layout(True, n.cast(call.input(0), np.float32), lambda x: delegate(call, "MaxPool", [x]))
    return n.cast(pooled, call.input(0).dtype)


@converts("MemcpyFromHost", "MemcpyToHost")
def _copy(call: NodeCall) -> Value:
    return call.input(0)


@converts("SimplifiedLayerNormalization", attributes="axis epsilon stash_type")
def _rms_norm(call: NodeCall) -> Value:
    return delegate(call, "RMSNormalization", call.all_inputs())


@converts(
    "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization", attributes="epsilon"
)
def _skip_norm(call: NodeCall) -> list[Value | None]:
    is_rms = "Simplified" in call.op_type
    total = _plus(call.input(0), call.optional(3 if is_rms else 4), call.input(1))
    norm, beta = (expansions.rms_norm, None) if is_rms else (expansions.layer_norm, call.optional(3))
    return [norm(total, call.input(2), beta, epsilon=call.attribute("epsilon", _NORM_EPSILON)), None, None, total]


@converts("com.microsoft.EmbedLayerNormalization", attributes="epsilon mask_index_type")
def embedding_norm(call: NodeCall) -> list[Value]:
    """Converts BERT's sum of embeddings and its norm. The second output counts each sequence's tokens."""
    if (tokens := call.input(0)).rank != 2:
        raise call.invalid(f"the tokens should have 2 axes, not {tokens.rank}")
    positions = call.optional(8) or call.builder.constant(np.arange(tokens.shape[1]))
    tables = [(2, tokens), (3, positions), (4, call.optional(1))]
    total = _plus(*(delegate(call, "Gather", [call.input(table), rows]) for table, rows in tables if rows))
    normal = expansions.layer_norm(
        total, call.input(5), call.input(6), epsilon=call.attribute("epsilon", _NORM_EPSILON)
    )
    mask = call.optional(7) or call.builder.constant(np.zeros(tokens.shape, np.int32))
    return [normal, reduce(GlobalSumPoolParameters, n.cast(n.equal(mask, 1), np.int32), [1]), total]
