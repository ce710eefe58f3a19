"""Graph and target in, plan out: the schedule, the tiles and the addresses."""

from nntool.tiler.plan import Plan
from nntool.tiler.planner import check_weights, plan_graph
from nntool.tiler.target import Target, make_target

__all__ = ["Plan", "Target", "check_weights", "make_target", "plan_graph"]
