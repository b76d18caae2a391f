"""Which jobs run: those that the command line selects, less those that `skip` leaves out."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from wheelyard.accelerators import VENDORS
from wheelyard.config import Config, Variant
from wheelyard.config.model import table_of
from wheelyard.errors import InputError, SettingError, choose_from
from wheelyard.patterns import matches
from wheelyard.plan.job import Engine, Recipe, job_name, releases_of
from wheelyard.platforms import Python


@dataclass(frozen=True)
class Selection:
    """What the command line narrows or overrides."""

    variants: tuple[str, ...] = ()
    pythons: tuple[Python, ...] = ()
    cuda: str | None = None
    build_number: str | None = None
    engine: Engine | None = "native"
    """None leaves it to each job: native, unless that cannot work."""
    recipe: Recipe | None = None
    package_indexes: Mapping[str, str] = field(default_factory=dict)
    machine: str | None = None
    """Only this machine's jobs, which any other machine then cross-compiles."""
    gpu_archs: tuple[str, ...] = ()
    """In place of the key's value, in each selected variant that compiles for a GPU."""

    @property
    def releases(self) -> dict[str, str]:
        """The SDK releases that options ask for, under the keys that select them."""
        given = {vendor.keys[0]: getattr(self, vendor.keys[0], None) for vendor in VENDORS}
        return {key: release for key, release in given.items() if release}


def select(variants: tuple[Variant, ...], selection: Selection) -> list[Variant]:
    names = [variant.name for variant in variants]
    for name in selection.variants:
        if name not in names:
            raise InputError(
                f"there is no variant `{name}`: the project has {', '.join(names)}",
                fix=choose_from(name, names),
            )
    chosen = [variant for variant in variants if variant.name in (selection.variants or names)]
    titles = {vendor.keys[0]: vendor.title for vendor in VENDORS}
    for key, release in selection.releases.items():
        chosen = [
            variant for variant in chosen if releases_of(variant.settings).get(key) == release
        ]
        if not chosen:
            raise InputError(
                f"none of {', '.join(selection.variants or names)} uses {titles[key]} {release}",
                fix=f'declare a variant with {key} = "{release}", or leave out --{key}',
            )
    return chosen


def check_build_number(text: str) -> str:
    if not re.fullmatch(r"[0-9][A-Za-z0-9_.]*", text):
        raise InputError(
            f"`{text}` is not a build number", fix="start it with a digit, and use no `-`"
        )
    return text


def is_skipped(variant: Variant, python: Python) -> bool:
    return _covers(variant.settings.skip, variant, python)


def has_jobs(variant: Variant) -> bool:
    return not all(is_skipped(variant, python) for python in _pythons(variant))


def check_skip(config: Config, variants: tuple[Variant, ...]) -> None:
    """A pattern that matches nothing is a mistake that would build what it was meant to stop."""
    reach: dict[tuple[str, str], list[tuple[Variant, Python]]] = defaultdict(list)
    for variant in variants:
        for pattern in variant.settings.skip:
            jobs = [(variant, python) for python in _pythons(variant)]
            reach[config.place_of("skip", variant), pattern] += jobs
    for (place, pattern), jobs in reach.items():
        if not any(_covers([pattern], *job) for job in jobs):
            names = [job_name(variant.name, python) for variant, python in jobs]
            fix = f"match whole names, with `*` for any part; {choose_from(pattern, names)}"
            for other in variants:
                if any(_covers([pattern], other, python) for python in _pythons(other)):
                    fix = f"move it to the `skip` of {table_of(other.table)}, which it matches"
            raise SettingError("skip", f"`{pattern}` matches no job", fix=fix).at(place)
    if not any(map(has_jobs, variants)):
        error = SettingError("skip", "leaves out every job", fix="narrow its patterns")
        raise error.at(config.place_of("skip", variants[0]))


def _covers(patterns: Collection[str], variant: Variant, python: Python) -> bool:
    """A variant's name stands for all its jobs."""
    return matches(job_name(variant.name, python), patterns) or matches(variant.name, patterns)


def _pythons(variant: Variant) -> list[Python]:
    """Without a `python` key, any Python may be the running one."""
    return [*map(Python.parse, variant.settings.python)] or Python.all()
