"""Apply a variant's `patches` to the build's copy of the source."""

import codecs
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wheelyard.config import parse_toml
from wheelyard.errors import CommandError, InputError
from wheelyard.project.checkout import StagedSource
from wheelyard.project.git import Repository, git
from wheelyard.system.process import JobLog

# Outside any repository, git takes paths from the directory that it runs in, and skips none.
_APPLY = (f"--git-dir={os.devnull}", "apply", "--whitespace=nowarn", "--unidiff-zero")
_REMAKE = (
    "make it again from this source, with `git diff --output=FILE` or `wheelyard shell --diff`"
)


def apply_patches(patches: list[Path], source: StagedSource, log: JobLog) -> None:
    if not patches:
        return
    if not shutil.which("git"):
        raise InputError("`patches` are applied with git, which is not on PATH", fix="install git")
    before = _build_requires(source)
    for patch in patches:
        log.record(f"patch: {patch.name} {_apply(patch, source)}")
        try:
            after = _build_requires(source)
        except InputError as error:
            fix = "take pyproject.toml's change out of the patch, if the file has it already"
            raise InputError(f"after {patch}, {error.message}", fix=fix) from error
        if after != before:
            raise InputError(
                f"{patch} changes `requires` in [build-system], which is read before any patch",
                fix="take that change out of the patch, and use `build-requires`",
            )


def _apply(patch: Path, source: StagedSource) -> str:
    """Return what was done, for the log."""
    text, errors = _read(patch), []
    for directory, options in _ways(source):
        try:
            git(directory, *_APPLY, *options, "--check", stdin=text)
        except CommandError as error:
            errors.append(error.detail)
        else:
            _keep_version(
                directory, source, git(directory, *_APPLY, *options, "--numstat", "-z", stdin=text)
            )
            git(directory, *_APPLY, *options, stdin=text)
            return "is applied"
    # As it is in an sdist that was made with the patch.
    for directory, options in _ways(source):
        with suppress(CommandError):
            git(directory, *_APPLY, *options, "--check", "--reverse", stdin=text)
            return "is in the source already"
    # A way that found the files tells the most.
    detail = min(errors, key=lambda error: "No such file" in error)
    raise InputError(f"the patch {patch} does not apply", detail=detail, fix=_REMAKE)


def _ways(source: StagedSource) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """`git diff` names files from the repository's top, and `diff -u` from where it ran."""
    for leniency in ((), ("--ignore-whitespace",)):
        for strip in ("-p1", "-p0"):
            for directory in dict.fromkeys((source.project, source.root, source.top)):
                yield directory, (strip, *leniency)


def _read(patch: Path) -> bytes:
    try:
        text = patch.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"cannot read the patch {patch}: {error.strerror}") from error
    if b"\0" in text[:100]:
        raise InputError(f"the patch {patch} is not UTF-8 text", fix=_REMAKE)
    # In a patch of a file with Windows line ends, the headers still have none.
    if text.count(b"\r\n") == text.count(b"\n"):
        text = text.replace(b"\r\n", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"


def _keep_version(directory: Path, source: StagedSource, changes: str) -> None:
    """A version from git stays the checkout's, and does not become that of a dirty tree."""
    for row in changes.split("\0"):
        file = directory / row.rpartition("\t")[2]
        repository = Repository.around(file.parent) if file.is_file() else None
        if repository and repository.top.is_relative_to(source.top):
            repository.overlook(repository.top, [str(file.relative_to(repository.top))])


def _build_requires(source: StagedSource) -> object:
    file = source.project / "pyproject.toml"
    document = parse_toml(file.read_bytes() if file.is_file() else b"", file.name)
    return document.get("build-system", {}).get("requires")
