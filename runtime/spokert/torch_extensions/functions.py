"""The public functions. The checks of each tensor in a list are in C++, for speed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsFloat

from spokert.errors import InvalidArgumentError
from spokert.torch_extensions.loading import (
    INSTALL,
    ExtensionUnavailableError,
    extension,
    import_torch,
)

if TYPE_CHECKING:
    from torch import Tensor

_SMALLEST_FLOAT32 = 2.0**-149
_LARGEST_FLOAT32 = (2 - 2.0**-23) * 2.0**127
_LARGEST_INT32 = 2**31 - 1


def unscale_grads(
    fp16_grads: Iterable[Tensor], fp32_grads: Iterable[Tensor], scale: SupportsFloat
) -> bool:
    """Write `fp16_grads[i].float() / scale` to `fp32_grads[i]`. True if any result is inf or NaN.

    Every result is written either way. A wrong argument raises before anything is written.
    """
    found: bool = extension().unscale_grads(
        _as_tuple(fp16_grads, "fp16_grads"), _as_tuple(fp32_grads, "fp32_grads"), _as_scale(scale)
    )
    return found


def zero_grad(parameters: Iterable[Tensor]) -> None:
    """Fill each parameter's `.grad` with zeros, in place. One that is None stays so."""
    extension().zero_grad(_as_tuple(parameters, "parameters"))


def cublas_gemm(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` by cublasGemmEx, on PyTorch's current stream. Autograd does not record it."""
    module = extension()
    _check_matrices(a, b)
    if not hasattr(module, "gemm"):
        raise ExtensionUnavailableError(
            f"this build has no CUDA code. Run `{INSTALL}` without --cpu-only"
        )
    shape = (a.shape[0], b.shape[1])
    if a.numel() == 0 or b.numel() == 0:
        return a.new_zeros(shape)
    product = a.new_empty(shape)
    module.gemm((a, b, product))
    return product


def _as_tuple(tensors: Iterable[Tensor], name: str) -> tuple[Tensor, ...]:
    # A tensor is iterable too, and its rows have no gradients.
    if isinstance(tensors, import_torch().Tensor) or not isinstance(tensors, Iterable):
        kind = type(tensors).__name__
        raise InvalidArgumentError(f"{name} is a {kind}, and must be a list of tensors")
    return tuple(tensors)


def _as_scale(scale: SupportsFloat) -> float:
    problem = "scale must be one positive number that is finite in float32, not {!r}"
    try:
        value = scale.__float__()
    except (AttributeError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(problem.format(scale)) from error
    if not _SMALLEST_FLOAT32 <= value <= _LARGEST_FLOAT32:
        raise InvalidArgumentError(problem.format(scale))
    return value


def _check_matrices(a: Tensor, b: Tensor) -> None:
    torch = import_torch()
    if not all(isinstance(each, torch.Tensor) and each.dim() == 2 for each in (a, b)):
        raise InvalidArgumentError("a and b must be tensors with two dimensions")
    if a.dtype != b.dtype or a.dtype not in (torch.float16, torch.float32):
        raise InvalidArgumentError(
            f"a and b must both be float16 or both float32, not {a.dtype} and {b.dtype}"
        )
    if a.shape[1] != b.shape[0]:
        raise InvalidArgumentError(f"a has {a.shape[1]} columns, and b must have as many rows")
    if max(*a.shape, *b.shape) > _LARGEST_INT32:
        raise InvalidArgumentError("cublasGemmEx takes sizes below 2**31. Split the product")
    if not a.is_cuda or a.device != b.device:
        raise InvalidArgumentError(
            f"a and b must be on one CUDA device, not on {a.device} and {b.device}"
        )
