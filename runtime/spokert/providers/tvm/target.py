"""Completes a target for this machine, and refuses one whose code could not run on it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tvm.target import Target, codegen

from spokert.providers.tvm.settings import cannot_start

# The x86 extensions that LLVM uses unasked, and that some CPUs lack.
_EXTENSIONS = ("sse4", "avx", "fma", "f16c", "bmi2", "xop")


def host_target(given: Mapping[str, Any]) -> Target:
    triple = codegen.llvm_get_system_triple()
    defaults = {"mcpu": codegen.llvm_get_system_cpu(), "num-cores": len(os.sched_getaffinity(0))}
    config = {**defaults, **given}
    if str(config.get("mtriple", triple)).split("-")[0] != triple.split("-")[0]:
        raise cannot_start(f"the target's mtriple is not this machine's, which is {triple}")
    if not codegen.llvm_is_valid_cpu(str(config["mcpu"]), triple):
        raise cannot_start(f"LLVM knows no CPU {config['mcpu']!r}; this is a {defaults['mcpu']}")
    try:
        missing = _missing_extensions(Target(config))
    except (RuntimeError, TypeError, ValueError) as error:
        raise cannot_start(f"TVM refuses the target: {error}") from None
    if missing and given.keys() & {"mcpu", "mattr"}:
        raise cannot_start(f"the target needs {', '.join(missing)}, which this CPU lacks")
    if missing:  # A hypervisor may hide some of what this model of CPU has.
        config["mattr"] = [f"-{name}" for name in missing]
    return Target(config)


def _missing_extensions(target: Target) -> list[str]:
    def plain(name: str) -> str:
        """LLVM's sse4.1 is Linux's sse4_1."""
        return "".join(filter(str.isalnum, name))

    present = set(map(plain, Path("/proc/cpuinfo").read_text().split()))
    used = codegen.llvm_get_cpu_features(target)
    return sorted(n for n in used if n.startswith(_EXTENSIONS) and plain(n) not in present)
