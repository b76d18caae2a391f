"""Find the packages that a project imports, to build or to run, and does not declare."""

import ast
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from wheelyard.audit.sources import Source, packages_in
from wheelyard.init.project_files import ProjectFiles, package_in, read_text
from wheelyard.init.proposal import Proposal, merge

# A setup.py uses these if it finds them, so they count under a `try` too.
_BUILD_TOOLS = {
    "Cython": "cython",
    "skbuild": "scikit-build",
    **{name: name for name in ("cffi", "numpy", "packaging", "pybind11", "torch", "wheel")},
}
# No other module is looked up: a package of the same name may be anybody's.
_SAME_NAME = """
    click cloudpickle einops filelock h5py imageio jax jaxtyping jinja2 joblib mako matplotlib
    nanobind networkx ninja numba pandas pip platformdirs psutil pydantic requests rich safetensors
    scipy setuptools setuptools_rust setuptools_scm six sympy tabulate tensorflow toml tomli
    torchaudio torchvision tqdm transformers trimesh triton typing_extensions xarray
""".split()  # noqa: SIM905
_PACKAGES = {
    **_BUILD_TOOLS,
    **{name: name.replace("_", "-") for name in _SAME_NAME},
    "PIL": "pillow",
    "cv2": "opencv-python",
    "pkg_resources": "setuptools<81",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def propose_build_requirements(files: ProjectFiles, proposal: Proposal) -> None:
    modules = files.script.imports & _BUILD_TOOLS.keys()
    if files.script.imports:
        modules |= _imported_from([files.folder / "setup.py"], [files.folder])
    declared = [*files.project.build_requires, *proposal.common.get("build-requires", ())]
    if missing := _undeclared(modules - {"setuptools"}, declared):
        proposal.found.append(f"setup.py imports {', '.join(missing)}, which it does not declare")
        merge(proposal.common, {"build-requires": missing})


def propose_requirements(files: ProjectFiles, proposal: Proposal) -> None:
    packages = list(packages_in(files.folder))
    starts = [package / "__init__.py" for package in packages]
    modules = _imported_from(starts, [package.parent for package in packages])
    if "numpy" in files.script.imports and "get_include" in files.script.names:
        # An extension that uses NumPy's C API imports it as it starts.
        modules.add("numpy")
    if proposal.common.get("cxx-runtime") == "system":
        # The build derives this one, with the release that it has linked.
        modules.discard("torch")
    if missing := _undeclared(modules, files.dependencies):
        proposal.found.append(f"its code imports {', '.join(missing)}, which it does not declare")
        merge(proposal.common, {"requires": missing})
    known = {*_PACKAGES, *sys.stdlib_module_names}
    declared = " ".join([*files.dependencies, files.project.build_files]).lower().replace("-", "_")
    unknown = (name for name in modules - known if name.lower().strip("_") not in declared)
    if names := ", ".join(sorted(unknown)):
        proposal.warnings.append(f"its code imports {names}: see that a requirement supplies that")


def _undeclared(modules: set[str], declared: Iterable[str]) -> list[str]:
    names = [package_in(text) or "" for text in declared]

    def is_missing(wanted: str) -> bool:
        # As opencv-python-headless and tensorflow-cpu do, another name may supply the module.
        return not any(name == wanted or name in _flavours(wanted) for name in names)

    return sorted(filter(is_missing, {_PACKAGES[name] for name in modules & _PACKAGES.keys()}))


def _flavours(package: str) -> list[str]:
    return [f"{package}-{end}" for end in ("headless", "cpu", "gpu", "simd", "core")]


def _imported_from(starts: list[Path], roots: list[Path]) -> set[str]:
    """The outside modules without which these files cannot be imported."""
    outside, waiting = set(), list(starts)
    for file in waiting:
        for level, name in _imports(Source(file.name, read_text(file))):
            places = file.parents[level - 1 : level] if level else roots
            own = [found for place in places for found in _modules_along(place, name)]
            waiting += [found for found in own if found not in waiting]
            if not own and not level:
                outside.add(name.partition(".")[0])
    return outside


def _imports(source: Source) -> Iterator[tuple[int, str]]:
    """Each with its number of leading dots. What is imported from a package may be a module."""
    for node in source.run_at_import(skips_branches=True):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = f"{node.module}." if node.module else ""
            yield from ((node.level, start + alias.name) for alias in node.names)


def _modules_along(place: Path, name: str) -> Iterator[Path]:
    for part in name.split("."):
        place /= part
        yield from filter(Path.is_file, (place / "__init__.py", place.with_name(f"{part}.py")))
