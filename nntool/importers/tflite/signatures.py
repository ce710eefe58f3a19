"""Chooses which of a file's signatures to compile, and finds the names and shapes of its inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nntool.errors import NNToolError
from nntool.importers.input_shapes import DeclaredShape, InputShapes, bind_inputs
from nntool.importers.tflite.reader import FileTensor, Model, Operator, Signature, Subgraph
from nntool.text import shell_word, shown

DEFAULT_KEY = "serving_default"


@dataclass(frozen=True)
class Interface:
    """An Interface has the inputs and outputs of the compiled subgraph, in the subgraph's order, which is LiteRT's."""

    input_names: list[str]
    output_names: list[str]
    input_shapes: list[list[int]]
    batch: int | None  # the size of the inputs' free first axes, if there are any and they agree


def select_signature(model: Model, key: str | None, wanted: InputShapes) -> tuple[list[Subgraph], Interface]:
    """Returns the subgraphs that a signature runs, with its own as the first, and its interface."""
    signature = _chosen(model.signatures, key)
    subgraphs = _with_main(model.subgraphs, signature.subgraph)
    main = subgraphs[0]
    input_names = _names(main, main.inputs, signature.inputs)
    inputs = [main.tensors[index] for index in main.inputs]
    # Older files write a scalar like a tensor of unknown rank.
    states_ranks = any(tensor.has_rank for subgraph in model.subgraphs for tensor in subgraph.tensors)
    shapes = _input_shapes(main, input_names, wanted, states_ranks)
    batches = {shape[0] for shape, tensor in zip(shapes, inputs, strict=True) if 0 in _free_axes(tensor)}
    batch = batches.pop() if len(batches) == 1 else None
    return subgraphs, Interface(input_names, _names(main, main.outputs, signature.outputs), shapes, batch)


def _chosen(signatures: Sequence[Signature], key: str | None) -> Signature:
    by_key = {signature.key: signature for signature in signatures}
    if key is None and len(signatures) < 2:
        return signatures[0] if signatures else Signature("", 0, [], [])
    if signature := by_key.get(DEFAULT_KEY if key is None else shown(key)):
        return signature
    if not signatures:
        raise NNToolError("the model has no signatures: leave out --signature")
    fault = "several signatures" if key is None else f"no signature {shown(key)!r}"
    raise NNToolError(f"the model has {fault}: give {' or '.join(f'--signature {shell_word(k)}' for k in by_key)}")


def _with_main(subgraphs: list[Subgraph], main: int) -> list[Subgraph]:
    """Swaps a subgraph with the first, and empties those that it never runs.

    What only another signature does, such as assigning the weights in training, must not count.
    """
    reached, swap = [main], {0: main, main: 0}
    for index in reached:  # grows as subgraphs are found
        called = {number for operator in subgraphs[index].operators for number in operator.called_subgraphs.values()}
        reached += [number for number in called.difference(reached) if 0 <= number < len(subgraphs)]

    def renumbered(operator: Operator) -> Operator:
        calls = {option: swap.get(number, number) for option, number in operator.called_subgraphs.items()}
        return replace(operator, options=operator.options | calls)

    result = [Subgraph(index, [], [], [], []) for index in range(len(subgraphs))]
    for index in reached:
        old, place = subgraphs[index], swap.get(index, index)
        result[place] = replace(old, index=place, operators=[*map(renumbered, old.operators)])
    return result


def _names(main: Subgraph, indexes: list[int], listed: list[tuple[str, int]]) -> list[str]:
    """Returns the signature's name for each tensor, or else its own. One tensor may be returned under two names."""
    unused: dict[int, list[str]] = {}
    for name, index in listed:
        unused.setdefault(index, []).append(name)
    return [unused[index].pop(0) if unused.get(index) else main.tensors[index].name for index in indexes]


def _input_shapes(main: Subgraph, names: list[str], wanted: InputShapes, states_ranks: bool) -> list[list[int]]:
    if not all(names) or len(set(names)) < len(names):
        names = [f"input_{number + 1}" for number in range(len(names))]
    inputs = {name: main.tensors[index] for name, index in zip(names, main.inputs, strict=True)}
    declared = {name: _declared(tensor, states_ranks) for name, tensor in inputs.items()}
    # Converters write 1 for a free size. Any other was chosen by someone, and LiteRT runs the model with it.
    defaults = {
        (name, axis): int(tensor.shape[axis])
        for name, tensor in inputs.items()
        for axis in _free_axes(tensor)
        if tensor.shape[axis] > 1
    }
    walked = {index for op in main.operators if op.options.get("TimeMajor") for index in op.inputs[:1]}
    time_major = [name for name, tensor in inputs.items() if tensor.index in walked]
    shapes, _ = bind_inputs(declared, wanted, time_major, defaults)
    return [list(shape) for shape in shapes.values()]


def _declared(tensor: FileTensor, states_ranks: bool) -> DeclaredShape:
    if states_ranks and not (tensor.has_rank or tensor.shape.size):
        return None
    free = _free_axes(tensor)
    return ["" if axis in free else size for axis, size in enumerate(tensor.sizes)]


def _free_axes(tensor: FileTensor) -> list[int]:
    return [axis for axis, size in enumerate(tensor.sizes) if -1 in (size, *tensor.signature[axis : axis + 1])]
