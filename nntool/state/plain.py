"""The stored form of an opaque operator's attributes, whose types no declaration gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nntool.graph.ops.opaque import MAX_NESTING
from nntool.state.arrays import ArrayPool
from nntool.state.codecs import Codec, codec_for
from nntool.state.problems import expect

_SCALAR = codec_for(object)


class PlainCodec(Codec):
    """Bytes, arrays and dictionaries are objects with one key, which says what they are."""

    name = "plain data"

    def encode(self, value: Any, arrays: ArrayPool) -> Any:
        if isinstance(value, bytes):
            return {"bytes": arrays.add(np.frombuffer(value, np.uint8))}
        if isinstance(value, np.ndarray):
            return {"array": arrays.add(value)}
        if isinstance(value, Mapping):
            return {"pairs": [[key, self.encode(each, arrays)] for key, each in value.items()]}
        if isinstance(value, list | tuple):
            return [self.encode(each, arrays) for each in value]
        return _SCALAR.encode(value, arrays)

    def decode(self, stored: Any, arrays: ArrayPool, depth: int = 0) -> Any:
        expect(depth <= MAX_NESTING, f"data nested at most {MAX_NESTING} deep", stored)
        match stored:
            case {"bytes": array}:
                return arrays.get(array).tobytes()
            case {"array": array}:
                return arrays.get(array)
            case {"pairs": list(pairs)}:
                for pair in pairs:
                    expect(isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str), "a pair", pair)
                return {key: self.decode(each, arrays, depth + 1) for key, each in pairs}
            case list():
                return [self.decode(each, arrays, depth + 1) for each in stored]
        return _SCALAR.decode(stored, arrays)
