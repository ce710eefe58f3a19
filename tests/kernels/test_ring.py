"""Variables that shift along become rings, with the results of the graph as it is written."""

import numpy as np
import pytest

from nntool.generators.project import project_files
from nntool.graph import DilationDim, Dim, NNGraph, QType, StrideDim, ops
from nntool.graph.execution import run_graph
from nntool.graph.history import append, with_history
from nntool.kernels.ring.histories import find_histories
from nntool.kernels.ring.kernel import Ring
from nntool.runners import run_plan
from tests.compiling import assert_same, host_compiler, kernels_of, least_l1, plan_of
from tests.generators.test_project import run_program
from tests.runners.tools import one_of_each

INT8 = QType(np.int8, 0.05, 3)


def source(G, shape, qtype=INT8):
    node = G.add_input(Dim.unnamed(shape), qtype=qtype)
    node.bind([], [])
    return node, 0


def constant(G, value, qtype, **options):
    node = G.add_constant(value=value, qtype=qtype, **options)
    node.bind([], [])
    return node, 0


def variable(G, shape, qtype=INT8):
    start = np.random.default_rng(len(G)).integers(-100, 100, shape).astype(qtype.dtype)
    return constant(G, start, qtype, is_mutated=True)


def shape_of(tensor):
    return tensor[0].out_dims[tensor[1]].shape


def cut(G, x, axis, wanted):
    indexes = tuple(range(size)[wanted if at == axis else slice(None)] for at, size in enumerate(shape_of(x)))
    return append(G, ops.StridedSliceParameters("cut", indexes=indexes, shape=tuple(map(len, indexes))), x)


def join(G, axis, *parts):
    return append(G, ops.ConcatParameters("join", axis=axis), *parts)


def reshape(G, x, shape):
    return append(G, ops.ReshapeParameters("reshape", shape=tuple(shape)), x)


def assign(G, state, value):
    append(G, ops.AssignVariableParameters("assign"), state, value)


def convolve(G, x, dilation, stride=1, groups=1):
    """Three taps along the width."""
    rng, depth = np.random.default_rng(len(G)), shape_of(x)[3]
    weights = constant(
        G, rng.integers(-127, 128, (depth, 1, 3, depth // groups)).astype(np.int8), QType(np.int8, 0.004)
    )
    bias = constant(G, rng.integers(-999, 999, depth).astype(np.int32), QType(np.int32, 0.0002))
    steps = {"dilation": DilationDim(1, dilation), "stride": StrideDim(1, stride)}
    return append(G, ops.Conv2DParameters("conv", out_qs=[INT8], groups=groups, **steps), x, weights, bias)


def finished(G, outputs):
    for tensor in outputs:
        G.connect(tensor, G.add_output())
    G.add_dimensions()
    return G


def shifted(G, shape, axis, kept, qtype=INT8):
    """Returns a variable, and its window."""
    state = variable(G, [*shape[:axis], kept, *shape[axis + 1 :]], qtype)
    window = join(G, axis, state, source(G, shape, qtype))
    assign(G, state, cut(G, window, axis, slice(-kept, None)))
    return state, window


def every_form():
    """Returns a graph, and the number of its histories."""
    G, outputs = NNGraph("forms"), []
    for axis, shape, kept, qtype in [
        (0, [1, 7], 4, INT8),
        (1, [1, 3, 8], 2, INT8),
        (1, [3, 2, 5], 5, INT8),
        (2, [1, 6, 2], 3, QType(np.int16, 0.01)),
        (3, [2, 3, 2, 1], 4, QType()),
        (0, [2, 150], 3, INT8),
    ]:
        outputs.append(shifted(G, shape, axis, kept, qtype)[1])

    state, window = shifted(G, [1, 2, 12], 1, 5)
    halves = append(G, ops.SplitParameters("split", axis=2, sizes=(5, 7)), window)[0]
    outputs += [state, (halves, 0), cut(G, (halves, 1), 1, slice(None, None, -2)), cut(G, window, 1, slice(5, None))]
    outputs.append(append(G, ops.TransposeParameters("transpose", transpose=(2, 0, 1)), window))
    outputs.append(reshape(G, outputs[-1], [84]))
    outputs.append(with_history(G, "of_a_window", cut(G, window, 1, slice(1, 2)), 1, 2))

    state = variable(G, [4, 6])  # sliced before it is joined, and the new step depends on an old one
    new = append(G, ops.MatrixAddParameters("add", out_qs=[INT8]), cut(G, state, 0, slice(1)), source(G, [1, 6]))
    assign(G, state, join(G, 0, cut(G, state, 0, slice(1, None)), new))
    outputs.append(new)

    state = variable(G, [3, 4])  # newest first
    window = join(G, 0, source(G, [2, 4]), state)
    assign(G, state, cut(G, window, 0, slice(3)))
    outputs.append(window)

    state = variable(G, [12])  # stored flat
    window = join(G, 0, reshape(G, state, [3, 4]), source(G, [1, 4]))
    assign(G, state, reshape(G, cut(G, window, 0, slice(1, None)), [12]))
    outputs.append(window)

    for steps, dilation, stride, groups in [(1, 5, 1, 1), (1, 3, 1, 8), (3, 4, 1, 1), (4, 6, 2, 8), (4, 2, 1, 1)]:
        window = shifted(G, [1, 1, steps, 8], 2, 2 * dilation)[1]
        outputs.append(convolve(G, window, dilation, stride, groups))
    return finished(G, outputs), 16


def assert_steps_match(G, plan, steps=9):
    rng, state = np.random.default_rng(0), {}
    inputs = [
        rng.integers(-128, 128, (steps, *node.dims.shape)).astype(node.out_qs[0].dtype) for node in G.input_nodes()
    ]
    expected = [
        np.stack(each) for each in zip(*(run_graph(G, step, state) for step in zip(*inputs, strict=True)), strict=True)
    ]
    compiler = host_compiler() if plan.target.name == "host" else None
    result = run_plan(plan, "model", inputs, keep_state=True, compiler=compiler)
    assert_same(result.outputs, expected)
    return result


@pytest.mark.parametrize("target", one_of_each(lambda target: (target.tuned_for, target.is_tiled)))
def test_every_form_of_shifting_gives_the_graph_s_results(target):
    G, histories = every_form()
    plan = plan_of(G, target)
    assert len({kernel.operand("ring").buffer for kernel in kernels_of(plan) if isinstance(kernel, Ring)}) == histories
    assert_steps_match(G, plan)


def test_a_ring_is_written_and_read_in_tiles():
    G = NNGraph("tiled")
    finished(G, [shifted(G, [2, 150], 0, 3)[1], shifted(G, [3, 2, 5, 2], 3, 3)[1], shifted(G, [1, 3], 0, 40)[1]])
    plan = plan_of(G, "host", cores=3, l1=least_l1(G, 3) + 40)
    assert sum(step.tiles > 1 for step in plan.steps) >= 4
    assert_steps_match(G, plan)


@pytest.mark.parametrize(
    "kept", [slice(4), slice(1, 5), slice(None, 1, -1)], ids=["the oldest", "the middle", "the newest, reversed"]
)
def test_a_variable_that_does_not_shift_is_no_history(kept):
    G = NNGraph("other")
    state = variable(G, [4, 4])
    window = join(G, 0, state, source(G, [2, 4]))
    assign(G, state, cut(G, window, 0, kept))
    assert not list(find_histories(finished(G, [window])))


def test_a_longer_history_takes_no_more_work():
    work = set()
    for dilation in (4, 40, 400):
        G = NNGraph("dilated")
        finished(G, [convolve(G, with_history(G, "x", source(G, [1, 1, 1, 32]), 2, 2 * dilation), dilation)])
        work.add(tuple(tuple(axis.size for axis in kernel.axes.values()) for kernel in kernels_of(plan_of(G, "gap8"))))
    assert work == {((1, 3, 32), (1, 32))}


def test_a_reset_restores_the_history_and_its_position(tmp_path):
    G = NNGraph("net")
    plan = plan_of(finished(G, [shifted(G, [1, 3], 0, 4)[1]]), "host")
    (expected,) = run_graph(G, [np.full((1, 3), 9, np.int8)])
    main = f"""
    #include "net.h"
    #include "nn_board.h"
    int main(void) {{
        static const int8_t expected[] = {{{", ".join(map(str, expected.ravel()))}}};
        static net_network n;
        if (net_init(&n)) return 1;
        for (int step = 0; step < 3; step++) {{
            if (step == 2) net_reset(&n);
            for (int i = 0; i < 3; i++) n.input_1[i] = 9;
            net_run(&n);
        }}
        for (int i = 0; i < 15; i++) if (n.output_1[i] != expected[i]) return 2;
        nn_board_print("right");
        return 0;
    }}"""
    assert run_program(project_files(plan, "net") | {"main.c": main}, plan, tmp_path) == "right"
