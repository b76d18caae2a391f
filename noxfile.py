"""`./nox` checks the repository. `./nox -s build_gpu` builds spokert-cuda116."""

import os
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_existing_virtualenvs = True
nox.options.sessions = ["lint", "tests", "runtime_tests(cuda116)"]
# As pip does, trust the machine's certificates, which a company's mirror or proxy needs.
os.environ.setdefault("UV_SYSTEM_CERTS", "1")
# The tests start wheelyard thousands of times, and each would compile it and its dependencies.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

PYPROJECT = nox.project.load_toml("pyproject.toml")
RUNTIME = nox.project.load_toml("runtime/pyproject.toml")["tool"]["wheelyard"]
# The release whose cases tests/conformance lists. Its ImageDecoder needs the extra.
ONNX = "onnx[reference]==1.24.0"
MINGW = "gcc_impl_win-64"
PLUGIN = "examples/preprocess"
CXX_FOLDERS = ("build_tools", "csrc", "examples", "tests")
CXX_SUFFIXES = {".c", ".cc", ".cpp", ".cu", ".h"}


def install(session: nox.Session, *groups: str) -> None:
    session.install("--editable", ".", *nox.project.dependency_groups(PYPROJECT, *groups))


def stage(session: nox.Session, command: str, variant: str) -> None:
    """Run a stage on spokert. The arguments after `--` go to it, and may choose other variants."""
    install(session)
    chosen = any(each.startswith(("--variant", "--cuda")) for each in session.posargs)
    default = () if chosen else ("--variant", variant)
    session.run("wheelyard", command, "runtime", *default, *session.posargs)


def build_runtime(session: nox.Session, *options: str) -> Path:
    """Install the tests' tools, and build spokert into a folder that holds no earlier wheel."""
    install(session, "test")
    out = Path(session.create_tmp()).resolve() / "wheels"
    shutil.rmtree(out, ignore_errors=True)
    session.run("wheelyard", "build", "runtime", *options, "--out", out)
    return out


def install_runtime(session: nox.Session, variant: str = "cpu") -> None:
    """Build a spokert wheel, and install it with the tests' tools."""
    out = build_runtime(session, "--variant", variant)
    [wheel] = map(str, out.glob("*.whl"))
    # A reused environment has an earlier build of the same version.
    session.install("--force-reinstall", "--no-deps", wheel)
    session.install(wheel, ONNX)


def install_with_torch(session: nox.Session, group: str) -> None:
    """Install a dependency group that holds PyTorch."""
    # By pip, whose configuration can name an index that has torch's far smaller CPU build.
    packages = nox.project.dependency_groups(PYPROJECT, group)
    session.run("python", "-m", "pip", "install", "--quiet", *packages)


@nox.session
def build_cpu(session: nox.Session) -> None:
    """Build the spokert wheel into dist/."""
    stage(session, "build", "cpu")


@nox.session
def build_gpu(session: nox.Session) -> None:
    """Build the spokert-cuda116 wheel into dist/: GCC 11, CUDA 11.6, manylinux2014."""
    stage(session, "build", "cuda116")


@nox.session
def test_cpu(session: nox.Session) -> None:
    """Test the spokert wheel in dist/."""
    stage(session, "test", "cpu")


@nox.session
def test_gpu(session: nox.Session) -> None:
    """Test the spokert-cuda116 wheel in dist/, on a GPU where there is one."""
    stage(session, "test", "cuda116")


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and clang-format."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    files = (path for folder in CXX_FOLDERS for path in Path(folder).rglob("*"))
    sources = sorted(path for path in files if path.suffix in CXX_SUFFIXES)
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)


@nox.session
def tests(session: nox.Session) -> None:
    """Test wheelyard. The arguments after `--` go to pytest."""
    install(session, "test")
    session.run("pytest", "tests/wheelyard", "-m=not slow", "-n=auto", *session.posargs)


@nox.session
def test_slow(session: nox.Session) -> None:
    """Run those of wheelyard's tests that take too long for `./nox`."""
    install(session, "test")
    session.run("pytest", "tests/wheelyard", "-m=slow", "-n=auto", *session.posargs)


@nox.session
def test_faults(session: nox.Session) -> None:
    """Kill, interrupt and starve real builds, and damage their cache."""
    install(session, "test")
    session.run("pytest", "tests/faults", "--numprocesses=auto", *session.posargs)


@nox.session
def test_installing(session: nox.Session) -> None:
    """Install real families with pip and uv, and run exported kits."""
    install(session, "test")
    # By file, so that one worker builds each family.
    workers = ("--numprocesses=auto", "--dist=loadfile")
    session.run("pytest", "tests/installing", *workers, *session.posargs)


@nox.session
def test_manual(session: nox.Session) -> None:
    """Run the manual's examples, and a new user's first steps. Needs git and `cc`."""
    install_runtime(session)
    session.install("cmake")
    session.run("pytest", "tests/manual", *session.posargs)


@nox.session
def test_docker(session: nox.Session) -> None:
    """Test the Docker engine, on a daemon of its own. Needs root and Debian's docker.io."""
    install(session, "test")
    session.run("pytest", "tests/docker", *session.posargs)


@nox.session
def test_pipelines(session: nox.Session) -> None:
    """Release two tags through the generated pipelines, under act and gitlab-ci-local."""
    install(session, "test")
    tools = Path(session.create_tmp()).resolve() / "tools"
    session.run(
        "python", "tests/conda_install.py", tools, "act>=0.2.87", "nodejs=22", "rsync", MINGW
    )
    env = {"PATH": f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    npm = (tools / "bin/npm", "install", "--global", "--prefix", tools, "--no-audit", "--no-fund")
    session.run(*npm, "gitlab-ci-local@4.75", env=env, external=True)
    session.run("pytest", "tests/pipelines", "--numprocesses=auto", *session.posargs, env=env)


@nox.session
def test_windows(session: nox.Session) -> None:
    """Audit, repair, install and test Windows wheels. Needs Debian's wine and wine64."""
    install(session, "test")
    tools = Path(session.create_tmp()).resolve() / "tools"
    session.run("python", "tests/conda_install.py", tools, MINGW)
    env = {"PATH": f"{os.environ['PATH']}{os.pathsep}{tools / 'bin'}"}
    session.run("pytest", "tests/windows", *session.posargs, env=env)


@nox.session
def test_cuda11(session: nox.Session) -> None:
    """Build with nvcc 11.8, from a mirror of Debian 12's packages (860 MB, 6 GB on disk)."""
    install(session, "test")
    session.run("pytest", "tests/outside/test_cuda11.py", *session.posargs)


@nox.session
def test_aarch64(session: nox.Session) -> None:
    """Cross-compile for aarch64 with each backend, and test under qemu."""
    install(session, "test")
    session.run("pytest", "tests/toolchains/test_aarch64.py", "-n=auto", *session.posargs)


@nox.session
def test_languages(session: nox.Session) -> None:
    """Build Fortran and Rust projects."""
    install(session, "test")
    session.run("pytest", "tests/toolchains/test_languages.py", "-n=auto", *session.posargs)


@nox.session
def test_cluster(session: nox.Session) -> None:
    """Compile on an sccache-dist scheduler and two workers of its own. Needs root."""
    install(session, "test", "cluster")
    tools = Path(session.create_tmp()).resolve() / "tools"
    session.run("python", "tests/conda_install.py", tools, "bubblewrap")
    env = {"BWRAP": str(tools / "bin/bwrap")}
    session.run("pytest", "tests/toolchains/test_cluster.py", *session.posargs, env=env)


@nox.session
def check_cuda_facts(session: nox.Session) -> None:
    """Compare the sonames and directories in the CUDA table with NVIDIA's wheels on PyPI."""
    install(session, "test")
    session.run("pytest", "tests/outside/test_nvidia_wheels.py", *session.posargs)


@nox.session
def test_projects(session: nox.Session) -> None:
    """Build and test outside projects from their sdists. `-- -k NAME` takes one."""
    install(session, "test")
    session.run("pytest", "tests/outside/test_projects.py", "-rP", *session.posargs)


@nox.session
def audit_public_wheels(session: nox.Session) -> None:
    """Audit 110 wheels from PyPI, and confirm each error with readelf. Downloads about 3 GB."""
    install(session, "test")
    session.run("pytest", "tests/outside/test_public_wheels.py", *session.posargs)


@nox.session
def bench_build(session: nox.Session) -> None:
    """Time wheelyard beside cibuildwheel and auditwheel. Needs root and Debian's docker.io."""
    install(session, "test")
    session.run("python", "benchmarks/matrix.py", *session.posargs)


@nox.session(reuse_venv=False)
@nox.parametrize("variant", [nox.param(name, id=name) for name in RUNTIME["variants"]])
def runtime_tests(session: nox.Session, variant: str) -> None:
    """Build a spokert wheel and test it. Needs `c++` for the doubles, and hipcc for rocm52."""
    install_runtime(session, variant)
    # By file, so that few workers have to compile a double.
    workers = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile")
    session.run("pytest", "tests/spokert", *workers, *session.posargs)


@nox.session
def family(session: nox.Session) -> None:
    """Build and audit every variant, and try each in a new venv. Needs Debian's hipcc."""
    out = build_runtime(session)
    session.run("wheelyard", "audit", *sorted(out.glob("*.whl")))
    session.run("pytest", "tests/family", "-rP", *session.posargs, env={"FAMILY_WHEELS": str(out)})


@nox.session(reuse_venv=False)
def test_plugin_kernels(session: nox.Session) -> None:
    """Test the CUDA kernels of examples/preprocess on the host, through the driver's double."""
    install_runtime(session, "cuda116")
    session.run(
        "pytest", "tests/preprocess", *session.posargs, env={"PYTHONPATH": "tests/spokert/support"}
    )


@nox.session
def test_plugin(session: nox.Session) -> None:
    """Install the example plugin from an index, as a wheel and as an sdist. Needs a compiler."""
    out = build_runtime(session, "--variant", "cpu")
    options = ("--variant", "cpu", "--package-index", f"spokert={out}")
    session.run("wheelyard", "build", PLUGIN, *options, "--out", out / "plugin")
    index = out.with_name("index")
    shutil.rmtree(index, ignore_errors=True)
    session.run("wheelyard", "index", out, "--out", index)
    env = {"PLUGIN_INDEX": str(index)}
    session.run("pytest", "tests/plugin", "-rP", *session.posargs, env=env)


@nox.session
def conformance(session: nox.Session) -> None:
    """Run onnx's node cases on the cpu wheel. `-- --update-failures` rewrites their list."""
    install_runtime(session)
    session.run("pytest", "tests/conformance", *session.posargs)


@nox.session
def fakelowp(session: nox.Session) -> None:
    """Compare FakeLowP with the library that SPOKERT_BACKEND_LIB names, or with the tests' own."""
    install_runtime(session)
    library = os.environ.get("SPOKERT_BACKEND_LIB")
    env = {"SPOKERT_BACKEND_LIB": library and str(Path(session.invoked_from, library))}
    suite = "tests/spokert/providers/test_fakelowp_backend.py"
    session.run("pytest", suite, "--hypothesis-show-statistics", *session.posargs, env=env)


@nox.session
def test_models(session: nox.Session) -> None:
    """Compare whole networks with onnxruntime. The first run downloads and exports them."""
    install_runtime(session)
    install_with_torch(session, "networks")
    env = {"PYTHONPATH": "benchmarks", "SPOKERT_CACHE_MB": "0"}
    session.run("pytest", "tests/models", *session.posargs, env=env)


@nox.session
def test_differential(session: nox.Session) -> None:
    """Compare 500 random graphs with onnxruntime. `-- --graphs 20000` makes a long run."""
    install_runtime(session)
    install(session, "onnxruntime")
    session.run("pytest", "tests/differential", "--numprocesses=auto", *session.posargs)


@nox.session
def test_exporters(session: nox.Session) -> None:
    """Run what onnxruntime's quantiser and optimiser, and skl2onnx, write, on both runtimes."""
    install_runtime(session)
    install(session, "onnxruntime", "exporters")
    session.run("pytest", "tests/exporters", "--numprocesses=auto", *session.posargs)


@nox.session
def test_clients(session: nox.Session) -> None:
    """Run seven of onnxruntime's clients on both runtimes. The first run downloads two models."""
    install_runtime(session)
    install_with_torch(session, "clients")
    session.run("pytest", "tests/clients", *session.posargs)


@nox.session
def bench_runtime(session: nox.Session) -> None:
    """Measure latency, memory and the time to a first result, beside onnxruntime."""
    session.env["UV_COMPILE_BYTECODE"] = "1"  # as pip does, or each new process would compile it
    install_runtime(session)
    install_with_torch(session, "networks")
    session.run("python", "benchmarks/runtime.py", *session.posargs)


@nox.session
def gpu_kit(session: nox.Session) -> None:
    """Write a thin kit for tests/gpu/check.py. The arguments after `--` choose its one wheel."""
    out = build_runtime(session, *(session.posargs or ("--variant", "cuda130")))
    kit = Path("build/gpu-kit").resolve()
    session.run("wheelyard", "test", "runtime", "--wheels", out, "--export", kit, "--thin")
    session.run("wheelyard", "index", out, "--out", kit / "index")
    [check] = kit.glob("source/*/tests/gpu/check.py")
    session.log(f"Copy {kit} to the GPU machine, and start its {check.relative_to(kit)}")


@nox.session
def test_torch(session: nox.Session) -> None:
    """Build and test spokert.torch_extensions, and compile its kernels with nvcc. Needs g++."""
    install_runtime(session)
    install_with_torch(session, "torch")
    cuda = Path(session.create_tmp()).resolve() / "cuda"
    session.run("python", "tests/conda_install.py", cuda, "cuda-nvcc-impl=12.9")
    env = {"CUDACXX": str(cuda / "bin/nvcc")}
    session.run("pytest", "tests/torch_extensions", *session.posargs, env=env)


@nox.session(reuse_venv=False)
def sanitize(session: nox.Session) -> None:
    """Run spokert's tests and onnx's node cases under ASan and UBSan. Needs GCC as `c++`."""
    install(session, "test")
    tools = Path(session.create_tmp()).resolve() / "tools"
    session.run("python", "tests/conda_install.py", tools, *RUNTIME["packages"])
    settings = (
        "cmake.define.SPOKERT_SANITIZE=ON",
        "cmake.define.SPOKERT_EMULATE_AVX512=ON",
        f"cmake.define.SPOKERT_FLATC={tools}/bin/flatc",
        "install.strip=false",
    )
    build = ("python", "-m", "pip", "install", "--quiet", "./runtime", ONNX)
    session.run(*build, *(f"--config-settings={each}" for each in settings), env={"CXX": "c++"})
    # Python links neither library, and ASan must find the C++ one to intercept exceptions.
    libraries = (
        str(session.run("c++", f"-print-file-name={name}", silent=True, external=True)).strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    env = {
        "LD_PRELOAD": " ".join(libraries),
        # Python leaks at exit by design, and some tests ask for more memory than there is.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    for suite in ("tests/spokert", "tests/conformance"):
        # A report ends the process, and would be lost if pytest captured the descriptor.
        session.run("pytest", suite, "--capture=sys", *session.posargs, env=env)
