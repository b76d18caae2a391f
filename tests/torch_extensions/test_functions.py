import itertools
import math

import pytest
import torch

from spokert import InvalidArgumentError
from spokert.torch_extensions import cublas_gemm, unscale_grads, zero_grad

pytestmark = pytest.mark.usefixtures("installed")

SIZES = [(), (0,), (3, 0), (1,), (7,), (8,), (9,), (33, 5), (70001,), (300, 1000)]
LAYOUTS = {
    "contiguous": lambda t: t,
    "channels-last": lambda t: t.contiguous(memory_format=torch.channels_last),
    "transposed": lambda t: t.mT.contiguous().mT,
    "strided": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "offset": lambda t: torch.cat([t, t])[len(t) :],
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def halves(sizes=SIZES):
    return [(torch.randn(size) * 100).half() for size in sizes]


def targets_for(sources):
    return [torch.full(each.shape, 7.0) for each in sources]


def parameter_with(grad):
    parameter = torch.nn.Parameter(torch.ones(grad.shape, dtype=grad.dtype))
    parameter.grad = grad
    return parameter


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def freed(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


def from_inference():
    with torch.inference_mode():
        return torch.ones(2)


@pytest.mark.parametrize("scale", [65536.0, 3, 0.1, torch.tensor(1000.0)])
def test_unscaling_is_pytorchs_division(threads, scale):
    sources = halves()
    targets = targets_for(sources)
    assert unscale_grads(sources, targets, scale) is False
    same(targets, [each.float() / scale for each in sources])


def test_every_float16_matches_pytorchs_amp():
    every = torch.arange(-(2**15), 2**15).short().view(torch.half)
    sources = [every, *every.split(7)]  # the vector loop, and its tail
    targets, expected = targets_for(sources), [each.float() for each in sources]
    found = torch.zeros(1)
    torch._amp_foreach_non_finite_check_and_unscale_(expected, found, torch.tensor(1 / 1024))
    assert unscale_grads(sources, targets, 1024) is bool(found)
    same(torch.cat(targets), torch.cat(expected))


@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
def test_one_bad_value_is_found_anywhere(threads, value):
    for index, position in [(0, 0), (0, 5), (0, 18), (1, 100000), (1, -1), (2, 0)]:
        sources = halves([19, 200003, 1])
        sources[index][position] = value
        assert unscale_grads(sources, targets_for(sources), 8) is True


def test_a_result_that_overflows_is_found():
    assert unscale_grads([torch.full((9,), 6e4).half()], [torch.empty(9)], 1e-36) is True


@pytest.mark.parametrize(("read", "written"), list(itertools.product(LAYOUTS, repeat=2)))
def test_any_two_layouts(read, written):
    [source] = halves([(2, 3, 4, 5)])
    target = LAYOUTS[written](torch.ones(source.shape))
    strides = target.stride()
    unscale_grads([LAYOUTS[read](source)], [target], 3)
    same(target, source.float() / 3)
    assert target.stride() == strides


def test_an_expanded_source_and_the_gaps_of_a_target():
    base = torch.ones(6)
    unscale_grads([torch.tensor(8.0).half().expand(3)], [base[::2]], 2)
    assert base.tolist() == [4, 1, 4, 1, 4, 1]


def test_empty_lists_and_iterators():
    assert unscale_grads([], iter(()), 2) is False
    assert zero_grad(iter(())) is None


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (torch.ones(2), torch.ones(2), r"fp16_grads\[1\] is Float, and must be Half"),
        (torch.ones(2).half(), torch.ones(2).double(), r"fp32_grads\[1\] is Double"),
        (torch.ones(2).half(), torch.ones(1, 2), r"fp32_grads\[1\] has shape \[1, 2\]"),
        (torch.ones(2).half(), torch.ones(2, device="meta"), r"fp32_grads\[1\] is on meta"),
        (torch.ones(2).half().to_sparse(), torch.ones(2), r"fp16_grads\[1\] is sparse"),
        (torch.ones(2).half(), torch.ones(2).to_mkldnn(), r"fp32_grads\[1\] is sparse"),
        (torch.ones(2).half()._neg_view(), torch.ones(2), r"fp16_grads\[1\] is sparse"),
        (torch.ones(2).half(), torch.ones(1).expand(2), r"fp32_grads\[1\] is expanded"),
        (torch.ones(2).half(), from_inference(), r"fp32_grads\[1\] was made in inference"),
        (torch.ones(2).half(), freed(torch.ones(2)), r"fp32_grads\[1\] is larger than"),
        (None, torch.ones(2), r"fp16_grads\[1\] must be a tensor"),
    ],
)
def test_a_bad_pair_is_named_before_anything_is_written(source, target, message):
    first = torch.zeros(2)
    with pytest.raises(InvalidArgumentError, match=message):
        unscale_grads([torch.ones(2).half(), source], [first, target], 2)
    assert not first.any() and first._version == 0


def test_lists_of_two_lengths_are_refused():
    with pytest.raises(InvalidArgumentError, match="has 1 tensors and fp32_grads has 0"):
        unscale_grads(halves([1]), [], 2)


@pytest.mark.parametrize(
    "scale", [0, -1, math.inf, math.nan, 1e39, 1e-50, 2**2000, "2", None, torch.ones(2)], ids=type
)
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(InvalidArgumentError, match="scale must be"):
        unscale_grads([], [], scale)


@pytest.mark.parametrize("parameters", [torch.ones(2), None])
def test_a_list_is_required(parameters):
    with pytest.raises(InvalidArgumentError, match="must be a list"):
        zero_grad(parameters)


@pytest.mark.parametrize(
    "write",
    [
        lambda grad: unscale_grads(halves([2]), [grad], 2),
        lambda grad: zero_grad([parameter_with(grad)]),
    ],
)
def test_autograd_sees_the_write(write):
    saved = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * saved).sum()
    write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16, torch.float, torch.cdouble])
def test_zero_grad_clears_in_place(threads, dtype):
    grads = [torch.ones(size, dtype=dtype) for size in SIZES]
    grads += [layout(torch.ones(2, 3, 4, 5, dtype=dtype)) for layout in LAYOUTS.values()]
    unused = torch.nn.Parameter(torch.ones(2))
    parameters = [parameter_with(grad) for grad in grads]
    zero_grad([unused, *parameters])
    assert unused.grad is None
    for parameter, grad in zip(parameters, grads, strict=True):
        assert parameter.grad is grad and not grad.any() and parameter.all()


def test_zero_grad_keeps_the_neighbours_of_a_view():
    base = torch.ones(8)
    zero_grad([parameter_with(base[1:3]), parameter_with(base[4::2])])
    assert base.tolist() == [1, 0, 0, 1, 0, 1, 0, 1]


def test_zero_grad_clears_a_sparse_gradient():
    table = torch.nn.Embedding(5, 2, sparse=True)
    table(torch.tensor([1, 3])).sum().backward()
    zero_grad(table.parameters())
    assert table.weight.grad.is_sparse and not table.weight.grad.to_dense().any()


def test_zero_grad_lets_go_of_a_gradients_graph():
    parameter = parameter_with(torch.ones(2, requires_grad=True) * 2)
    zero_grad([parameter])
    assert not parameter.grad.requires_grad and not parameter.grad.any()


def test_zero_grad_checks_every_item_first():
    good, bad = parameter_with(torch.ones(2)), parameter_with(freed(torch.ones(2)))
    for item, message in [(3, " must be a tensor"), (bad, ".grad is larger")]:
        with pytest.raises(InvalidArgumentError, match=rf"parameters\[1\]{message}"):
            zero_grad([good, item])
    assert good.grad.all()


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (torch.ones(3), "two dimensions"),
        (torch.ones(3, 2).half(), "both be float16 or both float32"),
        (torch.ones(2, 2), "a has 3 columns"),
        (torch.ones(3, 1).expand(3, 2**31), "sizes below"),
        (torch.ones(3, 2), "one CUDA device"),
    ],
)
def test_gemm_refuses_what_cublas_cannot_take(b, message):
    with pytest.raises(InvalidArgumentError, match=message):
        cublas_gemm(torch.ones(2, 3), b)
