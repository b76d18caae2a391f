"""Prove that what a test imported and loaded is the wheel's, a requirement's or the platform's.

Test code may come from the project's source: a file named like a test, the helpers beside it, and
anything in a directory that the command names or that is named like `tests`, `examples`,
`benchmarks` or `docs`. Code that the tests do not reach is not seen.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.errors import BuildError
from wheelyard.testing.stage.venv import TestVenv

_OPENED = re.compile(r"file=(.+) \[\d+\];  dynamically loaded by (.+) \[\d+\]")
_LOADED = re.compile(r"calling init: (.+)")
_SYSTEM = ("/usr/", "/lib/", "/lib64/", "/opt/")
_TEST_DIRECTORY = re.compile(r"(.*[-_])?(unit)?test(s|ing)?([-_].*)?|examples?|benchmarks?|docs?")
_TEST_FILE = re.compile(r"(test.*|.*_tests?|conftest)\.py")


@contextmanager
def witnessed(test_venv: TestVenv) -> Iterator[dict[str, str]]:
    """Give the variables for commands that are to be watched, and judge those when they end."""
    test_venv.install_hook("wheelyard_witness", f"{test_venv.project}{os.sep}")
    directory = Path(tempfile.mkdtemp(dir=test_venv.root))
    (notes := directory / "python.jsonl").touch()
    yield {
        "WHEELYARD_WITNESS": str(directory),
        "LD_DEBUG": "files",
        "LD_DEBUG_OUTPUT": str(directory / "loader"),
    }
    rows = [json.loads(line) for line in set(notes.read_text().splitlines())]
    _check_source(test_venv, [Path(path) for kind, path, _ in rows if kind == "ran"])
    opened = {(name, caller) for kind, name, caller in rows if kind == "opened"}
    loaded: set[str] = set()
    for log in directory.glob("loader.*"):
        text = os.fsdecode(log.read_bytes())
        opened.update(_OPENED.findall(text))
        loaded.update(_LOADED.findall(text))
    _check_libraries(test_venv, opened, loaded)


def check_installed_files(test_venv: TestVenv) -> None:
    """A test's requirement, or `test.before`, may have installed something over the wheel."""
    site = test_venv.contents.site_packages
    changed = [
        str(file.relative_to(site))
        for file, recorded in test_venv.contents.hashes.items()
        if recorded.startswith("sha256=")
        and re.search(r"\.(py|so[.\d]*|pyd|dll)$", file.name)
        and file.is_relative_to(site)
        # Namespace packages of the older kind share this file.
        and not (file.is_file() and file.name == "__init__.py" and _declares_namespace(file))
        and not (file.is_file() and _record_hash(file) == recorded)
    ]
    if changed:
        raise BuildError(
            f"{len(changed)} of the wheel's files were replaced or removed",
            detail="\n".join(changed[:20]),
            fix="do not install the project, or another variant of it, in `test.requires`, "
            "`test.before` or `test.command`",
        )


def _record_hash(file: Path) -> str:
    digest = hashlib.sha256(file.read_bytes()).digest()
    return f"sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def _declares_namespace(file: Path) -> bool:
    return re.search(rb"extend_path|declare_namespace", file.read_bytes()) is not None


def named_paths(command: str, project: Path) -> list[Path]:
    return [project / path for path in re.findall(r"""\{project\}["']?/([^\s"';:&|]+)""", command)]


def _check_source(test_venv: TestVenv, ran: list[Path]) -> None:
    project, package = test_venv.project, canonicalize_name(test_venv.spec.project)
    named = named_paths(test_venv.spec.command or "", project)
    # A CI job keeps the cache inside the checkout.
    outside = (file for file in ran if not file.is_relative_to(test_venv.supplies.store))
    files = [file for file in outside if not _is_test_code(file, project, named, package)]
    if files:
        raise BuildError(
            "the tests imported code from the project's source, and not from the wheel",
            detail="\n".join(sorted(str(f.relative_to(project)) for f in files)[:20]),
            fix="pack it into the wheel; or, if it only serves the tests, move it beside them",
        )


def _is_test_code(file: Path, project: Path, named: list[Path], package: str) -> bool:
    *directories, name = file.relative_to(project).parts
    if file in named or _TEST_FILE.fullmatch(name):
        return True
    if any(map(_TEST_DIRECTORY.fullmatch, directories)):
        return True
    if any(canonicalize_name(part) == package for part in (*directories, file.stem)):
        return False
    beside = [entry for entry in file.parent.iterdir() if entry.name != "conftest.py"]
    return any(file.is_relative_to(path) for path in named if path != project) or any(
        entry in named or _TEST_FILE.fullmatch(entry.name) for entry in beside if entry.is_file()
    )


def _check_libraries(test_venv: TestVenv, opened: set[tuple[str, str]], loaded: set[str]) -> None:
    """Only what the wheel's own code opens. A requirement answers for its own."""
    ours = (test_venv.root.resolve(), test_venv.project)
    leaks = set()
    for name, caller in opened:
        soname = name.rpartition("/")[2]
        is_given = "/" in name and not name.startswith(_SYSTEM)
        if is_given or test_venv.is_the_users(soname):
            continue
        if (file := Path(caller).resolve()) in test_venv.contents.hashes:
            places = [Path(path) for path in loaded if path.endswith(f"/{soname}")]
            if places and not any(
                p.parent.resolve().is_relative_to(o) for p in places for o in ours
            ):
                inside = os.path.relpath(file, test_venv.contents.site_packages)
                leaks.add(f"{inside} opens {soname}, found only on this machine, at {min(places)}")
    if leaks:
        raise BuildError(
            "the wheel opens a library that a user's machine may lack",
            detail="\n".join(sorted(leaks)),
            fix="link it, so that it is bundled; or require its package; or name it in "
            "`system-libraries`, if it is optional or every user has it",
        )
