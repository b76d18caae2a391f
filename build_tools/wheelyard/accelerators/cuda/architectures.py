"""GPU architectures, and how each build tool spells them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from wheelyard.accelerators.cuda.facts import facts
from wheelyard.errors import SettingError

_SPELLING = re.compile(
    r"(?P<kind>sm_?|compute_)?(?P<major>\d{1,2})\.?(?P<minor>\d)(?P<suffix>[af]?)"
    r"(?P<form>\+ptx|-real|-virtual)?"
)
_FIRST_WITH_SUFFIX = {"a": 90, "f": 100}
_FOR_TORCH = {88: 86}


@dataclass(frozen=True, order=True)
class Architecture:
    number: int
    suffix: str = ""
    cubin: bool = True
    ptx: bool = False

    @classmethod
    def parse(cls, text: str) -> "Architecture":
        match = _SPELLING.fullmatch(text.lower())
        if not match:
            raise SettingError(
                "gpu-archs",
                f"`{text}` is not a GPU architecture",
                fix='name compute capabilities, such as ["80", "90+PTX"]',
            )
        ptx_only = match["kind"] == "compute_" or match["form"] == "-virtual"
        return cls(
            int(match["major"] + match["minor"]),
            match["suffix"],
            cubin=not ptx_only,
            ptx=ptx_only or match["form"] == "+ptx",
        )

    @property
    def name(self) -> str:
        return f"{self.number}{self.suffix}"

    def __str__(self) -> str:
        return self.name + ("-virtual" if not self.cubin else "+PTX" if self.ptx else "")


def resolve(written: Iterable[str], release: str) -> tuple[Architecture, ...]:
    """The architectures in order, each once, or the release's default where none is written."""
    merged: dict[str, Architecture] = {}
    for arch in map(Architecture.parse, written):
        _check_supported(arch, release)
        same = merged.get(arch.name, arch)
        merged[arch.name] = replace(arch, cubin=arch.cubin or same.cubin, ptx=arch.ptx or same.ptx)
    return tuple(sorted(merged.values())) or _each_major(release)


def _each_major(release: str) -> tuple[Architecture, ...]:
    # A cubin runs on the later minors of its major, so the lowest minor serves them all.
    lowest = {number // 10: number for number in reversed(facts().release(release).numbers)}
    *others, last = sorted(lowest.values())
    return (*map(Architecture, others), Architecture(last, ptx=True))


def _supports(release: str, arch: Architecture) -> bool:
    known = facts().release(release)
    suffix_fits = not arch.suffix or (
        arch.suffix in known.suffixes and arch.number >= _FIRST_WITH_SUFFIX[arch.suffix]
    )
    return arch.number in known.numbers and suffix_fits


def _check_supported(arch: Architecture, release: str) -> None:
    # For a release that is not listed, the shim of nvcc asks.
    if _supports(release, arch) or not facts().release(release).is_listed:
        return
    fix = f"choose from {facts().releases[release].archs.replace(' ', ', ')}"
    if others := [other for other in facts().releases if _supports(other, arch)]:
        fix += f", or use a CUDA from {others[0]} to {others[-1]}"
    raise SettingError("gpu-archs", f"CUDA {release} cannot compile for sm_{arch.name}", fix=fix)


def as_variables(archs: tuple[Architecture, ...]) -> dict[str, str]:
    """Those from which CMake and PyTorch take the architectures."""
    return {"CUDAARCHS": for_cmake(archs), "TORCH_CUDA_ARCH_LIST": for_torch(archs)}


def for_cmake(archs: Iterable[Architecture]) -> str:
    return ";".join(
        arch.name + ("-virtual" if not arch.cubin else "" if arch.ptx else "-real")
        for arch in archs
    )


def for_torch(archs: Iterable[Architecture]) -> str:
    """PyTorch refuses those that it has no name for, so they become the nearest one that it has.

    It has no spelling for PTX alone either. The shim of nvcc puts the exact list back.
    """
    spelled = []
    for arch in archs:
        number = _FOR_TORCH.get(arch.number, arch.number)
        suffix = "a" if arch.suffix == "a" and number == arch.number else ""
        spelled.append(f"{number // 10}.{number % 10}{suffix}{'+PTX' if arch.ptx else ''}")
    return ";".join(dict.fromkeys(spelled))


def for_nvcc(archs: Iterable[Architecture]) -> list[str]:
    return [
        f"-gencode=arch=compute_{arch.name},code={code}_{arch.name}"
        for arch in archs
        for code, wanted in (("sm", arch.cubin), ("compute", arch.ptx))
        if wanted
    ]
