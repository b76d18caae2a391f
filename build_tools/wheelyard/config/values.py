"""The ways in which people type a key's value, and what the value must be beyond its type.

For example, `python = "3.12, 3.13"`, `python = "cp312"`, `cuda = 12.9` and `gcc = "12"` are all
accepted. What is ambiguous, such as a bare 3.10, is refused.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from wheelyard.config.model import AUDIT_CHECKS
from wheelyard.config.placeholders import sample
from wheelyard.errors import SettingError, choose_from
from wheelyard.platforms import Python
from wheelyard.redaction import has_credentials, without_credentials

COMMANDS = ("before-build", "test.before", "test.command", "ci.publish", "ci.check")
SIZES = ("audit.max-size", "publish.assets-above")
PYPI = "pypi"
"""Stands for PyPI's upload URL."""
TOKEN, PAGES_TOKEN = "PUBLISH_TOKEN", "PAGES_TOKEN"
"""The variables that hold the secrets of a release."""

_DEFEATS_AND = re.compile(r"[\n#;]|\|\||&\s*$")


def _words(value: Any) -> list[Any]:
    """A list whose items hold no spaces may also be written as one string."""
    items = value if isinstance(value, list) else [value]
    split = (re.findall(r"[^\s,;]+", item) if isinstance(item, str) else [item] for item in items)
    return [word for words in split for word in words]


def _pythons(value: Any) -> list[str]:
    words = _words(value)
    for word in words:
        if isinstance(word, Decimal) and str(word).endswith("0"):
            raise SettingError(
                "python",
                f"TOML reads a bare {word} as the number {word.normalize()}",
                fix=f'put it in quotes: "{word}"',
            )
    if not words:
        raise SettingError("python", "the list is empty", fix='name a release, such as "3.12"')
    return list(dict.fromkeys(str(Python.parse(str(word))) for word in words))


def _manylinux(value: Any) -> Any:
    text = str(value).lower().removeprefix("manylinux").lstrip("_").replace(".", "_")
    # TOML reads a bare 2_28 as the number 228.
    return {"228": "2_28", "2_17": "2014", "217": "2014"}.get(text, text)


def _size(key: str, value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmg])(i?))?b?", str(value).strip().lower())
    if not match:
        raise SettingError(key, f"`{value}` is not a size", fix='write it as "200 MB"')
    unit: int = (1024 if match[3] else 1000) ** " kmg".index(match[2] or " ")
    return int(Decimal(match[1]) * unit)


def _minutes(value: Any) -> int:
    match = re.fullmatch(r"(\d{1,5}) *(?:(h)(?:ours?)?|m|min|minutes)?", str(value).strip().lower())
    if not match or not int(match[1]):
        fix = 'give minutes, such as 90, or hours, such as "3h"'
        raise SettingError("ci.timeout", f"`{value}` is not a time limit", fix=fix)
    return int(match[1]) * (60 if match[2] else 1)


def _commands(value: Any) -> Any:
    """Several commands run in turn, until one fails."""
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        return value
    if not any(map(_DEFEATS_AND.search, value)):
        return " && ".join(value)
    # Commands run under `-e`, which lets a failed `a && b` pass unless its status is repeated.
    return "\n(exit $?)\n".join(value)


SPELLINGS: dict[str, Callable[[Any], Any]] = {
    "python": _pythons,
    "manylinux": _manylinux,
    "gpu-archs": _words,
    "libraries": _words,
    "system-libraries": _words,
    **{key: partial(_size, key) for key in SIZES},
    **dict.fromkeys(("ci.branches", "ci.tags", "ci.secrets"), _words),
    "ci.timeout": _minutes,
    "publish.url": lambda url: PYPI if str(url).strip().lower() == PYPI else url,
    "machines": _words,
    "skip": _words,
    **dict.fromkeys(COMMANDS, _commands),
}


# A name of wildcards alone would excuse every missing library.
_LIBRARY_PATH = re.compile(r"(\$\w+|\$\{\w+\}|[^$/]*)/([^$]*/)?\w[^$/]*")
_PACKAGE = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?(\{suffix\})?", re.ASCII)
_INDEX = re.compile(r"https?://[^\s/\[\]]+(/\S*)?|file:///.*|(?!.*://)[^\0\n]+")


def strings_in(value: Any) -> Iterator[str]:
    """Every string in a TOML value, at any depth, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from strings_in(item)


def check_no_null(key: str, text: str) -> None:
    """No path, argument or variable can hold one."""
    if "\0" in text:
        raise SettingError(key, "holds the control character '\\x00'", fix="remove it")


def _check_requirements(key: str, requirements: list[str]) -> None:
    for text in requirements:
        try:
            Requirement(sample(text))
        except InvalidRequirement as error:
            raise SettingError(
                key,
                f"`{text}` is not a requirement: {str(error).splitlines()[0]}",
                fix='write one requirement in each string, as for pip: "numpy>=2"',
            ) from error


def check_package_indexes(key: str, indexes: dict[str, str]) -> None:
    for name, place in indexes.items():
        if not _PACKAGE.fullmatch(name):
            fix = "name one package, and give it a folder or an index's URL"
            raise SettingError(key, f"`{name}` is not a package's name", fix=fix)
        if not _INDEX.fullmatch(place):
            fix = "give an http or https URL, or a folder"
            raise SettingError(key, f"the place of `{name}` is not an index", fix=fix)


def _check_variables(key: str, variables: dict[str, str]) -> None:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise SettingError(
                key, f"`{name}` is not a variable's name", fix="use letters, digits and `_`"
            )


def _check_secrets(key: str, names: list[str]) -> None:
    if not all(re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) for name in names):
        fix = "give the secrets' names, in capitals, and keep their values in the CI service"
        raise SettingError(key, "holds something that is not a variable's name", fix=fix)
    for name in names:
        if name in (TOKEN, PAGES_TOKEN):
            fix = "remove it: the job that publishes gets it anyway"
            raise SettingError(key, f"{name} would reach every job, also in pull requests", fix=fix)
        if name.startswith("GITHUB_"):
            raise SettingError(key, f"GitHub allows no secret named {name}", fix="rename it")


def _check_refs(key: str, patterns: list[str]) -> None:
    for pattern in patterns:
        if not re.fullmatch(r"[\w*][\w*./-]*", pattern, re.ASCII):
            message = f"`{pattern}` is not a pattern that every CI service reads alike"
            raise SettingError(key, message, fix='use letters, digits and _ . / - *, as in "v*"')


def _check_schedule(key: str, cron: str) -> None:
    if not re.fullmatch(r"[\d*][\d*,/-]*( [\d*][\d*,/-]*){2}( [\w*][\w*,/-]*){2}", cron, re.ASCII):
        fix = 'give minute, hour, day, month and weekday, such as "0 3 * * 1"'
        raise SettingError(key, f"`{cron}` is not a cron schedule", fix=fix)


def check_server_url(key: str, url: str) -> None:
    if "@" in url or has_credentials(url):
        fix = f"set `publish.username`, and keep the password in the variable {TOKEN}"
        raise SettingError(key, "holds a user or password", fix=fix)
    is_pypi = url == PYPI and "check" not in key
    if not (is_pypi or re.fullmatch(r"https?://(\[[\da-f:]+\]|[\w.-]+)(:\d+)?(/[^\s?#]*)?", url)):
        raise SettingError(key, f"`{url}` is not a URL", fix="give an http or https URL")


def _check_pages(key: str, place: str) -> None:
    path = r"\w+([./-]\w+)*"
    is_no_branch = re.match(r"(refs|origin)/|(HEAD|true|false)(:|$)", place)
    if is_no_branch or not re.fullmatch(rf"{path}(:{path}/?)?", place, re.ASCII):
        fix = 'name a branch, such as "gh-pages", or a directory of one, such as "gh-pages:wheels"'
        raise SettingError(key, f"`{place}` is not a branch", fix=fix)


def _check_remote(key: str, remote: str) -> None:
    if has_credentials(remote):
        fix = f"keep it in the variable {PAGES_TOKEN}"
        raise SettingError(key, "holds a password or token", fix=fix)
    if not re.fullmatch(r"[\w./].*", remote):
        raise SettingError(key, f"`{remote}` is not a remote", fix="give its name or its URL")


def _check_image_name(key: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", sample(name), re.ASCII) or "://" in name:
        fix = 'write it as for `docker pull`: "example.com/team/name"'
        raise SettingError(key, f"`{name}` is not the name of an image", fix=fix)


def is_folder(channel: str) -> bool:
    return channel.startswith(("/", ".", "~", "file:"))


def channel_name(channel: str) -> str:
    """A URL or folder is known by its last part, so a mirror can serve another's lock."""
    if "://" in channel or is_folder(channel):
        return without_credentials(channel).rstrip("/").rpartition("/")[2]
    return re.sub(r"^t/[\w-]{8,}/", "", channel)


def _check_packages(key: str, specs: list[str]) -> None:
    for spec in specs:
        if "://" in spec:
            fix = 'write it as for conda, such as "zstd=1.5", and name its channel in `channels`'
            raise SettingError(key, f"`{spec}` names a host", fix=fix)


def _check_waivers(key: str, waivers: list[dict[str, str]]) -> None:
    for name in (waiver["check"] for waiver in waivers):
        if name not in AUDIT_CHECKS:
            raise SettingError(
                key, f"there is no check `{name}`", fix=choose_from(name, AUDIT_CHECKS)
            )


def _check_channels(key: str, channels: list[str]) -> None:
    _check_not_empty(key, channels)
    for channel in channels:
        if not re.search(r"(^|/)[\w.+-]+/?\Z", channel) or not channel.isprintable():
            raise SettingError(key, f"`{channel}` is not a channel", fix="give its name or its URL")
        if [*map(channel_name, channels)].count(name := channel_name(channel)) > 1:
            fix = "keep one: the lock knows them by name"
            raise SettingError(key, f"two are named {name}", fix=fix)


def check_preload(key: str, paths: Iterable[str]) -> None:
    for path in paths:
        if not _LIBRARY_PATH.fullmatch(path) or not path.isprintable():
            raise SettingError(
                key,
                f"`{path}` is not a folder and a library's name",
                fix='write it as "package/lib/libx.so.1" for another wheel\'s library, '
                '"/opt/sdk/lib/libx.so.1" or "$SDK_HOME/lib/libx.so.1"',
            )


def _check_not_empty(key: str, items: list[str]) -> None:
    if not items:
        raise SettingError(key, "the list is empty", fix="remove the key, to get its default")


CHECKS: dict[str, Callable[[str, Any], None]] = {
    "requires": _check_requirements,
    "build-requires": _check_requirements,
    "test.requires": _check_requirements,
    "package-indexes": check_package_indexes,
    "preload": check_preload,
    "environment": _check_variables,
    "machines": _check_not_empty,
    "channels": _check_channels,
    "packages": _check_packages,
    "audit.waive": _check_waivers,
    "image.base": _check_image_name,
    "image.registry": _check_image_name,
    "gpu-archs": _check_not_empty,
    "ci.branches": _check_refs,
    "ci.tags": _check_refs,
    "ci.schedule": _check_schedule,
    "ci.secrets": _check_secrets,
    "publish.url": check_server_url,
    "publish.check-url": check_server_url,
    "publish.pages": _check_pages,
    "publish.remote": _check_remote,
}
