"""The files of one release, and whether they are all that was planned, audited and tested.

A directory must hold one release, at any depth. All its files must come from the same tracked
files, and the tests must have passed on exactly these bytes. Its version must be that of
pyproject.toml and of the commit's tag. In CI, a tag with no number may publish only a `.dev`
version.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard import manifest
from wheelyard.audit.run import audit_family
from wheelyard.config import Settings
from wheelyard.errors import BuildError, InputError, choose_from
from wheelyard.events import Emit, Notice
from wheelyard.index.catalogue import File
from wheelyard.index.scan import Upload, gather, walk
from wheelyard.index.update import merge
from wheelyard.index.variants import goes_with
from wheelyard.manifest import Entry
from wheelyard.plan import Job
from wheelyard.plan.naming import PLAIN_VARIANT
from wheelyard.project import Project
from wheelyard.project.git import Repository
from wheelyard.project.jobs import plan_everywhere
from wheelyard.project.sdist import Sdist
from wheelyard.testing.stage.results import tested_wheels
from wheelyard.wheel.filename import WheelName
from wheelyard.wheel.secrets import refuse_secrets

RAISE_THE_VERSION = "a published file never changes: raise the version, or use --build-number"


_VERSION = re.compile(
    r"(?<![^-_/@])v?\d+(\.\d+)*([-._]?(alpha|beta|a|b|rc|post|dev)[-._]?\d*\b)*", re.I
)


class Refusal(NamedTuple):
    cause: str
    fix: str


def refuse(refusals: Iterable[Refusal]) -> None:
    """Report all of them at once, each group of causes above its fix."""
    causes = defaultdict(list)
    for cause, fix in dict.fromkeys(refusals):
        causes[fix].append(cause)
    if causes:
        groups = ("\n".join([*own, f"  fix: {fix}"]) for fix, own in causes.items())
        raise InputError(
            "the release is refused, and nothing is uploaded", detail="\n".join(groups)
        )


def missing_fronts(
    files: Sequence[File], published: Iterable[str], place: str
) -> Iterator[Refusal]:
    """An add-on cannot be installed without a wheel of the plain name, new or `published`."""
    names = [*(file.filename for file in files), *published]
    for addon in (file for file in files if file.role == "addon"):
        stem = f"{addon.project.replace('-', '_')}-{addon.version}-"
        fronts = (name for name in names if name.startswith(stem) and name.endswith(".whl"))
        if not any(goes_with(addon, WheelName.parse(front)) for front in fronts):
            cause = (
                f"{addon.filename} requires a wheel of {addon.project}, which {place} would lack"
            )
            yield Refusal(cause, f"publish {PLAIN_VARIANT} there too, for that Python and machine")


def pushed_tag() -> str | None:
    """The tag that this CI job runs for."""
    refs = (os.environ.get(name, "") for name in ("GITHUB_REF", "BUILD_SOURCEBRANCH"))
    tags = (ref.removeprefix("refs/tags/") for ref in refs if ref.startswith("refs/tags/"))
    return next(tags, os.environ.get("CI_COMMIT_TAG") or None)


@dataclass(frozen=True)
class BuiltRelease:
    project: Project
    name: str
    version: Version
    files: tuple[Upload, ...]
    """In an order in which no file is published before one that it needs."""
    entries: tuple[Entry, ...]
    """What the manifests say of those wheels."""
    states: Mapping[str, str]
    """By its sha256, the state of the source that a file was built from, where that is known."""
    planned: tuple[Job, ...]
    emit: Emit

    @classmethod
    def read(
        cls, project: Project, directory: Path, variants: Sequence[str], emit: Emit
    ) -> "BuiltRelease":
        found = gather(directory, None, project.config, emit)
        _, files = merge((), found, lambda file: None)
        jobs = plan_everywhere(project)
        names = list(dict.fromkeys(job.variant for job in jobs))
        if not project.config.variants:
            # `build --cuda` makes variants that the table does not declare.
            names = sorted({one.file.variant for one in files if one.file.is_wheel}) or names
            jobs = [job for job in jobs if job.variant != PLAIN_VARIANT or job.variant in names]
        for name in set(variants) - {*names}:
            raise InputError(f"there is no variant `{name}`", fix=choose_from(name, names))
        if variants:
            # The plain sdist and an empty front go with `cpu`, or else with any variant.
            wanted = {*variants, PLAIN_VARIANT} if PLAIN_VARIANT not in names else {*variants}
            files = [upload for upload in files if upload.file.variant in wanted]
            jobs = [job for job in jobs if job.variant in variants]
        name, version = _only_release(files, directory)
        hashes = {upload.file.sha256 for upload in files}
        folders = [path.parent for path in walk(directory) if path.name == manifest.NAME]
        states = {e.sha256: e.state for path in folders for e in manifest.read_sources(path)}
        entries = (
            e for path in folders for e in manifest.read_manifest(path) if e.sha256 in hashes
        )
        files.sort(key=lambda upload: _order(upload.file))
        return cls(project, name, version, tuple(files), tuple(entries), states, tuple(jobs), emit)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def settings_of(self, file: File) -> Settings:
        return self.project.config.settings_of(file.variant)

    def refusals(self, reports: Sequence[Path], scratch: Path) -> Iterator[Refusal]:
        yield from self._of_identity()
        yield from self._of_sources()
        yield from self._of_plan()
        yield from self._of_audit()
        yield from self._of_tests(reports)
        for number, sdist in enumerate(one for one in self.files if not one.file.is_wheel):
            try:
                refuse_secrets(Sdist(sdist.source).unpack(scratch / f"sdist{number}"))
            except BuildError as error:
                yield Refusal(f"{sdist.file.filename}: {error.detail}", error.fix)

    def _of_identity(self) -> Iterator[Refusal]:
        """Old wheels must not pass for the release that the checkout or the tag names."""
        project, fix = self.project, "build it again, into an empty directory"
        if project.name and canonicalize_name(project.name) != self.name:
            cause = f"the files are those of {self.name}, but the project is {project.name}"
            yield Refusal(cause, "run it in that project's directory, or give --source")
        with suppress(InvalidVersion):
            written = project.pyproject["project"]["version"] if project.has_static_version else ""
            if Version(Version(str(written)).public) != self.version:
                yield Refusal(f"the files are {self}, but the project is at {written}", fix)
        checkout = Repository.around(project.config_folder)
        # On a laptop, a tag with no number may be there for any reason.
        local = [
            tag for tag in (checkout.tags_at_head() if checkout else ()) if _VERSION.search(tag)
        ]
        tags = [pushed] if (pushed := pushed_tag()) else local
        if tags and not any(names_version(tag, self.version) for tag in tags):
            fix = "build the tagged commit with the tag's version; keep other tags out of `ci.tags`"
            yield Refusal(f"the files are {self}, but the tag is {tags[0]}", fix)

    def _of_sources(self) -> Iterator[Refusal]:
        """A rebuild of only some files leaves the others without the last change."""
        files = defaultdict(list)
        for upload in self.files:
            if state := self.states.get(upload.file.sha256):
                files[state].append(upload.file.place)
        if len(files) > 1:
            groups = " differs from that of ".join(", ".join(names) for names in files.values())
            yield Refusal(f"the source of {groups}", "build all of them again, from one commit")
        elif files and self.project.source_state() not in (None, *files):
            self.emit(Notice(f"the checkout has changed since {self} was built", is_warning=True))

    def _of_plan(self) -> Iterator[Refusal]:
        fix = "build it, or name the variants to publish with --variant"
        for job in self.planned:
            # Without these keys, a job is for whichever Python and machine built it.
            python = str(job.python) if job.settings.python else None
            machine = job.target.machine if job.settings.machines else None
            own = [
                e for e in self.entries if e.variant == job.variant and python in (None, e.python)
            ]
            name = job.name if python else job.variant
            if not any(machine in (None, e.machine) and not e.is_for_windows for e in own):
                kind = "Linux wheel" if any(e.is_for_windows for e in own) else "wheel"
                yield Refusal(
                    f"there is no {kind} of {' on '.join(filter(None, [name, machine]))}", fix
                )
            is_planned = job.settings.ci.windows and not job.python.free_threaded
            if is_planned and not any(entry.is_for_windows for entry in own):
                cause = f"there is no Windows wheel of {name}, although `ci.windows` is set"
                yield Refusal(cause, "compile it on Windows, and run `wheelyard repair --variant`")
            archs = job.sdk.architectures if job.sdk else ()
            for entry in (e for e in own if {*archs} - {*(e.expectations.gpu_archs or archs)}):
                built, wanted = " ".join(entry.expectations.gpu_archs), " ".join(archs)
                cause = f"{entry.file} was built for the GPUs {built}, and not for {wanted}"
                yield Refusal(cause, "build it again without --gpu-archs, or set `gpu-archs`")
            sdists = (one.file for one in self.files if not one.file.is_wheel)
            if job.settings.sdist and not any(file.variant == job.variant for file in sdists):
                yield Refusal(f"there is no sdist of {job.variant}", fix)
        declared = {variant.name for variant in self.project.config.variants}
        for entry in self.entries:
            if declared and entry.variant not in declared:
                cause = f"{entry.file} is of {entry.variant}, which the table does not declare"
                yield Refusal(cause, "build again, into an empty directory")

    def _of_audit(self) -> Iterator[Refusal]:
        """CI's jobs never saw each other's wheels, so the family is compared here."""
        entries, family = {entry.sha256: entry for entry in self.entries}, []
        for upload in self.files:
            if entry := entries.get(upload.file.sha256):
                family.append((upload.source, entry.expectations))
                for error in entry.audit.errors:
                    yield Refusal(f"{entry.file} failed its audit: {error.message}", error.fix)
            elif upload.file.is_wheel and upload.file.role != "empty-front":
                cause = f"{upload.source} is in no manifest, so its audit and test are unknown"
                yield Refusal(
                    cause, "make it with `wheelyard build` or `repair --variant`, or remove it"
                )
        for wheel, findings in audit_family(family).items():
            for finding in findings:
                text = f"[{finding.check}] {wheel.name} {finding.message}"
                if finding.severity == "error":
                    yield Refusal(text, finding.fix)
                else:
                    self.emit(Notice(f"{text}; {finding.fix}", is_warning=True))

    def _of_tests(self, directories: Sequence[Path]) -> Iterator[Refusal]:
        results: dict[tuple[str, str], dict[Path, bool]] = defaultdict(dict)
        for report in (path for top in directories for path in walk(top) if path.suffix == ".xml"):
            for job, sha256, passed in tested_wheels(report.read_bytes()):
                results[job, sha256][report] = passed
        for entry in self.entries:
            wheel = f"{entry.file} ({entry.job})"
            if not (own := results[entry.job, entry.sha256]):
                fix = "run `wheelyard test`, or give the directory of its JUnit file with --reports"
                yield Refusal(f"{wheel} has not been tested", fix)
            for report in (report for report, passed in own.items() if not passed):
                fix = "make the test pass; delete a report that a later run has superseded"
                yield Refusal(f"{wheel} failed its test, says {report}", fix)


def _only_release(files: Sequence[Upload], directory: Path) -> tuple[str, Version]:
    releases = sorted({(upload.file.project, upload.file.release) for upload in files})
    if len(releases) != 1:
        names = ", ".join(f"{name} {version}" for name, version in releases)
        raise InputError(
            f"{directory} must hold one release, and holds {names or 'none of those variants'}",
            fix="build the release into an empty directory",
        )
    return releases[0]


def _order(file: File) -> tuple[bool, bool, str]:
    """An sdist is last, or pip would compile it while the wheels are still missing."""
    return not file.is_wheel, file.name == file.project, file.place


def names_version(tag: str, version: Version) -> bool:
    """`v1.2`, `demo-1.2.0` and `release/1.2-final` all name 1.2. `nightly` names 1.3.dev4."""
    found = [Version(match[0]) for match in _VERSION.finditer(tag)]
    return version in found or (version.is_devrelease and not found)
