"""The shared libraries that a wheel's own requirements install, and that it need not bundle."""

from pathlib import Path

from wheelyard import accelerators
from wheelyard.audit.distribution import Distribution
from wheelyard.engines.interface import Assignment, Built
from wheelyard.following import name_of, to_sibling
from wheelyard.patterns import matches
from wheelyard.toolchain.build_requirements import declared_requirements
from wheelyard.wheel.archive import open_wheel


def supplied_libraries(work: Assignment, built: Built) -> dict[str, tuple[str, ...]]:
    """Paths under site-packages, by package.

    Only a package that was built against can have been linked to. Of those, the ones that follow
    the variant or have an index of their own count, if the wheel requires them too.
    """
    job = work.job
    if not (named := {*job.siblings.values(), *job.settings.package_indexes}):
        return {}
    if built.requirements:
        at_build = [f"{pin.name}=={pin.version}" for pin in built.requirements.wheels]
    else:
        at_build = [each for each in declared_requirements(work.project, job) if "{" not in each]
    names = sorted(named & _required(work, built.wheel) & set(map(name_of, at_build)))
    return {n: _libraries(work, n, [e for e in at_build if name_of(e) == n]) for n in names}


def _required(work: Assignment, wheel: Path) -> set[str]:
    with open_wheel(wheel) as archive:
        own = [each.name for each in Distribution.read(wheel, archive, None).required]
    added = (each for each in work.job.settings.requires if "extra" not in each.partition(";")[2])
    return {name_of(to_sibling(each, work.job.siblings)) for each in (*own, *added)}


def _libraries(work: Assignment, name: str, requirements: list[str]) -> tuple[str, ...]:
    """Read from an install of its own, since a container's environment is gone by now."""
    site = work.scratch / "supplied" / name
    uv = work.indexes.confine(work.uv, work.indexes.find_all(work.uv, requirements))
    uv.unpack(requirements, site, work.job.python, work.job.platform.machine)
    files = (file for file in site.rglob("lib*.so*") if file.is_file())
    own = (file for file in files if not matches(file.name, accelerators.never_bundled()))
    return tuple(sorted(str(file.relative_to(site)) for file in own))
