"""Find Fortran and Rust in a project's build files, and ask for their compilers."""

import re

from wheelyard.init.cuda import cmake
from wheelyard.init.project_files import ProjectFiles, read_text
from wheelyard.init.proposal import Proposal, merge
from wheelyard.platforms.languages import FORTRAN, RUST, Language, package_name
from wheelyard.project.git import Repository

# Where a build file switches a language on. `{0}` is CMake's name for it.
_IN_MESON = r"""\b(project|add_languages)\s*\([^)]*?'{0}'"""
_IN_CMAKE = r"\b(project\s*\(\s*\S+|enable_language\s*\()[^)]*?(?<![\w-]){0}(?![\w-])"
_PROSE = re.compile(r'#.*|\b(?:DESCRIPTION|HOMEPAGE_URL)\s+"[^"]*"')
_FORTRAN_PROGRAM = re.compile(r"gfortran|(numpy\.)?f2py")
_RUSTUP_FILES = ("rust-toolchain", "rust-toolchain.toml")
_CHANNEL = re.compile(r"""^\s*(?:channel\s*=\s*["']|(?=[\w.-]+\s*$))([\w.-]+)""", re.MULTILINE)
_RUST_BACKENDS = ("maturin", "setuptools-rust")


def propose_languages(files: ProjectFiles, proposal: Proposal) -> None:
    named = set(map(package_name, proposal.common.get("packages", ())))
    for language, sign in ((FORTRAN, _fortran(files)), (RUST, _rust(files))):
        if sign and language.package not in named:
            proposal.found.append(f"{language.title} in {sign}")
            release = _rust_release(files, proposal) if language is RUST else ""
            merge(proposal.common, {"packages": [language.package + release]})


def _fortran(files: ProjectFiles) -> str | None:
    # setuptools has no Fortran of its own, so a setup.py must call one of these.
    words = (word for text in (*files.script.strings, *files.script.names) for word in text.split())
    if any(map(_FORTRAN_PROGRAM.fullmatch, words)):
        return "setup.py"
    sign = _build_file_matching(files, FORTRAN)
    return None if sign == "CMakeLists.txt" and not cmake.may_enable(files, FORTRAN.title) else sign


def _rust(files: ProjectFiles) -> str | None:
    if any(map(files.requires, _RUST_BACKENDS)):
        return "[build-system]"
    if "setuptools_rust" in files.script.imports or "cargo" in files.script.strings:
        return "setup.py"
    return _build_file_matching(
        files, RUST, r"\bcorrosion_import_crate\b|\bfind_program\([^)]*cargo"
    )


def _build_file_matching(files: ProjectFiles, language: Language, also: str = "") -> str | None:
    """The top files and those just below: deeper ones mostly belong to optional third parties."""
    for name, pattern in (("meson.build", _IN_MESON), ("CMakeLists.txt", _IN_CMAKE)):
        sign = "|".join(filter(None, (pattern.format(language.title), also)))
        for file in (files.folder / name, *sorted(files.folder.glob(f"*/{name}"))):
            if re.search(sign, _PROSE.sub("", read_text(file)), re.IGNORECASE):
                return str(file.relative_to(files.folder))
    return None


def _rust_release(files: ProjectFiles, proposal: Proposal) -> str:
    """The one that the project asks rustup for, as the end of a conda spec."""
    repository = Repository.around(files.folder)
    top = repository.top if repository else files.folder
    directories = (
        path for path in (files.folder, *files.folder.parents) if path.is_relative_to(top)
    )
    for file in (path / name for path in directories for name in _RUSTUP_FILES):
        if match := _CHANNEL.search(read_text(file)):
            if release := re.match(r"1\.\d+", match[1]):
                return f"={release[0]}"
            if match[1] != "stable":
                proposal.warnings.append(f"{file.name} asks for {match[1]}, and `rust` is stable")
            break
    return ""
