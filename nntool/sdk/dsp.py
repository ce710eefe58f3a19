"""Translates NNTool's DSP preprocessing, with the configurations of GreenWaves' projects, to an audio SPEC."""

from collections.abc import Mapping, Sequence

from nntool.audio.fields import one_of
from nntool.errors import NNToolError
from nntool.model.recipe import Recipe
from nntool.sdk.values import boolean
from nntool.warning import warn

NODE_TYPES = tuple(f"{kind}Preprocessing{ending}" for kind in ("MFCC", "RFFT2D") for ending in ("Node", "Parameters"))
NODE_NAMES = ("MfccPreprocessing", "dsp_node")  # by which scripts tune the front end

_FIELDS = {  # the keys that are simply fields of a SPEC
    "sample_rate": "rate",
    "frame_size": "window",
    "frame_step": "hop",
    "n_fft": "fft",
    "n_fbanks": "bands",
    "fmin": "low",
    "fmax": "high",
    "log_offset": "offset",
}
_MEL_KEYS = ("n_fbanks", "fmin", "fmax", "fbank_type", "n_dct", "log_type", "log_offset")
_KEYS = {*_FIELDS, *_MEL_KEYS, "n_frames", "window", "magsquared", "preemp_factor", "dtype"}
_OTHER_SPELLINGS = {
    **dict.fromkeys(("window_fn", "win_func"), "window"),
    **dict.fromkeys(("mfcc_bank_cnt", "n_mels"), "n_fbanks"),
    "logtype": "log_type",
}
_SWITCHES = {"use_tf_mfcc": "tensorflow", "use_librosa": "librosa"}
_TAPERS = {"hanning": "hann", "hann": "hann", "hamming": "hamming", "blackman": "blackman", "none": "rectangular"}
_FILTERS = {"tensorflow": [], "librosa": ["mel_scale=slaney", "mel_norm=slaney", "triangles=hertz"]}


def input_shape(recipe: Recipe, name: str) -> list[int]:
    """Returns the shape of the features that an input takes, whatever front end it has."""
    inputs = {node.name: node for node in recipe.network.input_nodes()}
    return inputs[one_of(name, inputs, "an input")].dims.shape


def dsp_spec(node_type: object, shape: Sequence[int], *configs: Mapping[str, object]) -> str:
    """Returns the SPEC of a DSP node before an input of that shape. Later configurations override earlier ones.

    Frames are cut as tf.signal cuts them. Defaults are those of GreenWaves' keyword spotting project.
    """
    name = one_of(str(getattr(node_type, "__name__", node_type)), NODE_TYPES, "a type of DSP node")
    config = {"sample_rate": "16000"} | {key: text for given in configs for key, text in _texts(given).items()}
    has_bands = name.startswith("MFCC")
    if not has_bands:
        config = {key: text for key, text in config.items() if key not in _MEL_KEYS}
    needed = ("frame_size", "frame_step", *(("n_fbanks", "fmin", "fmax") if has_bands else ()))
    if missing := [key for key in needed if key not in config]:
        raise NNToolError(f"the configuration of {name} lacks {', '.join(missing)}")
    if config.get("preemp_factor", "0").strip("0."):
        raise NNToolError("preemp_factor must be 0: no front end has pre-emphasis")
    sizes = [size for size in shape if size > 1]
    if len(sizes) == 2 and config.get("n_frames", str(sizes[0])) not in map(str, shape):
        raise NNToolError(f"n_frames is {config['n_frames']}, but the input is {'x'.join(map(str, shape))}")
    try:
        is_squared = boolean(config.get("magsquared", "true"))
    except NNToolError as error:
        raise NNToolError(f"magsquared {error}") from None
    kind, more = _mel_fields(config, sizes, is_squared) if has_bands else ("spectrogram", [])
    taper = _TAPERS[one_of(config.get("window", "hanning"), _TAPERS, "a window")]
    fields = [f"{field}={config[key]}" for key, field in _FIELDS.items() if key in config]
    return ",".join([f"tf.signal:{kind}", *fields, f"taper={taper}", f"power={1 + is_squared}", *more])


def _texts(config: object) -> dict[str, str]:
    """Returns the values as text, under each key's usual spelling."""
    if not isinstance(config, Mapping):
        raise NNToolError('a DSP configuration holds values by name, such as {"frame_size": 400}')
    texts = {}
    for key, value in config.items():
        one_of(str(key), sorted({*_KEYS, *_OTHER_SPELLINGS, *_SWITCHES}), "a key of a DSP configuration")
        if "," in (text := str(value).lower()):
            raise NNToolError(f"{key} takes one value, not {value!r}")
        if key not in _SWITCHES:
            texts[_OTHER_SPELLINGS.get(key) or key] = text
        elif value:
            texts["fbank_type"] = _SWITCHES[key]
    return texts


def _mel_fields(config: Mapping[str, str], sizes: Sequence[int], is_squared: bool) -> tuple[str, list[str]]:
    """Returns the kind of features, and the fields of the filters, the logarithm and the transform."""
    filters = one_of(config.get("fbank_type", "tensorflow"), _FILTERS, "an fbank_type")
    fields, is_librosa = list(_FILTERS[filters]), filters == "librosa"
    if is_librosa and "log_type" not in config:
        raise NNToolError("with librosa's filters, the configuration must have a log_type: natural, db or none")
    log = one_of(config.get("log_type", "natural"), ("natural", "db", "none"), "a log_type")
    if log == "db":
        fields.append("log=power-db" if is_squared else "log=amplitude-db")
    if not (count := config.get("n_dct", "0")).isdecimal():
        raise NNToolError(f"n_dct takes a whole number, not {count!r}")
    if not (coefficients := int(count)):
        return "mel" if log == "none" else "log-mel", fields
    if log == "none":
        raise NNToolError("with log_type none, n_dct must be 0")
    if len(sizes) == 2 and coefficients not in sizes and sizes[1] < coefficients:
        warn(f"n_dct is {coefficients}, of which the input takes the first {sizes[1]}")
        coefficients = sizes[1]
    return "mfcc", [*fields, f"coefficients={coefficients}", *(["dct_norm=ortho"] if is_librosa else [])]
