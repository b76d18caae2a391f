"""These tests run against the installed wheel."""

import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor

import cann_double
import cuda_double
import pytest
import rocm_double
from hypothesis import HealthCheck, settings
from models import CPU, CUDA, one_node, random
from onnx import helper, numpy_helper
from rigs import ACCELERATORS, Rig, load_double

import spokert

ROCM = ACCELERATORS["rocm"].provider
INSTRUCTION_SETS = {"x86_64": ["avx2", "avx512", "avx512vnni"], "aarch64": ["dotprod"]}

# Each test compiles its own models, and leaves nothing in the user's cache.
os.environ["SPOKERT_CACHE_MB"] = "0"

settings.register_profile(
    "spokert",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("spokert")


@pytest.fixture(params=["baseline", *INSTRUCTION_SETS.get(platform.machine(), [])])
def run_on_cpu(request):
    """Runs a model on two threads, at each instruction set that this machine has.

    The inputs named as `constants` become its weights. With `has_shapes`, the others declare the
    shapes that they are fed.
    """
    options = {"instruction_set": request.param, "intra_op_num_threads": 2}
    try:
        spokert.InferenceSession(one_node("Relu", random(1))[0], providers=[(CPU, options)])
    except spokert.InvalidArgumentError as error:
        pytest.skip(str(error))

    def run_model(model, feed, constants=(), has_shapes=False, **more):
        model = type(model).FromString(model.SerializeToString())
        graph = model.graph
        graph.initializer.extend(numpy_helper.from_array(feed[name], name) for name in constants)
        for value in [value for value in graph.input if value.name in constants]:
            graph.input.remove(value)
        for value in graph.input if has_shapes else ():
            element_type, shape = value.type.tensor_type.elem_type, feed[value.name].shape
            value.type.CopyFrom(helper.make_tensor_type_proto(element_type, shape))
        rest = {name: array for name, array in feed.items() if name not in constants}
        return spokert.InferenceSession(model, providers=[(CPU, options | more)]).run(None, rest)

    return run_model


@pytest.fixture(scope="session")
def processes():
    """Starts processes in which no driver has been loaded yet."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["spokert.compiler.pipeline", "pytest"])
    return context


@pytest.fixture(scope="session")
def isolated(processes):
    """Calls a function in a new process."""

    def call(function, *args, **kwargs):
        with ProcessPoolExecutor(1, processes) as pool:
            return pool.submit(function, *args, **kwargs).result()

    return call


@pytest.fixture(scope="session")
def cuda_wheel():
    if CUDA not in spokert.get_available_providers():
        pytest.skip("this wheel has no CUDA provider")


@pytest.fixture(scope="session")
def double_libraries(cuda_wheel, tmp_path_factory):
    return cuda_double.build(tmp_path_factory.mktemp("doubles"))


@pytest.fixture(scope="session")
def double_unless_gpu(cuda_wheel, isolated, request):
    if isolated(cuda_double.has_real_gpu):
        return None
    return cuda_double.Double(request.getfixturevalue("double_libraries"))


@pytest.fixture(scope="session")
def rocm_double_unless_gpu(isolated, tmp_path_factory):
    if ROCM not in spokert.get_available_providers():
        pytest.skip("this wheel has no ROCm provider")
    if isolated(rocm_double.has_real_gpu):
        return None
    double = rocm_double.Double(rocm_double.build(tmp_path_factory.mktemp("hip")))
    double.reset()
    return double


def _without_misuse(request):
    fixture = {CUDA: "double_unless_gpu", ROCM: "rocm_double_unless_gpu"}.get(request.param)
    double = fixture and request.getfixturevalue(fixture)
    earlier = len(double.misuses) if double else 0
    yield request.param
    if double:
        assert double.misuses[earlier:] == []


@pytest.fixture(params=[CPU, CUDA], ids=["cpu", "cuda"])
def provider(request):
    """Each native provider. CUDA runs on the real GPU where there is one."""
    yield from _without_misuse(request)


@pytest.fixture(params=[CUDA, ROCM], ids=["cuda", "rocm"])
def gpu(request):
    """Each provider that runs spokert's own GPU kernels, on the real GPU where there is one."""
    yield from _without_misuse(request)


@pytest.fixture(scope="session")
def cann_libraries(tmp_path_factory):
    if cann_double.CANN not in spokert.get_available_providers():
        pytest.skip("this wheel has no CANN provider")
    return cann_double.build(tmp_path_factory.mktemp("acl"))


@pytest.fixture(scope="session")
def cann(cann_libraries, processes):
    """The CANN provider on its doubles."""
    with ProcessPoolExecutor(1, processes) as pool:
        pool.submit(load_double, "cann_double", cann_libraries).result()
        yield Rig(ACCELERATORS["cann"], False, lambda *call: pool.submit(*call).result())
