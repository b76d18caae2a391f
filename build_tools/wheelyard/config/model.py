"""One typed model of `[tool.wheelyard]`. The reader and the reference page derive from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import Annotated, Literal

from msgspec import Meta, Struct

from wheelyard.errors import SettingError

AUDIT_CHECKS = """
    damaged-binary wrong-machine missing-library unreachable-library search-path executable-stack
    misaligned-segment symbol-version undefined-symbol stable-abi command program-mode python-abi
    exported-cxx-runtime not-pie bundled-driver vendor-release placeholder-requirement
    requirement-glibc gpu-archs no-ptx record metadata platform-tag duplicate-library
    sibling-requirement version-lookup expected-file size missing-licence release-requirements
    family-version family-python family-requirements family-front debug-runtime case-collision
""".split()  # noqa: SIM905
"""What a waiver can name."""


def _doc(description: str, default: str = "") -> Meta:
    """Document a key. `default` is given where the field's own value does not say it."""
    return Meta(description=description, extra={"default": default})


class Table(Struct, frozen=True, kw_only=True, rename="kebab"):
    """A TOML table whose keys are this class's fields."""


class Waiver(Table, frozen=True):
    """One audit check, switched off for one path."""

    check: str
    path: str
    reason: str


class AuditSettings(Table, frozen=True):
    waive: Annotated[
        tuple[Waiver, ...],
        _doc("Findings to accept: `[{ check = ..., path = ..., reason = ... }]`."),
    ] = ()
    max_size: Annotated[
        int, _doc('The index\'s limit for a wheel, in bytes or as `"1.5 GB"`.', '`"100 MB"`')
    ] = 100_000_000


class Quarantine(Table, frozen=True, kw_only=True):
    """A test that is known to fail, and is skipped until a given day."""

    test: str
    variants: tuple[str, ...]
    reason: str
    link: str
    expires: date


class TestSettings(Table, frozen=True):
    requires: Annotated[tuple[str, ...], _doc("What the tests need, beside the wheel.")] = ()
    before: Annotated[str | None, _doc("A shell command to run before the tests.")] = None
    command: Annotated[
        str | None, _doc('The shell command that runs the tests: `"pytest {project}/tests"`.')
    ] = None
    quarantine: Annotated[
        tuple[Quarantine, ...],
        _doc("Tests to skip, each with `test`, `variants`, `reason`, `link` and `expires`."),
    ] = ()


class ImageSettings(Table, frozen=True):
    base: Annotated[
        str | None, _doc("The image to start from.", "PyPA's, for the policy and machine")
    ] = None
    recipe: Annotated[
        Literal["locked", "vendor"] | None,
        _doc(
            "`locked` installs the lock's toolchain, and `vendor` the vendors' own packages.",
            "`locked`, unless the variant needs what only a vendor has",
        ),
    ] = None
    registry: Annotated[
        str | None, _doc("The registry to name images after, and to pull them from.")
    ] = None


class CiSettings(Table, frozen=True):
    root: Annotated[
        str, _doc("The repository's root, relative to this file. Generated files go there.")
    ] = "."
    services: Annotated[
        tuple[Literal["github", "azure", "gitlab", "docker"], ...],
        _doc("Any of `github`, `azure`, `gitlab` and `docker` (the Dockerfiles).", "all four"),
    ] = ()
    sdist: Annotated[bool, _doc("`false` leaves out the job that builds the plain sdist.")] = True
    windows: Annotated[
        bool,
        _doc("`true` adds Windows wheels to the release, with jobs on GitHub and Azure."),
    ] = False
    windows_runner: Annotated[
        tuple[str, ...], _doc("The labels of the Windows test job's runner.", "a CPU runner")
    ] = ()
    engine: Annotated[Literal["native", "docker"], _doc("The engine that CI uses.")] = "native"
    runner: Annotated[
        tuple[str, ...],
        _doc("The labels of the test job's runner, which has the variant's GPU.", "a CPU runner"),
    ] = ()
    build_runner: Annotated[
        tuple[str, ...], _doc("The labels of the build job's runner.", "a CPU runner")
    ] = ()
    timeout: Annotated[
        int | None, _doc('Each job\'s time limit: minutes, or `"2h"`.', "360; 180 on GitLab")
    ] = None
    branches: Annotated[
        tuple[str, ...] | None,
        _doc(
            "The branches whose pushes run the pipeline. `*` stands for any text.",
            "`main` and `master`; on GitLab, the default branch",
        ),
    ] = None
    tags: Annotated[tuple[str, ...], _doc("The tags that run the pipeline, and publish.")] = ("*",)
    pull_requests: Annotated[bool, _doc("Whether pull requests run the pipeline.")] = True
    schedule: Annotated[
        str | None, _doc('A cron schedule for the pipeline, in UTC: `"0 3 * * 1"`.')
    ] = None
    secrets: Annotated[
        tuple[str, ...],
        _doc('The service\'s secrets that each job gets as variables: `["UV_DEFAULT_INDEX"]`.'),
    ] = ()
    publish: Annotated[
        str | None, _doc("A shell command to run on a tag, after what `publish.*` asks for.")
    ] = None
    check: Annotated[str | None, _doc("A shell command for a lint pipeline of its own.")] = None
    plugins: Annotated[
        tuple[str, ...],
        _doc("Plugins to test against this project, as paths from `ci.root`."),
    ] = ()
    wheelyard: Annotated[
        str | None, _doc("Where CI installs wheelyard from: a git URL, or a path from `ci.root`.")
    ] = None


class IndexSettings(Table, frozen=True):
    wheel_url: Annotated[
        str | None, _doc("The URL under which the wheels are hosted.", "beside the index")
    ] = None


class PublishSettings(Table, frozen=True):
    url: Annotated[
        str | None,
        _doc(
            'Where `publish` uploads to: `"pypi"`, or a package index\'s upload URL.',
            "PyPI, unless `publish.pages` is set",
        ),
    ] = None
    check_url: Annotated[
        str | None,
        _doc("The URL from which pip installs what is uploaded there.", "`simple/` beside it"),
    ] = None
    username: Annotated[str, _doc("The user whose password is `PUBLISH_TOKEN`.")] = "__token__"
    upload: Annotated[
        bool, _doc("`false` keeps a variant out of that upload, but not out of `publish.pages`.")
    ] = True
    pages: Annotated[
        str | None,
        _doc('The git branch that holds your own index: `"gh-pages"`, or `"gh-pages:DIRECTORY"`.'),
    ] = None
    remote: Annotated[str, _doc("The repository with that branch: a remote's name, or a URL.")] = (
        "origin"
    )
    assets_above: Annotated[
        int,
        _doc("On GitHub and GitLab, a larger file becomes a release asset.", '`"20 MB"`'),
    ] = 20_000_000


WHOLE_RELEASE = ("url", "check_url", "username", "pages", "remote")
"""The keys of `publish` that no variant can override."""


class Settings(Table, frozen=True):
    """Every key may stand under `[tool.wheelyard]`, and a variant may override it."""

    python: Annotated[
        tuple[str, ...],
        _doc('CPython versions, such as `["3.12", "3.13t"]`.', "the running one"),
    ] = ()
    machines: Annotated[
        tuple[Literal["x86_64", "aarch64"], ...],
        _doc(
            "`x86_64` or `aarch64`. Each machine builds its own jobs, unless it is given "
            "`--machine`.",
            "this one",
        ),
    ] = ()
    matrix: Annotated[
        dict[str, tuple[str, ...]],
        _doc(
            'More axes: `{ torch = ["2.8", "2.9"] }` makes two variants of one that is named '
            '`"cuda129-torch{torch}"`.'
        ),
    ] = {}
    skip: Annotated[
        tuple[str, ...], _doc('Patterns of the jobs to leave out: `["*-torch2.8-cp314"]`.')
    ] = ()
    manylinux: Annotated[
        Literal["2014", "2_28"] | None,
        _doc(
            "The oldest Linux to run on: glibc 2.17 or 2.28.",
            '`"2014"`; `"2_28"` from CUDA 12, and for PyTorch extensions',
        ),
    ] = None
    gcc: Annotated[int, _doc("GCC's major version.", "`11`; up to `14` in a cross build")] = 11
    cxx_runtime: Annotated[
        Literal["bundled", "static", "system"],
        _doc(
            "With `bundled`, the wheel's binaries share one private libstdc++. `static` links a "
            "separate one into each. `system` uses the user's, for code that shares C++ objects "
            "with another package, and is the default for a PyTorch extension."
        ),
    ] = "bundled"
    debug_symbols: Annotated[
        Literal["strip", "keep", "split"],
        _doc(
            "`keep` compiles with `-g`, and leaves the symbols in the wheel. `split` writes them "
            "into an archive beside it."
        ),
    ] = "strip"

    cuda: Annotated[str | None, _doc('The CUDA version, such as `"12.9"`.')] = None
    cuda_compiler: Annotated[
        Literal["nvcc", "nvrtc"], _doc("`nvcc`, or `nvrtc` for a project that needs no nvcc.")
    ] = "nvcc"
    libraries: Annotated[
        tuple[str, ...],
        _doc(
            "Parts of the SDK to build against, such as `cublas`. One that the wheel links or "
            "opens by name becomes a requirement."
        ),
    ] = ()
    gpu_archs: Annotated[
        tuple[str, ...],
        _doc(
            'GPU architectures, such as `["80", "90+PTX"]`, or `["gfx90a"]` for ROCm.',
            "each major that this CUDA supports, and PTX for the last",
        ),
    ] = ()
    tensorrt: Annotated[str | None, _doc("The TensorRT version. It needs `cuda`.")] = None
    rocm: Annotated[str | None, _doc("The ROCm version.")] = None
    cann: Annotated[str | None, _doc("The CANN version.")] = None
    tvm: Annotated[str | None, _doc("The TVM version.")] = None
    sdk_root: Annotated[str | None, _doc("The directory of an SDK that is installed.")] = None

    packages: Annotated[
        tuple[str, ...],
        _doc(
            'Native build dependencies, as conda specs: `["zstd=1.5"]`. `gfortran` and `rust` '
            "add those languages."
        ),
    ] = ()
    channels: Annotated[
        tuple[str, ...], _doc("The conda channels, by name or URL, in order of priority.")
    ] = ("conda-forge",)
    build_requires: Annotated[
        tuple[str, ...], _doc("Python build requirements, added to the project's own.")
    ] = ()
    package_indexes: Annotated[
        dict[str, str],
        _doc("The index URL or directory that builds and tests take each named package from."),
    ] = {}
    source_root: Annotated[
        str | None,
        _doc(
            "The directory above the project in which `before-build` runs. A build sees all of "
            "it, also outside a repository.",
            "the project's",
        ),
    ] = None
    patches: Annotated[
        tuple[str, ...],
        _doc("Patch files, from `git diff`, to apply in order to the build's copy of the source."),
    ] = ()
    before_build: Annotated[
        str | None,
        _doc(
            "A shell command that installs into `{prefix}`. It runs in `source-root`, once for "
            "a variant in each build."
        ),
    ] = None
    config_settings: Annotated[
        dict[str, str | tuple[str, ...]], _doc("Settings for the build backend.")
    ] = {}
    environment: Annotated[
        dict[str, str],
        _doc('Variables for the build. `NAME = "$NAME"` passes on your own.'),
    ] = {}

    naming: Annotated[
        Literal["suffix", "addon", "local", "plain"],
        _doc(
            "`suffix`: NAME-cuda129, instead of NAME. `addon`: NAME-cuda129, beside NAME. "
            "`local`: NAME 1.0+cuda129. "
            "`plain`: unchanged, in a directory for each variant."
        ),
    ] = "suffix"
    sdist: Annotated[
        bool, _doc("`true` also writes an sdist under the variant's name, which builds as it.")
    ] = False
    sibling_guard: Annotated[
        bool | None,
        _doc(
            "Whether `import` fails, and names the fix, if one variant has overwritten another.",
            "`true` in a family with `suffix` naming",
        ),
    ] = None
    requires: Annotated[
        tuple[str, ...],
        _doc("Added run-time requirements. `\"NAME; extra == 'EXTRA'\"` also declares that extra."),
    ] = ()
    vendor_requirements: Annotated[
        bool, _doc("`false` adds no requirements on NVIDIA's libraries.")
    ] = True
    system_libraries: Annotated[
        tuple[str, ...],
        _doc(
            "Sonames or patterns that are not bundled, because the user's machine or a "
            "requirement has them. `libfoo.so` also covers `libfoo.so.7`."
        ),
    ] = ()
    preload: Annotated[
        tuple[str, ...], _doc("Paths of libraries that no RPATH reaches, to load at `import`.")
    ] = ()
    expect_files: Annotated[
        tuple[str, ...], _doc("Paths or patterns of files that the wheel must hold.")
    ] = ()

    audit: AuditSettings = AuditSettings()
    test: TestSettings = TestSettings()
    image: ImageSettings = ImageSettings()
    ci: CiSettings = CiSettings()
    index: IndexSettings = IndexSettings()
    publish: PublishSettings = PublishSettings()


@dataclass(frozen=True)
class Variant:
    name: str
    settings: Settings
    own_keys: frozenset[str]
    """The keys that the variant's own table sets."""
    table: str
    """Its name as declared, with the axes still in it."""


def table_of(variant: str) -> str:
    """A variant's header, as TOML wants it written."""
    key = variant if re.fullmatch(r"[\w-]+", variant, re.ASCII) else f'"{variant}"'
    return f"[tool.wheelyard.variants.{key}]"


@dataclass(frozen=True)
class Config:
    file: str
    """Where the table was read, for messages."""
    common: Settings
    common_keys: frozenset[str]
    variants: tuple[Variant, ...]
    """Empty where the project declares none."""

    def settings_of(self, variant: str) -> Settings:
        """As written. A variant that the table does not declare has the common ones."""
        return next((v.settings for v in self.variants if v.name == variant), self.common)

    def refuse_in_variants(self, table: str, keys: Iterable[str], scope: str) -> None:
        """For keys of `table` that apply to a whole `scope`."""
        common = getattr(self.common, table)
        for variant, key in product(self.variants, keys):
            if getattr(getattr(variant.settings, table), key) != getattr(common, key):
                name, fix = (
                    f"{table}.{key.replace('_', '-')}",
                    "set it in [tool.wheelyard], with no axis",
                )
                error = SettingError(name, f"applies to the whole {scope}", fix=fix)
                raise error.at(self.place_of(name, variant))

    def place_of(self, key: str, variant: Variant) -> str:
        """The file and table that give `key` its value in `variant`, or that should."""
        key = key.partition(".")[0]
        inherited = key in self.common_keys and key not in variant.own_keys
        if inherited or variant not in self.variants:
            return f"{self.file}: [tool.wheelyard]"
        return f"{self.file}: {table_of(variant.table)}"
