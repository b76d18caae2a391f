"""One function for each option that has an equivalent, and the reason for each that has none."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dependency_groups

from wheelyard.init.cibuildwheel import shell
from wheelyard.init.cibuildwheel.importer import Importer, with_placeholders
from wheelyard.init.cibuildwheel.options import joined
from wheelyard.init.cibuildwheel.shell import assignments, carry_environment
from wheelyard.init.project_files import package_in, requirements_of_extras
from wheelyard.init.proposal import TomlTable

_EXCLUDE = re.compile(r"""--exclude[ =]+['"]?([^\s'"]+)['"]?""")
_USUAL_REPAIR = re.compile(r"""auditwheel|repair|-v+|-w|--wheel-dir|--strip|['"]?\{\w+\}['"]?|\\""")
_OTHER_PLATFORM = "is for a platform that wheelyard does not build for"
_REASONS = {
    "audit-.*": "every wheel gets wheelyard's own audit: see `audit.waive`",
    "build-frontend": "wheelyard calls the backend itself, isolated: see `config-settings`",
    "build-verbosity": "the whole output of a build is always kept in its log",
    "container-engine": "builds need no container: `--engine docker` uses one",
    "dependency-versions": "`wheelyard lock` pins the toolchain, and `build-requires` the rest",
    "environment-pass": 'list each in `environment`, as NAME = "$NAME"',
    "test-skip": "every wheel is tested: see `test.quarantine`, and `wheelyard test --variant`",
    "manylinux-(x86_64|aarch64)-image": "is for a machine that is not built: see `machines`",
    "(many|musl)linux-.*-image|xbuild-.*|pyodide-.*|test-runtime": _OTHER_PLATFORM,
}


def why_not(option: str) -> str:
    reasons = (reason for pattern, reason in _REASONS.items() if re.fullmatch(pattern, option))
    return next(reasons, "is not an option that wheelyard knows of cibuildwheel")


def image_options(builds: Sequence[str]) -> list[str]:
    machines = dict.fromkeys(build.partition("-manylinux_")[2] for build in builds)
    return [f"manylinux-{machine}-image" for machine in machines]


def images(importer: Importer, builds: Sequence[str]) -> None:
    policies = {}
    for option in image_options(builds):
        image = importer.options.text(option) or "manylinux_2_28"
        policy = "2014" if re.search(r"manylinux(1|2010|2014|_2_17|_2_24)(?!\d)", image) else "2_28"
        if re.fullmatch(rf"(quay\.io/pypa/)?manylinux_?{policy}(_\w+)?([:@].*)?", image):
            policies[option if importer.options.text(option) else f"{option} (its default)"] = (
                policy
            )
        elif "/" in image or not image.startswith("manylinux"):
            reason = f"name what {image} adds in `packages` and `cuda`, or give it as `image.base`"
            importer.proposal.leave(option, reason)
            policies[f"{option} (its policy)"] = policy
        else:
            importer.proposal.leave(
                option, f"wheelyard has no {image}, and {policy} is the nearest"
            )
            policies[f"{option} (the nearest)"] = policy
    oldest = min(policies.values())
    for option, policy in policies.items():
        if policy == oldest:
            importer.carry(option, "manylinux", policy)
        else:
            importer.proposal.leave(option, f"machines share `manylinux`, and another has {oldest}")


def _config_settings(importer: Importer, option: str) -> None:
    settings: TomlTable = {}
    for layer in importer.options.layers(option):
        values: dict[str, list[str]] = {}
        for name, value in _settings_of(layer):
            values.setdefault(name, []).append(with_placeholders(value))
        settings |= {name: texts if texts[1:] else texts[0] for name, texts in values.items()}
    importer.carry(option, "config-settings", settings)


def _settings_of(layer: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    if not isinstance(layer, dict):
        yield from (word.partition("=")[::2] for word in shlex.split(joined(layer, " ")))
        return
    for name, value in layer.items():
        if isinstance(value, dict):
            yield from _settings_of(value, f"{prefix}{name}.")
        else:
            items = value if isinstance(value, list) else [value]
            yield from ((prefix + name, str(item)) for item in items)


def _preparation(importer: Importer, option: str, requires: str) -> str:
    """Carry the option's `pip install` steps to `requires`. Returns the rest, if it may run."""
    requirements, command = shell.split_pip(importer.options.text(option, " && "))
    _requirements(importer, option, requires, requirements)
    if command and (reason := shell.needs_container(command, importer.files.folder)):
        importer.proposal.leave(option, reason)
        return ""
    return command


def _before_build(importer: Importer, option: str) -> None:
    if _preparation(importer, option, "build-requires"):
        # `before-build` lacks the build requirements, so its other steps need pip's to stay.
        command = with_placeholders(importer.options.text(option, " && "))
        earlier = importer.proposal.common.get("before-build")
        # Each of cibuildwheel's two commands starts in the project's folder.
        importer.carry(
            option, "before-build", f"(\n{earlier}\n)\n{command}" if earlier else command
        )
        importer.proposal.warnings.append(
            f"{option} now runs once for a variant, on this machine, with a bare Python"
        )


def _before_test(importer: Importer, option: str) -> None:
    if command := _preparation(importer, option, "test.requires"):
        importer.carry(option, "test.before", f"cd {{project}} && {with_placeholders(command)}")


def _repair(importer: Importer, option: str) -> None:
    if not importer.options.layers(option):
        return
    command = importer.options.text(option, " && ")
    excluded = _EXCLUDE.findall(command) if "auditwheel" in command else []
    importer.carry(option, "system-libraries", excluded)
    rest = [word for word in _EXCLUDE.sub("", command).split() if not _USUAL_REPAIR.fullmatch(word)]
    if rest or not command:
        what = f"`{' '.join(rest)}` is not run: " if rest else ""
        reason = (
            "wheelyard always repairs, and leaves out only `system-libraries` and GPU libraries"
        )
        importer.proposal.leave(option, what + reason)


def _test_command(importer: Importer, option: str) -> None:
    options = importer.options
    command = options.text(option, " && ")
    if "{wheel}" in command:
        importer.proposal.leave(
            option, "`test.command` has no {wheel}: the wheel is installed for it"
        )
        return
    if {"{project}", "{package}"} <= set(re.findall(r"\{\w+\}", command)):
        importer.proposal.warnings.append(
            "{project} and {package} both became {project}, the folder of this pyproject.toml"
        )
    sources = shlex.join(_words(options.layers("test-sources")))
    variables = " ".join(map("=".join, assignments(options.layers("test-environment"))))
    steps = {
        "test-sources": sources and f'(cd {{project}} && cp -R --parents {sources} "$OLDPWD")',
        "test-environment": variables and f"export {variables}",
        option: command,
    }
    whole = with_placeholders(" && ".join(filter(None, steps.values())))
    for part in filter(steps.get, steps) if command else ():
        importer.carry(part, "test.command", whole)


def _part_of_test_command(importer: Importer, option: str) -> None:
    if importer.options.text(option) and option not in importer.proposal.carried:
        importer.proposal.leave(option, "there is no `test.command` to put it in")


def _test_requires(importer: Importer, option: str) -> None:
    _requirements(importer, option, "test.requires", _words(importer.options.layers(option)))


def _test_extras(importer: Importer, option: str) -> None:
    for extra in re.findall(r"[^\s,]+", importer.options.text(option)):
        try:
            found = list(requirements_of_extras(importer.files.table("project"), [extra]))
        except KeyError:
            reason = "[project.optional-dependencies] does not list it: fill in `test.requires`"
            importer.proposal.leave(f"{option} {extra}", reason)
        else:
            _requirements(importer, option, "test.requires", found)


def _test_groups(importer: Importer, option: str) -> None:
    for group in importer.options.text(option).split():
        try:
            found = dependency_groups.resolve(importer.files.table("dependency-groups"), group)
        except LookupError:
            reason = "[dependency-groups] does not list it: fill in `test.requires`"
            importer.proposal.leave(f"{option} {group}", reason)
        else:
            _requirements(importer, option, "test.requires", found)


def _requirements(importer: Importer, option: str, key: str, texts: Sequence[str]) -> None:
    named = [text for text in texts if package_in(text)]
    importer.carry(option, key, named)
    if others := [text for text in texts if text not in named]:
        reason = f"`{key}` takes no files, folders or options of pip's: list the packages there"
        importer.proposal.leave(f"{option} {' '.join(others)}", reason)


def _words(layers: list[Any]) -> list[str]:
    split = (layer if isinstance(layer, list) else shlex.split(str(layer)) for layer in layers)
    return [str(word) for words in split for word in words]


TRANSLATORS: dict[str, Callable[[Importer, str], None]] = {
    "before-all": _before_build,
    "before-build": _before_build,
    "config-settings": _config_settings,
    "environment": carry_environment,
    "repair-wheel-command": _repair,
    "test-requires": _test_requires,
    "test-extras": _test_extras,
    "test-groups": _test_groups,
    "before-test": _before_test,
    "test-command": _test_command,
    "test-sources": _part_of_test_command,
    "test-environment": _part_of_test_command,
}
