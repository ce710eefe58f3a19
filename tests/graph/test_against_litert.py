"""The importer, executor and passes together, on whole networks."""

import pytest

from nntool.graph.execution import run_graph
from nntool.importers import load_model
from tests.graph.helpers import assert_matches_litert, assert_same
from tests.models import corpus
from tests.models.random_models import random_float_model, random_model, random_network

SEEDS = range(200)
FLOAT_CNNS = ("ic_resnet8_f32", "vww_f32", "ad_f32", "made_free_batch_float")
CORPUS = [entry for entry in corpus.entries() if entry.group == "core" or entry.name in FLOAT_CNNS]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_int8_network(seed):
    assert_matches_litert(random_model(seed))


@pytest.mark.parametrize("seed", SEEDS[:40])
def test_random_float_network(seed):
    assert_matches_litert(random_float_model(seed), exact=False)


def test_random_networks_use_every_operator():
    used = {operator.opcode for seed in SEEDS for operator in random_network(seed).operators}
    assert used == {
        *("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "SOFTMAX"),
        *("ADD", "MUL", "LOGISTIC", "TANH", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "QUANTIZE", "DEQUANTIZE"),
        *("PAD", "PADV2", "CONCATENATION", "RESHAPE", "EXPAND_DIMS", "SQUEEZE"),
    }


@pytest.mark.parametrize("entry", CORPUS, ids=str)
def test_corpus_model(entry):
    inputs, exact = entry.inputs(), entry.kind == "int8"
    assert_matches_litert(entry.path.read_bytes(), [each[:2] for each in inputs], exact)
    graph = load_model(entry.path)
    assert graph.total_ops == entry.macs
    for index, sample in enumerate(zip(*inputs, strict=True)):
        for actual, expected in zip(run_graph(graph, sample), entry.outputs(), strict=True):
            assert_same(actual, expected[index], exact=exact)
