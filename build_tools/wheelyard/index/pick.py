"""Give the chooser what it needs of an index, for `wheelyard pick` and for the index's own copy.

Among the wheels that can run on the machine, the chooser prefers, in this order:
- a final version, unless `--pre` is given;
- the wheel that serves the most GPUs;
- the newest version, so a retired variant wins only if no current one runs;
- the wheel that makes pip replace the fewest installed packages, such as PyTorch;
- machine code over PTX, and then the newest CUDA;
- a variant that is named for its CUDA over one such as `tensorrt`, and then the shortest name.

It looks only for NVIDIA's GPUs. It asks libcuda, which obeys CUDA_VISIBLE_DEVICES, and falls back
on nvidia-smi, which does not.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.accelerators import devices
from wheelyard.errors import InputError, WheelyardError, choose_from
from wheelyard.index import chooser, variants
from wheelyard.index.catalogue import File
from wheelyard.index.chooser import Choice, Machine, Offer
from wheelyard.index.layout import link_to
from wheelyard.index.location import Index

SCRIPT = "pick.py"

_Key = TypeVar("_Key", bound=Any)


def pick(index: Index, name: str, *, pre: bool = False, machine: Machine | None = None) -> Choice:
    offers = offers_of([file for file in index.files if file.yanked is None])
    if not (wheels := chooser.wheels_named(offers, name)):
        projects = sorted({offer.project for offer in offers if offer.is_variant})
        fix = choose_from(canonicalize_name(name), projects)
        message = f"{index.root} has no wheel of `{name}`"
        raise InputError(message, fix=fix if projects else "add wheels with `wheelyard index`")
    try:
        machine = machine or Machine.running(wheels, _probes())
        return chooser.choose(offers, wheels, index.root, machine, pre)
    except chooser.NoChoiceError as error:
        message, detail, fix = error.args
        raise WheelyardError(message, detail=detail, fix=fix) from error


def script_files(offers: Sequence[Offer]) -> dict[str, bytes]:
    """The index's own chooser, after its data."""
    source, empty = Path(chooser.__file__).read_text(), "PROBES: dict[str, str] = {}"
    script = source.replace(empty, empty.replace("{}", ascii(_probes())))
    return {chooser.OFFERS: msgspec.json.encode(offers), SCRIPT: script.encode()}


def _probes() -> dict[str, str]:
    return {vendor: file.read_text() for vendor, file in devices.PROBES.items()}


def offers_of(files: Sequence[File]) -> list[Offer]:
    """One for each file, in their order."""
    releases = _places(file.release for file in files)
    versions, builds = _places(f.version for f in files), _places(f.build for f in files)
    named, wheels = defaultdict(list), defaultdict[object, list[File]](list)
    for place, file in enumerate(files):
        named[file.name].append(place)
        for group in (file.project, (file.name, file.variant)) if file.is_wheel else ():
            wheels[group].append(file)
    last = {group: variants.last_release(members) for group, members in wheels.items()}

    @cache
    def retirement(name: str, variant: str, project: str) -> str:
        if not variants.is_retired(wheels[name, variant], wheels[project]):
            return ""
        own, newest = last[name, variant], last[project]
        return f"{variant} is retired: its last release is {own}, the project's {newest}"

    def needs(requirements: list[Requirement]) -> Iterator[tuple[str, str, str, list[int]]]:
        for requirement in requirements:
            name, admits = canonicalize_name(requirement.name), requirement.specifier.contains
            if name in named and not requirement.url:
                fitting = [at for at in named[name] if admits(files[at].version, prereleases=True)]
                yield name, str(requirement.marker or ""), str(requirement), fitting

    def offer(file: File) -> Offer:
        requirements, own = list(map(Requirement, file.requires)), (file.name, file.variant)
        is_accelerated = variants.needs_accelerator(file)
        return Offer(
            filename=file.filename,
            link=link_to(file, ""),
            name=file.name,
            project=file.project,
            variant=file.variant,
            version=str(file.version),
            is_pre=file.version.is_prerelease,
            order=(releases[file.release], versions[file.version], builds[file.build]),
            tags=sorted(map(str, file.tags)),
            requires_python=file.requires_python,
            is_variant=file.is_wheel and file.role != "empty-front",
            is_exclusive=is_accelerated and file.naming != "suffix",
            vendor=(variants.vendor_of(file) or "") if is_accelerated else None,
            has_code=file.devices is not None,
            routes=_routes(file),
            newest_gpu=devices.newest_gpu(),
            sdk=variants.sdk_release(file),
            preference=variants.preference(file),
            pins={
                canonicalize_name(r.name): str(r.specifier) for r in requirements if not r.marker
            },
            needs=list(needs(requirements)),
            last=releases[last.get(own, file.release)],
            retirement=retirement(*own, file.project) if file.is_wheel else "",
        )

    return list(map(offer, files))


def _places(keys: Iterable[_Key]) -> dict[_Key, int]:
    return {key: place for place, key in enumerate(sorted(set(keys)))}


def _routes(file: File) -> dict[str, tuple[bool, str, str]]:
    if (vendor := variants.vendor_of(file)) is None:
        return {}
    routes = devices.routes(file.devices, file.releases.get(vendor))
    by_key = {"later" if n > devices.newest_gpu() else str(n): route for n, route in routes.items()}
    floors = [variants.release_driver(file), file.devices.oldest_driver if file.devices else None]
    by_key["any"] = devices.Route(False, max(filter(None, floors), key=Version))
    return {
        key: (route.native, route.oldest_driver, devices.release_of_driver(route.oldest_driver))
        for key, route in by_key.items()
    }
