"""Writes denoiser.tflite, with random weights. From the top folder: python -m examples.custom_operator.make_model"""

from pathlib import Path

from flatbuffers import flexbuffers

from tests.models.builder import ModelBuilder, Tensor

b = ModelBuilder()
x = b.conv(b.input([1, 16, 16, 1]), 4, activation="RELU")
filtered = Tensor((1, 16, 16, 4), "int8", x.scale, x.zero_point)
b.add("MedianFilter", [x], [filtered], custom_options=bytes(flexbuffers.Dumps({"size": 3})))
Path(__file__).with_name("denoiser.tflite").write_bytes(b.build([b.conv(filtered, 1)]))
