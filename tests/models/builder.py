"""Writes `.tflite` files, one line for each layer:

b = ModelBuilder()
x = b.input([1, 8, 8, 3], scale=0.02, zero_point=-3)
x = b.conv(x, 4, kernel=(3, 3), stride=(2, 2), activation="RELU")
x = b.op("MEAN", [x, [1, 2]], keep_dims=True, scale=0.01)
model = b.build([x])
"""

from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.models import litert

# Each operator's options table, where the name is not the operator's own in camel case.
OPTIONS_TABLES = {
    "BATCH_MATMUL": "BatchMatMul",
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "MEAN": "Reducer",
    "STABLEHLO_COMPOSITE": "StableHLOComposite",
    "SVDF": "SVDF",
}
DEFAULT_OPTIONS = {"strideH": 1, "strideW": 1, "beta": 1.0}
PAIRED_OPTIONS = {
    "stride": ("strideH", "strideW"),
    "dilation": ("dilationHFactor", "dilationWFactor"),
    "window": ("filterHeight", "filterWidth"),
}
FIRST_VERSIONS = {"BROADCAST_TO": 2}
FIXED_OUTPUTS = {"SOFTMAX": (1 / 256, -128), "LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}


@dataclass(eq=False)
class Tensor:
    """`scale` is None, a number, or one number for each index along `axis`. An empty shape is left to be inferred."""

    shape: tuple
    dtype: str
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    value: np.ndarray | None = None
    signature: tuple | None = None  # the shape with -1 for each free axis
    is_variable: bool = False

    def real(self, stored):
        scale = np.reshape(self.scale, [-1 if axis == self.axis else 1 for axis in range(np.ndim(stored))])
        return ((np.asarray(stored, np.float64) - self.zero_point) * scale).astype(np.float32)

    def as_float(self):
        if self.scale is None:
            return self
        return Tensor(self.shape, "float32", value=None if self.value is None else self.real(self.value))


@dataclass
class Operator:
    opcode: str  # a builtin's name, or else a custom operator's
    inputs: list
    outputs: list
    options: dict
    table: str | None = None  # the options table, if it is not the usual one
    custom_options: bytes | None = None
    intermediates: tuple = ()


@dataclass(eq=False)
class Subgraph:
    """As the value of an option such as `body_subgraph_index`, it is added to the file."""

    inputs: list
    operators: list
    outputs: list


def constant(value, dtype="int32", scale=None, zero_point=0, axis=0):
    value = np.asarray(value, dtype)
    return Tensor(value.shape, dtype, scale, zero_point, axis, value)


class ModelBuilder:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.inputs = []
        self.operators = []

    def input(self, shape, dtype="int8", scale=0.05, zero_point=0):
        """A -1 in the shape is a free axis."""
        tensor = Tensor(tuple(1 if size == -1 else size for size in shape), dtype, signature=tuple(shape))
        if dtype != "float32":
            tensor.scale, tensor.zero_point = scale, zero_point
        self.inputs.append(tensor)
        return tensor

    def op(self, opcode, inputs, dtype=None, scale=None, zero_point=None, **options):
        """Add an operator and return its output, which by default is quantized like the first input.

        An input that is a list or a number becomes an int32 constant, and None is an absent one. Options are the
        schema's fields in snake case, the pairs in `PAIRED_OPTIONS`, and `activation` and `padding` by name.
        """
        inputs = [each if each is None or isinstance(each, Tensor) else constant(each) for each in inputs]
        output = Tensor((), dtype or inputs[0].dtype)
        if output.dtype in ("int8", "uint8", "int16"):
            default_scale, default_zero_point = FIXED_OUTPUTS.get(opcode, (inputs[0].scale, inputs[0].zero_point))
            output.scale = default_scale if scale is None else scale
            output.zero_point = default_zero_point if zero_point is None else zero_point
        self.operators.append(Operator(opcode, inputs, [output], options))
        return output

    def add(self, opcode, inputs, outputs, table=None, custom_options=None, intermediates=(), **options):
        """Add an operator with any output tensors, which are returned. Inputs and options are as for `op`."""
        inputs = [each if each is None or isinstance(each, Tensor) else constant(each) for each in inputs]
        self.operators.append(Operator(opcode, inputs, outputs, options, table, custom_options, intermediates))
        return outputs

    def conv(self, x, channels, kernel=(3, 3), groups=1, **options):
        """A convolution with random weights; SAME padding unless `padding="VALID"`."""
        return self._filter("CONV_2D", x, (channels, *kernel, self.shape(x)[-1] // groups), 0, options)

    def depthwise(self, x, kernel=(3, 3), multiplier=1, **options):
        shape = (1, *kernel, self.shape(x)[-1] * multiplier)
        return self._filter("DEPTHWISE_CONV_2D", x, shape, 3, {"depth_multiplier": multiplier, **options})

    def dense(self, x, channels, **options):
        """A dense layer over the last axis."""
        return self._filter("FULLY_CONNECTED", x, (channels, self.shape(x)[-1]), 0, options)

    def _filter(self, opcode, x, shape, axis, options):
        channels = shape[axis]
        spread = 74 * np.sqrt(np.prod(shape) / channels)  # of a sum of uniform int8 weights
        scales = self.rng.uniform(0.3, 0.6, channels) / spread
        weights = constant(self.rng.integers(-127, 128, shape), "int8", scales, axis=axis)
        bias = constant(self.rng.normal(0, 20 * spread, channels), "int32", scales * (x.scale or 1))
        if x.dtype == "float32":
            weights, bias = weights.as_float(), bias.as_float()
        return self.op(opcode, [x, weights, bias], **options)

    def shape(self, tensor):
        """A tensor's shape, as LiteRT infers it."""
        return tensor.shape or tuple(litert.load(self.build([tensor])).get_output_details()[0]["shape"].tolist())

    def subgraph(self, outputs):
        return Subgraph(self.inputs, self.operators, outputs)

    def build(self, outputs):
        """The file's bytes."""
        return pack(assemble(self.inputs, self.operators, outputs))

    def build_float(self, outputs):
        """The same network in float32, without its conversions."""
        twins = {}

        def twin(tensor):
            return tensor and twins.setdefault(tensor, tensor.as_float())

        operators = []
        for each in self.operators:
            if each.opcode in ("QUANTIZE", "DEQUANTIZE"):
                twins[each.outputs[0]] = twin(each.inputs[0])
            else:
                operators.append(replace(each, inputs=[*map(twin, each.inputs)], outputs=[*map(twin, each.outputs)]))
        return pack(assemble([*map(twin, self.inputs)], operators, [*map(twin, outputs)]))


def assemble(inputs, operators, outputs):
    """The schema's object tree, which a test may damage before it calls `pack`."""
    graphs = [Subgraph(inputs, operators, outputs)]
    for graph in graphs:  # grows as subgraphs are found
        named = (value for each in graph.operators for value in each.options.values() if isinstance(value, Subgraph))
        graphs += [each for each in dict.fromkeys(named) if each not in graphs]
    opcodes = list(dict.fromkeys(each.opcode for graph in graphs for each in graph.operators))
    model = schema.ModelT(version=3, operatorCodes=[*map(_operator_code, opcodes)], buffers=[schema.BufferT()])
    model.subgraphs = [_subgraph(graph, graphs, opcodes, model.buffers) for graph in graphs]
    return model


def _subgraph(graph, graphs, opcodes, buffers):
    def numbered(operator):
        subgraphs = {name: graphs.index(each) for name, each in operator.options.items() if isinstance(each, Subgraph)}
        return replace(operator, options=operator.options | subgraphs)

    used = [
        *graph.inputs,
        *(tensor for each in graph.operators for tensor in (*each.inputs, *each.outputs, *each.intermediates)),
        *graph.outputs,
    ]
    indexes = {tensor: index for index, tensor in enumerate(dict.fromkeys(filter(None, used)))} | {None: -1}
    return schema.SubGraphT(
        tensors=[_tensor(tensor, index, buffers) for tensor, index in indexes.items() if tensor],
        inputs=[indexes[tensor] for tensor in graph.inputs],
        outputs=[indexes[tensor] for tensor in graph.outputs],
        operators=[_operator(numbered(each), opcodes.index(each.opcode), indexes) for each in graph.operators],
    )


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content)


def _camel_case(name):
    return name.title().replace("_", "")


def _operator_code(opcode):
    number = getattr(schema.BuiltinOperator, opcode, schema.BuiltinOperator.CUSTOM)
    custom_code = opcode if number == schema.BuiltinOperator.CUSTOM else None
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(number, 127),
        builtinCode=number,
        customCode=custom_code,
        version=FIRST_VERSIONS.get(opcode, 1),
    )


def _tensor(tensor, index, buffers):
    result = schema.TensorT(
        name=f"tensor_{index}",
        shape=[int(size) for size in tensor.shape],
        shapeSignature=tensor.signature,
        isVariable=tensor.is_variable,
        type=getattr(schema.TensorType, tensor.dtype.upper()),
    )
    if tensor.scale is not None:
        scale = np.array(tensor.scale, np.float32).ravel()
        zero_point = np.full(scale.size, tensor.zero_point, np.int64)
        result.quantization = schema.QuantizationParametersT(
            scale=scale, zeroPoint=zero_point, quantizedDimension=tensor.axis
        )
    if tensor.value is not None:
        result.buffer = len(buffers)
        buffers.append(schema.BufferT(data=np.frombuffer(tensor.value.tobytes(), np.uint8)))
    return result


def _operator(operator, opcode_index, indexes):
    result = schema.OperatorT(
        opcodeIndex=opcode_index,
        inputs=[indexes[tensor] for tensor in operator.inputs],
        outputs=[indexes[tensor] for tensor in operator.outputs],
        intermediates=[indexes[tensor] for tensor in operator.intermediates],
        customOptions=operator.custom_options and list(operator.custom_options),
    )
    table = (operator.table or OPTIONS_TABLES.get(operator.opcode, _camel_case(operator.opcode))) + "Options"
    if hasattr(schema.BuiltinOptions2, table):
        result.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        result.builtinOptions2 = getattr(schema, table + "T")(**_option_fields(operator.options))
    elif hasattr(schema.BuiltinOptions, table):
        options = getattr(schema, table + "T")()
        defaults = {name: value for name, value in DEFAULT_OPTIONS.items() if hasattr(options, name)}
        result.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        result.builtinOptions = type(options)(**defaults | _option_fields(operator.options))
    return result


def _option_fields(options):
    fields = {}
    for name, value in options.items():
        if name in PAIRED_OPTIONS:
            fields.update(zip(PAIRED_OPTIONS[name], value, strict=True))
        elif name == "activation":
            fields["fusedActivationFunction"] = getattr(schema.ActivationFunctionType, value)
        elif name == "padding" and isinstance(value, str):
            fields["padding"] = getattr(schema.Padding, value)
        else:
            fields[name[0] + _camel_case(name)[1:]] = value
    return fields
