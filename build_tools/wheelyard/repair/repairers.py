"""The steps of a repair that differ between platforms."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from wheelyard.errors import InputError
from wheelyard.platforms.windows import WINDOWS
from wheelyard.repair import copies, dlls, programs, requirements, search_paths, strip
from wheelyard.repair.bundle import bundle_cxx_runtime, bundle_libraries
from wheelyard.repair.context import RepairContext
from wheelyard.repair.dlopen import find_opened_libraries
from wheelyard.repair.import_hooks import add_preload
from wheelyard.wheel.filename import WheelName

Step = Callable[[RepairContext], None]


@dataclass(frozen=True)
class Repairer:
    binary_steps: tuple[Step, ...]
    """Bundle the outside libraries, and make the binaries fit for other machines."""
    vendor_requirements: Callable[[RepairContext, list[str]], Iterable[str]]
    """Those on the vendors' wheels, given the ones that the wheel has already."""
    loader_steps: tuple[Step, ...]
    """Add the code through which `import` finds libraries. The last one's code runs first."""

    def add_requirements(self, context: RepairContext) -> None:
        requirements.add_requirements(context, self.vendor_requirements)


# Stripping comes before any patching: strip can misalign what patchelf has rewritten.
_LINUX = Repairer(
    binary_steps=(
        programs.make_programs_executable,
        programs.note_appended_data,
        bundle_cxx_runtime,
        copies.remove_copies,
        strip.strip_binaries,
        search_paths.need_by_file_name,
        search_paths.launch_programs,
        search_paths.set_search_paths,
        strip.settle_built_libraries,
        programs.refuse_embedded_python,
        bundle_libraries,
        programs.refuse_embedded_python,
        search_paths.drop_libpython,
        find_opened_libraries,
        # What auditwheel bundles needs the same, and it drops the paths that leave the wheel.
        search_paths.need_by_file_name,
        search_paths.set_search_paths,
        programs.restore_appended_data,
        strip.mask_private_paths,
        copies.write_forwarders,
    ),
    vendor_requirements=requirements.of_linux_wheel,
    loader_steps=(add_preload,),
)

# MSVC keeps debug symbols in files of their own, so there is nothing to strip.
_WINDOWS = Repairer(
    binary_steps=(dlls.bundle_dlls, dlls.copy_dlls_to_programs),
    vendor_requirements=requirements.of_windows_wheel,
    loader_steps=(add_preload, dlls.add_dll_directories),
)


def repairer_for(name: WheelName) -> Repairer:
    if name.windows not in (None, WINDOWS):
        raise InputError(
            f"{name} is for a Windows that wheelyard does not repair for",
            fix=f"give a wheel for {WINDOWS.tag}, or use delvewheel by itself",
        )
    return _WINDOWS if name.windows else _LINUX
