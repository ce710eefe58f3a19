"""Compares int8 audio features with those of tf.signal, torchaudio and librosa: the table of docs/audio.md.

    python benchmarks/features.py yes.wav no.wav --tf.signal venv/bin/python --on gap8

A cell has the share of values within one step, and in brackets that of equal ones.
The sound files are speech, at 16 kHz. Each library runs in a Python of its own, which needs no nntool.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

RATE = 16_000
STORED_SAMPLES, STORED_VALUES = 4000, 400  # for the tests: the length of their sound, and the values kept of each case

Library = Any
Features = Callable[[Library, Any], Any]  # of a module and float32 samples, as [frames, features]


def tf_mel(tf: Library, x: Any, window: int, hop: int, power: int = 1, **mel: Any) -> Any:
    strengths = tf.abs(tf.signal.stft(x, window, hop)) ** power
    filters = tf.signal.linear_to_mel_weight_matrix(num_spectrogram_bins=strengths.shape[-1], sample_rate=RATE, **mel)
    return tf.matmul(strengths, filters)


def tf_mfcc(tf: Library, x: Any, window: int, power: int) -> Any:
    mel = tf_mel(tf, x, window, 320, power, num_mel_bins=40, lower_edge_hertz=20, upper_edge_hertz=4000)
    return tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-6))[:, :10]


def tensor(x: Any) -> Any:
    return importlib.import_module("torch").from_numpy(x)


def torch_mel(ta: Library, x: Any, **options: Any) -> Any:
    return ta.transforms.MelSpectrogram(**options)(tensor(x)).T


MEL = {"n_fft": 512, "win_length": 480, "hop_length": 320, "n_mels": 40}
MEL_FIELDS = "rate=16k,fft=512,window=30ms,hop=20ms,bands=40"
CASES: dict[str, Features] = {
    "tf.signal:spectrogram,rate=16k,window=400,hop=160": lambda tf, x: tf.abs(tf.signal.stft(x, 400, 160)),
    "tf.signal:log-spectrogram,rate=16k,window=255,hop=128,pad_end=true,offset=1e-3": lambda tf, x: tf.math.log(
        tf.abs(tf.signal.stft(x, 255, 128, pad_end=True)) + 1e-3
    ),
    "tf.signal:mel,rate=16k,window=400,hop=160": lambda tf, x: tf_mel(tf, x, 400, 160),
    "tf.signal:log-mel,rate=16k,window=25ms,hop=10ms,bands=64,high=7500,offset=0.001": lambda tf, x: tf.math.log(
        tf_mel(tf, x, 400, 160, num_mel_bins=64, upper_edge_hertz=7500) + 0.001
    ),
    "tf.signal:mfcc,rate=16k,window=640,hop=320,power=2,bands=40,low=20,high=4k,coefficients=10": lambda tf, x: tf_mfcc(
        tf, x, 640, 2
    ),
    "mlperf-kws": lambda tf, x: tf_mfcc(tf, x / x.max(), 480, 1),
    "torchaudio:spectrogram,rate=16k": lambda ta, x: ta.transforms.Spectrogram()(tensor(x)).T,
    "torchaudio:log-spectrogram,rate=16k,fft=256,top_db=80": lambda ta, x: ta.transforms.AmplitudeToDB(top_db=80)(
        ta.transforms.Spectrogram(256)(tensor(x)).T
    ),
    "torchaudio:mel,rate=16k,bands=64,mel_scale=slaney,mel_norm=slaney,taper=hamming": lambda ta, x: torch_mel(
        ta, x, n_mels=64, mel_scale="slaney", norm="slaney", window_fn=importlib.import_module("torch").hamming_window
    ),
    "torchaudio:log-mel,rate=16k": lambda ta, x: ta.transforms.AmplitudeToDB()(torch_mel(ta, x)),
    f"torchaudio:log-mel,{MEL_FIELDS},center=false,log=ln,offset=1e-6,mean=-4.3,deviation=4.6": lambda ta, x: (
        ((torch_mel(ta, x, **MEL, center=False) + 1e-6).log() + 4.3) / 4.6
    ),
    "torchaudio:mfcc,rate=16k,window=400,hop=160,bands=40,low=20,high=4000,coefficients=13": lambda ta, x: (
        ta.transforms.MFCC(RATE, 13, melkwargs={"hop_length": 160, "n_mels": 40, "f_min": 20, "f_max": 4000})(
            tensor(x)
        ).T
    ),
    f"torchaudio:mfcc,{MEL_FIELDS},log=ln,normalize=peak": lambda ta, x: (
        ta.transforms.MFCC(log_mels=True, melkwargs=MEL)(tensor(x / abs(x).max())).T
    ),
    "librosa:spectrogram,rate=16k,fft=512,window=400,center=false": lambda librosa, x: (
        abs(librosa.stft(x, n_fft=512, win_length=400, center=False)).T
    ),
    "librosa:log-spectrogram,rate=16k,fft=512,log=amplitude-db": lambda librosa, x: librosa.amplitude_to_db(
        abs(librosa.stft(x, n_fft=512)).T
    ),
    "librosa:mel,rate=16k": lambda librosa, x: librosa.feature.melspectrogram(y=x, sr=RATE).T,
    f"librosa:log-mel,{MEL_FIELDS},ref=max": lambda librosa, x: librosa.power_to_db(
        librosa.feature.melspectrogram(y=x, sr=RATE, **MEL).T, ref=np.max
    ),
    "librosa:mfcc,rate=16k": lambda librosa, x: librosa.feature.mfcc(y=x, sr=RATE).T,
    f"librosa:mfcc,{MEL_FIELDS},pad=reflect,scale=32768,lifter=22,coefficients=13,mean=10,deviation=50": (
        lambda librosa, x: (
            (librosa.feature.mfcc(y=x * 32768, sr=RATE, **MEL, pad_mode="reflect", lifter=22, n_mfcc=13).T - 10) / 50
        )
    ),
}
MODULES = {"tf.signal": "tensorflow", "torchaudio": "torchaudio", "librosa": "librosa"}


def library_of(spec: str) -> str:
    return spec.partition(":")[0] if ":" in spec else "tf.signal"


def as_samples(real: Any) -> Any:
    return np.clip(np.rint(real * 32768), -32768, 32767).astype(np.int16)


def sounds(speech: Any) -> dict[str, Any]:
    """Returns each kind of sound as 16-bit clips. Near silence is speech with a peak of 16 steps, in noise of 1."""
    noise = np.random.default_rng(0).normal(size=speech.shape)
    full = speech / np.abs(speech).max(axis=1, keepdims=True)
    real = {"speech": speech, "noise": noise / 10, "near silence": (16 * full + noise) / 32768, "clipped": 8 * full}
    return {name: as_samples(clips) for name, clips in real.items()}


def stored_sound() -> Any:
    """Returns the tests' clip: a falling buzz that fades into faint noise, and then silence."""
    time = np.arange(STORED_SAMPLES) / RATE
    buzz = sum(np.sin(2 * np.pi * order * (180 - 90 * time) * time) / order for order in range(1, 25))
    noise = np.random.RandomState(0).normal(size=time.size)  # this generator's stream never changes
    return as_samples((0.3 * np.exp(-30 * time) * buzz + 2e-4 * noise) * (time < 0.2))


def stored_part(features: Any) -> Any:
    return features.ravel()[np.random.RandomState(0).permutation(features.size)[:STORED_VALUES]]


def library_features(library: str, python: str, clips: Any) -> dict[str, Any]:
    """Returns the features of each of a library's cases, from the Python that has it."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "clips.npy"), clips)
        subprocess.run([python, __file__, "--serve", library, folder], check=True)
        return dict(np.load(Path(folder, "features.npz")))


def serve(library: str, folder: str) -> None:
    module, clips = importlib.import_module(MODULES[library]), np.load(Path(folder, "clips.npy")) / np.float32(32768)
    own = {spec: case for spec, case in CASES.items() if library_of(spec) == library}
    features: dict[str, Any] = {spec: [np.asarray(case(module, clip)) for clip in clips] for spec, case in own.items()}
    np.savez(Path(folder, "features.npz"), **features)


def int8_type(wanted: Any) -> Any:
    """Returns the type that spans just these features, and zero."""
    from nntool.graph import QType

    low, high = min(wanted.min(), 0), max(wanted.max(), 0)
    return QType(np.int8, (high - low) / 255, round(-128 - 255 * low / (high - low)))


def steps_apart(spec: str, clips: Any, wanted: Any, on: str) -> Any:
    """Returns how far nntool's int8 features lie from the library's."""
    from nntool.api import NNGraph
    from nntool.audio.spec import parse_front_end

    qtype = int8_type(wanted)
    G = parse_front_end(spec).graph(wanted.shape[1], qtype)
    samples = clips[:, None, : G.input_nodes()[0].dims.size()]
    (found,) = NNGraph.of(G).run(samples, on=on).outputs
    return np.abs(found.astype(int) - qtype.quantize(wanted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", nargs="*", type=Path)
    for library in MODULES:
        parser.add_argument(f"--{library}", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--on", default="python", help="where nntool's features are computed")
    parser.add_argument("--store", type=Path, metavar="FILE.npz", help="write the tests' references instead")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()

    def references(clips: Any) -> dict[str, Any]:
        found = (library_features(library, vars(args)[library], clips) for library in MODULES)
        return {spec: features for own in found for spec, features in own.items()}

    if args.serve:
        serve(*args.serve)
    elif args.store:
        stored = references(stored_sound()[None])
        rows = [
            np.append(features.shape[1], np.resize(stored_part(features), STORED_VALUES))
            for features in stored.values()
        ]
        np.savez_compressed(args.store, specs=list(stored), rows=np.array(rows, np.float32))
    elif args.speech:
        read = importlib.import_module("soundfile").read
        kinds = sounds(np.array([read(path, RATE, fill_value=0)[0] for path in args.speech]))
        print(f"| SPEC | {' | '.join(kinds)} |\n|---|{'---:|' * len(kinds)}")
        for spec, wanted in references(np.concatenate(list(kinds.values()))).items():
            pairs = zip(kinds.values(), np.split(wanted, len(kinds)), strict=True)
            errors = (steps_apart(spec, clips, own, args.on) for clips, own in pairs)
            cells = (f"{np.mean(steps <= 1):.2%} ({np.mean(steps == 0):.1%})" for steps in errors)
            print(f"| `{spec}` | {' | '.join(cells)} |", flush=True)
    else:
        parser.error("name some files of speech")


if __name__ == "__main__":
    main()
