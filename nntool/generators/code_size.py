"""How much of GAP8's L2 a network's code will take, before it is compiled. The link has the last word."""

from collections.abc import Sequence

from nntool.generators.sharing import Script, write_steps
from nntool.generators.steps import StepCode, StepWriter
from nntool.tiler import Plan
from nntool.tiler.access import WORD

# Generous, for MobileNets.
_BYTES_PER_FUNCTION = 500
_KERNEL_AND_PORT_BYTES = 26_000


def estimated_code_bytes(steps: Sequence[StepCode], script: Script | None) -> int:
    functions = sum(1 + len(code.parts) for code in (script.functions if script else steps))
    return (
        _KERNEL_AND_PORT_BYTES + _BYTES_PER_FUNCTION * functions + WORD * sum(map(len, script.rows if script else ()))
    )


def code_bytes(plan: Plan) -> int:
    return estimated_code_bytes(*write_steps(plan.steps, StepWriter("network", plan.target)))
