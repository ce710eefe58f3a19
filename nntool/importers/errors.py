"""Defines the ways in which an importer refuses a model or one of its operators."""

from nntool.errors import NNToolError

_UNBOUNDED = (
    "the size of its output depends on the data, and every size must be known at compile time: "
    "keep a fixed number of values, with a top-k or a mask"
)
_TREES = "tree ensembles are not compiled, only neural networks: use a code generator for trees"
_WARPS = "sampling at computed positions is left out, since it may read any part of an image: do it in the application"
# Why some operators are left out for good, by their names in either format.
EXCLUDED = {
    **dict.fromkeys(("NonZero", "Compress", "Unique", "WHERE", "UNIQUE"), _UNBOUNDED),
    **dict.fromkeys(("FlexWhere", "FlexUnique", "FlexUniqueWithCounts", "FlexDynamicPartition"), _UNBOUNDED),
    **dict.fromkeys(("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"), _TREES),
    "GridSample": _WARPS,
}

MAX_SCATTER_WORK = 2**20  # a scatter at computed indexes compares each of them with each place


class DamagedError(NNToolError):
    """The file contradicts itself or its format, so nothing of it is used."""

    SUBJECT = "the model"

    def __init__(self, cause: str) -> None:
        super().__init__(f"{self.SUBJECT} is damaged: {cause}")


class DamagedOnnxError(DamagedError):
    """An ONNX file is damaged. The message names the format, which was only guessed from the file's first byte."""

    SUBJECT = "the ONNX model"


class UnsupportedError(NNToolError):
    """A valid operator uses something that is not implemented. It becomes an opaque node, with this as its reason."""


def check_count(count: int, limit: int, what: str) -> int:
    """Returns how many of something a model has, and refuses the model if that is past the limit."""
    if count > limit:
        raise NNToolError(f"the model has {count:,} {what}; the limit is {limit:,}")
    return count


def unlike_branches(first: object, second: object) -> UnsupportedError:
    """Returns the refusal of a branch on run-time data whose two sides give different things."""
    return UnsupportedError(
        f"both branches must give the same shapes, unless --input-value decides which runs (found {first} and {second})"
    )


def check_scatter_work(work: int) -> None:
    """Refuses a scatter at computed indexes that would take too many comparisons."""
    if work > MAX_SCATTER_WORK:
        raise UnsupportedError(
            f"with computed indexes, its places times its updates must be at most {MAX_SCATTER_WORK:,} (found {work:,})"
        )
