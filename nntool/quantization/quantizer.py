"""Builds the quantized graph from its origin. The same origin always gives the same graph."""

from collections.abc import Mapping

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.integer_forms import Form, Stored, as_int16, retyped
from nntool.graph.passes.rewrite import remove_unread
from nntool.graph.qtype import other_sign
from nntool.quantization.equalization import equalized
from nntool.quantization.forms import Site, integer_form
from nntool.quantization.options import graph_option, node_option
from nntool.quantization.origin import Origin
from nntool.quantization.tensor_types import TensorTypes, is_real


def quantized(origin: Origin, input_qs: Mapping[str, QType] | None = None, *, is_adjusted: bool = False) -> NNGraph:
    """Returns the quantized graph. `input_qs` fixes, by an input's name, the integer type that it starts from.

    With `is_adjusted`, calibrated inputs are symmetric, and a float interface only ever converts an integer one.
    """
    return _Quantizer(origin, input_qs or {}, is_adjusted).build()


class _Quantizer:
    """Walks the float graph. A tensor is converted when a reader needs a type that it does not have yet."""

    def __init__(self, origin: Origin, input_qs: Mapping[str, QType], is_adjusted: bool) -> None:
        self._origin, self._has_integer_interface = origin, is_adjusted and origin.calibration.is_measured
        self._source, self._result = equalized(origin.graph, origin.calibration.gains), NNGraph(origin.graph.name)
        self._result.merged = dict(origin.graph.merged)
        self._types = TensorTypes(self._source, origin)
        self._versions: dict[Tensor, dict[QType, Tensor]] = {}  # the first is the one that was computed
        self._matrices: dict[object, Tensor] = {}  # by type, shape and bytes, so that shared weights stay one node
        options = origin.graph_options
        is_wide_by_choice = "io" in options or options.get("bits") == 16 or options.get("scheme") == "float"
        widened = origin.calibration.widened_edges if is_adjusted and not is_wide_by_choice else ()
        self._narrow_interface = {name for name in widened if "io" not in origin.node_options.get(name, {})}
        is_pow2 = graph_option(origin.graph_options, "scheme") == "pow2"
        self._input_qs = {**(self._symmetric_inputs() if is_adjusted or is_pow2 else {}), **input_qs}

    def build(self) -> NNGraph:
        for node in self._source.steps():
            if isinstance(node, ops.InputParameters) and not node.is_state:
                self._add_input(node)
            elif isinstance(node, ops.OutputParameters):
                self._add_output(node)
            elif _start(node) is None:  # constants and state take the type that their reader wants
                as_it_is = Form(retyped(node, node.out_qs), dict(enumerate(node.in_qs)))
                self._add(node, self._integer_form(node) or as_it_is)
        remove_unread(self._result, self._result.nodes(ops.CastParameters))
        self._result.add_dimensions()
        return self._result

    def _symmetric_inputs(self) -> dict[str, QType]:
        """A model that came quantized keeps the types that it came with, and pixels stay unsigned."""
        found = {}
        for node in self._source.input_nodes():
            io, tensor = node_option(self._origin, node.name, "io"), (node, 0)
            is_free = io != "uint8" and self._origin.calibration.is_measured and not node.is_state
            if is_free and is_real(tensor) and self._is_scaled(node) and self._source.out_edges(node):
                bits = {"int8": 8, "int16": 16}.get(str(io)) or self._interface_bits(node, tensor)
                found[node.name] = self._types.interface_qtype(tensor, bits)
        return found

    def _add_input(self, node: ops.InputParameters) -> None:
        tensor = node, 0
        qtype = self._interface_type(node, tensor)
        if fixed := self._input_qs.get(node.name):
            qtype = qtype if qtype.is_float else fixed
        self._add(node, Form(retyped(node, [qtype]), {}))
        if fixed and self._is_scaled(node):
            self._read(tensor, fixed)
            if self._has_integer_interface and qtype.is_float:
                del self._versions[tensor][qtype]  # a float operator must read what the chip will be given

    def _add_output(self, node: ops.OutputParameters) -> None:
        tensor, qtype = self._source.in_edges(node)[0].tensor, self._output_type(node)
        # An operator with no integer form is float by need, not by the user's choice.
        is_forced = qtype.is_float and next(iter(self._versions.get(tensor, ())), None) == qtype
        is_free = self._is_scaled(tensor[0]) and self._is_scaled(node) and _start(tensor[0]) is None
        is_converted = node.name in self._narrow_interface or (self._has_integer_interface and is_forced and is_free)
        if not is_converted or isinstance(tensor[0], ops.DetectorParameters):
            self._add(node, Form(retyped(node, []), {0: qtype}))
            return
        conversion = ops.QuantizeParameters(self._free_name(f"{node.name}_to_float32"), out_qs=[qtype])
        self._result.connect(self._read(tensor, self._type_at(tensor, self._interface_bits(node, tensor))), conversion)
        self._result.connect((conversion, 0), retyped(node, []))

    def _output_type(self, node: ops.OutputParameters) -> QType:
        tensor = self._source.in_edges(node)[0].tensor
        return node.in_qs[0] if isinstance(tensor[0], ops.DetectorParameters) else self._interface_type(node, tensor)

    def _interface_type(self, node: Parameters, tensor: Tensor) -> QType:
        io = node_option(self._origin, node.name, "io")
        if io == "float" or not is_real(tensor):
            return node.out_qs[0]
        if (imported := self._origin.calibration.interface.get(node.name)) and imported.dtype == io:
            return imported
        qtype = self._type_at(tensor, 16 if io == "int16" else 8)
        return other_sign(qtype) if io == "uint8" else qtype

    def _is_scaled(self, node: Parameters) -> bool:
        return node not in self._types.floats or node.name in self._narrow_interface

    def _interface_bits(self, end: Parameters, tensor: Tensor) -> int:
        return 8 if end.name in self._narrow_interface else self._types.bits(tensor)

    def _integer_form(self, node: Parameters) -> Form | None:
        inputs = [edge.tensor for edge in self._source.in_edges(node)]
        outputs = [(node, index) for index in range(len(node.out_dims))]
        if isinstance(node, ops.AssignVariableParameters):
            return self._assignment(node, inputs[0])
        computed = [tensor for tensor in inputs + outputs if is_real(tensor) and _start(tensor[0]) is None]
        if not (computed and node.is_quantizable and self._is_scaled(node)) or any(
            map(self._types.is_masked, computed)
        ):
            return None
        constants = (start for writer, _ in inputs if (start := _start(writer)) is not None)
        if not isinstance(node, ops.ExtremeParameters) and not all(np.isfinite(values).all() for values in constants):
            return None
        bits = max(map(self._types.bits, computed))
        in_qs, out_qs = ([self._type_at(tensor, bits) for tensor in side] for side in (inputs, outputs))
        if node.keeps_type:
            given = {qtype for qtype, tensor in zip(in_qs, inputs, strict=True) if is_real(tensor)}
            shared = given.pop() if len(given) == 1 else self._types.qtype(computed[0], bits)
            in_qs, out_qs = ([shared if q.is_float else q for q in side] for side in (node.in_qs, node.out_qs))
        # Only a layer with a memory gives state its type. To any other, weights in a variable are computed ones.
        has_memory = isinstance(node, ops.RecurrentParameters | ops.SVDFParameters)
        starts = (_start(writer) if writer.is_constant or has_memory else None for writer, _ in inputs)
        values = {index: start for index, start in enumerate(starts) if index and start is not None}
        form = integer_form(node, Site(bits, in_qs, out_qs, values, self._origin, self._types))
        return form if form and form.binds(node) else None

    def _assignment(self, node: Parameters, state: Tensor) -> Form:
        qtype = next(iter(self._versions.get(state, ())), None) or self._state_type(state)
        return Form(retyped(node, [qtype]), {0: qtype, 1: qtype})

    def _state_type(self, state: Tensor) -> QType:
        is_scaled = is_real(state) and self._is_scaled(state[0])
        return self._types.qtype(state, self._types.bits(state)) if is_scaled else state[0].out_qs[0]

    def _type_at(self, tensor: Tensor, bits: int) -> QType:
        """Returns the tensor's type in that many bits: one that it has already, if there is one."""
        if not is_real(tensor):
            return tensor[0].out_qs[tensor[1]]
        versions = self._versions.get(tensor, {})
        if found := next((qtype for qtype in versions if qtype.dtype == f"int{bits}"), None):
            return found
        if bits == 16 and (narrow := next((qtype for qtype in versions if qtype.dtype.itemsize == 1), None)):
            return as_int16(narrow)
        return self._types.qtype(tensor, bits)

    def _add(self, node: Parameters, form: Form) -> None:
        edges = self._source.in_edges(node)
        sources = []
        for index, (edge, wanted) in enumerate(zip(edges, form.inputs.values(), strict=True)):
            if not isinstance(wanted, QType):
                sources.append(self._add_weights(edge.tensor, wanted))
                continue
            if edge.tensor not in self._versions and not edge.from_node.is_constant:
                # State has one type, which its updater must be able to write.
                self._add_state(edge.tensor, wanted if index in node.state_updates() else None)
            sources.append(self._read(edge.tensor, wanted))
        self._result.add_node(form.node)
        for edge, source in zip(edges, sources, strict=True):
            self._result.connect(source, form.node, edge.to_idx)
        self._versions.update({(node, index): {q: (form.node, index)} for index, q in enumerate(form.node.out_qs)})
        if isinstance(node, ops.CastParameters) and node.in_qs == [QType(np.int16)] and node.is_float:
            self._versions[node, 0][node.in_qs[0]] = sources[0]  # such as a microphone's samples, which are exact

    def _add_state(self, state: Tensor, qtype: QType | None) -> None:
        qtype = qtype or self._state_type(state)
        self._add_stored(state, (_stored(state[0], qtype), qtype))

    def _add_weights(self, tensor: Tensor, stored: Stored) -> Tensor:
        """Adds a constant or state with these values, unless it is a matrix that the graph already has."""
        value, qtype = stored
        if not tensor[0].is_constant or value.ndim < 2:
            return self._add_stored(tensor, stored)
        if (key := (qtype, value.shape, value.tobytes())) not in self._matrices:
            self._matrices[key] = self._add_stored(tensor, stored)
        return self._matrices[key]

    def _add_stored(self, tensor: Tensor, stored: Stored) -> Tensor:
        """Adds a constant or state with these values."""
        (node, _), (value, qtype) = tensor, stored
        if isinstance(node, ops.InputParameters):
            state = retyped(node, [qtype])
            state.start = value.reshape(node.dims.shape)
            holder: Parameters = state
        else:
            name = self._free_name(node.name) if tensor in self._versions else node.name
            holder = ops.ConstantInputParameters(name, value, node.out_dims[0], qtype, is_mutated=not node.is_constant)
        self._versions.setdefault(tensor, {})[qtype] = self._result.add_node(holder), 0
        return holder, 0

    def _read(self, tensor: Tensor, qtype: QType) -> Tensor:
        versions = self._versions.get(tensor, {})
        if qtype in versions:
            return versions[qtype]
        if tensor[0].is_constant:
            return self._add_stored(tensor, (_stored(tensor[0], qtype), qtype))
        name = self._free_name(f"{tensor[0].name}_to_{qtype.dtype}")
        conversion = self._result.add_node(ops.QuantizeParameters(name, out_qs=[qtype]))
        # An input's readers must all see what the chip will be given: its first integer version.
        is_input = isinstance(tensor[0], ops.InputParameters) and tensor[0].name in self._input_qs
        integers = (version for qtype, version in versions.items() if is_input and not qtype.is_float)
        self._result.connect(next(integers, next(iter(versions.values()))), conversion)
        versions[qtype] = conversion, 0
        return conversion, 0

    def _free_name(self, name: str) -> str:
        while name in self._source or name in self._result:
            name = self._result.unique_name(f"{name}_1")
        return name


def _start(node: Parameters) -> Array | None:
    """Returns the value of a constant, or what state starts from."""
    if isinstance(node, ops.InputParameters):
        return node.start
    return node.value if isinstance(node, ops.ConstantInputParameters) else None


def _stored(node: Parameters, qtype: QType) -> Array:
    value = _start(node)
    assert value is not None
    return value if qtype == node.out_qs[0] else qtype.quantize(value)
