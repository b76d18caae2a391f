"""CUDA in a CMake project. An option is the switch if changing it changes what is reached."""

import os
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cache
from pathlib import Path

from packaging.version import Version

from wheelyard.accelerators.cuda.missing import libraries_among
from wheelyard.init.cmake import Reached, Walk
from wheelyard.init.cmake.conditions import UNKNOWN, truth_of
from wheelyard.init.cmake.syntax import parse
from wheelyard.init.cuda.usage import ARCHITECTURES, GPU_WORD, NOT_SHIPPED, CudaUsage
from wheelyard.init.project_files import ProjectFiles
from wheelyard.init.proposal import TomlTable, merge

Defines = dict[str, str]

# `if(USE_CUDA)` needs no `option()`. CMake's own variables, such as CUDA_FOUND, are not named so.
_UNDECLARED = re.compile(r"(\w+_)?(USE|WITH|ENABLE|BUILD|FORCE|DISABLE|NO)_(CUDA|GPU)").fullmatch
_LINKED = re.compile(r"CUDA::(\w+)|\$\{CUDA_(\w+)_LIBRAR(?:Y|IES)\}")
_SHAPES = re.compile(
    r"target_\w+|\w*add_(library|module|executable|dependencies|custom_target)"
).fullmatch
_OPPOSITE = {"ON": "OFF", "OFF": "ON"}
_MOST_TRIALS = 60


class _Need(IntEnum):
    NONE = 0
    WHERE_FOUND = 1
    ALWAYS = 2


def find(files: ProjectFiles) -> CudaUsage | None:
    if not _runs_cmake(files):
        return None
    walk = _walker(files)
    plain = walk({})
    trials = list(_trials(plain))[:_MOST_TRIALS]
    on, off = _switch(_need(plain), trials, walk)
    with_cuda = walk(on)
    if not _need(with_cuda) or (on and _is_for_other_targets(files, plain, with_cuda)):
        return None
    first = max(with_cuda.reached, key=_need_of).command
    libraries = libraries_among(name for reached in with_cuda.reached for name in _linked(reached))
    # A pyproject.toml that turns CUDA on describes a distribution of the CUDA code.
    is_fixed = bool(_need(plain)) and bool(off.keys() & _given(files, only_fixed=True).keys())
    is_optional = bool(off or _need(plain) < _Need.ALWAYS) and not is_fixed
    is_optional = is_optional and not (off and _refuses(walk(off)) and not _refuses(with_cuda))
    if any(_required_package(reached) == ["Torch"] for reached in with_cuda.reached):
        # The CMake files of PyPI's PyTorch fail without a toolkit, and link NVRTC.
        is_optional, libraries = False, sorted({*libraries, "nvrtc"})
    defines = ({} if is_fixed else on) | _shared_linking(with_cuda, libraries) | _archs(with_cuda)
    usage = CudaUsage(
        files.place(first.file, first.line),
        libraries,
        cpu=_settings(files, off) if is_optional else None,
        cuda=_settings(files, defines),
        switch=next(iter(on or off), None),
        oldest=max(_least_versions(with_cuda), key=Version, default=None),
        sources=_source_directory(files),
    )
    merge(usage.cuda, _roots(with_cuda))
    return usage


def python_packages(files: ProjectFiles) -> list[str]:
    """Those whose CMake files the project requires."""
    reached = _walker(files)({}).reached if _runs_cmake(files) else []
    required = {name for command in reached for name in _required_package(command)}
    required |= {"NumPy" for one in reached if _required_package(one) and "NumPy" in one.words}
    return sorted(name.lower() for name in required & {"Torch", "pybind11", "nanobind", "NumPy"})


def may_enable(files: ProjectFiles, language: str) -> bool:
    """False only where scikit-build-core's defaults surely leave the language off."""
    carried = str(files.table("tool", "cibuildwheel")).lower()
    if not _is_scikit_build_core(files) or language.lower() in carried:
        return True
    reached = _walker(files)({}).reached
    enabling = (one for one in reached if one.command.name in ("project", "enable_language"))
    return any(language in one.words or UNKNOWN in "".join(one.words[1:]) for one in enabling)


def _is_scikit_build_core(files: ProjectFiles) -> bool:
    return files.backend.startswith("scikit_build_core") or files.requires("scikit-build-core")


def _runs_cmake(files: ProjectFiles) -> bool:
    words = (files.backend, *files.script.imports, *files.script.strings)
    return _is_scikit_build_core(files) or any(
        re.fullmatch(r"\S*(cmake|skbuild)\S*", word) for word in words
    )


def _source_directory(files: ProjectFiles) -> Path:
    written = files.table("tool", "scikit-build", "cmake").get("source-dir", "")
    return Path(os.path.normpath(files.folder / str(written)))


def _given(files: ProjectFiles, *, only_fixed: bool = False) -> Defines:
    """The definitions in pyproject.toml. `only_fixed` leaves out those that a variable sets."""
    arguments = str(files.table("tool", "scikit-build", "cmake").get("args", ""))
    given = dict(re.findall(r"-D(\w+)(?::\w+)?=([^'\"]*)", arguments))
    for name, value in files.table("tool", "scikit-build", "cmake", "define").items():
        if not isinstance(value, dict) or ("default" in value and not only_fixed):
            given[name] = str(value["default"] if isinstance(value, dict) else value)
    return given


def _walker(files: ProjectFiles) -> Callable[[Defines], Walk]:
    root, given, cached = _source_directory(files), _given(files), cache(parse)
    return lambda defines: Walk(root, given | defines, cached, _UNDECLARED, NOT_SHIPPED.fullmatch)


def _is_for_other_targets(files: ProjectFiles, plain: Walk, with_cuda: Walk) -> bool:
    """Whether the wheel is made of some targets only, and the switch changes none of them."""
    tables = (files.table("tool", "scikit-build", name) for name in ("build", "cmake"))
    targets = {str(name) for table in tables for name in table.get("targets", ())}
    if not targets or _need(plain):
        return False
    own, other = (_recipe(walk, targets) for walk in (plain, with_cuda))
    is_known = targets <= {words[1] for words in own if words[1:]}
    return is_known and own == other


def _recipe(walk: Walk, targets: set[str]) -> set[tuple[str, ...]]:
    """The commands that shape these targets, and what they depend on."""
    commands = {(one.command.name, *one.words) for one in walk.reached if one.words}
    recipe = {words for words in commands if re.fullmatch(r"add_\w*definitions", words[0])}
    names = set(targets)
    while new := {words for words in commands - recipe if words[1] in names and _SHAPES(words[0])}:
        recipe |= new
        names |= {name for words in new for name in re.findall(r"[\w.+-]+", " ".join(words[2:]))}
    return recipe


def _refuses(walk: Walk) -> bool:
    errors = (one for one in walk.reached if one.words[:1] == ["FATAL_ERROR"])
    return any(one.is_certain for one in errors)


def _archs(walk: Walk) -> Defines:
    own = (name for name, value in walk.options.items() if "." not in value)
    return {name: "{gpu-archs}" for name in own if ARCHITECTURES.fullmatch(name)}


def _least_versions(walk: Walk) -> Iterator[str]:
    for one in walk.reached:
        match [one.command.name, *one.words]:
            case ["find_package", "CUDAToolkit" | "CUDA", version, *_]:
                if found := re.match(r"(\d+)(\.\d+)?", version):
                    yield found[1] + (found[2] or ".0")


def _trials(walk: Walk) -> Iterator[Defines]:
    """Single changes that might switch CUDA, the likeliest first."""
    flips = {name: "OFF" if truth_of(value) else "ON" for name, value in walk.options.items()}
    names = sorted((name for name in flips if not NOT_SHIPPED.search(name)), key=_rank)
    for words in _conditions(walk):
        for name, test, value in zip(words, words[1:], words[2:], strict=False):
            if name in flips and test == "STREQUAL" and value.lower() in ("cuda", "cpu"):
                yield {name: value}
    yield from ({name: flips[name]} for name in names if GPU_WORD.search(name))
    for name in filter(_UNDECLARED, _tested(walk)):
        yield from ({name: value} for value in _OPPOSITE if name not in flips)
    yield from ({name: flips[name]} for name in names if not GPU_WORD.search(name))


def _conditions(walk: Walk) -> Iterator[list[str]]:
    for reached in walk.reached:
        if reached.command.name in ("if", "elseif"):
            yield [argument.text.strip("${}") for argument in reached.command.arguments]


def _tested(walk: Walk) -> list[str]:
    return list(dict.fromkeys(word for words in _conditions(walk) for word in words))


def _rank(name: str) -> tuple[bool, int]:
    return "CUDA" not in name.upper(), len(name)


def _switch(
    need: _Need, trials: list[Defines], walk: Callable[[Defines], Walk]
) -> tuple[Defines, Defines]:
    """The definitions for a build with CUDA, and for one without."""
    # An option such as BUILD_PYTHON also removes CUDA, along with all the rest.
    named = [trial for trial in trials if re.search(f"{GPU_WORD.pattern}|cpu", str(trial), re.I)]
    on = next((trial for trial in (named if need else trials) if _need(walk(trial)) > need), {})
    off = next((trial for trial in named if need and not _need(walk(trial))), {})
    return on or _flipped(off), off or _flipped(on)


def _flipped(defines: Defines) -> Defines:
    return {name: _OPPOSITE[value] for name, value in defines.items() if value in _OPPOSITE}


def _need(walk: Walk) -> _Need:
    return max(map(_need_of, walk.reached), default=_Need.NONE)


def _need_of(reached: Reached) -> _Need:
    match [reached.command.name, *reached.words]:
        case ["project", _, *rest] | ["enable_language", *rest] if "CUDA" in rest:
            is_required = "OPTIONAL" not in rest
        case ["find_package", "CUDAToolkit" | "CUDA", *rest]:
            is_required = "REQUIRED" in rest
        case _:
            return _Need.NONE
    return _Need.ALWAYS if is_required and reached.is_certain else _Need.WHERE_FOUND


def _linked(reached: Reached) -> Iterator[str]:
    if reached.command.name in ("if", "elseif", "message"):
        return
    written = " ".join([*reached.words, *(argument.text for argument in reached.command.arguments)])
    yield from (target or variable for target, variable in _LINKED.findall(written))
    if reached.command.name in ("target_link_libraries", "link_libraries"):
        yield from (word.removeprefix("-l") for word in reached.words)
    yield from _required_package(reached)


def _required_package(reached: Reached) -> list[str]:
    is_required = reached.command.name == "find_package" and "REQUIRED" in reached.words
    return reached.words[:1] if is_required else []


def _roots(walk: Walk) -> TomlTable:
    """CMake has no module for NCCL or cuDNN, and the projects' own go by NAME_ROOT."""
    packages = (name for reached in walk.reached for name in _required_package(reached))
    roots = {f"{name}_ROOT": "{toolchain}" for name in packages if libraries_among([name])}
    return {"environment": roots} if roots else {}


def _shared_linking(walk: Walk, libraries: list[str]) -> Defines:
    """The toolchain has these libraries in their shared form only."""
    return {
        name: wanted
        for name in _tested(walk)
        for word, wanted in (("shared", "ON"), ("static", "OFF"))
        if word in (parts := name.lower().split("_"))
        and set(parts) & set(libraries)
        and "found" not in parts
        and truth_of(walk.options.get(name, "OFF")) != truth_of(wanted)
    }


def _settings(files: ProjectFiles, defines: Defines) -> TomlTable:
    if not defines:
        return {}
    if _is_scikit_build_core(files):
        return {"config-settings": {f"cmake.define.{name}": to for name, to in defines.items()}}
    return {
        "environment": {"CMAKE_ARGS": " ".join(f"-D{name}={to}" for name, to in defines.items())}
    }
