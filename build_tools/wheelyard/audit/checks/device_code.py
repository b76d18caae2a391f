"""GPUs that a wheel's device code leaves out."""

from collections.abc import Iterator
from dataclasses import replace

from wheelyard.accelerators import VENDORS, Vendor
from wheelyard.accelerators.device_code import code_by_member, names
from wheelyard.audit.check import Problem, check, error_if
from wheelyard.audit.wheel import AnyWheel
from wheelyard.binary.fatbin import DeviceCode

_OWN_LIST = "the build names its own architectures"
_FOLLOW = (
    "pass `gpu-archs` to the build with a placeholder such as `{gpu-archs}`, "
    "or set it to what is built"
)


@check("gpu-archs")
def gpu_archs(wheel: AnyWheel) -> Iterator[Problem]:
    """A build script that sets its own architectures overrides the configured ones silently."""
    for vendor in VENDORS:
        if wheel.expected.gpu_archs and vendor.keys[0] in wheel.expected.releases:
            wanted = {
                code for arch in wheel.expected.gpu_archs for code in vendor.gpus.code_for(arch)
            }
            if members := code_by_member(wheel.contents.device_code, vendor):
                yield from _compare(wheel, vendor, wanted, members)
            elif not (wheel.uses_libraries_of(vendor) or wheel.may_open_libraries_of(vendor)):
                yield Problem(
                    wheel.file.name,
                    f"has no device code and uses no library of {vendor.title}",
                    "turn the project's GPU support on, with `config-settings` or `environment` "
                    "(many projects have a switch such as FORCE_CUDA=1 or -DUSE_CUDA=ON)",
                )


def _compare(
    wheel: AnyWheel, vendor: Vendor, wanted: set[DeviceCode], members: dict[str, set[DeviceCode]]
) -> Iterator[Problem]:
    def unserved(present: set[DeviceCode]) -> list[DeviceCode]:
        return [arch for arch in wanted if not any(_serves(vendor, code, arch) for code in present)]

    everything = set().union(*members.values())
    # A bundled library was compiled by others, unless the wheel has no other device code.
    own = {binary.path for binary in wheel.binaries if not binary.is_bundled} & members.keys()
    extra = {
        path: [code for code in members[path] if _is_extra(code, wanted)] for path in own or members
    }
    if absent := [arch for arch in wanted if arch.name not in names(everything)]:
        has = f"has device code for {', '.join(names(everything))}"
        lost = unserved(everything)
        message = f"{has}, and not for the configured {', '.join(names(lost or absent))}"
        path = next(iter(members)) if len(members) == 1 else wheel.file.name
        if any(extra.values()):
            message += f": {_OWN_LIST}"
        is_promised = not wheel.expected.gpu_archs_are_default
        yield Problem(path, message, _FOLLOW, error_if(bool(lost) and is_promised))
        return
    for path in sorted(extra):
        # Loose files hold one architecture each.
        if path in own and (lost := unserved(members[path])):
            message = f"has no device code for the configured {', '.join(names(lost))}"
            yield Problem(path, message, _FOLLOW, "warning")
        elif extra[path]:
            message = f"also has device code for {', '.join(names(extra[path]))}"
            message += f", which is not configured: {_OWN_LIST}"
            yield Problem(path, message, _FOLLOW, "warning")


def _serves(vendor: Vendor, code: DeviceCode, wanted: DeviceCode) -> bool:
    """Whether `code` runs on the GPUs that `wanted` was configured for."""
    if vendor.gpus.serves_later_gpus(wanted):
        return vendor.gpus.serves_later_gpus(code)
    return vendor.gpus.runs(code, replace(wanted, kind="cubin").name)


def _is_extra(code: DeviceCode, wanted: set[DeviceCode]) -> bool:
    return all(code.number != arch.number for arch in wanted)


@check("no-ptx")
def no_ptx(wheel: AnyWheel) -> Iterator[Problem]:
    """A cubin runs only within its major architecture, and `a` or `f` PTX no further."""
    for vendor in VENDORS:
        members = code_by_member(wheel.contents.device_code, vendor)
        without = [
            path
            for path, code in members.items()
            if not any(map(vendor.gpus.serves_later_gpus, code))
        ]
        # Each binary needs its own PTX, but one loose PTX file can stand in for loose cubins.
        paths = [binary.path for binary in wheel.binaries if binary.path in without]
        if not paths and len(without) == len(members):
            paths = without[:1]
        for path in paths:
            yield Problem(
                path,
                "has no PTX that a later GPU could use",
                'end `gpu-archs` with one such as "90+PTX", without an `a` or `f`',
                "warning",
            )
