"""Train a small keyword network on torchaudio's log-mel features, and write keywords.onnx.

Needs PyTorch, torchaudio, onnxscript, soundfile and the clips of synthesize.py. See README.md.
"""

import argparse
from pathlib import Path

import onnx
import soundfile
import torch
from torch import nn
from torchaudio import transforms

HERE = Path(__file__).parent
LABELS = (HERE / "labels.txt").read_text("utf-8").splitlines()
BANDS = 40
CHANNELS = 32
EPOCHS = 20
BATCH = 100

# Without centring or top_db no frame depends on later sound, so the features can be streamed.
log_mel = nn.Sequential(
    transforms.MelSpectrogram(16000, n_fft=512, hop_length=320, n_mels=BANDS, center=False),
    transforms.AmplitudeToDB(),
)


def read_split(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    paths = sorted(folder.glob("*/*.wav"))
    features = [log_mel(torch.tensor(soundfile.read(path, dtype="float32")[0])) for path in paths]
    return torch.stack(features), torch.tensor([LABELS.index(path.parent.name) for path in paths])


def convolution(inputs: int, size: int, dilation: int = 1) -> nn.Module:
    layer = nn.Conv1d(inputs, CHANNELS, size, dilation=dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm1d(CHANNELS), nn.ReLU())


def build_network() -> nn.Module:
    """Returns a network without padding: the convolutions leave 17 of a second's 49 frames, and the pool one."""
    return nn.Sequential(
        convolution(BANDS, 5),
        *(convolution(CHANNELS, 3, dilation) for dilation in (2, 4, 8)),
        nn.MaxPool1d(17, stride=1),
        nn.Flatten(),
        nn.Linear(CHANNELS, len(LABELS)),
    )


def train(network: nn.Module, features: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, EPOCHS * len(features) // BATCH)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(features)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(features[batch]), labels[batch]).backward()
            optimizer.step()
            schedule.step()


def export(network: nn.Module, example: torch.Tensor, path: Path) -> None:
    torch.onnx.export(network, (example,), path, input_names=["log_mel"], output_names=["scores"], external_data=False)
    model = onnx.load(path)
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this computer
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/keywords_data"))
    folder = parser.parse_args().data
    train_features, train_labels = read_split(folder / "train")
    test_features, test_labels = read_split(folder / "test")

    torch.manual_seed(1)
    network = build_network()
    train(network, train_features, train_labels)
    network.eval()

    export(nn.Sequential(network, nn.Softmax(dim=1)).eval(), train_features[:1], HERE / "keywords.onnx")
    with torch.no_grad():
        print(f"float accuracy {(network(test_features).argmax(1) == test_labels).float().mean():.2%}")


if __name__ == "__main__":
    main()
