"""Other people's projects, from their unedited sdists, for one Python and one architecture."""

import json
import re
from pathlib import Path

import pytest
from packaging.utils import parse_sdist_filename
from pypi_simple import PyPISimple
from support.cli import wheelyard

from wheelyard.project.sdist import Sdist

CONFIGS = sorted((Path(__file__).parents[2] / "examples" / "configs").glob("*.toml"))
# Those that need nothing after `init`. ggml has the least code for sm_50.
ARCHITECTURES = {
    "causal_conv1d-1.7.0": "80",
    "gsplat-1.5.3": "80",
    "lightgbm-4.7.0": "80",
    "llama_cpp_python-0.3.38": "50",
    "pycuda-2026.1": "80",
    "pycudwt-1.0.2": "80",
    "pynvjpeg-0.0.13": "80",
    "pywhispercpp-1.5.1": "50",
    "torch_linear_assignment-0.1.0": "80",
    "torch_scatter-2.1.2": "80",
    "warp_rnnt-0.7.0": "80",
}


def download(file, folder):
    # pip would build the metadata of an sdist that it downloads, with this machine's compiler.
    with PyPISimple() as index:
        page = index.get_project_page(parse_sdist_filename(file)[0])
        [package] = (each for each in page.packages if each.filename == file)
        index.download_package(package, folder / file)
    return folder / file


def check(project, options, out):
    """Return the audit's reports."""
    print(wheelyard("build", *project, "--python", "3.11", *options, "--out", out).out)
    audited = json.loads(wheelyard("audit", *out.glob("*.whl"), "--json").out)["wheels"]
    findings = [finding for wheel in audited for finding in wheel["findings"]]
    assert audited and [each for each in findings if each["severity"] == "error"] == []
    print(wheelyard("test", *project, "--wheels", out).out)
    return audited


@pytest.mark.parametrize("release", ARCHITECTURES)
def test_after_init(release, tmp_path):
    source = Sdist(download(f"{release}.tar.gz", tmp_path)).unpack(tmp_path / "source")
    wheelyard("init", source)
    audited = check([source], ["--gpu-archs", ARCHITECTURES[release]], tmp_path / "dist")
    # pycuda compiles its kernels at run time, and pynvjpeg uses nvJPEG's.
    has_kernels = f"sm_{ARCHITECTURES[release]}" in json.dumps([one["devices"] for one in audited])
    assert has_kernels != release.startswith(("pycuda-", "pynvjpeg-"))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_with_a_table(config, tmp_path):
    text = config.read_text()
    sdist = download(re.match(r"# wheelyard build (\S+)", text)[1], tmp_path)
    narrow = ["--gpu-archs", "80"] * ("\ncuda = " in text and "gpu-archs" not in text)
    check([sdist, "--config", config], narrow, tmp_path / "dist")
