"""Find CUDA in a project's build files, and propose the variants."""

from wheelyard.accelerators.cuda.facts import facts
from wheelyard.accelerators.cuda.missing import libraries_among
from wheelyard.audit.lookups import lookups_in_source
from wheelyard.init.cuda import cmake, meson, setuptools
from wheelyard.init.cuda.headers import included_libraries
from wheelyard.init.cuda.release import choose_release
from wheelyard.init.cuda.usage import CudaUsage
from wheelyard.init.project_files import ProjectFiles
from wheelyard.init.proposal import Proposal, TomlTable
from wheelyard.plan.naming import PLAIN_VARIANT


def propose_variants(files: ProjectFiles, proposal: Proposal) -> None:
    usage = cmake.find(files) or meson.find(files) or setuptools.find(files)
    if usage is None:
        proposal.found.append("no CUDA in the build files")
        proposal.variants[PLAIN_VARIANT] = {}
        return
    optional = f"switched by {usage.switch}" if usage.switch else "used where it is found"
    how = "with no build that does without" if usage.cpu is None else optional
    proposal.found.append(f"CUDA at {usage.place}, {how}")
    build_requires = [*files.project.build_requires, *proposal.common.get("build-requires", ())]
    release, reason = choose_release(files, build_requires, usage.oldest)
    proposal.found += filter(None, [reason])
    own: TomlTable = {"cuda": release}
    policy = facts().majors[int(release.partition(".")[0])].manylinux
    if proposal.common.get("manylinux", policy) != policy:
        own["manylinux"] = policy
    if libraries := _libraries(usage, files, proposal):
        own["libraries"] = libraries
    if usage.cpu is not None:
        proposal.variants[PLAIN_VARIANT] = _after_common(usage.cpu, proposal.common)
        proposal.common["naming"] = "addon"
    name = "cuda" + release.replace(".", "")
    if lookup := next(lookups_in_source(files.folder, files.project.name, f"-{name}"), None):
        proposal.found.append(f"{lookup.path} looks up {lookup.name}, so that name must stay")
        proposal.common["naming"] = "addon"
    proposal.variants[name] = own | _after_common(usage.cuda, proposal.common)


def _libraries(usage: CudaUsage, files: ProjectFiles, proposal: Proposal) -> list[str]:
    """Those that are linked or included, and those that auditwheel was told to leave out."""
    included = set().union(*map(included_libraries, {files.folder, usage.sources or files.folder}))
    excluded = proposal.common.pop("system-libraries", [])
    # As `system-libraries`, these would lose the requirements that install them.
    stems = {name: name.partition(".so")[0].removeprefix("lib").rstrip("*") for name in excluded}
    ours = [
        name
        for name, stem in stems.items()
        if stem in ("cuda", "cudart") or libraries_among([stem])
    ]
    if others := [name for name in excluded if name not in ours]:
        proposal.common["system-libraries"] = others
    if ours:
        keys = ["system-libraries"] * bool(others)
        proposal.carried["repair-wheel-command"] = [*keys, "libraries"]
    return sorted({*usage.libraries, *included, *libraries_among(map(stems.__getitem__, ours))})


def _after_common(own: TomlTable, common: TomlTable) -> TomlTable:
    """A variant's entry replaces the common one, so a list of arguments must repeat it."""
    earlier = common.get("environment", {}).get("CMAKE_ARGS")
    if earlier and "CMAKE_ARGS" in (variables := own.get("environment", {})):
        variables["CMAKE_ARGS"] = f"{earlier} {variables['CMAKE_ARGS']}"
    earlier = common.get("config-settings", {}).get("setup-args")
    if earlier and "setup-args" in (settings := own.get("config-settings", {})):
        settings["setup-args"][:0] = earlier if isinstance(earlier, list) else [earlier]
    return own
