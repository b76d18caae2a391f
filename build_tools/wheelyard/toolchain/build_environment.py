"""A job's private folder, and the environment that confines its build to the toolchain."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import Template
from urllib.parse import quote

from wheelyard.accelerators import SdkLayout
from wheelyard.accelerators.installed import layout_of
from wheelyard.config.placeholders import expand_command, fill
from wheelyard.lock.emulator import Emulator
from wheelyard.plan import Job
from wheelyard.plan.variant_requirements import name_of
from wheelyard.platforms import CONDA_SUBDIRS, Target, languages
from wheelyard.project import Project
from wheelyard.project.checkout import HOME, StagedSource
from wheelyard.system.environment import source_date_epoch
from wheelyard.toolchain import cargo
from wheelyard.toolchain.cross import CrossSetup

INSTALLED = "prefix"
"""The directory of a build environment that `{prefix}` names."""


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """Where a job's tools lie, as its build sees them."""

    prefix: Path
    """The conda environment with `packages`, and with the compilers and SDK that conda supplies."""
    versions: Mapping[str, str]
    """Of the packages in `prefix` and `compilers`."""
    tools: Path
    python: Path
    sdk_roots: Mapping[str, Path] = field(default_factory=dict)
    """The installed SDKs, by their keys."""
    also_own: tuple[Path, ...] = ()
    """Further folders that a build may use."""
    vendor_gcc: Path | None = None
    """The folder of a vendor image's own GCC. The whole image is then the toolchain."""
    compilers: Path | None = None
    """For a cross build, the environment with the compilers, the SDK and every other program."""
    emulator: Emulator | None = None

    @property
    def programs(self) -> Path:
        """The environment whose programs run on the machine that builds."""
        return self.compilers or self.prefix

    def wrap_programs(self, venv: Path) -> None:
        """Let this machine start those of a venv's programs that are the target's."""
        if self.emulator:
            self.emulator.wrap_programs(venv.rglob("*"))

    def gcc_program(self, name: str, target: Target) -> Path:
        if self.vendor_gcc:
            return self.vendor_gcc / name
        return self.programs / "bin" / f"{target.triple}-{name}"


@dataclass(frozen=True)
class BuildEnvironment:
    """Builds reach everything through links in `root`, so each job sees the same relative paths."""

    root: Path
    job: Job
    toolchain: Toolchain
    cores: int
    source: StagedSource
    """As the build sees it."""
    project: Project
    remote_cores: int = 0
    """Those of a cluster."""

    @property
    def prefix(self) -> Path:
        return self.root / "toolchain"

    @property
    def compilers(self) -> Path:
        return self.root / "compilers" if self.toolchain.compilers else self.prefix

    @cached_property
    def languages(self) -> list[languages.Language]:
        return languages.installed(self.toolchain.versions, CONDA_SUBDIRS[self.job.target.machine])

    @property
    def has_rust(self) -> bool:
        return languages.RUST in self.languages

    @property
    def installed(self) -> Path:
        return self.root / INSTALLED

    @property
    def programs(self) -> Path:
        return self.root / "bin"

    @property
    def cxx_runtime(self) -> Path:
        """The first folder that the linker searches. It decides what `-lstdc++` means."""
        return self.root / "cxx"

    @cached_property
    def sdk(self) -> SdkLayout:
        return layout_of(self.job.sdk, self.toolchain.sdk_roots, self.compilers, self.root)

    @property
    def library_folders(self) -> tuple[Path, ...]:
        own = self.in_installed("lib", "lib64")
        others = (self.prefix / "lib", *self.sdk.library_folders, self.cxx_runtime)
        return tuple(dict.fromkeys((*own, *others)))

    def variables(self, python_folder: Path, system_path: str, **given: str) -> dict[str, str]:
        """The build's environment variables: `given`, then ours, then the project's."""
        path: list[Path | str] = [python_folder, self.programs, *self.in_installed("bin")]
        path += [self.compilers / "bin", system_path]
        # Our shims for an SDK come before its own programs, and those after the toolchain's.
        for folder in self.sdk.program_folders:
            path.insert(2 if folder.is_relative_to(self.root) else -1, folder)
        pkg_config = self.in_installed("lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig")
        pkg_config += [self.prefix / "lib/pkgconfig", self.prefix / "share/pkgconfig"]
        variables = {
            **given,
            **self.project.version_variables,
            **self._clock,
            "PATH": search_path(path),
            "HOME": str(self.root / HOME),
            "TMPDIR": str(self.root / "tmp"),
            # Projects take these to mean a build for release, and not for this machine.
            "CI": "true",
            "CIBUILDWHEEL": "1",
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
            "GIT_CEILING_DIRECTORIES": str(self.root),
            **{name: value for row in self.languages for name, value in row.variables.items()},
            "PKG_CONFIG_LIBDIR": search_path(pkg_config),
            "CMAKE_TOOLCHAIN_FILE": str(self.toolchain_file),
            # CMake 4 refuses projects that ask for less.
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            "CMAKE_BUILD_PARALLEL_LEVEL": str(self.cores + self.remote_cores),
            "MAX_JOBS": str(self.cores + self.remote_cores),
            **(
                cargo.variables(self.root, self.job, self.compilers, self.cores)
                if self.has_rust
                else {}
            ),
            # A GPU of this machine must not change what is built.
            **({} if self.job.sdk else {"CUDA_VISIBLE_DEVICES": ""}),
            **self.sdk.variables,
            **(self.cross.variables if self.cross else {}),
        }
        for name, value in self.job.settings.environment.items():
            if value not in (f"${name}", f"${{{name}}}"):
                variables[name] = _substitute(self.expand(value), variables)
            elif name in os.environ and not (name in variables and name.endswith("PATH")):
                variables[name] = os.environ[name]
        if self.sdk.python_folders:
            own = variables.get("PYTHONPATH", "").replace("$PYTHONPATH", "").split(os.pathsep)
            variables["PYTHONPATH"] = search_path([*self.sdk.python_folders, *filter(None, own)])
        return variables

    @property
    def config_settings(self) -> dict[str, str | list[str]]:
        settings = {
            key: self.expand(value) if isinstance(value, str) else list(map(self.expand, value))
            for key, value in self.job.settings.config_settings.items()
        }
        if self.cross and "meson-python" in map(name_of, self.project.build_requires):
            own = settings.get("setup-args", [])
            ours = f"--cross-file={self.cross.meson_file}"
            settings["setup-args"] = [ours, own] if isinstance(own, str) else [ours, *own]
        return settings

    def expand(self, text: str) -> str:
        return self.job.expand(text, **self._folders)

    def expand_command(self, command: str) -> str:
        return expand_command(command, {"variant": self.job.variant, **self._folders})

    def fill(self, requirement: str) -> str:
        """A project's own requirement may hold braces that are not wheelyard's."""
        urls = {name: quote(folder) for name, folder in self._folders.items()}
        return fill(requirement, urls)

    @property
    def _folders(self) -> dict[str, str]:
        folders = {
            "project": self.source.project,
            "toolchain": self.prefix,
            "prefix": self.installed,
        }
        return {name: str(folder) for name, folder in folders.items()}

    @property
    def _clock(self) -> dict[str, str]:
        """A version that the build computes may hold the date, so that build gets the real one."""
        fixed = {"TZ": "UTC", "SOURCE_DATE_EPOCH": str(source_date_epoch())}
        if self.project.has_static_version:
            return fixed
        return {name: os.environ[name] for name in fixed if os.environ.get(name)}

    def in_installed(self, *names: str) -> list[Path]:
        """Folders to search for what `before-build` installs. They come before the toolchain's."""
        return [self.installed / name for name in names if self.job.settings.before_build]

    @property
    def cross(self) -> CrossSetup | None:
        emulator = self.toolchain.emulator
        return CrossSetup(self.root, self.job, emulator) if emulator else None

    @property
    def toolchain_file(self) -> Path:
        return self.root / "toolchain.cmake"


def search_path(folders: Iterable[Path | str]) -> str:
    return os.pathsep.join(map(str, folders))


def _substitute(text: str, variables: dict[str, str]) -> str:
    """Expand `$PATH` and the like. Others, such as `$ORIGIN` and `$$`, stay as they are."""
    return "$$".join(Template(part).safe_substitute(variables) for part in text.split("$$"))
