"""Arguments that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from wheelyard.errors import SettingError, WheelyardError

Command = Callable[..., Any]


def variant_names(context: click.Context, option: click.Parameter, start: str) -> list[str]:
    """No name for a project that cannot be read: an error would garble the prompt."""
    from wheelyard.plan.naming import PLAIN_VARIANT
    from wheelyard.project import Project

    # While an option still lacks its value, click leaves the arguments unparsed.
    source = Path(next(iter(context.args), None) or context.params.get("source") or ".")
    config = context.params.get("config")
    try:
        project = Project.open(source.expanduser(), config and config.expanduser())
    except (WheelyardError, OSError, RuntimeError):
        return []
    names = [variant.name for variant in project.config.variants] or [PLAIN_VARIANT]
    return [name for name in names if name.startswith(start)]


out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="dist",
    metavar="DIR",
    help="Where the wheels go.  [default: ./dist]",
)
source_argument = click.argument("source", type=click.Path(path_type=Path), default=".")
config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Read [tool.wheelyard] from this file, and the lock from beside it.",
)
variant_option = click.option(
    "--variant",
    multiple=True,
    metavar="V",
    shell_complete=variant_names,
    help="Only this variant. Repeatable.",
)
machine_option = click.option(
    "--machine",
    type=click.Choice(["x86_64", "aarch64"]),
    help="Only this machine's wheels. Another machine cross-compiles them, and tests under qemu.",
)
recipe_option = click.option(
    "--recipe",
    type=click.Choice(["locked", "vendor"]),
    help="Make the image from the lock's toolchain, or from the vendors' own packages.",
)


gpu_archs_option = click.option(
    "--gpu-archs",
    multiple=True,
    metavar="LIST",
    help='Only these GPU architectures, such as "86" or "80,90+PTX", in place of `gpu-archs`.',
)


def _package_indexes(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    if context.resilient_parsing:
        return {}
    from wheelyard.config.values import check_package_indexes

    indexes = {name: place for name, _, place in (each.partition("=") for each in given)}
    try:
        check_package_indexes("package-index", indexes)
    except SettingError as error:
        raise error.at("option") from error
    # A folder starts from here, and its name holds no placeholder.
    return {
        name: place if "://" in place else Path(place).expanduser().resolve().as_uri()
        for name, place in indexes.items()
    }


package_index_option = click.option(
    "--package-index",
    "package_indexes",
    multiple=True,
    metavar="NAME=PLACE",
    callback=_package_indexes,
    help="Take this package from this folder or index URL. Repeatable.",
)


def project_options(command: Command) -> Command:
    """SOURCE and --config, handed to `command` as `project`."""

    @source_argument
    @config_option
    @functools.wraps(command)
    def with_project(source: Path, config: Path | None, **others: Any) -> Any:
        from wheelyard.project import Project

        return command(project=Project.open(source, config), **others)

    return with_project


def selection_options(command: Command) -> Command:
    """The selectors, handed to `command` as `selection`. They take in `gpu_archs_option` too."""

    @variant_option
    @click.option("--python", multiple=True, metavar="X.Y", help="For this Python. Repeatable.")
    @click.option(
        "--cuda",
        metavar="X.Y",
        help="Build for this CUDA. Where the project declares variants, only those that use it.",
    )
    @click.option("--build-number", metavar="N", help="The wheels' build tag.")
    @click.option(
        "--engine",
        type=click.Choice(["native", "docker"]),
        default="native",
        help="Build on this machine (the default), or with cibuildwheel in a manylinux image.",
    )
    @machine_option
    @recipe_option
    @package_index_option
    @functools.wraps(command)
    def with_selection(
        variant: tuple[str, ...],
        python: tuple[str, ...],
        cuda: str | None,
        build_number: str | None,
        engine: Literal["native", "docker"],
        machine: str | None,
        recipe: Literal["locked", "vendor"] | None,
        package_indexes: dict[str, str],
        gpu_archs: tuple[str, ...] = (),
        **others: Any,
    ) -> Any:
        from wheelyard.config.values import SPELLINGS
        from wheelyard.plan import Selection, check_build_number
        from wheelyard.platforms import Python

        try:
            pythons = tuple(map(Python.parse, python))
        except SettingError as error:
            raise error.at("option") from error
        if recipe and engine != "docker":
            raise click.UsageError("--recipe chooses an image, so it needs --engine docker")
        number = None if build_number is None else check_build_number(build_number)
        archs = tuple(SPELLINGS["gpu-archs"](list(gpu_archs)))
        if gpu_archs and not archs:
            raise click.UsageError("--gpu-archs names no architecture: give one such as 86")
        chosen = Selection(
            variant, pythons, cuda, number, engine, recipe, package_indexes, machine, archs
        )
        return command(selection=chosen, **others)

    return with_selection
