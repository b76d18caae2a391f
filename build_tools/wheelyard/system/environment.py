"""The settings that wheelyard takes from the user's environment."""

import configparser
import os
import re
import sys
from pathlib import Path

import platformdirs

from wheelyard.errors import InputError
from wheelyard.redaction import KNOWN

_NAMES = frozenset(
    {
        *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
        *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT"),
        *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
        *("PIP_CERT", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"),
        *("PIP_TRUSTED_HOST", "PIP_DEFAULT_TIMEOUT"),
        *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_OFFLINE"),
        *("UV_INSECURE_HOST", "UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES", "UV_KEYRING_PROVIDER"),
        *("UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
    }
)


_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert")

# What setuptools-scm, hatch-vcs, pdm-backend, pbr, versioneer and their kin read.
_OF_VERSION_TOOLS = re.compile(
    r"(SETUPTOOLS_SCM|VCS_VERSIONING|HATCH_VCS|(POETRY|UV)_DYNAMIC_VERSIONING|VERSIONEER)_\w+"
    r"|PDM_BUILD_SCM_VERSION|(OSLO_PACKAGE|PBR)_VERSION"
)
_OF_A_RELEASE = re.compile(
    r"\w*(VERSION|BUILD_(NUMBER|ID|DATE)|RELEASE|NIGHTLY|_TAG|_SHA|COMMIT|BRANCH)\w*"
    r"|GITHUB_(REF|RUN_)\w*|CI_PIPELINE_I?ID"
)
_OF_AN_INSTALLED_TOOL = re.compile(r"(NV|CUDA|CUDNN|NCCL|TENSORRT|TRT|ROCM|HIP|PYTHON|GCC)_\w+")
_FOR_COMPILERS = re.compile(
    r"(C|CPP|CXX|LD|F|FC|CUDA|NVCC|HIP|RUST|ARCH|MAKE)_?FLAGS|NVCC_\w+_FLAGS|CC|CXX|FC|CPATH"
    r"|CUDA(CXX|HOSTCXX|ARCHS)|(C|CPLUS)_INCLUDE_PATH|LIBRARY_PATH|PKG_CONFIG_PATH"
    r"|(CMAKE|SKBUILD|MESON)_(?!VERSION)\w+|TORCH_CUDA_ARCH_LIST"
)


def network_settings() -> dict[str, str]:
    """The proxy, index and certificate variables, with pip.conf's settings as pip's variables."""
    names = (name for name in os.environ if name in _NAMES or name.startswith("UV_INDEX_"))
    return pip_configuration() | {name: os.environ[name] for name in names}


def own_python_settings() -> dict[str, str]:
    """What the running Python may need in order to start, as one from setup-python does."""
    return {name: value for name in ("LD_LIBRARY_PATH",) if (value := os.environ.get(name))}


def pip_configuration() -> dict[str, str]:
    """Read pip's configuration files in pip's own order, in which a later file wins."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    shared = [
        f"{path}/pip" for path in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    ]
    own = ["~/.pip", platformdirs.user_config_dir("pip")] * (not Path(chosen).is_file())
    directories = (*shared, "/etc", *own, sys.prefix, os.environ.get("VIRTUAL_ENV", sys.prefix))
    files = [*(Path(path, "pip.conf").expanduser() for path in directories), Path(chosen)]
    parser = configparser.RawConfigParser()
    try:
        parser.read(files if chosen != os.devnull else [], encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        fix = "correct that file, or set PIP_CONFIG_FILE=/dev/null to do without it"
        raise InputError(f"cannot read pip's configuration: {error}", fix=fix) from error
    settings = {
        f"PIP_{name.upper().replace('-', '_')}": " ".join(value.split())
        for section in filter(parser.has_section, ("global", "install"))
        for key, value in parser.items(section)
        if (name := key.replace("_", "-").removeprefix("--")) in _PIP_KEYS and value
    }
    KNOWN.learn("pip.conf", list(settings.values()))
    return settings


def version_variables(build_files: str, also: str | None) -> dict[str, str]:
    """The variables that a version may come from. `also` is one that the project declares.

    Those of a release, such as BUILD_VERSION, count only where the text of the project's
    `build_files` names them. CUDA_VERSION and its kin describe the host, and never count.
    """
    named = set(re.findall(r"\w+", build_files))
    return {
        name: value
        for name, value in os.environ.items()
        if name == also
        or _OF_VERSION_TOOLS.fullmatch(name)
        or (
            name in named
            and _OF_A_RELEASE.fullmatch(name)
            and not _OF_AN_INSTALLED_TOOL.match(name)
        )
    }


_ALWAYS_SET = ("PATH", "HOME", "TMPDIR", "CI", "CIBUILDWHEEL", "PYTHONUNBUFFERED")


def variables_meant_for_a_build(build_files: str) -> set[str]:
    """Those that are set, and that a compiler would read or the project's files ask for."""
    asked = re.findall(r"""(?:environ|getenv|ENV)(?:\.get)?\s*[(\[{]\s*["']?(\w+)""", build_files)
    meant = {name for name in os.environ if name in asked or _FOR_COMPILERS.fullmatch(name)}
    return {name for name in meant if os.environ[name]} - {*_ALWAYS_SET, *_NAMES}


EARLIEST_TIME = 315532800
"""1980-01-01, the first day that a zip file can name."""


def source_date_epoch() -> int:
    text = os.environ.get("SOURCE_DATE_EPOCH") or str(EARLIEST_TIME)
    if not (text.isascii() and text.isdigit()):
        raise InputError(
            f"SOURCE_DATE_EPOCH is `{text}`", fix="set it to seconds since 1970, or unset it"
        )
    return int(text)
