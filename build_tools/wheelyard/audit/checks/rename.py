"""What still points at a variant's old name."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from wheelyard.audit.check import Problem, check, error_if
from wheelyard.audit.lookups import FIX, METADATA_MODULES, stale_lookup
from wheelyard.audit.wheel import AnyWheel
from wheelyard.plan.naming import split_variant


@check("sibling-requirement")
def sibling_requirement(wheel: AnyWheel) -> Iterator[Problem]:
    """Variants install the same files, so a sibling overwrites the wheel that asked for it."""
    if wheel.addon or wheel.is_front:
        return
    # Built elsewhere, NAME-cu12 may also be a plug-in for NAME, with an import name of its own.
    package = wheel.project.replace("-", "_")
    tops = {path.partition("/")[0].partition(".")[0].lower() for path in wheel.contents.members}
    overlaps = wheel.expected.built_here or (wheel.is_renamed and package in tops)
    plain = [("", requirement) for requirement in wheel.required if overlaps]
    for extra, requirement in (*plain, *wheel.optional):
        name = canonicalize_name(requirement.name)
        if name != wheel.name.distribution and wheel.project in (name, split_variant(name)[0]):
            through = f" through the extra `{extra}`" if extra else ""
            yield Problem(
                wheel.metadata_path,
                f"requires the sibling variant {requirement.name}{through}",
                f"require {wheel.name.distribution} itself, or drop the requirement",
                error_if(overlaps or wheel.is_renamed),
            )


@check("version-lookup")
def version_lookup(wheel: AnyWheel) -> Iterator[Problem]:
    """After a rename, `importlib.metadata.version("NAME")` raises PackageNotFoundError."""
    new = wheel.name.distribution
    if not wheel.is_renamed or wheel.project in {canonicalize_name(r.name) for r in wheel.required}:
        return
    for source in wheel.sources.matching(METADATA_MODULES):
        if lookup := stale_lookup(source, wheel.project, new):
            yield Problem(
                source.path,
                f"looks up the distribution {wheel.expected.project} on line {lookup.line}, "
                f"but it is installed as {new}",
                FIX,
                error_if(lookup.is_fatal),
            )
