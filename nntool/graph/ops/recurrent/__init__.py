"""Layers that walk along a sequence with a state. `cells`, `fixed` and `litert` have the arithmetic of one step."""

from nntool.graph.ops.recurrent.base import RecurrentParameters
from nntool.graph.ops.recurrent.gru import GRUParameters
from nntool.graph.ops.recurrent.lstm import LSTMParameters
from nntool.graph.ops.recurrent.rnn import RNNParameters

__all__ = ["GRUParameters", "LSTMParameters", "RNNParameters", "RecurrentParameters"]
