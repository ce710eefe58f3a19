"""Train a small PyTorch network on Fashion-MNIST, and write fashion.onnx and calibration.npy.

Needs PyTorch, onnxscript and the data set's four .gz files. See README.md.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

HERE = Path(__file__).parent
SIDE = 28
CLASSES = 10
EPOCHS = 3
BATCH = 100
CALIBRATION_IMAGES = 32


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = np.frombuffer(gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes()), "u1", offset=16)
    labels = np.frombuffer(gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes()), "u1", offset=8)
    return torch.tensor(images.reshape(-1, 1, SIDE, SIDE)) / 255, torch.tensor(labels).long()


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class InvertedResidual(nn.Module):
    """MobileNetV3's block, with squeeze and excitation."""

    def __init__(self, channels: int, wide: int) -> None:
        super().__init__()
        self.expand = nn.Sequential(
            convolution(channels, wide, 1), nn.ReLU(), convolution(wide, wide, 3, groups=wide), nn.ReLU()
        )
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, 8, 1), nn.ReLU(), nn.Conv2d(8, wide, 1), nn.Hardsigmoid()
        )
        self.project = convolution(wide, channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features = self.expand(x)
        return x + self.project(features * self.gate(features))


def build_network() -> nn.Module:
    return nn.Sequential(
        convolution(1, 8, 3, stride=2),
        nn.Hardswish(),
        convolution(8, 16, 3, stride=2),
        InvertedResidual(16, 48),
        nn.Hardswish(),
        nn.Flatten(),
        nn.Linear(16 * 7 * 7, CLASSES),
    )


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, EPOCHS * len(images) // BATCH)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()
            schedule.step()


def export(network: nn.Module, example: torch.Tensor, path: Path) -> None:
    torch.onnx.export(network, (example,), path, input_names=["image"], output_names=["scores"], external_data=False)
    model = onnx.load(path)
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this computer
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    folder = parser.parse_args().data
    train_images, train_labels = read_split(folder, "train")
    test_images, test_labels = read_split(folder, "t10k")

    torch.manual_seed(1)
    network = build_network()
    train(network, train_images, train_labels)
    network.eval()

    export(nn.Sequential(network, nn.Softmax(dim=1)).eval(), train_images[:1], HERE / "fashion.onnx")
    np.save(HERE / "calibration.npy", train_images[:CALIBRATION_IMAGES].numpy())
    with torch.no_grad():
        print(f"float accuracy {(network(test_images).argmax(1) == test_labels).float().mean():.2%}")


if __name__ == "__main__":
    main()
