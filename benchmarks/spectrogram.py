"""Prints what the integer spectrogram costs for a frame, on each target's simulator, in a clip and alone."""

import numpy as np

from nntool.audio.spec import parse_front_end
from nntool.compiler import plan_graph
from nntool.graph import QType
from nntool.graph.ops import SpectrogramParameters
from nntool.graph.passes import optimize
from nntool.options import Options
from nntool.runners import run_plan

TARGETS = "gap8", "pulp", "rp2350", "rv32", "rvv"
CASES = (  # a front end, and the frames in a run
    ("mlperf-kws", 49),
    ("tf.signal:log-mel,rate=16k,window=480,hop=320,bands=40,low=20,high=4000", 1),
    ("torchaudio:log-mel,rate=16k,hop=160,bands=80", 101),
    ("librosa:log-mel,rate=16k", 32),
)


def ticks_for_a_frame(spec: str, frames: int, target: str) -> int:
    G = parse_front_end(spec).graph(frames, QType(np.int8, 0.5))
    optimize(G)
    plan = plan_graph(G, Options(target))
    noise = np.random.default_rng(0).normal(0, 3000, (1, *G.input_nodes()[0].out_dims[0].shape)).astype(np.int16)
    ticks = dict(zip((step.name for step in plan.steps), run_plan(plan, "features", [noise]).step_ticks, strict=True))
    return int(ticks[G.nodes(SpectrogramParameters)[0].name]) // frames


if __name__ == "__main__":
    print("| Front end | Frames | " + " | ".join(f"`{target}`" for target in TARGETS) + " |")
    print("|---|" + "---:|" * (1 + len(TARGETS)))
    for spec, frames in CASES:
        cells = (f"{ticks_for_a_frame(spec, frames, target):,}" for target in TARGETS)
        print(f"| `{spec}` | {frames} | " + " | ".join(cells) + " |")
