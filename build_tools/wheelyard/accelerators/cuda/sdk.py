"""One CUDA release as a variant uses it: what to install, and how a build finds it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelyard.accelerators.cuda import architectures
from wheelyard.accelerators.cuda.architectures import Architecture
from wheelyard.accelerators.cuda.facts import Release, facts
from wheelyard.accelerators.cuda.home import CudaHome
from wheelyard.accelerators.cuda.packages import wheel_name
from wheelyard.accelerators.interface import ARCHIVES, Archives, SdkLayout, TargetLibraries
from wheelyard.config import Settings
from wheelyard.errors import SettingError, choose_from
from wheelyard.platforms import CONDA_SUBDIRS

_TARGETS = {"x86_64": "x86_64-linux", "aarch64": "sbsa-linux"}
_BASE_ARCHIVES = ("cuda_cccl", "cuda_cudart", "cuda_nvcc")
# The first release whose wheel for the runtime has the static library, which is nvcc's default.
_OLDEST_CROSS = "12.9"
_BASE_HEADERS = ("cudart", "crt", "nvrtc")


@dataclass(frozen=True)
class CudaSdk:
    release: str
    compiler: str
    libraries: tuple[str, ...]
    archs: tuple[Architecture, ...]
    machine: str
    archs_are_chosen: bool
    build_machine: str | None = None
    """For a cross build."""
    key = "cuda"

    @classmethod
    def from_settings(cls, settings: Settings, machine: str) -> "CudaSdk":
        release = _release(settings.cuda or "")
        libraries = tuple(sorted({_library(name) for name in settings.libraries}))
        archs = architectures.resolve(settings.gpu_archs, release)
        return cls(
            release, settings.cuda_compiler, libraries, archs, machine, bool(settings.gpu_archs)
        )

    @property
    def major(self) -> int:
        return int(self.release.partition(".")[0])

    @property
    def variant_name(self) -> str:
        return "cuda" + self.release.replace(".", "")

    @property
    def title(self) -> str:
        return f"CUDA {self.release} ({self.compiler})"

    @property
    def manylinux(self) -> str:
        return facts().majors[self.major].manylinux

    @property
    def architectures(self) -> tuple[str, ...]:
        return tuple(map(str, self.archs))

    @property
    def parts(self) -> list[str]:
        """The names of the libraries that the variant builds against."""
        runtime = ["cudart"] + ["nvrtc"] * (self.compiler == "nvrtc")
        return list(dict.fromkeys([*runtime, *self.libraries]))

    @property
    def architecture_variables(self) -> dict[str, str]:
        return architectures.as_variables(self.archs)

    @property
    def resolved_keys(self) -> dict[str, object]:
        return {"cuda": self.release, "libraries": self.libraries, "gpu-archs": self.architectures}

    @property
    def packages(self) -> tuple[str, ...]:
        subdir = CONDA_SUBDIRS[self.build_machine or self.machine]
        major = facts().majors[self.major]
        specs = ("cuda-version={release}",) if self.archives else major.packages
        base = [spec.format(release=self.release, subdir=subdir) for spec in specs]
        libraries = [facts().libraries[name] for name in self.libraries]
        if not major.has_headers:
            return (*base, *filter(None, (library.package_11 for library in libraries)))
        compiler = "cuda-nvcc-impl" if self.compiler == "nvcc" else "cuda-nvrtc-dev"
        return tuple(dict.fromkeys([*base, compiler, *(library.package for library in libraries)]))

    @property
    def header_wheels(self) -> tuple[str, ...]:
        wanted = {*_BASE_HEADERS, *self.libraries}
        return tuple(wheel for name, wheel in self._headers.items() if name in wanted)

    @property
    def _headers(self) -> dict[str, str]:
        return {} if self.archives else facts().headers.get(self._facts.headers or "", {})

    @property
    def archives(self) -> Archives | None:
        if self.compiler != "nvcc" or self._facts.archives is None:
            return None
        known = facts().libraries
        needed = (known[name] for own in self.libraries for name in (own, *known[own].requires))
        names = (library.archive_in(self.release) for library in needed)
        components = sorted({*_BASE_ARCHIVES, *filter(None, names)})
        platform = f"linux-{_TARGETS[self.machine].removesuffix('-linux')}"
        return Archives(self._facts.archives, platform, tuple(components))

    @property
    def target_libraries(self) -> TargetLibraries | None:
        if self.build_machine is None:
            return None
        known = facts().libraries
        wheels = {
            (
                wheel_name(known[name], self.major),
                known[name].package,
                _OLDEST_CROSS if name == "cudart" else "0",
            )
            for name in self.parts
            if self.major in known[name].sonames
        }
        directories = (f"targets/{_TARGETS[name]}" for name in (self.machine, self.build_machine))
        return TargetLibraries(tuple(sorted(wheels)), *directories)

    @property
    def newest_gcc(self) -> int:
        return self._facts.newest_gcc

    def cross_from(self, machine: str) -> "CudaSdk":
        if not facts().majors[self.major].has_headers:
            raise SettingError(
                "cuda",
                f"CUDA {self.release} cannot be cross-compiled for {self.machine}",
                fix=f"use CUDA 12 or later, build on {self.machine}, or choose "
                "other variants with --variant",
            )
        return replace(self, build_machine=machine)

    @property
    def _facts(self) -> Release:
        return facts().release(self.release)

    def shared_libraries(self, versions: Mapping[str, str]) -> list[tuple[str, ...]]:
        found = []
        for library in (facts().libraries[name] for name in self.libraries):
            known = library.sonames.get(self.major, ())
            last = library.dropped_in.get(self.major)
            if known and not (last and Version(self.release) >= Version(last)):
                installed = library.version_among(versions) or ""
                fitting = (prefix for prefix in known if installed.startswith(f"{prefix}."))
                version = next(fitting, known[-1])
                found.append(tuple(f"{stem}.so.{version}" for stem in library.files))
        return found

    def check_gcc(self, gcc: int) -> None:
        releases = facts().releases
        # For a release that is not listed, nvcc itself decides.
        if self._facts.is_listed and gcc > (newest := self._facts.newest_gcc):
            later = [name for name, release in releases.items() if release.newest_gcc >= gcc]
            raise SettingError(
                "gcc",
                f"GCC {gcc} is too new for CUDA {self.release}, which supports up to GCC {newest}",
                fix=f"set gcc = {newest}" + (f", or use CUDA {later[0]} or later" if later else ""),
            )

    def why_not_packaged(self) -> SettingError | None:
        if facts().majors[self.major].has_headers:
            return None
        if not (self.archives or self._headers):
            fix = f"use one of: {', '.join(facts().releases_of(self.major))}"
            return SettingError(
                "cuda", f"no package has the headers of CUDA {self.release}", fix=fix
            )
        for name in self.libraries:
            library = facts().libraries[name]
            if not (
                library.package_11 or (library.archive if self.archives else name in self._headers)
            ):
                return SettingError(
                    "libraries",
                    f"`{name}` cannot be had for CUDA {self.release}",
                    fix='remove it, or use cuda = "12.0" or later',
                )
        return None

    def check_installed(self, root: Path) -> None:
        header = root / "include" / "cuda.h"
        text = header.read_text(errors="replace") if header.is_file() else ""
        match = re.search(r"#define\s+CUDA_VERSION\s+(\d+)", text)
        has_compiler = self.compiler != "nvcc" or (root / "bin" / "nvcc").is_file()
        if not match or not has_compiler:
            raise SettingError(
                "sdk-root",
                f"{root} has no {'include/cuda.h' if has_compiler else 'bin/nvcc'}",
                fix=f"name the toolkit's own folder, such as /usr/local/cuda-{self.release}",
            )
        found = f"{int(match[1]) // 1000}.{int(match[1]) % 1000 // 10}"
        if found != self.release:
            raise SettingError(
                "sdk-root",
                f"{root} holds CUDA {found}, not {self.release}",
                fix=f'set cuda = "{found}", or name another folder',
            )

    def layout(self, toolchain: Path, workspace: Path, root: Path | None) -> SdkLayout:
        root = root or (toolchain / ARCHIVES if self.archives else None)
        packaged = toolchain if self._headers else toolchain / "targets" / _TARGETS[self.machine]
        home = CudaHome(workspace, self.release, self.archs, self.archs_are_chosen)
        return home.layout(
            include=(root or packaged) / "include",
            lib=root / "lib64" if root else packaged / "lib",
            programs=(root or toolchain) if self.compiler == "nvcc" else None,
        )


def _release(text: str) -> str:
    match = re.fullmatch(r"(\d\d\.(?:0|[1-9]\d?))(\.\d+)?", text.strip())
    listed = facts().releases_of(Version(match[1]).major) if match else []
    # NVIDIA has skipped a number that lies between two listed ones.
    is_between = match and listed and Version(listed[0]) < Version(match[1]) < Version(listed[-1])
    if not match or not listed or (is_between and match[1] not in listed):
        fix = f"use one of: {', '.join(facts().releases)}, or a later minor release of those"
        raise SettingError("cuda", f"CUDA {text} cannot be had", fix=fix)
    if match[2]:
        raise SettingError(
            "cuda",
            f"`{text}` names an update, which is the lock's to pin",
            fix=f'set cuda = "{match[1]}"',
        )
    return match[1]


def _library(written: str) -> str:
    name = written.lower().removeprefix("lib")
    if name not in facts().libraries:
        fix = choose_from(name, facts().libraries)
        raise SettingError("libraries", f"`{written}` is not a CUDA library", fix=fix)
    return name
