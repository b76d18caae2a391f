"""Build spokert's PyTorch extensions for the installed PyTorch, unless they are built already."""

import argparse
import fcntl
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spokert.torch_extensions.building import build
from spokert.torch_extensions.loading import (
    INSTALL,
    ExtensionUnavailableError,
    import_torch,
    library_path,
)

_DRAFT = "draft-"


def main() -> int:
    parser = argparse.ArgumentParser(prog=INSTALL, description=__doc__)
    parser.add_argument("--cpu-only", action="store_true", help="leave the CUDA kernels out")
    parser.add_argument("--force", action="store_true", help="replace an existing build")
    options = parser.parse_args()
    try:
        cuda = bool(import_torch().version.cuda) and not options.cpu_only
        library = library_path(cuda=cuda)
        built = _install(library, cuda=cuda, force=options.force)
    except ExtensionUnavailableError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        fix = "Set TORCH_EXTENSIONS_DIR to a folder that you can write"
        print(f"error: {error}. {fix}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"Installed {library}" if built else f"Already installed: {library}")
    return 0


def _install(library: Path, *, cuda: bool, force: bool) -> bool:
    # Before the lock too, since a finished folder may be read-only.
    if library.exists() and not force:
        return False
    with _locked(library.parent):
        if library.exists() and not force:
            return False
        print(f"Building for PyTorch {import_torch().__version__}", flush=True)
        with _draft(library.parent) as draft:
            built = build(draft, cuda=cuda)
            with built.open("rb") as file:
                os.fsync(file.fileno())
            built.replace(library)
        if force and not cuda:
            library_path(cuda=True).unlink(missing_ok=True)  # It would be loaded instead.
    return True


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The kernel releases this lock when its holder dies, so it is never stale."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another install", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A new name each time, as a killed install's compiler may still be writing to its own."""
    for abandoned in folder.glob(f"{_DRAFT}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=_DRAFT, dir=folder, ignore_cleanup_errors=True
    ) as draft:
        yield Path(draft)


if __name__ == "__main__":
    sys.exit(main())
