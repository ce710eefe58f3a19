"""One check for every export: NumPy, LiteRT on the file, and NumPy on the file give the same outputs."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from nntool.exporters import export_tflite
from nntool.graph.execution import run_graph
from nntool.graph.passes import optimize
from nntool.importers.tflite import import_tflite
from tests.models import litert
from tests.models.builder import unpack
from tests.operators.support import assert_close


def in_numpy(G, inputs):
    """Like LiteRT, it carries the state from sample to sample."""
    state = {}
    return [np.stack(each) for each in zip(*(run_graph(G, x, state) for x in zip(*inputs, strict=True)), strict=True)]


def check_export(G, inputs):
    """`inputs` have a leading sample axis. Gives the file's content."""
    content, expected = export_tflite(G), in_numpy(G, inputs)
    assert_close(litert.run_samples(content, inputs), expected)
    assert_close(in_numpy(import_tflite(content), inputs), expected)
    Interpreter(model_content=content).allocate_tensors()
    return content


def check_round_trip(model, inputs):
    """Before the passes, and after them."""
    G = import_tflite(model)
    check_export(G, inputs)
    optimize(G)
    return check_export(G, inputs)


def opcodes(content):
    model = unpack(content)
    codes = [litert.OPCODE_NAMES[code.builtinCode] for code in model.operatorCodes]
    return [codes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]
