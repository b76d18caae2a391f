"""What a project's files say about its build and its requirements."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.init.setup_script import SetupScript
from wheelyard.project import DEFAULT_BUILD_SYSTEM, Project


@dataclass(frozen=True)
class ProjectFiles:
    folder: Path
    pyproject: dict[str, Any]
    project: Project

    def table(self, *keys: str) -> dict[str, Any]:
        """A table of pyproject.toml, or an empty one."""
        found: Any = self.pyproject
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    @property
    def backend(self) -> str:
        system = self.table("build-system")
        return str(system.get("build-backend", DEFAULT_BUILD_SYSTEM["build-backend"]))

    def requires(self, package: str) -> bool:
        """Whether `[build-system]` names it. A backend of the project's own often wraps another."""
        return package in map(package_in, self.project.build_requires)

    @cached_property
    def script(self) -> SetupScript:
        is_run = "setuptools" in self.backend or self.requires("setuptools")
        return SetupScript(read_text(self.folder / "setup.py") if is_run else "")

    @cached_property
    def dependencies(self) -> list[str]:
        """The run-time requirements, as far as they can be read without running anything."""
        project = self.table("project")
        if project and "dependencies" not in project.get("dynamic", ()):
            return list(map(str, project.get("dependencies", ())))
        listed = self.script.values_of("install_requires")
        texts = [
            read_text(self.folder / "setup.cfg").partition("install_requires")[2].split("\n[")[0]
        ]
        if "requirements.txt" in self.project.build_files:
            texts.append(read_text(self.folder / "requirements.txt"))
        lines = (
            line.partition("#")[0].strip(" \t=") for text in texts for line in text.splitlines()
        )
        return [text for text in (*listed, *lines) if package_in(text)]

    @property
    def requires_python(self) -> SpecifierSet:
        try:
            return self.project.requires_python or SpecifierSet(self.script.python_requires)
        except InvalidSpecifier:
            return SpecifierSet()

    def place(self, file: Path, line: int) -> str:
        shown = file.relative_to(self.folder) if file.is_relative_to(self.folder) else file
        return f"{shown}:{line}"


def read_text(file: Path) -> str:
    """Empty if the file cannot be read. Bad bytes are replaced: only ASCII keywords matter."""
    try:
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""


def package_in(text: str) -> str | None:
    """The package that a requirement names. None for a pip option, a path or a bare URL."""
    try:
        name = canonicalize_name(Requirement(text).name)
    except InvalidRequirement:
        return None
    return None if text.endswith((".txt", ".whl", ".tar.gz")) and "@" not in text else name


def requirements_of_extras(
    project: dict[str, Any], extras: Iterable[str], within: frozenset[str] = frozenset()
) -> Iterator[str]:
    """Raises KeyError for an extra that `[project]` does not list."""
    declared = dict(project.get("optional-dependencies", {}))
    lists = {canonicalize_name(extra): texts for extra, texts in declared.items()}
    for extra in map(canonicalize_name, extras):
        for text in () if extra in within else lists[extra]:
            if package_in(text) != canonicalize_name(str(project.get("name", ""))):
                yield text
                continue
            # An index would answer the project's own name with a release, not the new wheel.
            own = Requirement(text)
            for inner in requirements_of_extras(project, sorted(own.extras), within | {extra}):
                yield _only_if(inner, own.marker) if own.marker else inner


def _only_if(text: str, marker: Marker) -> str:
    requirement = Requirement(text)
    both = f"({requirement.marker}) and ({marker})"
    requirement.marker = Marker(both) if requirement.marker else marker
    return str(requirement)
