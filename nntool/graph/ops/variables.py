"""The state that a model keeps in resource variables."""

from collections.abc import Sequence
from dataclasses import dataclass

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import type_names
from nntool.graph.parameters import Parameters, rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class AssignVariableParameters(Parameters):
    """Input 0 is state, and input 1 the bytes that it holds in the next run. This run goes on seeing the old ones."""

    op_name = "assign_variable"
    input_count = 2

    @rule("a variable must keep its type")
    def _check_type(self) -> str | None:
        return None if self.in_qs[0].dtype == self.in_qs[1].dtype else type_names(self.in_qs)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if in_dims[0].shape != in_dims[1].shape:
            raise DimError(f"a variable of shape {in_dims[0]} cannot hold {in_dims[1]}")
        return [in_dims[0]]

    def state_updates(self) -> dict[int, int]:
        return {0: 0}

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[1].copy()]  # the value may be the caller's own array
