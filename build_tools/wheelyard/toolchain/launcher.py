"""What stands between a build and its compilers: ccache, and a limit on how many run at once.

Some files are compiled every time: assembly, objects for which the assembler read another file,
users of a precompiled header, and nvcc's `-fatbin` and `-ptx`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.accelerators.frameworks import standard_headers
from wheelyard.shims import Shim
from wheelyard.system.environment import source_date_epoch
from wheelyard.system.limits import GIB, Resources
from wheelyard.toolchain.cluster import Cluster

REMOTE_VARIABLES = ("CCACHE_REMOTE_STORAGE", "CCACHE_REMOTE_ONLY", "CCACHE_MAXSIZE")
"""ccache's own variables that a user may set for wheelyard's cache."""

# What one compiler may need on heavy template code.
HOST_BYTES = GIB
DEVICE_BYTES = 3 * GIB
# What one takes here that runs on a cluster, to be preprocessed and sent.
REMOTE_BYTES = GIB // 5


@dataclass(frozen=True)
class Limits:
    """How many compilers may run at once, in all jobs together."""

    host: int
    device: int
    """How many of those may be a device compiler, such as nvcc."""
    cluster: Cluster | None = None
    remote: int = 0
    """How many may run on the cluster."""

    @classmethod
    def of(cls, resources: Resources, cluster: Cluster | None = None) -> "Limits":
        remote = Resources(cluster.cores, resources.memory).slots(REMOTE_BYTES) if cluster else 0
        return cls(resources.slots(HOST_BYTES), resources.slots(DEVICE_BYTES), cluster, remote)

    def halved(self) -> "Limits":
        """Without the cluster, since sccache runs here what fails there, and by its own limit."""
        return Limits(max(1, self.host // 2), max(1, self.device // 2))


@contextmanager
def token_pools(folder: Path, limits: Limits) -> Iterator[None]:
    """A named pipe for each limit, with one byte for each compiler that may run."""
    with ExitStack() as stack:
        for name, count in (
            ("host", limits.host),
            ("device", limits.device),
            ("remote", limits.remote),
        ):
            os.mkfifo(folder / name)
            # A pipe keeps its bytes only while someone has it open.
            descriptor = os.open(folder / name, os.O_RDWR)
            stack.callback(os.close, descriptor)
            os.write(descriptor, b"x" * count)
        yield


@dataclass(frozen=True, kw_only=True)
class CompilerCache:
    program: Path
    folder: Path
    base: Path
    """Paths under it count as relative, so that objects are shared between jobs and machines."""
    compilers: str
    """A name for the exact compilers, which stays the same wherever they are installed."""
    salt: str
    """Changes when a header may have appeared."""
    recompile: bool

    def settings(self) -> Mapping[str, object]:
        return {
            # No configuration file of the host's, whose sloppiness could give a stale object.
            "CCACHE_CONFIGPATH": os.devnull,
            "CCACHE_DIR": self.folder,
            "CCACHE_BASEDIR": self.base,
            "CCACHE_NOHASHDIR": 1,
            # Installing another job's toolchain links the same headers, which moves their ctime.
            # ccache would take that for an edit, and not keep the object. An edit moves the mtime.
            "CCACHE_SLOPPINESS": "include_file_ctime",
            "CCACHE_COMPILERCHECK": f"string:{self.compilers}",
            **({"CCACHE_RECACHE": 1} if self.recompile else {}),
            **{name: os.environ[name] for name in REMOTE_VARIABLES if os.environ.get(name)},
        }


def write_launcher(
    directory: Path,
    root: Path,
    variant: str,
    pools: Path | None,
    cache: CompilerCache,
    cluster: Cluster | None,
) -> None:
    """Write it into `directory`, which the build knows as `root`."""
    Shim(
        Path(__file__).with_name("launch.sh"),
        root=root,
        variant=variant,
        pools=pools or "",
        ccache=cache.program,
        settings=[f"{name}={value}" for name, value in cache.settings().items()],
        salt=cache.salt,
        epoch=str(source_date_epoch()),
        standard_headers=standard_headers(),
    ).write(directory / "launch")
    (directory / "watch").mkdir(exist_ok=True)
    Shim(Path(__file__).with_name("watch.sh"), root=root).write(directory / "watch/wheelyard-watch")
    Shim(
        Path(__file__).with_name("fortran.sh"),
        root=root,
        store=cache.folder / "fortran",
        salt=cache.compilers + cache.salt,
        recompile="1" * cache.recompile,
    ).write(directory / "fortran")
    if cluster:
        remote = Shim(Path(__file__).with_name("remote.sh"), root=root, client=cluster.client)
        remote.write(directory / "remote")
