"""Converts a state to the bytes of a JSON file and back, with its name, version, checksum and limits."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from nntool.errors import NNToolError
from nntool.graph import NNGraph
from nntool.graph.interface import InterfaceOptions
from nntool.importers import other_kind
from nntool.quantization.origin import Origin, Value
from nntool.state import graphs  # noqa: F401  # it fills CODECS
from nntool.state.arrays import ArrayPool
from nntool.state.checks import check_origin
from nntool.state.codecs import Record
from nntool.state.migrations import MIGRATIONS, current_version
from nntool.state.problems import at, brief, expect

FORMAT = "nntool-state"
MAX_FILE_BYTES = 192 * 2**20
MAX_TEXT_BYTES = 32 * 2**20  # besides the arrays; one wide character makes Python keep each in four bytes
MAX_VALUES = 1_500_000  # parsed, each takes up to 30 times its text

_ARRAY_DATA = re.compile(rb'"[A-Za-z0-9+/=]{256,}+"')
_OUR_START = re.compile(rb'\W*"format"\s*:\s*"%b"' % FORMAT.encode())


@dataclass
class State:
    """A State is what the file holds. Its fields' names are the file's keys."""

    graph: NNGraph
    origin: Origin | None = None
    settings: dict[str, Value] = field(default_factory=dict)
    edges: InterfaceOptions | None = None  # `graph` has the model's own interface
    microphones: dict[str, str] = field(default_factory=dict)  # `graph` has no audio front end, and is not streamed
    stream_steps: int | None = None
    time_axis: int | None = None


def encode_state(state: State) -> bytes:
    """Returns the file's bytes, and refuses a state that could not be opened again."""
    arrays = ArrayPool({})
    body = Record(State).encode(state, arrays) | {"arrays": arrays.entries}
    header = {"format": FORMAT, "version": current_version()}
    content = (_text(header | {"checksum": _checksum(header | body)} | body) + "\n").encode()
    decode_state(content)  # a file that cannot be opened must not replace one that can
    return content


def decode_state(content: bytes) -> State:
    """Returns the state in a file's bytes, migrated to today's version and checked."""
    document = _parse(content)
    if _is_replayed_state(document):
        raise NNToolError(
            "this state is GreenWaves' NNTool's, a list of commands with no graph: "
            "open the model, run the commands of its history, and save_state"
        )
    if not _is_ours(document):
        raise NNToolError(f'not a state: this JSON has no "format": "{FORMAT}"; give a .tflite or a file of save_state')
    version = document.get("version")
    at("version", expect, type(version) is int and version >= 1, "a whole number from 1", version)
    if version > current_version():
        raise NNToolError(
            f"the state has version {brief(version)}, and this nntool reads up to {current_version()}: upgrade it"
        )
    try:
        if "checksum" in document and document.pop("checksum") != _checksum(document):
            raise NNToolError(
                'the state is damaged or was edited: its checksum differs. To accept your own edit, delete "checksum"'
            )
    except RecursionError:
        raise NNToolError("the JSON is nested too deeply for a state") from None
    for migrate in MIGRATIONS[version - 1 :]:
        try:
            migrate(document)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NNToolError(f"the contents are not those of a state of version {version}") from None
    arrays = at("arrays", ArrayPool, document.get("arrays", {}))
    body = {key: value for key, value in document.items() if key not in ("format", "version", "arrays")}
    state: State = Record(State).decode(body, arrays)
    if state.origin:
        at("origin", check_origin, state.origin)
    return state


def is_state(content: bytes) -> bool:
    """Tells whether a file is a state, be it damaged, of another version or NNTool's."""
    if _OUR_START.match(content):
        return True
    try:
        document = _parse(content)
    except NNToolError:
        return False
    return _is_ours(document) or _is_replayed_state(document)


def _is_ours(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == FORMAT


def _is_replayed_state(document: Any) -> bool:
    """Tells NNTool's state by the line that opened the model, which a training history, say, does not have."""
    history = document.get("history") if isinstance(document, dict) else None
    return isinstance(history, list) and any(str(line).startswith("open ") for line in history)


def _parse(content: bytes) -> Any:
    if len(content) > MAX_FILE_BYTES:
        raise NNToolError(f"the state is past the limit of {MAX_FILE_BYTES:,} bytes")
    if sum(map(content.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise NNToolError(f"the JSON is past the limit of {MAX_VALUES:,} values")
    if len(content) > MAX_TEXT_BYTES and len(content) - _array_bytes(content) > MAX_TEXT_BYTES:
        raise NNToolError(f"the JSON is past the limit of {MAX_TEXT_BYTES:,} bytes besides its arrays, or is not ASCII")
    if not content or content.isspace():
        raise NNToolError("the file is empty")
    if not _OUR_START.match(content) and (kind := other_kind(content)):
        raise NNToolError(f"not a state: it looks like {kind}")
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the file is cut short" if is_cut else error.msg.removesuffix(" at").lower()
        raise NNToolError(f"not valid JSON: {cause} at line {error.lineno}, column {error.colno}") from None
    except UnicodeDecodeError:
        raise NNToolError("not valid JSON: it is not UTF-8 text") from None
    except ValueError:
        raise NNToolError("the JSON has a number that is too long for a state") from None
    except RecursionError:
        raise NNToolError("the JSON is nested too deeply for a state") from None


def _array_bytes(content: bytes) -> int:
    return sum(data.end() - data.start() for data in _ARRAY_DATA.finditer(content)) if content.isascii() else 0


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(_canonical(document), sort_keys=True).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    """Makes whole numbers integers, since JSON's tools respell numbers, 1.0 as 1 above all."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(value: Any, key: str = "") -> str:
    """Writes JSON with a line for each node and each array, so that states can be read and compared."""
    if key == "nodes":
        return "[\n" + ",\n".join(map(_text, value)) + "\n]"
    if isinstance(value, dict) and (key == "arrays" or value.keys() & {"graph", "nodes"}):
        return "{\n" + ",\n".join(f"{json.dumps(name)}: {_text(item, name)}" for name, item in value.items()) + "\n}"
    return json.dumps(value, separators=(",", ":"))
