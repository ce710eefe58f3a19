"""What the front ends' tests share: the example model, LiteRT's answers, and ways to call nntool."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image

from nntool.api import Dim, NNGraph
from nntool.graph import QType

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "fashion"
KEYWORDS = ROOT / "examples" / "keywords"
MODEL = EXAMPLE / "fashion.tflite"
IMAGES = sorted((EXAMPLE / "images").glob("*.png"))
BOOT = EXAMPLE / "images" / "ankle_boot.png"
NNTOOL = Path(sys.executable).with_name("nntool")


def nntool(*arguments, stdin=b"", cwd=None):
    """Run the installed command, as a user does."""
    done = subprocess.run([NNTOOL, *arguments], input=stdin, capture_output=True, cwd=cwd, timeout=600)
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def stored_pixels(image_path):
    """An example image as the example model's int8 input."""
    return (np.asarray(Image.open(image_path), np.int16) - 128).astype(np.int8).reshape(1, 28, 28, 1)


def litert_output(stored):
    interpreter = Interpreter(str(MODEL), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], stored)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def identity_graph(*shapes, dtype=np.float32, scale=1.0, zero_point=0):
    """A graph whose outputs are its inputs, which shows what a file was read as."""
    G = NNGraph("identity")
    for shape in shapes:
        source = G.add_input(Dim.unnamed(shape), qtype=QType(dtype, scale, zero_point))
        G.connect((source, 0), G.add_output())
    G.add_dimensions()
    return G


def read_as(G, source, **options):
    return G.run(source, on="python", **options).outputs[0]
