"""Shortened names fit, and no two read the same."""

import random

import pytest

from nntool.reports.page.labels import short_labels, wrapped


def test_what_tells_names_apart_is_kept():
    names = [
        f"/model/{half}/layers.{layer}/self_attention/{part}_proj/MatMul"
        for half in ("encoder", "decoder")
        for layer in range(3)
        for part in "qkv"
    ]
    labels = short_labels([*names, "CONV_2D_0_1"], 28)
    assert labels["CONV_2D_0_1"] == "CONV_2D_0_1"
    assert labels["/model/decoder/layers.2/self_attention/k_proj/MatMul"] == "…decoder…2…k_proj/MatMul"
    assert not any("#" in label for label in labels.values())


@pytest.mark.parametrize("length", [18, 23, 42])
def test_any_names_get_different_labels_that_fit_two_lines(length):
    rng = random.Random(length)
    pieces = ["/", ".", "_", "…", " #1", "0", "1", "block", "层", "x" * 50]
    names = {"".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(500)}
    labels = short_labels(sorted(names), length)
    assert set(labels) == names
    assert len(set(labels.values())) == len(names)
    for label in labels.values():
        lines = wrapped(label, 23)
        assert len(label) <= length
        assert "".join(lines) == label
        assert max(map(len, lines)) <= 23
