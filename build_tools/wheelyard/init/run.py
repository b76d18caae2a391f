"""Give a project its first `[tool.wheelyard]` table."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.accelerators.frameworks import extended
from wheelyard.config import parse_toml, read_config
from wheelyard.errors import InputError
from wheelyard.init.cibuildwheel import import_cibuildwheel_config
from wheelyard.init.cuda import cmake, propose_variants
from wheelyard.init.imports import propose_build_requirements, propose_requirements
from wheelyard.init.languages import propose_languages
from wheelyard.init.project_files import ProjectFiles
from wheelyard.init.proposal import Proposal, merge, render, with_table, write
from wheelyard.plan import Job, Selection, admits
from wheelyard.platforms import Python
from wheelyard.project import Project
from wheelyard.project.git import Repository
from wheelyard.project.jobs import plan_jobs

_NEW_FILE = (
    "pyproject.toml is new, and has no [build-system], so the backend stays the same; "
    "but pip before 25.3 isolates the build of any project that has the file"
)
_SERVICE_FILES = {
    "github": ".github/workflows",
    "azure": "*azure-pipelines*",
    "gitlab": ".gitlab-ci.yml",
}


@dataclass(frozen=True)
class InitResult:
    proposal: Proposal
    table: str
    jobs: list[Job]


def init_project(folder: Path) -> InitResult | None:
    """Write the table into pyproject.toml. Returns None if the project already has one."""
    files = _read_project_files(folder)
    if "wheelyard" in files.table("tool"):
        return None
    proposal = Proposal()
    import_cibuildwheel_config(files, proposal)
    _propose_backend(files, proposal)
    _propose_python(files, proposal)
    propose_languages(files, proposal)
    propose_variants(files, proposal)
    propose_requirements(files, proposal)
    _propose_services(files, proposal)
    file = folder / "pyproject.toml"
    if not file.exists():
        proposal.warnings.append(_NEW_FILE)
    table = render(proposal)
    before = files.project.source.read(file.name) or b""
    text = with_table(before.decode(), table, file)
    config = read_config(parse_toml(text.encode(), str(file)), str(file))
    jobs = plan_jobs(replace(files.project, config=config), Selection())
    proposal.warnings += files.project.warnings(jobs)
    write(file, text)
    return InitResult(proposal, table, jobs)


def _read_project_files(folder: Path) -> ProjectFiles:
    if folder.is_file():
        raise InputError(
            f"{folder} is a file, and `init` edits a project's folder",
            fix="give the folder; unpack an sdist first, or build it as it is with --config",
        )
    fix = "run `wheelyard init` in the folder that `pip install` would be given"
    file = folder / "pyproject.toml"
    pyproject = parse_toml(file.read_bytes() if file.is_file() else b"", str(file))
    has_only_tools = pyproject.keys() <= {"tool", "dependency-groups"}
    has_setup = (folder / "setup.py").is_file() or (pyproject and (folder / "setup.cfg").is_file())
    if folder.is_dir() and has_only_tools and not has_setup:
        message = (
            f"{folder} has no setup.py, and no pyproject.toml with [build-system] or [project]"
        )
        raise InputError(message, fix=fix)
    return ProjectFiles(folder.resolve(), pyproject, Project.open(folder))


def _propose_backend(files: ProjectFiles, proposal: Proposal) -> None:
    proposal.found.append(f"the build backend {files.backend}")
    if not files.script.is_readable:
        proposal.warnings.append(
            "setup.py is not Python that wheelyard can parse, and was not read"
        )
    propose_build_requirements(files, proposal)
    if missing := [name for name in cmake.python_packages(files) if not files.requires(name)]:
        proposal.found.append(f"CMake needs {', '.join(missing)}, which is not declared")
        merge(proposal.common, {"build-requires": missing})
    for name in extended(
        [*files.project.build_requires, *proposal.common.get("build-requires", ())]
    ):
        proposal.found.append(f"{name} among the build's needs, whose C++ runtime is shared")
        proposal.common["cxx-runtime"] = "system"
        if proposal.common.get("manylinux") == "2014":
            proposal.common["manylinux"] = "2_28"
            proposal.warnings.append(
                f"`manylinux` is 2_28, not 2014, since a recent {name} needs that"
            )


def _propose_python(files: ProjectFiles, proposal: Proposal) -> None:
    """Set `python` if `requires-python` excludes the running Python, which is the default."""
    admitted = [python for python in Python.all_standard() if admits(files.requires_python, python)]
    if admitted and not admits(files.requires_python, Python.running()):
        nearest = min(admitted, key=lambda python: abs(python.minor - Python.running().minor))
        proposal.common.setdefault("python", [str(nearest)])


def _propose_services(files: ProjectFiles, proposal: Proposal) -> None:
    repository = Repository.around(files.folder)
    top = repository.top if repository else files.folder
    if services := [name for name, sign in _SERVICE_FILES.items() if any(top.glob(sign))]:
        proposal.found.append(f"CI files for {', '.join(services)}")
    elif repository and (remote := repository.remote_url("origin")):
        host = re.sub(r"^(\w+://)?([^/@]*@)?|[:/].*", "", remote)
        if services := [name for name in _SERVICE_FILES if name in host.split(".")]:
            proposal.found.append(f"a remote on {host}")
    if services:
        merge(proposal.common, {"ci": {"services": services}})
