"""A job's CUDA_HOME. Build scripts expect the layout of NVIDIA's installer, and often a GPU."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelyard.accelerators.cuda import architectures
from wheelyard.accelerators.cuda.architectures import Architecture
from wheelyard.accelerators.cuda.facts import facts
from wheelyard.accelerators.interface import SdkLayout
from wheelyard.shims import Shim

_HERE = Path(__file__).parent
_ROOT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT")
# CMake reads CUDAARCHS only as it enables the language. Many projects choose a list of their own
# before that, unless the variable is set.
_PRESET_ARCHITECTURES = 'set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING "")'


@dataclass(frozen=True)
class CudaHome:
    workspace: Path
    release: str
    archs: tuple[Architecture, ...]
    archs_are_chosen: bool

    @property
    def path(self) -> Path:
        return self.workspace / "cuda"

    def layout(self, include: Path, lib: Path, programs: Path | None) -> SdkLayout:
        """`programs` holds bin/nvcc, if the variant has that compiler."""
        home, gpus = self.path, self.path / "gpus"
        links = {home / "include": include, home / "lib": lib, home / "lib64": lib}
        variables = {
            **dict.fromkeys(_ROOT_VARIABLES, str(home)),
            **architectures.as_variables(self.archs),
            "WHEELYARD_GPUS": " ".join(dict.fromkeys(str(arch.number) for arch in self.archs)),
            "WHEELYARD_GPUS_ASKED": str(self._asked),
        }
        shims = dict.fromkeys(
            (home / "bin/nvidia-smi", home / "bin/__nvcc_device_query"), self._smi
        )
        if programs:
            links |= self._compiler_links(programs)
            shims |= self._compiler_shims(programs)
            variables |= {"CUDACXX": "nvcc", "CUDAHOSTCXX": str(self._host_compiler)}
        return SdkLayout(
            variables,
            # From CUDA 13, Thrust and CUB have a folder of their own.
            include_folders=(include, include / "cccl"),
            library_folders=(lib,),
            stub_folders=(lib / "stubs",),
            program_folders=(home / "bin",),
            links=links,
            shims=shims,
            cmake_lines=(_PRESET_ARCHITECTURES,) if self.archs_are_chosen else (),
            copies={
                gpus / name: _HERE / "inside" / name
                for name in ("sitecustomize.py", "visible_gpus.h")
            },
            python_folders=(gpus,),
        )

    @property
    def _asked(self) -> Path:
        """Exists once the build has asked a GPU for its architecture."""
        return self.workspace / "tmp" / "gpus-asked"

    @property
    def _host_compiler(self) -> Path:
        return self.workspace / "bin" / "g++"

    @property
    def _smi(self) -> Shim:
        branches = facts().oldest_drivers.branches
        own = (
            name for name, row in branches.items() if Version(row.release) >= Version(self.release)
        )
        return Shim(
            _HERE / "nvidia_smi.sh",
            number=str(self.archs[0].number),
            release=self.release,
            driver=f"{next(own, max(branches))}.00",
            asked=self._asked,
        )

    @property
    def _compression(self) -> str:
        """zstd if the oldest driver of this major can read it. Every driver reads LZ4."""
        drivers = facts().oldest_drivers
        oldest = drivers.cubins[Version(self.release).major]
        has_zstd = Version(oldest) >= Version(drivers.zstd)
        return "-compress-mode=size" if has_zstd else "-Xfatbin=-compress-all"

    def _compiler_links(self, programs: Path) -> dict[Path, Path]:
        tools = (f"bin/{name}" for name in ("bin2c", "fatbinary", "nvlink", "ptxas"))
        links = {self.path / name: programs / name for name in ("nvvm", *tools)}
        # nvcc.sh starts nvcc from here when there is a cluster.
        names = ("bin/nvcc", "bin/crt", "targets")
        return links | {self.path / "cluster" / name: programs / name for name in names}

    def _compiler_shims(self, programs: Path) -> dict[Path, Shim]:
        known = facts().release(self.release)
        steps = {
            self.path / "cluster/steps" / Path(step).name: Shim(
                _HERE / "cluster_step.sh", root=self.workspace, program=programs / step
            )
            for step in ("nvvm/bin/cicc", "bin/ptxas", "bin/cudafe++")
        }
        nvcc = Shim(
            _HERE / "nvcc.sh",
            root=self.workspace,
            launcher=self.workspace / "launch",
            nvcc=programs / "bin" / "nvcc",
            host_compiler=self._host_compiler,
            architectures=architectures.for_nvcc(self.archs),
            are_chosen="1" * self.archs_are_chosen,
            asked=self._asked,
            supported=str(min(known.numbers)) if known.is_listed else "",
            compression=[self._compression],
        )
        return steps | {self.path / "bin/nvcc": nvcc}
