"""An integer form is what a float node becomes once its types are chosen.

The quantizer chooses them from ranges, and the import of QDQ models reads them from the model. Both build forms here.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, Dim, GraphError, Parameters, QType
from nntool.graph.nngraph import Node
from nntool.graph.ops import GlobalAveragePoolParameters, LookupParameters, PadParameters

Stored = tuple[Array, QType]  # values with their type


@dataclass(frozen=True)
class Form:
    """A Form is a node with its output types, and the type or the stored constant that it wants at each input."""

    node: Parameters
    inputs: Mapping[int, QType | Stored]  # by position; an input that is not here, such as an index, stays as it is
    absorbed: tuple[Parameters, ...] = ()  # the chain of nodes after it whose work it does too

    def binds(self, original: Parameters) -> bool:
        """Binds the node in place of the float one, and returns whether its rules allow that."""
        dims, qtypes = dict(enumerate(original.in_dims)), dict(enumerate(original.in_qs))
        for index, wanted in self.inputs.items():
            if isinstance(wanted, QType):
                qtypes[index] = wanted
            else:
                dims[index], qtypes[index] = Dim.unnamed(wanted[0].shape), wanted[1]
        try:
            self.node.bind([*dims.values()], [*qtypes.values()])
        except GraphError:
            return False
        return True


def retyped(node: Node, out_qs: Sequence[QType]) -> Node:
    """Returns a copy of a node with other output types."""
    new = copy.copy(node)
    new.out_qs = list(out_qs)
    return new


def form_of(node: Parameters, inputs: Mapping[int, QType | Stored], out_qs: Sequence[QType]) -> Form:
    """Returns the form of a float node with these types. Real values among its attributes become stored ones."""
    new = retyped(node, out_qs)
    if isinstance(new, PadParameters):
        new.value = int(out_qs[0].quantize(new.value)) if new.value else None
    if isinstance(new, LookupParameters):
        new.table = out_qs[0].quantize(np.frombuffer(new.table, np.float32)).tobytes()
    return Form(new, inputs)


def filter_inputs(in_q: QType, weights: Array, weights_q: QType, bias: Array) -> dict[int, QType | Stored]:
    """Returns the inputs of an integer convolution or dense layer. `bias` counts whole steps of its sums."""
    bias_q = _bias_type(in_q, weights_q)
    stored_bias = np.clip(bias, *bias_q.limits).astype(bias_q.dtype)
    return {0: in_q, 1: (weights.astype(np.int8), weights_q), 2: (stored_bias, bias_q)}


def computed_filter_form(node: Parameters, in_q: QType, weights_q: QType, bias: Array, out_q: QType) -> Form | None:
    """Returns the form of a filter whose weights are computed, or None if its sums cannot hold the real `bias`."""
    bias_q = _bias_type(in_q, weights_q)
    steps = np.rint(bias.ravel() / (in_q.tensor_scale * weights_q.scale.astype(np.float64)))
    if np.abs(steps).max() >= (2**47 if bias_q.dtype == np.int64 else 2**30):
        return None
    return form_of(node, {0: in_q, 1: weights_q, 2: (steps.astype(bias_q.dtype), bias_q)}, [out_q])


def _bias_type(in_q: QType, weights_q: QType) -> QType:
    return QType(np.int64 if in_q.dtype == np.int16 else np.int32, in_q.scale * weights_q.scale, 0, 0)


def mean_of_image(name: str) -> Parameters:
    """Returns the node that stands in for an average pool over a whole image. Unlike the pool, it can rescale."""
    return GlobalAveragePoolParameters(name, axis=(1, 2), keep_dims=True)


def as_int16(qtype: QType) -> QType:
    """Returns the int16 type that holds all of a type's values."""
    return qtype if qtype.dtype == np.int16 else QType(np.int16, qtype.scale / 128)
