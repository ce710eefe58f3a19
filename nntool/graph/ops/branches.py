"""These nodes mark a branch on run-time data, whose two sides are ordinary nodes. See `graph/guards.py`."""

from collections.abc import Sequence

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, check_choice_types
from nntool.graph.parameters import IMAGE, Example
from nntool.graph.qtype import Array, QType


class BranchParameters(OperatorParameters):
    """This is the base of a node that passes on a tensor, and whose first input is a branch's condition."""

    keeps_type = True

    def bind(self, in_dims: Sequence[Dim], in_qs: Sequence[QType]) -> None:
        self.out_qs = self.out_qs or list(in_qs[1:2])
        super().bind(in_dims, in_qs)

    _check_types = check_choice_types

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        condition, first, *others = in_dims
        if condition.size() != 1:
            raise DimError(f"the condition should be one bool, not {condition}")
        if any(other.shape != first.shape for other in others):
            raise DimError(f"both branches must give one shape, not {first} and {others[0]}")
        return [first]


class MergeParameters(BranchParameters):
    """Gives the second input if the first is true, and else the third. What only the other one needs does not run."""

    op_name = "merge"
    input_count = 3
    example = Example((1,), IMAGE, IMAGE, dtypes={0: "bool"})

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[1 if inputs[0].item() else 2]]


class GateParameters(BranchParameters):
    """Hands the second input to a node with effects or state, which runs only if the first equals `opens_on`."""

    op_name = "gate"
    input_count = 2
    example = Example((1,), IMAGE, dtypes={0: "bool"})

    opens_on: bool = True

    @property
    def is_quantizable(self) -> bool:
        return False  # a conversion must not come between it and its reader

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[1]]
