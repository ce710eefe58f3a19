"""Where a quantized graph loses accuracy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nntool.graph import Array, Parameters
from nntool.graph.execution import State, execute
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import ConstantInputParameters
from nntool.quantization.dequantize import is_quantized
from nntool.quantization.error import Difference
from nntool.quantization.reference import Reference, Results
from nntool.quantization.tensor_types import distinguished_range


@dataclass(frozen=True, kw_only=True)
class LayerError:
    """One output of a node against float, over all samples. QSNRs are in dB."""

    step: int
    name: str
    output: int
    qsnr: float
    cos_sim: float
    max_error: float
    isolated_qsnr: float  # with the float graph's tensors, rounded, as the node's inputs
    isolated_cos_sim: float
    clipped: float  # the share of the float values that lie outside the tensor's range
    clipping_qsnr: float  # if those were the only errors


@dataclass
class _Sums:
    accumulated: Difference = field(default_factory=Difference)
    isolated: Difference = field(default_factory=Difference)
    clipping: Difference = field(default_factory=Difference)
    values: int = 0
    clipped: int = 0


def layer_errors(
    reference: Reference, samples: Iterable[tuple[Sequence[Array], Sequence[Array]]], *, keep_state: bool = False
) -> list[LayerError]:
    """Each sample is the quantized graph's inputs and the float graph's."""
    sums = {each: _Sums() for each in reference.counterparts if not isinstance(each[0], ConstantInputParameters)}
    state: State | None = {} if keep_state else None
    float_state: State | None = {} if keep_state else None
    for stored_inputs, real_inputs in samples:
        results, floats = execute(reference.G, stored_inputs, state), reference.run(real_inputs, float_state)
        alone = {node: _run_alone(reference, node, floats, results) for node in dict.fromkeys(each[0] for each in sums)}
        for tensor, each in sums.items():
            node, index = tensor
            reals = (reference.real(tensor, stored[index]) for stored in (results[node.step_idx], alone[node]))
            wanted, accumulated, isolated = _as_read(reference, tensor, [floats[tensor], *reals])
            each.accumulated.add(wanted, accumulated)
            each.isolated.add(wanted, isolated)
            _add_clipping(each, reference, tensor, wanted)
    return [_summary(tensor, each) for tensor, each in sums.items()]


def _as_read(reference: Reference, tensor: Tensor, versions: list[Array]) -> list[Array]:
    """An 8-bit range leaves out what its readers flatten, as a hard swish does below -3. That is no error."""
    qtype = tensor[0].out_qs[tensor[1]]
    if not is_quantized(qtype) or qtype.dtype.itemsize > 1:
        return versions
    limits = distinguished_range(reference.graph, reference.counterparts[tensor][0])
    return [np.clip(each, *limits) for each in versions]


def _run_alone(reference: Reference, node: Parameters, floats: Mapping[Tensor, Array], results: Results) -> list[Array]:
    if not node.in_qs:
        return results[node.step_idx]
    inputs = [
        reference.stored(edge.tensor, floats[edge.tensor])
        if edge.tensor in floats and not edge.from_node.is_constant
        else results[edge.from_node.step_idx][edge.from_idx]
        for edge in reference.G.in_edges(node)
    ]
    with np.errstate(all="ignore"):
        return node.execute(inputs)


def _add_clipping(sums: _Sums, reference: Reference, tensor: Tensor, wanted: Array) -> None:
    qtype = tensor[0].out_qs[tensor[1]]
    sums.values += wanted.size
    if is_quantized(qtype):
        # Up to a step past either end is rounding: a softmax's range stops that short of 1.
        ends = qtype.dequantize([qtype.limits[0] - 1, qtype.limits[1] + 1])
        inside = np.clip(wanted, *(end / reference.gains.get(tensor, np.float32(1)) for end in ends))
        sums.clipped += int(np.count_nonzero(inside != wanted))
        sums.clipping.add(wanted, inside)


def _summary(tensor: Tensor, sums: _Sums) -> LayerError:
    node, index = tensor
    return LayerError(
        step=node.step_idx,
        name=node.name,
        output=index,
        qsnr=sums.accumulated.qsnr,
        cos_sim=sums.accumulated.cosine,
        max_error=sums.accumulated.largest,
        isolated_qsnr=sums.isolated.qsnr,
        isolated_cos_sim=sums.isolated.cosine,
        clipped=sums.clipped / sums.values,
        clipping_qsnr=sums.clipping.qsnr,
    )
