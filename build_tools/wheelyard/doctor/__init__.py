"""Small independent checks of this machine. Each yields diagnostics, and a fix for each failure.

These are errors, because they would stop a build or an import:
- The configuration is invalid, or `sdk-root` holds no SDK.
- The cache is not writable or is mounted `noexec`, or under 128 MiB of disk or memory is free.
- A channel does not answer, and the cache lacks a locked package.
- There is no Docker daemon, and a variant can only be built in an image.
- Installed variants have overwritten each other, or one has lost its files.

Too little disk or memory for a first build, and a broken or old driver, are only warnings.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from wheelyard.doctor.channel import channel
from wheelyard.doctor.check import Diagnostic, MachineCheck, Needs, in_background
from wheelyard.doctor.machine import disk, docker, driver, memory
from wheelyard.doctor.siblings import siblings
from wheelyard.errors import WheelyardError
from wheelyard.plan import Selection
from wheelyard.project import Project
from wheelyard.project.jobs import for_this_machine, plan_jobs
from wheelyard.system import process

CHECKS: tuple[MachineCheck, ...] = (disk, memory, channel, docker, driver, siblings)
_PATIENCE_SECONDS = 30


def examine(source: Path, config: Path | None) -> Iterator[tuple[str, Diagnostic]]:
    """Each diagnostic under its check's name. The checks run side by side."""
    needs, diagnostic = _read_project(source, config)
    yield "project", diagnostic
    deadline = time.monotonic() + _PATIENCE_SECONDS
    running = {check.__name__: in_background(partial(_run, check, needs)) for check in CHECKS}
    try:
        for name, future in running.items():
            yield from ((name, diagnostic) for diagnostic in _await(future, deadline))
    finally:
        if not all(future.done() for future in running.values()):
            process.end_all()


def _read_project(source: Path, config: Path | None) -> tuple[Needs, Diagnostic]:
    project = None
    try:
        is_asked_for = config or source != Path()
        if not (is_asked_for or any(map(Path.exists, (Path("pyproject.toml"), Path("setup.py"))))):
            return Needs(), Diagnostic("note", "none here, so the defaults are checked")
        project = Project.open(source, config)
        jobs = for_this_machine(project, plan_jobs(project, Selection(engine=None)))
    except WheelyardError as error:
        return Needs(project), Diagnostic.of(error)
    except OSError as error:
        return Needs(project), Diagnostic("error", str(error), "make the project's files readable")
    variants = ", ".join(dict.fromkeys(job.variant for job in jobs))
    return Needs(project, tuple(jobs)), Diagnostic("ok", f"{project.name or source}: {variants}")


def _run(check: MachineCheck, needs: Needs) -> list[Diagnostic]:
    return list(check(needs))


def _await(future: Future[list[Diagnostic]], deadline: float) -> list[Diagnostic]:
    """One check that breaks or hangs must not hide what the others found."""
    try:
        return future.result(max(0, deadline - time.monotonic()))
    except WheelyardError as error:
        return [Diagnostic.of(error)]
    except TimeoutError:
        fix = "look in `dmesg` for a stuck driver or network file system"
        return [Diagnostic("warning", f"no answer within {_PATIENCE_SECONDS} s", fix)]
    except Exception as error:
        fix = "mend what this names, and run `wheelyard doctor` again"
        return [Diagnostic("warning", f"cannot be checked: {type(error).__name__}: {error}", fix)]
