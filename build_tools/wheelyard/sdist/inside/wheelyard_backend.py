"""The build backend of a variant's sdist.

It runs the project's own backend on `source/` with the variant's settings, and gives the wheel the
variant's name and requirements. It needs only the standard library of Python 3.9.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import importlib
import io
import json
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from string import Template
from typing import Any

SOURCE = "source"
DESCRIPTION = "variant.json"
PROJECT = "\0project"
"""Stands for the source's folder, which only the user's machine knows."""

Table = dict[str, Any]


class UnsupportedOperation(Exception):
    """What a frontend expects of a backend that cannot make an sdist."""


def build_sdist(sdist_directory: str, config_settings: Table | None = None) -> str:
    raise UnsupportedOperation("this is a variant's sdist already: `wheelyard build` makes another")


def get_requires_for_build_wheel(config_settings: Table | None = None) -> list[str]:
    with _in_source() as (backend, variant):
        hook = getattr(backend, "get_requires_for_build_wheel", None)
        asked = hook({**variant["config-settings"], **(config_settings or {})}) if hook else []
    return [_to_sibling(each, variant) for each in asked]


def build_wheel(
    wheel_directory: str,
    config_settings: Table | None = None,
    metadata_directory: str | None = None,
) -> str:
    out = Path(wheel_directory).resolve()
    with tempfile.TemporaryDirectory() as folder, _in_source() as (backend, variant):
        settings = {**variant["config-settings"], **(config_settings or {})}
        return _rename(Path(folder, backend.build_wheel(folder, settings)), out, variant)


def variant_metadata(data: bytes, variant: Table) -> bytes:
    """METADATA or PKG-INFO, with the variant's name, version, requirements and extras."""
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    head, _, body = text.partition("\n\n")
    fields = []
    for field in re.split(r"\n(?![ \t])", head.rstrip("\n")):
        key, _, value = field.partition(":")
        if key.lower() in ("name", "version"):
            value = f" {variant[key.lower()]}"
        elif key.lower() == "requires-dist":
            value = f" {_to_sibling(value.strip(), variant)}"
        elif key.lower() == "metadata-version" and value.strip() < "2.1":
            value = " 2.1"
        fields.append(f"{key}:{value}")
    fields += (f"Provides-Extra: {each}" for each in variant["extras"])
    fields += (f"Requires-Dist: {each}" for each in variant["requires"])
    return ("\n".join(dict.fromkeys(fields)) + f"\n\n{body}").encode(errors="surrogateescape")


def _to_sibling(requirement: str, variant: Table) -> str:
    def sibling(name: re.Match[str]) -> str:
        return str(variant["siblings"].get(re.sub(r"[-_.]+", "-", name[0]).lower(), name[0]))

    return re.sub(r"\A[\w.-]+", sibling, requirement)


@contextmanager
def _in_source() -> Iterator[tuple[Any, Table]]:
    """The project's backend and the variant. The environment stays: each hook has a process."""
    top, before = Path(__file__).resolve().parent, Path.cwd()
    source = top / SOURCE
    mark, folder = (json.dumps(each)[1:-1] for each in (PROJECT, str(source)))
    variant = json.loads((top / DESCRIPTION).read_text().replace(mark, folder))
    for name, value in variant["environment"].items():
        parts = (Template(part).safe_substitute(os.environ) for part in value.split("$$"))
        os.environ[name] = "$$".join(parts)
    sys.path[:0] = [str(source / each) for each in variant["backend-path"]]
    module, _, inside = variant["backend"].partition(":")
    os.chdir(source)
    try:
        names = filter(None, inside.split("."))
        yield reduce(getattr, names, importlib.import_module(module)), variant
    finally:
        os.chdir(before)


def _rename(wheel: Path, out: Path, variant: Table) -> str:
    stem = variant["stem"]
    name, record = f"{stem}-{wheel.name.split('-', 2)[2]}", f"{stem}.dist-info/RECORD"
    rows = io.StringIO()
    writer = csv.writer(rows, lineterminator="\n")
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(out / name, "w") as new:
        for member in old.infolist():
            path = re.sub(r"\A[^/]+-[^/]+(?=\.(dist-info|data)/)", stem, member.filename)
            if member.is_dir() or path == record:
                continue
            data = old.read(member)
            if path == f"{stem}.dist-info/METADATA":
                data = variant_metadata(data, variant)
            renamed = zipfile.ZipInfo(path, member.date_time)
            renamed.external_attr = member.external_attr
            new.writestr(renamed, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            writer.writerow((path, f"sha256={digest}", len(data)))
        writer.writerow((record, "", ""))
        new.writestr(zipfile.ZipInfo(record), rows.getvalue())
    return name
