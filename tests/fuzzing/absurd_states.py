"""States that ask for far too much. Each function gives a file's bytes."""

import base64
import json
import zlib

from nntool.state.arrays import MAX_ARRAY_BYTES
from nntool.state.document import MAX_FILE_BYTES, MAX_VALUES
from nntool.state.graphs import MAX_NODES

_START = b'{"format": "nntool-state", "version": 1, '
_FLOAT = {"dtype": "float32"}


def _state(nodes, last, shape=(4,), arrays=None):
    first = {"kind": "input", "name": "n0", "dims": {"shape": shape}}
    output = {"kind": "output", "name": "y", "inputs": [[last, 0]]}
    graph = {"name": "model", "nodes": [first, *nodes, output]}
    return _START + json.dumps({"graph": graph, "arrays": arrays or {}}).encode()[1:]


def _chain(count, kind="sin"):
    return [{"kind": kind, "name": f"n{n + 1}", "inputs": [[f"n{n}", 0]]} for n in range(count)]


def _zeros(elements):
    data = base64.b64encode(zlib.compress(bytes(4 * elements))).decode()
    return {"dtype": "float32", "shape": [elements], "data": data}


def most_nodes():
    return _state(_chain(MAX_NODES - 2), f"n{MAX_NODES - 2}")


def most_nodes_then_a_cycle():
    return _state(_chain(MAX_NODES - 2), "y")


def deep_nesting():
    return _START + b'"graph": ' + b"[" * 10**6 + b"]" * 10**6 + b"}"


def most_values():
    return _START + b'"checksum": "", "graph": [' + b"[]," * (MAX_VALUES // 2 - 10) + b"0]}"


def _sums(count, arrays):
    nodes = [
        {"kind": "constant", "name": f"c{n}", "value": list(arrays)[n % len(arrays)], "qtype": _FLOAT}
        for n in range(count)
    ]
    nodes += [{"kind": "add", "name": f"n{n + 1}", "inputs": [[f"n{n}", 0], [f"c{n}", 0]]} for n in range(count)]
    return _state(nodes, f"n{count}", [1], arrays)


def arrays_that_expand():
    count = MAX_ARRAY_BYTES // 2**27
    return _sums(count, dict.fromkeys(map(str, range(count)), _zeros(2**25)))


def many_readers_of_one_array():
    return _sums(1000, {"a": _zeros(2**23)})


def much_work_on_constants(count=1000, elements=2**17):
    constant = {"kind": "constant", "name": "c", "value": "a", "qtype": _FLOAT}
    nodes = _chain(count)
    nodes[0]["inputs"] = [["c", 0]]
    return _state([constant, *nodes], f"n{count}", arrays={"a": _zeros(elements)})


def long_names():
    name = "n" * 10**5
    return _state([{"kind": "add", "name": name, "inputs": [["n0", 0]]}], name)


def long_name_of_the_graph():
    return _state([], "n0").replace(b"model", b"m" * 10**4)


def text_up_to_the_file_limit():
    return _START + b'"checksum": "", "graph": "' + b"a" * (MAX_FILE_BYTES - 100) + b'"}'


def wide_text_up_to_the_file_limit():
    """One such character makes Python keep each in four bytes."""
    return _START + '"checksum": "", "graph": "\N{GRINNING FACE}'.encode() + b"a" * (MAX_FILE_BYTES - 100) + b'"}'


def escaped_wide_text_up_to_the_file_limit():
    return _START + b'"checksum": "", "graph": "' + b"a" * (MAX_FILE_BYTES - 100) + rb'\ud83d\ude00"}'
