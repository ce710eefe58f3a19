"""One check for every export: NumPy, LiteRT on the file, and NumPy on the file give the same outputs."""

from ai_edge_litert.interpreter import Interpreter

from nntool.exporters import export_tflite
from nntool.graph.passes import optimize
from nntool.importers.tflite import import_tflite
from nntool.quantization.dequantize import is_quantized
from tests.graph.helpers import run_samples
from tests.graph.ops.support import assert_close
from tests.models import litert
from tests.models.builder import unpack


def changes_scale(G):
    """Tells whether any node gives stored values another scale, which the float twin takes for a converter's slip."""
    kept = ({*node.in_qs, *node.out_qs} for node in G if node.keeps_type or node.op_name == "input_resizer")
    return any(len(set(filter(is_quantized, qtypes))) > 1 for qtypes in kept)


def check_export(G, inputs):
    """`inputs` have a leading sample axis, and state is carried along it as in LiteRT. Gives the file's content."""
    content, expected = export_tflite(G), run_samples(G, inputs, {})
    assert_close(litert.run_samples(content, inputs), expected)
    assert_close(run_samples(reopened := import_tflite(content), inputs, {}), expected)
    assert changes_scale(G) or not changes_scale(reopened)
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
