"""Which of NVIDIA's GPUs and drivers run a cubin or a PTX text.

A cubin runs on the later minors of its major, except for Jetson. It needs the driver of its major
CUDA version, or 12.4's if it is compressed with zstd. PTX runs on every later GPU, and needs the
driver of the version that wrote it. `f` code stays within its major, and `a` code runs on its own
architecture only.
"""

from packaging.version import Version

from wheelyard.accelerators.cuda.architectures import Architecture
from wheelyard.accelerators.cuda.facts import facts
from wheelyard.accelerators.cuda.packages import major_of
from wheelyard.accelerators.interface import GpuModel
from wheelyard.binary.fatbin import DeviceCode


class NvidiaGpus:
    @property
    def models(self) -> tuple[GpuModel, ...]:
        return tuple(GpuModel(f"sm_{number}", gpu.name) for number, gpu in facts().gpus.items())

    def is_ours(self, code: DeviceCode) -> bool:
        return code.kind in ("cubin", "ptx")

    def runs(self, code: DeviceCode, architecture: str) -> bool:
        number = Architecture.parse(architecture).number
        if number == code.number:
            return True
        if number < code.number or code.suffix == "a":
            return False
        if self.serves_later_gpus(code):
            return True
        same_major = number // 10 == code.number // 10
        return same_major and not (_is_integrated(number) or _is_integrated(code.number))

    def serves_later_gpus(self, code: DeviceCode) -> bool:
        return code.kind == "ptx" and not code.suffix

    def oldest_driver(self, code: DeviceCode, release: str | None) -> str:
        table = facts().oldest_drivers
        major = int(major_of(release)) if release else 0
        floors = [table.zstd] if code.uses_zstd else []
        if code.kind == "cubin":
            major = max(major, code.version[0] if code.version else _first_major(code.number))
        elif code.version:
            isa = Version("{}.{}".format(*code.version))
            floors += [
                driver
                for driver, branch in table.branches.items()
                if branch.ptx and Version(branch.ptx) <= isa
            ]
            # PTX from a later release than any here needs a later driver than any here.
            newest, branch = max(table.branches.items(), key=lambda item: Version(item[0]))
            if isa > Version(branch.ptx or "0"):
                floors.append(str(int(newest) + 1))
        floors += [driver for first_major, driver in table.cubins.items() if first_major <= major]
        return max(floors, key=Version, default=table.cubins[min(table.cubins)])

    def code_for(self, configured: str) -> list[DeviceCode]:
        arch = Architecture.parse(configured)
        cubin = DeviceCode("cubin", arch.number, arch.suffix)
        ptx = DeviceCode("ptx", arch.number, arch.suffix)
        return [code for code, wanted in ((cubin, arch.cubin), (ptx, arch.ptx)) if wanted]


def _is_integrated(number: int) -> bool:
    return number in facts().gpus and facts().gpus[number].integrated


def _first_major(number: int) -> int:
    """Of the releases that can compile for an architecture."""
    releases = facts().releases.items()
    return min(
        (int(major_of(name)) for name, release in releases if number in release.numbers), default=0
    )
