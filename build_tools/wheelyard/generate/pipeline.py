"""What a project's pipelines do, in no CI service's words. What cannot work is refused here.

There are no path filters, so a change anywhere in the repository runs the pipeline. One variant's
failure does not stop the others. A variant that needs a vendor image uses the Docker engine
whatever `ci.engine` says, and builds its image in each run unless `image.registry` has it. There is
no sdist job if every variant has a `source-root` above the project, needs a vendor image, or is not
for x86_64.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from wheelyard.config import Config
from wheelyard.config.model import WHOLE_RELEASE, CiSettings, PublishSettings, table_of
from wheelyard.config.placeholders import expand, names_in
from wheelyard.config.values import PAGES_TOKEN, TOKEN
from wheelyard.errors import InputError, SettingError
from wheelyard.generate.plugins import PluginRun, plugin_runs
from wheelyard.generate.windows import WindowsPlan, plan_windows
from wheelyard.plan import Job
from wheelyard.platforms import Python
from wheelyard.project import Project
from wheelyard.project.jobs import plan_for_machine, sdist_job
from wheelyard.project.sdist import Sdist
from wheelyard.redaction import has_credentials

DIRECTORY = ".wheelyard"
"""For the script, the Dockerfiles, and the YAML that a service does not want elsewhere.

setuptools would take a directory with a plain name for a package.
"""
PACKAGES = "dist/packages"
"""Holds one folder for each artifact, under the artifact's name."""
INDEX = "dist/index"
PLUGINS = "dist/plugins"
REPORTS = "dist/reports"
"""Test results and build reports, which are kept after a failure too."""

PYTHON = Python(12)
"""Runs wheelyard in CI, and is built for where a variant names no Python."""
BRANCHES = ("main", "master")
TIMEOUT = 360
"""In minutes: the most that GitHub's and Microsoft's hosted runners allow."""
DOWNLOAD_CACHES = ("packages", "archives", "uv")
COMPILER_CACHE = "ccache"
SOURCE = "WHEELYARD_FROM"
RELEASE = "release"
"""The environment, or Azure's variable group, that holds the secrets of publishing."""
RELEASE_SECRETS = (TOKEN, PAGES_TOKEN)

# The largest matrix that GitHub Actions takes.
_MOST_TARGETS = 256
_WHOLE_PIPELINE_KEYS = (
    *("services", "sdist", "root", "wheelyard", "publish", "check", "plugins"),
    *("branches", "tags", "pull_requests", "schedule", "secrets"),
)
# Labels are the only free text in the YAML, and no service can escape every character there.
_LABEL = re.compile(r"\w[\w .:/=+-]*", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class VariantPlan:
    name: str
    machines: tuple[str, ...]
    engine: str
    default_python: Python | None
    """None where the configuration names the Pythons."""
    test_runner: tuple[str, ...]
    build_runner: tuple[str, ...]
    """Either is empty for the service's own CPU runner."""
    requires_device: bool
    timeout: int | None
    is_crossable: bool
    """Whether an x86_64 machine can build its aarch64 wheels."""


@dataclass(frozen=True)
class CiTarget:
    """A build job, and the job that tests its wheels."""

    variant: VariantPlan
    machine: str

    @property
    def name(self) -> str:
        return f"{self.variant.name}-{self.machine}"

    @property
    def shares_runner_labels(self) -> bool:
        """Whether the variant's labels alone could also pick a runner of another machine."""
        return len(self.variant.machines) > 1


@dataclass(frozen=True)
class Pipeline:
    root: Path
    source: str
    """Like each path here, relative to `root`."""
    config_file: str | None
    """The file given with `--config`."""
    table_file: str | None
    """The file with the table, if there is a table."""
    source_is_sdist: bool
    variants: tuple[VariantPlan, ...]
    wheelyard: str
    settings: CiSettings
    """For the triggers and the time limit."""
    destinations: PublishSettings | None
    """None where the table gives `wheelyard publish` none."""
    publish: str
    """The command of `ci.publish`."""
    check: str
    plugins: tuple[PluginRun, ...]
    windows: tuple[WindowsPlan, ...]
    has_variant_sdists: bool
    makes_sdist: bool
    directory: str
    """That of the script."""

    @property
    def script(self) -> str:
        return f"{self.directory}/stage.sh"

    @property
    def windows_program(self) -> str:
        return f"{self.directory}/compile_on_windows.py"

    @property
    def publishes(self) -> bool:
        return bool(self.destinations or self.publish)

    @property
    def branches(self) -> tuple[str, ...]:
        return BRANCHES if self.settings.branches is None else self.settings.branches

    @property
    def secrets(self) -> tuple[str, ...]:
        """Those that every job gets."""
        return tuple(dict.fromkeys((SOURCE, *self.settings.secrets)))

    @property
    def download_inputs(self) -> tuple[str, ...]:
        """The files that decide what a job downloads."""
        return "**/wheelyard.lock", "**/pyproject.toml", self.script

    def command(self, *arguments: str) -> str:
        """Through bash, so that a checkout without the executable bit works too."""
        return " ".join(("bash", self.script, *arguments))

    @property
    def targets(self) -> list[CiTarget]:
        return [CiTarget(plan, machine) for plan in self.variants for machine in plan.machines]

    @property
    def plugin_targets(self) -> list[CiTarget]:
        return [target for target in self.targets if self.plugins_of(target)]

    def plugins_of(self, target: CiTarget) -> list[PluginRun]:
        wanted = (target.variant.name, target.machine)
        return [run for run in self.plugins if (run.variant, run.machine) == wanted]


def plan_pipeline(project: Project, jobs: Sequence[Job]) -> Pipeline:
    config, is_sdist = project.config, isinstance(project.source, Sdist)
    if is_sdist and project.config_file is None:
        raise InputError(
            "files cannot be generated into an sdist",
            fix="give --config FILE: `ci.root` then starts from that file's folder",
        )
    config.refuse_in_variants("ci", _WHOLE_PIPELINE_KEYS, "pipeline")
    config.refuse_in_variants("publish", WHOLE_RELEASE, "release")
    destinations = config.common.publish
    names = dict.fromkeys(job.variant for job in jobs)
    crossable = _crossable(project, jobs)
    variants = [
        _variant(project, [job for job in jobs if job.variant == name], crossable) for name in names
    ]
    try:
        _check_size(variants)
        root = _root(project)
        source = _relative(project.source.path, root)
        config_file = (
            _relative(project.config_file.resolve(), root) if project.config_file else None
        )
        for job in jobs:
            _check_source_root(project, job, root)
        _check_triggers(config.common.ci, destinations)
        has_table = config.variants or config.common_keys
        return Pipeline(
            root=root,
            source=source,
            config_file=config_file,
            table_file=config_file or (str(Path(source, "pyproject.toml")) if has_table else None),
            source_is_sdist=is_sdist,
            variants=tuple(variants),
            wheelyard=_wheelyard_source(config.common.ci.wheelyard or "", root),
            settings=config.common.ci,
            destinations=destinations if destinations.url or destinations.pages else None,
            publish=_publishable("ci.publish", config.common.ci.publish or ""),
            check=_publishable("ci.check", config.common.ci.check or ""),
            plugins=_plugins(project, jobs, root),
            windows=tuple(_windows(project, jobs, root)),
            has_variant_sdists=any(job.settings.sdist for job in jobs),
            makes_sdist=config.common.ci.sdist
            and bool(is_sdist or sdist_job(project, [*jobs], "x86_64")),
            directory="pipelines" if (root / "pipelines/stage.sh").exists() else DIRECTORY,
        )
    except SettingError as error:
        raise error.at(f"{config.file}: [tool.wheelyard]") from error


def _plugins(project: Project, jobs: Sequence[Job], root: Path) -> tuple[PluginRun, ...]:
    hosts = [job for job in jobs if job.settings.python or job.python == _default_python(job, jobs)]
    folders = (root / _path("ci.plugins", plugin) for plugin in project.config.common.ci.plugins)
    sources = dict.fromkeys(_relative(folder.resolve(), root) for folder in folders)
    return tuple(run for path in sources for run in plugin_runs(root, path, project.name, hosts))


def _windows(project: Project, jobs: Sequence[Job], root: Path) -> Iterator[WindowsPlan]:
    config = project.config
    wanted = [job for job in jobs if job.settings.ci.windows]
    if wanted and {"github", "azure"}.isdisjoint(config.common.ci.services or ["github"]):
        message = "has jobs only on GitHub and Azure"
        raise SettingError("ci.windows", message, fix="add one of them to `ci.services`")
    for name in dict.fromkeys(job.variant for job in wanted):
        own = [job for job in wanted if job.variant == name]
        own = [job for job in own if job.settings.python or job.python == _default_python(job, own)]
        try:
            yield plan_windows(project, own, root, _runner(config, own[0], "windows_runner"))
        except SettingError as error:
            raise error.at(f"{config.file}: variant {name}:") from error


def _check_triggers(ci: CiSettings, destinations: PublishSettings) -> None:
    if not ci.tags and (ci.publish or destinations.url or destinations.pages):
        raise SettingError("ci.tags", "is empty, and only a tag publishes", fix='give "v*" or "*"')


def _check_size(variants: Sequence[VariantPlan]) -> None:
    if (count := sum(len(variant.machines) for variant in variants)) > _MOST_TARGETS:
        message = f"gives {count} pairs of a variant and a machine, and GitHub runs {_MOST_TARGETS}"
        raise SettingError("variants", message, fix="leave some out with `skip`")


def _crossable(project: Project, jobs: Sequence[Job]) -> set[str]:
    with suppress(InputError):
        if any(job.target.machine == "aarch64" for job in jobs):
            return {job.variant for job in plan_for_machine(project, "x86_64", "aarch64")}
    return set()


def _variant(project: Project, jobs: list[Job], crossable: set[str]) -> VariantPlan:
    settings = jobs[0].settings
    asks_for_image = settings.sdk_root is None and settings.image.recipe == "vendor"
    needs_image = asks_for_image or any(job.engine == "docker" for job in jobs)
    engine = "docker" if needs_image else settings.ci.engine
    runner = _runner(project.config, jobs[0], "runner")
    builder = _runner(project.config, jobs[0], "build_runner")
    # A CI service's hosted runners do not have the SDK that `sdk-root` points to.
    has_external_sdk = engine == "native" and settings.sdk_root is not None
    return VariantPlan(
        name=jobs[0].variant,
        machines=tuple(dict.fromkeys(job.target.machine for job in jobs)),
        engine=engine,
        default_python=None if settings.python else _default_python(jobs[0], jobs),
        test_runner=runner,
        build_runner=builder or (runner if has_external_sdk else ()),
        requires_device=bool(runner and jobs[0].sdk),
        timeout=settings.ci.timeout,
        is_crossable=engine == "native" and jobs[0].variant in crossable,
    )


def _runner(config: Config, job: Job, key: str) -> tuple[str, ...]:
    labels = tuple(dict.fromkeys(map(job.expand, getattr(job.settings.ci, key))))
    for label in labels:
        if not _LABEL.fullmatch(label):
            own = [variant for variant in config.variants if variant.name == job.variant]
            inherited = getattr(job.settings.ci, key) == getattr(config.common.ci, key)
            table = "[tool.wheelyard]" if inherited else table_of(own[0].table)
            raise SettingError(
                f"ci.{key.replace('_', '-')}",
                f"{label!r} is not a label that every CI service reads as text",
                fix="start it with a letter or digit, and use only those, spaces and _ . : / = + -",
            ).at(f"{config.file}: {table}")
    return labels


def _default_python(job: Job, jobs: Sequence[Job]) -> Python:
    """Of those that the project admits and `skip` leaves for this job's variant, the nearest."""
    planned = [other.python for other in jobs if other.variant == job.variant]
    return min(planned, key=lambda python: abs(python.minor - PYTHON.minor))


def _check_source_root(project: Project, job: Job, root: Path) -> None:
    source = project.source_of(job)
    folder = source.path if isinstance(source, Sdist) else source.root
    if not folder.is_relative_to(root):
        raise SettingError(
            "ci.root",
            f"`source-root` is {folder}, which lies outside {root}, so a checkout would lack it",
            fix=f'give the repository\'s root, such as "{relpath(folder, project.config_folder)}"',
        )


def _root(project: Project) -> Path:
    root = (project.config_folder / _path("ci.root", project.config.common.ci.root)).resolve()
    if not root.is_dir():
        raise SettingError(
            "ci.root", f"{root} is not a folder", fix="give the repository's root, such as `..`"
        )
    return root


def _relative(path: Path, root: Path) -> str:
    if not path.is_relative_to(root):
        raise SettingError(
            "ci.root",
            f"{path} lies outside {root}, so a checkout would lack it",
            fix="give the root of a repository that holds the source and its configuration",
        )
    relative = str(path.relative_to(root))
    if not relative.isprintable():
        raise InputError(f"the path {relative!r} holds a control character", fix="rename it")
    return relative


def _wheelyard_source(written: str, root: Path) -> str:
    source = _path("ci.wheelyard", written)
    if source and "://" not in source and not (root / source).exists():
        raise SettingError(
            "ci.wheelyard",
            f"`{source}` is neither a URL nor a path from {root}",
            fix="wheelyard is not installed by name: give git+https://HOST/PATH@REF, or a path",
        )
    return source


def _path(key: str, written: str) -> str:
    if "variant" in names_in(written):
        message = "applies to the whole pipeline, so it cannot hold `{variant}`"
        raise SettingError(key, message, fix="remove the placeholder")
    return _publishable(key, expand(written, {}))


def _publishable(key: str, text: str) -> str:
    if found := _CONTROL.search(text):
        raise SettingError(key, f"holds the control character {found[0]!r}", fix="remove it")
    if has_credentials(text):
        raise SettingError(
            key,
            "holds a password or token, which the pipelines would publish",
            fix="keep it in a secret variable of the CI service: WHEELYARD_FROM, or one that the "
            "command names",
        )
    return text
