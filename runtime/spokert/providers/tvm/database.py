"""A MetaSchedule database: a folder with two files of JSON lines."""

import json
from dataclasses import dataclass
from pathlib import Path

from tvm.s_tir.meta_schedule.database import JSONDatabase

from spokert.errors import InvalidArgumentError
from spokert.providers.cache import cache_key
from spokert.providers.tvm.settings import ONLY_META_SCHEDULE

_FILES = ("database_workload.json", "database_tuning_record.json")


@dataclass(frozen=True)
class Database:
    records: JSONDatabase
    digest: str


def open_database(folder: Path) -> Database:
    _refuse_file(folder)
    paths = [folder / name for name in _FILES]
    if not all(path.is_file() for path in paths):
        raise InvalidArgumentError(
            f"there is no tuning database in {folder}; write one with `spokert tune`"
        )
    try:
        digest = cache_key(*(path.read_bytes() for path in paths))
        return Database(JSONDatabase(*map(str, paths), allow_missing=False), digest)
    except Exception as error:  # TVM's parser raises nearly every kind.
        raise InvalidArgumentError(
            f"the tuning database in {folder} cannot be read ({str(error).strip()[:200]}); "
            "if it is damaged or from another TVM, delete it and run `spokert tune`"
        ) from None


def open_or_create_database(folder: Path) -> Database:
    _refuse_file(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in _FILES:
        (folder / name).touch()
    return open_database(folder)


def _refuse_file(path: Path) -> None:
    if not path.is_file():
        return
    if tuner := _old_tuner(path):
        raise InvalidArgumentError(f"{path} is an {tuner} log: {ONLY_META_SCHEDULE}")
    raise InvalidArgumentError(
        f"{path} is a file, but a tuning database is a folder with {' and '.join(_FILES)}"
    )


def _old_tuner(log: Path) -> str | None:
    try:
        with log.open("rb") as lines:
            first = next(line for line in lines if line.strip() and not line.startswith(b"#"))
        keys = json.loads(first).keys()
    except (OSError, StopIteration, ValueError, AttributeError):
        return None
    if keys >= {"input", "result"}:
        return "AutoTVM"
    return "Ansor" if keys >= {"i", "r"} else None
