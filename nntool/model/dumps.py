"""Keeps every layer's tensors from a run, and stores them as a .npz file.

The file has an array for each tensor, and for a scaled one also NAME/scale and NAME/zero_point.
"""

import functools
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from numpy.typing import ArrayLike

from nntool.compiler import plan_graph
from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.execution import State, execute
from nntool.graph.nngraph import Tensor, tensor_name
from nntool.graph.ops import ConstantInputParameters, InputParameters
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.model.analysis import Pairs
from nntool.model.recipe import Recipe
from nntool.options import Options
from nntool.progress import progress
from nntool.quantization.dequantize import is_quantized
from nntool.reports.dumps import Dump, Kept
from nntool.reports.float_warning import warn_of_float
from nntool.runners import run_plan
from nntool.runners.tapping import tapped_plans
from nntool.samples.options import InputOptions
from nntool.samples.sources import Source, naming
from nntool.storage.inputs import note_input
from nntool.text import printable

MAX_DUMP_BYTES = 2**30
_SCALE, _ZERO_POINT = "/scale", "/zero_point"
_UNIX = 3  # in a zip file's header
_MISREAD = re.compile(r"[%\\]|\.(?=\./|npy$)|/(?=(scale|zero_point)$)")
_HEADER_BYTES = 2**24  # for the arrays' headers and scales


class Dumper:
    """A Dumper runs the graph as it is compiled, after every pass, so that a name means one tensor wherever it runs."""

    def __init__(
        self,
        recipe: Recipe,
        sources: Sequence[Source],
        options: InputOptions,
        names: Collection[str] | None,
        keep_state: bool,
    ) -> None:
        recipe = recipe.keeping_state() if keep_state else recipe
        self._pairs, self._keep_state = Pairs(recipe, sources, options, recipe.optimized()), keep_state
        self._reference, self._G = self._pairs.reference, self._pairs.reference.G
        # An assignment only copies a tensor that is dumped already, and compiled code cannot give it as an output.
        nodes = [node for node in self._G if not isinstance(node, ConstantInputParameters | AssignVariableParameters)]
        self._tensors = [
            (node, index) for node in nodes if names is None or node.name in names for index in range(len(node.out_qs))
        ]
        if not self._tensors:
            raise NNToolError(
                "the chosen nodes are constants or assignments, or are fused away: `fusions` and `show` list the rest"
            )
        size = 4 * len(self._pairs) * sum(node.out_dims[index].size() for node, index in self._tensors)
        if size > MAX_DUMP_BYTES:
            raise NNToolError(
                f"these tensors of {len(self._pairs):,} samples take {size:,} bytes as floats, and the limit is "
                f"{MAX_DUMP_BYTES:,}: give fewer samples, or choose nodes with -s"
            )

    def in_float(self) -> Dump:
        """Returns the float model's tensors."""
        tensors = [tensor for tensor in self._tensors if tensor in self._reference.counterparts]
        if not tensors:
            raise NNToolError("the float model lacks the chosen nodes: add -q")
        state = self._state()
        runs = (self._reference.run(real, state) for _, real in progress(self._pairs, "Running"))
        stacks = _stacked([values[tensor] for tensor in tensors] for values in runs)
        return {tensor_name(*tensor): Kept(stack) for tensor, stack in zip(tensors, stacks, strict=True)}

    def in_numpy(self) -> Dump:
        """Returns the stored values that NumPy computes."""
        state = self._state()
        runs = (execute(self._G, sample.arrays, state) for sample in progress(self._pairs.samples, "Running"))
        stacks = _stacked([results[node.step_idx][index] for node, index in self._tensors] for results in runs)
        return self._kept(dict(zip(self._tensors, stacks, strict=True)))

    def compiled(self, options: Options, simulator: str | None) -> tuple[Dump, int]:
        """Returns what compiled code computes, but for state that the caller owns, and how many builds that took."""
        G, inputs = self._G, _stacked(sample.arrays for sample in self._pairs.samples)
        values: dict[Tensor, Array] = {
            (node, 0): batch for node, batch in zip(G.input_nodes(), inputs, strict=True) if not node.is_state
        }
        computed = [tensor for tensor in self._tensors if not isinstance(tensor[0], InputParameters)]
        plan = functools.partial(plan_graph, options=options)
        warn_of_float(G, options.machine)
        builds = 0
        for tapped, places in progress(tapped_plans(G, computed, plan), "Building and running"):
            outputs = run_plan(tapped, G.name, inputs, keep_state=self._keep_state, simulator=simulator).outputs
            values |= {tensor: outputs[number] for tensor, number in places.items()}
            builds += 1
        return self._kept(values), builds

    def _state(self) -> State | None:
        return {} if self._keep_state else None

    def _kept(self, values: dict[Tensor, Array]) -> Dump:
        dump = {}
        for node, index in (tensor for tensor in self._tensors if tensor in values):
            qtype, gains = node.out_qs[index], self._reference.gains.get((node, index))
            scale = np.asarray(qtype.scale if gains is None else qtype.scale / gains, np.float32)
            is_scaled = is_quantized(qtype) or gains is not None
            kept = Kept(values[node, index], scale if is_scaled else None, qtype.tensor_zero_point)
            dump[tensor_name(node, index)] = kept
        return dump


def _stacked(samples: Iterable[Sequence[Array]]) -> list[Array]:
    return [np.stack(arrays) for arrays in zip(*samples, strict=True)]


def dump_bytes(dump: Dump) -> bytes:
    """Returns a dump as the bytes of a .npz file."""
    arrays: dict[str, ArrayLike] = {}
    for name, kept in dump.items():
        arrays[key := array_key(name)] = kept.values
        if kept.scale is not None:
            arrays |= {key + _SCALE: kept.scale, key + _ZERO_POINT: kept.zero_point}
    return npz_bytes(arrays)


def array_key(name: str) -> str:
    """Returns a name with %XX for what would leave an unpacker's folder, or read as another array's key."""
    return _MISREAD.sub(lambda letter: f"%{ord(letter[0]):02X}", name)


def npz_bytes(arrays: Mapping[str, ArrayLike]) -> bytes:
    """Packs arrays as np.savez would, but for taking keys as keywords: it fails on "file" and drops "allow_pickle"."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, values in arrays.items():
            entry = zipfile.ZipInfo(f"{key}.npy")
            entry.create_system = _UNIX  # so that the bytes are the same on Windows
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)
    return buffer.getvalue()


def read_dump(path: Path) -> Dump:
    """Reads a file that `dump_bytes` made, or any .npz of numbers."""
    note_input(path)
    with naming(str(path)):
        arrays = _read_arrays(path)
        dump = {
            printable(unquote(key)): _kept(key, arrays) for key in arrays if not key.endswith((_SCALE, _ZERO_POINT))
        }
        if not dump:
            raise NNToolError("it holds no tensors")
        return dump


def _read_arrays(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_DUMP_BYTES + _HEADER_BYTES:
                raise NNToolError(f"it unpacks to more than the limit of {MAX_DUMP_BYTES:,} bytes")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except (OSError, NNToolError):
        raise
    except Exception as error:  # the archive and each header fail in many ways
        raise NNToolError(f"damaged, or not a .npz of numbers as `dump -P` writes it ({error})") from None


def _kept(name: str, arrays: dict[str, Array]) -> Kept:
    values, scale = np.atleast_1d(arrays[name]), arrays.get(name + _SCALE)
    zero_point = arrays.get(name + _ZERO_POINT, np.array(0))
    if values.dtype.kind not in "fiub" or not values.size:
        raise NNToolError(f"{name} holds no numbers")
    if scale is None:
        return Kept(values)
    fits = scale.dtype.kind == "f" and scale.shape in ((), (1,), values.shape[-1:])
    if not fits or zero_point.dtype.kind not in "iu" or zero_point.size != 1:
        raise NNToolError(f"the scale or zero point of {name} does not fit it")
    return Kept(values, scale, zero_point.item())
