"""Runs a quantized graph beside its float reference, to show which layers lose accuracy."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, Tensor, ops
from nntool.graph.execution import State, execute, is_skipped, skipped_nodes
from nntool.graph.passes.fringes import tail_of
from nntool.quantization.dequantize import is_quantized
from nntool.quantization.equalization import equalized
from nntool.quantization.error import Difference, Variation, channel_numbers, errors_of
from nntool.quantization.origin import tensor_key
from nntool.quantization.tensor_types import distinguished_range, is_real

Results = list[list[Array]]  # by step, then output


class Reference:
    """A Reference pairs each tensor of `G` with the one it stands for in `graph`, which is float and has no camera."""

    def __init__(self, G: NNGraph, graph: NNGraph, gains: dict[str, Array]) -> None:
        self.G, self.graph, self._named_gains = G, graph, gains
        self.counterparts: dict[Tensor, Tensor] = {}
        self.gains: dict[Tensor, Array] = {}
        self._cameras = {node: self._camera_nodes(node) for node in G.input_nodes()}
        entries = {(camera or [node])[-1]: node.name for node, camera in self._cameras.items()}
        for node in G.steps():
            name = entries.get(node, None if isinstance(node, ops.InputParameters) else node.name)
            if name is not None:
                self._match(node, name, gains)

    @property
    def has_camera(self) -> bool:
        return any(self._cameras.values())

    def real(self, tensor: Tensor, stored: Array) -> Array:
        """Returns stored values on the float graph's scale. Indexes and truth values stay as they are."""
        qtype = tensor[0].out_qs[tensor[1]]
        if not (qtype.is_float or is_quantized(qtype) or (qtype.scale != 1).any()):
            return stored
        real = qtype.dequantize(stored)
        gains = self._constant_gains if tensor[0].is_constant else self.gains
        return np.asarray(real / gains[tensor], np.float32) if tensor in gains else real

    def stored(self, tensor: Tensor, real: Array) -> Array:
        if real.dtype.kind != "f":
            return real
        return tensor[0].out_qs[tensor[1]].quantize(real * self.gains.get(tensor, np.float32(1)))

    def float_inputs(self, stored: Sequence[Array]) -> list[Array]:
        """Returns what the stored inputs of `G` mean to the float graph."""
        inputs = []
        for (node, camera), value in zip(self._cameras.items(), stored, strict=True):
            for step in camera:
                (value,) = step.execute([value])
            has_front_end = node.sound and self.graph[node.name].out_qs == node.out_qs
            inputs.append(value if has_front_end else self.real(((camera or [node])[-1], 0), value))
        return inputs

    def run(self, inputs: Sequence[Array], state: State | None = None) -> dict[Tensor, Array]:
        """Returns the float graph's values, by the tensors of `G` that stand for them."""
        # An integer front end stays so in the float graph.
        given = zip((node.out_qs[0] for node in self.graph.input_nodes()), inputs, strict=True)
        stored = [q.quantize(x) if is_quantized(q) and x.dtype.kind == "f" else x for q, x in given]
        results, values = execute(self.graph, stored, state), {}
        for tensor, (node, index) in self.counterparts.items():
            value, qtype = results[node.step_idx][index], node.out_qs[index]
            values[tensor] = qtype.dequantize(value) if is_quantized(qtype) else value
        return values

    def float_results(self, inputs: Sequence[Array], state: State | None = None) -> Results:
        """Returns the float values by the steps of `G`. A node that the float graph lacks has no outputs."""
        values = self.run(inputs, state)
        for node in self.G.nodes(ops.ConstantInputParameters):
            values.setdefault((node, 0), self.real((node, 0), node.value))
        return [[values[node, i] for i in range(len(node.out_qs)) if (node, i) in values] for node in self.G.steps()]

    @cached_property
    def _constant_gains(self) -> dict[Tensor, Array]:
        """Gives what equalization multiplied each weight and bias by."""
        gains = {}
        for scaled in equalized(self.graph, self._named_gains).nodes(ops.ConstantInputParameters):
            if scaled.name in self.G and (counterpart := self.counterparts.get((self.G[scaled.name], 0))):
                own = counterpart[0]
                if isinstance(own, ops.ConstantInputParameters) and not np.array_equal(own.value, scaled.value):
                    ones = np.ones_like(own.value)
                    gains[self.G[scaled.name], 0] = np.divide(scaled.value, own.value, ones, where=scaled.value != 0)
        return gains

    def _camera_nodes(self, node: Parameters) -> list[Parameters]:
        """Returns the nodes after an input that turn raw pixels into what the float graph's input holds."""
        chain: list[Parameters] = []
        while self.G.reader_count(node) == 1:
            node = self.G.out_edges(node)[0].to_node
            if not isinstance(node, ops.ImageFormatParameters | ops.InputResizerParameters | ops.QuantizeParameters):
                break
            chain.append(node)
        while chain and isinstance(chain[-1], ops.QuantizeParameters):
            chain.pop()
        return chain

    def _match(self, node: Parameters, name: str, gains: dict[str, Array]) -> None:
        if name in self.graph:
            counterpart = self.graph[name]
            for index, (dim, float_dim) in enumerate(zip(node.out_dims, counterpart.out_dims, strict=False)):
                if dim.shape == float_dim.shape:
                    self.counterparts[node, index] = counterpart, index
                if tensor_key(name, index) in gains:
                    self.gains[node, index] = gains[tensor_key(name, index)]
        elif isinstance(node, ops.QuantizeParameters):
            source = self.G.in_edges(node)[0].tensor
            if source in self.counterparts:
                self.counterparts[node, 0] = self.counterparts[source]
            if source in self.gains:
                self.gains[node, 0] = self.gains[source]


@dataclass(frozen=True, kw_only=True)
class LayerError:
    """A LayerError holds one output of a node against float, over all samples. QSNRs are as in `Variation`, in dB."""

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


class _Sums:
    """_Sums holds one tensor's errors over the samples, and its reference's variation."""

    def __init__(self, channels: Array | None) -> None:
        self.variation = Variation(channels)
        self.accumulated, self.isolated = Difference(), Difference()
        self.noises = np.stack([self.variation.squared(np.zeros(0))] * 3)  # accumulated, isolated and of clipping
        self.values = self.clipped = 0

    def add(self, wanted: Array, accumulated: Array, isolated: Array, inside: Array) -> None:
        self.variation.add(wanted)
        self.accumulated.add(wanted, accumulated)
        self.isolated.add(wanted, isolated)
        for noise, values in zip(self.noises, (accumulated, isolated, inside), strict=True):
            noise += self.variation.squared(errors_of(wanted, values))
        self.values += wanted.size
        self.clipped += int(np.count_nonzero(errors_of(wanted, inside)))


def layer_errors(
    reference: Reference, samples: Iterable[tuple[Sequence[Array], Sequence[Array]]], *, keep_state: bool = False
) -> list[LayerError]:
    """Measures every layer. Each sample has the quantized graph's inputs and the float graph's."""
    last = _last_tensors(reference.graph)
    sums = {
        tensor: _Sums(channel_numbers(reference.graph, counterpart) if counterpart in last else None)
        for tensor, counterpart in reference.counterparts.items()
        if not isinstance(tensor[0], ops.ConstantInputParameters)
    }
    state: State | None = {} if keep_state else None
    float_state: State | None = {} if keep_state else None
    warm_up, empty = max(node.warm_up for node in reference.G.output_nodes()), deepcopy([*sums.values()])
    for number, (stored_inputs, real_inputs) in enumerate(samples):
        if keep_state and number == warm_up:  # until now a stream's layers have read history that no sound gave
            sums = dict(zip(sums, empty, strict=True))
        results, floats = execute(reference.G, stored_inputs, state), reference.run(real_inputs, float_state)
        nodes = dict.fromkeys(tensor[0] for tensor in sums)
        skipped = _skipped_by_either(reference.G, results, floats)
        alone = {node: _run_alone(reference, node, floats, results) for node in nodes if node not in skipped}
        for tensor, errors in sums.items():
            node, index = tensor
            if node in skipped:
                continue
            reals = (reference.real(tensor, stored[index]) for stored in (results[node.step_idx], alone[node]))
            wanted, accumulated, isolated = _as_read(reference, tensor, [floats[tensor], *reals])
            errors.add(wanted, accumulated, isolated, _within_range(reference, tensor, wanted))
    return [_summary(tensor, errors) for tensor, errors in sums.items() if errors.values]


def _skipped_by_either(G: NNGraph, results: Results, floats: Mapping[Tensor, Array]) -> set[Parameters]:
    """Returns the nodes that the quantized run or the float one did not reach, which leaves nothing to compare."""

    def in_float(tensor: Tensor) -> Array:
        return floats.get(tensor, results[tensor[0].step_idx][tensor[1]])

    return skipped_nodes(G, results) | {node for node in G.guards if is_skipped(G, node, in_float)}


def _last_tensors(G: NNGraph) -> set[Tensor]:
    """Returns the outputs, and the tensors whose channels are only moved, shifted or scaled on their way there."""
    nodes = [node for output in G.output_nodes() for node in (output, *tail_of(G, output))]
    tensors = {(node, 0) for node in nodes} | {edge.tensor for node in nodes for edge in G.in_edges(node)}
    return set(filter(is_real, tensors))


def _as_read(reference: Reference, tensor: Tensor, versions: list[Array]) -> list[Array]:
    """Clips away what the readers of 8 bits flatten, as a hard swish does below -3. Losing that is no error."""
    qtype = tensor[0].out_qs[tensor[1]]
    if not is_quantized(qtype) or qtype.dtype.itemsize > 1:
        return versions
    limits = distinguished_range(reference.graph, reference.counterparts[tensor][0])
    return [np.clip(values, *limits) for values in versions]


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


def _within_range(reference: Reference, tensor: Tensor, wanted: Array) -> Array:
    qtype = tensor[0].out_qs[tensor[1]]
    if not is_quantized(qtype):
        return wanted
    # Up to a step past either end is rounding: a softmax's range stops that short of 1.
    ends = qtype.dequantize([qtype.limits[0] - 1, qtype.limits[1] + 1])
    return np.asarray(np.clip(wanted, *(end / reference.gains.get(tensor, np.float32(1)) for end in ends)))


def _summary(tensor: Tensor, sums: _Sums) -> LayerError:
    node, index = tensor
    with np.errstate(divide="ignore"):
        accumulated, isolated, clipping = -10 * np.log10([sums.variation.noise_ratio(noise) for noise in sums.noises])
    return LayerError(
        step=node.step_idx,
        name=node.name,
        output=index,
        qsnr=float(accumulated),
        cos_sim=sums.accumulated.cosine,
        max_error=sums.accumulated.largest,
        isolated_qsnr=float(isolated),
        isolated_cos_sim=sums.isolated.cosine,
        clipped=sums.clipped / sums.values,
        clipping_qsnr=float(clipping),
    )
