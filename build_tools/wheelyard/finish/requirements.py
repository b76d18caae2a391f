"""Add the configured requirements, and those on the vendors' wheels."""

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.finish.work import Work
from wheelyard.following import to_sibling


def add_requirements(work: Work) -> None:
    with work.tree.edit("METADATA") as metadata:
        declared = metadata.get_all("Requires-Dist")
        followed = (to_sibling(each, work.order.siblings) for each in declared)
        requirements = list(dict.fromkeys([*followed, *work.order.requires]))
        if work.order.vendor_requirements:
            # A project that names a vendor's wheel itself has chosen its releases.
            chosen = set(map(_always_required, requirements))
            suppliers = work.suppliers(work.tree.binaries()).values()
            derived = sorted({supplier.requirement for supplier in suppliers})
            requirements += [each for each in derived if _always_required(each) not in chosen]
        if extras := _undeclared_extras(work.order.requires, metadata.get_all("Provides-Extra")):
            metadata.set_all("Provides-Extra", [*metadata.get_all("Provides-Extra"), *extras])
            if metadata.get("Metadata-Version") in ("1.0", "1.1", "1.2"):
                metadata.set_all("Metadata-Version", ["2.1"])
        if requirements != declared:
            metadata.set_all("Requires-Dist", requirements)
            if metadata.get("Metadata-Version") in ("1.0", "1.1"):
                metadata.set_all("Metadata-Version", ["1.2"])


def _undeclared_extras(requires: Iterable[str], declared: list[str]) -> list[str]:
    """pip ignores an extra that the metadata does not declare."""
    markers = " ".join(str(Requirement(each).marker) for each in requires)
    named = set(map(canonicalize_name, re.findall(r'extra == "([^"]+)"', markers)))
    return sorted(named - set(map(canonicalize_name, declared)))


def _always_required(text: str) -> str | None:
    """The required package's name, unless a marker or an extra makes it optional."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    return None if requirement.marker else canonicalize_name(requirement.name)
