"""The shims, links and settings files that hold a build to its environment."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.project.checkout import HOME
from wheelyard.shims import Shim
from wheelyard.system.environment import source_date_epoch
from wheelyard.toolchain.build_environment import INSTALLED, BuildEnvironment, search_path
from wheelyard.toolchain.cxx_runtime import ALONE

_HERE = Path(__file__).parent
_BINUTILS = (
    *("addr2line", "ar", "as", "c++filt", "cpp", "gcc-ar", "gcc-nm", "gcc-ranlib", "ld", "nm"),
    *("objcopy", "objdump", "ranlib", "readelf", "size", "strings", "strip"),
)
# Each program, with its package and its file there. conda's wrapper around pkg-config.bin would
# add the host's folders.
_TOOLS = {
    "cmake": ("cmake", "cmake"),
    "ctest": ("cmake", "ctest"),
    "ninja": ("ninja", "ninja"),
    "make": ("make", "make"),
    "patchelf": ("patchelf", "patchelf"),
    "pkg-config": ("pkg-config", "pkg-config.bin"),
}
_CXX_ARCHIVES = (
    *("libstdc++.a", "libstdc++-newer.a", "libstdc++_nonshared.a", "libstdc++fs.a", "libsupc++.a"),
    *("libgcc.a", "libgcc_eh.a"),
)
_CROSS_PARTS = ("bin", "include", "nvvm", "share", "targets")
_STRIPPING_FLAGS = ("-s", "-Wl,-s", "-Wl,-S", "-Wl,--strip-all", "-Wl,--strip-debug")
# RPATHs are padded to one length, so that a binary's layout does not depend on the cache's path.
_RPATH_LENGTH = 255


@dataclass(frozen=True)
class EnvironmentFiles:
    env: BuildEnvironment

    def write(self, folder: Path) -> None:
        """Write the files into `folder`, which is the root or will be copied there."""

        def place(path: Path) -> Path:
            local = folder / path.relative_to(self.env.root)
            local.parent.mkdir(parents=True, exist_ok=True)
            return local

        for name in ("tmp", INSTALLED, HOME):
            place(self.env.root / name).mkdir(exist_ok=True)
        for path, text in self._texts():
            place(path).write_bytes(os.fsencode(text))
        for path, original in self.env.sdk.copies.items():
            shutil.copyfile(original, place(path))
        for path, shim in (*self._shims(), *self.env.sdk.shims.items()):
            shim.write(place(path))
        for link, target in (*self._links(), *self.env.sdk.links.items()):
            place(link).symlink_to(target)

    @property
    def _launcher(self) -> Path:
        return self.env.root / "launch"

    @property
    def _has_own_runtime(self) -> bool:
        return self.env.job.settings.cxx_runtime != "system"

    @property
    def _has_symbols(self) -> bool:
        return self.env.job.settings.debug_symbols != "strip"

    def _tool(self, name: str) -> Path:
        """A tool that `packages` names wins over the default one."""
        package, file = _TOOLS[name]
        chosen = package in self.env.toolchain.versions
        return (self.env.compilers if chosen else self.env.toolchain.tools) / "bin" / file

    def _gcc_program(self, name: str) -> Path:
        return replace(self.env.toolchain, compilers=self.env.compilers).gcc_program(
            name, self.env.job.target
        )

    def _links(self) -> Iterator[tuple[Path, Path]]:
        yield from {
            self.env.prefix: self.env.toolchain.prefix,
            self.env.compilers: self.env.toolchain.programs,
        }.items()
        binutils = set(_BINUTILS) - ({"strip"} if self._has_symbols else set())
        yield from ((self.env.programs / name, self._gcc_program(name)) for name in binutils)
        unshimmed = _TOOLS.keys() - {"cmake", "make"}
        yield from ((self.env.programs / name, self._tool(name)) for name in unshimmed)

    def _shims(self) -> Iterator[tuple[Path, Shim]]:
        own = self.env.in_installed("include")
        includes = dict.fromkeys((*own, self.env.prefix / "include", *self.env.sdk.include_folders))
        includes.setdefault(self.env.compilers / "include")
        # Without these, GCC would resolve the link to the toolchain and report the real paths.
        compile_flags = ["-no-canonical-prefixes", "-fno-canonical-system-headers"]
        compile_flags += [f"-isystem{folder}" for folder in includes]
        # So that `__FILE__` does not depend on the user, the cache or the job. The last match wins.
        cache = self.env.toolchain.prefix.parent.parent
        shown = {
            f"{Path.home()}/".replace("//", "/home/"): "/home/",
            cache: "/cache",
            self.env.root: "/build",
        }
        shown[self.env.source.top] = "/build/src"
        compile_flags += [f"-ffile-prefix-map={real}={name}" for real, name in shown.items()]
        if not self._has_own_runtime and not self.env.job.target.facts.has_cxx11_abi:
            # The libstdc++ of that age has no other std::string.
            compile_flags.append("-D_GLIBCXX_USE_CXX11_ABI=0")
        dropped = ["-static-libstdc++"]
        if self._has_symbols:
            compile_flags.append("-g")
            dropped += _STRIPPING_FLAGS
            yield (
                self.env.programs / "strip",
                Shim(_HERE / "strip.sh", strip=self._gcc_program("strip")),
            )
        link_flags = [
            f"-L{folder}" for folder in (*self.env.library_folders, *self.env.sdk.stub_folders)
        ]
        link_flags += [f"-specs={self.env.root / 'link.specs'}"]
        link_flags += ["-static-libgcc"] * self._has_own_runtime
        for name, driver in (pair for row in self.env.languages for pair in row.drivers.items()):
            shim = Shim(
                _HERE / "compiler.sh",
                root=self.env.root,
                source=self.env.source.top.relative_to(self.env.root),
                launcher=self._launcher,
                compiler=self._gcc_program(driver),
                own_folders=[""] if self.env.toolchain.vendor_gcc else self._own_folders(),
                compile_flags=compile_flags,
                dropped=dropped,
                link_flags_first=[f"-L{self.env.cxx_runtime}"],
                link_flags_alone=[f"-L{self.env.cxx_runtime / ALONE}"],
                link_flags_last=link_flags,
            )
            yield self.env.programs / name, shim
            yield self.env.programs / f"{self.env.job.target.triple}-{name}", shim
        if self.env.has_rust:
            remapped = [f"--remap-path-prefix={real}={name}" for real, name in shown.items()]
            rustc = self.env.compilers / "bin/rustc"
            yield self.env.programs / "rustc", Shim(_HERE / "rustc.sh", rustc=rustc, flags=remapped)
        cmake = Shim(
            _HERE / "cmake.sh",
            cmake=self._tool("cmake"),
            toolchain=self.env.toolchain_file,
            epoch=str(source_date_epoch()),
        )
        yield self.env.programs / "cmake", cmake
        yield self.env.programs / "make", Shim(_HERE / "make.sh", make=self._tool("make"))
        yield from self.env.cross.shims() if self.env.cross else ()

    def _own_folders(self) -> list[Path]:
        """All that a build may use. Not all of Python's, which has libraries for its own use."""
        toolchain, python = self.env.toolchain, self.env.toolchain.python
        return [
            self.env.root,
            toolchain.prefix,
            self.env.compilers / self.env.job.target.triple / "sysroot",
            # Not the libraries there, which are this machine's.
            *(self.env.compilers / part for part in _CROSS_PARTS if toolchain.compilers),
            *(python / "bin", python / "lib", python / "include" / f"python{self.env.job.python}"),
            *toolchain.sdk_roots.values(),
            *toolchain.also_own,
        ]

    def _texts(self) -> Iterator[tuple[Path, str]]:
        yield self.env.root / "link.specs", self._link_specs()
        yield self.env.toolchain_file, "\n".join(self._cmake_lines()) + "\n"
        if self.env.cross:
            yield self.env.cross.meson_file, "\n".join(self.env.cross.meson_lines()) + "\n"

    def _link_specs(self) -> str:
        """Linker options as a spec: given with -Wl, they would make `gcc -v` try to link."""
        # The RPATH lets a build run what it has just linked. `repair` removes it.
        rpath = search_path(self.env.library_folders).ljust(
            _RPATH_LENGTH * len(self.env.library_folders), "/"
        )
        escaped = "".join(each if each.isalnum() or each in "/:" else f"\\{each}" for each in rpath)
        hidden = ":".join(_CXX_ARCHIVES)
        # The linker would look for a library's own libraries under its sysroot.
        paths = f"-rpath {escaped} -rpath-link {escaped}"
        return f"*link:\n+ --exclude-libs {hidden} %{{!static:%{{!r:{paths}}}}}\n\n"

    def _cmake_lines(self) -> Iterator[str]:
        def quoted(folders: Iterable[Path]) -> str:
            return " ".join(f"[==[{folder}]==]" for folder in folders)

        # On a Debian host, CMake does not look into lib64 by itself.
        prefixes = self.env.in_installed("", "lib64", "lib64/cmake")
        prefixes += [self.env.prefix, *self.env.toolchain.sdk_roots.values()]
        if self.env.cross:
            yield from self.env.cross.cmake_lines()
            headers = self.env.compilers / "include"
            yield f"list(APPEND CMAKE_SYSTEM_INCLUDE_PATH {quoted([headers])})"
        yield f"list(APPEND CMAKE_PREFIX_PATH {quoted(prefixes)})"
        yield "set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)"
        yield (_HERE / "cmake_args.cmake").read_text()
        yield from self.env.sdk.cmake_lines
        if not self.env.toolchain.vendor_gcc:
            yield f"list(APPEND CMAKE_FIND_ROOT_PATH {quoted(self._own_folders())})"
            for kind in ("INCLUDE", "LIBRARY", "PACKAGE", "PROGRAM"):
                yield f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)"
