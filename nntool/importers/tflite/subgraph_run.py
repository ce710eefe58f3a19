"""Keeps track of the tensors of one run of a subgraph."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nntool.graph import QType
from nntool.graph.ops import QuantizeParameters
from nntool.graph.parameters import MAX_RANK
from nntool.graph.qtype import other_sign
from nntool.importers.errors import DamagedError, UnsupportedError
from nntool.importers.tflite import tensors
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.reader import ABSENT, FileTensor, Operator, Subgraph
from nntool.importers.tflite.tensors import Operand


class SubgraphRun:
    """A SubgraphRun has the operand for each tensor of a subgraph. It shares constants with the `earlier` run."""

    def __init__(self, subgraph: Subgraph, assembly: Assembly, earlier: "SubgraphRun | None" = None) -> None:
        self.subgraph = subgraph
        self.number: int = earlier.number + 1 if earlier else 0
        self.operands: dict[int, Operand | None] = {}  # None: its writer is being converted
        self._assembly = assembly
        self._constants: dict[int, Operand] = earlier._constants if earlier else {}
        self._qtypes: dict[int, QType] = earlier._qtypes if earlier else {}
        self._read_early: set[int] = set()  # read before anything wrote them, so nothing may
        self._states: dict[int, Operand] = {}
        self._converted: dict[int, Operand] = {}  # a uint8 tensor in the form that `operands` does not have

    def name(self, kind: str, index: int) -> str:
        """Returns an operator's name. Outside the main subgraph, it ends in how often the subgraph has run before."""
        return f"{kind}_{self.subgraph.index}_{index}" + (f"_t{self.number}" if self.subgraph.index else "")

    def origin(self, index: int) -> object:
        """Returns the key by which the readers of a constant that this run computes share one node."""
        return self.subgraph.index, index, self.number

    def qtype(self, index: int) -> QType:
        if index not in self._qtypes:
            self._qtypes[index] = tensors.tensor_qtype(self.subgraph.tensors[index])
        return self._qtypes[index]

    def claim(self, index: int, writer: str) -> None:
        """Notes that a tensor is about to be written, and refuses one that has a value."""
        if index in self.operands or index in self._read_early:
            raise DamagedError(f"{writer} writes tensor {index}, which already has a value")
        self.operands[index] = None

    def check_written(self, indexes: Iterable[int], reader: str) -> None:
        """Refuses tensors that are read before they have a value."""
        for tensor in (self.subgraph.tensors[index] for index in indexes if index != ABSENT):
            if tensor.index in self.operands:
                continue
            self._read_early.add(tensor.index)
            is_empty = not tensor.shape[:MAX_RANK].all()  # converters write an absent input so
            if not (tensors.has_stored_value(tensor) or tensor.is_variable or is_empty):
                raise DamagedError(f"{reader} reads tensor {tensor.index} before it has a value: a cycle, or lost data")

    def is_complex(self, operator: Operator) -> bool:
        """Tells whether an operator reads or writes a complex64 tensor."""
        indexes = (index for index in (*operator.inputs, *operator.outputs) if index != ABSENT)
        return any(self.subgraph.tensors[index].type_name == "complex64" for index in indexes)

    def any_refused(self, indexes: Iterable[int]) -> bool:
        written = (self.operands[index] for index in indexes if index in self.operands)
        return any(operand and operand.is_refused for operand in written)

    def operand(self, index: int) -> Operand:
        """Returns a tensor in the form in which it was written: a uint8 one may be shifted to int8."""
        tensor = self.subgraph.tensors[index]
        if index in self.operands:
            written, latest = self.operands[index], self._assembly.variable_tensors
            if tensor.is_variable and written and written.source and written.source in latest:
                return Operand(written.dim, written.qtype, source=latest[written.source])
            if written is None:
                raise DamagedError(f"tensor {index} is read by the operator that writes it")
            return written
        if tensor.is_variable:
            state = self._states[index] = self._states.get(index) or self._state(tensor)
            assert state.source is not None
            return replace(state, source=self._assembly.variable_tensors[state.source])
        if index not in self._constants:
            self._constants[index] = self._constant(tensor)
        return self._constants[index]

    def _constant(self, tensor: FileTensor) -> Operand:
        origin = self.subgraph.index, tensor.index
        if tensor.type_name == "complex64" and not (tensor.foreign_form or tensor.sparsity):
            return tensors.complex_constant(tensor)
        if not tensor.blocks:
            operand = tensors.constant_operand(tensor, origin)
            if tensor.packed_type or tensor.sparsity:  # many may name one buffer
                size = operand.dim.size() * operand.qtype.dtype.itemsize
                self._assembly.totals.hold(f"tensor {tensor.index}", size, origin)
            return operand
        operand = tensors.blockwise_operand(tensor, self.subgraph.tensors, origin)
        self._assembly.totals.hold(f"tensor {tensor.index}", 4 * operand.dim.size(), origin)
        return operand

    def as_stored(self, index: int) -> Operand:
        """Returns a tensor in the type that the file gives it."""
        operand = self.operand(index)
        return self._with_other_sign(index) if operand.is_shifted else operand

    def as_int8(self, index: int) -> Operand:
        """Returns a tensor, shifted to int8 if it is uint8."""
        operand = self.operand(index)
        if not tensors.is_uint8(operand.qtype):
            return operand
        if operand.value is not None:
            return tensors.shifted_constant(operand)
        return self._with_other_sign(index)

    def as_hybrid(self, index: int) -> Operand:
        """Returns a tensor for a layer that computes in float from 8-bit weights."""
        operand = self.operand(index)
        is_weights = operand.value is not None and tensors.is_uint8(operand.qtype)
        return tensors.hybrid_weights(operand) if is_weights else self.as_stored(index)

    def _with_other_sign(self, index: int) -> Operand:
        if index not in self._converted:
            operand = self.operand(index)
            qtype = other_sign(operand.qtype)
            name = f"{operand.source[0].name if operand.source else 'constant'}_{qtype.dtype}"
            node = QuantizeParameters(self._assembly.graph.unique_name(name), out_qs=[qtype])
            (self._converted[index],) = self._assembly.add_operation(node, [operand])
        return self._converted[index]

    def _state(self, tensor: FileTensor) -> Operand:
        """Adds a variable tensor, which starts as real zero. It is named once a node updates it."""
        if self.number:
            raise UnsupportedError("an operator that keeps state must not run twice, as it would inside a loop")
        dim, qtype = tensors.declared_dim(tensor), self.qtype(tensor.index)
        if qtype.dtype.kind not in "fiu":
            raise UnsupportedError(f"a variable tensor must hold numbers (found {tensor.type_name})")
        tensors.check_tensor_size(tensor, dim.shape)
        self._assembly.totals.hold(f"tensor {tensor.index}", dim.size() * qtype.dtype.itemsize)
        start = np.full(dim.shape, qtype.quantize(np.zeros([1] * dim.rank)))
        state = self._assembly.graph.add_constant(name="state", value=start, qtype=qtype, is_mutated=True)
        self._assembly.variable_tensors[state, 0] = state, 0
        return Operand(dim, qtype, source=(state, 0))
