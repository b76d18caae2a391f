"""`init` asks for a compiler where a build uses its language, and nowhere else."""

import pytest
from support.adopting import adopted, pyproject, write_files
from support.projects import git

SETUPTOOLS = pyproject("setuptools.build_meta", "setuptools")
MATURIN = pyproject("maturin", "maturin")


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({"CMakeLists.txt": "project(demo\n  LANGUAGES C Fortran)"}, ["gfortran"]),
        ({"CMakeLists.txt": 'option(F "" OFF)\nif(F)\nenable_language(Fortran)\nendif()'}, None),
        ({"src/CMakeLists.txt": "enable_language(Fortran)"}, ["gfortran"]),
        ({"CMakeLists.txt": 'project(fortran C DESCRIPTION "No Fortran") # Fortran'}, None),
        (
            {"meson.build": "project('x', 'c')\nadd_languages('fortran', 'rust')"},
            ["gfortran", "rust"],
        ),
        ({"pyproject.toml": SETUPTOOLS, "setup.py": "run('gfortran -c a.f90')"}, ["gfortran"]),
        ({"pyproject.toml": SETUPTOOLS, "setup.py": "setup(data_files=['a.f90'])"}, None),
        ({"pyproject.toml": MATURIN}, ["rust"]),
        ({"pyproject.toml": MATURIN, "rust-toolchain": "1.80.1\r\n"}, ["rust=1.80"]),
    ],
)
def test_a_language_is_found(tmp_path, files, packages):
    assert adopted(tmp_path, files)[0].get("packages") == packages


@pytest.mark.parametrize(("channel", "spec"), [("1.85", "rust=1.85"), ("nightly", "rust")])
def test_a_workspaces_release_of_rust_counts(tmp_path, channel, spec):
    git(tmp_path, "init", "--quiet")
    write_files(tmp_path, {"rust-toolchain.toml": f'[toolchain]\nchannel = "{channel}"'})
    table, proposal = adopted(tmp_path / "python", {"pyproject.toml": MATURIN})
    assert table["packages"] == [spec]
    assert any("nightly" in warning for warning in proposal.warnings) == (channel == "nightly")
