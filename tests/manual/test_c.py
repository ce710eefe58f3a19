"""The C in the manual works as it is printed."""

import subprocess

import numpy as np
import soundfile
from PIL import Image

from nntool.api import NNGraph
from tests.manual.pages import blocks
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "fashion"
KEYWORDS = ROOT / "examples" / "keywords"
MAIN = """
#include <stdio.h>
int main(void)
{
    uint8_t pixels[FASHION_INPUT_1_COUNT];
    if (start() != 0) return 1;
    while (fread(pixels, sizeof pixels, 1, stdin)) printf("%d ", classify(pixels));
    return 0;
}
"""


LISTENER = """
#include <stdio.h>
void heard(const int8_t *scores) { fwrite(scores, KEYWORDS_OUTPUT_1_BYTES, 1, stdout); }
int main(void)
{
    int16_t buffer[256];
    if (keywords_init(&network) != 0) return 1;
    for (size_t count; (count = fread(buffer, sizeof *buffer, 256, stdin)) != 0;) listen(buffer, count);
    return 0;
}
"""


def test_the_firmware_for_a_microphone_hears_what_run_does(tmp_path):
    snippet = next(code for language, code in blocks(ROOT / "docs/audio.md") if language == "c")
    G = NNGraph.load_graph(KEYWORDS / "keywords.onnx")
    G.audio("torchaudio:log-mel,rate=16k,fft=512,hop=320,bands=40,center=false")
    G.quantize(G.collect_statistics(KEYWORDS / "sounds" / "yes.wav"), graph_options={"io": "int8", "min_qsnr": 0})
    G.stream(1)
    G.compile(tmp_path, target="host", cores=1)
    (tmp_path / "main.c").write_text(snippet + LISTENER)
    subprocess.run(["make", "-C", tmp_path, "CFLAGS=-O0 -Werror"], check=True)

    samples, _ = soundfile.read(KEYWORDS / "sounds" / "stop.wav", dtype="int16")
    run = subprocess.run([tmp_path / "build" / "keywords"], input=samples.tobytes(), capture_output=True, check=True)
    assert run.stdout == G.run(samples, on="python", keep_state=True).outputs[0].tobytes()


def test_the_call_of_a_network_classifies_the_examples_images(tmp_path):
    snippet = next(code for language, code in blocks(ROOT / "docs/firmware.md") if language == "c")
    NNGraph.load_graph(EXAMPLE / "fashion.tflite").compile(tmp_path, target="host")
    (tmp_path / "main.c").write_text(snippet + MAIN)
    subprocess.run(["make", "-C", tmp_path, "CFLAGS=-O0 -Werror"], check=True)

    classes = {"trouser": 1, "pullover": 2, "bag": 8, "ankle_boot": 9}
    pixels = np.array([Image.open(EXAMPLE / "images" / f"{name}.png") for name in classes])
    run = subprocess.run([tmp_path / "build" / "fashion"], input=pixels.tobytes(), capture_output=True, check=True)
    assert [int(word) for word in run.stdout.split()] == list(classes.values())
