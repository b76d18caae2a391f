"""What the Windows jobs do for each variant, and the program that compiles there.

The build follows `python`, `cuda`, `libraries`, `gpu-archs`, `environment`, `config-settings`,
`build-requires` and `package-indexes`. CUDA before 12.4 gets the toolset of Visual Studio 2019, and
later versions get that of 2022.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os.path import relpath
from pathlib import Path
from typing import Any

import msgspec

from wheelyard import accelerators
from wheelyard.accelerators import installed
from wheelyard.config.placeholders import names_in
from wheelyard.config.values import strings_in
from wheelyard.errors import SettingError
from wheelyard.lock.archives import SITE
from wheelyard.lock.specs import MIRROR, TOOLS
from wheelyard.plan import Job
from wheelyard.plan.variant_requirements import name_of
from wheelyard.platforms.languages import package_name
from wheelyard.platforms.windows import WINDOWS
from wheelyard.project import Project
from wheelyard.project.sdist import Sdist
from wheelyard.redaction import has_credentials

IMAGE = "windows-2022"
"""The hosted runner. It has Visual Studio 2022, with the toolset of 2019 too, and Git's bash."""
_DIRECTORY = "dist/windows"
_PROGRAM = Path(__file__).with_name("inside") / "compile_on_windows.py"
_FOLDERS = {"project": "\0project\0", "prefix": "\0prefix\0"}
_FIX = "set ci.windows = false for this variant"


@dataclass(frozen=True)
class WindowsPlan:
    variant: str
    linux_target: str
    """The job whose wheels tell the requirements on Linux."""
    test_runner: tuple[str, ...]
    requires_device: bool
    timeout: int | None
    settings: dict[str, Any]
    """What the compiling program is told."""

    @property
    def name(self) -> str:
        return f"{self.variant}-{WINDOWS.tag}"


def raw_directory(variant: str) -> str:
    """For the wheels from before their repair."""
    return f"{_DIRECTORY}/raw-{variant}"


def kit_directory(variant: str) -> str:
    return f"{_DIRECTORY}/kit-{variant}"


def plan_windows(
    project: Project, jobs: Sequence[Job], root: Path, runner: tuple[str, ...]
) -> WindowsPlan:
    """`jobs` are one variant's, with one Python if it names none. Raises SettingError."""
    job, settings = jobs[0], jobs[0].settings
    _check(project, job)
    pythons = [other.python.abi for other in jobs if not other.python.free_threaded]
    if not pythons:
        raise SettingError(
            "ci.windows", "leaves out free-threaded Pythons, and so every job", fix=_FIX
        )
    toolkits = (vendor.dlls.toolkit(job.sdk) for vendor in accelerators.VENDORS if job.sdk)
    source = project.source_of(job)

    def expand(text: str) -> str:
        return job.expand(text, **_FOLDERS)

    described = {
        "pythons": list(dict.fromkeys(pythons)),
        "sdk": msgspec.to_builtins(next(filter(None, toolkits), None)),
        "environment": {name: expand(text) for name, text in settings.environment.items()},
        "config_settings": {
            key: list(map(expand, [value] if isinstance(value, str) else value))
            for key, value in settings.config_settings.items()
        },
        "installs": [list(map(expand, words)) for words in _installs(project, job)],
        "before_build": expand(settings.before_build or ""),
        "source_root": "." if isinstance(source, Sdist) else relpath(source.root, root),
        "out": raw_directory(job.variant),
    }
    if has_credentials(json.dumps(described)):
        message = "would write a password or token of the table into a generated file"
        raise SettingError("ci.windows", message, fix="keep it in a variable of `ci.secrets`")
    linux = f"{job.variant}-{job.target.machine}"
    return WindowsPlan(
        job.variant, linux, runner, bool(runner and job.sdk), settings.ci.timeout, described
    )


def _check(project: Project, job: Job) -> None:
    """Refuse what the Linux jobs would follow and the Windows job could not."""
    settings = job.settings
    texts = [
        *settings.environment.values(),
        *settings.config_settings.values(),
        *settings.build_requires,
        settings.before_build or "",
    ]
    lacking = {
        **dict.fromkeys(installed.addons_of(settings), True),
        "packages": any(package_name(spec) not in TOOLS for spec in settings.packages),
        "{toolchain}": any("toolchain" in names_in(text) for text in strings_in(texts)),
        "package-indexes": any(
            not url.startswith("http") for url in settings.package_indexes.values()
        ),
        "patches": bool(settings.patches),
        "before-build": bool(settings.before_build) and isinstance(project.source, Sdist),
    }
    for key in (key for key, is_used in lacking.items() if is_used):
        raise SettingError(
            "ci.windows", f"the Windows job cannot provide this variant's `{key}`", fix=_FIX
        )


def _installs(project: Project, job: Job) -> list[list[str]]:
    """The arguments of each `pip install` before the build. None, if isolation serves."""
    settings = job.settings
    if not (settings.build_requires or settings.package_indexes):
        return []
    wanted = [*project.build_requires, *settings.build_requires]
    own = [
        ["--no-deps", "--index-url", url, *named]
        for name, url in settings.package_indexes.items()
        if (named := [text for text in wanted if name_of(text) == name])
    ]
    return [*own, [*wanted, "ninja"]]


def program(plans: Sequence[WindowsPlan], source: str) -> str:
    series = ".".join(version("cibuildwheel").split(".")[:2])
    facts = {
        "source": source,
        "site": SITE,
        "mirror_variable": MIRROR,
        "cibuildwheel": f"cibuildwheel=={series}.*",
        "variants": {plan.variant: plan.settings for plan in plans},
    }
    # JSON escapes every double quote in a text, so three in a row cannot occur.
    data, empty = json.dumps(facts, indent=2), "FACTS: dict[str, Any] = {}"
    return _PROGRAM.read_text().replace(
        empty, empty.replace("{}", f'json.loads(r"""\n{data}\n""")')
    )
