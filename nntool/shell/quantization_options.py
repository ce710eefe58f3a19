"""The options of every command that quantizes. Adding them imports no compiler, so that `--help` is quick."""

from argparse import ArgumentParser, Namespace

_NAMES = ("scheme", "bits", "min_qsnr", "io", "clip_type", "weight_bits", "quantized_dimension")
_SWITCHES = {
    "equalize": "do not scale channels to fill their tensor's range",
    "compensate_rounding": "round each weight to its nearest step",
    "bias_correction": "leave the biases as they are",
    "allow_asymmetric_out": "give every calibrated tensor zero point 0",
}


def add_quantization_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how to quantize").add_argument
    add("--bits", choices=("8", "16"), help="of the activations (default: 8)")
    add("--min-qsnr", type=float, metavar="DB", help="make a cheap set of layers 16-bit, to reach this at the outputs")
    add("--io", choices=("float", "int8", "uint8", "int16"), help="of the inputs and outputs (default: the model's)")
    add("--clip_type", metavar="TYPE", help="minmax, percentile, mse, std3 or std5 (default: what measures best)")
    add("--weight_bits", type=int, metavar="N", help="2 to 8; they are still stored in bytes")
    add("--quantized_dimension", choices=("channel", "tensor"), help="what has a scale of its own in the weights")
    for name, text in _SWITCHES.items():
        add(f"--no_{name}", dest=name, action="store_false", default=None, help=text)


def quantization_options(args: Namespace) -> dict[str, object]:
    """Those that were given."""
    return {name: value for name in (*_NAMES, *_SWITCHES) if (value := getattr(args, name, None)) is not None}
