"""Fused operations on lists of PyTorch gradients, and an example of calling cuBLAS on tensors.

`python -m spokert.torch_extensions.install` builds them. Importing this compiles nothing, and does
not import PyTorch.
"""

from spokert.torch_extensions.functions import cublas_gemm, unscale_grads, zero_grad
from spokert.torch_extensions.loading import ExtensionUnavailableError

__all__ = ["ExtensionUnavailableError", "cublas_gemm", "unscale_grads", "zero_grad"]
