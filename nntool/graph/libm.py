"""The C library's float32 functions, for filling lookup tables.

LiteRT fills its tables with these. They are not all correctly rounded, so NumPy's would now and then put an entry
on the other side of a tie.
"""

import ctypes
import sys

import numpy as np

from nntool.graph.qtype import Array


def apply(name: str, values: Array) -> Array:
    """`name` is that of the double function, such as "exp"."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)  # None: those that Python is linked with
    function = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((f"{name}f", library))
    return np.array([function(value) for value in np.ravel(values).tolist()], np.float32).reshape(np.shape(values))
