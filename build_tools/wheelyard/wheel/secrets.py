"""Keep secrets, and paths of this machine, out of a wheel or an sdist.

Members that are themselves compressed are not searched.
"""

import mmap
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from wheelyard.errors import BuildError
from wheelyard.redaction import KNOWN, has_credentials
from wheelyard.wheel.metadata import Headers

_SHOWN = 10


def refuse_secrets(root: Path) -> None:
    """`root` is the unpacked archive."""
    places = dict.fromkeys([*_known_secrets(root), *_private_urls(root)])
    if places:
        raise BuildError(
            "a password or token would be published",
            detail="\n".join(list(places)[:_SHOWN]),
            fix="keep it out of that file, and give credentials in variables, not in the project; "
            "if a variable holds no secret, rename or unset it",
        )


def mask_paths(file: Path, names: Mapping[Path, str]) -> bool:
    """Replace each of these paths with its name, in order. Return whether there was one.

    Text just gets the name. In any other file it is padded with slashes, so that no offset moves.
    """
    pairs = [(bytes(path), name.encode()) for path, name in names.items()]
    starts = {b"/".join(bytes(path).split(b"/")[:3]): "" for path in names}
    if not (file.stat().st_size and _origins_in(file, starts)):
        return False
    original = data = file.read_bytes()
    is_text = not re.search(rb"[\0-\x08\x0e-\x1a]", data)
    for old, new in pairs:
        data = data.replace(old, new if is_text else new.ljust(len(old), b"/")[: len(old)])
    file.write_bytes(data)
    return data != original


def _known_secrets(root: Path) -> Iterator[str]:
    secrets = {os.fsencode(secret): origin for secret, origin in KNOWN.origins.items()}
    for file in sorted(root.rglob("*")) if secrets else ():
        if file.is_file() and file.stat().st_size:
            for origin in _origins_in(file, secrets):
                yield f"{file.relative_to(root)} holds a secret from {origin}"


def _origins_in(file: Path, secrets: dict[bytes, str]) -> list[str]:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content:
        return [origin for secret, origin in secrets.items() if content.find(secret, 0) >= 0]


def _private_urls(root: Path) -> Iterator[str]:
    """A description may show an example of one, so only requirements count."""
    for file in (*root.glob("*.dist-info/METADATA"), *root.glob("PKG-INFO")):
        if any(map(has_credentials, Headers(file.read_bytes()).get_all("Requires-Dist"))):
            yield f"{file.relative_to(root)} has a requirement whose URL holds credentials"
