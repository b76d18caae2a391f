"""A project folder or an sdist, with its configuration."""

import codecs
import configparser
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.parser import BytesHeaderParser
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelyard.config import Config, parse_toml, read_config
from wheelyard.config.placeholders import sample
from wheelyard.errors import InputError, SettingError
from wheelyard.plan import Job
from wheelyard.project.checkout import Checkout
from wheelyard.project.git import FILL_SUBMODULES, Repository, distrusted_around, empty_submodules
from wheelyard.project.sdist import Sdist
from wheelyard.system.environment import variables_meant_for_a_build, version_variables

LOCK_NAME = "wheelyard.lock"
# What a project without the table gets, by PEP 517.
DEFAULT_BUILD_SYSTEM = {
    "requires": ["setuptools>=40.8.0"],
    "build-backend": "setuptools.build_meta:__legacy__",
}


@dataclass(frozen=True)
class Project:
    source: Checkout | Sdist
    name: str | None
    """None where only the build backend knows it."""
    requires_python: SpecifierSet
    build_requires: tuple[str, ...]
    config: Config
    config_file: Path | None
    """The file given with `--config`."""
    pyproject: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path, config_file: Path | None = None) -> "Project":
        if not path.exists():
            raise InputError(f"{path} does not exist", fix="give a project's folder or an sdist")
        real = path.resolve()
        source = Checkout(real, real) if path.is_dir() else Sdist(real)
        pyproject = source.read("pyproject.toml")
        if pyproject is None and source.read("setup.py") is None:
            raise InputError(
                f"{path} has no pyproject.toml and no setup.py",
                fix="give the folder or the sdist of a Python project",
            )
        file = str(path / "pyproject.toml")
        document = parse_toml(pyproject or b"", file)
        config = _read_config_file(config_file) if config_file else read_config(document, file)
        name, requires_python = _metadata(source, document)
        try:
            admitted = SpecifierSet(requires_python)
        except InvalidSpecifier as error:
            raise InputError(
                f"{path}: `{requires_python}` is not a Python requirement",
                fix='write it as requires-python = ">=3.10"',
            ) from error
        requires = _build_requires(document, file)
        return cls(source, name, admitted, requires, config, config_file, document)

    @cached_property
    def build_files(self) -> str:
        """The text of the files that say how the project is built, and of modules they name."""
        names = ("pyproject.toml", "setup.py", "setup.cfg", "CMakeLists.txt", "meson.build")
        text = b"\n".join(self.source.read(name) or b"" for name in names).decode(errors="replace")
        dotted = re.findall(r"(?:\battr\W+|\bimport |\bfrom )(\w[\w.]{,99})", text)
        stems = {"/".join(name.split(".")[:end]) for name in dotted for end in (-1, None)} - {""}
        files = {stem + end for stem in stems for end in (".py", "/__init__.py")}
        files |= {*re.findall(r"\w[\w/-]{,99}\.py\b", text)}
        found = (self.source.read(top + file) for top in ("", "src/") for file in sorted(files))
        return text + b"\n".join([b"", *filter(None, found)]).decode(errors="replace")

    @property
    def has_static_version(self) -> bool:
        return isinstance(table := self.pyproject.get("project"), dict) and "version" in table

    @property
    def version_variables(self) -> dict[str, str]:
        """The user's variables that the version may come from."""
        if self.has_static_version:
            return version_variables("", None)
        try:
            declared = self.pyproject["tool"]["hatch"]["version"]["variable"]
        except (KeyError, TypeError):
            declared = None
        return version_variables(self.build_files, declared)

    @property
    def config_folder(self) -> Path:
        """What a relative path in the configuration starts from."""
        if self.config_file:
            return self.config_file.resolve().parent
        return self.source.path if isinstance(self.source, Checkout) else self.source.path.parent

    @property
    def lock_file(self) -> Path | None:
        """Beside the configuration. None where that is inside an sdist."""
        if self.config_file or isinstance(self.source, Checkout):
            return self.config_folder / LOCK_NAME
        return None

    def sdk_roots(self, job: Job) -> dict[str, Path]:
        """The SDK that `job` adopts, by its key."""
        if job.external_sdk is None:
            return {}
        written = Path(job.expand(job.settings.sdk_root or "")).expanduser()
        return {job.external_sdk: (self.config_folder / written).resolve()}

    def patches_of(self, job: Job, unpacked: Path | None = None) -> list[Path]:
        """Beside the table. If that is in an sdist, they are known only once it is `unpacked`."""
        folder = self.config_folder if self.lock_file else unpacked
        return [folder / job.expand(name) for name in job.settings.patches] if folder else []

    def source_state(self) -> str | None:
        """Equal for builds of the same source. None where git cannot tell."""
        repository = isinstance(self.source, Checkout) and Repository.around(self.source.path)
        return repository.state() if repository else None

    def read_lock(self) -> bytes | None:
        if self.lock_file is None:
            return self.source.read(LOCK_NAME)
        return self.lock_file.read_bytes() if self.lock_file.exists() else None

    def source_of(self, job: Job) -> Checkout | Sdist:
        """All that `job` is built from."""
        written = job.settings.source_root
        if written is None or isinstance(self.source, Sdist):
            return self.source
        try:
            return replace(self.source, root=_find_root(self.source.path, job.expand(written)))
        except SettingError as error:
            raise error.at(f"{self.config.file}: variant {job.variant}:") from error

    def warnings(self, jobs: Collection[Job]) -> Iterator[str]:
        """What does not stop a build, but may surprise."""
        if (self.source.read("pyproject.toml") or b"").startswith(codecs.BOM_UTF8):
            yield (
                "pyproject.toml starts with a byte-order mark, which pip rejects. The build's copy "
                "goes without it: save the file as UTF-8 without one"
            )
        if isinstance(self.source, Checkout) and (root := distrusted_around(self.source.path)):
            yield (
                f"git will not read {root}, which is another user's, so the build sees no "
                "repository. If the version comes from git and you trust that user, run "
                f"`git config --global --add safe.directory {root}`"
            )
        dropped = variables_meant_for_a_build(self.build_files) - self.version_variables.keys()
        if dropped := {
            name for name in dropped for job in jobs if name not in job.settings.environment
        }:
            first = min(dropped)
            yield (
                f"set, but kept out of the build: {', '.join(sorted(dropped))}. "
                f'To pass one on, add environment.{first} = "${first}" to [tool.wheelyard]'
            )
        if isinstance(self.source, Checkout) and (empty := empty_submodules(self.source.path)):
            names = ", ".join(empty)
            yield f"submodules are empty: {names}. If the build needs them, {FILL_SUBMODULES}"
        roots = {os.path.normpath(job.settings.source_root or ".") for job in jobs}
        if isinstance(self.source, Sdist) and roots != {"."}:
            yield "`source-root` is not followed out of an sdist: its own folder is the root"


def drop_byte_order_mark(project: Path) -> None:
    """From a copy's pyproject.toml, where backends would refuse it."""
    file = project / "pyproject.toml"
    if (
        file.is_file()
        and (text := file.read_bytes().decode("utf-8-sig").encode()) != file.read_bytes()
    ):
        file.write_bytes(text)


def _find_root(project: Path, written: str) -> Path:
    fix = 'give it from the project\'s folder, as in source-root = ".."'
    if not (project / written).is_dir():
        raise SettingError("source-root", f"{project / written} is not a folder", fix=fix)
    root = (project / written).resolve()
    if not project.is_relative_to(root):
        raise SettingError("source-root", f"{root} does not hold the project, {project}", fix=fix)
    if root == root.parent:
        raise SettingError("source-root", f"`{written}` would copy the whole file system", fix=fix)
    return root


def find_config(folder: Path, config_file: Path | None) -> Config | None:
    """The table of a folder that need not hold a project, if it has one."""
    if config_file:
        return _read_config_file(config_file)
    file = folder / "pyproject.toml"
    config = (
        read_config(parse_toml(file.read_bytes(), str(file)), str(file)) if file.exists() else None
    )
    return config if config and (config.variants or config.common_keys) else None


def _read_config_file(path: Path) -> Config:
    try:
        document = parse_toml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}", fix="give --config a TOML file"
        ) from error
    if not isinstance(document.get("tool"), dict) or "wheelyard" not in document["tool"]:
        raise InputError(
            f"{path} has no [tool.wheelyard] table",
            fix="put the keys under [tool.wheelyard], as in a pyproject.toml",
        )
    return read_config(document, str(path))


def _build_requires(pyproject: dict[str, Any], file: str) -> tuple[str, ...]:
    table = pyproject.get("build-system", DEFAULT_BUILD_SYSTEM)
    requires = table.get("requires") if isinstance(table, dict) else None
    if not isinstance(requires, list) or not all(isinstance(each, str) for each in requires):
        raise InputError(
            f"{file}: [build-system] has no list `requires`",
            fix='name the backend there, as in requires = ["setuptools"]',
        )
    for text in requires:
        try:
            Requirement(sample(text))
        except InvalidRequirement as error:
            message = f"{file}: `{text}` in [build-system] is not a requirement"
            raise InputError(message, fix='write it as for pip: "numpy>=2"') from error
    return tuple(requires)


def _metadata(source: Checkout | Sdist, pyproject: dict[str, Any]) -> tuple[str | None, str]:
    """The name and Python requirement, as far as they can be read without running code."""
    if isinstance(table := pyproject.get("project"), dict):
        return table.get("name"), str(table.get("requires-python", ""))
    if pkg_info := source.read("PKG-INFO"):
        headers = BytesHeaderParser().parsebytes(pkg_info)
        return headers["Name"], headers.get("Requires-Python", "")
    setup = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        setup.read_string((source.read("setup.cfg") or b"").decode(errors="replace"))
    name = setup.get("metadata", "name", fallback=None)
    return name, setup.get("options", "python_requires", fallback="")
