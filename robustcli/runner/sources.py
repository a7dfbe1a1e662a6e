"""A digest of the code behind a user's class, so that an edit to it makes saved records stale."""

import ast
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from importlib import metadata
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any


def source_digest(module: str, builder: Any) -> str:
    """Digest the files that define `builder` and its bases, and whatever they import, at any remove.

    An installed package is too large to follow, and counts by its version. No path enters, so folders may move.
    """
    files, packages = _follow(module, builder)
    installed = metadata.packages_distributions()
    versions = {f"{name} {metadata.version(name)}" for package in packages for name in installed.get(package, ())}
    parts = sorted([*versions, *(sha256(file.read_bytes()).hexdigest() for file in files)])
    return sha256("\n".join(parts).encode()).hexdigest()[:16]


def users_sources(module: str, builder: Any) -> dict[str, Path]:
    """Those of the digested files that no installed package holds, by their paths in a folder to import from."""
    libraries = _libraries()
    return {
        "/".join([*name.split(".")[: None if file.stem == "__init__" else -1], file.name]): file
        for file, name in _follow(module, builder)[0].items()
        if name.partition(".")[0] != "robustcli" and not any(map(file.is_relative_to, libraries))
    }


def _follow(module: str, builder: Any) -> tuple[dict[Path, str], set[str]]:
    """Return the files with the names of their modules, and the top-level packages that they import."""
    libraries = _libraries()
    modules = {module, *(part.__module__ for part in getattr(builder, "__mro__", [builder]))}
    waiting = [(name, file) for name in modules if (file := _loaded_from(name))]
    packages = {name.partition(".")[0] for name in modules}
    roots = [Path(folder).resolve() for folder in sys.path] + [_import_root(name, file) for name, file in waiting]
    roots = [root for root in dict.fromkeys(roots) if not any(map(root.is_relative_to, libraries))]
    files: dict[Path, str] = {}
    while waiting:
        name, file = waiting.pop()
        if file in files:
            continue
        files[file] = name
        if file.suffix == ".py" and not any(map(file.is_relative_to, libraries)):
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            for imported in _imports(file.read_bytes(), package):
                packages.add(imported.partition(".")[0])
                waiting += [(imported, found) for found in _files_of(imported, roots)]
    return files, packages


def _libraries() -> list[Path]:
    folders = [*map(sysconfig.get_path, ("purelib", "platlib", "stdlib")), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]


def _loaded_from(module: str) -> Path | None:
    with suppress(TypeError, KeyError):  # built in, or made at run time
        if module.partition(".")[0] not in sys.stdlib_module_names:
            return Path(inspect.getfile(sys.modules[module])).resolve()
    return None


def _import_root(module: str, file: Path) -> Path:
    """An editable install may be importable from a folder that is not on `sys.path`."""
    return file.parents[min(module.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Yield every module that the source may load, inside functions too, and the packages above it."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # it cannot be imported either
        return
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        start: list[str] = []
        if isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            start = [part for part in f"{above}.{node.module or ''}".split(".") if part]
        for alias in node.names:
            parts = start + alias.name.split(".")
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _files_of(module: str, roots: list[Path]) -> list[Path]:
    """The module's source, or its compiled extension, in the first folder that has it."""
    for root in roots:
        stem = root.joinpath(*module.split("."))
        files = [stem / "__init__.py", *(stem.with_name(stem.name + suffix) for suffix in all_suffixes())]
        if found := [file.resolve() for file in files if file.is_file()]:
            return found
    return []
