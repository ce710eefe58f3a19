"""The names of nodes' outputs, in tables, dumps and partitions."""

import re

from nntool.graph.parameters import Parameters

_OUTPUT_NUMBER = re.compile(r":[0-9]+$")


def tensor_name(node: Parameters, output: int = 0) -> str:
    """NODE:N, or NODE for the first output, unless the node's own name ends like that."""
    return f"{node.name}:{output}" if output or _OUTPUT_NUMBER.search(node.name) else node.name


def writer_name(tensor: str) -> str:
    """The name of the node, from a `tensor_name`."""
    return _OUTPUT_NUMBER.sub("", tensor)
