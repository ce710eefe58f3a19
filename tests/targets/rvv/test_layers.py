"""The vector kernels that are not filters equal LiteRT at any vector length, as do their portable stand-ins."""

import functools
import re

import pytest

from nntool.generators.network import network_sources
from nntool.generators.runtime import port_files, runtime_files
from nntool.kernels.elementwise.kernel import VECTOR_RUNS
from nntool.runners import run_plan
from nntool.runners.toolchain import build_program
from nntool.targets.rvv import TARGET, machine
from tests.compiling import assert_same, graph_of, plan_of
from tests.graph.ops import test_softmax as softmax
from tests.graph.ops.elementwise_cases import Cases
from tests.graph.ops.test_svdf import add_svdf
from tests.models import litert, recurrent_layers
from tests.runners.tools import needs

pytestmark = needs("qemu-system-riscv32", "qemu-system-riscv64")

GCC = TARGET.toolchain.gcc


class Layers(Cases):
    def random(self, shape, dtype="int8"):
        return self.input(self.values(shape, dtype), **self.quantization(dtype))

    def add_arithmetic(self):
        for opcode in ("ADD", "MUL", "SQUARED_DIFFERENCE", "PRELU", "MINIMUM", "MAXIMUM"):
            self.binary(opcode, "int8", [(3, 45), (45,)])
        for opcode in ("SUB", "MUL"):
            self.binary(opcode, "int8", [(37, 3), (37, 1)])
            self.binary(opcode, "int16", [(35, 2), (2,)])
        x, y = (self.input(self.values([150], "int8"), scale=scale) for scale in (0.5, 1))
        self.op("ADD", [x, y], scale=1)  # has ties, which a table alone cannot round
        self.op("MUL", [x, y], scale=0.25)
        unlike = [self.input(self.values([150], "int8"), scale=scale) for scale in (0.05, 1e-6)]
        self.op("SUB", unlike, scale=1.3e-7)  # too steep for any short form
        far_apart = [self.input(self.values([70], "int8"), zero_point=zero_point) for zero_point in (-128, 127)]
        self.op("SQUARED_DIFFERENCE", far_apart, scale=3)
        wide = [self.input(self.values([70], "int16"), scale=scale) for scale in (2**-12, 2**-14)]
        self.op("ADD", wide, pot_scale_int16=True)

    def add_tables(self):
        self.unary("TANH", "int8")
        for opcode in ("LEAKY_RELU", "EXP", "LOGISTIC", "TANH"):
            self.unary(opcode, "int16")
        x = self.random([300])
        self.op("QUANTIZE", [x], dtype="uint8", zero_point=x.zero_point + 128)
        self.op("QUANTIZE", [x], dtype="int16", scale=x.scale / 100, zero_point=0)
        self.op("DEQUANTIZE", [x], dtype="float32")
        self.op("QUANTIZE", [self.random([70], "int16")], dtype="int8", **self.quantization("int8"))
        self.op("QUANTIZE", [self.random([70], "float32")], dtype="int8", scale=1 / 32, zero_point=5)

    def add_floats(self):
        self.binary("MUL", "float32")  # which links the compiler's library

    def add_copies(self):
        for channels in (1, 2, 3, 4, 63, 200):
            self.op("TRANSPOSE", [self.random([5, 7, channels]), [1, 0, 2]])
        for channels in (2, 4):
            parts = [self.input(self.values([150, size], "int8")) for size in (channels, 1)]
            self.op("CONCATENATION", parts, axis=1)

    def add_windows(self):
        for dtype, shape in (("int8", [1, 4, 70, 3]), ("int8", [2, 5, 6, 35]), ("int16", [1, 4, 9, 2])):
            x = self.random(shape, dtype)
            self.op("MAX_POOL_2D", [x], window=(2, 3), activation="RELU")
            self.op("AVERAGE_POOL_2D", [x], window=(3, 4), stride=(2, 2))
            self.op("RESIZE_NEAREST_NEIGHBOR", [x, [5, 19]])
            if dtype == "int8":
                self.op("RESIZE_BILINEAR", [x, [7, 19]], half_pixel_centers=True)
            for opcode, axes in (("MEAN", [1, 2]), ("REDUCE_MAX", [3]), ("REDUCE_MIN", [1, 2])):
                self.op(opcode, [x, axes])

    def add_pool_along_a_column(self):
        self.op("MAX_POOL_2D", [self.random([2, 77, 1, 5])], window=(3, 1), stride=(2, 1))

    def add_products(self):
        for first, second, options in (([2, 7, 9], [9, 37], {}), ([5, 38], [3, 5], {"adj_x": True, "adj_y": True})):
            x, y = self.random(first), self.random(second)
            self.op("BATCH_MATMUL", [x, y], scale=x.scale * y.scale * 400, **options)
        for form, shape in ((softmax.FORMS[1], (5, 75)), (softmax.FORMS[3], (9, 3)), (softmax.FORMS[5], (4, 41))):
            output, values = softmax.add_form(self.builder, form, shape)
            self.outputs.append(output)
            self.samples.append(values[0])

    def add_recurrences(self):
        b = self.builder
        for depth, units, options in ((70, 37, {"cell_bits": 9, "gain": 6}), (5, 6, {"is_coupled": True})):
            x = recurrent_layers.sequence(b, 6, 1, depth, dtype="int8")
            self.outputs.append(
                recurrent_layers.lstm(b, recurrent_layers.int8_lstm_inputs(b, x, units, False, **options))[0]
            )
        x = recurrent_layers.sequence(b, 3, 1, 35, dtype="int8")
        inputs = recurrent_layers.add_int8_extras(b, recurrent_layers.int8_lstm_inputs(b, x, 9, False), ["projection"])
        self.outputs += [recurrent_layers.lstm(b, inputs)[0], add_svdf(b, "int16")]
        self.samples += [self.values(x.shape, "int8") for x in b.inputs[len(self.samples) :]]


@functools.cache
def layers():
    """Returns the graph, a sample and LiteRT's outputs."""
    cases = Layers(0)
    for name in vars(Layers):
        if name.startswith("add_"):
            getattr(cases, name)()
    model, inputs = cases.build()
    return graph_of(model), inputs, litert.run_samples(model, inputs)


@pytest.mark.parametrize(
    ("target", "cores", "compiler"),
    [
        pytest.param(TARGET, 1, None, id="128 bits"),
        pytest.param(machine(512, 64), 3, None, id="512 bits on three 64-bit harts"),
        pytest.param(machine(128, 64), 8, [GCC, "-O1", "-Werror"], id="GCC", marks=needs(GCC)),
    ],
)
def test_layers_are_exact(target, cores, compiler):
    G, inputs, expected = layers()
    assert_same(run_plan(plan_of(G, target, cores=cores), "model", inputs, compiler=compiler).outputs, expected)


def test_all_kernels_can_be_in_one_network(tmp_path):
    """No two headers define one name."""
    files = runtime_files("nn_port.h", "kernels/*.h")
    includes = "".join(f'#include "{path}"\n' for path in files if path.startswith("runtime/kernels/"))
    source = f'#define NN_CORES 1\n#define NN_ZVE32X\n#include "nn_port.h"\n{includes}int main(void) {{ return 0; }}'
    build_program(files | port_files(TARGET) | {"main.c": source}, TARGET, tmp_path, flags=["-Werror"])


def test_those_layers_call_the_vector_functions():
    code = network_sources(plan_of(layers()[0], TARGET), "model")["model.c"]
    called = set(re.findall(r"nn_(\w+)_vectors", code))
    whole = {"shuffle", "matmul", "softmax", "softmax_int16", "top_int8"}
    whole |= {"lstm", "dot", "svdf_int16", "resize_nearest", "resize_int8"}
    for kind in ("max_pool", "average_pool", "reduce_sum", "reduce_max", "reduce_min"):
        whole |= {f"{kind}_int8", f"{kind}_int16"}
    assert re.search(r"nn_softmax_vectors\([^;]*\.output_bytes = 2", code)
    assert {*VECTOR_RUNS, *whole} - called == set()
