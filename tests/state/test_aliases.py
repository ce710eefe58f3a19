from typing import Any, TypeVar

import numpy as np
from typing_extensions import TypeAliasType

from nntool.state.codecs import codec_for


def test_an_alias_is_stored_as_what_it_stands_for():
    """NumPy 2.5, which needs Python 3.12, defines NDArray in this way."""
    scalar = TypeVar("scalar")
    alias = TypeAliasType("NDArray", np.ndarray[Any, np.dtype[scalar]], type_params=(scalar,))
    assert codec_for(alias[Any]) is codec_for(np.ndarray)
