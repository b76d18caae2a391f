"""What the rest of wheelyard may ask of a vendor.

To add a vendor, first add a key for its version to `config/model.py`. Then:
- If conda-forge has its SDK, implement `Vendor`, `Sdk`, `Packages` and `Gpus`, as `cuda/` does, and
  list it in `VENDORS`. The plan, the audit, the report and the index all use that list.
- If the SDK comes from the vendor's installer, name the key and its variables under `[variables]`
  in `recipes/facts.toml`, so that `sdk-root` can point at it. Write an image layer like
  `cann_layer`, call it in `vendor_recipe`, and add the sonames to `ecosystem.toml`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from packaging.requirements import Requirement

from wheelyard.binary.fatbin import DeviceCode
from wheelyard.config import Settings
from wheelyard.errors import SettingError
from wheelyard.shims import Shim


@dataclass(frozen=True)
class Supplier:
    """A vendor's wheel on PyPI that holds a shared library."""

    requirement: str
    any_minor: str
    """The requirement for the whole major release, where another package chooses the minor."""
    folder: str
    """Where it installs the library, under site-packages."""


@dataclass(frozen=True)
class Supply:
    """Shared libraries that a requirement installs."""

    sonames: tuple[str, ...]
    """Patterns."""
    folder: str
    """Under site-packages."""
    loaded_by: str | None = None
    """A module whose import loads them, wherever they are."""


@dataclass(frozen=True)
class GpuModel:
    """The GPUs of one architecture."""

    architecture: str
    name: str


@dataclass(frozen=True)
class MissingFiles:
    """What a failed build did not find."""

    error: str
    """Its first error, on one line."""
    headers: tuple[str, ...]
    libraries: tuple[str, ...]
    """As a linker or a build system names them, without `lib`."""


class Archives(Struct, frozen=True):
    """Components to take from the vendor's redistributable archives."""

    release: str
    platform: str
    components: tuple[str, ...]


class WindowsSdk(Struct, frozen=True):
    """What a Windows machine installs and sets, to compile for one release of an SDK."""

    archives: Archives
    optional_components: tuple[str, ...]
    """Those to take too, if the release has them."""
    msvc: str
    """The start of the version of a toolset that the SDK's compiler accepts."""
    root_variables: tuple[str, ...]
    """The variables that name the SDK's directory."""
    variables: dict[str, str]


ARCHIVES = "sdk"
"""The directory of a toolchain into which they are unpacked."""


class TargetLibraries(Struct, frozen=True, rename="kebab"):
    """The libraries that an SDK for the machine that builds needs for a cross build."""

    wheels: tuple[tuple[str, str, str], ...]
    """Each wheel, the conda package whose release it must have, and the oldest that will do."""
    directory: str
    """Where the SDK's compiler looks for the target's files, under the toolchain."""
    own_directory: str
    """The same for the machine that builds."""


@dataclass(frozen=True)
class SdkLayout:
    """How a build reaches an installed SDK."""

    variables: Mapping[str, str]
    include_folders: tuple[Path, ...]
    library_folders: tuple[Path, ...]
    stub_folders: tuple[Path, ...]
    """Stand-ins for the driver, to link against and never to load."""
    program_folders: tuple[Path, ...]
    links: Mapping[Path, Path]
    """Symbolic links to make, each with its target."""
    shims: Mapping[Path, Shim]
    cmake_lines: tuple[str, ...] = ()
    """For the toolchain file."""
    copies: Mapping[Path, Path] = field(default_factory=dict)
    """Files to write, each with its original."""
    python_folders: tuple[Path, ...] = ()
    """For the start of PYTHONPATH."""


class Sdk(Protocol):
    """One release of a vendor's SDK, as one variant uses it."""

    @property
    def key(self) -> str:
        """The key that selects it."""

    @property
    def variant_name(self) -> str:
        """What a variant is called where the project does not name it."""

    @property
    def title(self) -> str:
        """The release and compiler, for people."""

    @property
    def manylinux(self) -> str:
        """The oldest policy that the release's libraries run on."""

    @property
    def architectures(self) -> tuple[str, ...]: ...

    @property
    def resolved_keys(self) -> dict[str, object]:
        """The vendor's keys, with defaults filled in and in their one spelling."""

    @property
    def packages(self) -> tuple[str, ...]:
        """The conda specs that install it."""

    @property
    def header_wheels(self) -> tuple[str, ...]:
        """Requirements on wheels with headers that the conda packages lack."""

    @property
    def archives(self) -> Archives | None:
        """What the native engine installs beside `packages`. A locked image cannot."""

    @property
    def target_libraries(self) -> TargetLibraries | None:
        """None unless it is for a cross build."""

    @property
    def newest_gcc(self) -> int: ...

    def cross_from(self, machine: str) -> "Sdk":
        """The same release, for a build on that other machine. It may raise SettingError."""

    def shared_libraries(self, versions: Mapping[str, str]) -> list[tuple[str, ...]]:
        """The sonames of each of the variant's parts that has any, its main library first.

        `versions` are those of the conda packages that were installed.
        """

    def check_gcc(self, gcc: int) -> None:
        """Raise SettingError unless it works with this GCC."""

    def why_not_packaged(self) -> SettingError | None:
        """What the variant asks for that neither packages nor archives can give."""

    def check_installed(self, root: Path) -> None:
        """Raise SettingError unless the vendor's installer has put this release in `root`."""

    def layout(self, toolchain: Path, workspace: Path, root: Path | None) -> SdkLayout:
        """Present the SDK in `root`, or else in `toolchain`, with new files under `workspace`.

        Its compiler is to use `bin/g++` there, and to be started by `launch device`.
        """


class Packages(Protocol):
    """A vendor's wheels on PyPI, and the libraries in them."""

    @property
    def folders(self) -> set[str]:
        """Where they install their libraries, under site-packages."""

    def release_in(self, label: str) -> str | None:
        """The release that a label such as `cu129` names, as far as it does."""

    def release_among(self, versions: Mapping[str, str]) -> str | None:
        """The release of the vendor's runtime wheel, if these installed packages have just one."""

    def supplies(self, requirement: Requirement) -> list[Supply]:
        """What installing `requirement` brings, its own requirements included."""

    def library_fits(self, soname: str, release: str) -> bool:
        """False for one of the vendor's libraries from another major release."""

    def requirement_fits(self, requirement: Requirement, release: str) -> bool:
        """False for one of the vendor's wheels from another major release."""

    def real_name(self, name: str) -> str | None:
        """The name to require in place of `name`, where that is only a placeholder."""

    def glibc_floor(self, requirement: Requirement) -> tuple[int, int] | None:
        """The oldest glibc on which `requirement` can be met, where that is newer than 2.17."""


class Dlls(Protocol):
    """A vendor's libraries on Windows. Every DLL's name is in lower case."""

    @property
    def patterns(self) -> list[str]:
        """Those of the DLLs that the vendor's own wheels hold."""

    def supplies(self, requirement: Requirement) -> list[Supply]:
        """What installing `requirement` brings, its own requirements included."""

    def fits(self, dll: str, release: str) -> bool:
        """False for one of the vendor's DLLs from another major release."""

    def requirements(self, dlls: Collection[str], sdk: Sdk | None) -> dict[str, str]:
        """The requirement that supplies each of `dlls` that is this vendor's."""

    def of_release(self, sdk: Sdk) -> list[str]:
        """The names by which code may open the release's DLLs."""

    def configured(self, sdk: Sdk) -> list[str]:
        """The main DLL of the runtime, and of each part that the variant builds against."""

    def toolkit(self, sdk: Sdk) -> WindowsSdk | None:
        """None for another vendor's SDK. Raise SettingError for a part that cannot be had."""


class Gpus(Protocol):
    """Which of a vendor's GPUs and drivers can run a piece of device code."""

    @property
    def models(self) -> tuple[GpuModel, ...]:
        """Oldest first."""

    def is_ours(self, code: DeviceCode) -> bool: ...

    def runs(self, code: DeviceCode, architecture: str) -> bool: ...

    def serves_later_gpus(self, code: DeviceCode) -> bool: ...

    def oldest_driver(self, code: DeviceCode, release: str | None) -> str:
        """Numbers and dots. `release` is the one that the wheel is for, where that is known."""

    def code_for(self, configured: str) -> list[DeviceCode]:
        """What one of `Sdk.architectures` asks a compiler for."""


class Vendor(Protocol):
    @property
    def title(self) -> str:
        """What people call its SDK."""

    @property
    def packages(self) -> Packages: ...

    @property
    def dlls(self) -> Dlls: ...

    @property
    def gpus(self) -> Gpus: ...

    @property
    def keys(self) -> tuple[str, ...]:
        """The key that selects the vendor, then those that mean nothing without it."""

    @property
    def drivers(self) -> tuple[str, ...]:
        """Patterns of the sonames that belong to the user's driver."""

    @property
    def supplied(self) -> tuple[str, ...]:
        """Patterns of the sonames that the vendor's own wheels hold."""

    def select(self, settings: Settings, machine: str) -> Sdk | None: ...

    def fix_for(self, lack: MissingFiles, sdk: Sdk | None) -> str | None:
        """The change to a variant that supplies what it lacks, where that is this vendor's."""

    def suppliers(
        self, sonames: Collection[str], sdk: Sdk | None, versions: Mapping[str, str]
    ) -> dict[str, Supplier]:
        """The wheel for each of `sonames` that is this vendor's.

        `versions` are those of the conda packages that the binaries were linked against.
        """
