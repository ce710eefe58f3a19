"""Layer norms, and matrix products with their transposes, run as one kernel each and give LiteRT's bytes."""

import pytest

from nntool.kernels.layer_norm.kernel import LayerNorm
from nntool.kernels.matmul.kernel import PanelProduct
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET
from tests.compiling import assert_exact, graph_of, kernels_of, plan_of
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_inputs


def op(b, opcode, inputs, scale, zero_point=None, **options):
    zero_point = int(b.rng.integers(-20, 20)) if zero_point is None else zero_point
    return b.op(opcode, inputs, scale=scale * b.rng.uniform(0.9, 1.1), zero_point=zero_point, **options)


def vector(b, *shape):
    return constant(b.rng.integers(-128, 128, shape), "int8", b.rng.uniform(0.008, 0.01), 3)


def inverse_root(b, squares, axis=-1):
    variance = op(b, "MEAN", [squares, [axis]], 0.11, -128, keep_dims=True)
    return op(b, "RSQRT", [op(b, "ADD", [variance, constant([127], "int8", 0.002, -128)], 0.11, -128)], 0.003, -128)


def keras(b, shape):
    x = b.input(shape, zero_point=-7)
    mean = op(b, "MEAN", [x, [-1]], 0.013, keep_dims=True)
    root = inverse_root(b, op(b, "SQUARED_DIFFERENCE", [x, mean], 0.17, -128))
    gain = op(b, "MUL", [root, vector(b, shape[-1])], 0.003)
    shift = op(b, "SUB", [vector(b, shape[-1]), op(b, "MUL", [mean, gain], 0.005)], 0.014)
    return op(b, "ADD", [op(b, "MUL", [x, gain], 0.02), shift], 0.03)


def keras_as_batch_norm(b, shape):
    """The rows become the channels of an image."""
    x = b.op("TRANSPOSE", [b.input(shape), [1, 0]])
    mean = op(b, "MEAN", [x, [0]], 0.013, keep_dims=True)
    root = inverse_root(b, op(b, "SQUARED_DIFFERENCE", [x, mean], 0.17, -128), 0)
    normal = op(b, "SUB", [op(b, "MUL", [x, root], 0.02), op(b, "MUL", [mean, root], 0.005)], 0.02)
    return b.op("TRANSPOSE", [normal, [1, 0]])


def keras_3(b, shape):
    """It takes the mean of the centred values too, which is nearly 0 and so has a tiny scale."""
    x = b.input(shape)
    mean = op(b, "MEAN", [x, [-1]], 0.013, keep_dims=True)
    centred = op(b, "SUB", [x, mean], 0.06)
    nothing = op(b, "MEAN", [centred, [-1]], 8e-9, keep_dims=True)
    root = op(b, "SUB", [inverse_root(b, op(b, "SQUARED_DIFFERENCE", [x, mean], 0.17, -128)), nothing], 0.003, -128)
    return op(b, "MUL", [centred, op(b, "MUL", [root, vector(b, shape[-1])], 0.006)], 0.02)


def pytorch(b, shape):
    x = b.input(shape, zero_point=11)
    mean = b.op("RESHAPE", [op(b, "SUM", [x, [-1]], 0.013 * shape[-1]), [*shape[:-1], 1]])
    centred = op(b, "SUB", [x, op(b, "MUL", [mean, constant([127], "int8", 1 / 127 / shape[-1])], 0.013)], 0.06)
    normal = op(b, "MUL", [centred, inverse_root(b, op(b, "MUL", [centred, centred], 0.17, -128))], 0.02)
    return op(b, "ADD", [op(b, "MUL", [normal, vector(b, shape[-1])], 0.02), vector(b, shape[-1])], 0.03)


def rms(b, shape):
    x = b.input(shape)
    normal = op(b, "MUL", [inverse_root(b, op(b, "MUL", [x, x], 0.17, -128)), x], 0.02)
    return op(b, "MUL", [vector(b, 1, shape[-1]), normal], 0.02)


def by_peak(b, shape):
    """This is how nntool's own layer norm starts. Some rows are divided by a negative number."""
    x = b.input(shape)
    peak = b.op("RESHAPE", [b.op("REDUCE_MAX", [x, [-1]]), [-1, 1]])
    return op(b, "DIV", [x, op(b, "ADD", [peak, constant([1], "int8", 7.0)], 0.11)], 0.004)


def attention(b, tokens, heads, depth):
    q, k, v = (
        b.op("RESHAPE", [b.input([tokens, heads * depth], zero_point=z), [tokens, heads, -1]]) for z in (9, -5, 2)
    )
    q, k, v = (b.op("TRANSPOSE", pair) for pair in ([q, [1, 0, 2]], [k, [1, 2, 0]], [v, [1, 0, 2]]))
    scores = b.op("TRANSPOSE", [op(b, "BATCH_MATMUL", [q, k], 0.3 * depth**0.5), [0, 2, 1]])
    scaled = b.op("MUL", [scores, constant([64], "int8", 2**-9)], scale=scores.scale / 8)
    return b.op("TRANSPOSE", [op(b, "BATCH_MATMUL", [b.op("SOFTMAX", [scaled], beta=1), v], 0.04), [1, 0, 2]])


NORMS = {
    keras_3: [9, 16],
    keras: [2, 19, 37],
    keras_as_batch_norm: [21, 12],
    pytorch: [1, 15, 260],
    rms: [70, 5],
    by_peak: [33, 3],
}


@pytest.mark.parametrize(("target", "cores", "l1"), [(NATIVE_TARGET.name, 3, 12_000), (DEFAULT_TARGET.name, 8, None)])
def test_each_is_one_exact_kernel(target, cores, l1):
    b = ModelBuilder(cores)
    model = b.build([*(norm(b, shape) for norm, shape in NORMS.items()), attention(b, 13, 3, 6), attention(b, 8, 2, 8)])
    plan = assert_exact(model, random_inputs(model, 0, 2), target, cores=cores, l1=l1)
    assert sorted(step.operator for step in plan.steps) == ["layer_norm"] * 6 + ["matmul"] * 4 + ["softmax"] * 2
    assert {type(kernel) for kernel in kernels_of(plan)} >= {LayerNorm, PanelProduct}


def test_a_value_that_is_read_elsewhere_is_stored():
    b = ModelBuilder()
    x = b.input([16, 24])
    mean = op(b, "MEAN", [x, [-1]], 0.013, keep_dims=True)
    plan = plan_of(graph_of(b.build([op(b, "SUB", [x, mean], 0.06), mean])), DEFAULT_TARGET.name)
    assert [step.operator for step in plan.steps] == ["global_average_pool", "sub"]


def test_a_few_long_rows_are_shared_operator_by_operator():
    b = ModelBuilder()
    plan = plan_of(graph_of(b.build([keras(b, [4, 2000])])), DEFAULT_TARGET.name)
    assert "layer_norm" not in {step.operator for step in plan.steps}


def test_a_mean_that_meets_other_rows_is_no_chain():
    b = ModelBuilder()
    x = b.input([16, 16])
    plan = plan_of(graph_of(b.build([op(b, "SUB", [x, op(b, "MEAN", [x, [-1]], 0.013)], 0.06)])), DEFAULT_TARGET.name)
    assert [step.operator for step in plan.steps] == ["global_average_pool", "sub"]
