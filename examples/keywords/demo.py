"""Name the words in a clip and in a recording, on the simulated GAP8 and RP2350."""

import sys
from itertools import groupby
from pathlib import Path

import numpy as np

from nntool.api import NNGraph

HERE = Path(__file__).parent
LABELS = (HERE / "labels.txt").read_text("utf-8").splitlines()
FRONT_END = "torchaudio:log-mel,rate=16k,fft=512,hop=320,bands=40,center=false"  # as in train.py
TARGETS = ("gap8", "rp2350")
PROJECT = Path("build/keywords")
CONFIDENT = 0.9
STEPS_IN_A_ROW = 10


def keywords_in(probabilities: np.ndarray, first_step: int) -> list[tuple[int, str]]:
    """Returns each keyword that stays likely for long enough, with the step at which that is known."""
    words = [LABELS[row.argmax()] if row.max() > CONFIDENT else "other" for row in probabilities]
    stretches = ((word, list(steps)) for word, steps in groupby(range(first_step, len(words)), words.__getitem__))
    return [
        (steps[STEPS_IN_A_ROW - 1], word)
        for word, steps in stretches
        if word not in ("other", "silence") and len(steps) >= STEPS_IN_A_ROW
    ]


def main() -> None:
    recording = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "recording.flac"
    clip = HERE / "sounds" / "yes.wav"

    G = NNGraph.load_graph(HERE / "keywords.onnx")
    G.audio(FRONT_END)
    G.quantize(G.collect_statistics(HERE / "sounds"), graph_options={"io": "int8"})
    scores = G.output_nodes()[0].out_qs[0]
    for target in TARGETS:
        result = G.run([clip], on=target)
        probabilities = scores.dequantize(result.outputs[0])
        print(f"{clip.name} on {target}: {LABELS[probabilities.argmax()]} ({probabilities.max():.0%})")
        print(f"{result.report.summary()}\n", flush=True)

    G.stream(1)
    for target in TARGETS:
        result = G.run([recording], on=target, keep_state=True)
        probabilities = scores.dequantize(result.outputs[0]).reshape(-1, len(LABELS))
        assert result.report.sound_milliseconds  # a model that hears sound has them
        step_seconds = result.report.sound_milliseconds / 1000
        found = keywords_in(probabilities, G.output_nodes()[0].warm_up)
        heard = ", ".join(f"{word} at {step * step_seconds:.1f} s" for step, word in found)
        print(f"{recording.name} on {target}: {heard or 'no keyword'}\n{result.report.summary()}\n", flush=True)

    G.compile(PROJECT, target="gap8")
    print(f"Wrote the stream's C project to {PROJECT}.")


if __name__ == "__main__":
    main()
