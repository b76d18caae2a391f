"""Find the wheels and sdists under a folder, and describe each.

A file that a manifest lists takes its variant from there, and must have that sha256. A wheel in the
directory of a variant with `plain` naming takes it from the configuration. For any other wheel, it
is guessed from the name (`demo-cu12`) or the local version (`1.0+cu121`).
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import InvalidVersion, Version

from wheelyard import manifest
from wheelyard.accelerators.coverage import Devices
from wheelyard.audit.distribution import Distribution
from wheelyard.audit.run import parse_wheel
from wheelyard.config import Config
from wheelyard.errors import InputError
from wheelyard.events import Emit, Notice
from wheelyard.index.catalogue import File
from wheelyard.index.variants import Kind, declared_by_folder, listed_kind, unlisted_kind
from wheelyard.manifest import Entry, Listed, SdistEntry
from wheelyard.plan.naming import PLAIN_VARIANT
from wheelyard.project.sdist import Sdist
from wheelyard.system.files import sha256_of
from wheelyard.wheel.archive import open_wheel, read_metadata_file
from wheelyard.wheel.metadata import Headers


@dataclass(frozen=True)
class Upload:
    source: Path
    file: File
    metadata: bytes | None = None
    """A wheel's METADATA."""


class NotAnSdistError(Exception):
    """An archive is only named like one, as a backup may be."""


def gather(folder: Path, out: Path | None, config: Config | None, emit: Emit) -> list[Upload]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder", fix="give the folder that holds the wheels")
    paths = list(walk(folder, out))
    listed = _listed([path.parent for path in paths if path.name == manifest.NAME])
    uploads = []
    for path in paths:
        try:
            if isinstance(entry := listed.get(path), Entry):
                uploads.append(_listed_wheel(path, entry))
            elif path.suffix == ".whl":
                uploads.append(_unlisted_wheel(path, config))
            elif path.name.endswith((".tar.gz", ".zip")):
                uploads.append(_sdist(path, entry if isinstance(entry, SdistEntry) else None))
        except NotAnSdistError:
            text = f"left out {path}: it has no PKG-INFO with that name and version"
            emit(Notice(text, is_warning=True))
        except InvalidSdistFilename:
            emit(Notice(f"left out {path}: an sdist is named NAME-VERSION.tar.gz", is_warning=True))
        except ValueError as error:
            raise InputError(f"{path} cannot be indexed: {error}", fix="remove it") from error
    if not uploads:
        raise InputError(
            f"there is no wheel and no sdist under {folder}", fix="give a build's output folder"
        )
    return uploads


def walk(folder: Path, out: Path | None = None) -> Iterator[Path]:
    """Every file under `folder`, except those that are hidden or in `out`."""

    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", fix="make it readable")

    seen = {os.path.realpath(out or folder)}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name for name in _visible(folders) if os.path.realpath(Path(parent, name)) not in seen
        ]
        yield from (Path(parent, name) for name in _visible(files))


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def _listed(folders: list[Path]) -> dict[Path, Listed]:
    listed = {}
    for folder in folders:
        entries: list[Listed] = [
            *manifest.read_manifest(folder),
            *manifest.read_sdists(folder),
            *manifest.read_fronts(folder),
        ]
        manifest.refuse_outdated(folder, entries)
        for entry in entries:
            wheel = folder / entry.file
            if not wheel.is_file() or sha256_of(wheel) != entry.sha256:
                cause = (
                    "has another sha256 than" if wheel.is_file() else "is missing, but listed in"
                )
                raise InputError(
                    f"{wheel} {cause} {folder / manifest.NAME}",
                    fix="copy the build's output again, or build again",
                )
            listed[wheel] = entry
    return listed


def _listed_wheel(path: Path, entry: Entry) -> Upload:
    with open_wheel(path) as archive:
        wheel = Distribution.read(path, archive, entry.expectations)
    return _upload(wheel, entry.sha256, listed_kind(wheel.name, entry), entry.audit.devices)


def _unlisted_wheel(path: Path, config: Config | None) -> Upload:
    # The manifest of a wheel with `plain` naming can lie above the folder that is searched.
    if entry := manifest.entry_of(path):
        manifest.refuse_outdated(path.parent, [entry])
        return _listed_wheel(path, entry)
    with parse_wheel(path, declared_by_folder(path, config)) as wheel:
        devices = wheel.devices
    return _upload(wheel, sha256_of(path), unlisted_kind(wheel, devices), devices)


def _upload(wheel: Distribution, sha256: str, kind: Kind, devices: Devices | None) -> Upload:
    name = wheel.name
    if len(wheel.dist_infos) != 1 or not _agrees(wheel.metadata, name.distribution, name.version):
        raise InputError(
            f"{wheel.file} is not a usable wheel: it needs one METADATA, with the name and "
            "version of its file name",
            fix="build it again; renaming the file does not rename a wheel",
        )
    with open_wheel(wheel.file) as archive:
        metadata = read_metadata_file(wheel.file, archive, wheel.metadata_path)
    file = File(
        filename=wheel.file.name,
        sha256=sha256,
        size=wheel.file.stat().st_size,
        project=wheel.project,
        variant=kind.variant,
        naming=kind.naming,
        guessed=kind.guessed,
        role=_role(wheel),
        metadata_sha256=hashlib.sha256(metadata).hexdigest(),
        summary=_text(wheel.metadata.get("Summary") or ""),
        requires_python=_requires_python(wheel.metadata),
        requires=tuple(_text(str(each)) for each in wheel.required),
        releases=wheel.expected.releases,
        devices=devices,
    )
    return Upload(wheel.file, file, metadata)


def _role(wheel: Distribution) -> Literal["", "addon", "front", "empty-front"]:
    if wheel.is_front:
        return "empty-front" if wheel.is_empty_front else "front"
    return "addon" if wheel.addon else ""


def _agrees(metadata: Headers, name: str, version: Version) -> bool:
    own_name, own_version = (metadata.get(key) or "" for key in ("Name", "Version"))
    with suppress(InvalidVersion):
        return (canonicalize_name(own_name), Version(own_version)) == (name, version)
    return False


def _sdist(path: Path, entry: SdistEntry | None) -> Upload:
    name, version = parse_sdist_filename(path.name)
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise InputError(f"{path} is not a file that can be read", fix="copy it again")
    metadata = Headers(Sdist(path).read("PKG-INFO") or b"")
    if not _agrees(metadata, name, version):
        raise NotAnSdistError
    file = File(
        filename=path.name,
        sha256=sha256_of(path),
        size=path.stat().st_size,
        project=canonicalize_name(entry.project) if entry else name,
        variant=entry.variant if entry else PLAIN_VARIANT,
        naming=entry.naming if entry else "suffix",
        requires_python=_requires_python(metadata),
    )
    return Upload(path, file)


def _requires_python(metadata: Headers) -> str:
    """pip ignores one that it cannot parse, and uv ignores the whole file."""
    text = _text(metadata.get("Requires-Python") or "")
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        return ""
    return text


def _text(header: str) -> str:
    """Headers keep bytes that are not UTF-8, which JSON cannot hold."""
    return header.encode(errors="surrogateescape").decode(errors="replace")
