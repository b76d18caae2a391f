"""`gpu-archs` as placeholders, and the refusal of a vendor's keys where nothing reads them."""

import dataclasses
import re
from collections.abc import Iterator

from msgspec.structs import replace

from wheelyard.accelerators import VENDORS
from wheelyard.accelerators.cuda import architectures
from wheelyard.accelerators.cuda.architectures import Architecture
from wheelyard.accelerators.interface import Sdk
from wheelyard.config import Config, Settings, Variant
from wheelyard.config.placeholders import GPU_ARCHS, fill, fill_command, names_in
from wheelyard.config.values import strings_in
from wheelyard.errors import SettingError

_AMD_TARGET = re.compile(r"gfx([0-9a-f]{3,4}|\d+(-\d+)?-generic)(:[a-z]+[+-])*")


def with_architectures(settings: Settings, sdk: Sdk | None) -> Settings:
    """`settings` with the architectures spelled out wherever a key asks for them."""
    if (use := next(_uses(settings), None)) is None:
        return settings
    if sdk is None and settings.rocm is None:
        key, name = use
        raise SettingError(
            key,
            f"`{{{name}}}` has no value in a variant with neither `cuda` nor `rocm`",
            fix="move it into the tables of the variants that have a GPU",
        )
    lists = _for_nvidia(sdk) if sdk else _for_amd(settings.gpu_archs)
    values = dict(zip(GPU_ARCHS, lists, strict=True))
    # The options must stay separate words, and hold nothing that a shell would act on.
    options = {"gpu-archs-flags": values["gpu-archs-flags"]}
    command = settings.before_build
    return replace(
        settings,
        before_build=command and fill_command(fill(command, options), values),
        environment={name: fill(text, values) for name, text in settings.environment.items()},
        config_settings={
            name: fill(setting, values)
            if isinstance(setting, str)
            else tuple(fill(text, values) for text in setting)
            for name, setting in settings.config_settings.items()
        },
    )


def with_gpu_archs(variant: Variant, archs: tuple[str, ...]) -> Variant:
    """The variant with those of `archs` that are its vendor's. With none, it is the same."""
    settings = variant.settings
    is_amd = is_read_by_rocm("gpu-archs", settings) and not settings.cuda
    own = tuple(arch for arch in archs if arch.startswith("gfx") == is_amd)
    if not own or not (settings.cuda or is_amd):
        return variant
    return dataclasses.replace(variant, settings=replace(settings, gpu_archs=own))


def is_read_by_rocm(key: str, settings: Settings) -> bool:
    """Of CUDA's keys, ROCm shares `gpu-archs`, which only placeholders pass to its build."""
    return key == "gpu-archs" and settings.rocm is not None and any(_uses(settings))


def _uses(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each key that asks for the architectures, with the placeholder."""
    holders = {
        "before-build": settings.before_build,
        "environment": [*settings.environment.values()],
        "config-settings": [*settings.config_settings.values()],
    }
    for key, value in holders.items():
        for text in strings_in(value):
            yield from ((key, name) for name in names_in(text) if name in GPU_ARCHS)


def _for_nvidia(sdk: Sdk) -> tuple[str, ...]:
    archs = [*map(Architecture.parse, sdk.architectures)]
    return (
        ";".join(arch.name for arch in archs),
        architectures.for_cmake(archs),
        architectures.for_torch(archs),
        " ".join(architectures.for_nvcc(archs)),
    )


def _for_amd(written: tuple[str, ...]) -> tuple[str, ...]:
    targets = list(dict.fromkeys(target.lower() for target in written))
    wrong = [target for target in targets if not _AMD_TARGET.fullmatch(target)]
    if wrong or not targets:
        raise SettingError(
            "gpu-archs",
            f"`{wrong[0]}` is not an AMD GPU" if wrong else "has no default for ROCm",
            fix='set it in the ROCm variant, as in gpu-archs = ["gfx90a", "gfx942"]',
        )
    listed = ";".join(targets)
    return listed, listed, listed, " ".join(f"--offload-arch={target}" for target in targets)


def check_vendor_keys(config: Config, variants: tuple[Variant, ...]) -> None:
    """A key such as `gpu-archs` is refused where no SDK would read it."""
    for vendor in VENDORS:
        selector, *dependents = vendor.keys
        without = [variant for variant in variants if getattr(variant.settings, selector) is None]
        for key in dependents:
            ignoring = [other for other in without if not is_read_by_rocm(key, other.settings)]
            unread = config.common_keys if len(ignoring) == len(variants) else frozenset()
            for variant in (other for other in ignoring if key in other.own_keys | unread):
                fix = f"set `{selector}` too, or remove `{key}`"
                if variant.settings.rocm and key in GPU_ARCHS:
                    fix = "pass it to the build with `{gpu-archs}`, or remove it"
                error = SettingError(key, f"has no effect without `{selector}`", fix=fix)
                raise error.at(config.place_of(key, variant))
