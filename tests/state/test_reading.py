"""A state as it reaches nntool: saved again by other tools, edited or damaged."""

import base64
import json
import zlib

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.state.document import MAX_FILE_BYTES, decode_state, encode_state
from tests.state.mutations import damaged_bytes, edited
from tests.state.specimens import KEPT
from tests.state.support import NNTOOLS_STATE

CLEAN = (KEPT / "version_1_fused.json").read_bytes()
EVERY_KIND = (KEPT / "version_1_operators.json").read_bytes()


@pytest.fixture
def read(tmp_path):
    def opened(content):
        (tmp_path / "state.json").write_bytes(content)
        return NNGraph.load_graph(tmp_path / "state.json")

    return opened


def reversed_keys(pairs):
    return dict(reversed(pairs))


def as_javascript(text):
    return int(number) if (number := float(text)).is_integer() else number


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.decode().encode("utf-16"),
        json.dumps(json.loads(CLEAN, object_pairs_hook=reversed_keys), indent="\t").encode(),
        json.dumps(json.loads(CLEAN, parse_float=as_javascript)).encode(),
    ],
    ids=["windows", "powershell", "reordered", "javascript"],
)
def test_another_spelling_is_the_same_state(content, tmp_path):
    (path := tmp_path / "saved.state").write_bytes(content)  # only the contents say what it is
    assert NNGraph.load_graph(path).write_graph_state(tmp_path).read_bytes() == encode_state(decode_state(CLEAN))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (CLEAN[: len(CLEAN) // 2], "cut short"),
        (CLEAN[:-3], "cut short"),
        (CLEAN.replace(b'"version": 1,', b'"version": 1'), "delimiter at line 4"),
        (CLEAN.replace(b'"version": 1', b'"version": 99'), "version 99.*upgrade"),
        (CLEAN.replace(b'"version": 1', b'"version": "1"'), "version: expected a whole number"),
        (CLEAN.replace(b'"zero_point":-3', b'"zero_point":-4'), "damaged or was edited"),
        (NNTOOLS_STATE, "GreenWaves' NNTool's.*run the commands of its history"),
        (b'{"cat": 0}', "not a state"),
        (b"[1]", "not a state"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"{\xff\xff\xff\xff", "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[" + b"[]," * 1_000_000, "limit of 1,500,000 values"),
        (b"1" * 100_000, "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_gets_its_cause(content, cause, read):
    with pytest.raises(NNToolError, match=rf"^\S*state.json: .*{cause}"):
        read(content)


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(NNToolError, match="the limit for a state is"):
        NNGraph.load_graph(tmp_path / "huge.json")


def with_fields(tag, /, **fields):
    """`tag` is a kind of node, "array" for the first of them, or "graph" or "state"."""
    document = json.loads(EVERY_KIND)
    del document["checksum"]
    parts = {node["kind"]: node for node in document["graph"]["nodes"]}
    parts |= {"array": next(iter(document["arrays"].values())), "graph": document["graph"], "state": document}
    parts[tag].update(fields)
    return json.dumps(document).encode()


LARGEST = {"dtype": "float64", "shape": [2**25], "data": ""}


@pytest.mark.parametrize(
    ("tag", "fields", "cause"),
    [
        ("conv2d", {"kind": "os.system"}, "unknown kind of node 'os.system'"),
        ("conv2d", {"__class__": "x"}, "unknown field '__class__'"),
        ("conv2d", {"groups": "2"}, r"graph.nodes\[\d+\].groups: expected int, not '2'"),
        ("conv2d", {"stride": [0, 1]}, "strides and dilations must be"),
        ("conv2d", {"inputs": [["nobody", 0]]}, "reads 'nobody'"),
        ("conv2d", {"out_qs": [{"dtype": "int8", "scale": 0}]}, "scale must be positive"),
        ("conv2d", {"out_qs": [{"dtype": "object"}]}, "not 'object'"),
        ("compare", {"relation": "save"}, "not 'save'"),
        ("output", {"name": "x\nabort()"}, "can be printed"),
        ("input", {"dims": {"shape": [2**40, 2**40]}}, "past the limit"),
        ("tile", {"multiples": [2**62] * 5000}, "the limit is 4,096"),
        ("split", {"out_qs": [{"dtype": "int8"}] * 3}, "2 output.s., but 3 type"),
        ("graph", {"name": "../up"}, "without its folder"),
        ("array", {"shape": [2**40]}, "past the limit"),
        ("array", {"dtype": "O"}, "not 'O'"),
        ("array", {"data": base64.b64encode(zlib.compress(bytes(2**22))).decode()}, "bytes that its shape needs"),
        ("array", {"data": "AAAA"}, "damaged"),
        ("state", {"arrays": dict.fromkeys("abc", LARGEST)}, "they unpack to 805,306,368 bytes"),
        ("state", {"settings": [["input_norm_func", "x: __import__('os')"]]}, "input_norm_func: "),
    ],
)
def test_an_edit_is_checked(tag, fields, cause, read):
    with pytest.raises(NNToolError, match=cause):
        read(with_fields(tag, **fields))


@pytest.mark.parametrize(("name", "field"), [("detector", "score_table"), ("fused", "table")])
def test_a_table_must_be_whole(name, field, read):
    document = json.loads((KEPT / f"version_1_{name}.json").read_bytes())
    del document["checksum"]
    node = next(node for node in document["graph"]["nodes"] if field in node)
    node[field] = [0.5] if field == "score_table" else next(iter(document["arrays"]))
    with pytest.raises(NNToolError, match="does not have 256 values"):
        read(json.dumps(document).encode())


def test_an_origins_options_are_checked(read):
    document = json.loads((KEPT / "version_1_calibrated.json").read_bytes())
    del document["checksum"]
    document["origin"]["graph_options"] = [["bits", 12]]
    with pytest.raises(NNToolError, match="origin: bits takes one of"):
        read(json.dumps(document).encode())


def test_an_edit_counts_once_the_checksum_is_deleted(read):
    assert read(with_fields("state", settings=[["image_width", 12]])).settings == {"image_width": 12}


def test_damage_is_never_silent():
    rng, clean, refusals = np.random.default_rng(0), encode_state(decode_state(CLEAN)), 0
    for _ in range(200):
        try:
            assert encode_state(decode_state(damaged_bytes(CLEAN, rng))) == clean
        except NNToolError as error:
            assert "\n" not in str(error)
            refusals += 1
    assert refusals > 150


def test_a_random_edit_opens_or_is_refused_in_a_line():
    rng, causes = np.random.default_rng(0), []
    for _ in range(100):
        try:
            decode_state(edited(CLEAN, rng))
        except NNToolError as error:
            causes.append(str(error))
    assert len(causes) > 50
    assert not any("\n" in cause for cause in causes)
