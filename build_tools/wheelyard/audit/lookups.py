"""Find code that asks for its own distribution by a name that a variant no longer has."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelyard.audit.sources import Source, last_name, packages_in
from wheelyard.wheel.layout import is_in_tests

METADATA_MODULES = r"importlib[._]metadata|from importlib import .*metadata|pkg_resources"
FIX = (
    'set naming = "addon", which keeps that name installed; or write the version into the package '
    "when it is built, or find the distribution with importlib.metadata.packages_distributions()"
)
_LOOKUPS = frozenset(
    ["version", "metadata", "distribution", "from_name", "get_distribution", "require"]
)


class Lookup(NamedTuple):
    path: str
    line: int
    name: str
    is_fatal: bool
    """Whether importing the file fails."""


def stale_lookup(source: Source, project: str, new: str) -> Lookup | None:
    """`project` and `new` are the normalised names from before and after the rename."""
    calls = [] if _has_string(source, new) else _lookups(source)
    if not (stale := [call for call, name in calls if canonicalize_name(name) == project]):
        return None
    fatal = [node for node in source.run_at_import() if node in stale]
    line = next(call.lineno for call in stale if call in fatal or not fatal)
    return Lookup(source.path, line, project, bool(fatal))


def lookups_in_source(directory: Path, project: str | None, suffix: str) -> Iterator[Lookup]:
    """The same before a build. Without a known `project`, each package's own name stands for it."""
    for package in packages_in(directory):
        name = canonicalize_name(project or package.name)
        for file in sorted(package.rglob("*.py")):
            path = str(file.relative_to(package.parent))
            text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
            if not is_in_tests(path) and re.search(METADATA_MODULES, text):
                yield from filter(None, [stale_lookup(Source(path, text), name, name + suffix)])


def _has_string(source: Source, name: str) -> bool:
    """Code that knows the new name tries it too, perhaps from a list of all the variants."""
    values = (node.value for node in ast.walk(source.tree) if isinstance(node, ast.Constant))
    return any(isinstance(value, str) and canonicalize_name(value) == name for value in values)


def _lookups(source: Source) -> Iterator[tuple[ast.Call, str]]:
    """Each call that looks a distribution up by a name that can be read from the file."""
    *folders, file = source.path.removesuffix(".py").split("/")
    strings = {
        "__package__": ".".join(folders),
        "__name__": ".".join(folders if file == "__init__" else [*folders, file]),
    }
    functions = set(_LOOKUPS)
    nodes = list(ast.walk(source.tree))
    for node in nodes:
        match node:
            case ast.alias(name=name, asname=str(alias)) if name in _LOOKUPS:
                functions.add(alias)
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=value)
            ) if text := _text_of(value, strings):
                strings[name] = text
    for call in nodes:
        if isinstance(call, ast.Call) and last_name(call.func) in functions:
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            if len(arguments) == 1 and (text := _text_of(arguments[0], strings)):
                yield call, text


def _text_of(node: ast.expr | None, strings: dict[str, str]) -> str | None:
    """The value of the usual spellings, such as `__package__ or __name__.split(".")[0]`."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return strings.get(name)
        case ast.BoolOp(op=ast.Or(), values=[first, *_, last]):
            text_of_first = _text_of(first, strings)
            return _text_of(last, strings) if text_of_first == "" else text_of_first
        case ast.Subscript(
            value=ast.Call(
                func=ast.Attribute(value=whole, attr="split" | "partition"),
                args=[ast.Constant(value="."), *_],
            ),
            slice=ast.Constant(value=0),
        ):
            return (_text_of(whole, strings) or "").partition(".")[0] or None
    return None
