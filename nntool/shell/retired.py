"""NNTool's commands that nntool does not have, and what to use instead."""

RETIRED = {
    "dsp_preprocessing": "DSP preprocessing (MFCC, RFFT) is not generated; compute the features in the application",
    "compress": "weights are not clustered; `qtune --step NODES weight_bits=N` shows what fewer bits cost",
    "weight_equalization": "`aquant` equalizes channels by itself",
    "balance_filters": "`aquant` equalizes channels by itself",
    "bcorr": "`aquant` corrects biases by itself",
    "rounding": "quantized arithmetic always rounds as LiteRT does; leave the line out",
    "force_relu": "a ReLU6 always keeps its upper bound; leave the line out",
    "qtunesave": "`save_state` keeps the tuning with the graph",
    "savegraph": "`save_state` saves the whole graph",
    "loadgraph": "`open` takes a file of `save_state`",
    "graph": "one model is open at a time; `open` replaces it, and `undo` brings it back",
    "run_at": "there is no AutoTiler program; `gen` writes the C, and `run` builds and runs a model",
}
