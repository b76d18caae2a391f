"""The CUDA release that a project asks for, in its requirements or in its build files."""

import re
from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.version import Version

from wheelyard.accelerators.cuda.facts import facts
from wheelyard.init.project_files import ProjectFiles, package_in

# The last release that compiles for Maxwell to Volta.
_DEFAULT = "12.9"
# PyTorch's wheels on PyPI have this one from 2.11, and an extension must have the same major.
_TORCH_RELEASE = "13.0"
_TORCHES_WITH_IT = [f"2.{minor}.{patch}" for minor in range(11, 40) for patch in range(3)]
_PREFERRED = (_DEFAULT, _TORCH_RELEASE, "11.8")
# As in rmm-cu13, cupy-cuda12x, install_cuda_13.sh, cuda-12.4 and libcudart.so.12.
_MAJOR = re.compile(r"(?i)(?<![a-z])(?:cu|cuda[-_:]?|libcudart\.so\.)(1[1-9])(?:\d|x)?(?![a-z\d])")
# These have the toolkit's own version.
_VERSIONED = re.compile(r"cuda-(toolkit|python|bindings)|nvidia-cuda-(runtime|nvcc|nvrtc)(-cu\d+)?")


def choose_release(
    files: ProjectFiles, build_requires: list[str], oldest: str | None
) -> tuple[str, str | None]:
    """The release, and what asks for it. `oldest` is the least that the build files accept."""
    needed = [*build_requires, *files.dependencies]
    if limits := _on("torch", build_requires):
        return _of_torch(limits), None
    allowed = [name for name in facts().releases if Version(name) >= Version(oldest or "0")]
    reason = f"the build files need CUDA {oldest} or later"
    for text in (text for text in needed if _VERSIONED.fullmatch(package_in(text) or "")):
        limit = Requirement(text).specifier
        fitting = [name for name in allowed if any(f"{name}.{n}" in limit for n in range(200))]
        if limit and fitting:
            allowed, reason = fitting, f"it requires {text}"
    hints = {
        "its requirements": needed,
        "its extras": files.table("project", "optional-dependencies").values(),
        "its cibuildwheel table": [files.table("tool", "cibuildwheel")],
    }
    for place, values in hints.items():
        majors = {int(major) for value in values for major in _MAJOR.findall(str(value))}
        # nvcc 11 is for those who must have it. An old CI file or an extra is no such need.
        majors -= set() if values is needed else {11}
        if named := [name for name in allowed if Version(name).major in majors]:
            release = _best(named)
            return release, f"CUDA {Version(release).major} in {place}"
    usual = _of_torch(limits) if (limits := _on("torch", needed)) else _DEFAULT
    return (
        (usual, None)
        if usual in allowed
        else (_best(allowed) if allowed else oldest or usual, reason)
    )


def _best(releases: list[str]) -> str:
    return next((name for name in _PREFERRED if name in releases), releases[0])


def _on(package: str, requirements: Iterable[str]) -> list[Requirement]:
    return [Requirement(text) for text in requirements if package_in(text) == package]


def _of_torch(limits: list[Requirement]) -> str:
    fits = (all(torch in limit.specifier for limit in limits) for torch in _TORCHES_WITH_IT)
    return _TORCH_RELEASE if any(fits) else _DEFAULT
