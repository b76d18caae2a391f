"""The jobs that a project's table asks for."""

import msgspec

from wheelyard.errors import InputError, SettingError
from wheelyard.plan import Job, PlanContext, Selection, admits, plan
from wheelyard.plan.naming import PLAIN_VARIANT
from wheelyard.platforms import Python, this_machine
from wheelyard.project import Project
from wheelyard.project.sdist import Sdist
from wheelyard.redaction import KNOWN
from wheelyard.system.environment import source_date_epoch

_BUILD_SCRIPTS = ("setup.py", "CMakeLists.txt", "meson.build")


def plan_everywhere(project: Project) -> list[Job]:
    """Every job, on the engine that suits it.

    Without a `python` key, any Python that the project admits may be the running one.
    """
    return jobs_of(project, Selection(engine=None), _admitted(project))


def plan_for_machine(project: Project, own: str, target: str) -> list[Job]:
    """Likewise, the jobs for `target`, of each variant that the machine `own` can build."""
    jobs, errors = [], []
    for name in [variant.name for variant in project.config.variants] or [""]:
        try:
            selection = Selection((name,) if name else (), engine=None, machine=target)
            jobs += jobs_of(project, selection, _admitted(project), own)
        except InputError as error:
            errors.append(error)
    if not jobs:
        raise errors[0]
    return jobs


def _admitted(project: Project) -> tuple[Python, ...]:
    pythons = (
        python for python in Python.all_standard() if admits(project.requires_python, python)
    )
    return tuple(pythons) or (Python.running(),)


def jobs_of(
    project: Project, selection: Selection, pythons: tuple[Python, ...], machine: str | None = None
) -> list[Job]:
    """`pythons` serve the variants that name none."""
    scripts = b"\n".join(project.source.read(name) or b"" for name in _BUILD_SCRIPTS)
    context = PlanContext(
        machine or this_machine(),
        pythons,
        project.requires_python,
        project.build_requires,
        scripts.decode(errors="replace"),
    )
    source_date_epoch()  # Refuses a bad value.
    jobs = plan(project.config, selection, context)
    KNOWN.learn("[build-system]", project.build_requires)
    for job in jobs:
        KNOWN.learn("[tool.wheelyard]", msgspec.to_builtins(job.settings))
        # Refuses a `source-root` that does not hold the project.
        project.source_of(job)
        for patch in (path for path in project.patches_of(job) if not path.is_file()):
            raise InputError(
                f"{project.config.file}: patches: {patch} is not a file",
                fix="give its path from the directory of the file that has the table",
            )
    return jobs


def plan_jobs(project: Project, selection: Selection) -> list[Job]:
    """The selected jobs of every machine."""
    return jobs_of(project, selection, (Python.running(),))


def for_this_machine(project: Project, jobs: list[Job]) -> list[Job]:
    """The jobs that can run here, with each SDK that they adopt checked."""
    ours = [job for job in jobs if job.build_machine == this_machine()]
    if not ours:
        raise InputError(
            f"no job is for {this_machine()}",
            fix=f"cross-compile with --machine {jobs[0].target.machine}, or add this machine to "
            "`machines`",
        )
    for job in ours:
        try:
            _check_sdk_roots(project, job)
        except SettingError as error:
            raise error.at(f"{project.config.file}: variant {job.variant}:") from error
    return ours


def _check_sdk_roots(project: Project, job: Job) -> None:
    for key, root in project.sdk_roots(job).items():
        if not root.is_dir():
            fix = "install the SDK there, or correct the path"
            raise SettingError("sdk-root", f"{root} is not a folder", fix=fix)
        if job.sdk and job.sdk.key == key:
            job.sdk.check_installed(root)


def sdist_job(project: Project, jobs: list[Job], machine: str) -> Job | None:
    """The one whose settings the plain sdist is made with: `cpu` if there is one, or the first.

    None where the native engine can run no job, or where all need files above the project.
    """
    usable = [job for job in jobs if job.engine == "native" and job.target.machine == machine]
    sources = ((job, project.source_of(job)) for job in usable)
    usable = [job for job, s in sources if isinstance(s, Sdist) or s.root == s.path]

    def distance(job: Job) -> tuple[bool, bool, int]:
        away = abs(job.python.minor - Python.running().minor)
        return job.variant != PLAIN_VARIANT, job.external_sdk is not None, away

    return min(usable, key=distance, default=None)
