"""Read setup.py's syntax tree."""

import ast
import warnings
from collections.abc import Collection, Iterator
from typing import TypeVar

from wheelyard.audit.sources import last_name

_Node = TypeVar("_Node", bound=ast.AST)
_READERS = ("getenv", "environ.get", "environ.pop")
_TRUTHS = ("1", "true", "on", "yes")


class SetupScript:
    def __init__(self, text: str) -> None:
        self.is_readable = True
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            tree, self.is_readable = ast.parse(""), False
        self._nodes = list(ast.walk(tree))

    @property
    def imports(self) -> set[str]:
        """The top-level packages that it imports."""
        names = [alias.name for node in self._of(ast.Import) for alias in node.names]
        names += [node.module or "" for node in self._of(ast.ImportFrom)]
        return {name.partition(".")[0] for name in names}

    @property
    def names(self) -> dict[str, int]:
        """Each name and attribute that it uses, and a line that does. Importing is no use."""
        real = {alias.asname: alias.name for alias in self._of(ast.alias)}
        used = {real.get(node.id, node.id): node.lineno for node in self._of(ast.Name)}
        return used | {node.attr: node.lineno for node in self._of(ast.Attribute)}

    @property
    def strings(self) -> dict[str, int]:
        """Each string that is no docstring, and a line that has it."""
        prose = {statement.value for statement in self._of(ast.Expr)}
        constants = (node for node in self._of(ast.Constant) if node not in prose)
        return {node.value: node.lineno for node in constants if isinstance(node.value, str)}

    @property
    def python_requires(self) -> str:
        return next(iter(self.values_of("python_requires")), "")

    def values_of(self, keyword: str) -> list[str]:
        """The strings in an argument of that name, and in the variables that it is made of."""
        given = [node.value for node in self._of(ast.keyword) if node.arg == keyword]
        names = {
            node.id for value in given for node in ast.walk(value) if isinstance(node, ast.Name)
        }
        given += [node.value for node in self._of(ast.Assign) if _receiver(node) in names]
        return [text for value in given for text in _strings(value)]

    def surroundings(self, names: Collection[str]) -> Iterator[str]:
        """For each use of one of `names`, the functions and the true conditions around it."""
        real = {alias.asname: alias.name for alias in self._of(ast.alias)}
        waiting = [(self._nodes[0], "")]
        for node, around in waiting:
            if real.get(name := last_name(node) or "", name) in names:
                yield around
            around += f" {node.name}" if isinstance(node, ast.FunctionDef) else ""
            for child in ast.iter_child_nodes(node):
                test = (
                    ast.unparse(node.test)
                    if isinstance(node, ast.If) and child in node.body
                    else ""
                )
                waiting.append((child, f"{around} {test}".rstrip()))

    @property
    def libraries(self) -> list[str]:
        """What it may link: `-lNAME`, and strings that go to something named for libraries."""
        found = [text[2:] for text in self.strings if text.startswith("-l")]
        for node in self._nodes:
            if "lib" in _receiver(node).lower():
                found += _strings(node)
        return found

    @property
    def variables(self) -> dict[str, str]:
        """Each variable that it reads from the environment, and the value that it takes as yes."""
        read = {name: "1" for node in self._nodes if (name := _variable(node))}
        for comparison in self._of(ast.Compare):
            texts = (text for side in comparison.comparators for text in _strings(side))
            truth = next((text for text in texts if text.lower() in _TRUTHS), None)
            if truth:
                read |= dict.fromkeys(filter(None, map(_variable, ast.walk(comparison))), truth)
        return read

    @property
    def yes_by_default(self) -> set[str]:
        """The variables that count as yes where they are not set."""
        return {
            name
            for call in self._of(ast.Call)
            if (name := _variable(call))
            and any(ast.unparse(default).strip("'").lower() in _TRUTHS for default in call.args[1:])
        }

    def _of(self, kind: type[_Node]) -> Iterator[_Node]:
        return (node for node in self._nodes if isinstance(node, kind))


def _strings(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _receiver(node: ast.AST) -> str:
    match node:
        case ast.keyword(arg=str(name)):
            return name
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
            return ast.unparse(target)
        case ast.Call(func=ast.Attribute(value=target, attr="append" | "extend")):
            return ast.unparse(target)
    return ""


def _variable(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=reader, args=[ast.Constant(value=str(name)), *_]):
            return name if ast.unparse(reader).endswith(_READERS) else None
        case (
            ast.Subscript(value=table, slice=ast.Constant(value=str(name)), ctx=ast.Load())
            | ast.Compare(left=ast.Constant(value=str(name)), comparators=[table])
        ):
            return name if ast.unparse(table).endswith("environ") else None
    return None
