"""How a project uses CUDA, whichever build system says so."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.init.proposal import TomlTable

GPU_WORD = re.compile("cuda|gpu|nvidia|nvcc", re.IGNORECASE)
NOT_SHIPPED = re.compile(r"(?<![a-z])(test(ing)?|example|sample|bench(mark)?|doc)s?(?![a-z])", re.I)
# Variables that take a list in CMake's form, "80;90". A project may choose its sources by it.
ARCHITECTURES = re.compile(r"(?!CMAKE_)(\w+_)?(CUDA_ARCHITECTURES|COMPUTE_CAPABILITY)")


@dataclass
class CudaUsage:
    place: str
    """The file and line that bring CUDA in."""
    libraries: list[str]
    cpu: TomlTable | None
    """The settings of a build without CUDA, where there is one."""
    cuda: TomlTable = field(default_factory=dict)
    switch: str | None = None
    oldest: str | None = None
    """The oldest release that the build files accept, if they say."""
    sources: Path | None = None
    """Where the native sources are, if that is not the project's directory."""
