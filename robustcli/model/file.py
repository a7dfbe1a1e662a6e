"""Save a model as JSON, and load that, XGBoost's JSON or LightGBM's text. Loading never runs code from the file."""

import json
from codecs import BOM_UTF8
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from robustcli.errors import InputError, describe
from robustcli.files import write_text
from robustcli.model.document import KIND, from_document, to_document
from robustcli.model.importers import lightgbm, to_model, xgboost
from robustcli.model.importers.probe import confirmed
from robustcli.model.model import Model

MAX_BYTES = 2**30
_FORMATS = (
    "Give a file from `fit` or robustcli.save_model, XGBoost's save_model('model.json') or LightGBM's save_model."
)
_PICKLE = (
    "It is a pickle or an archive, and opening one can run code. "
    "If you trust it, load it in Python and call robustcli.save_model(model, 'model.json')."
)
_BINARY = "It is in a binary format of XGBoost. Load it there and call save_model('model.json')."
_DUMP = "It is a dump, which lacks what is needed to predict exactly. Write it with save_model, not dump_model."
_BY_FIRST_BYTES = {
    (
        b"\x80",
        b"PK\x03\x04",
        b"\x1f\x8b",
        b"BZh",
        b"\xfd7zXZ",
        b"x\x01",
        b"x^",
        b"x\x9c",
        b"x\xda",
        b"ccopy_reg",
    ): _PICKLE,
    (b"{L", b"{i", b"{U", b"binf"): _BINARY,
    (b"booster[", b"0:[", b"0:leaf"): _DUMP,
}


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write anything that `to_model` takes to a JSON file, atomically."""
    text = json.dumps(to_document(to_model(model)), allow_nan=False, separators=(",", ":")) + "\n"
    if len(text) > MAX_BYTES:
        raise InputError(f"The model would take over {MAX_BYTES:,} bytes, the limit for a file. Use a smaller one.")
    try:
        write_text(Path(path), text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def load_model(path: str | PathLike[str]) -> Model:
    """Read one of our files, XGBoost's JSON or LightGBM's text, whatever its name."""
    try:
        return confirmed(_parse(_read(Path(path))))
    except InputError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.strerror}. Check the path."
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"It is damaged: {_damage(error).rstrip('.'):.200}. Save or copy the model again."
    # The cause may quote the file, which must not break the line or steer a terminal.
    message = f"Cannot load {path}: {cause}"
    raise InputError("".join(letter if letter.isprintable() else " " for letter in message))


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"It has over {MAX_BYTES:,} bytes, the limit for a model file. Use a smaller model.")
    with path.open("rb") as file:
        return file.read(MAX_BYTES).removeprefix(BOM_UTF8).lstrip()  # a pipe has no size


def _parse(content: bytes) -> Model:
    if not content:
        raise InputError("It is empty. Save or copy the model again.")
    for starts, advice in _BY_FIRST_BYTES.items():
        if content.startswith(starts):
            raise InputError(advice)
    if content.startswith((b"tree\n", b"tree\r\n")):
        return lightgbm.from_text(content.decode())
    document = _json(content) if content.startswith((b"{", b"[")) else None
    if isinstance(document, dict) and document.get("kind") == KIND:
        return from_document(document)
    if isinstance(document, dict) and "learner" in document:
        return xgboost.from_document(document)
    first = document[0] if isinstance(document, list) and document else document
    if isinstance(first, dict) and first.keys() & {"nodeid", "tree_info"}:
        raise InputError(_DUMP)
    raise InputError(f"It is not a model file. {_FORMATS}")


def _json(content: bytes) -> Any:
    try:
        return from_json(content)
    except ValueError:
        return json.loads(content)  # slower, but its errors can be told apart


def _damage(error: Exception) -> str:
    match error:
        case ValidationError():
            return describe(error.errors()[0])
        case json.JSONDecodeError():
            return f"it is cut short or is not JSON, at line {error.lineno}, column {error.colno}"
        case RecursionError():
            return "it is nested too deeply"
        case KeyError():
            return f"it lacks {error}"
    return str(error)
