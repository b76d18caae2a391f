"""Add wheels to an index, and yank a release.

`--wheel-url` applies to new files, and to the newest release among the given wheels. Earlier files
keep their URLs. Wheel variants are always stored in the index itself.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard.config import Config
from wheelyard.errors import InputError
from wheelyard.events import Emit, Notice
from wheelyard.index import catalogue, wheel_variants
from wheelyard.index.catalogue import File, VariantWheel, encode, in_order
from wheelyard.index.layout import Hosting
from wheelyard.index.pages import render_pages
from wheelyard.index.scan import Upload, gather
from wheelyard.index.store import Store
from wheelyard.index.variants import goes_with
from wheelyard.system.files import check_writable

UrlOf = Callable[[File], str | None]
"""Where a new file is hosted. None stands for the index itself."""


@dataclass(frozen=True)
class Update:
    files: tuple[File, ...]
    """All that the index now lists."""
    changed: tuple[File, ...]
    """Those that are new, or have moved."""
    variant_wheels: tuple[VariantWheel, ...]
    """The new ones."""


def update_index(
    wheels: Path,
    out: Path,
    config: Config | None,
    wheel_url: str | None,
    emit: Emit,
    *,
    as_variants: bool = False,
) -> Update:
    hosting = Hosting.read(wheel_url, config)
    check_writable(out)
    found = gather(wheels, out, config, emit)
    return add_files(found, out, hosting.url_of, emit, as_variants=as_variants)


def add_files(
    found: Sequence[Upload], out: Path, url_of: UrlOf, emit: Emit, *, as_variants: bool = False
) -> Update:
    with Store.locked(out) as store, tempfile.TemporaryDirectory() as scratch:
        old = store.read()
        files, uploads = merge(old.files, found, url_of)
        sources = {upload.file.sha256: upload.source for upload in uploads}

        def locate(file: File) -> Path | None:
            path = sources.get(file.sha256, store.path_of(file))
            return path if path.is_file() else None

        new: list[VariantWheel] = []
        for project, version in dict.fromkeys((u.file.project, u.file.release) for u in uploads):
            release = [file for file in files if (file.project, file.release) == (project, version)]
            _check_fronts(release, emit)
            # Once uv gets a project's GPU builds, a release without them would fall to the CPU.
            if as_variants or any(wheel.name == project for wheel in old.variant_wheels):
                new += wheel_variants.derive(
                    release, old.variant_wheels, locate, Path(scratch), emit
                )
        derived = [*old.variant_wheels, *new]
        pages = render_pages(files, derived)
        store.write(encode(files, derived), uploads, pages, sorted(Path(scratch).iterdir()))
        store.remove(render_pages(old.files, ()).keys() - pages.keys() if old.files else ())
    before = {file.identity: file for file in old.files}
    changed = (file for file in files if before.get(file.identity) != file)
    return Update(files, tuple(changed), tuple(new))


def yank(out: Path, release: str, reason: str | None) -> Update:
    """`release` is VERSION or NAME==VERSION. A `reason` of None restores it."""
    if not (out / catalogue.NAME).is_file():
        raise InputError(
            f"{out} is not an index",
            fix="give the index's folder with --out, or leave that out to use `publish.pages`",
        )
    with Store.locked(out) as store:
        old = store.read()
        chosen = _files_of(release, old.files)
        files = [structs.replace(f, yanked=reason) if f in chosen else f for f in old.files]
        pages = render_pages(files, old.variant_wheels)
        store.write(encode(files, old.variant_wheels), (), pages, ())
    return Update(tuple(files), tuple(file for file in files if file not in old.files), ())


def _files_of(release: str, files: Sequence[File]) -> list[File]:
    name, _, written = (part.strip() for part in release.rpartition("=="))
    try:
        version = Version(written)
    except InvalidVersion as error:
        fix = "give it as 1.0, or as NAME==1.0"
        raise InputError(f"`{release}` is not a version", fix=fix) from error
    named = [f for f in files if not name or canonicalize_name(name) in (f.project, f.name)]
    chosen = [file for file in named if version in (file.release, file.version)]
    if not chosen:
        known = dict.fromkeys(f"{file.project}=={file.release}" for file in named or files)
        raise InputError(
            f"the index has no release {release}", fix=f"use one of: {', '.join(known)}"
        )
    if len(projects := sorted({file.project for file in chosen})) > 1:
        message = f"{' and '.join(projects)} each have a release {version}"
        raise InputError(message, fix=f"name one, as in {projects[0]}=={version}")
    return chosen


def _check_fronts(release: Sequence[File], emit: Emit) -> None:
    for addon in (file for file in release if file.role == "addon"):
        plain = [f for f in release if f.name == addon.project and goes_with(addon, f)]
        if ordinary := [file for file in plain if not file.role]:
            raise InputError(
                f"{addon.filename} is an add-on, but {ordinary[0].filename} would never choose it",
                fix='build every variant of a release with naming = "addon"',
            )
        if not plain:
            text = f"{addon.filename} requires {addon.project} {addon.version}, which the index"
            emit(Notice(f"{text} lacks for its Python: add the variant cpu", is_warning=True))


def merge(
    old: Sequence[File], found: Sequence[Upload], url_of: UrlOf
) -> tuple[tuple[File, ...], list[Upload]]:
    """The new catalogue, and the uploads as it lists them."""
    files = {file.identity: file for file in old}
    uploads: dict[str, Upload] = {}
    newest = {u.file.project: u.file.release for u in sorted(found, key=lambda u: u.file.release)}
    for upload in found:
        file = upload.file
        twins = [other for other in files.values() if _is_same(other, file)]
        # What a manifest said of a wheel outranks a guess, whichever came first.
        if file.guessed and twins:
            file = twins[0]
        for twin in twins:
            if twin.guessed:
                del files[twin.identity]
                uploads.pop(twin.place, None)
        if known := files.get(file.identity):
            if known.sha256 != file.sha256 and known.role == file.role == "empty-front":
                continue  # Each variant's build writes one, and any of them serves all.
            if known.sha256 != file.sha256:
                raise _clash(upload, known, uploads.get(known.place))
            file = known
        # The folder may still hold an earlier release, which is hosted where it was.
        earlier = known or next(iter(twins), None)
        is_old = file.release < newest.get(file.project, file.release)
        url = earlier.url if earlier and is_old else url_of(file)
        reason = known.yanked if known else _inherited_yank(file, old)
        file = files[file.identity] = structs.replace(file, url=url, yanked=reason)
        uploads[file.place] = replace(upload, file=file)
    return in_order(files.values()), list(uploads.values())


def _inherited_yank(file: File, old: Sequence[File]) -> str | None:
    """A new file is yanked with its distribution's version, or else with the whole release."""
    release = [one for one in old if (one.project, one.release) == (file.project, file.release)]
    own = [one for one in release if (one.name, one.version) == (file.name, file.version)]
    reasons = [one.yanked for one in own or release]
    return None if None in reasons else next(iter(reasons), None)


def _is_same(one: File, other: File) -> bool:
    return one.sha256 == other.sha256 and one.filename == other.filename


def _clash(upload: Upload, known: File, rival: Upload | None) -> InputError:
    if rival and rival.file.sha256 == known.sha256:
        return InputError(
            f"{upload.source} and {rival.source} have the same file name, with other bytes",
            fix="remove one; variants with `plain` naming need their build's manifest",
        )
    return InputError(
        f"{upload.source}: the index already has {known.filename}, with other bytes",
        fix="a published file never changes: raise the version, or build with --build-number",
    )
