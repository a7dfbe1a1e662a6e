"""YAML as experiment files, threat models and --set use it: plain data, each key once, no aliases."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from robustcli.errors import InputError

MAX_BYTES = 1_000_000


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few lines of nested aliases can expand to gigabytes
            raise yaml.MarkedYAMLError(
                problem="aliases (*name) are not supported; write the value out", problem_mark=self.get_mark()
            )
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value!r} appears twice; keep one", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return mapping


# YAML 1.1 reads 1e6 and Python's None as text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^\d+\.?\d*[eE][-+]?\d+$"), list("0123456789"))
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^[Nn]one$"), list("Nn"))


class _TextLoader(_Loader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


def read_small_file(path: Path) -> bytes:
    """Read a hand-written file, without swallowing a dataset named by mistake."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Is it the right file?")
    return content


def parse_yaml(text: str | bytes, where: str, *, as_text: bool = False) -> Any:
    """Parse one document; `where` names it in errors. `as_text` leaves numbers and words as they are written."""
    try:
        return yaml.load(text, _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"{where}{line}: not valid YAML: {cause}.") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{where}: {error.reason} at position {error.position}. Save it as UTF-8 text.") from None
    except (ValueError, LookupError, AttributeError, RecursionError) as error:  # PyYAML's, on dates, tags and depth
        raise InputError(f"{where}: not valid YAML: {error}.") from None


def parse_setting(setting: str) -> tuple[str, Any]:
    """Read the KEY=VALUE of `--set`."""
    key, _, value = setting.rpartition("=")  # a label may hold "="
    if not key.strip() or not value.strip():
        raise InputError(f"--set takes KEY=VALUE, such as max_depth=4, not {setting!r}.")
    return key.strip(), parse_yaml(value, f"--set {setting}")
