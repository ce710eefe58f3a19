"""Builds networks over a window of time, and compares their streamed form with the whole window."""

import math

import numpy as np

from nntool.graph import DilationDim, Dim, NNGraph, PadDim, StrideDim, ops
from nntool.graph.dim import PoolFilterDim
from nntool.graph.execution import run_graph
from nntool.graph.history import append
from nntool.graph.streaming.flow import shape_of
from nntool.quantization.calibration import calibrate, prepare
from nntool.quantization.origin import Calibration, Origin
from nntool.quantization.quantizer import quantized
from nntool.quantization.statistics import collect


class Network:
    """A float network with random weights. Most layers take and give [batch, time, frequency, channels]."""

    def __init__(self, *shape, seed=0):
        self.G, self.rng = NNGraph("model"), np.random.default_rng(seed)
        self.x = self.input(*shape)

    def input(self, *shape):
        node = self.G.add_input(Dim.unnamed(shape))
        node.bind([], [])
        return node, 0

    def node(self, kind, *inputs, **attributes):
        return append(self.G, kind(kind.op_name, **attributes), *inputs)

    def constant(self, value, **options):
        return append(self.G, ops.ConstantInputParameters("constant", value, **options))

    def weights(self, *shape):
        return self.constant(self.rng.normal(size=shape) / math.sqrt(math.prod(shape[1:])))

    def done(self, *outputs):
        for tensor in outputs:
            self.G.connect(tensor, self.G.add_output())
        self.G.add_dimensions()
        return self.G

    def conv(self, x, taps, stride=1, dilation=1, padding=(0, 0), across=1, channels=None, groups=1):
        depth = shape_of(x)[3]
        channels = channels or depth
        weights = self.weights(channels, taps, across, depth // groups), self.weights(channels)
        sides = PadDim(*padding, across // 2, (across - 1) // 2)
        window = {"stride": StrideDim(stride, 1), "dilation": DilationDim(dilation, 1), "padding": sides}
        return self.node(ops.Conv2DParameters, x, *weights, groups=groups, **window)

    def pool(self, kind, x, taps, stride, padding=(0, 0)):
        sides = PadDim(*padding, 0, 0)
        return self.node(kind, x, filter=PoolFilterDim(taps, 1), stride=StrideDim(stride, 1), padding=sides)

    def spread(self, x, taps, stride, is_same=False):
        _, length, width, depth = shape_of(x)
        size = length * stride + (0 if is_same else max(taps - stride, 0)), width
        weights = self.weights(depth, taps, 1, depth), self.weights(depth)
        shape = {"stride": StrideDim(stride, 1), "is_same": is_same, "output_size": size}
        return self.node(ops.TransposeConv2DParameters, x, *weights, **shape)

    def pad(self, x, before, after=0, value=None, across=0):
        return self.node(ops.PadParameters, x, padding=((0, 0), (before, after), (across, 0), (0, 0)), value=value)

    def crop(self, x, *bounds):
        indexes = [range(size) for size in shape_of(x)]
        indexes[1] = indexes[1][slice(*bounds)]
        return self.node(ops.StridedSliceParameters, x, indexes=tuple(indexes), shape=tuple(map(len, indexes)))

    def reshape(self, x, *shape):
        return self.node(ops.ReshapeParameters, x, shape=shape)

    def transpose(self, x, *order):
        return self.node(ops.TransposeParameters, x, transpose=order)

    def dense(self, x, units, keep_dims=True):
        weights = self.weights(units, shape_of(x)[-1]), self.weights(units)
        return self.node(ops.FcParameters, x, *weights, keep_dims=keep_dims)

    def recurrent(self, kind, x, units, restarts=True, starts=None, **attributes):
        """Takes [batch, time, depth], or time first with `time_major`."""
        batch, depth = shape_of(x)[int(attributes.get("time_major", 0))], shape_of(x)[2]
        gates, biases = {ops.RNNParameters: (1, 1), ops.GRUParameters: (3, 4), ops.LSTMParameters: (4, 4)}[kind]
        shapes = [(units, depth)] * gates + [(units, units)] * gates + [(units,)] * biases
        start = np.tile(self.rng.uniform(-0.5, 0.5, units), (batch, 1))
        starts = starts or [self.constant(start, is_mutated=not restarts) for _ in kind.STATE_PARAMETERS]
        weights = [self.weights(*shape) for shape in shapes]
        return self.node(kind, x, *weights, *starts, restarts=restarts, **attributes)


class RandomStack(Network):
    """A seeded stack of layers that can be streamed. A longer `length` gives the same layers over a longer window."""

    def __init__(self, seed, length):
        self.choices = np.random.default_rng([seed, 1])
        super().__init__(self.pick(1, 1, 2), length, self.pick(1, 3), 2, seed=seed)
        self.strides = 1  # whatever the layers' strides need, this is a multiple of it

    def pick(self, *options):
        return options[self.choices.integers(len(options))]

    def stride(self):
        stride = self.pick(1, 1, 2, 3) if self.strides < 3 else 1
        self.strides *= stride
        return stride

    def body(self, x):
        layers = [name for name in vars(RandomStack) if name.startswith("layer_")]
        for _ in range(self.pick(2, 3, 4, 5)):
            x = getattr(self, self.pick(*layers))(x)
        return x

    def layer_unpadded(self, x):
        groups = self.pick(1, shape_of(x)[3])
        return self.conv(x, self.pick(1, 2, 3), self.stride(), self.pick(1, 2), across=self.pick(1, 3), groups=groups)

    def layer_causal(self, x, stride=None):
        taps, dilation = self.pick(2, 3), self.pick(1, 2, 3)
        reach, form = (taps - 1) * dilation, self.pick("own", "node", "chomp", "gate", "value")
        if form == "chomp":
            return self.crop(self.conv(x, taps, 1, dilation, (reach, reach)), -reach)
        if form == "own":
            return self.conv(x, taps, stride or self.stride(), dilation, (reach, 0))
        x = self.pad(x, reach, value=0.25 if form == "value" else None)
        if form == "gate":
            x = self.node(ops.MatrixMulParameters, x, self.node(ops.SigmoidActivationParameters, self.conv(x, 1)))
        return self.conv(x, taps, stride or self.stride(), dilation)

    def layer_partly_padded(self, x):
        return self.conv(self.pad(x, 1, across=self.pick(0, 1)), 4, self.stride())

    def layer_pool(self, x):
        kind = self.pick(ops.MaxPoolParameters, ops.AveragePoolParameters)
        before = self.pick(0, 1) if kind is ops.MaxPoolParameters else 0
        return self.pool(kind, x, self.pick(2, 3), self.stride(), (before, 0))

    def layer_residual(self, x):
        return self.node(self.pick(ops.MatrixAddParameters, ops.MatrixMulParameters), x, self.layer_causal(x, 1))

    def layer_cropped_skip(self, x):
        first = self.pick(0, 1, 2)
        pair = self.crop(x, first, first - 2 or None), self.conv(x, 3)
        return self.pick(self.node(ops.MatrixAddParameters, *pair), self.node(ops.ConcatParameters, *pair, axis=3))

    def layer_difference(self, x):
        return self.node(ops.MatrixSubParameters, x, self.crop(self.pad(x, 2), -2))

    def layer_subsampled(self, x):
        return self.crop(x, self.pick(0, 1), None, self.stride())

    def layer_stacked_frames(self, x):
        batch, length, width, depth = shape_of(x)
        stride = self.stride()
        return self.reshape(self.crop(x, length // stride * stride), batch, -1, width, depth * stride)

    def layer_dense(self, x):
        batch, _, width, _ = shape_of(x)
        y = self.transpose(self.dense(self.transpose(x, 0, 2, 1, 3), 3), 0, 2, 1, 3)
        y = self.reshape(self.dense(y, 2, keep_dims=False), batch, -1, width, 2)
        return self.pick(y, self.node(ops.SoftMaxParameters, y))

    def layer_centred(self, x):
        mean = self.node(ops.GlobalAveragePoolParameters, x, axis=(2, 3), keep_dims=True)
        return self.node(ops.MatrixMulParameters, self.node(ops.MatrixSubParameters, x, mean), self.weights(1, 1, 1))

    def layer_recurrent(self, x):
        return self.reshape(self.sequence(x), shape_of(x)[0], -1, 1, 3)

    def layer_along_frequency(self, x):
        batch, _, width, depth = shape_of(x)
        y = self.recurrent(ops.GRUParameters, self.reshape(x, -1, width, depth), 2, revert=self.pick(False, True))
        return self.reshape(y, batch, -1, width, 2)

    def layer_spread(self, x):
        taps, stride = self.pick(1, 2, 3, 5), self.pick(1, 2)
        is_same = self.pick(False, True)
        return self.crop(self.spread(x, taps, stride, is_same), shape_of(x)[1] * stride - is_same * taps // 2)

    def sequence(self, x, time_major=False):
        kind = self.pick(ops.RNNParameters, ops.GRUParameters, ops.LSTMParameters)
        rows = self.reshape(x, *shape_of(x)[:2], -1)
        rows = self.transpose(rows, 1, 0, 2) if time_major else rows
        return self.recurrent(kind, rows, 3, restarts=self.pick(False, True), time_major=time_major)

    def head(self, x):
        batch, length, width, depth = shape_of(x)
        match self.pick("flatten", "flatten across", "reduce", "pool", "last", "state"):
            case "flatten":
                flat = self.reshape(x, batch, -1)
                return self.dense(self.node(ops.MatrixMulParameters, flat, self.weights(length * width * depth)), 2)
            case "flatten across":
                return self.dense(self.reshape(self.transpose(x, 0, 3, 2, 1), batch, -1), 2)
            case "reduce":
                return self.node(self.pick(ops.GlobalAveragePoolParameters, ops.GlobalMaxPoolParameters), x, axis=(1,))
            case "pool":
                return self.pool(ops.AveragePoolParameters, x, length, length)
            case "last":
                return self.dense(self.crop(x, -1, None), 2)
        return self.sequence(x, self.pick(False, True))[0], 1


def random_inputs(G, seed=0, length=None, axes=None):
    """One array for each input, with `length` steps along the `axes` if those are given."""
    rng, arrays = np.random.default_rng(seed), []
    for node in G.input_nodes():
        shape = node.dims.shape
        if node.name in (axes or {}):
            shape[axes[node.name]] = length
        arrays.append(node.out_qs[0].quantize(rng.normal(size=shape)))
    return arrays


def in_integers(G, bits):
    """The graph quantized from one sample."""
    G = G.copy()
    prepare(G)
    statistics = collect(G, [random_inputs(G)], {})
    options = {"bits": bits, "clip_type": "minmax", "equalize": False, "compensate_rounding": False}
    return quantized(calibrate(Origin(G, Calibration(), options), statistics))


def steps_of(streamed, inputs):
    """Cuts long inputs into those of each run, along a new leading axis."""
    nodes = streamed.graph.input_nodes()
    name, axis = next(iter(streamed.axes.items()))
    runs = inputs[[node.name for node in nodes].index(name)].shape[axis] // streamed.graph[name].dims[axis]
    return [
        np.stack(np.split(x, runs, streamed.axes[node.name]) if node.name in streamed.axes else [x] * runs)
        for node, x in zip(nodes, inputs, strict=True)
    ]


def run_stream(streamed, inputs):
    """Each output of every run from reset, along a leading axis."""
    state = {}
    runs = [run_graph(streamed.graph, step, state) for step in zip(*steps_of(streamed, inputs), strict=True)]
    return [np.stack(output) for output in zip(*runs, strict=True)]


def assert_gives_window(G, streamed, first=0):
    """Compares a stream with the whole window that starts at its step `first`. Returns its inputs and outputs."""
    name, axis = next(iter(streamed.axes.items()))
    length, steps = G[name].dims[axis], streamed.graph[name].dims[axis]
    inputs = random_inputs(G, 1, (length // steps + 8) * steps, streamed.axes)
    window = [
        x.take(range(first, first + length), streamed.axes[node.name]) if node.name in streamed.axes else x
        for node, x in zip(G.input_nodes(), inputs, strict=True)
    ]
    outputs = run_stream(streamed, inputs)
    for node, runs, expected in zip(G.output_nodes(), outputs, run_graph(G, window), strict=True):
        assert streamed.graph[node.name].out_qs == node.out_qs
        if (axis := streamed.output_axes.get(node.name)) is None:
            actual = runs[(first + length - 1) // steps]
        else:
            assert streamed.delays[node.name] <= streamed.warm_up * runs.shape[axis + 1]
            actual = np.concatenate(runs, axis).take(np.arange(expected.shape[axis]) + streamed.delays[node.name], axis)
        np.testing.assert_array_equal(actual, expected, node.name, strict=True)
    return inputs, outputs
