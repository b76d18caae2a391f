"""What the archive holds, and what it lacks."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from fnmatch import fnmatchcase

from wheelyard import units
from wheelyard.audit.binary import Binary, ElfBinary, library_stem
from wheelyard.audit.check import Problem, check
from wheelyard.audit.contents import STRONG_HASHES, Member
from wheelyard.audit.wheel import AnyWheel
from wheelyard.binary.forwarder import is_forwarder
from wheelyard.wheel.addon import as_built
from wheelyard.wheel.metadata import SBOM, UNRECORDED, Recorded, own_libraries
from wheelyard.wheel.writer import record_hash

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|third.?party", re.IGNORECASE)
_SHORTEST_PART = 4


@check("record")
def record(wheel: AnyWheel) -> Iterator[Problem]:
    """Installers and indexes that verify RECORD refuse the wheel."""
    fix = "pack the wheel again after changing it, with `wheelyard repair` or `wheel pack`"
    if not wheel.record:
        yield Problem(f"{wheel.dist_info}/RECORD", "is missing or empty", fix)
        return
    exempt = {f"{wheel.dist_info}/{name}" for name in UNRECORDED}
    members = wheel.contents.members
    for path, member in members.items():
        row = wheel.record.get(path)
        if row and row.digest == member.digest.hex():
            yield Problem(path, "has its hash in RECORD in hex, not in base64", fix, "warning")
        elif path not in exempt and (fault := _record_fault(member, row)):
            yield Problem(path, fault, fix)
    for path, row in wheel.record.items():
        # A row without a hash may name a folder, or a file that the installer will write.
        if row.digest and path not in members and not path.endswith("/"):
            yield Problem(path, "is listed in RECORD, but is not in the wheel", fix)


def _record_fault(member: Member, row: Recorded | None) -> str | None:
    if row is None:
        return "is not listed in RECORD"
    if row.algorithm not in STRONG_HASHES:
        return "has no hash in RECORD that is as strong as SHA-256"
    if row.digest != record_hash(member.digest):
        return "does not match its hash in RECORD"
    if row.size not in ("", str(member.size)):
        return "does not match its size in RECORD"
    return None


@check("duplicate-library")
def duplicate_library(wheel: AnyWheel) -> Iterator[Problem]:
    """A wheel has no symbolic links, so libx.so and libx.so.1 become copies of libx.so.1.2."""
    groups: dict[Hashable, list[Binary]] = defaultdict(list)
    for binary in wheel.binaries:
        if not binary.is_program and not (
            isinstance(binary, ElfBinary) and is_forwarder(binary.elf)
        ):
            groups[wheel.contents.members[binary.path].digest].append(binary)
            if binary.soname:
                # Patching each copy can leave them with different bytes.
                place = binary.installed.with_name(library_stem(binary.name) or "lib")
                groups[place, binary.soname].append(binary)
    reported: set[Binary] = set()
    for copies in sorted(groups.values(), key=len, reverse=True):
        if len(copies) > 1 and reported.isdisjoint(copies):
            reported.update(copies)
            kept, *others = sorted(copies, key=lambda copy: copy.name != copy.soname)
            wasted = sum(wheel.contents.members[copy.path].size for copy in others)
            yield Problem(
                kept.path,
                f"is stored again as {', '.join(copy.path for copy in others)}, "
                f"which wastes {units.size(wasted)}",
                "run `wheelyard repair`, or install only the file that the others need",
                "warning",
            )


@check("expected-file")
def expected_file(wheel: AnyWheel) -> Iterator[Problem]:
    """A build that skips a part without a word still writes a wheel."""
    members = wheel.contents.members.values()
    paths = [member.path for member in members]
    paths += [str(member.installed).removeprefix(f"{wheel.site}/") for member in members]
    paths += list(map(as_built, paths))
    for pattern in filter(wheel.may_hold, wheel.expected.expect_files):
        if not any(path == pattern or fnmatchcase(path, pattern) for path in paths):
            yield Problem(
                wheel.file.name,
                f"has no file that matches {pattern}",
                "see in the build's log why it was left out, or correct `expect-files`",
            )


@check("size")
def size(wheel: AnyWheel) -> Iterator[Problem]:
    actual, limit = wheel.file.stat().st_size, wheel.expected.max_size
    if actual > limit:
        members = sorted(wheel.contents.members.values(), key=lambda file: -file.compressed_size)
        largest = ", ".join(
            f"{member.path} ({units.size(member.compressed_size)})" for member in members[:3]
        )
        yield Problem(
            wheel.file.name,
            f"is {units.size(actual)}, over the index's limit of {units.size(limit)}; "
            f"the largest members are {largest}",
            "build for fewer `gpu-archs`, or raise `audit.max-size` if the index allows more",
            "warning",
        )


@check("missing-licence")
def missing_licence(wheel: AnyWheel) -> Iterator[Problem]:
    """Most licences allow a copy only together with their text."""
    sbom = f"{wheel.dist_info}/{SBOM}"
    own = own_libraries(wheel.sources.text_of(sbom)) if sbom in wheel.contents.members else set()
    bundled = [binary for binary in wheel.binaries if binary.is_bundled and binary.path not in own]
    texts = [
        path
        for path, member in wheel.contents.members.items()
        if member.size and not (member.is_elf or member.is_pe) and _LICENCE_FILE.search(path)
    ]
    unlicensed = [
        lib for lib in bundled if not any(f"/{lib.installed.name}/" in path for path in texts)
    ]
    without_own_text = len(unlicensed)
    # A project may also cover what it bundles in its own notices, which then name the library.
    # The text of one bundled library says nothing of another, even where it names it.
    notices = [
        path for path in texts if not any(f"/{lib.installed.name}/" in path for lib in bundled)
    ]
    for path in [*notices, wheel.metadata_path] if unlicensed else []:
        is_metadata = path == wheel.metadata_path
        text = wheel.metadata.get("License") if is_metadata else wheel.sources.text_of(path)
        lowered = f"{path} {text}".lower()
        unlicensed = [lib for lib in unlicensed if not _is_named(lib, lowered)]
    # Notices name projects, such as FFmpeg for libavcodec. A project that keeps notices for some of
    # its libraries may well have these under another name.
    if not wheel.expected.built_here and len(unlicensed) < without_own_text:
        return
    for binary in unlicensed:
        yield Problem(
            binary.path,
            "is bundled, and no licence text in the wheel names it",
            f"add its licence under {wheel.dist_info}/licenses/",
            "warning",
        )


def _is_named(binary: Binary, text: str) -> bool:
    """A notice names the project, and a library adds to that name, as `libbrotlidec` does."""
    stem = re.sub(r"[-_.\d]+$|-[rv]?\d.*", "", library_stem(binary.name))
    first_word = re.split(r"[-_.]", stem)[0]
    # Shorter parts would be found in any English text.
    names = {stem, *(stem[:end] for end in range(_SHORTEST_PART, len(stem)))}
    names |= {first_word} if len(first_word) > 2 else set()
    prefix = "(lib)?" if len(stem) > 2 else "lib"
    alternatives = "|".join(map(re.escape, names))
    return re.search(rf"(?<![a-z]){prefix}({alternatives})(?![a-z])", text) is not None
