"""Finds the transforms in a float graph, and replaces what computes a spectrogram by one node."""

import itertools

import numpy as np

from nntool.graph import Array, NNEdge, NNGraph, Parameters, Tensor, ops
from nntool.graph.building import GraphBuilder, Value, moves
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.passes.rewrite import remove_unread
from nntool.graph.spectra.framing import trace_frames
from nntool.graph.spectra.operands import is_unclamped, operands_of
from nntool.graph.spectra.terms import Meaning, Term, follow
from nntool.graph.spectra.transforms import LONGEST_TRANSFORM, are_narrow

# How far filters may be from a DFT, as a share of their largest tap.
EXACT = 2e-6  # rounded to float32, so that a float model's results stay as they are
ROUGH = 2e-3  # computed in float32 or stored in float16, which quantizing hides
_LONGEST_DCT = 256
_FEWEST_TAPS, _MOST_VALUES = 8, 2**22  # the latter for all frames together


def recognize_spectrograms(G: NNGraph, tolerance: float = EXACT) -> None:
    """Rewrites a graph in place. A spectrogram takes the name of the last node that it replaces, moves aside."""
    while any(_replace(G, seeds, tolerance) for seeds in _transforms(G)):  # one may read what another replaces
        G.add_dimensions()


def _replace(G: NNGraph, seeds: dict[Tensor, Term], tolerance: float) -> bool:
    terms, has_fft = _terms(G, seeds, tolerance), any(isinstance(node, ops.FftParameters) for node, _ in seeds)
    if not (ends := _ends(G, terms) or (_real_ends(G, terms) if has_fft else [])):
        return False
    builder = GraphBuilder()
    builder.graph, replaced = G, [node for node, _ in terms]
    names = [_last_computing(G, node).name for node, _ in ends]
    readers = [[edge for edge in G.out_edges(end[0]) if edge.tensor == end] for end in ends]
    built: dict[object, Value] = {}  # ends that differ only by moves share a node
    heirs = [_connect(builder, built, terms[end], edges) for end, edges in zip(ends, readers, strict=True)]
    remove_unread(G, replaced)
    for heir, name in dict(zip(heirs, names, strict=True)).items():
        G.rename(heir, G.unique_name(name))
    for node in (node for node in replaced if node.name not in G):
        G.record_merge(node, heirs[0])
    return True


def _transforms(G: NNGraph) -> list[dict[Tensor, Term]]:
    """Returns the first terms, in groups that read the same frames."""
    groups: dict[Meaning, dict[Tensor, Term]] = {}
    for node in G.steps():
        if (term := _first_term(G, node)) is not None:
            groups.setdefault(term.meaning, {})[node, 0] = term
    return list(groups.values())


def _first_term(G: NNGraph, node: Parameters) -> Term | None:
    """Returns the term of an FFT, or of filters that might be one."""
    is_fft = isinstance(node, ops.FftParameters) and node.reads_samples and node.length <= LONGEST_TRANSFORM
    is_filter = isinstance(node, ops.FcParameters | ops.Conv2DParameters) and getattr(node, "groups", 1) == 1
    if not (is_fft or is_filter) or not node.out_qs[0].is_float or not is_unclamped(node):
        return None
    (data, *_), constants = operands_of(G, node)
    if is_filter and (constants.keys() != {1, 2} or constants[2].any() or not are_narrow(constants[1])):
        return None
    taps = node.in_dims[0][-1] if is_fft else constants[1][0].size
    shape = node.out_dims[0].shape
    count = node.out_dims[0].size() // (2 * shape[-2] if is_fft else shape[-1])
    if not _FEWEST_TAPS <= taps <= LONGEST_TRANSFORM or count * taps > _MOST_VALUES:
        return None
    places = np.arange(1, node.in_dims[0].size() + 1).reshape(node.in_dims[0].shape)
    if isinstance(node, ops.Conv2DParameters):
        places = np.moveaxis(node.windows(places, 0), 3, -1)
    if (traced := trace_frames(G, data, places.reshape(count, taps))) is None:
        return None
    framing, window = traced
    filters = _fft_filters(node, taps) if isinstance(node, ops.FftParameters) else constants[1].reshape(-1, taps)
    frames, rows = np.divmod(np.arange(count * len(filters)).reshape(shape), len(filters))
    return Term(Meaning(framing), (filters * window)[:, : framing.length], frames, rows)


def _fft_filters(node: ops.FftParameters, taps: int) -> Array:
    roots = np.fft.rfft(np.eye(taps), node.length, axis=0)
    return np.stack([roots.real, roots.imag], axis=1).reshape(-1, taps)


def _terms(G: NNGraph, seeds: dict[Tensor, Term], tolerance: float) -> dict[Tensor, Term]:
    terms = dict(seeds)
    for node in G.steps():
        given = {index: terms[edge.tensor] for index, edge in enumerate(G.in_edges(node)) if edge.tensor in terms}
        if given and node.is_operator and node.out_qs[0].is_float:
            with np.errstate(all="ignore"):
                results = follow(node, given, operands_of(G, node)[1], tolerance) or []
            terms |= {(node, index): term for index, term in enumerate(results)}
    return terms


def _read_by_others(G: NNGraph, terms: dict[Tensor, Term]) -> set[Tensor]:
    nodes = {node for node, _ in terms}
    return {edge.tensor for node in nodes for edge in G.out_edges(node) if edge.to_node not in nodes}


def _real_ends(G: NNGraph, terms: dict[Tensor, Term]) -> list[Tensor]:
    """Returns what is left of a short FFT that only serves a real transform, as in the DCT of tf.signal's MFCC."""
    ends = list(_read_by_others(G, terms))
    if len(ends) != 1 or (term := terms[ends[0]]).meaning != Meaning(framing := term.meaning.framing):
        return []
    layout = _layout(term) if framing.hop == framing.length <= _LONGEST_DCT else None
    return ends if layout and len(layout[1]) <= framing.length else []


def _ends(G: NNGraph, terms: dict[Tensor, Term]) -> list[Tensor]:
    """Returns the last tensors that a spectrogram can give. There are none if something needs the phases too."""
    needed, ends = _read_by_others(G, terms), []
    for tensor, term in reversed(terms.items()):
        if tensor in needed and term.meaning.transform and _layout(term):
            ends.append(tensor)
        elif tensor in needed and not term.meaning.transform:
            return []
        elif tensor in needed:
            needed |= {edge.tensor for edge in G.in_edges(tensor[0])}
    return ends


def _last_computing(G: NNGraph, node: Parameters) -> Parameters:
    while isinstance(node, ops.MoveParameters) and not G.in_edges(node)[0].from_node.is_constant:
        node = G.in_edges(node)[0].from_node
    return node


def _layout(term: Term) -> tuple[range, Array, tuple[int, ...]] | None:
    """Returns the frames and the rows of weights in a tensor, and its order of signal, frame and band."""
    meaning, framing = term.meaning, term.meaning.framing
    if term.rows.min() < 0 or meaning.exponent != 1:
        return None
    rows = term.rows.ravel()[np.sort(np.unique(term.rows, return_index=True)[1])]
    frames = range(int((term.frames % framing.frames).min()), int((term.frames % framing.frames).max()) + 1)
    labels = np.broadcast_arrays((np.arange(framing.signals)[:, None] * framing.frames + frames)[..., None], rows)
    for order in itertools.permutations(range(3)):
        pairs = zip(labels, (term.frames, term.rows), strict=True)
        if all(np.array_equal(made.transpose(order).ravel(), wanted.ravel()) for made, wanted in pairs):
            return frames, rows, order
    return None


def _connect(builder: GraphBuilder, built: dict[object, Value], term: Term, readers: list[NNEdge]) -> Parameters:
    """Gives a term's tensor to its readers, and returns the node that computes it."""
    layout = _layout(term)
    assert layout
    frames, rows, order = layout
    weights = term.weights[rows].astype(np.float32)
    if (key := (term.meaning, frames, weights.tobytes())) not in built:
        built[key] = _build(builder, term.meaning, frames, weights)
    result = moves.transpose(moves.reshape(built[key], [-1, len(frames), len(rows)]), order)
    source = built[key].source
    assert source
    with builder.naming(source[0].name):
        tensor = builder.tensor(moves.reshape(result, term.rows.shape))
    for edge in readers:
        builder.graph.reconnect(edge, tensor)
    return source[0]


def _build(builder: GraphBuilder, meaning: Meaning, frames: range, weights: Array) -> Value:
    """Adds a spectrogram, or a dense layer if the weights are filters on the samples."""
    samples = _samples(builder, meaning, frames)
    if not meaning.transform:
        samples = moves.slice_axis(samples, 1, slice(len(frames) * meaning.framing.hop))
        constants = builder.constant(weights), builder.constant(np.zeros(len(weights), np.float32))
        return builder.add(ops.FcParameters(""), samples, *constants)[0]
    node = ops.SpectrogramParameters(
        "",
        window=meaning.transform.window,
        hop=meaning.framing.hop,
        fft_length=meaning.transform.length,
        power=meaning.power,
        bands=() if np.array_equal(weights, np.eye(weights.shape[1])) else ops.Band.rows_of(weights),
        logarithm=None if meaning.gain is None else ops.Logarithm(meaning.gain, meaning.floor, meaning.offset),
    )
    (result,) = builder.add(node, samples)
    if meaning.floor and not node.logarithm:
        result = elementwise(ops.MaxOpParameters(""), result, meaning.floor)
    if meaning.offset and not node.logarithm:
        result = elementwise(ops.MatrixAddParameters(""), result, meaning.offset)
    return result


def _samples(builder: GraphBuilder, meaning: Meaning, frames: range) -> Value:
    """Returns the signals, padded or cut to give these frames. Samples that are too few for one more frame stay."""
    framing = meaning.framing
    signals = moves.reshape(builder.value(framing.source), [framing.signals, -1])
    start, stop = framing.start + frames[0] * framing.hop, framing.start + frames[-1] * framing.hop + framing.length
    before, after = max(-start, 0), max(stop - signals.shape[1], 0)
    signals = moves.pad(signals, ((0, 0), (before, after)))
    is_longer = signals.shape[1] >= stop + before + framing.hop
    return moves.slice_axis(signals, 1, slice(start + before, stop + before if is_longer else None))
