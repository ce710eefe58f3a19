import pytest

from nntool.graph import Conv2DFilterDim, Dim, DimError, DimHasNoNamesError, DimUnknownError, PadDim, StrideDim


def test_axes_by_name_and_position():
    dim = Dim.named_ordered(h=3, w=1, c=5)
    assert (dim.h, dim[2], len(dim), dim.size(), dim.layout_shape, str(dim)) == (3, 5, 3, 15, [3, 5], "3x1x5")
    assert Dim.named(order=["c", "h"], h=3, c=5).shape == [5, 3]


def test_scalar_and_unknown():
    assert (str(Dim.unnamed([])), Dim.unnamed([]).size()) == ("scalar", 1)
    assert (str(Dim.unknown()), Dim.unknown().size()) == ("unknown", 0)
    assert Dim.noshape(["h", "w"]).order == ["h", "w"]


def test_equality_needs_equal_names_and_order():
    assert Dim.named_ordered(h=2, w=3) == Dim.unnamed([2, 3]).apply_naming_hints(["h", "w"])
    assert Dim.named_ordered(h=2, w=3) != Dim.unnamed([2, 3])
    assert Dim.named_ordered(h=2, w=3) != Dim.named(h=2, w=3)


def test_transposes():
    dim = Dim.named_ordered(h=2, w=3, c=4)
    assert dim.transpose_to_order("chw") == [2, 0, 1]
    assert dim.transpose_from_order("chw") == [1, 2, 0]
    assert dim.calc_transpose([2, 0, 1]) == Dim.named_ordered(c=4, h=2, w=3)
    assert dim.shape == [2, 3, 4]
    assert dim.impose_order("wch").shape == [3, 4, 2]


def test_a_clone_changes_alone():
    dim = Dim.named_ordered(h=2, w=3)
    assert dim.clone().insert_axis(0, "n").remove_axis(-1) == Dim.named_ordered(n=1, h=2)
    assert dim == Dim.named_ordered(h=2, w=3)
    assert dim.clone(["w"]).shape == [3]


def test_arithmetic_pairs_axes_by_name():
    dim = Dim.named_ordered(h=8, w=6)
    assert ((dim + Dim.named_ordered(w=1, h=2) - 1) * 2 // StrideDim(3, 2)).shape == [6, 6]


def test_combine_and_broadcast():
    assert Dim.combine([Dim.unnamed([2, 3]), Dim.unnamed([2, 4])], -1).shape == [2, 7]
    assert Dim.broadcast([Dim.unnamed([5, 1, 3]), Dim.unnamed([4, 1])]).shape == [5, 4, 3]


def test_window_shapes():
    assert [pad.shape for pad in (PadDim(), PadDim(1), PadDim(1, 2))] == [[0] * 4, [1] * 4, [1, 1, 2, 2]]
    assert (PadDim(1, 2, 3, 4).h, PadDim(1, 2, 3, 4).w) == (3, 7)
    assert (Conv2DFilterDim(3, 5, 8, 2).shape, Conv2DFilterDim(3, 5, 8, 2).sz) == ([8, 2, 3, 5], 30)


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda: Dim.unknown().shape, DimUnknownError),
        (lambda: Dim.unnamed([1]).h, DimHasNoNamesError),
        (lambda: Dim.named(h=1).order, DimError),
        (lambda: Dim.unnamed([1, 2]).transpose([0, 0]), DimError),
        (lambda: Dim.unnamed([1, 2]).apply_naming_hints(["h"]), DimError),
        (lambda: Dim.combine([Dim.unnamed([2, 3]), Dim.unnamed([3, 3])], 1), DimError),
        (lambda: Dim.broadcast([Dim.unnamed([2]), Dim.unnamed([3])]), DimError),
    ],
)
def test_misuse(misuse, error):
    with pytest.raises(error):
        misuse()
