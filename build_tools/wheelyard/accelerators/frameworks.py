"""What building against a framework, such as PyTorch, asks of a variant."""

import re
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.accelerators import VENDORS, Vendor
from wheelyard.accelerators.ecosystem import Extensions, ecosystem
from wheelyard.config import Settings
from wheelyard.errors import SettingError


def extended(requirements: Iterable[str]) -> dict[str, Extensions]:
    """The frameworks among `requirements` whose extensions share C++ objects with them."""
    known = ecosystem().frameworks
    # A requirement that still holds a placeholder cannot be parsed.
    written = (re.split(r"[^\w.-]", requirement.strip())[0] for requirement in requirements)
    names = sorted(known.keys() & set(map(canonicalize_name, written)))
    return {name: needs for name in names if (needs := known[name].extensions)}


def standard_headers() -> list[str]:
    """Those in which frameworks refuse an older C++ standard."""
    known = (framework.extensions for framework in ecosystem().frameworks.values())
    return [needs.standard_header for needs in known if needs]


def adapt(
    settings: Settings, written: Collection[str], build_system: Iterable[str], scripts: str
) -> Settings:
    """`settings`, with the defaults that the frameworks among the build requirements call for.

    `written` are the keys that the configuration sets. A project may need a framework without
    linking it, so the C++ runtime is shared unasked only where its `scripts` build an extension.
    """
    for needs in extended([*build_system, *settings.build_requires]).values():
        if "cxx-runtime" not in written and re.search(needs.sign, scripts):
            settings = replace(settings, cxx_runtime="system")
        if settings.cxx_runtime == "system":
            libraries = [*settings.libraries]
            for key, parts in needs.libraries.items():
                libraries += parts if getattr(settings, key) else ()
            manylinux = settings.manylinux or "2_28"
            settings = replace(settings, manylinux=manylinux, libraries=tuple(libraries))
    return settings


def check_releases(settings: Settings, named: Iterable[str], versions: Mapping[str, str]) -> None:
    """Raise SettingError unless the frameworks that the requirements `named` fit the variant.

    `versions` are those of all that is installed. What only another package requires is not linked.
    """
    for name, needs in extended(extended(named).keys() & versions.keys()).items():
        version = Version(versions[name])
        if settings.manylinux == "2014" and version.release >= needs.new_abi_from:
            raise SettingError(
                "manylinux",
                f"{name} {version} uses the std::string of C++11, which manylinux2014 lacks",
                fix='set manylinux = "2_28"',
            )
        for vendor in VENDORS:
            if vendor.keys[0] in needs.indexes and (wanted := getattr(settings, vendor.keys[0])):
                _check_vendor(vendor, wanted.strip(), name, needs, versions)


def _check_vendor(
    vendor: Vendor, wanted: str, name: str, needs: Extensions, versions: Mapping[str, str]
) -> None:
    key, label = vendor.keys[0], Version(versions[name]).local or ""
    index = needs.indexes[key].format(digits=wanted.replace(".", ""))
    elsewhere = f"set package-indexes.{name} to the URL of its own index that ends in /{index}"
    if label in needs.plain_labels:
        message = f"{name} {versions[name]} was built without {vendor.title}"
        raise SettingError(key, message, fix=elsewhere)
    # Its wheels on PyPI have no label, but require the vendor's.
    found = vendor.packages.release_in(label) or vendor.packages.release_among(versions)
    if found and found.partition(".")[0] != wanted.partition(".")[0]:
        raise SettingError(
            key,
            f"{name} {versions[name]} was built for {vendor.title} {found}, and cannot be "
            f"extended with {vendor.title} {wanted}",
            fix=f'set {key} = "{found}"; or {elsewhere}',
        )
