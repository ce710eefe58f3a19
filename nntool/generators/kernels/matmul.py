"""The arguments of the int8 matrix product."""

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import Assembly, InnerLoop, KernelCall, describes, stride_of
from nntool.tiler.plan import Call
from nntool.tiler.primitives.matmul import PanelProduct


@describes
def _panel_product(primitive: PanelProduct, call: Call) -> KernelCall:
    def factor(name: str, axis: str, zero_point: int) -> Field:
        return {
            "data": call.views[name],
            "lines": call.spans[axis].length,
            "line_stride": stride_of(call, name, axis),
            "depth_stride": stride_of(call, name, "depth"),
            "zero_point": zero_point,
        }

    fields: dict[str, Field] = {
        "scaling": primitive.scaling._asdict(),
        "depth": call.spans["depth"].length,
        "first": factor("input", "column", primitive.zero_points[0]),
        "second": factor("weights", "channel", primitive.zero_points[1]),
        "output": call.views["output"],
        "output_stride": stride_of(call, "output", "column"),
        "panels": call.scratch or Symbol("NULL"),
    }
    inner_loop = InnerLoop("multiply", "panel_product", Assembly("matmul.inc", "nn_define_panel_product"))
    return KernelCall("nn_matmul", "nn_matmul_args", ("matmul.h",), fields, inner_loop)
