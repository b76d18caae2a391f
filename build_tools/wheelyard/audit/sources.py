"""What a wheel's Python code would do, as far as reading it can tell."""

import ast
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelyard.wheel import hooks
from wheelyard.wheel.archive import read_member
from wheelyard.wheel.layout import is_in_tests

# A syntax tree can take 300 times the memory of its source. Files this long are generated tables.
_MAX_SOURCE_BYTES = 2**19
_MAX_TEXT_BYTES = 2**22
_UNSHIPPED = re.compile(
    r"(test|example|sample|bench(mark)?|doc|script|tool|tutorial)(s|ing)?|third_?party|ci"
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @cached_property
    def tree(self) -> ast.Module:
        """Empty where this Python cannot parse the file."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.Module([], [])

    def run_at_import(self, *, skips_branches: bool = False) -> Iterator[ast.AST]:
        """The nodes that importing the file runs, with nothing to skip them or catch errors."""
        functions = {
            node.name: node for node in self.tree.body if isinstance(node, ast.FunctionDef)
        }
        waiting: list[ast.AST] = list(self.tree.body)
        while waiting:
            yield (node := waiting.pop())
            match node:
                case ast.Call(func=ast.Name(id=name)) if name in functions:
                    waiting += [*functions.pop(name).body, *ast.iter_child_nodes(node)]
                case ast.Try(handlers=handlers):
                    is_caught = any(not isinstance(block.body[-1], ast.Raise) for block in handlers)
                    waiting += node.finalbody if is_caught else node.body + node.finalbody
                # With an `else`, one branch must run, and each is taken to be somebody's.
                case ast.If(test=test, orelse=orelse) if skips_branches or not orelse:
                    waiting.append(test)
                case ast.With(items=[ast.withitem(context_expr=ast.Call(func=called))]) if (
                    last_name(called) == "suppress"
                ):
                    pass
                case _ if not isinstance(node, _FUNCTIONS):
                    waiting += ast.iter_child_nodes(node)


class Sources:
    """The wheel's Python files, its tests aside. Each is read again when asked for, not kept."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = [
            member
            for member in archive.infolist()
            if member.filename.endswith((".py", ".pth"))
            and member.file_size <= _MAX_SOURCE_BYTES
            and not is_in_tests(member.filename)
        ]
        self._answers: dict[str, bool] = {}

    def matching(self, pattern: str) -> Iterator[Source]:
        compiled = re.compile(pattern)
        for member in self._members:
            text = read_member(self._archive, member).decode("utf-8-sig", errors="replace")
            if compiled.search(text):
                yield Source(member.filename, text)

    def text_of(self, path: str) -> str:
        """The start of any member."""
        with self._archive.open(path) as stream:
            return stream.read(_MAX_TEXT_BYTES).decode(errors="replace")

    def bytes_of(self, path: str) -> bytes:
        return self._archive.read(path)

    def mention(self, pattern: str) -> bool:
        """Whether the project's own code does, as opposed to what wheelyard has added."""
        if pattern not in self._answers:
            own = (s for s in self.matching(pattern) if not s.text.startswith(hooks.MARK))
            self._answers[pattern] = any(own)
        return self._answers[pattern]


def packages_in(project: Path) -> Iterator[Path]:
    """The import packages that a project's directory seems to hold, before any build."""
    for pattern in ("*", "src/*", "python/*", "python/*/*", "lib/*"):
        for package in (file.parent for file in sorted(project.glob(f"{pattern}/__init__.py"))):
            is_inner = package.parent != project and (package.parent / "__init__.py").exists()
            if package.name.isidentifier() and not (is_inner or _UNSHIPPED.fullmatch(package.name)):
                yield package


def last_name(node: ast.AST) -> str | None:
    """`c` for the expression `a.b.c`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None


def imported_names(node: ast.AST) -> set[str]:
    """Every part of every dotted name in an import statement."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return set()
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module:
        names.append(node.module)
    return {part for name in names for part in name.split(".")}
