"""SDKs that are installed by their vendor's own means: on this machine, or in a vendor image."""

from collections.abc import Mapping
from pathlib import Path

from wheelyard.accelerators.interface import Sdk, SdkLayout
from wheelyard.accelerators.recipes import ADDONS
from wheelyard.config import Settings
from wheelyard.errors import SettingError

UNNAMED = "sdk-root"
"""The key of an external_sdk SDK that no other key names."""


def addons_of(settings: Settings) -> dict[str, str]:
    """The releases of the SDKs that conda-forge lacks."""
    return {key: release for key in ADDONS if (release := getattr(settings, key))}


def external_sdk_key(settings: Settings, sdk: Sdk | None) -> str | None:
    """Which SDK `sdk-root` is: one that cannot be had otherwise, if the variant has such."""
    if settings.sdk_root is None:
        return None
    return next(iter(addons_of(settings)), sdk.key if sdk else UNNAMED)


def missing_sdk_error(
    settings: Settings, sdk: Sdk | None, external_sdk: str | None
) -> SettingError | None:
    """Why conda packages, and the `external_sdk` SDK, are not enough for this variant."""
    others = "set `sdk-root` to an installed SDK, or build with --engine docker"
    for key in addons_of(settings):
        if key != external_sdk:
            return SettingError(key, "conda-forge does not have this SDK", fix=others)
    if sdk and sdk.key != external_sdk and (error := sdk.why_not_packaged()):
        return SettingError(error.key, error.message, fix=f"{error.fix}; or {others}")
    return None


def layout_of(
    sdk: Sdk | None, roots: Mapping[str, Path], toolchain: Path, workspace: Path
) -> SdkLayout:
    """All of a job's SDKs as one. `roots` has the folder of each installed one, by its key."""
    layouts = [sdk.layout(toolchain, workspace, roots.get(sdk.key))] if sdk else []
    layouts += [_plain(key, root) for key, root in roots.items() if not sdk or key != sdk.key]
    return SdkLayout(
        {name: value for layout in layouts for name, value in layout.variables.items()},
        tuple(folder for layout in layouts for folder in layout.include_folders),
        tuple(folder for layout in layouts for folder in layout.library_folders),
        tuple(folder for layout in layouts for folder in layout.stub_folders),
        tuple(folder for layout in layouts for folder in layout.program_folders),
        {link: target for layout in layouts for link, target in layout.links.items()},
        {path: shim for layout in layouts for path, shim in layout.shims.items()},
        tuple(line for layout in layouts for line in layout.cmake_lines),
        {path: file for layout in layouts for path, file in layout.copies.items()},
        tuple(folder for layout in layouts for folder in layout.python_folders),
    )


def _plain(key: str, root: Path) -> SdkLayout:
    variables = dict.fromkeys(ADDONS.get(key, ()), str(root))
    if root == Path("/usr"):
        # A distribution's SDK lies among the host's glibc, which would hide the sysroot's.
        return SdkLayout(variables, (), (), (), (root / "bin",), {}, {})
    libraries = (root / "lib64", root / "lib")
    return SdkLayout(variables, (root / "include",), libraries, (), (root / "bin",), {}, {})
