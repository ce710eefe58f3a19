"""The reference: LiteRT's interpreter with its reference kernels."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

OPCODE_NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def load(model):
    """An interpreter for a model's bytes, ready to run."""
    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    return interpreter


def _invoke(interpreter, inputs):
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], np.asarray(value))
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(detail["index"])) for detail in interpreter.get_output_details()]


def run(model, inputs):
    """The outputs for one sample."""
    return _invoke(load(model), inputs)


def run_samples(model, inputs):
    """The outputs for inputs with a leading sample axis; they have that axis too."""
    interpreter = load(model)
    results = [_invoke(interpreter, sample) for sample in zip(*inputs, strict=True)]
    return [np.stack(values) for values in zip(*results, strict=True)]


def intermediates(model, inputs):
    """Every operator's first output for one sample, by the name of its node."""
    interpreter = load(model)
    _invoke(interpreter, inputs)
    root = schema.Model.GetRootAs(model)
    graph, values = root.Subgraphs(0), {}
    for index in range(graph.OperatorsLength()):
        operator = graph.Operators(index)
        code = root.OperatorCodes(operator.OpcodeIndex())
        opcode = OPCODE_NAMES[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
        values[f"{opcode}_0_{index}"] = np.asarray(interpreter.get_tensor(operator.Outputs(0)))
    return values
