"""Gives the SPEC of `--audio` its meaning. States hold its text, so no default here may ever change."""

import math
from dataclasses import dataclass

import numpy as np

from nntool.audio import matrices
from nntool.audio.fields import Fields, one_of
from nntool.audio.front_end import FrontEnd
from nntool.audio.micro import MicroSpeech, MicroWakeWord
from nntool.audio.spectral import Levels, SpectralFrontEnd
from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.fixed_fourier import has_transform
from nntool.graph.ops.spectrogram import Band, Logarithm

PRESETS: dict[str, str | FrontEnd] = {
    "micro-speech": MicroSpeech(),
    "micro-wake-word": MicroWakeWord(),
    "mlperf-kws": "tf.signal:mfcc,rate=16000,window=480,hop=320,bands=40,low=20,high=4000,coefficients=10,"
    "normalize=largest",
}
KINDS = ("spectrogram", "log-spectrogram", "mel", "log-mel", "mfcc")

_LONGEST_FFT, _LONGEST_CLIP, _MOST_BANDS = 4096, 2**22, 512
_DECIBELS = 10 / math.log(10)
_GAINS = {
    "ln": 1,
    "log2": 1 / math.log(2),
    "log10": 1 / math.log(10),
    "power-db": _DECIBELS,
    "amplitude-db": 2 * _DECIBELS,
}
_NEEDS = {  # for each field that may have no part to play, when it has one
    **dict.fromkeys(("bands", "low", "high", "mel_scale", "mel_norm", "triangles"), "mel, log-mel or mfcc"),
    **dict.fromkeys(
        ("log", "floor", "offset", "ref", "mean", "deviation", "normalize"), "log-spectrogram, log-mel or mfcc"
    ),
    **dict.fromkeys(("coefficients", "dct_norm", "lifter"), "mfcc"),
    "top_db": "a logarithm in decibels",
    "pad": "center=true",
    "pad_end": "center=false",
}


@dataclass(frozen=True, kw_only=True)
class _Library:
    """A _Library has the defaults that are simple values."""

    name: str
    fft: int | None = None  # None: the power of two that holds the window
    pad: str = "constant"
    bands: int = 128
    mel_range: tuple[float, float] | None = None  # None: up to half the rate
    mel_scale: str = "htk"
    mel_norm: str = "none"
    log: str = "power-db"
    coefficients: int | None = None  # None: all
    dct_norm: str = "ortho"


_TF = _Library(name="tf.signal", bands=20, mel_range=(125, 3800), log="ln", dct_norm="htk")
_TORCHAUDIO = _Library(name="torchaudio", fft=400, pad="reflect", coefficients=40)
_LIBROSA = _Library(name="librosa", fft=2048, mel_scale="slaney", mel_norm="slaney", coefficients=20)
LIBRARIES = {library.name: library for library in (_TF, _TORCHAUDIO, _LIBROSA)}


def parse_front_end(text: str) -> FrontEnd:
    """Returns the front end that a preset's name or LIBRARY:KIND,NAME=VALUE,... stands for."""
    head, *items = (item.strip() for item in text.lower().strip().rstrip(",").split(","))
    name, colon, kind = (part.strip().replace("_", "-") for part in head.partition(":"))
    try:
        if colon or name in LIBRARIES:
            library = LIBRARIES[one_of(name, LIBRARIES, "a library")]
            if not kind:
                raise NNToolError(f"the kind of features must follow, as in {name}:log-mel")
            return _front_end(library, one_of(kind, KINDS, "a kind of features"), Fields(items))
        preset = PRESETS[one_of(name, [*PRESETS, *(f"{library}:KIND" for library in LIBRARIES)], "a front end")]
        if items:
            raise NNToolError(
                "a preset takes no fields" + (f"; it stands for {preset}" if isinstance(preset, str) else "")
            )
    except NNToolError as error:
        raise NNToolError(f"audio front end '{text}': {error}") from None
    return parse_front_end(preset) if isinstance(preset, str) else preset


def _front_end(library: _Library, kind: str, fields: Fields) -> SpectralFrontEnd:
    has_bands = not kind.endswith("spectrogram")
    length, fft = _lengths(library, fields)
    hop = {_TORCHAUDIO: length // 2, _LIBROSA: 512 if has_bands else length // 4}.get(library)
    power = fields.whole("power", 2 if library is _TORCHAUDIO or (library is _LIBROSA and has_bands) else 1, 1, 2)
    taper = _taper(library, fields, length, fft)
    filters = _filters(library, fields, fft) if has_bands else None
    features = fft // 2 + 1 if filters is None else len(filters)
    levels = None if kind in ("spectrogram", "mel") else _levels(library, kind, fields, power)
    transform = _transform(library, fields, features) if kind == "mfcc" else None
    if fields.flag("center", library is not _TF):
        padding = fields.choice("pad", library.pad, ("constant", "reflect"))
    else:
        padding = "end" if fields.flag("pad_end", False) else "none"
    front_end = SpectralFrontEnd(
        rate=fields.rate(),
        window=len(taper),
        hop=fields.samples("hop", hop, 1, _LONGEST_CLIP),
        features=features if transform is None else len(transform),
        has_features_first=library is not _TF,
        is_framewise=not (levels and levels.needs_all_frames),
        taper=tuple(taper.tolist()),
        fft=fft,
        power=power,
        bands=() if filters is None else Band.rows_of(filters),
        levels=levels,
        transform=() if transform is None else tuple(map(tuple, transform.tolist())),
        padding=padding,
        clip=fields.samples("clip", None, 1, _LONGEST_CLIP) if "clip" in fields else None,
    )
    for name in fields.unasked():
        raise NNToolError(f"{name} has no effect here: it needs {_NEEDS[name]}")
    return front_end


def _lengths(library: _Library, fields: Fields) -> tuple[int, int]:
    """Returns the lengths of the window and of the transform."""
    if (taper := fields.text("window")) in matrices.WINDOWS:
        raise NNToolError(f"window is a length; its shape is taper={taper}")
    window = fields.samples(
        "window", fields.samples("fft", library.fft, 2, _LONGEST_FFT) if library.fft else None, 2, _LONGEST_FFT
    )
    if library.fft and "fft" not in fields and window != library.fft:
        raise NNToolError(f"fft must be stated too: {library.name} has n_fft={library.fft} whatever the window")
    fft = fields.samples("fft", library.fft or 1 << (window - 1).bit_length(), 2, _LONGEST_FFT)
    if window > fft:
        raise NNToolError(f"the window of {window} samples is longer than the fft of {fft}")
    if not has_transform(fft):
        longer = next(filter(has_transform, range(fft, _LONGEST_FFT + 1)))
        raise NNToolError(f"an fft of {fft} has a prime factor above 5: train the network with one such as {longer}")
    return window, fft


def _taper(library: _Library, fields: Fields, length: int, fft: int) -> Array:
    """Returns the factor for each sample of a frame."""
    is_periodic = fields.flag("periodic", True) and not (library is _TF and length % 2)  # its odd ones are symmetric
    window = matrices.cosine_window(
        fields.choice("taper", "hann", matrices.WINDOWS), length, length - (not is_periodic)
    )
    if "scale" in fields and "normalize" in fields:
        raise NNToolError("scale has no effect here: normalize undoes it")
    spare = 0 if library is _TF else fft - length
    return np.pad(window * fields.number("scale", 1, 1e-6, 2**31), (spare // 2, spare - spare // 2))


def _filters(library: _Library, fields: Fields, fft: int) -> Array:
    rate = fields.rate()
    top = rate // 2 if library is _TORCHAUDIO else rate / 2
    low, high = map(fields.frequency, ("low", "high"), library.mel_range or (0, top))
    if low >= high:
        raise NNToolError(f"low, at {low:g} Hz, must be below high, at {high:g} Hz")
    return matrices.mel_filters(
        np.fft.rfftfreq(fft, 1 / rate) if library is _LIBROSA else np.linspace(0, top, fft // 2 + 1),
        fields.whole("bands", library.bands, 1, _MOST_BANDS),
        low,
        high,
        scale=fields.choice("mel_scale", library.mel_scale, ("htk", "slaney")),
        straight_in_mel=fields.choice("triangles", "mel" if library is _TF else "hertz", ("mel", "hertz")) == "mel",
        has_equal_areas=fields.choice("mel_norm", library.mel_norm, ("none", "slaney")) == "slaney",
    )


def _levels(library: _Library, kind: str, fields: Fields, power: int) -> Levels:
    if "log" not in fields and library is not _TF:
        if "offset" in fields:
            raise NNToolError(
                f"with an offset, log must be stated too, such as log=ln: {library.name}'s is in decibels"
            )
        if power == 1 and kind != "mfcc":
            raise NNToolError("with power=1, log must be stated: amplitude-db is 20 log10(x), and power-db 10 log10(x)")
    log = fields.choice("log", library.log, _GAINS)
    floor = offset = 0.0
    top_db = None
    if log.endswith("-db"):
        floor = 1e-5 if library is _LIBROSA and log == "amplitude-db" else 1e-10
        has_top = "top_db" in fields or library is _LIBROSA or (library is _TORCHAUDIO and kind == "mfcc")
        if has_top and fields.text("top_db") != "none":
            top_db = fields.number("top_db", 80, 1, 1000)
    elif "floor" not in fields and (library is _TF or (library is _TORCHAUDIO and kind == "mfcc")):
        offset = 1e-6
    floor, offset = fields.number("floor", floor, 0, 1e12), fields.number("offset", offset, 0, 1e12)
    if floor + offset < 1e-30:
        raise NNToolError(
            "silence has no logarithm: state an offset, as in log(x + 1e-6), or a floor, of 1e-30 or more"
        )
    deviation = fields.number("deviation", 1, 1e-6, 1e6)
    return Levels(
        logarithm=Logarithm(_GAINS[log] / deviation, floor, offset),
        normalize=fields.choice("normalize", "none", ("none", "peak", "largest")),
        depth=None if top_db is None else top_db / deviation,
        is_relative=fields.choice("ref", "1", ("1", "1.0", "max")) == "max",
        mean=fields.number("mean", 0, -1e4, 1e4) / deviation,
    )


def _transform(library: _Library, fields: Fields, bands: int) -> Array:
    return matrices.cosine_transform(
        fields.whole("coefficients", library.coefficients or bands, 1, bands),
        bands,
        fields.choice("dct_norm", library.dct_norm, ("ortho", "htk", "none")),
        fields.number("lifter", 0, 0, 1000),
    )
