"""The languages that a build may compile, and what each one needs."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Language:
    """Specs and variables may hold `{subdir}`, `{machine}` and `{gcc}`, which are the target's."""

    title: str
    package: str = ""
    """Its name in `packages`. Every job has the languages that have none."""
    mistaken_for: tuple[str, ...] = ()
    """Names that people try in its place, and that conda-forge does not have."""
    compiler: str
    """The conda package with its compiler. A toolchain that holds this has the language."""
    cross_specs: tuple[str, ...] = ()
    """What a cross build also installs for the machine that builds."""
    runtime_specs: tuple[str, ...] = ()
    """What a cross build installs for the target, so that the wheel can bundle it."""
    drivers: Mapping[str, str] = field(default_factory=dict)
    """Each name by which a build may call it, with the GCC driver that then runs."""
    variables: Mapping[str, str] = field(default_factory=dict)
    error: str
    """Matches the first line of one of the compiler's errors."""
    absence: str = ""
    """Matches what a build says when it finds no such compiler."""

    @property
    def is_gcc(self) -> bool:
        return bool(self.drivers)


C = Language(
    title="C",
    compiler="gcc_impl_{subdir}",
    runtime_specs=("libgcc", "libgomp"),
    drivers={"gcc": "gcc", "cc": "gcc"},
    # Bare names, because several backends split these at spaces.
    variables={"CC": "gcc"},
    error=r":\d+(:\d+)?: (fatal )?error\b|(\b(gcc|cc|cc1|lto1)|<[a-z -]+>): (fatal )?error:",
)
CXX = Language(
    title="C++",
    compiler="gxx_impl_{subdir}",
    drivers={"g++": "g++", "c++": "g++"},
    variables={"CXX": "g++"},
    error=r"\b([gc]\+\+|cc1\w+): (fatal )?error:",
)
FORTRAN = Language(
    title="Fortran",
    package="gfortran",
    mistaken_for=("fortran",),
    compiler="gfortran_impl_{subdir}",
    runtime_specs=("libgfortran5",),
    drivers={"gfortran": "gfortran", "f95": "gfortran"},
    variables={"FC": "gfortran", "F77": "gfortran", "F90": "gfortran"},
    # The place comes first, then the quoted source, and the message last.
    error=r"^\S*(gfortran|f951): (fatal |Fatal )?[Ee]rror:|^(Fatal )?Error: .*\(1\)",
    absence=r"No CMAKE_Fortran_COMPILER|Unknown compiler\(s\): .*gfortran"
    r"|gfortran'?: (command )?not found|No such file or directory: 'gfortran'"
    r"|no Fortran compiler found",
)
RUST = Language(
    title="Rust",
    package="rust",
    mistaken_for=("cargo", "rustc"),
    compiler="rust",
    # Older ones do not hold `rust` to their own release.
    cross_specs=("rust-std-{machine}-unknown-linux-gnu>=1.71",),
    error=r"^error(\[E\d+\]: |: could not compile |: linking with |: no matching package )",
    absence=r"Cargo, the Rust package manager, is not|can't find Rust compiler|Rust not found"
    r"|Unknown compiler\(s\): .*rustc|(cargo|rustc)'?: (command )?not found"
    r"|No such file or directory: '(cargo|rustc)'",
)
LANGUAGES = (C, CXX, FORTRAN, RUST)


def package_name(spec: str) -> str:
    """The package that a conda spec asks for."""
    return re.split(r"[^\w.*-]", spec.rpartition("::")[2].strip())[0].lower()


def asked_for(packages: Collection[str]) -> list[Language]:
    names = {"", *map(package_name, packages)}
    return [language for language in LANGUAGES if language.package in names]


def installed(versions: Collection[str], subdir: str) -> list[Language]:
    """`versions` names the packages of a toolchain. One may have brought a compiler along."""
    return [
        language
        for language in LANGUAGES
        if not language.package or language.compiler.format(subdir=subdir) in versions
    ]
