"""Expand the selected variants into a job for each machine and Python."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from wheelyard import accelerators
from wheelyard.accelerators import Sdk, frameworks, installed
from wheelyard.accelerators.arch_lists import check_vendor_keys, with_architectures, with_gpu_archs
from wheelyard.config import Config, Settings, Variant
from wheelyard.errors import InputError, SettingError
from wheelyard.plan.checks import check_distinct, check_languages, check_quarantine, check_sdist
from wheelyard.plan.job import Job
from wheelyard.plan.naming import PLAIN_VARIANT, Family, Naming
from wheelyard.plan.selection import Selection, check_skip, has_jobs, is_skipped, select
from wheelyard.plan.variant_requirements import follow, siblings_of
from wheelyard.platforms import OLDEST_MANYLINUX, Python, Target

_OLDEST_GCC = 8
# The default for a cross build, where the SDK allows it. GCC 11 does not know Grace's cores.
_CROSS_GCC = 14
# The first settles every bound but an exact patch release.
_PATCH_RELEASES = (99, *range(40))


@dataclass(frozen=True)
class PlanContext:
    """What planning must know about the project and this machine."""

    machine: str
    default_pythons: tuple[Python, ...]
    requires_python: SpecifierSet
    build_requires: tuple[str, ...] = ()
    build_scripts: str = ""
    """The text of the project's setup.py and the like."""


def plan(config: Config, selection: Selection, context: PlanContext) -> list[Job]:
    variants = config.variants or (_implicit_variant(config, selection, context),)
    check_vendor_keys(config, variants)
    check_distinct(config, variants)
    check_quarantine(config)
    check_skip(config, variants)
    family = _family(config, variants, selection)
    jobs: list[Job] = []
    # Variants that are not selected are checked too: a mistake should not wait for their turn.
    selected = select(variants, selection)
    for variant in filter(has_jobs, variants):
        narrowed = with_gpu_archs(variant, selection.gpu_archs) if variant in selected else variant
        try:
            for spelled, target, sdk in _targets(config, narrowed, selection, context):
                if variant in selected and selection.machine in (None, target.machine):
                    spelled = _with_cross_gcc(config, spelled, sdk, selection, context)
                    jobs += _jobs(spelled, target, sdk, family, selection, context)
        except SettingError as error:
            is_option = error.key == "gpu-archs" and narrowed is not variant
            raise error.at(
                "option" if is_option else config.place_of(error.key, variant)
            ) from error
    if selection.gpu_archs and all(with_gpu_archs(v, selection.gpu_archs) is v for v in selected):
        raise InputError(
            f"--gpu-archs has no effect on {', '.join(variant.name for variant in selected)}",
            fix="select a variant that has `cuda`, or leave out the option",
        )
    if not jobs:
        names, machine = ", ".join(variant.name for variant in selected), selection.machine
        if machine and all(machine not in (v.settings.machines or [machine]) for v in selected):
            message = f"{config.file}: the `machines` of {names} leave out {machine}"
            raise InputError(message, fix=f'add "{machine}" to that key')
        raise InputError(
            f"{config.file}: `skip` leaves out every job that was selected of {names}",
            fix="choose another --variant or --python, or narrow `skip`",
        )
    return jobs


def skipped_jobs(config: Config, selection: Selection, planned: Job) -> list[tuple[str, Python]]:
    """Each selected variant and Python that `skip` leaves out of the plan that has `planned`."""
    implicit = Variant(planned.variant, planned.settings, frozenset(), planned.variant)
    return [
        (variant.name, python)
        for variant in select(config.variants or (implicit,), selection)
        for python in _pythons(variant, selection, (Python.running(),))
        if is_skipped(variant, python)
    ]


def _pythons(variant: Variant, selection: Selection, default: tuple[Python, ...]) -> list[Python]:
    configured = tuple(map(Python.parse, variant.settings.python))
    return list(dict.fromkeys(selection.pythons or configured or default))


def admits(requires_python: SpecifierSet, python: Python) -> bool:
    """Whether some patch release of `python` meets the requirement."""
    return any(requires_python.contains(f"{python.version}.{patch}") for patch in _PATCH_RELEASES)


def _implicit_variant(config: Config, selection: Selection, context: PlanContext) -> Variant:
    settings = replace(config.common, **selection.releases)
    try:
        sdk = accelerators.select_sdk(settings, context.machine)
    except SettingError as error:
        from_flag = error.key in selection.releases
        raise error.at("option" if from_flag else f"{config.file}: [tool.wheelyard]") from error
    names = [*installed.addons_of(settings), sdk.variant_name if sdk else PLAIN_VARIANT]
    return Variant(names[0], settings, frozenset(), names[0])


def _family(config: Config, variants: tuple[Variant, ...], selection: Selection) -> Family:
    marked = [v for v in variants if v.name != PLAIN_VARIANT and has_jobs(v)]
    addons = [variant.name for variant in marked if variant.settings.naming == "addon"]
    for variant in marked if addons else ():
        if variant.name not in addons:
            message = (
                f"`{variant.name}` would overwrite the wheel that `{addons[0]}` is an add-on to"
            )
            error = SettingError("naming", message, fix='set naming = "addon" for all or for none')
            raise error.at(config.place_of(error.key, variant))
    # What an option makes of a project with no variants is a sibling of its plain build.
    is_asked_for = not config.variants and bool(selection.releases)
    has_plain = is_asked_for or any(v.name == PLAIN_VARIANT and has_jobs(v) for v in variants)
    has_suffix = any(variant.settings.naming == "suffix" for variant in marked)
    return Family(tuple(addons), has_plain, has_suffix and len(marked) + has_plain > 1)


def _targets(
    config: Config, variant: Variant, selection: Selection, context: PlanContext
) -> Iterator[tuple[Variant, Target, Sdk | None]]:
    """For each machine, the variant with all that its frameworks and its SDK decide."""
    written = config.common_keys | variant.own_keys
    settings = frameworks.adapt(
        variant.settings, written, context.build_requires, context.build_scripts
    )
    for machine in dict.fromkeys(settings.machines or [selection.machine or context.machine]):
        target, sdk = _target(settings, machine)
        spelled = with_architectures(settings, sdk)
        yield dataclasses.replace(variant, settings=spelled), target, sdk


def _with_cross_gcc(
    config: Config, variant: Variant, sdk: Sdk | None, selection: Selection, context: PlanContext
) -> Variant:
    if (
        selection.machine in (None, context.machine)
        or "gcc" in config.common_keys | variant.own_keys
    ):
        return variant
    gcc = min(_CROSS_GCC, sdk.newest_gcc if sdk else _CROSS_GCC)
    return dataclasses.replace(variant, settings=replace(variant.settings, gcc=gcc))


def _target(settings: Settings, machine: str) -> tuple[Target, Sdk | None]:
    if settings.gcc < _OLDEST_GCC:
        raise SettingError(
            "gcc", f"GCC {settings.gcc} cannot be had", fix=f"use {_OLDEST_GCC} or later"
        )
    sdk = accelerators.select_sdk(settings, machine)
    if sdk:
        sdk.check_gcc(settings.gcc)
    return Target(settings.manylinux or (sdk.manylinux if sdk else OLDEST_MANYLINUX), machine), sdk


def _jobs(
    variant: Variant,
    target: Target,
    sdk: Sdk | None,
    family: Family,
    selection: Selection,
    context: PlanContext,
) -> Iterator[Job]:
    build_machine = context.machine if selection.machine else target.machine
    if sdk and build_machine != target.machine:
        sdk = sdk.cross_from(build_machine)
    check_languages(variant.settings)
    indexes = {**variant.settings.package_indexes, **selection.package_indexes}
    settings = follow(variant.name, replace(variant.settings, package_indexes=indexes))
    siblings = siblings_of(variant.name, variant.settings)
    naming = Naming(
        variant.name, "addon" if family.addons else settings.naming, selection.build_number
    )
    needs_vendor = installed.missing_sdk_error(settings, sdk, None) or (sdk and sdk.archives)
    recipe = selection.recipe or settings.image.recipe or ("vendor" if needs_vendor else "locked")
    needs_docker = installed.missing_sdk_error(
        settings, sdk, installed.external_sdk_key(settings, sdk)
    )
    engine = selection.engine or ("docker" if needs_docker else "native")
    for python in _pythons(variant, selection, context.default_pythons):
        if is_skipped(variant, python):
            continue
        if not admits(context.requires_python, python):
            raise SettingError(
                "python",
                f"the project requires Python {context.requires_python}, which leaves out {python}",
                fix="choose another with --python or the `python` key",
            )
        job = Job(
            variant=variant.name,
            python=python,
            target=target,
            sdk=sdk,
            naming=naming,
            settings=settings,
            engine=engine,
            recipe=recipe,
            siblings=siblings,
            family=family,
            build_machine=build_machine,
        )
        job.check()
        if settings.sdist:
            check_sdist(job)
        yield job
