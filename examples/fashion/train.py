"""Train the example network on Fashion-MNIST, and write fashion.tflite and the sample images.

Needs TensorFlow, Pillow and the data set's four .gz files. See README.md.
"""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

HERE = Path(__file__).parent
LABELS = (HERE / "labels.txt").read_text("utf-8").splitlines()
SAMPLE_CLASSES = ("ankle_boot", "pullover", "trouser", "bag")
SIDE = 28
EPOCHS = 6
BATCH = 64
CALIBRATION_IMAGES = 500


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    images = np.frombuffer(gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes()), "u1", offset=16)
    labels = np.frombuffer(gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes()), "u1", offset=8)
    return images.reshape(-1, SIDE, SIDE, 1), labels


def to_real(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) / 255


def build_network() -> keras.Model:
    layers = keras.layers
    stack = [keras.Input((SIDE, SIDE, 1))]
    for convolution in (
        layers.Conv2D(16, 3, strides=2, padding="same", use_bias=False),
        layers.DepthwiseConv2D(3, padding="same", use_bias=False),
        layers.Conv2D(32, 1, use_bias=False),
        layers.DepthwiseConv2D(3, strides=2, use_bias=False),
        layers.Conv2D(64, 1, use_bias=False),
    ):
        stack += [convolution, layers.BatchNormalization(momentum=0.9), layers.ReLU()]
    # A Reshape with a fixed batch converts to one operator; Flatten would compute its shape at run time.
    stack += [layers.MaxPooling2D(), layers.Reshape((3 * 3 * 64,)), layers.Dense(32, "relu")]
    return keras.Sequential([*stack, layers.Dense(len(LABELS), "softmax")])


def convert(network: keras.Model, calibration: np.ndarray) -> bytes:
    def samples() -> Iterator[list[np.ndarray]]:
        return ([to_real(image[None])] for image in calibration)

    image = keras.Input((SIDE, SIDE, 1), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(image, network(image)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def int8_accuracy(model: bytes, images: np.ndarray, labels: np.ndarray) -> float:
    reference_kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    interpreter = tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=reference_kernels)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    correct = 0
    for image, label in zip(images, labels, strict=True):
        interpreter.set_tensor(source["index"], (np.round(to_real(image[None]) / scale) + zero_point).astype(np.int8))
        interpreter.invoke()
        correct += interpreter.get_tensor(result["index"]).argmax() == label
    return correct / len(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    folder = parser.parse_args().data
    train_images, train_labels = read_split(folder, "train")
    test_images, test_labels = read_split(folder, "t10k")

    keras.utils.set_random_seed(1)
    network = build_network()
    rate = keras.optimizers.schedules.CosineDecay(4e-3, EPOCHS * len(train_images) // BATCH)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(to_real(train_images), train_labels, BATCH, EPOCHS, verbose=2)

    model = convert(network, train_images[:CALIBRATION_IMAGES])
    (HERE / "fashion.tflite").write_bytes(model)
    (HERE / "images").mkdir(exist_ok=True)
    for name in SAMPLE_CLASSES:
        first = np.flatnonzero(test_labels == LABELS.index(name.replace("_", " ")))[0]
        Image.fromarray(test_images[first, :, :, 0]).save(HERE / "images" / f"{name}.png")
    print(f"float accuracy {network.evaluate(to_real(test_images), test_labels, verbose=0)[1]:.2%}")
    print(f"int8 accuracy {int8_accuracy(model, test_images, test_labels):.2%}")


if __name__ == "__main__":
    main()
