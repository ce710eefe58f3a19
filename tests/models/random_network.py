"""A network under construction that is calibrated as it grows: LiteRT runs each new layer on a few samples.

That keeps outputs away from saturation, so that an error in any layer is likely to reach an output.
"""

from dataclasses import replace

import numpy as np

from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant

SAMPLES = 3
SCALE_LIMITS = (1e-7, 1e5)  # within these, LiteRT's conversions from float to int32 are defined


class RandomNetwork(ModelBuilder):
    def __init__(self, seed):
        super().__init__(seed)
        self.samples = {}  # for each computed tensor, its stored values on the calibration samples
        self.outputs = []
        # Scales with few significant bits make ties common, and ties are where roundings differ.
        self.scale_bits = self.pick([1, 3, 24, 24, 24])

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        """An integer; both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def coarse(self, scale):
        fraction, exponent = np.frexp(scale)
        return np.ldexp(np.round(fraction * 2**self.scale_bits), exponent - self.scale_bits).astype(np.float32)

    def any_scale(self):
        return float(self.coarse(10 ** self.rng.uniform(*((-6, 3) if self.chance(0.12) else (-2.3, -1)))))

    def any_zero_point(self):
        return self.pick([-128, 127, 0, self.between(-128, 127), self.between(-20, 20), self.between(-20, 20)])

    def any_values(self, shape):
        return self.rng.integers(-128, 128, shape, np.int8)

    def new_constant(self, shape, scale, zero_point):
        return constant(self.any_values(shape), "int8", scale, zero_point)

    def new_input(self, shape, scale, zero_point):
        """An int8 tensor that comes from a new int8, uint8 or float32 input."""
        dtype = self.pick(["int8"] * 4 + ["uint8", "float32"])
        declared = [-1, *shape[1:]] if shape[0] == 1 and self.chance(0.3) else shape
        stored = self.any_values((SAMPLES, *shape))
        if dtype == "int8":
            tensor = self.input(declared, dtype, scale, zero_point)
            self.samples[tensor] = stored
            return tensor
        source = self.input(declared, dtype, *self.uint8_quantization(scale, zero_point))
        is_float = dtype == "float32"
        real = Tensor(shape, "int8", scale, zero_point).real(stored)
        self.samples[source] = real if is_float else stored.view(np.uint8)
        return self.layer("QUANTIZE", [source], (scale, zero_point), dtype="int8")

    def uint8_quantization(self, scale, zero_point):
        if self.chance(0.6):
            return scale, zero_point + 128
        return float(self.coarse(scale * self.rng.uniform(0.7, 1.4))), self.between(0, 255) // 4 + 96

    def layer(self, opcode, inputs, quantization=(None, None), dtype=None, **options):
        """Add an operator whose output has the given scale and zero point, or by default those of its input."""
        output = self.op(opcode, inputs, dtype, *quantization, **options)
        self.samples[output] = self._run(self.operators[-1], in_float=False)
        output.shape = self.samples[output].shape[1:]
        return output

    def calibrated_layer(self, opcode, inputs, **options):
        return self.layer(opcode, inputs, self.calibrate(opcode, inputs, **options), **options)

    def calibrate(self, opcode, inputs, **options):
        """A scale and zero point that fit what an operator gives in float, roughly; now and then, badly."""
        self.op(opcode, inputs, **options)
        operator = self.operators.pop()
        if operator.options.get("activation") and self.chance(0.4):
            operator.options = {**options, "activation": "NONE"}  # the clamp then lies inside the int8 range
        return self.fit(self._run(operator, in_float=True))

    def fit(self, real):
        low, high = min(float(real.min()), 0), max(float(real.max()), 0)
        misfit = 2 ** self.rng.uniform(-3, 3) if self.chance(0.06) else self.rng.uniform(0.8, 1.2)
        scale = float(self.coarse(np.clip((high - low or 1) / 255 * misfit, *SCALE_LIMITS)))
        zero_point = self.any_zero_point() if self.chance(0.06) else round(-0.5 - (low + high) / 2 / scale)
        return scale, int(np.clip(zero_point, -128, 127))

    def _run(self, operator, in_float):
        """One operator on the samples, as a model of its own."""
        output = replace(operator.outputs[0], shape=())
        alone = ModelBuilder()
        alone.inputs = [tensor for tensor in dict.fromkeys(operator.inputs) if tensor in self.samples]
        alone.operators = [replace(operator, outputs=[output])]
        model = alone.build_float([output]) if in_float else alone.build([output])
        if not alone.inputs:
            return np.stack(litert.run(model, []) * SAMPLES)
        values = [tensor.real(self.samples[tensor]) if in_float else self.samples[tensor] for tensor in alone.inputs]
        return litert.run_samples(model, values)[0]
