"""CUDA in setup.py."""

import re

from wheelyard.accelerators.cuda.missing import libraries_among
from wheelyard.init.cuda.usage import ARCHITECTURES, CudaUsage
from wheelyard.init.project_files import ProjectFiles
from wheelyard.init.proposal import TomlTable

_OFF = re.compile(
    r"(^|_)((NO|SKIP|DISABLE|WITHOUT)_(CUDA|GPU)(_BUILD|_EXT)?|(FORCE|ONLY)_CPU|CPU_ONLY)$"
)
_ON = re.compile(
    r"(^|_)((FORCE|USE|WITH|ENABLE|BUILD)_(CUDA|GPU)(_EXT|_OPS|_EXTENSIONS?|_KERNELS)?|CUDA_EXT"
    r"|BUILD_(?!ONLY_)\w+_CUDA)$"
)
# Without it, such a script downloads a wheel that someone else built.
_COMPILE = re.compile(r"(^|_)FORCE_BUILD$")
_SOURCE = re.compile(r"\S*\.cu|(\S*/)?nvcc")
_OTHER_GPU = re.compile(r"(?i)(?<![a-z])(mps|metal|xpu|sycl|npu|mlu|musa)(?![a-z])")
# A function such as `has_nvcc()`.
_ASKS_FOR_CUDA = re.compile(r"(?i)(cuda|nvcc)\w*\(|which\('nvcc")
_FALSEHOODS = {"1": "0", "true": "false", "on": "off", "yes": "no"}


def find(files: ProjectFiles) -> CudaUsage | None:
    script = files.script
    line = script.names.get("CUDAExtension") or _first_sign(files)
    if line is None:
        return None
    variables = script.variables
    off = {name: value for name, value in variables.items() if _OFF.search(name)}
    on = {name: value for name, value in variables.items() if _ON.search(name) and name not in off}
    always = {name: value for name, value in variables.items() if _COMPILE.search(name)}
    if "CUDAExtension" in script.names:
        # With no other kind of extension, a build without CUDA compiles nothing.
        uses = script.surroundings(("CppExtension", "Extension", "Pybind11Extension"))
        is_optional = not all(map(_OTHER_GPU.search, uses))
        conditions = script.surroundings(["CUDAExtension"])
        is_optional &= bool(
            on or off or {"CUDA_HOME", "is_available"} & script.names.keys()
        ) or all(map(_ASKS_FOR_CUDA.search, conditions))
    else:
        is_optional = bool(on or off)
    denied = {name: _FALSEHOODS[on[name].lower()] for name in on if name in script.yes_by_default}
    archs = {
        name: "{gpu-archs}"
        for name in variables
        if ARCHITECTURES.fullmatch(name) and "ARCH" in name
    }
    return CudaUsage(
        f"setup.py:{line}",
        libraries_among(script.libraries),
        cpu=_environment(always | off | denied) if is_optional else None,
        cuda=_environment(always | on | archs),
        switch=", ".join(on or off) or None,
    )


def _first_sign(files: ProjectFiles) -> int | None:
    linked = set(files.script.libraries)
    cuda = {name for name in linked if name in ("cuda", "cudart") or libraries_among([name])}
    lines = (
        line
        for text, line in files.script.strings.items()
        if _SOURCE.fullmatch(text) or text.removeprefix("-l") in cuda
    )
    return min(lines, default=None)


def _environment(variables: dict[str, str]) -> TomlTable:
    return {"environment": variables} if variables else {}
