"""Models of TFLite Micro's Signal operators, and their reference: the tflite-micro package."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tests.models.builder import ModelBuilder, Tensor, constant

NOISE_OPTIONS = {
    "smoothing": 409,
    "one_minus_smoothing": 15975,
    "alternate_smoothing": 983,
    "alternate_one_minus_smoothing": 15401,
    "min_signal_remaining": 819,
    "smoothing_bits": 10,
    "spectral_subtraction_bits": 14,
    "clamping": False,
}


def run_micro(model, inputs, outputs):
    """The first so many outputs for inputs with a leading sample axis. Each sample continues the last."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime", reason="it is only for x86-64 Linux")
    interpreter, results = runtime.Interpreter.from_bytes(model, arena_size=1 << 20), []
    for sample in zip(*inputs, strict=True):
        for index, value in enumerate(sample):
            interpreter.set_input(np.asarray(value), index)
        interpreter.invoke()
        results.append([np.asarray(interpreter.get_output(index)) for index in range(outputs)])
    return [np.stack(values) for values in zip(*results, strict=True)]


class SignalBuilder(ModelBuilder):
    """TFLite Micro infers no shapes, so every tensor here has its own. `samples` has those of each input."""

    def __init__(self, seed=0, runs=12):
        super().__init__(seed)
        self.runs, self.samples = runs, []

    def noise(self, shape, dtype, scale=None):
        """An input whose loudness changes from run to run, from silent to clipped."""
        size = (self.runs, *shape)
        values = self.rng.normal(size=size)
        if dtype != "float32":
            limits = np.iinfo(dtype)
            loudness = np.geomspace(0.1, 1.5 * limits.max, self.runs)
            values = (values if limits.min else abs(values)).T * self.rng.permutation(loudness)
            values = np.clip(values.T, limits.min, np.nextafter(limits.max + 1.0, 0))
        return self.given(values.astype(dtype), scale)

    def given(self, values, scale=None):
        self.samples.append(values)
        return self.input(values.shape[1:], values.dtype.name, scale)

    def signal(self, name, inputs, *outputs, **options):
        """Each output is a shape and a type."""
        tensors = [Tensor(tuple(shape), dtype) for shape, dtype in outputs]
        self.add(f"Signal{name}", inputs, tensors, custom_options=bytes(flexbuffers.Dumps(options)))
        return tensors if len(tensors) > 1 else tensors[0]

    def builtin(self, opcode, inputs, dtype=None, shape=None, scale=None, **options):
        output = Tensor(shape or inputs[0].shape, dtype or inputs[0].dtype, scale)
        return self.add(opcode, inputs, [output], **options)[0]

    def window(self, x, weights, shift=12):
        return self.signal("Window", [x, constant(weights, "int16")], (x.shape, "int16"), shift=shift)

    def auto_scale(self, x):
        return self.signal("FftAutoScale", [x], (x.shape, "int16"), ((), "int32"))

    def fft(self, x, length, name="Rfft"):
        output = (*x.shape[:-1], length + 2 * (name == "Rfft")), x.dtype
        return self.signal(name, [x], output, T=getattr(schema.TensorType, x.dtype.upper()), fft_length=length)

    def energy(self, x, start, stop):
        return self.signal("Energy", [x], ((x.shape[0] // 2,), "uint32"), start_index=start, end_index=stop)

    def filter_bank(self, x, channels, lowest=0):
        """Random segments, which overlap."""
        widths = self.rng.integers(0, 2 * x.shape[0] // channels, channels + 1)
        weights = self.rng.integers(lowest, 4097, (2, widths.sum()))
        tables = [*weights, self.rng.integers(0, x.shape[0] - widths + 1), np.cumsum(widths) - widths, widths]
        inputs = [x, *(constant(table, "int16") for table in tables)]
        return self.signal("FilterBank", inputs, ((channels,), "uint64"), num_channels=channels)

    def square_root(self, x, shift):
        return self.signal("FilterBankSquareRoot", [x, shift], (x.shape, "uint32"))

    def subtract_noise(self, x, **changes):
        options = NOISE_OPTIONS | {"num_channels": x.shape[0]} | changes
        return self.signal("FilterBankSpectralSubtraction", [x], *[(x.shape, "uint32")] * 2, **options)

    def pcan(self, x, noise, shift=6, entries=125):
        table = self.rng.integers(-300, 300, entries) + np.resize([0, 0, 2000, 0], entries)
        return self.signal("PCAN", [x, noise, constant(table, "int16")], (x.shape, "uint32"), snr_shift=shift)

    def log(self, x, scale=64, bits=3):
        return self.signal("FilterBankLog", [x], (x.shape, "int16"), output_scale=scale, input_correction_bits=bits)

    def framer(self, x, size, step, prefill):
        frames = (*x.shape[:-1], x.shape[-1] // max(step, 1), size), "int16"
        return self.signal("Framer", [x], frames, ((), "bool"), frame_size=size, frame_step=step, prefill=prefill)

    def delay(self, x, length):
        return self.signal("Delay", [x], (x.shape, x.dtype), delay_length=length)

    def stacker(self, x, left, right, step):
        options = {"stacker_left_context": left, "stacker_right_context": right, "stacker_step": step}
        stack = (x.shape[0] * (left + right + 1),), "int16"
        return self.signal("Stacker", [x], stack, ((), "bool"), num_channels=x.shape[0], **options)

    def overlap_add(self, x, step):
        output = (*x.shape[:-2], x.shape[-2] * step), x.dtype
        return self.signal("OverlapAdd", [x], output, T=getattr(schema.TensorType, x.dtype.upper()), frame_step=step)

    def front_end(self, window=60, length=64, channels=7, *, border=0, pcan=True, peak=4096, scale=64, **noise_options):
        """The usual chain up to the logarithm. `border` fills the bins that have no energy."""
        weights = np.minimum(np.hanning(window) * 1.2, 1) * peak
        x = self.builtin("RESHAPE", [self.window(self.noise([1, window], "int16"), weights), [-1]], shape=(window,))
        x, shift = self.auto_scale(x)
        start, stop, bins = 3, length // 2 - 4, length // 2 + 1
        x = self.builtin("CAST", [self.energy(self.fft(x, length), start - 1, stop)], "int32")
        x = self.builtin("STRIDED_SLICE", [x, [start], [stop], [1]], shape=(stop - start,))
        parts = [constant([border] * start), x, constant([0] * (bins - stop))]
        x = self.builtin("CAST", [self.builtin("CONCATENATION", parts, shape=(bins,))], "uint32")
        x, self.estimate = self.subtract_noise(self.square_root(self.filter_bank(x, channels), shift), **noise_options)
        return self.log(self.pcan(x, self.estimate) if pcan else x, scale)

    def to_int8(self, x):
        x = self.builtin("CAST", [x], "int32")
        for opcode, number in [("MUL", 256), ("ADD", 333), ("DIV", 666), ("ADD", -128), ("MINIMUM", 127)]:
            x = self.builtin(opcode, [x, number])
        return self.builtin("CAST", [self.builtin("MAXIMUM", [x, -128])], "int8")

    def to_float(self, x):
        return self.builtin("MUL", [self.builtin("CAST", [x], "float32"), constant(1 / 25.6, "float32")])

    def checked(self, outputs):
        """The file's bytes, the samples, and TFLite Micro's outputs."""
        model = self.build(outputs)
        return model, self.samples, run_micro(model, self.samples, len(outputs))
