"""From a model to the network that an application sees, in the steps that NNTool's users know.

Run it from the root of the checkout: python examples/quantize_for_application.py build/fashion.json
"""

import sys
from pathlib import Path

import numpy as np

from nntool.api import NNGraph
from nntool.api.types import Conv2DNode
from nntool.api.utils import import_data, model_settings, quantization_options

FASHION = Path(__file__).parent / "fashion"


def main(state_path: Path) -> None:
    G = NNGraph.load_graph(FASHION / "fashion.tflite", load_quantization=True)
    G.input_nodes()[0].allocate = True
    G.adjust_order()
    G.fusions("scaled_match_group")

    # An adjusted graph takes real values, channels first and without the batch axis.
    files = sorted((FASHION / "images").glob("*.png"))
    samples = [np.moveaxis(import_data(file, norm_func="x: x/255"), -1, 0) for file in files]
    first = G.nodes(node_classes=Conv2DNode)[0]
    G.quantize(
        G.collect_statistics(samples),
        graph_options=quantization_options(clip_type="none"),
        node_options={first.name: quantization_options(force_output_size=16)},
    )
    print(G.qshow([G[0], first, G[-1]]))

    labels = (FASHION / "labels.txt").read_text("utf-8").splitlines()
    for file, sample in zip(files, samples, strict=True):
        stored = G.execute([sample], quantize=True)[-1][0]
        qsnrs = G.qsnrs(G.execute([sample]), G.execute([sample], dequantize=True))
        print(f"{file.stem}: {labels[stored.argmax()]}, {stored.max()} in Q15; {qsnrs[first.step_idx]:.0f} dB")

    state_path.parent.mkdir(parents=True, exist_ok=True)
    G.write_graph_state(state_path, build_settings=model_settings(graph_monitor_cycles=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
